"""Walking a folder."""

import os
import stat
import sys
from typing import Callable, Iterator, List, Tuple

Entry = Tuple[str, os.stat_result]


def walk(top: str, skip: Callable[[str], bool] = lambda name: False) -> Iterator[Entry]:
    """The path from `top` and the status of all that is below it, a folder before its content.

    Links are not followed. Python's caches are left out, and so is what is removed meanwhile.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = statuses(os.path.join(top, folder))
        except FileNotFoundError:
            if not folder:
                raise
            continue
        for name, status in entries:
            path = folder + name
            if name != "__pycache__" and not skip(path):
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path + "/")


def statuses(folder: str) -> List[Entry]:
    """A folder's entries, sorted by name. Where it can, it looks up the folder's own path only once."""
    found, opened = [], None if sys.platform == "win32" else os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    start = os.path.join(folder, "") if opened is None else ""
    try:
        for name in sorted(os.listdir(folder)):
            try:  # noqa: SIM105  # suppress would add a fifth to the time
                found.append((name, os.lstat(start + name, dir_fd=opened)))
            except FileNotFoundError:
                pass
    finally:
        if opened is not None:
            os.close(opened)
    return found


def fingerprint(top: str) -> str:
    """A digest of the names, sizes and times of a folder's files."""
    import hashlib

    digest = hashlib.sha256()
    for path, status in walk(top):
        if not stat.S_ISDIR(status.st_mode):
            digest.update(b"%s\0%d\0%d\0" % (os.fsencode(path), status.st_size, int(status.st_mtime)))
    return digest.hexdigest()[:32]
