"""Node 0's part in a batch job: it runs the script, and shares out the nodes among its steps."""

import math
import os
import queue
import signal
import threading
import time
from contextlib import suppress
from itertools import count
from typing import Dict, List, Optional, Sequence, Tuple

from ..net import messages
from ..net.link import Link
from ..net.messages import Lost, Message, NodeAllocated, PlaceStep, StartStep, StepRan
from ..node.failure import ENDING, Failure
from ..node.network import choose_interface, serve_callers
from ..node.processes import background
from ..run.coordinator import Coordinator
from ..run.results import Ledger
from ..shared.interface import CHECKPOINTED, FAILED
from .allocation import allocation_of
from .folder_sync import SUBMIT_HOST, FolderSync
from .node import BatchNode
from .placement import Capacity, Occupancy, Share

_STEP = -1  # in place of a node's number, for what srun or mpirun itself says
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15  # seconds between exchanges of files while a step runs


class ScriptRun:
    """The runs of a batch script. It has the interface of Launch."""

    def __init__(self, coordinator: Coordinator, ledger: Ledger) -> None:
        assert isinstance(coordinator.local, BatchNode)
        self._coordinator, self._local, self._ledger = coordinator, coordinator.local, ledger
        self._steps: Optional[StepServer] = None
        self._status = self._pid = 0

    @property
    def checkpointed(self) -> bool:
        return self._status == CHECKPOINTED and bool(self._coordinator.options.checkpoint)

    def run(self) -> bool:
        if self._steps is None:
            nodes = self._coordinator.collect(NodeAllocated, "get ready")
            in_order = [nodes[node] for node in sorted(nodes)]
            self._steps = StepServer(self._coordinator, in_order, self._local, self._ledger)
        if self._local.batch.is_interactive:
            from .interactive import ShellServer

            ShellServer(self._coordinator, self._local, self._steps.copies)
        else:
            self._pid = self._local.start_script()
        try:
            for node, message in self._coordinator.events(lambda: math.inf):
                if isinstance(message, messages.CommandEnded):
                    self._status = message.status
                    break
                self.handle(node, message)
        except Failure:
            self._steps.close()
            raise
        return True

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.SignalRanks):  # before the time limit
            to_script = self._local.batch.signal_script
            message = messages.SignalScript(message.name, to_script, not to_script)
        if isinstance(message, messages.SignalScript) and message.script and self._pid:
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, message.name))
        if self._steps:
            self._steps.handle(node, message)

    def outcome(self) -> int:
        return self._status if self._status >= 0 else 128 - self._status


class StepServer:
    """The listener that calls of srun and mpirun turn to, from any node. A thread serves each call."""

    def __init__(
        self, coordinator: Coordinator, nodes: Sequence[NodeAllocated], local: BatchNode, ledger: Ledger
    ) -> None:
        self._coordinator, self._nodes, batch = coordinator, nodes, local.batch
        self._local, self._closed = local, False
        cores = batch.cores or [node.cores for node in nodes]
        allocation = allocation_of(nodes, batch)
        slots = [Capacity(own, node.gpus, node.memory) for own, node in zip(cores, nodes)]
        self._occupancy, self._freed = Occupancy(slots, allocation.slots), threading.Condition()
        self._numbers = count()
        self._calls: Dict[int, Tuple[Link, queue.Queue[Tuple[int, Message]]]] = {}
        self.copies = FolderSync(coordinator, ledger, needed=not all(node.shared for node in nodes))
        job, options = coordinator.job, coordinator.options
        if job.size > 1:
            contact = serve_callers(self._serve, choose_interface(job, options).address, options.ports)
        else:
            contact = serve_callers(self._serve)
        coordinator.tell_all(messages.JobAllocated(allocation, contact))

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.Synced):
            self.copies.answers.put(message)
        for number, (link, events) in list(self._calls.items()):
            if isinstance(message, messages.SignalScript) and message.steps:
                link.send(messages.SignalRanks(message.name))
            elif isinstance(message, StepRan) and message.step == number:
                events.put((node, message))

    def close(self) -> None:
        """The job is ending, so no step need wait for its nodes, and none starts."""
        self._closed = True
        for link, _ in list(self._calls.values()):
            link.send(messages.Exit(FAILED))

    def _serve(self, link: Link, request: Message) -> None:
        if isinstance(request, messages.FolderMissing):
            link.send(messages.Exit(self._judge(request.path)))
            return
        if isinstance(request, messages.SyncFolder):
            self.copies.sync_with_others(request.node, request.pull)
            link.send(messages.Exit(0))
            return
        assert isinstance(request, PlaceStep)
        try:
            shares = self._await_room(request)
        except ValueError as error:
            link.send(messages.Failed(str(error), FAILED))
            return
        number = next(self._numbers)
        self._calls[number] = link, queue.Queue()
        try:
            self._run(number, link, request, shares)
        finally:
            del self._calls[number]
            with self._freed:
                self._occupancy.give_back(request, shares)
                self._freed.notify_all()
        link.send(messages.Exit(0))

    def _judge(self, missing: str) -> int:
        """End the job if its `cd` would have worked on a shared file system."""
        real = self._local.folder.real_folder(missing)
        if real:
            why = f"the script changes to {real}, which the nodes do not have; give --send for it"
            self._coordinator.post(messages.EndRun(why, FAILED))
        return FAILED if real else 0

    def _await_room(self, shape: PlaceStep) -> List[Share]:
        """Raises ValueError."""
        if self._closed:
            raise ValueError(ENDING)
        with self._freed:
            shares = self._freed.wait_for(lambda: self._occupancy.take(shape), shape.patience)
        if not shares:
            raise ValueError("other steps hold what it needs, and it has --immediate")
        return shares

    def _run(self, number: int, link: Link, shape: PlaceStep, shares: List[Share]) -> None:
        """For the shell of alloc, node 0 only leads the step. The files that count are the submit host's."""
        caller = shape.caller
        others = [node for node, share in enumerate(shares) if share.ranks and node != caller]
        events, places = self._calls[number][1], self._nodes[caller].places
        home, away = (SUBMIT_HOST, [caller, *others]) if shape.from_shell else (caller, others)
        self.copies.sync([home], away)
        start = link.ask(messages.StepPlaced(number, shares))
        if not isinstance(start, StartStep):
            return
        background(_pass_on, link, events)
        for node in others:
            self._coordinator.send(node, messages.RunStep(number, start.description, start.contact, places))
        is_watched = away and (start.watched or shape.from_shell)
        awaited, began, pause = {_STEP, *others}, time.monotonic(), _FIRST_PAUSE
        while awaited:
            try:
                node, message = events.get(timeout=pause if is_watched else None)
            except queue.Empty:
                took = self.copies.sync_midway(home, away)
                pause = max(10 * took, min(_FIRST_PAUSE + (time.monotonic() - began) / 20, _LONGEST_PAUSE))
                continue
            if isinstance(message, Lost):
                self._local.end_step(number)
            if node != _STEP and _STEP in awaited:
                link.send(messages.WorkerEnded(node))
            awaited.discard(node)
        self.copies.sync([caller, *others], [home] if away else [])


def _pass_on(link: Link, events: "queue.Queue[Tuple[int, Message]]") -> None:
    """Queue the step's last message, or Lost if it has died."""
    try:
        events.put((_STEP, link.receive()))
    except OSError as error:
        events.put((_STEP, Lost(str(error), False)))
