"""Builds the launcher's source into self-contained executables, the same bytes each time."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

from condor_dedicated.launcher.shared.interface import LAUNCHER, STEP_FLAG, UNIX_LAUNCHERS, WINDOWS_LAUNCHERS
from condor_dedicated.util.files import as_problem, shipped, write_atomically
from condor_dedicated.util.platform import Platform


def write_launchers(folder: Path, platform: Platform, names: Iterable[str] | None = None) -> list[Path]:
    """Write the launchers called `names` (default: all) into `folder`, which is created if need be."""
    known, suffix, header = UNIX_LAUNCHERS, "", _wrapper("start.sh")
    if Platform(platform) is Platform.WINDOWS:
        known, suffix = WINDOWS_LAUNCHERS, ".cmd"
        header = _wrapper("start.cmd").replace("\n", "\r\n")
    wanted = list(known if names is None else names)
    with as_problem(f"cannot create the folder {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}{suffix}" for name in wanted]
    for name, path in zip(wanted, paths):
        content = header.encode() + _archive(known[name])
        # Replace the name and not what it points to: a link may lead to one of HTCondor's own scripts.
        with as_problem(f"cannot write {path}"):
            write_atomically(path, content, 0o755)
    return paths


def _wrapper(name: str) -> str:
    return (shipped("wrappers") / name).read_text("ascii")


def _archive(usual_mpi: str | None) -> bytes:
    source = shipped("launcher")
    files = {
        f"{LAUNCHER}/{path.relative_to(source).as_posix()}": path.read_text(encoding="utf-8")
        for path in source.rglob("*.py")
    }
    packages = sorted(name.rpartition("/")[0] for name in files if name.endswith("/__init__.py"))
    files["__main__.py"] = _wrapper("main.py.in").format(
        name=LAUNCHER, packages=packages, usual_mpi=usual_mpi, step_flag=STEP_FLAG
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # stored: compressed bytes depend on the zlib at hand
        for name, text in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, text)
    return content.getvalue()
