"""Node 0's part in a batch job: it runs the script, and shares out the nodes among its steps."""

import math
import os
import queue
import signal
import socket
import threading
from contextlib import suppress
from itertools import count
from typing import Dict, List, Optional, Sequence, Set, Tuple

from .. import messages
from ..coordinator import Coordinator
from ..failure import ENDING, Failure
from ..interface import CHECKPOINTED, FAILED
from ..link import Link
from ..messages import Contact, Lost, Message, NodeAllocated, PlaceStep, StartStep, StepTaskDone
from ..network import listen
from ..processes import background
from .node import BatchNode
from .placement import place
from .step_line import Allocation

_STEP = -1  # in place of a node's number, for what srun or mpirun itself says


class ScriptRun:
    """The runs of the script, in place of a Launch."""

    def __init__(self, coordinator: Coordinator) -> None:
        assert isinstance(coordinator.local, BatchNode)
        self._coordinator, self._local = coordinator, coordinator.local
        self._steps: Optional[StepServer] = None
        self._status = self._pid = 0

    @property
    def checkpointed(self) -> bool:
        return self._status == CHECKPOINTED and bool(self._coordinator.options.checkpoint)

    def run(self) -> bool:
        if self._steps is None:
            nodes: Dict[int, NodeAllocated] = {}
            self._coordinator.collect(NodeAllocated, nodes, "get ready")
            self._steps = StepServer(self._coordinator, [nodes[node] for node in sorted(nodes)], self._local)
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

    def __init__(self, coordinator: Coordinator, nodes: Sequence[NodeAllocated], local: BatchNode) -> None:
        self._coordinator, self._nodes, batch = coordinator, nodes, local.batch
        self._local, self._closed = local, False
        cores = batch.cores or [node.cores for node in nodes]
        tasks = batch.tasks or [max(1, count // batch.cpus_per_task) for count in cores]
        self.allocation = Allocation([node.host for node in nodes], cores, tasks, batch.cpus_per_task)
        self._busy, self._freed = [0] * len(nodes), threading.Condition()
        self._numbers = count()
        self._calls: Dict[int, Tuple[Link, queue.Queue[Tuple[int, Message]]]] = {}
        # What each node has yet to pull, or None if it must look for itself.
        self._unseen: List[Optional[Set[str]]] = [set() for _ in nodes]
        self._syncing = threading.Lock()
        self._listener, self._key = listen("127.0.0.1", None), os.urandom(32)
        self.contact = Contact(*self._listener.getsockname()[:2], self._key.hex())  # type: ignore[call-arg]
        background(self._accept)

    def handle(self, node: int, message: Message) -> None:
        for number, (link, events) in list(self._calls.items()):
            if isinstance(message, messages.SignalRanks):
                link.send(message)
            elif isinstance(message, StepTaskDone) and message.step == number:
                events.put((node, message))

    def close(self) -> None:
        """The job is ending, so no step need wait for its nodes, and none starts."""
        self._closed = True
        for link, _ in list(self._calls.values()):
            link.send(messages.Exit(FAILED))

    def _accept(self) -> None:
        while True:
            with suppress(OSError):
                background(self._serve, self._listener.accept()[0])

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError), connection:
            connection.settimeout(60)
            link = Link(connection, self._key, accepting=True)
            shape = link.receive()
            connection.settimeout(None)
            assert isinstance(shape, PlaceStep)
            try:
                if self._closed:
                    raise ValueError(ENDING)
                counts = self._take_cores(shape)
            except ValueError as error:
                return link.send(messages.Failed(str(error), FAILED))
            number = next(self._numbers)
            self._calls[number] = link, queue.Queue()
            try:
                self._run(number, link, counts)
            finally:
                del self._calls[number]
                self._use_cores(counts, -shape.cpus * (shape.waits or not shape.nodes))
            link.send(messages.Exit(0))
        return None

    def _take_cores(self, shape: PlaceStep) -> List[int]:
        """A step of srun that may overlap others takes none."""
        with self._freed:
            counts = self._freed.wait_for(lambda: place(shape, self.allocation.cores, self._busy)) or []
            self._use_cores(counts, shape.cpus * (shape.waits or not shape.nodes))
        return counts

    def _use_cores(self, counts: Sequence[int], cpus: int) -> None:
        with self._freed:
            self._busy = [used + ranks * cpus for used, ranks in zip(self._busy, counts)]
            self._freed.notify_all()

    def _run(self, number: int, link: Link, counts: List[int]) -> None:
        events, others = self._calls[number][1], [node for node, ranks in enumerate(counts) if ranks and node]
        self._sync(number, [0], others)
        link.send(messages.StepPlaced(number, counts))
        start = link.receive()
        if not isinstance(start, StartStep):
            return
        background(_pass_on, link, events)
        for node in others:
            request = messages.RunStep(number, start.description, start.contact, self._nodes[0].places)
            self._coordinator.send(node, request)
        awaited = {_STEP, *others}
        while awaited:
            node, message = events.get()
            if isinstance(message, Lost):
                self._local.end_step(number)
            if node != _STEP and _STEP in awaited:
                link.send(messages.WorkerEnded(node))
            awaited.discard(node)
        self._sync(number, [0, *others], [0] if others else [])

    def _sync(self, step: int, writers: Sequence[int], readers: Sequence[int]) -> None:
        """The writers push in turn, so that each sees what the one before has done to a file."""
        if not readers or all(node.shared for node in self._nodes):
            return
        events = self._calls[step][1]
        with self._syncing:
            for writer in writers:
                self._coordinator.send(writer, messages.PushFolder(step))
                _, answer = events.get()
                assert isinstance(answer, StepTaskDone)
                for node, unseen in enumerate(self._unseen):
                    if node != writer and unseen is not None:
                        self._unseen[node] = None if answer.paths is None else unseen.union(answer.paths)
            behind = [node for node in readers if self._unseen[node] != set()]
            for node in behind:
                unseen, self._unseen[node] = self._unseen[node], set()
                self._coordinator.send(
                    node, messages.PullFolder(step, None if unseen is None else list(unseen))
                )
            for _ in behind:
                events.get()


def _pass_on(link: Link, events: "queue.Queue[Tuple[int, Message]]") -> None:
    """The step's last word, or its death."""
    try:
        events.put((_STEP, link.receive()))
    except OSError as error:
        events.put((_STEP, Lost(str(error), False)))
