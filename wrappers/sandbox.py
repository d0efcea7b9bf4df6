"""Which files in a node's sandbox the ranks have made or changed."""

import os
import re
import stat
from contextlib import suppress
from typing import Dict, Iterable, Iterator, Set, Tuple

from .tree import Entry, walk

# HTCondor's and the launcher's own files, and what libraries leave in HOME, which is often the sandbox.
_NO_RESULT = re.compile(
    r"\.(job|machine|update|execution_overlay)\.ad|\.chirp\.config|_condor_std(out|err)|\.(condor|docker)_.*"
    r"|\.(cache|config|local|conda|nv|triton|apptainer|singularity|openmpi|pmix|prte)|lost\+found"
)


def _version(status: os.stat_result) -> Tuple[int, ...]:
    return () if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns, status.st_ino)


class Sandbox:
    """The current folder, with a record of what it held before the ranks started. Paths are relative."""

    def __init__(self) -> None:
        self._scratch = {
            name for name, to in (("tmp", "/tmp"), ("var/tmp", "/var/tmp")) if same_file(name, to)
        }
        self._before: Dict[str, Tuple[int, ...]] = {path: _version(status) for path, status in self._walk()}
        self.copies: Set[str] = set()

    def changed(self) -> Iterator[Entry]:
        """With new folders, each before its content."""
        return ((path, status) for path, status in self._walk() if self.is_changed(path, status))

    def is_changed(self, path: str, status: os.stat_result) -> bool:
        return self._before.get(path) != _version(status)

    def has_same_second(self, path: str, status: os.stat_result) -> bool:
        """Whether HTCondor would take the file for unchanged, by its size and whole seconds."""
        size, time, _ = self._before.get(path) or (-1, 0, 0)
        return (size, time // 10**9) == (status.st_size, status.st_mtime_ns // 10**9)

    def add_copy(self, path: str) -> None:
        """A file that is another node's result, unless it changes here."""
        self._before[path] = _version(os.lstat(path))
        self.copies.add(path)

    def _walk(self) -> Iterator[Entry]:
        return walk(os.curdir, self._is_skipped)

    def _is_skipped(self, path: str) -> bool:
        return path in self._scratch or ("/" not in path and bool(_NO_RESULT.fullmatch(path)))


def same_file(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False


def is_under(path: str, names: Iterable[str]) -> bool:
    return any(path == name or path.startswith(name + "/") for name in names)
