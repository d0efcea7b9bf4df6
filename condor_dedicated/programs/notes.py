"""Looks at the programs that jobs name, and notes in each job's ad what a check needs to know of them."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import PureWindowsPath

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.launcher.shared.interface import LAUNCHER, OPTIONS, UNIX_LAUNCHERS, WINDOWS_LAUNCHERS
from condor_dedicated.programs.files import ProgramKind, imports, is_batch, kind_of, needed_dlls, start_of
from condor_dedicated.programs.windows_dlls import mpi_of
from condor_dedicated.programs.wrapper_scripts import WrapperKind, ssh_lacks_dsa, wrapper_kind
from condor_dedicated.util.files import gathered

# The notes. Stored snapshots hold them, and one that is absent is not known.
EXECUTABLE_KIND = "SeenExecutableKind"
PROGRAM = "SeenProgram"  # the input file that a launcher starts
PROGRAM_KIND = "SeenProgramKind"
ABSENT_PROGRAM = "SeenAbsentProgram"  # a launcher is to start it, and it is not among the input files
MPI = "SeenMpi"  # "msmpi", "mpich2"...
ABSENT_DLLS = "SeenAbsentDlls"  # "a.dll<prog.exe/b.dll<c.dll": needed and not transferred, and by which file
OWN_PATH = "SeenOwnPath"  # true where the job may set a PATH of its own
ABSENT_INPUT = "SeenAbsentInput"  # the first input file that does not exist
WRAPPER = "SeenWrapper"  # a WrapperKind, where the executable is a script
NO_DSA = "SeenNoDsa"  # true where that script needs DSA keys, and the submit host's ssh has none
PLAIN_LOG = "SeenPlainLog"  # for a launcher: whether the job has a log that it can read
WORDS = (EXECUTABLE_KIND, PROGRAM_KIND, MPI, WRAPPER)  # the notes that hold no name

LAUNCHERS_PYTHON = f"{LAUNCHER}.python"  # an input folder whose files are not the program's

_MOST_INPUTS = 5000  # looked at for one job
_MOST_ARGUMENT_BYTES = 16 << 20
_CACHE_KEY = """cmd iwd transferinput transferexecutable args arguments env environment executablesize_raw
    preserverelativepaths"""
_SCRIPTS = (".py", ".r", ".jl", ".pl", ".sh")
_WORD = re.compile(r"(?:[^\s']|'[^']*')+")
_SETS_PATH = re.compile(r"(?:^|[\s;|'])path=", re.IGNORECASE)


def is_launcher(executable: str) -> bool:
    return PureWindowsPath(executable).stem.lower() in {*UNIX_LAUNCHERS, *WINDOWS_LAUNCHERS}


def has_plain_log(job: Ad) -> bool:
    return bool(job.string("UserLog")) and not job.boolean("UserLogUseXML")


def notes_on(jobs: Sequence[Ad], seconds: float, local: bool = True) -> list[dict[str, str]]:
    """The notes for as many of the jobs as there is time for, in order. `local` jobs were submitted here."""
    return gathered(map(_ProgramReader(local).notes, jobs), seconds)


def noted(jobs: Sequence[Ad], notes: Sequence[dict[str, str]]) -> tuple[Ad, ...]:
    return (*(job.updated(it) if it else job for job, it in zip(jobs, notes)), *jobs[len(notes) :])


class _ProgramReader:
    """A reader of jobs' programs, which reads once for all jobs that name the same files."""

    def __init__(self, local: bool) -> None:
        self._local = local
        self._imports = cache(imports)
        self._lacks_dsa = cache(ssh_lacks_dsa)
        self._known: dict[tuple[str | None, ...], dict[str, str]] = {}

    def notes(self, job: Ad) -> dict[str, str]:
        key = job.sources(_CACHE_KEY.split())
        if key not in self._known:
            self._known[key] = self._read(job)
        notes = self._known[key]
        if is_launcher(job.string("Cmd") or "") or notes.get(WRAPPER) == quote(WrapperKind.OURS.value):
            return {**notes, PLAIN_LOG: str(has_plain_log(job)).lower()}
        return notes

    def _read(self, job: Ad) -> dict[str, str]:
        executable = _path(job, job.string("Cmd") or "")
        kind = kind_of(executable) if self._is_the_jobs(job, executable) else None
        if kind is None:
            return {}
        seen = {EXECUTABLE_KIND: kind.value}
        wrapper = wrapper_kind(executable) if kind in (ProgramKind.SCRIPT, ProgramKind.BATCH) else None
        launches = is_launcher(executable) or wrapper is WrapperKind.OURS
        starts_another = launches or is_batch(executable)
        inputs, complete = _inputs(job) if kind is ProgramKind.PE or starts_another else ({}, False)
        found = {WRAPPER: wrapper and wrapper.value, ABSENT_INPUT: _absent_input(job)}
        options: dict[str, str] = {}
        program: str | None = executable
        if kind is not ProgramKind.PE and starts_another:
            options, command = _launch(job, inputs)
            program = inputs.get(_name(command[0])) if command else _only_program(inputs)
            if launches and "--batch" not in options:
                found[ABSENT_PROGRAM] = _absent_program(job, command)
            kind = kind_of(program) if program else None
            if program and kind:
                seen |= {PROGRAM: os.path.basename(program), PROGRAM_KIND: kind.value}
        if program and kind is ProgramKind.PE and self._imports(program) is not None:
            needed = needed_dlls(program, inputs.get, self._imports)
            if mpi := next(filter(None, map(mpi_of, needed)), None):
                seen[MPI] = mpi
            if complete:
                absent = (name for name in needed if name not in inputs and not mpi_of(name))
                seen[ABSENT_DLLS] = "/".join(f"{name}<{needed[name]}" for name in absent)
        seen |= {name: text for name, text in found.items() if text}
        notes = {name: quote(text) for name, text in seen.items()}
        if wrapper is WrapperKind.SSHD and self._local and self._lacks_dsa():
            notes[NO_DSA] = "true"
        environment = job.string("Environment") or job.string("Env") or ""
        own_script = is_batch(executable) and not is_launcher(executable)
        if ABSENT_DLLS in seen and (own_script or "--setup" in options or _SETS_PATH.search(environment)):
            notes[OWN_PATH] = "true"
        return notes

    def _is_the_jobs(self, job: Ad, executable: str) -> bool:
        """Another host may have another file by that name."""
        if job.boolean("TransferExecutable") is False:
            return False
        if self._local:
            return True
        with suppress(OSError, ValueError):
            return math.ceil(os.path.getsize(executable) / 1024) == job.integer("ExecutableSize_RAW")
        return False


def _path(job: Ad, name: str) -> str:
    return os.path.join(job.string("Iwd") or "", name)


def _name(path: str) -> str:
    return PureWindowsPath(path).name.lower()


def _input_list(job: Ad) -> list[str]:
    return list(filter(None, map(str.strip, (job.string("TransferInput") or "").split(","))))


def _is_computed(name: str) -> bool:
    return "$$(" in name or "#pArAlLeLnOdE#" in name


def _absent_input(job: Ad) -> str | None:
    for item in _input_list(job)[:_MOST_INPUTS]:
        try:
            if "://" not in item and not _is_computed(item):
                os.stat(_path(job, item))
        except FileNotFoundError:
            return item
        except (OSError, ValueError):
            continue
    return None


def _absent_program(job: Ad, command: list[str]) -> str | None:
    """The program, or the script after an interpreter, if it is a file here and will not be one there."""
    items = _input_list(job)
    if len(items) > _MOST_INPUTS or any(map(_is_computed, items)):
        return None
    arriving = {PureWindowsPath(job.string("Cmd") or "").name}
    for item in items:
        path = PureWindowsPath(item.partition("?")[0])
        if job.boolean("PreserveRelativePaths") and not path.root:
            arriving.update(path.parts[:1])
        if item.endswith(("/", "\\")):
            try:
                arriving.update(os.listdir(_path(job, item)))
            except (OSError, ValueError):
                return None
        else:
            arriving.add(path.name)
    arriving = {name.lower() for name in arriving}
    for word in (*command[:1], *(word for word in command[1:] if word.lower().endswith(_SCRIPTS))):
        path = PureWindowsPath(word)
        if not path.parts or path.root or path.parts[0].lower() in arriving:
            continue
        if os.path.isfile(_path(job, word)):
            return word
    return None


def _inputs(job: Ad) -> tuple[dict[str, str], bool]:
    """The input files and those in input folders, by name in lower case, and whether that is all of them."""
    inputs: dict[str, str] = {}
    complete = True
    for item in _input_list(job):
        if len(inputs) >= _MOST_INPUTS:
            break
        if _name(item) == LAUNCHERS_PYTHON:
            continue
        path = _path(job, item)
        inputs[_name(item.partition("?")[0])] = path
        try:
            with os.scandir(path) as entries:
                inputs |= {entry.name.lower(): entry.path for entry in islice(entries, _MOST_INPUTS)}
        except (OSError, ValueError):
            complete &= os.path.isfile(path) or "://" in item
    return inputs, complete and len(inputs) < _MOST_INPUTS


def _launch(job: Ad, inputs: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """A launcher's options, and the first two words after them."""
    quoted = _WORD.findall(job.string("Arguments") or "")
    words = iter([word.replace("'", "") for word in quoted] or (job.string("Args") or "").split())
    options: dict[str, str] = {}
    while (word := next(words, None)) and word.startswith("-"):
        flag, equals, value = word.partition("=")
        if flag in ("--", "--probe"):
            return options, list(islice(words, 2)) or [flag]
        if flag in OPTIONS and not OPTIONS[flag].metavar:
            continue
        value = value if equals else next(words, "")
        if flag == "--arguments-file" and flag not in options:
            words = chain(_words_in(inputs.get(_name(value), "")), words)
        options[flag] = value
    return options, [word, *islice(words, 1)] if word else []


def _words_in(path: str) -> list[str]:
    content = start_of(path, _MOST_ARGUMENT_BYTES) or b"[]"
    with suppress(ValueError, TypeError, RecursionError):
        return [word for word in json.loads(content) if isinstance(word, str)]
    return []


def _only_program(inputs: dict[str, str]) -> str | None:
    """Where the arguments name none, as a batch file's often do not."""
    programs = [path for name, path in inputs.items() if name.endswith(".exe")]
    return programs[0] if len(programs) == 1 else None
