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
from ..node.network import serve_locally
from ..node.processes import background
from ..run.coordinator import Coordinator
from ..run.results import Ledger
from ..shared.interface import CHECKPOINTED, FAILED
from .folder_sync import FolderSync
from .node import BatchNode
from .placement import place
from .step_line import Allocation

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
            nodes: Dict[int, NodeAllocated] = {}
            self._coordinator.collect(NodeAllocated, nodes, "get ready")
            in_order = [nodes[node] for node in sorted(nodes)]
            self._steps = StepServer(self._coordinator, in_order, self._local, self._ledger)
        self._pid = self._local.start_script(self._steps.allocation, self._steps.contact)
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
        if isinstance(message, messages.SignalRanks) and self._local.batch.signal_script:
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, message.name))
        elif self._steps:
            self._steps.handle(node, message)

    def outcome(self) -> int:
        return self._status if self._status >= 0 else 128 - self._status


class StepServer:
    """The listener that the script's calls of srun and mpirun turn to. A thread serves each call."""

    def __init__(
        self, coordinator: Coordinator, nodes: Sequence[NodeAllocated], local: BatchNode, ledger: Ledger
    ) -> None:
        self._coordinator, self._nodes, batch = coordinator, nodes, local.batch
        self._local, self._closed = local, False
        cores = batch.cores or [node.cores for node in nodes]
        tasks = batch.tasks or [max(1, count // batch.cpus_per_task) for count in cores]
        self.allocation = Allocation([node.host for node in nodes], cores, tasks, batch.cpus_per_task)
        self._busy, self._freed = [0] * len(nodes), threading.Condition()
        self._numbers = count()
        self._calls: Dict[int, Tuple[Link, queue.Queue[Tuple[int, Message]]]] = {}
        self._copies = FolderSync(coordinator, ledger, needed=not all(node.shared for node in nodes))
        self.contact = serve_locally(self._serve)

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.Synced):
            self._copies.answers.put(message)
        for number, (link, events) in list(self._calls.items()):
            if isinstance(message, messages.SignalRanks):
                link.send(message)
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
        assert isinstance(request, PlaceStep)
        try:
            counts = self._take_cores(request)
        except ValueError as error:
            link.send(messages.Failed(str(error), FAILED))
            return
        number = next(self._numbers)
        self._calls[number] = link, queue.Queue()
        try:
            self._run(number, link, counts)
        finally:
            del self._calls[number]
            self._use_cores(counts, -_cores_taken(request))
        link.send(messages.Exit(0))

    def _judge(self, missing: str) -> int:
        """End the job if its `cd` would have worked on a shared file system."""
        real = self._local.folder.real_folder(missing)
        if real:
            why = f"the script changes to {real}, which the nodes do not have; give --send for it"
            self._coordinator.post(messages.EndRun(why, FAILED))
        return FAILED if real else 0

    def _take_cores(self, shape: PlaceStep) -> List[int]:
        """The step's ranks by node, once there is room for them. Raises ValueError."""
        if self._closed:
            raise ValueError(ENDING)
        with self._freed:
            counts = self._freed.wait_for(lambda: place(shape, self.allocation.cores, self._busy)) or []
            self._use_cores(counts, _cores_taken(shape))
        return counts

    def _use_cores(self, counts: Sequence[int], cpus: int) -> None:
        with self._freed:
            self._busy = [used + ranks * cpus for used, ranks in zip(self._busy, counts)]
            self._freed.notify_all()

    def _run(self, number: int, link: Link, counts: List[int]) -> None:
        events, others = self._calls[number][1], [node for node, ranks in enumerate(counts) if ranks and node]
        self._copies.sync([0], others)
        link.send(messages.StepPlaced(number, counts))
        start = link.receive()
        if not isinstance(start, StartStep):
            return
        background(_pass_on, link, events)
        for node in others:
            request = messages.RunStep(number, start.description, start.contact, self._nodes[0].places)
            self._coordinator.send(node, request)
        awaited, began, pause = {_STEP, *others}, time.monotonic(), _FIRST_PAUSE
        while awaited:
            try:
                node, message = events.get(timeout=pause if start.watched and others else None)
            except queue.Empty:
                took = self._copies.sync_midway(others)
                pause = max(10 * took, min(_FIRST_PAUSE + (time.monotonic() - began) / 20, _LONGEST_PAUSE))
                continue
            if isinstance(message, Lost):
                self._local.end_step(number)
            if node != _STEP and _STEP in awaited:
                link.send(messages.WorkerEnded(node))
            awaited.discard(node)
        self._copies.sync([0, *others], [0] if others else [])


def _cores_taken(shape: PlaceStep) -> int:
    """The cores that each rank keeps from other steps. One of `srun --overlap` keeps none."""
    return 0 if shape.nodes and not shape.waits else shape.cpus


def _pass_on(link: Link, events: "queue.Queue[Tuple[int, Message]]") -> None:
    """Queue the step's last message, or Lost if it has died."""
    try:
        events.put((_STEP, link.receive()))
    except OSError as error:
        events.put((_STEP, Lost(str(error), False)))
