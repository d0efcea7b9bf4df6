"""A node's copy of the job's folder, where it does not see the real one.

The real one plays the shared file system: nodes push what they changed, and pull what others did.
"""

import hashlib
import os
import posixpath
import re
import shutil
import stat
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import BinaryIO, Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from ..chirp import BLOCK, Chirp, ChirpRefusal, FileStatus
from ..failure import Failure
from ..tree import walk
from .description import JOB_FOLDERS, MOST_BYTES, MOST_FILES, relocated

_APPENDED = re.compile(r"""(?:>>|\btee\s+(?:-a|--append))\s*((?:\$\{.*?\}|[^\s;|&)])+)""")
# Other jobs that run as nobody could read these in a copy. Python's caches are in no copy either.
_NOT_FETCHED = (".ssh", ".gnupg", ".condor", ".aws", "__pycache__")
_EMPTY = hashlib.sha256().hexdigest()


class SyncedFile(NamedTuple):
    """A file as it was when it was last pushed or pulled."""

    version: Tuple[int, ...]  # here
    size: int = 0
    digest: str = _EMPTY


class FolderCopy:
    """The copy at `top` of the folder `source`, whose changes go to `target`. Paths are relative to those."""

    def __init__(self, top: str, source: str, target: str, connect: Callable[[], Chirp], script: str) -> None:
        self.top, self._source, self._target, self._connect = top, source, target, connect
        self._synced: Dict[str, SyncedFile] = {}
        self._remote: Dict[str, Optional[FileStatus]] = {}  # None where the target has more than we have
        names = (re.sub(r"[\"']", "", name).rpartition("/")[2] for name in _APPENDED.findall(script))
        self._appended = {re.sub(r"\$(\{.*?\}|\w+)", "*", name) for name in names}
        self.clashes: List[
            Tuple[str, str]
        ] = []  # files that another node or job wrote too, and our own's name

    def fetch(self, busy: Callable[[], None]) -> None:
        os.makedirs(self.top, exist_ok=True)
        with self._connect() as chirp:
            entries, size = [], 0
            for path, status in _listing(chirp, self._source):
                entries.append((path, status))
                size += status.size if stat.S_ISREG(status.mode) else 0
                if size > MOST_BYTES or len(entries) > MOST_FILES:
                    most = f"{MOST_BYTES >> 30} GiB or {MOST_FILES} files"
                    raise Failure(f"does not see {self._source}, and copies no folder of more than {most}")
            for path, status in entries:
                self._fetch(chirp, self._source, path, status)
                busy()
            if self._target != self._source:
                chirp.make_folders(self._target)
                self._remote = dict(_listing(chirp, self._target))
                self._synced = {path: SyncedFile(one.version) for path, one in self._synced.items()}

    def pull(self, paths: Optional[Iterable[str]]) -> None:
        """With no `paths`, whatever differs. What has changed here is left for `push` to settle."""
        with self._connect() as chirp:
            if paths is None:
                found = dict(_listing(chirp, self._target))
                paths = [
                    path for path in {*found, *self._remote} if found.get(path) != self._remote.get(path)
                ]
            for path in sorted(paths):
                status, mine = chirp.status(f"{self._target}/{path}"), self._version(path)
                if mine and (path not in self._synced or mine != self._synced[path].version):
                    continue
                if status:
                    self._fetch(chirp, self._target, path, status)
                else:
                    self._remove(path)

    def push(self) -> List[str]:
        """Returns the paths that it changed in the target."""
        here = {path: _version(status) for path, status in walk(self.top, _is_skipped)}
        changed = [path for path, version in here.items() if version != self._synced.get(path, [None])[0]]
        gone = sorted(self._synced.keys() - here.keys(), reverse=True)
        if not changed and not gone:
            return []
        known, refusals = len(self.clashes), []
        with self._connect() as chirp:
            for path in (*gone, *changed):
                try:
                    if path in here:
                        self._send(chirp, path, here[path])
                    else:
                        self._delete(chirp, path)
                except ChirpRefusal as refusal:
                    refusals.append(f"{path}: {refusal}")
                except FileNotFoundError:  # a step that is still running has removed it
                    pass
        if refusals:
            raise OSError(refusals[0])
        return [*gone, *changed, *(name for _, name in self.clashes[known:])]

    def unpushed(self) -> List[str]:
        entries = walk(self.top, _is_skipped)
        return [path for path, status in entries if _version(status) != self._synced.get(path, [None])[0]]

    def _version(self, path: str) -> Optional[Tuple[int, ...]]:
        with suppress(OSError):
            return _version(os.lstat(f"{self.top}/{path}"))
        return None

    def _remove(self, path: str) -> None:
        local = f"{self.top}/{path}"
        with suppress(OSError):
            shutil.rmtree(local) if stat.S_ISDIR(os.lstat(local).st_mode) else os.unlink(local)
        for known in (self._synced, self._remote):
            known.pop(path, None)

    def _fetch(self, chirp: Chirp, folder: str, path: str, status: FileStatus) -> None:
        local, remote, size, digest = f"{self.top}/{path}", f"{folder}/{path}", 0, _EMPTY
        if (
            os.path.islink(local)
            or os.path.isdir(local) != stat.S_ISDIR(status.mode)
            or stat.S_ISLNK(status.mode)
        ):
            self._remove(path)
        os.makedirs(local if stat.S_ISDIR(status.mode) else os.path.dirname(local), exist_ok=True)
        content: Optional[FileStatus] = status
        if stat.S_ISLNK(status.mode):
            link, content = chirp.read_link(remote), None
            end = posixpath.normpath(posixpath.join(posixpath.dirname(remote), link))
            if not end.startswith(f"{folder}/"):
                link, content = end, None if os.path.exists(end) else chirp.status(remote, follow=True)
            if not content or not stat.S_ISREG(
                content.mode
            ):  # a file that only the submit host has is copied
                os.symlink(relocated(link, {folder: self.top}), local)
        if content and stat.S_ISREG(content.mode):
            try:
                theirs = chirp.open(remote, "r")
            except ChirpRefusal:  # it is gone, or the script could not read it on a shared file system either
                return
            with theirs, _open_in_place(local) as mine:
                size, digest = _copy(theirs, mine.write)  # type: ignore[arg-type]
            os.chmod(local, stat.S_IMODE(content.mode) | 0o400)
            os.utime(local, (content.mtime, content.mtime))
        version = self._version(path)
        if version:
            self._synced[path], self._remote[path] = SyncedFile(version, size, digest), status

    def _delete(self, chirp: Chirp, path: str) -> None:
        """Not what someone else has written meanwhile."""
        remote, known = f"{self._target}/{path}", self._remote.pop(path, None)
        status = chirp.status(remote)
        if status and stat.S_ISDIR(status.mode):
            with suppress(ChirpRefusal):
                chirp.remove_folder(remote)
        elif status and status == known:
            chirp.unlink(remote)
        del self._synced[path]

    def _send(self, chirp: Chirp, path: str, version: Tuple[int, ...]) -> None:
        local, remote = f"{self.top}/{path}", f"{self._target}/{path}"
        theirs, synced = chirp.status(remote), SyncedFile(version)
        if theirs and stat.S_ISDIR(theirs.mode) and not stat.S_ISDIR(version[0]):
            chirp.remove_folder(remote)
            theirs = None
        if theirs is None:
            chirp.make_folders(posixpath.dirname(remote))
        if stat.S_ISDIR(version[0]):
            if theirs and not stat.S_ISDIR(theirs.mode) and theirs == self._remote.get(path):
                chirp.unlink(remote)
            chirp.mkdir(remote)
        elif stat.S_ISLNK(version[0]):
            chirp.symlink(relocated(os.readlink(local), {self.top: self._target}), remote)
        elif stat.S_ISREG(version[0]):
            with open(local, "rb") as file:
                synced = SyncedFile(version, *self._send_file(chirp, path, file, theirs))
        status = chirp.status(remote)
        in_step = status and (not stat.S_ISREG(status.mode) or status.size == synced.size)
        clashed = any(path == name for name, _ in self.clashes)
        self._synced[path], self._remote[path] = synced, status if in_step and not clashed else None

    def _send_file(
        self, chirp: Chirp, path: str, file: BinaryIO, theirs: Optional[FileStatus]
    ) -> Tuple[int, str]:
        remote, base = f"{self._target}/{path}", self._synced.get(path, SyncedFile(()))
        status, name = os.fstat(file.fileno()), posixpath.basename(path)
        untouched = theirs is None or theirs == self._remote.get(path)
        grew = status.st_size > base.size and _copy(file, most=base.size) == (base.size, base.digest)
        if base.size:
            grew = grew and theirs is not None and theirs.size >= base.size
        else:  # only the script's text tells `>>` from `>` on a file that was not there
            empty = theirs is None or not untouched or not theirs.size
            grew = grew and empty and any(fnmatchcase(name, pattern) for pattern in self._appended)
        if theirs and not untouched and stat.S_ISREG(theirs.mode):
            with chirp.open(remote, "r") as other:
                text = TextCheck(base.size)
                same = _copy(other, text.add) == _copy(file, text.restarted().add)  # type: ignore[arg-type]
            if same and not (grew and (base.size or name in self._appended)):
                return _copy(file)
            grew = grew and text.holds
        if grew:
            with chirp.open(remote, "wca", stat.S_IMODE(status.st_mode)) as copy:
                return _copy(file, copy.write, skip=base.size)
        draft = f"{posixpath.dirname(remote)}/.condor_mpirun.{os.urandom(8).hex()}"
        with chirp.create(draft, stat.S_IMODE(status.st_mode)) as copy:
            result = _copy(file, copy.write)
        chirp.set_status(draft, stat.S_IMODE(status.st_mode), int(status.st_mtime))
        if not untouched:
            path = self._name_beside(chirp, path)
        chirp.rename(draft, f"{self._target}/{path}")
        return result

    def _name_beside(self, chirp: Chirp, path: str) -> str:
        name = dict(self.clashes).get(path)
        number = 1
        while name is None and chirp.status(f"{self._target}/{path}.{number}"):
            number += 1
        if name is None:
            name = f"{path}.{number}"
            self.clashes.append((path, name))
        return name


class TextCheck:
    """Whether streams are text after their first `start` bytes. MPI-IO leaves holes, which are NULs."""

    def __init__(self, start: int) -> None:
        self._start, self._seen, self.holds = start, 0, True

    def restarted(self) -> "TextCheck":
        self._seen = 0
        return self

    def add(self, block: bytes) -> None:
        self.holds = self.holds and b"\0" not in block[max(0, self._start - self._seen) :]
        self._seen += len(block)


def _is_skipped(path: str) -> bool:
    return posixpath.basename(path) == JOB_FOLDERS or posixpath.basename(path).startswith(".condor_mpirun.")


def _version(status: os.stat_result) -> Tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino


def _listing(chirp: Chirp, top: str) -> Iterator[Tuple[str, FileStatus]]:
    """A folder comes before its content."""
    folders = [""]
    while folders:
        folder = folders.pop()
        for path in (folder + name for name in sorted(chirp.names(f"{top}/{folder}"))):
            skipped = _is_skipped(path) or posixpath.basename(path) in _NOT_FETCHED
            status = None if skipped else chirp.status(f"{top}/{path}")
            if status:
                yield path, status
                folders += [f"{path}/"] * stat.S_ISDIR(status.mode)


def _open_in_place(path: str) -> BinaryIO:
    """A process may have it open for appending. A program that is running can only be replaced."""
    with suppress(OSError):
        return open(path, "wb")
    os.unlink(path)
    return open(path, "wb")


def _copy(
    file: BinaryIO, write: Callable[[bytes], object] = len, skip: int = 0, most: int = 2**62
) -> Tuple[int, str]:
    """The size and the digest of a file's first `most` bytes. `write` gets those after the first `skip`."""
    size, digest = 0, hashlib.sha256()
    if file.seekable():
        file.seek(0)
    while True:
        block = file.read(min(BLOCK, (skip if size < skip else most) - size))
        if not block:
            return size, digest.hexdigest()
        if size >= skip:
            write(block)
        size += len(block)
        digest.update(block)
