"""What a job for Windows nodes needs beyond its own files: the DLLs that they import."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from condor_dedicated.jobs.cargo import Cargo
from condor_dedicated.programs.files import Kind, kind_of, needed_dlls
from condor_dedicated.programs.windows_dlls import mpi_of
from condor_dedicated.util.errors import Problem

_IMPOSSIBLE_NAME = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|$)', re.I)
# Old Visual C++ runtimes are installed in Windows's own folder, but are no part of it.
_REDISTRIBUTABLE = re.compile(r"(msvc[rp]|vcomp)\d+\.dll")


def windows_program(cargo: Cargo, program: str, transfer: bool | None) -> str:
    """As `Cargo.program`, but `.exe` may be left out, as at a Windows prompt."""
    if not os.path.isfile(program) and os.path.isfile(f"{program}.exe"):
        program += ".exe"
    if transfer is None and re.match(r"[A-Za-z]:[\\/]", program) and not os.path.isfile(program):
        transfer = False
    called = cargo.program(program, transfer)
    kind = kind_of(program) if cargo.sources else None
    if kind is Kind.ELF or (kind is Kind.SCRIPT and not program.lower().endswith(".py")):
        raise Problem(f"{program} is for Unix, so Windows nodes cannot run it: give a Windows build")
    return called


def add_dlls(cargo: Cargo, folders: Sequence[str], tell: Callable[[str], None]) -> None:
    """Send the DLLs that the cargo imports, but for an MPI's own, which must match the node's smpd."""
    for folder in folders:
        if not os.path.isdir(folder):
            raise Problem(f"cannot look for DLLs in {folder}: there is no such folder")
    _check_names(cargo)
    sent = {name.lower(): path for name, path in cargo.sources.items()}
    binaries = [path for path in sent.values() if kind_of(path) is Kind.PE]
    beside = [os.path.dirname(path) or "." for path in binaries]
    known = {**_dlls_in([*beside, *folders, ".", *os.get_exec_path()] if binaries else []), **sent}
    needed: dict[str, str] = {}
    for binary in binaries:
        needed = needed_dlls(binary, lambda name: None if mpi_of(name) else known.get(name)) | needed
    wanted = [name for name in needed if name not in sent and not mpi_of(name)]
    for name in wanted:
        if name in known:
            cargo.add(known[name])
            tell(f"sending {known[name]}, which {needed[name]} needs")
        else:
            tell(f"cannot find {name}, which {needed[name]} needs; unless the nodes have it, give --dll-path")


def _check_names(cargo: Cargo) -> None:
    seen: dict[str, str] = {}
    for name, path in cargo.sources.items():
        if "://" not in path and _IMPOSSIBLE_NAME.search(name):
            raise Problem(f"cannot send {path}: Windows allows no file of that name")
        if (other := seen.setdefault(name.lower(), path)) != path:
            raise Problem(f"cannot send both {other} and {path}: Windows takes them for one name")


def _dlls_in(folders: Sequence[str]) -> dict[str, str]:
    """By name in lower case. The first folder wins."""
    found: dict[str, str] = {}
    system = os.environ.get("SYSTEMROOT")
    for folder in dict.fromkeys(folders):
        of_windows = system and Path(folder).is_relative_to(system)
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):
                lower = name.lower()
                if lower.endswith(".dll") and (not of_windows or _REDISTRIBUTABLE.fullmatch(lower)):
                    found.setdefault(lower, os.path.join(folder, name))
    return found
