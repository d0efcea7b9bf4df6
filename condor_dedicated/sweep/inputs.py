"""Keeps a sweep to one set of input files, as a table of two experiments would pass for that of one."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from condor_dedicated.jobs.model.sweep_folder import Digests
from condor_dedicated.launcher.shared.tree import walk
from condor_dedicated.util.errors import Problem

_LARGEST_COPIED = 2**26  # bytes


def digests(paths: Iterable[str], before: Digests) -> Digests:
    """Only what has been touched since `before` is read."""
    found = {}
    for path in {path for path in paths if "://" not in path}:
        try:
            files = _files(path)
            stamps = [(name, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for name, it in files.items()]
            stamp = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:16]
            found[path] = (
                before[path] if before.get(path, [""])[0] == stamp else [stamp, _digest(path, files)]
            )
        except OSError as error:
            raise Problem(f"cannot send {error.filename or path}: {error.strerror}") from None
    return found


def kept(path: str, folder: Path) -> str:
    """A copy of a small input. HTCondor reads an input when each task starts, which may be days from now."""
    if "://" in path or sum(status.st_size for status in _files(path).values()) > _LARGEST_COPIED:
        return path
    folder.mkdir(exist_ok=True)
    copy = folder / os.path.basename(path)
    if not os.path.isdir(path):
        shutil.copy2(path, copy)
    elif not folder.is_relative_to(os.path.realpath(path)):
        shutil.copytree(path, copy, ignore_dangling_symlinks=True)
    return copy.as_posix() if copy.exists() else path


def _files(path: str) -> dict[str, os.stat_result]:
    """By what follows `path` in their own."""
    names = (f"/{name}" for name, _ in walk(path)) if os.path.isdir(path) else [""]
    return {name: os.stat(path + name) for name in names if os.path.isfile(path + name)}


def _digest(path: str, files: Mapping[str, os.stat_result]) -> str:
    digest = hashlib.sha256()
    for name, status in files.items():
        digest.update(ascii((name, status.st_size)).encode())
        with open(path + name, "rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:32]
