"""Walking a folder. The package imports this too."""

import os
import stat
from contextlib import suppress
from typing import Callable, Iterator, Tuple

Entry = Tuple[str, os.stat_result]


def walk(top: str, skip: Callable[[str], bool] = lambda name: False) -> Iterator[Entry]:
    """The path from `top` and the status of all that is below it, a folder before its content.

    Links are not followed. Python's caches are left out, and so is what is removed meanwhile.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        names, start = [], os.path.join(top, folder)
        with suppress(*[FileNotFoundError] if folder else []):
            names = sorted(os.listdir(start))
        for name in names:
            path = folder + name
            if name == "__pycache__" or skip(path):
                continue
            try:
                status = os.lstat(start + name)
            except FileNotFoundError:
                continue
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                folders.append(path + "/")


def fingerprint(top: str) -> str:
    """A digest of the names, sizes and times of a folder's files."""
    import hashlib

    digest = hashlib.sha256()
    for path, status in walk(top):
        if not stat.S_ISDIR(status.st_mode):
            digest.update(b"%s\0%d\0%d\0" % (os.fsencode(path), status.st_size, int(status.st_mtime)))
    return digest.hexdigest()[:32]
