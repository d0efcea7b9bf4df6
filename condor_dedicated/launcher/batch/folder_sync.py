"""Node 0 keeps the nodes' copies of the job's folder in step. The real folder lies between them."""

import queue
import threading
import time
from typing import Dict, Mapping, Optional, Sequence

from ..net.messages import PullFolder, PushFolder, Synced
from ..run.coordinator import Coordinator
from ..run.results import Ledger

Names = Optional[Dict[str, str]]  # as in Synced


class FolderSync:
    """The exchanges around a script's steps, one at a time. It is not `needed` on a shared file system."""

    def __init__(self, coordinator: Coordinator, ledger: Ledger, needed: bool) -> None:
        self._coordinator, self._ledger, self._needed = coordinator, ledger, needed
        self.answers: queue.Queue[Synced] = queue.Queue()
        self._lock = threading.Lock()

    def sync(self, writers: Sequence[int], readers: Sequence[int]) -> None:
        """The writers push in turn, so that each sees what the one before has done to a file."""
        if readers and self._needed:
            with self._lock:
                for writer in writers:
                    self._push(writer, midway=False)
                behind = {node: self._ledger.unseen[node] for node in readers}
                for node in readers:
                    self._ledger.unseen[node] = {}
                self._pull(behind, midway=False)

    def sync_with_others(self, node: int, pull: bool) -> None:
        """Push, or pull whatever differs, as other jobs write to the real folder too."""
        if self._needed:
            with self._lock:
                if pull:
                    self._pull({node: None}, midway=False)
                else:
                    self._push(node, midway=False)

    def sync_midway(self, caller: int, nodes: Sequence[int]) -> float:
        """Let a running step and its caller see each other's small files. Returns the seconds taken."""
        if not self._needed:
            return 0
        with self._lock:
            start = time.monotonic()
            self._pull(dict.fromkeys(nodes, self._push(caller, midway=True)), midway=True)
            for node in nodes:
                self._pull({caller: self._push(node, midway=True)}, midway=True)
            return time.monotonic() - start

    def _push(self, node: int, midway: bool) -> Names:
        self._coordinator.send(node, PushFolder(midway))
        return self._ledger.add(node, *self.answers.get())

    def _pull(self, wanted: Mapping[int, Names], midway: bool) -> None:
        nodes = [node for node in wanted if wanted[node] != {}]
        for node in nodes:
            self._coordinator.send(node, PullFolder(wanted[node], midway))
        for _ in nodes:
            self.answers.get()
