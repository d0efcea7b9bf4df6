"""Lets only one of the commands that follow a job remove it and submit it again."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import BinaryIO


class FolderLock:
    """The lock on a job's folder. The system releases it when its holder ends, in whatever way."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "follower.lock"
        self._file: BinaryIO | None = None

    def take(self) -> bool:
        """False only if another process has it: some file systems of Unix have no locks."""
        if self._file is None:
            try:
                self._file = self._path.open("ab")
            except OSError:
                return True
            try:
                _lock(self._file.fileno())
            except OSError as error:
                self.release()
                return sys.platform != "win32" and not isinstance(error, (BlockingIOError, PermissionError))
        return True

    def release(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
