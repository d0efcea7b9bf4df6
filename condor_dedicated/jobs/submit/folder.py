"""A job's own files: its JobSpec, submit file and log, the launcher, its arguments and its standard input."""

from __future__ import annotations

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.condor.records import node_name, task_of_node
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.credentials import split_variables
from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.jobs.submit.quoting import environment, escaped, file_list, file_name
from condor_dedicated.jobs.submit.submit_file import Commands, JobWriter, public_variables, submit_text
from condor_dedicated.jobs.submit.windows_python import with_python
from condor_dedicated.launcher.shared.interface import (
    CANCEL_FILE,
    CHECKPOINT_FOLDER,
    DRAFT,
    JOURNAL,
    LAUNCHER,
    REQUEUE_FILE,
    SIGNAL_FILE,
)
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem, save_text, write_atomically

ALLOC_COMMANDS = "condor-dedicated-alloc-bin-"  # starts the name of the folder with its srun and mpirun
_STDIN_REMINDER = 3  # seconds
# Variables that describe this host or this login, or that HTCondor sets for each slot.
_OF_HOST = re.compile(
    r"(?i:_CONDOR_.*)|CONDOR_CONFIG|CONDOR_MPIRUN_.*|TMPDIR|TMP|TEMP|HOSTNAME|HOST|DISPLAY|PWD|OLDPWD|SSH_.*"
    r"|XDG_(RUNTIME_DIR|SESSION_.*)|DBUS_.*|(CUDA|ROCR|HIP|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
)


class JobFolder:
    """The folder of a job's own files. `tag` marks the job in the queue, if we submit it ourselves."""

    def __init__(self, path: Path, tag: str = "") -> None:
        self.path, self.tag = path, tag
        self.log, self.submit_file = path / "job.log", path / "job.sub"
        self._spec = path / "job.json"
        # These go to the nodes. They are named after the launcher, so that they meet none of the user's.
        self.arguments, self.stdin = path / f"{LAUNCHER}.json", path / f"{LAUNCHER}.stdin"
        self.variables = path / f"{LAUNCHER}.environment"
        self.credentials = path / f"{LAUNCHER}.credentials"  # variables that a node fetches if it may
        # Creating one of these asks the launcher to cancel, requeue or signal the job.
        self.cancel, self.requeue, self.signal = path / CANCEL_FILE, path / REQUEUE_FILE, path / SIGNAL_FILE
        self.requests = path / "requests"  # the launcher's, to the owner's watcher
        # Folders with a file for each such task of a DAG. dagman.sh looks into the first.
        self._waiting, self._withdrawn = path / "waiting", path / "withdrawn"

    def create(self) -> None:
        """It is private to the user, as it holds the program's arguments, input and output."""
        with as_problem(f"cannot create {self.path} for the job's files"):
            self.path.mkdir(0o700, exist_ok=not self.tag)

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

    def of_task(self, task: int | None) -> JobFolder:
        """That of a node of the job's DAG. All tasks write to the job's one log."""
        own = JobFolder(self.path / node_name(task), self.tag)
        own.log = self.log
        return own

    def keep_waiting(self, tasks: Iterable[int]) -> None:
        self._waiting.mkdir()
        for task in tasks:
            (self._waiting / node_name(task)).touch()

    def waiting_tasks(self) -> list[int]:
        return [task_of_node(path.name) or 0 for path in self._waiting.glob("task*")]

    def let_start(self, task: int) -> None:
        (self._waiting / node_name(task)).unlink(missing_ok=True)

    def withdraw(self, task: int, reason: str) -> None:
        """For a task that is not queued. DAGMan cannot drop a node, so it gets a job that does nothing."""
        own = self.of_task(task)
        own.cancel.touch()  # DAGMan may have read the real submit file a moment ago
        nothing = {"universe": "vanilla", "executable": "/bin/sh", "transfer_executable": "false"}
        write_atomically(own.submit_file, submit_text({**nothing, "noop_job": "true"}).encode(), 0o600)
        self._withdrawn.mkdir(exist_ok=True)
        write_atomically(self._withdrawn / node_name(task), reason.encode(errors="replace"), 0o600)

    def withdrawn_tasks(self) -> dict[int | None, Path]:
        """Each with the file that says why."""
        with suppress(OSError):
            return {task_of_node(path.name): path for path in self._withdrawn.glob("task*")}
        return {}

    def relative_to(self, start: Path) -> JobFolder:
        """By its path from `start`, for a submit file, in whose lists a comma above that would do harm."""
        return JobFolder(self.path.relative_to(start), self.tag) if start in self.path.parents else self

    def check(self, spec: JobSpec) -> None:
        """Refuse what no submit file can hold, before anything is written or standard input is read."""
        self.writer(spec).text(self.commands(spec))

    def store(self, spec: JobSpec) -> JobSpec:
        """Write a staged job, with its launcher and variables. Returns the job that is stored."""
        if not spec.files.discard_results:  # the current folder's path goes into the job's ad
            escaped(os.getcwd(), "the current folder's name", "Run the job from another folder")
        spec = with_python(spec, self.path)
        if (spec.files.shared_fs or spec.program.environment) and not spec.files.environment_file:
            spec = self.write_variables(spec, own_variables() if spec.files.shared_fs else {})
        write_launchers(self.path, spec.resources.platform, [LAUNCHER])
        self.save_spec(spec)
        return spec

    def save_spec(self, spec: JobSpec) -> None:
        write_atomically(self._spec, spec.to_json().encode(), 0o600)

    def spec(self) -> JobSpec | None:
        """None if the folder is gone or private, or an earlier release wrote it."""
        try:
            return JobSpec.from_json(self._spec.read_bytes())
        except OSError:
            return None
        except ValueError as error:
            raise Problem(f"cannot use {self._spec}: {error}") from None

    def launcher_arguments(self) -> list[str]:
        """Empty if the folder is gone or private."""
        with suppress(OSError, ValueError, TypeError):
            if self.arguments.is_file():
                return [str(word) for word in json.loads(self.arguments.read_bytes())]
        return []

    def write_job(
        self, spec: JobSpec, submit_file: str | None = None, commands: Commands | None = None
    ) -> None:
        """Write the submit file of a stored job, into the folder unless it is named, and its arguments."""
        text = self.writer(spec).text(commands or self.commands(spec))
        self.write_arguments(spec, self.path.as_posix())
        save_text(submit_file or str(self.submit_file), text)

    def write_arguments(self, spec: JobSpec, seen_as: str) -> None:
        """`seen_as` is this folder's path from where the job starts."""
        words = [f"--job-folder={seen_as}"] if self.tag or spec.tasks.sweep else []
        self.arguments.write_text(json.dumps([*words, *spec.launcher_arguments()], indent=1) + "\n")

    def writer(self, spec: JobSpec) -> JobWriter:
        return JobWriter(
            spec, self.tag, [self.path] if spec.files.discard_results else [self.path, os.curdir]
        )

    def commands(self, spec: JobSpec, node: str = "$(Node)") -> Commands:
        """Those that name the files of a job that is submitted from the current folder."""
        folder, node = file_name(self.path.as_posix()), "0" if spec.resources.serial else node
        commands = {
            "executable": file_name(self.launcher(spec).as_posix()),
            "arguments": f"--arguments-file {self.arguments.name}",
            "transfer_input_files": file_list([self.arguments.as_posix(), *spec.files.inputs]),
            "output": f"{folder}/out.{node}",
            "error": f"{folder}/err.{node}",
            "log": file_name(self.log.as_posix()),
        }
        if public := public_variables(spec.program.environment):
            commands["environment"] = environment(public)
        if spec.files.discard_results:
            commands["initialdir"] = folder
        if self.stdin.exists():
            commands["input"] = f"{folder}/{self.stdin.name}"
        return commands

    def launcher(self, spec: JobSpec) -> Path:
        return self.log.with_name(f"{LAUNCHER}.cmd" if spec.is_for_windows else LAUNCHER)

    def write_variables(self, spec: JobSpec, exported: Mapping[str, str], script: str = "") -> JobSpec:
        """Its own and `exported` go into files, as anyone can read an ad. Returns a job that reads them."""
        plain, held = split_variables(exported, script)
        variables = {**plain, **spec.program.environment}
        write_atomically(self.variables, json.dumps(variables, indent=1).encode(), 0o600)
        if held:
            write_atomically(self.credentials, json.dumps(held, indent=1).encode(), 0o600)
        return spec.updated(
            inputs=(*spec.files.inputs, self.variables.as_posix()),
            environment=public_variables(spec.program.environment),
            environment_file=self.variables.name,
            credentials=self.credentials.absolute().as_posix() if held else None,
        )

    def stored_variables(self) -> dict[str, str]:
        """All that `write_variables` was given. Raises OSError and ValueError."""
        files = (path for path in (self.credentials, self.variables) if path.exists())
        return {name: value for path in files for name, value in json.loads(path.read_bytes()).items()}

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT_FOLDER / "state").exists()

    def remove_drafts(self, start: Path = Path()) -> None:
        """Those of nodes that were killed while their files came back. Relative paths begin at `start`."""
        with suppress(OSError):
            for journal in self.path.glob(f"{JOURNAL}*"):
                for prefix in (start / name for name in os.fsdecode(journal.read_bytes()).split("\0")):
                    if prefix.name.startswith(DRAFT):
                        for draft in prefix.parent.glob(f"{prefix.name}*"):
                            draft.unlink()
                journal.unlink()


def own_variables(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables that also make sense on another host, without the folder of `alloc`'s commands."""
    own = {name: value for name, value in variables.items() if not _OF_HOST.fullmatch(name)}
    if "PATH" in own:
        own["PATH"] = os.pathsep.join(
            one for one in own["PATH"].split(os.pathsep) if ALLOC_COMMANDS not in one
        )
    return {name: value for name, value in own.items() if ALLOC_COMMANDS not in value}
