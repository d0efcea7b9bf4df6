"""Finds the DLLs that a job for Windows must bring along."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.programs.files import ProgramKind, kind_of, needed_dlls
from condor_dedicated.programs.windows_dlls import mpi_of, stays_on_nodes
from condor_dedicated.util.errors import Problem

# Old Visual C++ runtimes are installed in Windows's own folder, but are no part of it.
_REDISTRIBUTABLE = re.compile(r"(msvc[rp]|vcomp)\d+\.dll")
INTEL_RUNTIME = "impi-rt==2021.17.2"  # the later ones lack libfabric.dll


def dlls_to_send(inputs: Mapping[str, str], spec: JobSpec, tell: Callable[[str], None]) -> list[str]:
    """The paths of those that the inputs import, with a message for each. `inputs` are paths by name."""
    for folder in spec.files.dll_path:
        if not os.path.isdir(folder):
            raise Problem(f"cannot look for DLLs in {folder}: there is no such folder")
    sent = {name.lower(): path for name, path in inputs.items()}
    binaries = [path for path in sent.values() if kind_of(path) is ProgramKind.PE]
    needed = {"impi.dll": "--mpi intelmpi"} if (spec.launch.mpi or "").lower() == "intelmpi" else {}
    if not binaries and not needed:
        return []
    folders = [*(os.path.dirname(path) or "." for path in binaries), *spec.files.dll_path, "."]
    known = {**_dlls_in([*folders, *os.get_exec_path(), *_intel_folders(folders)]), **sent}
    for binary in binaries:
        needed = needed_dlls(binary, lambda name: None if stays_on_nodes(name) else known.get(name)) | needed
    if "impi.dll" in needed:  # it loads the other as it runs
        needed["libfabric.dll"] = "impi.dll"
    found = []
    for name in [name for name in needed if name not in sent and not stays_on_nodes(name)]:
        if name in known:
            found.append(known[name])
            tell(f"sending {known[name]}, which {needed[name]} needs")
        else:
            advice = f"pip install {INTEL_RUNTIME}, or give --dll-path" if mpi_of(name) else "give --dll-path"
            tell(f"cannot find {name}, which {needed[name]} needs; unless the nodes have it, {advice}")
    return found


def intel_program(name: str, dll_path: Sequence[str]) -> str | None:
    """The path of a program that comes with Intel MPI's runtime, such as IMB-MPI1.exe."""
    homes = [one for one in [*dll_path, *_intel_folders([])] if os.path.isfile(os.path.join(one, "impi.dll"))]
    paths = (os.path.join(folder, name + suffix) for folder in homes for suffix in ("", ".exe"))
    return next(filter(os.path.isfile, paths), None)


def _intel_folders(others: Sequence[str]) -> list[str]:
    """Where pip and Intel's installer put the runtime, and the folders below for libfabric."""
    roots = filter(None, [os.path.join(sys.prefix, "Library"), os.environ.get("I_MPI_ROOT")])
    homes = [os.path.join(root, "bin") for root in roots]
    below = ("libfabric", os.path.join(os.pardir, "opt", "mpi", "libfabric", "bin"))
    return [
        *homes,
        *(os.path.normpath(os.path.join(home, end)) for home in [*others, *homes] for end in below),
    ]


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
