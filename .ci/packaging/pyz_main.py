"""Starts the program from the .pyz. Python 3.6 must be able to read this file.

The archive is unpacked once for each user, because Python keeps no bytecode for what it imports from a zip
file, and the program opens its data as files.
"""

import os
import stat
import sys

ARCHIVE = os.path.dirname(os.path.abspath(__file__))
BUILD = "@BUILD@"


def start_newer_python() -> None:
    """EL8 and SLES 15 have newer ones beside their python3, which is 3.6."""
    import shutil

    for python in filter(None, (shutil.which(f"python3.{minor}") for minor in range(20, 8, -1))):
        os.execv(python, [python, ARCHIVE, *sys.argv[1:]])
    print(f"condor-dedicated needs Python 3.9 or later; this is {sys.version.split()[0]}", file=sys.stderr)
    sys.exit(3)


def is_private(path: str) -> bool:
    """Whether no other user could put code there. Under `sudo -E`, root has someone else's home."""
    if sys.platform == "win32":
        return True
    parent = os.path.dirname(path)
    if os.path.exists(path):
        found = os.stat(path)
        # Where each user has a group of their own, umask 002 is usual.
        others = stat.S_IWOTH if found.st_gid == os.getegid() == os.geteuid() else stat.S_IWOTH | stat.S_IWGRP
        shared = found.st_mode & others and not found.st_mode & stat.S_ISVTX
        if shared or found.st_uid not in (0, os.geteuid()):
            return False
    return parent == path or is_private(parent)


def unpack(folder: str) -> None:
    import zipfile

    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)


def fill_cache(folder: str) -> None:
    """It appears whole or not at all, however many runs begin at once."""
    import shutil
    import tempfile

    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    draft = tempfile.mkdtemp(prefix=".draft-", dir=os.path.dirname(folder))
    try:
        unpack(draft)
        os.rename(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def unpacked() -> str:
    """The user's cache, or without one a temporary folder that goes when the program ends."""
    given = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    cache = given or os.path.expanduser("~/.cache")
    folder = os.path.realpath(os.path.join(cache, "condor-dedicated", BUILD))
    # A missing home is not made: that of `nobody` is /nonexistent.
    if os.path.isabs(cache) and os.path.isdir(os.path.dirname(cache)) and is_private(folder):
        if not os.path.isdir(folder):
            from contextlib import suppress

            with suppress(OSError):
                fill_cache(folder)
        if os.path.isfile(os.path.join(folder, "__main__.py")) and is_private(folder):
            return folder

    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="condor-dedicated-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    unpack(folder)
    return folder


if sys.hexversion < 0x03090000:
    start_newer_python()
try:
    sys.path[0] = os.path.join(unpacked(), "lib")
except OSError as error:
    print(f"condor-dedicated: cannot unpack {ARCHIVE}: {error}", file=sys.stderr)
    sys.exit(3)
sys.dont_write_bytecode = False

from condor_dedicated.cli.main import main  # noqa: E402

main()
