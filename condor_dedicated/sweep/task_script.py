"""The script that a serial task runs: task.sh or task.cmd, filled in for one sweep.

It needs no Python. It runs the program in a folder of its own, so that HTCondor brings back folders too.
"""

from __future__ import annotations

import os
import posixpath
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from condor_dedicated.jobs.model.spec import JobSpec, Launch
from condor_dedicated.jobs.model.sweep_folder import SweepTask
from condor_dedicated.jobs.submit.credentials import split_variables
from condor_dedicated.jobs.submit.folder import own_variables
from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.jobs.submit.quoting import check_names, environment
from condor_dedicated.launcher.shared.interface import LAUNCHER, parse_signal
from condor_dedicated.programs.files import is_batch
from condor_dedicated.sweep.spec import StagedSweep
from condor_dedicated.sweep.template import Template
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import write_atomically
from condor_dedicated.util.text import shortened

SCRIPT = "condor_sweep"
WORKDIR, CHECKPOINT = f"{SCRIPT}.task", f"{SCRIPT}.checkpoint"  # in the sandbox
TASK_VARIABLE = "CONDOR_DEDICATED_TASK"
_ONE_RANK = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}
_ONE_RANK |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}  # any free port, as no other rank needs it
_MOST_FOR_CMD = 8000  # characters in a command
_OF_CMD = re.compile(r"(?i)errorlevel|_SWEEP_.*")
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_.+=@%/:,-]+")


class UnixScript:
    """task.sh. A task's values are its arguments, as octal escapes where a submit file might read them."""

    command = "arguments"

    def __init__(self, sweep: StagedSweep, submission: Path) -> None:
        spec, job = sweep.spec, sweep.job
        self.path, self.helpers = submission / SCRIPT, list[Path]()
        self._used = spec.used_positions
        check_names(job.program.environment)
        plain, held = split_variables(own_variables() if job.files.shared_fs else {})
        fixed, credentials = {**plain, **(_ONE_RANK if job.launch.mpi else {})}, submission / "credentials.sh"
        if held:  # only a task that runs as the user can read this
            text = shlex.join(["export_all", *(f"{name}={value}" for name, value in held.items())])
            write_atomically(credentials, os.fsencode(text), 0o600)
        exports = [shlex.quote(f"{name}={value}") for name, value in fixed.items()]
        exports += [f"{name}={self._word(value)}" for name, value in spec.environment.items()]
        launcher = []
        if job.program.setup or job.program.activate or job.program.container:
            self.helpers = write_launchers(submission, job.resources.platform, [LAUNCHER])
            program = replace(job.program, command=("-",), umask=None)
            one_rank = JobSpec(program, launch=Launch(mpi="none", ranks_per_node=1))
            launcher = list(map(shlex.quote, one_rank.launcher_arguments()[:-1]))
        signal, before = parse_signal(job.limits.signal) if job.limits.signal else ("", 0)
        here = Path(os.path.realpath(os.curdir))
        settings = {
            "inputs": _names(sweep.common_inputs),
            "limit": str(job.limits.time),
            "signal": signal.removeprefix("SIG"),
            "before": str(before),
            "shared": str(here) if job.files.shared_fs else "",
            "mark": str(submission.parent if submission.is_relative_to(here) else here),
            "credentials": str(credentials) if held else "",
            "mask": job.program.umask or "022",
            "by_launcher": "yes" if launcher else "",
            "variables": "".join(f" {name}=" for name in job.program.environment),
        }
        lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
        lines += [f'decode "${{{n}}}"; value{p}=$text' for n, p in enumerate(self._used, 3)]
        calls = {
            "with_command": [*launcher, *map(self._word, spec.command)],
            "with_variables": exports,
            "with_checkpoint": (shlex.quote(posixpath.normpath(path)) for path in job.files.checkpoint),
        }
        lines += [f'{name}() {{ "$@" {" ".join(words)}; }}' for name, words in calls.items()]
        script = _source("task.sh").replace("# SETTINGS", "\n".join(lines), 1)
        write_atomically(self.path, os.fsencode(script), 0o700)

    def values(self, task: SweepTask, own_inputs: Sequence[str]) -> str:
        words = [task.name, _names(own_inputs), *(task.values[position] for position in self._used)]
        return " ".join(["=" + _NOT_PLAIN.sub(_octal, word) for word in words])

    @staticmethod
    def _word(word: Template) -> str:
        parts = (shlex.quote(part) if isinstance(part, str) else f'"$value{part}"' for part in word.parts)
        return "".join(parts) or "''"


class WindowsScript:
    """task.cmd. All text comes in variables, which cmd expands only after it has parsed a line."""

    command = "environment"

    def __init__(self, sweep: StagedSweep, submission: Path) -> None:
        self._sweep, job = sweep, sweep.job
        self.path, self.helpers = submission / f"{SCRIPT}.cmd", list[Path]()
        for name in filter(_OF_CMD.fullmatch, job.program.environment):
            raise Problem(
                f"a task on Windows cannot have the variable {name}, which cmd would take for its own"
            )
        self._interpreter = ["python"] if job.program.command[0].lower().endswith(".py") else []
        self._fixed = {
            **(_ONE_RANK if job.launch.mpi else {}),
            **({"_SWEEP_SETUP": _backslashed(job.program.setup)} if job.program.setup else {}),
            **_numbered(
                "_SWEEP_CHECKPOINT", map(_backslashed, map(posixpath.normpath, job.files.checkpoint))
            ),
        }
        write_atomically(self.path, _source("task.cmd").replace("\n", "\r\n").encode(), 0o700)

    def values(self, task: SweepTask, own_inputs: Sequence[str]) -> str:
        spec = self._sweep.spec
        words = [word.fill(task.values) for word in spec.command]
        words[:1] = [*self._interpreter, _backslashed(words[0])]
        program, arguments = words[0], words[1:]
        line = subprocess.list2cmdline(arguments)
        if is_batch(program):
            program, line = "cmd.exe", _batch_line(program, arguments)
        inputs = [*self._sweep.common_inputs, *own_inputs]
        variables = {
            **self._fixed,
            **{name: value.fill(task.values) for name, value in spec.environment.items()},
            **_numbered("_SWEEP_INPUT", map(posixpath.basename, inputs)),
            "_SWEEP_PROGRAM": program,
            **({"_SWEEP_ARGUMENTS": line} if line else {}),
        }
        for text in variables.values():
            if not (text.isascii() and text.replace("\t", "").isprintable()) or len(text) > _MOST_FOR_CMD:
                rule = f"printable ASCII, up to {_MOST_FOR_CMD} characters"
                raise Problem(f"{shortened(text)!r} would not reach a Windows program whole: give {rule}")
        return environment({**variables, TASK_VARIABLE: task.name.encode("ascii", "replace").decode()})


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("ascii")


def _batch_line(program: str, arguments: Sequence[str]) -> str:
    """A batch file pastes its arguments into its own lines, where no quoting holds for all characters."""
    for word in (program, *arguments):
        if found := re.search(r'[&|<>^%!"]', word):
            raise Problem(f"a batch file would not take the {found[0]} in {shortened(word)!r} for text")
    words = (word if re.fullmatch(r"[^\s,;=()]+", word) else f'"{word}"' for word in arguments)
    return '/d /s /c "' + " ".join([f'"{program}"', *words]) + '"'


def _names(paths: Iterable[str]) -> str:
    return "/".join(map(posixpath.basename, paths))


def _octal(found: re.Match[str]) -> str:
    return "".join(f"\\0{byte:03o}" for byte in found[0].encode(errors="surrogateescape"))


def _backslashed(path: str) -> str:
    return path.replace("/", "\\")


def _numbered(prefix: str, values: Iterable[str]) -> Mapping[str, str]:
    return {f"{prefix}{number}": value for number, value in enumerate(values, 1)}
