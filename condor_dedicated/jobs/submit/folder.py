"""Writes a job's own files: its submit file, the launcher, its arguments and its standard input."""

from __future__ import annotations

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import TAG
from condor_dedicated.jobs.model.spec import JobSpec, size_with_unit
from condor_dedicated.jobs.submit.credentials import split_variables
from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.jobs.submit.quoting import description, environment, escaped, file_list, file_name
from condor_dedicated.jobs.submit.reach import reach_lines
from condor_dedicated.jobs.submit.windows_python import with_python
from condor_dedicated.launcher.shared.interface import (
    CANCEL_FILE,
    CHECKPOINT_FOLDER,
    DRAFT,
    JOURNAL,
    LAUNCHER,
    NODE_LOST,
)
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import save_text, write_atomically
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_HEADER = "# Written by condor-dedicated run. Paths start from the folder in which it ran: submit it there."
_STDIN_REMINDER = 3  # seconds
# Variables that describe this host or this login, or that HTCondor sets for each slot.
_OF_HOST = re.compile(
    r"(?i:_CONDOR_.*)|CONDOR_CONFIG|CONDOR_MPIRUN_.*|TMPDIR|TMP|TEMP|HOSTNAME|HOST|DISPLAY|PWD|OLDPWD|SSH_.*"
    r"|XDG_(RUNTIME_DIR|SESSION_.*)|DBUS_.*|(CUDA|ROCR|HIP|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
)
# A line of the user's that set one of these would break the job, or our view of it.
_RESERVED = {
    *("universe", "executable", "arguments", "machine_count", "request_cpus", "requirements", "environment"),
    *("should_transfer_files", "transfer_input_files", "input", "output", "error", "log", "log_xml"),
    *("initialdir", "initial_dir", "queue"),
}
# Where it would hold a serial job for this, HTCondor starts a parallel one again and again.
_OUT_OF_ROOM = "NoSpaceLeftForOutput"
_NO_ROOM = 'regexp("(StreamHandler|output files).*(No space left|quota exceeded)", VacateReason) =?= true'


class JobFolder:
    """The folder of a job's own files. `tag` marks the job in the queue, if we submit it ourselves."""

    def __init__(self, path: Path, tag: str = "") -> None:
        self.path, self.tag = path, tag
        self.log, self.submit_file = path / "job.log", path / "job.sub"
        # These go to the nodes. They are named after the launcher, so that they meet none of the user's.
        self.arguments, self.stdin = path / f"{LAUNCHER}.json", path / f"{LAUNCHER}.stdin"
        self.variables = path / f"{LAUNCHER}.environment"
        self.credentials = path / f"{LAUNCHER}.credentials"  # variables that a node fetches if it may
        self.cancel = path / CANCEL_FILE  # asks the launcher to end the job

    def create(self) -> None:
        """It is private to the user, as it holds the program's arguments, input and output."""
        try:
            self.path.mkdir(0o700, exist_ok=not self.tag)
        except OSError as error:
            raise Problem(f"cannot create {self.path} for the job's files: {error.strerror}") from None

    def save_stdin(self, stream: BinaryIO | None, tell: Callable[[str], None]) -> None:
        """HTCondor sends a job's input as a file, so all of it is read first."""
        message = "reading standard input to its end; if there is none, add --no-stdin"
        reminder = threading.Timer(_STDIN_REMINDER, tell, [message])
        reminder.start()
        try:
            with self.stdin.open("wb") as file:
                if stream:
                    shutil.copyfileobj(stream, file)
                size = file.tell()
        finally:
            reminder.cancel()
        if not size:
            self.stdin.unlink()

    def write(self, spec: JobSpec, submit_file: str | None = None, launcher: str | None = None) -> None:
        """Write a staged job. The submit file and the launcher go into the folder, unless they are named."""
        spec = with_python(spec, self.path)
        if not spec.discard_results:  # the current folder's path goes into the job's ad
            escaped(os.getcwd(), "the current folder's name", "Run the job from another folder")
        launcher = launcher or write_launchers(self.path, spec.platform, [LAUNCHER])[0].name
        words = [f"--job-folder={self.path.as_posix()}"] if self.tag else []
        if (spec.shared_fs or spec.environment) and not spec.environment_file:
            spec = self.write_variables(spec, own_variables() if spec.shared_fs else {})
        save_text(str(self.arguments), json.dumps([*words, *spec.launcher_arguments()], indent=1) + "\n")
        save_text(submit_file or str(self.submit_file), self.submit_text(spec, launcher))

    def write_variables(self, spec: JobSpec, exported: Mapping[str, str], script: str = "") -> JobSpec:
        """The job's own and `exported`, as everyone can read a job's ad. Returns a job that reads them."""
        plain, held = split_variables(exported, script)
        write_atomically(self.variables, json.dumps({**plain, **spec.environment}, indent=1).encode(), 0o600)
        if held:
            write_atomically(self.credentials, json.dumps(held, indent=1).encode(), 0o600)
        return replace(
            spec,
            inputs=(*spec.inputs, self.variables.as_posix()),
            environment_file=self.variables.name,
            credentials=self.credentials.absolute().as_posix() if held else None,
        )

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT_FOLDER / "state").exists()

    def remove_drafts(self, start: Path = Path()) -> None:
        """Those of nodes that were killed while their files came back. Relative paths begin at `start`."""
        with suppress(OSError):
            for journal in self.path.glob(f"{JOURNAL}*"):
                for prefix in (start / name for name in os.fsdecode(journal.read_bytes()).split("\0")):
                    for draft in (
                        prefix.parent.glob(f"{prefix.name}*") if prefix.name.startswith(DRAFT) else ()
                    ):
                        draft.unlink()
                journal.unlink()

    def submit_text(self, spec: JobSpec, launcher: str = LAUNCHER) -> str:
        """The submit file. Text that it cannot hold is a Problem."""
        folder = file_name(self.path.as_posix())
        name = spec.batch_name or Path(spec.command[spec.program_index]).name
        public = public_variables(spec.environment)
        command, node = spec.shown_command or spec.command, "0" if spec.serial else "$(Node)"
        lines = [
            _HEADER,
            *(["universe = vanilla", "want_io_proxy = true"] if spec.serial else ["universe = parallel"]),
            f"batch_name = {batch_name(name)}",
            *([f"description = {description(command)}"] if command else []),
            *([f"+{TAG} = {quote(self.tag)}"] if self.tag else []),
            "",
            "# The program and its arguments are in the JSON file.",
            f"executable = {folder}/{launcher}",
            f"arguments = --arguments-file {self.arguments.name}",
            *([f"environment = {environment(public)}"] if public else []),
            "",
            *_resources(spec),
            "",
            *([f"initialdir = {folder}"] if spec.discard_results else []),
            "should_transfer_files = yes",
            "when_to_transfer_output = on_exit",
            f"transfer_input_files = {file_list([self.arguments.as_posix(), *spec.inputs])}",
            *([f"input = {folder}/{self.stdin.name}"] if self.stdin.exists() else []),
            f"output = {folder}/out.{node}",
            f"error = {folder}/err.{node}",
            *([] if spec.no_stream else ["stream_output = true", "stream_error = true"]),
            f"log = {folder}/{self.log.name}",
            *reach_lines(spec, [self.path, *([] if spec.discard_results else [os.curdir])]),
            "# Otherwise the job ends with node 0, and the other nodes' files are cut short.",
            '+ParallelShutdownPolicy = "WAIT_FOR_ALL"',
        ]
        if spec.retries:
            lines.append(f"# {NODE_LOST} is the launcher's exit code for a lost node.")
            lines.append(f"on_exit_remove = ExitCode =!= {NODE_LOST} || NumJobStarts > {spec.retries}")
        return "\n".join([*lines, *map(_submit_line, spec.submit_lines), "", "queue", ""])


def own_variables() -> dict[str, str]:
    """Those of this process that also make sense on another host."""
    return {name: value for name, value in os.environ.items() if not _OF_HOST.fullmatch(name)}


def public_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that go into the job's ad, as they are needed before the launcher reads a file."""
    environment(dict.fromkeys(variables, ""))  # refuses a name that is none
    return {name: value for name, value in variables.items() if re.match(r"CONDOR_MPIRUN_|(?i:PATH$)", name)}


def batch_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", name)[:60]


def _resources(spec: JobSpec) -> Iterator[str]:
    clauses = [escaped(text, "--requirements", "Leave that out") for text in spec.requirements]
    if not spec.serial:
        yield f"machine_count = {spec.nodes}"
        yield "# A job whose output did not fit on this host's disk is not started again."
        yield f"+{_OUT_OF_ROOM} = {_NO_ROOM}"
        yield f"periodic_remove = {_OUT_OF_ROOM}"
        clauses.append(f"!{_OUT_OF_ROOM}")
    if spec.exclusive:
        yield f"request_cpus = max({{{spec.cpus}, int(TARGET.TotalCpus)}})"
    elif spec.one_per_host:
        yield "# One node a host: its first static slot, or more than half of its cores."
        most = f"max({{{spec.cpus}, int(TARGET.TotalCpus / 2) + 1}})"
        yield f'request_cpus = ifThenElse(TARGET.SlotType =?= "Static", {spec.cpus}, {most})'
        clauses.append('TARGET.SlotType =!= "Static" || TARGET.SlotID == 1')
    else:
        yield f"request_cpus = {spec.cpus}"
    fetched = spec.fetched_bytes + (os.path.getsize(spec.archive) if spec.archive else 0)
    if fetched and not spec.disk:  # HTCondor counts only what it sends itself
        yield f"request_disk = DiskUsage + {fetched // 900}"
    amounts = {"memory": size_with_unit(spec.memory), "disk": size_with_unit(spec.disk), "gpus": spec.gpus}
    yield from (f"request_{resource} = {amount}" for resource, amount in amounts.items() if amount)
    if not (spec.memory or spec.serial):
        yield "# Otherwise 23.9's default request_memory takes it from an idle claim's last job."
        yield "+MemoryUsage = undefined"
    # Unless the requirements name OpSys, condor_submit asks for the submit host's own.
    if spec.platform is Platform.WINDOWS:
        clauses.append('TARGET.OpSys == "WINDOWS"')
    elif THIS_PLATFORM is Platform.WINDOWS:
        clauses.append('TARGET.OpSys != "WINDOWS"')
    if clauses:
        yield f"requirements = {' && '.join(f'({clause})' for clause in clauses)}"


def _submit_line(line: str) -> str:
    found = re.fullmatch(r"\s*(\+?[\w.]+)\s*=.*", line) if line.isprintable() else None
    if found is None or line.rstrip().endswith("\\"):
        raise Problem(f"--submit-line needs one line of the form NAME = VALUE, not {line!r}")
    if found[1].lower() in _RESERVED:
        raise Problem(f"run sets {found[1]} itself: use its options, or --write FILE and edit that")
    return line.strip()
