"""The submit commands that serial and parallel tasks share, which start from those of `run`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.records import SWEEP
from condor_dedicated.jobs.model.sweep_folder import STDERR, STDOUT
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.quoting import escaped, file_list
from condor_dedicated.jobs.submit.reach import reach_lines
from condor_dedicated.sweep.spec import StagedSweep
from condor_dedicated.util.errors import Problem

TASK_NAME = "CondorDedicatedTaskName"  # a job attribute
Commands = dict[str, str]  # by name, in lower case unless it starts with +
# Held for a fault, not by a person. Nobody may be there to release it, and the sweep would never end.
_BROKEN = "JobStatus == 5 && HoldReasonCode =!= 1"
_RESERVED = re.compile(
    r"transfer_(output|checkpoint|executable).*|when_to_transfer_output|preserve_relative_paths|on_exit_.*"
    r"|checkpoint_.*|max_(materialize|idle|retries)|materialize_.*|retry_until|success_exit_code|output_.*"
)


def common_commands(sweep: StagedSweep, folder: Path, submission: Path, lease: int) -> Commands:
    job = replace(sweep.spec.job, environment={}, no_stream=True, serial=not sweep.spec.parallel)
    commands = _parsed(JobFolder(Path(os.devnull)).submit_text(replace(job, submit_lines=())).splitlines())
    JobFolder(Path(os.devnull)).submit_text(job)  # refuses what is no line, or one of run's own
    own = _parsed(job.submit_lines)
    for name in filter(_RESERVED.fullmatch, own):
        raise Problem(f"sweep sets {name} itself, so no --submit-line can")
    commands.pop("+LimitDirectoryAccess", None)
    commands |= _parsed(reach_lines(job, [folder, *([os.curdir] if job.shared_fs else [])], sweep.all_inputs))
    given_up = either(_BROKEN, commands.get("periodic_remove"))
    commands |= {"output": STDOUT, "error": STDERR, "job_lease_duration": str(lease)}
    commands |= {**labels(sweep, folder, submission), **own}
    return {**commands, "periodic_remove": either(given_up, own.get("periodic_remove"))}


def labels(sweep: StagedSweep, folder: Path, submission: Path) -> Commands:
    """What every job of a sweep has, DAGMan's too."""
    return {
        "batch_name": f'"{sweep.description}"',
        "description": sweep.description,
        f"+{SWEEP}": '"' + path_text(folder).replace('"', '\\"') + '"',
        "log": path_text(submission / "job.log"),
    }


def either(ours: str, theirs: str | None) -> str:
    return f"({ours}) || ({theirs})" if theirs else ours


def path_text(path: Path) -> str:
    text = path.as_posix()
    if "\\" in text or text != text.strip():
        raise Problem(f"HTCondor cannot use the folder {text!r}: it has a backslash, or a space at its end")
    return escaped(text, f"the path {text!r}", "Choose another folder")


def inputs_from(start: Path, paths: Iterable[str | Path]) -> str:
    """A list of files for a job whose initialdir is `start`. A comma above both then does no harm."""
    return file_list(_relative(os.fspath(path), start) for path in paths)


def submit_text(commands: Mapping[str, str], queue: str = "queue") -> str:
    lines = (f"{name} = {value}" for name, value in commands.items())
    return "\n".join(["# Written by condor-dedicated sweep.", *lines, queue, ""])


def _relative(path: str, start: Path) -> str:
    if "://" in path:
        return path
    whole = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    same_drive = os.path.splitdrive(whole)[0] == start.drive
    return (os.path.relpath(whole, start) if same_drive else whole).replace(os.sep, "/")


def _parsed(lines: Iterable[str]) -> Commands:
    pairs = (map(str.strip, line.split("=", 1)) for line in lines if "=" in line and line[0] != "#")
    return {name if name[0] == "+" else name.lower(): value for name, value in pairs}
