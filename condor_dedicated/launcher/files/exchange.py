"""What becomes of the changes in a node's copy. No version of a file is lost, and no two are joined."""

import os
import posixpath
import stat
import time
from contextlib import contextmanager, suppress
from typing import Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from ..net.chirp import BLOCK, Chirp, ChirpRefusal, FileStatus
from ..shared.description import MOST_MIDWAY
from .copy import FETCHED, SENT, Copy, Version, stamp
from .transaction import FOLDER, LINK, SubmitHost, Transaction, copy, transaction

_TICK = 0.01  # seconds, within which two writes may get the same time

Changes = Mapping[str, os.stat_result]
Names = Dict[str, str]  # for a path of the copy, the last part of that on the submit host


class Arrival(NamedTuple):
    """A file of ours that is whole on the submit host, and what was under its name before."""

    path: str
    place: str
    name: str  # of its draft, and once it has landed the one that it got
    version: Version
    theirs: Optional[FileStatus] = None
    replaces: bool = False  # theirs is what the job was given
    same: bool = False  # theirs has our bytes


class Exchange:
    """Pushes the changes in one copy to the submit host.

    A `shared` copy stands for a shared file system, so what the job removes from it is removed there.
    """

    def __init__(self, files: Copy, host: SubmitHost, shared: bool = False) -> None:
        self.files, self.host, self.shared, self.suffix = files, host, shared, ""
        self.notes: List[str] = []  # for the user
        self.clashes: Dict[str, bool] = {}  # paths that another has written too, and whether the bytes differ

    def push(
        self, changed: Optional[Changes] = None, gone: Sequence[str] = (), midway: bool = False
    ) -> Names:
        """Returns what it has changed. Raises OSError for a file that failed, once the others have arrived.

        `changed` and `gone` default to the copy's differences. `midway` is while a step runs: it removes
        nothing, and leaves what is large or would clash.
        """
        files = self.files
        if changed is None:
            changed, gone = files.differences()
        gone = gone if self.shared else ()
        if midway and not changed.keys().isdisjoint(gone):  # a file has become a folder, or the reverse
            return {}
        if not changed and (midway or not gone):
            return {}
        time.sleep(_TICK)
        with transaction(self.host) as (chirp, steps):
            push = Push(self, chirp, steps, midway)
            push.run(changed, [] if midway else gone)
        if push.faults:
            raise push.faults[0]
        return {path: posixpath.basename(files.place(path)) for path in push.paths}


class Push:
    """One push, in the order that loses nothing."""

    def __init__(self, exchange: Exchange, chirp: Chirp, steps: Transaction, midway: bool) -> None:
        self._exchange, self._files, self._chirp, self._steps = exchange, exchange.files, chirp, steps
        self._midway, self._leaves_some = midway, False
        self._folders: Dict[str, Set[str]] = {}  # those that are there, with their names in lower case
        self._beside: List[Arrival] = []
        self.paths: Set[str] = set()  # that it has changed
        self.faults: List[OSError] = []

    def run(self, changed: Changes, gone: Sequence[str]) -> None:
        files, arrivals = self._files, []
        removals = [(path, files.place(path), files.given[path]) for path in sorted(gone, reverse=True)]
        folders = [path for path in changed if stat.S_ISDIR(changed[path].st_mode)]
        others = sorted(changed.keys() - set(folders), key=lambda path: (changed[path].st_size, path))
        if self._midway:
            small = [path for path in others if changed[path].st_size <= MOST_MIDWAY and "\n" not in path]
            others, self._leaves_some = small, len(small) < len(others)
        for path in sorted({*folders, *(posixpath.dirname(p) for p in others if p not in files.origins)}):
            with self._trying(path):
                self._make_folder(path, changed.get(path))
        self._steps.announce(map(files.place, others))
        for path in others:  # small ones first, in case the disk fills
            with self._trying(path):
                arrivals += self._send(path, changed[path])
        if self._midway and self.faults:  # the step's end will tell whether they last
            arrivals, self.faults = [one for one in arrivals if not one.theirs], []
        for arrival in sorted(arrivals, key=lambda one: posixpath.split(one.place)):
            with self._trying(arrival.path):
                self._land(arrival)
        if not self.faults and not self._leaves_some:
            self._remove(removals)
        for arrival in reversed(self._beside):
            with self._trying(arrival.path):
                self._take_name(arrival)

    @contextmanager
    def _trying(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a step that still runs has moved it
            self._leaves_some = True
        except (ChirpRefusal, PermissionError) as error:
            self.faults.append(ChirpRefusal(f"{shown(self._files.place(path))}: {error}"))

    def _make_folder(self, path: str, status: Optional[os.stat_result] = None) -> None:
        files, new = self._files, False
        if path in self._folders:
            return
        if path in files.origins:
            self._chirp.make_folders(files.place(path))
        else:
            self._make_folder(posixpath.dirname(path))
            place = files.place(path)
            name, new = self._steps.make_folder(place)
            if name != place:
                self._set_beside(Arrival(path, place, name, Version((stat.S_IFDIR,), FOLDER)))
        if path and (new or (status and path in files.given and self._exchange.shared)):
            ours = status or os.lstat(f"{files.top}/{path}")
            inherited = self._chirp.mode(files.place(path)) & stat.S_ISGID
            self._chirp.set_status(files.place(path), _mode(ours) | 0o700 | inherited)
        if status:
            self._record(path, Version(stamp(status), FOLDER))
        self._folders[path] = set() if new else {name.lower() for name in self._names(files.place(path))}

    def _names(self, folder: str) -> List[str]:
        """Older starters refuse to list an empty folder. Nothing is replaced on the word of this list."""
        with suppress(ChirpRefusal):
            return self._chirp.names(folder)
        return []

    def _send(self, path: str, status: os.stat_result) -> List[Arrival]:
        files, place = self._files, self._files.place(path)
        listed = path in files.origins
        if not listed:
            self._make_folder(posixpath.dirname(path))
            listed = posixpath.basename(path).lower() in self._folders[posixpath.dirname(path)]
        given = files.given.get(path, Version((), ""))
        theirs = self._chirp.status(place) if listed else None
        held = theirs and self._steps.digest(place, theirs, (status.st_size, given.size))
        replaces = held == given.digest != FOLDER and given.midway != FETCHED
        ours = files.digest(path) if held or stat.S_ISLNK(status.st_mode) else ""
        version = Version(stamp(status), ours, status.st_size, midway=SENT if self._midway else "")
        if theirs and held == ours and (held == given.digest or not self._may_be_appended(path, theirs)):
            if stat.S_ISREG(status.st_mode):
                self._chirp.set_status(place, _mode(status), int(status.st_mtime))
            self._record(path, version)
            return []
        if self._midway and theirs:
            # What it held may have gone into a file that is too large to travel now.
            is_kept = given.midway == SENT or (stat.S_ISREG(status.st_mode) and self._has_grown(path))
            if not replaces or (self._leaves_some and not is_kept):
                return []
        draft = ""
        if not ours.startswith(LINK):
            with files.open(path) as file:
                draft, size, digest = self._steps.write(
                    place, file, _mode(status), int(status.st_mtime), sync=bool(theirs)
                )
            version = version._replace(size=size, digest=digest)
        return [Arrival(path, place, draft, version, theirs, replaces, same=held == ours)]

    def _may_be_appended(self, path: str, theirs: FileStatus) -> bool:
        """Where two writers add the same line, a shared file system would hold it twice."""
        if not self._exchange.shared or not stat.S_ISREG(theirs.mode) or self._was_there_before(theirs):
            return False
        with self._files.open(path) as file:
            file.seek(max(0, theirs.size - BLOCK))
            end = file.read()
        return end.endswith(b"\n") and b"\0" not in end and self._has_grown(path)

    def _has_grown(self, path: str) -> bool:
        given = self._files.given.get(path)
        with self._files.open(path) as file:
            return not given or copy(file, most=given.size) == (given.size, given.digest)

    def _was_there_before(self, theirs: FileStatus) -> bool:
        return theirs.ctime <= self._exchange.host.began

    def _land(self, arrival: Arrival) -> None:
        path, place = arrival.path, arrival.place
        name = self._steps.land(place, arrival.name, arrival.version.digest, self._exchange.suffix)
        self._record(path, arrival.version)
        if name != place:
            self._set_beside(arrival._replace(name=name))

    def _record(self, path: str, version: Version) -> None:
        self._files.given[path] = version
        self.paths.add(path)

    def _set_beside(self, arrival: Arrival) -> None:
        self._files.names[arrival.path] = posixpath.basename(arrival.name)
        self._beside.append(arrival)
        self.paths.add(arrival.path)

    def _remove(self, removals: List[Tuple[str, str, Version]]) -> None:
        """Remove only what is still as the job was given it. Files are read first, which needs no lock."""
        unchanged: Dict[str, FileStatus] = {}
        for path, place, given in removals:
            theirs = self._chirp.status(place)
            if theirs and self._steps.digest(place, theirs, [given.size]) == given.digest:
                unchanged[path] = theirs
            elif theirs and given.digest != FOLDER:
                self._note(f"{shown(place)} is not removed, as it is no longer what the job was given")
        for path, place, given in removals:
            if path in unchanged and given.digest == FOLDER:
                with suppress(ChirpRefusal):  # it holds more than the job was given
                    self._steps.remove_folder(place)
            elif path in unchanged:
                with self._trying(path):
                    if self._steps.status(place) == unchanged[path]:
                        self._chirp.unlink(place)
            if self._files.given.get(path) is given:
                del self._files.given[path]
                self.paths.add(path)

    def _take_name(self, arrival: Arrival) -> None:
        path, place, name, ours = arrival[:4]
        theirs, own = self._steps.status(place), f"this one's is {shown(name)}"
        if self.faults:
            return self._note(f"{shown(place)} is left as it was, since not all has arrived; {own}")
        if theirs and not (arrival.replaces and theirs == arrival.theirs):
            is_alike = stat.S_IFMT(theirs.mode) == stat.S_IFMT(ours.stamp[0]) != stat.S_IFDIR
            if not is_alike or not self._was_there_before(theirs):
                self._exchange.clashes[path] = not arrival.same
                what = "the same lines" if arrival.same else "different content"
                why = f"another node or job wrote {what} to" if is_alike else "something else is called"
                return self._note(f"{why} {shown(place)}; {own}")
            kept = self._steps.set_aside(place)
            self._note(f"{shown(place)} was there before the job, and is kept as {shown(kept)}")
        self._steps.rename(name, place)
        self._files.names[path] = posixpath.basename(place)
        return None

    def _note(self, text: str) -> None:
        self._exchange.notes.append(text)


def shown(place: str) -> str:
    return posixpath.normpath(place)


def _mode(status: os.stat_result) -> int:
    """Windows has no modes, and shows every file as one that all may write."""
    return status.st_mode & (0o755 if os.name == "nt" else 0o1777)
