"""A node's copy of the job's folder, and of what else it needs, each under its whole path below one root.

So `..`, HOME and links lead where the script expects them to.
"""

import io
import os
import posixpath
import stat
from contextlib import suppress
from functools import partial
from typing import IO, Callable, Iterator, List, Set, Tuple

from ..files.copy import Copy, tree
from ..files.sandbox import CACHES, is_under
from ..net.chirp import Chirp, FileStatus
from ..node.failure import Failure
from ..runtime.software import relocate_file
from ..shared.description import MOST_BYTES, MOST_FILES, BatchJob, is_own

_MARKS = ("pyvenv.cfg", "conda-meta")  # of a venv and of a conda environment
_LARGEST_SCRIPT = 2**20  # bytes


class Mirror(Copy):
    """Changes in the job's folder go to `target`. Those outside all that was copied go to `strays`."""

    def __init__(self, root: str, batch: BatchJob, target: str, strays: str, shared_account: bool) -> None:
        super().__init__(root, {"": strays, batch.folder[1:]: target}, self._is_skipped)
        self._batch, self._left_out = batch, batch.left_out(shared_account)
        self.copied = dict.fromkeys([batch.folder, *batch.send])
        self.own: Set[str] = set()  # paths that travel in another way
        self.dangling: List[str] = []  # links to what only the submit host has

    def fetch_all(self, chirp: Chirp, busy: Callable[[], None], began: int) -> None:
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
        for _ in self.fetch_each(chirp, entries, "/{}".format, began):
            busy()
        os.makedirs(self.top + batch.folder, exist_ok=True)
        self.take_as_given(busy)

    def listing(self, chirp: Chirp) -> Iterator[Tuple[str, FileStatus]]:
        """All on the submit host that belongs into the copy."""
        chirp.shorten_paths(self._batch.submit_dir)
        for top in self.copied:
            for path, status in tree(chirp, top, partial(self._left_out, top)):
                yield path[1:], status

    def order(self, path: str) -> List[Tuple[bool, str]]:
        """An environment must be known for one when its other files arrive."""
        return [(name not in _MARKS, name) for name in path.split("/")]

    def open(self, path: str) -> IO[bytes]:
        """An environment's scripts name the real folder again, or the next job would not find it."""
        file = super().open(path)
        if self._is_in_environment(path) and os.fstat(file.fileno()).st_size <= _LARGEST_SCRIPT:
            with file:
                content = file.read()
            return io.BytesIO(content if b"\0" in content else content.replace(os.fsencode(self.top), b""))
        return file

    def _adapt(self, path: str) -> None:
        if self._is_in_environment(path):
            top = next(top for top in self.copied if is_under(f"/{path}", [top]))
            relocate_file(f"{self.top}/{path}", os.fsencode(top), os.fsencode(self.top + top))

    def _is_in_environment(self, path: str) -> bool:
        """A venv or a conda environment, whose files name its path."""
        if not path or not is_under(f"/{path}", self.copied):
            return False
        folder = posixpath.dirname(path)
        if folder not in self.probed:
            is_marked = any(os.path.exists(f"{self.top}/{folder}/{mark}") for mark in _MARKS)
            self.probed[folder] = is_marked or self._is_in_environment(folder)
        return self.probed[folder]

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
        """Whether this node has that very file, or the system's of that name, to which nothing is written."""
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
