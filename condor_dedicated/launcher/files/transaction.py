"""One change to the real folder, by chirp. Paths are those of the submit host.

New bytes arrive as hidden drafts. Each then gets a name that is free. Only after that is anything removed
or replaced, so a kill at any moment loses no version of a file.
"""

import hashlib
import math
import os
import posixpath
import stat
import time
from contextlib import contextmanager, suppress
from itertools import chain, count
from typing import IO, Callable, Iterable, Iterator, List, NamedTuple, Optional, Set, Tuple

from ..net.chirp import BLOCK, Chirp, ChirpRefusal, FileStatus
from ..node.processes import polling
from ..shared.interface import DRAFT

FOLDER, LINK = "folder", "link to "  # in place of a file's digest
_LOCK = f"{DRAFT}lock"
_RENEWED_EVERY, _STALE_AFTER = 5, 60  # seconds, for a lock
_LONGEST_STEM = 230  # bytes. With a suffix, a name must still fit into 255


class SubmitHost(NamedTuple):
    """A way to the submit host. `journal` is a file there that lists our drafts, in case we are killed."""

    connect: Callable[[], Chirp]
    began: int = 0  # when the job did, by that host's clock
    journal: Optional[str] = None


class Transaction:
    """The steps of one change. Names in a folder change under its lock, as other jobs may end just now."""

    def __init__(self, chirp: Chirp, journal: Optional[str]) -> None:
        self._chirp, self._journal = chirp, journal
        self._prefix, self._numbers = f"{DRAFT}{os.urandom(8).hex()}.", count()
        self._drafts: Set[str] = set()
        self._locked, self._renewed = "", 0.0
        self._names: Set[str] = set()  # in the locked folder, in lower case

    def announce(self, places: Iterable[str]) -> None:
        """Say where drafts will be, and remove those of a try that was killed."""
        if self._journal:
            starts = {f"{posixpath.dirname(place)}/{self._prefix}" for place in places}
            with suppress(ChirpRefusal):
                for draft in self._drafts_left(self._journal):
                    self._chirp.unlink(draft)
            with suppress(ChirpRefusal):
                self._chirp.write_private(self._journal, os.fsencode("\0".join(starts)))

    def digest(self, place: str, status: FileStatus, sizes: Iterable[int]) -> Optional[str]:
        """The file's digest. None if it cannot be read, or has none of these sizes."""
        if stat.S_ISDIR(status.mode):
            return FOLDER
        with suppress(ChirpRefusal):
            if stat.S_ISLNK(status.mode):
                return LINK + self._chirp.read_link(place)
            if stat.S_ISREG(status.mode) and status.size in sizes:
                with self._chirp.open(place, "r") as file:
                    return copy(file)[1]  # type: ignore[arg-type]
        return None

    def make_folder(self, place: str) -> Tuple[str, bool]:
        """Its name, and whether it is new. No link is followed, as it may lead anywhere."""
        for name in (f"{place}.{number}" if number else place for number in count()):
            if self._chirp.mkdir(name, 0o700):
                return name, True
            if name == place and stat.S_ISDIR(self._chirp.mode(name)):
                break
        return place, False

    def write(self, place: str, file: IO[bytes], mode: int, mtime: int, sync: bool) -> Tuple[str, int, str]:
        """The draft, its size and its digest. One that failed gives its room back at once."""
        draft = f"{posixpath.dirname(place)}/{self._prefix}{next(self._numbers)}"
        self._drafts.add(draft)
        try:
            with self._chirp.open(draft, "wcx", mode) as remote:
                size, digest = copy(file, remote.write)
                if sync:
                    remote.sync()
            self._chirp.set_status(draft, None if stat.S_IMODE(remote.mode) == mode else mode, mtime)
        except ChirpRefusal:
            self._discard(draft)
            raise
        return draft, size, digest

    def land(self, place: str, draft: str, digest: str, suffix: str = "") -> str:
        """Give a draft or a link a free name: `place`, or one beside it."""
        name = self._free_name(place, ["", suffix], ".{}")
        if digest.startswith(LINK):
            self._chirp.symlink(digest[len(LINK) :], name)
        else:
            self.rename(draft, name)
            self._drafts.remove(draft)
        return name

    def status(self, place: str) -> Optional[FileStatus]:
        """The file's status, under its folder's lock. It holds until we lock another folder."""
        self._lock(posixpath.dirname(place))
        return self._chirp.status(place)

    def set_aside(self, place: str) -> str:
        name = self._free_name(place, [], ".~{}~")
        self.rename(place, name)
        return name

    def rename(self, old: str, new: str) -> None:
        """Under LimitDirectoryAccess, the shadow takes a backslash in a new name for a slash."""
        if "\\" in posixpath.basename(new) and not self._chirp.mode(new):
            self._chirp.symlink(posixpath.basename(old), new)
        self._chirp.rename(old, new)

    def remove_folder(self, place: str) -> None:
        self._unlock()
        self._chirp.remove_folder(place)

    def close(self, chirp: Chirp) -> None:
        self._chirp = chirp
        self._unlock()
        for draft in list(self._drafts):
            self._discard(draft)
        if self._journal:
            with suppress(ChirpRefusal):
                chirp.unlink(self._journal)

    def _free_name(self, place: str, suffixes: List[str], numbered: str) -> str:
        """The first that is free with one of `suffixes`, or else with a number. It then counts as taken."""
        folder, name = posixpath.split(place)
        self._lock(folder)
        stem = os.fsdecode(os.fsencode(name)[:_LONGEST_STEM])
        for suffix in chain(suffixes, map(numbered.format, count(1))):
            candidate = stem + suffix if suffix else name
            # A file system may or may not tell upper from lower case.
            if candidate.lower() not in self._names or not self._chirp.status(f"{folder}/{candidate}"):
                break
        self._names.add(candidate.lower())
        return f"{folder}/{candidate}"

    def _lock(self, folder: str) -> None:
        lock = f"{folder}/{_LOCK}"
        if lock == self._locked and time.monotonic() < self._renewed + _RENEWED_EVERY:
            return
        if lock == self._locked:
            self._chirp.set_status(lock, None, int(time.time()))
        else:
            self._unlock()
            self._await(lock)
        self._locked, self._renewed = lock, 0
        self._names = {name.lower() for name in self._chirp.names(folder)}
        self._renewed = time.monotonic()

    def _await(self, lock: str) -> None:
        """Take the lock. One that nobody renews is that of a job that was killed."""
        seen, since = None, time.monotonic()
        for _ in polling(math.inf, 0.01, 1.3, 0.5):
            if self._chirp.touch(lock):
                return
            status = self._chirp.status(lock)
            if status != seen:
                seen, since = status, time.monotonic()
            elif status and time.monotonic() > since + _STALE_AFTER:
                with suppress(ChirpRefusal):
                    self._chirp.unlink(lock)

    def _unlock(self) -> None:
        if self._locked:
            with suppress(ChirpRefusal):
                self._chirp.unlink(self._locked)
        self._locked = ""

    def _discard(self, draft: str) -> None:
        with suppress(ChirpRefusal):
            self._chirp.unlink(draft)
            self._drafts.remove(draft)

    def _drafts_left(self, journal: str) -> Iterator[str]:
        for start in os.fsdecode(self._chirp.read(journal, BLOCK) or b"").split("\0"):
            folder, prefix = posixpath.split(start)
            if prefix.startswith(DRAFT):
                names = self._chirp.names(folder)
                yield from (f"{folder}/{name}" for name in names if name.startswith(prefix))


@contextmanager
def transaction(host: SubmitHost) -> Iterator[Tuple[Chirp, Transaction]]:
    """Whatever goes wrong, the drafts are removed if the host can still be reached."""
    with host.connect() as chirp:
        steps = Transaction(chirp, host.journal)
        try:
            yield chirp, steps
            steps.close(chirp)
        except BaseException:
            with suppress(OSError), host.connect() as again:
                steps.close(again)
            raise


def copy(file: IO[bytes], write: Callable[[bytes], object] = len, most: int = 2**62) -> Tuple[int, str]:
    """The size and the digest of a file's next `most` bytes, which `write` gets."""
    size, digest = 0, hashlib.sha256()
    while True:
        block = file.read(min(BLOCK, most - size))
        if not block:
            return size, digest.hexdigest()
        write(block)
        size += len(block)
        digest.update(block)
