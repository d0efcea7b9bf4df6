"""Node 0 keeps the nodes' copies of the job's folder in step. The real folder lies between them."""

import queue
import threading
import time
from typing import Dict, List, Mapping, Optional, Sequence, Tuple

from ..net.messages import LookAhead, Message, PullFolder, PushFolder, Send, Synced
from ..node.failure import Failure
from ..run.coordinator import Coordinator
from ..run.results import Ledger, few

Names = Optional[Dict[str, str]]  # as in Synced
SUBMIT_HOST = -1  # in place of a node's number, for the shell of alloc, which works in the real folder


class FolderSync:
    """The exchanges around a script's steps, one at a time. It is not `needed` on a shared file system."""

    def __init__(self, coordinator: Coordinator, ledger: Ledger, needed: bool) -> None:
        self._coordinator, self._ledger, self.needed = coordinator, ledger, needed
        self.answers: queue.Queue[Synced] = queue.Queue()
        self.tell_shell: Optional[Send] = None
        self._edits: List[Dict[str, str]] = [{} for _ in ledger.unseen]  # the shell's, for each node to pull
        self._notes: List[str] = []
        self._lock = threading.Lock()

    def sync(self, writers: Sequence[int], readers: Sequence[int]) -> None:
        """The writers push in turn, so that each sees what the one before has done to a file."""
        if readers and self.needed:
            with self._lock:
                for writer in writers[1:]:
                    self._coordinator.send(writer, LookAhead())
                for writer in writers:
                    self._push(writer, midway=False)
                self._pull({node: self._take_unseen(node) for node in readers if node != SUBMIT_HOST}, False)

    def sync_with_others(self, node: int, pull: bool) -> None:
        """Push, or pull whatever differs, as other jobs write to the real folder too."""
        if self.needed:
            with self._lock:
                if pull:
                    self._pull({node: None}, midway=False)
                else:
                    self._push(node, midway=False)

    def sync_midway(self, caller: int, nodes: Sequence[int]) -> float:
        """Let a running step and its caller see each other's small files. Returns the seconds taken."""
        if not self.needed:
            return 0
        with self._lock:
            start = time.monotonic()
            self._pull(dict.fromkeys(nodes, self._push(caller, midway=True)), midway=True)
            for node in nodes:
                names = self._push(node, midway=True)
                self._pull({caller: names} if caller != SUBMIT_HOST else {}, midway=True)
            return time.monotonic() - start

    def take_news(self) -> Tuple[List[str], Optional[Failure]]:
        """The new notes, and any clash. A batch job tells these at its end, and alloc after each step."""
        with self._lock:
            notes, self._notes = self._notes, []
            return notes, self._ledger.take_clashes(self._coordinator.options.allow_clash)

    def _take_unseen(self, node: int) -> Names:
        unseen, edits = self._ledger.unseen[node], self._edits[node]
        self._ledger.unseen[node], self._edits[node] = {}, {}
        return None if unseen is None else {**unseen, **edits}

    def _push(self, node: int, midway: bool) -> Names:
        if node == SUBMIT_HOST:
            names = self._ask_shell(PushFolder(midway)).names or {}
            for edits in self._edits:
                edits.update(names)
            return names
        self._coordinator.send(node, PushFolder(midway))
        answer = self.answers.get()
        self._notes += few([f"{self._coordinator.job.name(node)}: {note}" for note in answer.notes])
        if self.tell_shell and answer.names:  # or it would take them for edits
            self._ask_shell(PullFolder(answer.names, midway))
        return self._ledger.add(node, answer.names, answer.clashes)

    def _ask_shell(self, task: Message) -> Synced:
        assert self.tell_shell
        self.tell_shell(task)
        return self.answers.get()

    def _pull(self, wanted: Mapping[int, Names], midway: bool) -> None:
        nodes = [node for node in wanted if wanted[node] != {}]
        for node in nodes:
            self._coordinator.send(node, PullFolder(wanted[node], midway))
        for _ in nodes:
            self.answers.get()
