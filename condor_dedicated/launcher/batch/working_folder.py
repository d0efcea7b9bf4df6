"""The job's folder as a node has it: the real one where that is shared, and otherwise a copy."""

import os
import posixpath
import stat
import threading
from contextlib import suppress
from typing import Callable, Dict, Iterable, List, Mapping, Optional, Tuple

from ..files.copy import Differences
from ..files.exchange import Exchange
from ..files.rescue import push_last
from ..files.sandbox import is_under
from ..files.transaction import FOLDER, SubmitHost
from ..net.chirp import Chirp
from ..net.messages import Delivered, Synced, from_latin1, latin1, recoded
from ..node.job import JobContext
from ..node.processes import background
from ..shared.description import BatchJob
from ..shared.interface import DRAFT
from .mirror import Mirror


class WorkingFolder:
    """The folder that the script works in. In messages between nodes, a path is its bytes as Latin-1."""

    def __init__(self, job: JobContext, host: SubmitHost) -> None:
        self._job, self._host = job, host
        self.root = os.path.realpath(os.path.join(job.folder, "root"))
        self.places: Dict[str, str] = {}  # each real path that has a copy, and that copy
        self.mirror: Optional[Mirror] = None
        self._syncing = threading.Lock()
        self._ahead: Tuple[Optional[threading.Thread], List[Differences]] = (None, [])

    def is_shared(self, path: str, must_write: bool) -> bool:
        """A node may have a folder of its own under that path, or run the job as nobody."""
        seen = os.access(path, os.R_OK | (os.W_OK if must_write else 0))
        mark = f"{path if os.path.isdir(path) else posixpath.dirname(path)}/{DRAFT}{os.urandom(8).hex()}"
        if seen:
            with suppress(OSError), self._host.connect() as chirp:
                chirp.touch(mark)
                seen = os.path.lexists(mark)
                chirp.unlink(mark)
        return seen

    def copy(self, batch: BatchJob, target: str, outputs: Iterable[str], busy: Callable[[], None]) -> Mirror:
        """`outputs` are the script's. No node but the script's is given them, as it would replace them."""
        strays = f"{target}/condor_mpirun.results.{self._job.attribute('ClusterId')}"
        mirror = Mirror(self.root, batch, target, strays, not self._job.runs_as_owner)
        os.makedirs(self.root)
        with self._host.connect() as chirp:
            mirror.fetch_all(chirp, busy, self._host.began)
        for path in (output[1:] for output in outputs):
            if not self._job.node:
                mirror.own.add(path)
            if mirror.given.pop(path, None) and self._job.node:
                os.unlink(f"{self.root}/{path}")
        self._exchange = Exchange(mirror, self._host, shared=True)
        self.mirror, self._tells_at_once = mirror, batch.is_interactive
        self.places.update({top: self.root + top for top in (batch.folder, *batch.send)})
        return mirror

    def real_folder(self, path: str) -> Optional[str]:
        """The submit host's folder that a path of this node would stand for, if there is one."""
        real = path[len(self.root) :] if is_under(path, [self.root]) else path
        with suppress(OSError), self._host.connect() as chirp:
            status = chirp.status(real, follow=True)
            is_removed = self.mirror and real[1:] in self.mirror.given  # by the script, since the last push
            if status and stat.S_ISDIR(status.mode) and not is_removed:
                return real
        return None

    def close(self) -> None:
        """Stop pushing. A push would take the removal of the copy for the script's doing."""
        with self._syncing:
            self.mirror = None

    def pull(self, names: Optional[Mapping[str, str]], midway: bool) -> Synced:
        with self._syncing:
            if self.mirror:
                with self._host.connect() as chirp:
                    wanted = _outdated(chirp, self.mirror) if names is None else recoded(names, from_latin1)
                    self.mirror.pull(chirp, wanted, midway)
        return Synced({}, {}, [])

    def look_ahead(self) -> None:
        """Find the changes for the next push, while other nodes have their turn."""
        found: List[Differences] = []

        def look() -> None:
            with self._syncing, suppress(OSError):
                if self.mirror:
                    found.append(self.mirror.differences())

        self._ahead = background(look), found

    def push(self, midway: bool) -> Synced:
        """Send what has changed. With no copy that is not known, and the answer has no names."""
        (looking, found), self._ahead = self._ahead, (None, [])
        if looking:
            looking.join()
        with self._syncing:
            if not self.mirror:
                return Synced(None, {}, [])
            changed, gone = found[0] if found else self.mirror.differences()
            names = self._exchange.push(changed, gone, midway)
            notes = self._new_notes() if self._tells_at_once else []
            return Synced(recoded(names, latin1), self._new_clashes(), notes)

    def push_last(self) -> Delivered:
        with self._syncing:
            if not self.mirror:
                return Delivered([], {}, "")
            exchange, look = self._exchange, self.mirror.differences
            fault = push_last(self._job, exchange, lambda: look()[0], exchange.push)
            with suppress(OSError), self._host.connect() as chirp:
                self._settle_strays(chirp, self.mirror)
            return Delivered(self._new_notes(), self._new_clashes(), fault)

    def _new_notes(self) -> List[str]:
        notes, self._exchange.notes = self._exchange.notes, []
        return [note.replace(next(iter(self.places)) + "/", "") for note in notes]

    def _new_clashes(self) -> Dict[str, bool]:
        clashes, self._exchange.clashes = self._exchange.clashes, {}
        return {latin1(path): differs for path, differs in clashes.items()}

    def _settle_strays(self, chirp: Chirp, mirror: Mirror) -> None:
        """Name what the job has left beside its folder. Node 0 removes the folders that only led there."""
        strays, tops = mirror.origins[""], [top for top in mirror.origins if top]
        outside = (
            path for path, given in mirror.given.items() if given.digest != FOLDER and not given.status
        )
        left = [path for path in outside if not is_under(path, tops)]
        if left:
            self._exchange.notes.append(
                f"files such as /{left[0]} lie outside the job's folder; see {strays}"
            )
        elif not self._job.node and chirp.mode(strays):
            _prune(chirp, strays)


def _outdated(chirp: Chirp, mirror: Mirror) -> Dict[str, str]:
    """The names of all that is no longer on the submit host as it was fetched."""
    found = dict(mirror.listing(chirp))
    known = {path: given.status for path, given in mirror.given.items()}
    paths = (path for path in {*found, *known} if is_under(f"/{path}", mirror.copied))
    outdated = (path for path in paths if path not in found or found[path] != known.get(path))
    return {path: posixpath.basename(path) for path in outdated}


def _prune(chirp: Chirp, folder: str) -> None:
    with suppress(OSError):
        for path in (f"{folder}/{name}" for name in chirp.names(folder)):
            if stat.S_ISDIR(chirp.mode(path)):
                _prune(chirp, path)
    with suppress(OSError):
        chirp.remove_folder(folder)
