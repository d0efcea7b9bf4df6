"""A node's copy of some files of the submit host, and what has changed in it. Paths start from its top."""

import os
import posixpath
import stat
from contextlib import suppress
from typing import IO, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

from ..net.chirp import FileStatus
from ..shared.tree import Entry, walk
from .transaction import FOLDER, LINK, copy


class Version(NamedTuple):
    """A file as it was when both hosts last had the same."""

    stamp: Tuple[int, ...]  # of ours
    digest: str  # of theirs
    size: int = 0
    status: Optional[FileStatus] = None  # of theirs, if we fetched it
    midway: str = ""  # SENT or FETCHED while a step was running


SENT, FETCHED = "sent", "fetched"
_KINDS = (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK)
Differences = Tuple[Dict[str, os.stat_result], List[str]]  # what is new or changed, and what is gone


class Copy:
    """The files below `top`. `origins` has the submit host's path for "", and for whatever lies elsewhere."""

    def __init__(self, top: str, origins: Dict[str, str], skip: Callable[[str], bool]) -> None:
        self.top, self.origins, self._skip = top, origins, skip
        self.given: Dict[str, Version] = {}
        self.names: Dict[str, str] = {}  # of those that have another on the submit host

    def place(self, path: str) -> str:
        """Its path on the submit host."""
        if not path:
            return self.origins[path]
        folder, name = posixpath.split(self.origins.get(path, path))
        return f"{folder if path in self.origins else self.place(folder)}/{self.names.get(path, name)}"

    def entries(self) -> Iterator[Entry]:
        """A folder that the job has closed to itself is opened again."""
        for entry in walk(self.top, lambda path: path not in self.given and self._skip(path)):
            mode = entry[1].st_mode
            if ~mode & 0o700 and stat.S_ISDIR(mode):
                os.chmod(f"{self.top}/{entry[0]}", mode | 0o700)
            if stat.S_IFMT(mode) in _KINDS:
                yield entry

    def differences(self) -> Differences:
        """A file that has become a folder, or the reverse, is in both."""
        changed, gone = {}, dict(self.given)
        for path, status in self.entries():
            given = gone.pop(path, None)
            if not given or given.stamp != stamp(status):
                changed[path] = status
                if given and stat.S_ISDIR(status.st_mode) != (given.digest == FOLDER):
                    gone[path] = given
        return changed, list(gone)

    def is_changed(self, path: str, status: os.stat_result) -> bool:
        return path not in self.given or self.given[path].stamp != stamp(status)

    def take_as_given(self, busy: Callable[[], None]) -> None:
        """Record all that is here now as what the job was given."""
        for path, status in self.entries():
            if path not in self.given:
                self.given[path] = Version(stamp(status), self.digest(path), status.st_size)
                busy()

    def digest(self, path: str) -> str:
        mode = os.lstat(f"{self.top}/{path}").st_mode
        if not stat.S_ISREG(mode):
            return FOLDER if stat.S_ISDIR(mode) else LINK + self._link_there(path)
        with self.open(path) as file:
            return copy(file)[1]

    def open(self, path: str) -> IO[bytes]:
        """Open a file for reading, even if the job has taken away its own permission."""
        local = f"{self.top}/{path}"
        with suppress(PermissionError):
            return open(local, "rb")
        mode = os.stat(local).st_mode
        os.chmod(local, mode | 0o400)
        try:
            return open(local, "rb")
        finally:
            os.chmod(local, mode)

    def _link_there(self, path: str) -> str:
        """What a link of ours must say on the submit host."""
        local = f"{self.top}/{path}"
        link = os.readlink(local)
        inside = (link + "/").startswith(self.top + "/")
        return os.path.relpath(link, os.path.dirname(local)) if inside else link


def stamp(status: os.stat_result) -> Tuple[int, ...]:
    """No program can set ctime, so a change shows even where `cp -p` kept the size and the time."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode | 0o700,)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns
