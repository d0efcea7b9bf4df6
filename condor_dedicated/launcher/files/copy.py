"""A node's copy of some files of the submit host, and what has changed in it. Paths start from its top."""

import io
import os
import posixpath
import stat
from contextlib import suppress
from typing import IO, Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Tuple

from ..net.chirp import Chirp, ChirpRefusal, FileStatus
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
_SMALL = 2**16  # bytes in a file that is fetched by one request
_KINDS = (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK)
Differences = Tuple[Dict[str, os.stat_result], List[str]]  # what is new or changed, and what is gone


class Copy:
    """The files below `top`. `origins` has the submit host's path for "", and for whatever lies elsewhere."""

    def __init__(self, top: str, origins: Dict[str, str], skip: Callable[[str], bool]) -> None:
        self.top, self.origins, self._skip = top, origins, skip
        self.given: Dict[str, Version] = {}
        self.names: Dict[str, str] = {}  # of those that have another on the submit host
        self.probed: Dict[str, bool] = {}  # what a subclass knows of folders, until the next push or pull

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

    def order(self, path: str) -> List[Tuple[bool, str]]:
        """The key by which to fetch: a folder before its content."""
        return [(True, name) for name in path.split("/")]

    def fetch_each(
        self, chirp: Chirp, entries: Mapping[str, FileStatus], place: Callable[[str], str], began: int
    ) -> Iterator[None]:
        """Yields after each. A file that has changed since the job `began` may not stay small."""
        paths = sorted(entries, key=self.order)
        small = {
            path
            for path, it in entries.items()
            if stat.S_ISREG(it.mode) and 0 < it.size <= _SMALL and it.ctime < began
        }
        contents = chirp.contents(place(path) for path in paths if path in small)
        for path in paths:
            self.fetch(
                chirp, path, place(path), entries[path], content=next(contents) if path in small else None
            )
            yield

    def fetch(
        self,
        chirp: Chirp,
        path: str,
        place: str,
        status: Optional[FileStatus],
        midway: str = "",
        content: Optional[bytes] = None,
    ) -> None:
        """Make ours what theirs is, unless it has changed here. A push settles that."""
        local = f"{self.top}/{path}"
        if self._skip(path) or not self._clear(path, status) or not status:
            return
        size, digest = 0, FOLDER
        if stat.S_ISDIR(status.mode):
            os.makedirs(local, exist_ok=True)
            os.chmod(local, stat.S_IMODE(status.mode) | 0o700)
        elif stat.S_ISLNK(status.mode):
            link = chirp.read_link(place)
            os.symlink(self._link_here(chirp, path, link), local)
            digest = LINK + link
        elif stat.S_ISREG(status.mode):
            try:
                theirs = io.BytesIO(content) if content else chirp.open(place, "r")
            except ChirpRefusal:  # it is gone, or the job could not read it on a shared file system either
                return
            try:
                with theirs, _open_in_place(local) as ours:
                    size, digest = copy(theirs, ours.write)  # type: ignore[arg-type]
            except OSError:  # half a file must not pass for the job's work
                self.given.pop(path, None)
                os.unlink(local)
                raise
            self._adapt(path)
            os.chmod(local, stat.S_IMODE(status.mode) | 0o400)
            os.utime(local, (status.mtime, status.mtime))
        else:
            return
        self.given[path] = Version(stamp(os.lstat(local)), digest, size, status, midway)

    def _clear(self, path: str, theirs: Optional[FileStatus]) -> bool:
        """Remove ours unless it is of the same kind. False if it, or what is in its way, is the job's."""
        local, folder = f"{self.top}/{path}", os.path.dirname(f"{self.top}/{path}")
        if os.path.realpath(folder) != os.path.normpath(folder):
            return False
        try:
            if theirs:
                os.makedirs(folder, exist_ok=True)
            with suppress(FileNotFoundError):
                ours = os.lstat(local)
                if self.is_changed(path, ours):
                    return False
                kind = stat.S_IFMT(ours.st_mode)
                if theirs and kind == stat.S_IFMT(theirs.mode) != stat.S_IFLNK:
                    return True
                (os.rmdir if kind == stat.S_IFDIR else os.unlink)(local)
        except OSError:
            return False
        self.given.pop(path, None)
        return True

    def _link_there(self, path: str) -> str:
        """What a link of ours must say on the submit host."""
        local = f"{self.top}/{path}"
        link = os.readlink(local)
        inside = (link + "/").startswith(self.top + "/")
        return os.path.relpath(link, os.path.dirname(local)) if inside else link

    def _link_here(self, chirp: Chirp, path: str, link: str) -> str:
        return link

    def _adapt(self, path: str) -> None:
        """Make a file that has just arrived work in its new place."""


def tree(chirp: Chirp, top: str, skip: Callable[[str, bool], bool]) -> Iterator[Tuple[str, FileStatus]]:
    """`top` on the submit host and all below it. `skip` is given a path, and whether that is a folder."""
    folders = []
    with suppress(ChirpRefusal):  # the job could not read it on a shared file system either
        status = chirp.status(top, follow=True)
        if status:
            yield top, status
            folders = [top] if stat.S_ISDIR(status.mode) else []
    while folders:
        folder, paths = folders.pop(), []
        with suppress(ChirpRefusal):
            paths = [posixpath.join(folder, name) for name in chirp.names(folder)]
        for path, status in zip(paths, chirp.statuses(paths)):
            if status and not skip(path, stat.S_ISDIR(status.mode)):
                yield path, status
                if stat.S_ISDIR(status.mode):
                    folders.append(path)


def stamp(status: os.stat_result) -> Tuple[int, ...]:
    """No program can set ctime, so a change shows even where `cp -p` kept the size and the time."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode | 0o700,)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


def _open_in_place(path: str) -> IO[bytes]:
    """A process may have it open for appending. A program that is running can only be replaced."""
    with suppress(OSError):
        return open(path, "wb")
    os.unlink(path)
    return open(path, "wb")
