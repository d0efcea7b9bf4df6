"""Changes one file so that a reader sees the old or the new, whenever init fails or is killed."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import rename, write_atomically

LARGEST = 1 << 20
# HTCondor reads no subfolder, whatever the site's LOCAL_CONFIG_DIR_EXCLUDE_REGEXP lets through.
_STAGING = ".condor-dedicated-staging"


@dataclass(frozen=True)
class ExistingFile:
    """The file that is in the fragment's place now."""

    content: bytes
    is_link: bool
    world_readable: bool


def existing(path: Path) -> ExistingFile | None:
    if not os.path.lexists(path):
        return None
    if not path.exists():
        return ExistingFile(b"", is_link=True, world_readable=False)
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise Problem(f"{path} is not a regular file")
    if status.st_size > LARGEST:
        raise Problem(f"{path} is larger than 1 MiB, so it is no fragment. Move it away")
    return ExistingFile(path.read_bytes(), path.is_symlink(), bool(status.st_mode & stat.S_IROTH))


@contextmanager
def folder_made(folder: Path) -> Iterator[None]:
    """Create `folder`, open to all whatever the umask, and take it away again if the block fails."""
    missing = [part for part in (folder, *folder.parents) if not part.exists()]
    try:
        umask = os.umask(0o022)  # not a later chmod, which a kill could prevent
        try:
            folder.mkdir(parents=True, exist_ok=True)
        finally:
            os.umask(umask)
        yield
    except BaseException:
        for part in missing:
            with suppress(OSError):
                part.rmdir()
        raise


@contextmanager
def replaced(path: Path, content: bytes | None) -> Iterator[None]:
    """Give `path` this content, or remove it for None, and undo that if the block fails. Hold the lock."""
    staging = path.parent / _STAGING
    old = staging / "old"
    clear_leftovers(path.parent)
    staging.mkdir()
    try:
        if os.path.lexists(path):  # copied now, so that undoing needs no space on the disk
            shutil.copy2(path, old, follow_symlinks=False)
        if content is not None:
            write_atomically(path, content, 0o644, drafts=staging)
        else:
            path.unlink()
        try:
            yield
        except BaseException:
            if os.path.lexists(old):
                rename(old, path)
            else:
                path.unlink()
            raise
    finally:
        clear_leftovers(path.parent)


def clear_leftovers(folder: Path) -> None:
    """Remove what a killed init left. Hold the lock."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)


@contextmanager
def backed_up(path: Path, content: bytes, folder: Path) -> Iterator[Path]:
    """Keep a copy of `path` in `folder`, unless the block fails. Its name ends in a sum of its content."""
    backup = folder / f"{path.name}.{hashlib.sha256(content).hexdigest()[:12]}"
    kept_already = os.path.lexists(backup)
    with folder_made(folder):
        try:
            if not (kept_already and backup.is_file() and backup.read_bytes() == content):
                backup.unlink(missing_ok=True)
                shutil.copy2(path, backup, follow_symlinks=path.exists())
            yield backup
        except BaseException:
            if not kept_already:
                backup.unlink(missing_ok=True)
            raise


_BUSY = "another init has been at work on {} for {:.0f} s. Try again later"

if sys.platform == "win32":

    @contextmanager
    def locked(folder: Path, timeout: float) -> Iterator[None]:
        """Wait for other copies of init. The lock is no file, and ends with the process."""
        import ctypes
        from ctypes.wintypes import HANDLE

        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateMutexW.restype = HANDLE
        mutex = HANDLE(kernel.CreateMutexW(None, False, r"Global\condor-dedicated-init"))
        if not mutex.value:
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            acquired, abandoned = 0, 0x80
            if kernel.WaitForSingleObject(mutex, int(timeout * 1000)) not in (acquired, abandoned):
                raise Problem(_BUSY.format(folder, timeout))
            try:
                yield
            finally:
                kernel.ReleaseMutex(mutex)
        finally:
            kernel.CloseHandle(mutex)

else:

    @contextmanager
    def locked(folder: Path, timeout: float) -> Iterator[None]:
        """Wait for other copies of init. The lock is no file, and ends with the process."""
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        deadline = time.monotonic() + timeout
        try:
            while True:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise Problem(_BUSY.format(folder, timeout)) from None
                    time.sleep(0.05)
            yield
        finally:
            os.close(descriptor)
