"""The one writer of submit text. It is rendered from a JobSpec, and never read back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlencode

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.names import BATCH, TAG, TIME_LIMIT_SECONDS
from condor_dedicated.condor.records import SERVED, SLURM, SWEEP
from condor_dedicated.jobs.model import recovery
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.quoting import check_names, description, path_text
from condor_dedicated.jobs.submit.reach import reach
from condor_dedicated.jobs.submit.resources import resource_commands
from condor_dedicated.util.errors import Problem

Commands = dict[str, str]  # by name, in HTCondor's syntax
_HEADER = (
    "# Written by condor-dedicated. Relative paths start from the folder in which it ran: submit it there."
)
_COMMENTS = {
    "arguments": "The program and its arguments are in a file.",
    "+ParallelShutdownPolicy": "Otherwise the job ends with node 0, which cuts the others' files short.",
}
# A line of the user's that set one of these would break the job, or our view of it.
_RESERVED = re.compile(
    r"universe|executable|arguments|machine_count|request_cpus|requirements|environment|should_transfer_files"
    r"|transfer_input_files|input|output|error|log|log_xml|initial_?dir|queue"
)
_RESERVED_IN_SWEEP = re.compile(
    r"transfer_(output|checkpoint|executable).*|when_to_transfer_output|preserve_relative_paths|on_exit_.*"
    r"|checkpoint_.*|max_(materialize|idle|retries)|materialize_.*|retry_until|success_exit_code|output_.*"
)


def submit_text(commands: Mapping[str, str], lines: Iterable[str] = (), queue: str = "queue") -> str:
    """`lines` come after `commands`, and so overrule them."""
    text = [_HEADER]
    for name, value in commands.items():
        if name in _COMMENTS:
            text.append(f"# {_COMMENTS[name]}")
        text.append(f"{name} = {value}")
    return "\n".join([*text, *lines, queue, ""])


class JobWriter:
    """The submit text of a job, or of each of its tasks. Text that it cannot hold is a Problem.

    The job writes to the folders `written`, and reads `read` beside what `spec` names.
    """

    def __init__(
        self, spec: JobSpec, tag: str, written: Iterable[str | Path], read: Iterable[str] = ()
    ) -> None:
        self._commands = {**labels(spec, tag), **resource_commands(spec), "should_transfer_files": "yes"}
        self._commands["when_to_transfer_output"] = "on_exit"
        if not spec.files.no_stream:
            self._commands |= {"stream_output": "true", "stream_error": "true"}
        if folders := reach(spec, written, read):
            self._commands["+LimitDirectoryAccess"] = quote(folders)
        self._lines = [
            *_users_lines(spec),
            "# When the job is started again, and when it is given up.",
            *recovery.submit_lines(spec),
        ]

    def text(self, files: Commands, queue: str = "queue") -> str:
        """`files` has the commands that name the executable, the log and the job's other files."""
        return submit_text({**self._commands, **files}, self._lines, queue)


def labels(spec: JobSpec, tag: str) -> Commands:
    """What every job of ours has, DAGMan's too."""
    program, commands = spec.program, Commands()
    shown = description(program.shown_command or program.command)
    if spec.tasks.sweep:
        folder = path_text(Path(spec.tasks.sweep)).replace('"', '\\"')
        commands |= {"batch_name": f'"{shown}"', f"+{SWEEP}": f'"{folder}"'}
    else:
        commands["batch_name"] = batch_name(program.name or Path(program.command[program.index]).name)
    if shown:
        commands["description"] = shown
    if tag:
        commands[f"+{TAG}"] = quote(tag)
    if spec.limits.time:
        commands[f"+{TIME_LIMIT_SECONDS}"] = str(spec.limits.time)
    if spec.launch.batch:
        commands[f"+{BATCH}"] = "true"
        commands[f"+{SLURM}"] = quote(urlencode(program.slurm, errors="surrogateescape"))
    if spec.launch.is_served:
        commands[f"+{SERVED}"] = "true"
    return commands


def batch_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", name)[:60]


def public_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that go into the job's ad, as they are needed before the launcher reads a file."""
    check_names(variables)
    return {
        name: value for name, value in variables.items() if re.match(r"CONDOR_MPIRUN_|HOME$|(?i:PATH$)", name)
    }


def _users_lines(spec: JobSpec) -> Iterator[str]:
    for line in spec.resources.submit_lines:
        found = re.fullmatch(r"\s*(\+?[\w.]+)\s*=.*", line) if line.isprintable() else None
        if found is None or line.rstrip().endswith("\\"):
            raise Problem(f"--submit-line needs one line of the form NAME = VALUE, not {line!r}")
        if _RESERVED.fullmatch(found[1].lower()):
            raise Problem(f"run sets {found[1]} itself: use its options, or --write FILE and edit that")
        if spec.tasks.sweep and _RESERVED_IN_SWEEP.fullmatch(found[1].lower()):
            raise Problem(f"sweep sets {found[1]} itself, so no --submit-line can")
        yield line.strip()
