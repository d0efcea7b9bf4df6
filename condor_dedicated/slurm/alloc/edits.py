"""What has changed on the submit host since the nodes' copies were last brought up to date."""

from __future__ import annotations

import os
import posixpath
import stat
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from condor_dedicated.jobs.submit.credentials import has_credential, held_back, is_of_library
from condor_dedicated.launcher.shared.description import MOST_BYTES, MOST_FILES, MOST_MIDWAY, BatchJob
from condor_dedicated.launcher.shared.tree import statuses
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

_SECOND = 10**9
Stamp = tuple[int, int, int, int, int]  # mode, size, mtime, ctime and inode


class Edits:
    """Make this before the nodes fetch their copies. In names, a path lacks its first slash.

    It looks at every file, as inotify would miss what another client of a file server has written.
    """

    def __init__(self, job: BatchJob) -> None:
        self._job, self._lock = job, threading.Lock()
        self._tops = list(dict.fromkeys([job.folder, *job.send, *job.links.values()]))
        self._ignored, self._private = cache(job.left_out(False)), job.left_out(True)
        self._known = dict(self._stamps())
        self._unsure: set[str] = set()  # which may differ from the nodes' though no stamp shows it
        self._waiting: set[str] = set()
        self._held: set[str] = set()  # credentials that have changed, of which the user is yet to hear
        self._is_account_shared = True

    def look(self, is_account_shared: bool, tell: Callable[[str], None]) -> None:
        """Before a step. Raises Problem if there is too much to send."""
        with self._lock:
            self._is_account_shared = is_account_shared
            self._scan()
            if self._held:
                tell(held_back(listing(sorted(map(os.path.relpath, self._held)))))
            self._held = set()
            sizes = [self._known[path][1] for path in self._waiting if path in self._known]
            if sum(sizes) > MOST_BYTES or len(sizes) > MOST_FILES:
                raise Problem(
                    f"more than {MOST_BYTES >> 30} GiB or {MOST_FILES} files have changed, "
                    "which is the most that nodes get; move some out of the folder"
                )

    def take(self, midway: bool) -> dict[str, str]:
        """The names for the nodes to pull. While a step runs, it looks anew, and leaves what is large."""
        with self._lock:
            if midway:
                self._scan()
            large = (path for path in self._waiting if self._known.get(path, (0, 0))[1] > MOST_MIDWAY)
            taken = self._waiting - set(large if midway else ())
            self._waiting -= taken
            return {path[1:]: posixpath.basename(path) for path in taken}

    def arrived(self, names: Mapping[str, str]) -> None:
        """What a node has just pushed is no edit. Chirp sets a time in whole seconds, and an editor not.

        A file that has got another name is new to every node, and so is the one that has kept the name.
        """
        beside = {f"/{path}" for path, name in names.items() if posixpath.basename(path) != name}
        with self._lock:
            self._unsure |= beside & self._known.keys()
            for path in {f"/{path}" for path in names} - beside:
                with suppress(OSError):
                    status = os.lstat(path)
                    if stat.S_ISREG(status.st_mode) and not status.st_mtime_ns % _SECOND:
                        self._known[path] = _stamp(status)
                        self._waiting.discard(path)
                        self._doubt(path, time.time_ns())

    def _scan(self) -> None:
        began, before = time.time_ns(), self._known
        self._known = dict(self._stamps())
        changed = {path for path, stamp in self._known.items() if before.get(path) != stamp}
        changed |= before.keys() - self._known.keys()
        changed, self._unsure = set(filter(self._is_sent, changed)) | self._unsure, set()
        for path in changed & self._known.keys():
            self._doubt(path, began)
        held = set(filter(self._is_credential, changed if self._is_account_shared else ()))
        self._held |= held & self._known.keys()
        self._waiting = (self._waiting | changed) - held

    def _doubt(self, path: str, now: int) -> None:
        """Where a file system has times in whole seconds, a further edit may not show."""
        mode, _, _, ctime, _ = self._known[path]
        if not stat.S_ISDIR(mode) and not ctime % _SECOND and now - ctime < 2 * _SECOND:
            self._unsure.add(path)

    def _stamps(self) -> Iterator[tuple[str, Stamp]]:
        for top in self._tops:
            folders = [top]
            with suppress(OSError):
                yield top, _stamp(os.stat(top))
            while folders:
                folder = folders.pop()
                with suppress(OSError):
                    for name, status in statuses(folder):
                        path = f"{folder}/{name}"
                        if stat.S_ISDIR(status.st_mode):
                            if self._ignored(top, path, True):
                                continue
                            folders.append(path)
                        yield path, _stamp(status)

    def _top_of(self, path: str) -> str:
        return max((top for top in self._tops if f"{path}/".startswith(f"{top}/")), key=len, default=path)

    def _is_sent(self, path: str) -> bool:
        return path in self._tops or not self._ignored(self._top_of(path), path, False)

    def _is_credential(self, path: str) -> bool:
        """By the rules of submission, for it and for each folder above it."""
        top, (mode, size, *_) = self._top_of(path), self._known.get(path, (0, 0))
        above = path
        while above != top:
            if self._private(top, above, above != path or stat.S_ISDIR(mode)):
                return True
            above = posixpath.dirname(above)
        is_searched = top not in self._job.send and not is_of_library(path)
        return stat.S_ISREG(mode) and is_searched and has_credential(path, size)


def _stamp(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
