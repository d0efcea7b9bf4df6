"""Decides which files go to the nodes, and under which names the job finds them there."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.credentials import held_back, split_variables
from condor_dedicated.jobs.submit.dlls import dlls_to_send, intel_program
from condor_dedicated.jobs.submit.folder import own_variables
from condor_dedicated.jobs.submit.quoting import file_name
from condor_dedicated.jobs.submit.software import active_environment, environment_of, is_environment, pack
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.programs.files import ProgramKind, kind_of, start_of
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode
from condor_dedicated.util.platform import THIS_PLATFORM, Platform
from condor_dedicated.util.text import listing

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_NOT_ON_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|$)', re.I)

# The files to send. All land at the top of a node's sandbox, so the key is a path's last part.
Inputs = dict[str, str]


def stage(spec: JobSpec, tell: Callable[[str], None]) -> JobSpec:
    """`spec` with its program and set-up script as the nodes name them, and all to send in `inputs`."""
    inputs: Inputs = {}
    index = spec.program.index
    for warning in _warnings(spec.program.command[index:]):
        tell(f"warning: {warning}")
    spec = _for_results(spec)
    if spec.files.shared_fs:
        if held := sorted(split_variables(own_variables())[1].keys() - spec.program.environment):
            tell(f"{held_back(listing(held))}. --env NAME sends one")
        return _with_software(spec.updated(transfer=False), inputs, tell)
    spec = _with_software(_with_own_environment(spec, tell), inputs, tell)
    command = list(spec.program.command)
    if command:
        command[index] = _program(spec, inputs)
    for path in spec.files.inputs:
        _add(inputs, path)
    setup = _setup(spec, inputs)
    _complete_for_windows(inputs, spec, tell)
    words = dict.fromkeys(command[index + 1 :])
    local = (word for word in words if not os.path.isabs(word) and os.path.isfile(word))
    for word in [word for word in local if Path(word).parts[0] not in inputs][:3]:
        tell(f"the nodes will not find {word}; if the program reads it, send it with --input")
    return spec.updated(command=tuple(command), setup=setup, inputs=tuple(inputs.values()))


def stage_inputs(paths: Sequence[str], spec: JobSpec) -> list[str]:
    """What to send for these further inputs of a staged job."""
    inputs: Inputs = {}
    for path in paths:
        _add(inputs, path)
    _complete_for_windows(inputs, spec, lambda message: None)
    return list(inputs.values())


def stage_environment(spec: JobSpec, active: str | None, tell: Callable[[str], None]) -> JobSpec:
    """As `stage`, for a job whose program and files the launcher fetches by itself.

    It runs in the environment `active`, unless it names another.
    """
    inputs: Inputs = {}
    if active and not spec.program.activate and not spec.program.container:
        tell(f"{active} is active, so this is as if you had given --activate for that")
        spec = spec.updated(activate=active)
    spec = _for_results(spec)
    spec = _with_software(spec.updated(transfer=False) if spec.files.shared_fs else spec, inputs, tell)
    setup = _setup(spec, inputs)
    return spec.updated(setup=setup, inputs=tuple(inputs.values()))


def _for_results(spec: JobSpec) -> JobSpec:
    """With the umask that its results are to get. They must have a folder to go to."""
    folder = spec.files.output_dir
    if folder and os.path.exists(folder) and not os.path.isdir(folder):
        raise Problem(f"cannot put results into {folder}: it is no folder")
    if Platform.WINDOWS in (spec.resources.platform, THIS_PLATFORM):
        return spec
    mask = os.umask(0o077)  # it can be read only by setting it
    os.umask(mask)
    return spec.updated(umask=f"{mask & 0o77:03o}")


def _setup(spec: JobSpec, inputs: Inputs) -> str | None:
    """The set-up script as the nodes name it."""
    script = spec.program.setup
    return _add(inputs, script) if script and _is_local(script) else script


def _warnings(command: Sequence[str]) -> Iterator[str]:
    if ":" in command[1:-1]:
        yield (
            f"`:` starts no second program here: every rank runs {command[0]}, and gets it as an argument. "
            "`condor-dedicated batch` runs a script with `mpirun a : b`"
        )
    for path in command[:2]:
        if re.search(r"(?m)^#SBATCH\s", _head(path)):
            yield (
                f"{path} has #SBATCH lines, which run ignores: each rank runs the whole script. "
                f"To run it once: condor-dedicated batch {shlex.quote(path)}"
            )


def _head(path: str) -> str:
    """The start of a file, or nothing if there is none."""
    return decode(start_of(path, 2**16) or b"")


def _is_shell(program: str) -> bool:
    return bool(re.fullmatch(r"(ba|da|k|z|t?c)?sh|env|time|timeout|make", os.path.basename(program)))


def _with_own_environment(spec: JobSpec, tell: Callable[[str], None]) -> JobSpec:
    """A program of a conda environment or a venv does not work without the rest of it."""
    if not spec.program.command or spec.program.activate or spec.program.container or spec.is_for_windows:
        return spec
    program = spec.program.command[spec.program.index]
    if os.path.dirname(program) and os.path.isfile(program):
        folder = environment_of(program)
        if folder and spec.files.transfer is None and (_is_local(program) or _is_own(folder)):
            tell(f"{program} is part of {folder}, so this is as if you had given --activate for that")
            return spec.updated(activate=folder)
    folder = _needed_environment(spec, program)
    if folder and spec.files.transfer is not False:
        tell(f"the program uses {folder}, so this is as if you had given --activate for that")
        return spec.updated(activate=folder)
    if folder:
        tell(f"warning: the nodes will run their own programs; for those of {folder}, give --activate")
    return spec


def _needed_environment(spec: JobSpec, program: str) -> str | None:
    """The one that the program would come from here, or that a script activates, or else the active one."""
    found = shutil.which("python3" if _is_python_script(program) else program)
    if found and os.path.dirname(found) != os.path.dirname(program) and (folder := environment_of(found)):
        return folder
    if not _is_shell(program) and kind_of(program) is not ProgramKind.SCRIPT:
        return None
    script = " ".join([*spec.program.command, *map(_head, spec.program.command[:3])])
    words = (word for word in re.findall(r"[\w./-]+", script) if word.endswith("/bin/activate"))
    named = (environment_of(word) for word in words if not os.path.isabs(word))
    return next(filter(None, named), None) or active_environment(script)


def _is_python_script(path: str) -> bool:
    text = _head(path)
    is_bare = path.endswith(".py") and os.path.isfile(path) and not text.startswith("#!")
    return is_bare or bool(re.match(r"#!.*env .*python", text))


def _with_software(spec: JobSpec, inputs: Inputs, tell: Callable[[str], None]) -> JobSpec:
    """With --activate or --container as the nodes name it. What is not here must be on the nodes."""
    given = spec.program.activate or spec.program.container
    if not given:
        return spec
    path, archive = os.path.abspath(given), None
    if not os.path.exists(path):
        if not os.path.isabs(given):
            raise Problem(f"cannot find {given}; for one that only the nodes have, give its full path")
    elif spec.program.activate and not is_environment(path):
        raise Problem(
            f"{given} is neither a conda environment nor a venv: it has no conda-meta or pyvenv.cfg"
        )
    elif spec.files.transfer is not False and os.path.isdir(path):
        archive = str(pack(path, tell))
    elif spec.files.transfer is not False and (spec.files.transfer or _is_local(given)):
        path = _add(inputs, given)
    return spec.updated(
        archive=archive, activate=spec.program.activate and path, container=spec.program.container and path
    )


def _add(inputs: Inputs, path: str) -> str:
    """Send a file, a folder or a URL, and return its path on the nodes."""
    name = Path(path).name
    if not _URL.match(path):
        path = Path(path).as_posix()  # with a final slash, HTCondor would send a folder's contents
        if name in ("", ".."):
            raise Problem(f"cannot send {path}: name the files or folders in it")
        if not os.path.exists(path):
            raise Problem(f"cannot send {path}: there is no such file")
        if not os.access(path, os.R_OK):
            raise Problem(f"cannot send {path}: you may not read it")
    file_name(path)
    if name.partition(".")[0] == LAUNCHER:
        raise Problem(f"cannot send {path}: that name is the launcher's, which run adds by itself")
    other = inputs.setdefault(name, path)
    if os.path.realpath(other) != os.path.realpath(path):
        raise Problem(f"cannot send both {other} and {path}: on the nodes, each would be ./{name}")
    return f"./{name}"


def _program(spec: JobSpec, inputs: Inputs) -> str:
    """The program as the nodes name it. For Windows, `.exe` may be left out, as at its prompt."""
    program, transfer = spec.program.command[spec.program.index], spec.files.transfer
    windows = spec.is_for_windows
    if not program:
        raise Problem("the program's name is empty")
    if windows and not os.path.isfile(program) and os.path.isfile(f"{program}.exe"):
        program += ".exe"
    is_sought = windows and transfer is not False and not os.path.dirname(program)
    if is_sought and not os.path.isfile(program) and (found := intel_program(program, spec.files.dll_path)):
        return _add(inputs, found)
    prefix, whole = spec.program.activate, os.path.abspath(program)
    if prefix and os.path.dirname(program) and Path(whole).is_relative_to(prefix):
        return whole
    if transfer is None:
        installed = windows and re.match(r"[A-Za-z]:[\\/]", program) and not os.path.isfile(program)
        transfer = not installed and _is_local(program)
    if not transfer:
        return program
    if os.path.isdir(program):
        raise Problem(f"{program} is a folder, not a program")
    name, kind = _add(inputs, program), kind_of(program) if windows else None
    if kind is ProgramKind.ELF or (kind is ProgramKind.SCRIPT and not program.lower().endswith(".py")):
        raise Problem(f"{program} is for Unix, so Windows nodes cannot run it: give a Windows build")
    return name


def _is_local(path: str) -> bool:
    if not os.path.dirname(path):
        return os.path.isfile(path)
    if not os.path.isabs(path) and not path.startswith("/"):
        return True
    # What is installed works only in its place: the system's programs, and a virtual environment's link.
    return os.path.isfile(path) and not os.path.islink(path) and _is_own(path)


def _is_own(path: str) -> bool:
    return not hasattr(os, "geteuid") or os.stat(path).st_uid == os.geteuid() != 0


def _complete_for_windows(inputs: Inputs, spec: JobSpec, tell: Callable[[str], None]) -> None:
    """If the job is for Windows, refuse the names that it cannot have, and add the DLLs."""
    if not spec.is_for_windows:
        return
    seen: dict[str, str] = {}
    for name, path in inputs.items():
        if "://" not in path and _NOT_ON_WINDOWS.search(name):
            raise Problem(f"cannot send {path}: Windows allows no file of that name")
        if (other := seen.setdefault(name.lower(), path)) != path:
            raise Problem(f"cannot send both {other} and {path}: Windows takes them for one name")
    for path in dlls_to_send(inputs, spec, tell):
        _add(inputs, path)
