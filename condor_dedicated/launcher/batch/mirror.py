"""A node's copy of the job's folder, and of what else it needs, each under its whole path below one root.

So `..`, HOME and links lead where the script expects them to.
"""

import io
import os
import posixpath
import stat
from contextlib import suppress
from functools import partial
from typing import IO, Callable, Dict, Iterator, List, Mapping, Optional, Set, Tuple

from ..files.copy import FETCHED, Copy, Differences, Version, stamp
from ..files.sandbox import CACHES, is_under
from ..files.transaction import FOLDER, LINK, copy
from ..net.chirp import Chirp, ChirpRefusal, FileStatus
from ..node.failure import Failure
from ..runtime.software import relocate_file
from ..shared.description import MOST_BYTES, MOST_FILES, BatchJob, is_own

_MARKS = ("pyvenv.cfg", "conda-meta")  # of a venv and of a conda environment
_LARGEST_SCRIPT = 2**20  # bytes
_SMALL = 2**16  # bytes in a file that is fetched by one request


class Mirror(Copy):
    """Changes in the job's folder go to `target`. Those outside all that was copied go to `strays`."""

    def __init__(self, root: str, batch: BatchJob, target: str, strays: str, shared_account: bool) -> None:
        super().__init__(root, {"": strays, batch.folder[1:]: target}, self._is_skipped)
        self._batch, self._left_out = batch, batch.left_out(shared_account)
        self.copied = dict.fromkeys([batch.folder, *batch.send])
        self.own: Set[str] = set()  # paths that travel in another way
        self.dangling: List[str] = []  # links to what only the submit host has
        self._in_environment: Dict[str, bool] = {}  # by folder, until files may have changed

    def fetch_all(self, chirp: Chirp, busy: Callable[[], None], began: int) -> None:
        """Make the copy. A file that has changed since the job `began` may not stay small."""
        batch = self._batch
        ends = (end for end in batch.links.values() if not self._has_own(chirp, end, must_write=True))
        self.copied.update(dict.fromkeys(ends))
        if self.place(batch.folder[1:]) == batch.folder:
            self.origins.update({top[1:]: top for top in self.copied if not is_under(top, [batch.folder])})
        entries, size = {}, 0
        for path, status in self.listing(chirp):
            entries[path] = status
            size += status.size if stat.S_ISREG(status.mode) else 0
            busy()
            if size > MOST_BYTES or len(entries) > MOST_FILES:
                most = f"{MOST_BYTES >> 30} GiB or {MOST_FILES} files"
                raise Failure(f"does not see {batch.folder}, and copies no more than {most}")
        paths = sorted(entries, key=_fetch_order)
        small = {
            path
            for path, it in entries.items()
            if stat.S_ISREG(it.mode) and 0 < it.size <= _SMALL and it.ctime < began
        }
        contents = chirp.contents(f"/{path}" for path in paths if path in small)
        for path in paths:
            content = next(contents) if path in small else None
            above = self.given.get(posixpath.dirname(path))
            is_in_new_folder = above and above.digest == FOLDER
            if not self._skip(path) and (is_in_new_folder or self._clear(path, entries[path])):
                self._fetch(chirp, path, f"/{path}", entries[path], content=content)
            busy()
        os.makedirs(self.top + batch.folder, exist_ok=True)
        self.take_as_given(busy)

    def pull(self, chirp: Chirp, names: Mapping[str, str], midway: bool) -> None:
        """Take what others have pushed, unless it has changed here. A push settles that."""
        self._in_environment.clear()
        self.names.update(names)
        found = {path: chirp.status(self.place(path)) for path in names}
        gone = sorted((path for path in found if not found[path]), reverse=True)
        for path in [*gone, *sorted(filter(found.get, found), key=_fetch_order)]:
            status = found[path]
            if not self._skip(path) and self._clear(path, status) and status:
                self._fetch(chirp, path, self.place(path), status, FETCHED if midway else "")

    def differences(self) -> Differences:
        self._in_environment.clear()  # the job may have made one
        return super().differences()

    def listing(self, chirp: Chirp) -> Iterator[Tuple[str, FileStatus]]:
        """All on the submit host that belongs into the copy."""
        chirp.shorten_paths(self._batch.submit_dir)
        for top in self.copied:
            for path, status in _tree(chirp, top, partial(self._left_out, top)):
                yield path[1:], status

    def open(self, path: str) -> IO[bytes]:
        """Open a file to send it. An environment's scripts get the real folder's path back."""
        file = super().open(path)
        if self._is_in_environment(path) and os.fstat(file.fileno()).st_size <= _LARGEST_SCRIPT:
            with file:
                content = file.read()
            return io.BytesIO(content if b"\0" in content else content.replace(os.fsencode(self.top), b""))
        return file

    def _fetch(
        self,
        chirp: Chirp,
        path: str,
        place: str,
        status: FileStatus,
        midway: str = "",
        content: Optional[bytes] = None,
    ) -> None:
        """Make ours what theirs is. Nothing of the job's may be in its place."""
        local, size, digest = f"{self.top}/{path}", 0, FOLDER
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

    def _adapt(self, path: str) -> None:
        """Make a file that has just arrived work in its new place."""
        if self._is_in_environment(path):
            top = next(top for top in self.copied if is_under(f"/{path}", [top]))
            relocate_file(f"{self.top}/{path}", os.fsencode(top), os.fsencode(self.top + top))

    def _is_in_environment(self, path: str) -> bool:
        """Whether it lies in a venv or a conda environment, whose files name its path."""
        if not path or not is_under(f"/{path}", self.copied):
            return False
        folder = posixpath.dirname(path)
        if folder not in self._in_environment:
            is_marked = any(os.path.exists(f"{self.top}/{folder}/{mark}") for mark in _MARKS)
            self._in_environment[folder] = is_marked or self._is_in_environment(folder)
        return self._in_environment[folder]

    def _link_there(self, path: str) -> str:
        link = os.readlink(f"{self.top}/{path}")
        real = link[len(self.top) :]
        stays = link.startswith(f"{self.top}/") and self.place(real[1:]) == real
        return real if stays else super()._link_there(path)

    def _link_here(self, chirp: Chirp, path: str, link: str) -> str:
        named = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), link))
        end = self._batch.links.get(named, named)
        is_copied = is_under(end, self.copied) or os.path.lexists(self.top + end)
        if not is_copied and self._has_own(chirp, end, must_write=False):
            return end
        if not is_copied and chirp.mode(end):
            self.dangling.append(f"/{path} is a link to {end}")
        return link if end == named and not posixpath.isabs(link) else self.top + end

    def _has_own(self, chirp: Chirp, path: str, must_write: bool) -> bool:
        """Whether this node can use its own `path`: the same file, or a read-only one of the system."""
        with suppress(OSError):
            ours, theirs = os.stat(path), chirp.status(path, follow=True)
            folder = chirp.status(self._batch.folder)
            if not theirs or not folder:
                return True
            is_users = theirs.owner == folder.owner
            if (ours.st_ino, int(ours.st_mtime)) == (theirs.inode, theirs.mtime):
                return os.access(path, os.R_OK | (os.W_OK if is_users and must_write else 0))
            return not is_users and not os.access(path, os.W_OK)
        return False

    def _is_skipped(self, path: str) -> bool:
        is_cache = CACHES.fullmatch(posixpath.basename(path)) and not is_under(f"/{path}", self.copied)
        holds_copy = is_cache and any(is_under(top, [f"/{path}"]) for top in self.copied)
        return path in self.own or is_own(path) or bool(is_cache and not holds_copy)


def _fetch_order(path: str) -> List[Tuple[bool, str]]:
    """A folder comes before its content, and the mark of an environment before its other files."""
    return [(name not in _MARKS, name) for name in path.split("/")]


def _tree(chirp: Chirp, top: str, skip: Callable[[str, bool], bool]) -> Iterator[Tuple[str, FileStatus]]:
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


def _open_in_place(path: str) -> IO[bytes]:
    """A process may have it open for appending. A program that is running can only be replaced."""
    with suppress(OSError):
        return open(path, "wb")
    os.unlink(path)
    return open(path, "wb")
