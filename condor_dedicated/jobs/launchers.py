"""Builds the launcher's source into self-contained executables, the same bytes each time."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import shipped, write_atomically
from condor_dedicated.util.launcher import FAILED, LAUNCHER, UNIX_LAUNCHERS, WINDOWS_LAUNCHERS
from condor_dedicated.util.platform import Platform
from condor_dedicated.util.text import listing

# A shell script with a zip archive behind it. EL8 may have no python3 but its platform-python.
_UNIX_HEADER = f"""\
#!/bin/sh
# An MPI launcher for HTCondor's parallel universe, written by `condor-dedicated wrappers`.
# The rest is a zip archive of its Python source. Run it with --help for its options.
for python in "${{CONDOR_MPIRUN_PYTHON-}}" /usr/bin/python3 /usr/libexec/platform-python python3; do
    command -v "$python" >/dev/null && exec "$python" -I -S "$0" "$@"
done
echo "condor_mpirun: node ${{_CONDOR_PROCNO-}} ($(uname -n)): no python3; set CONDOR_MPIRUN_PYTHON" >&2
exit {FAILED}
"""
# Python's own importer for archives compiles each module twice.
_MAIN = """\
import gc
import os
import sys
from importlib.machinery import ModuleSpec


class Importer:
    def find_spec(self, name, *_):
        if name.partition(".")[0] == "{name}":
            return ModuleSpec(name, self, is_package=name.replace(".", "/") in {packages})

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        path = module.__name__.replace(".", "/") + ("/__init__.py" if hasattr(module, "__path__") else ".py")
        exec(compile(__loader__.get_data(path), path, "exec"), vars(module))


gc.set_threshold(50000)
sys.meta_path.insert(0, Importer())
from {name}.main import main

status = main({usual_mpi!r})
sys.stdout.flush()
os._exit(status)  # nothing is left to tidy
"""


def write_launchers(folder: Path, platform: Platform, names: Iterable[str] | None = None) -> list[Path]:
    """Write the launchers called `names` (default: all) into `folder`, which is created if need be."""
    known, suffix, header = UNIX_LAUNCHERS, "", _UNIX_HEADER
    if Platform(platform) is Platform.WINDOWS:
        known, suffix = WINDOWS_LAUNCHERS, ".cmd"
        header = (shipped("wrappers") / "windows/start.cmd").read_text("ascii").replace("\n", "\r\n")
    wanted = list(known if names is None else names)
    if unknown := [name for name in wanted if name not in known]:
        raise Problem(f"no launcher is called {listing(unknown)}; there are {listing(known)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Problem(f"cannot create the folder {folder}: {error.strerror}") from None
    for name in wanted:
        _install(folder / f"{name}{suffix}", header.encode() + _archive(known[name]))
    return [folder / f"{name}{suffix}" for name in wanted]


def _install(path: Path, content: bytes) -> None:
    """Replace the name and not what it points to: a link may lead to one of HTCondor's own scripts."""
    try:
        write_atomically(path, content, 0o755)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}") from None


def _archive(usual_mpi: str | None) -> bytes:
    source = shipped("wrappers")
    files = {
        f"{LAUNCHER}/{path.relative_to(source).as_posix()}": path.read_text(encoding="utf-8")
        for path in source.rglob("*.py")
    }
    packages = sorted(name.rpartition("/")[0] for name in files if name.endswith("/__init__.py"))
    files["__main__.py"] = _MAIN.format(name=LAUNCHER, packages=packages, usual_mpi=usual_mpi)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # stored: compressed bytes depend on the zlib at hand
        for name, text in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, text)
    return content.getvalue()
