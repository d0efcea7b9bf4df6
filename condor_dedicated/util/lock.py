"""The lock on a folder of ours. The system releases it when its holder ends, in whatever way."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class FolderLock:
    """A lock that lets only one command at a time submit jobs from the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, FileLock(folder / "follower.lock", timeout=0)

    def take(self) -> bool:
        """False only if another process has it: some file systems have no locks."""
        with suppress(OSError, NotImplementedError):
            try:
                if self._folder.is_dir() and not self._lock.is_locked:  # filelock would make the folder
                    self._lock.acquire()
            except Timeout:
                return False
        return True

    def release(self) -> None:
        self._lock.release()
