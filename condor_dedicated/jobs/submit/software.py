"""Finds the conda environment or venv of a program, and packs such a folder once for the nodes."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import tarfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from condor_dedicated.launcher.shared.tree import fingerprint, walk
from condor_dedicated.util.errors import Problem

_UNUSED_FOR = 30 * 86400  # seconds, after which the archive of a folder's earlier content is deleted


def is_environment(folder: str) -> bool:
    return os.path.isdir(f"{folder}/conda-meta") or os.path.isfile(f"{folder}/pyvenv.cfg")


def environment_of(program: str) -> str | None:
    """The environment in whose bin the program is."""
    bin = Path(os.path.abspath(program)).parent
    return str(bin.parent) if bin.name == "bin" and is_environment(str(bin.parent)) else None


def active_environment(script: str) -> str | None:
    """The active venv or conda environment. conda's base is always active, so it counts only for Python."""
    for folder in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        is_base = os.path.isdir(f"{folder}/condabin")
        if is_environment(folder) and (not is_base or re.search(r"\b(python[\d.]*|pip3?)\b|\.py\b", script)):
            return os.path.abspath(folder)
    return None


def pack(folder: str, tell: Callable[[str], None]) -> Path:
    """The archive of the folder as it is now, which is made unless the user's cache has it."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    cache = home / "condor-dedicated/archives" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    try:
        archive = cache / f"{fingerprint(folder)}.tar"
        if not archive.exists():
            tell(f"packing {folder} into {cache}; later runs use that again")
            cache.mkdir(0o700, parents=True, exist_ok=True)
            _write(folder, archive, tell)
        archive.touch()
    except OSError as error:
        raise Problem(f"cannot pack {folder}: {error}. If the nodes see it, give --no-transfer") from None
    for other in cache.iterdir():
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _UNUSED_FOR:
                other.unlink()
    return archive


def _write(folder: str, archive: Path, tell: Callable[[str], None]) -> None:
    draft, unreadable = archive.with_name(f"{uuid.uuid4().hex}.part"), []
    try:
        with tarfile.open(draft, "w") as tar:
            for name, status in walk(folder):
                path, mode = os.path.join(folder, name), status.st_mode
                if stat.S_ISREG(mode) and not os.access(path, os.R_OK):
                    unreadable.append(name)
                elif stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
                    tar.add(path, name, recursive=False)
        draft.replace(archive)
    finally:
        draft.unlink(missing_ok=True)
    if unreadable:
        tell(f"left out {len(unreadable)} files that you may not read, such as {unreadable[0]}")
