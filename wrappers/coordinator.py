"""The arrival, messages and end of all the nodes."""

import queue
import time
from contextlib import suppress
from typing import Callable, Dict, Iterator, List, Optional, Set, Tuple, Type, TypeVar

from .failure import Failure, NodeSilent, node_lost, raising_on_signal
from .interface import NODE_LOST
from .job import JobContext
from .link import Link
from .messages import Exit, Failed, Lost, Message, Stop, Stopped
from .network import choose_interface, listen
from .node import GRACE, start_node
from .options import Options
from .rendezvous import Listener, publish
from .teardown import OutputTransfers

Event = Tuple[int, Message]
_Answer = TypeVar("_Answer")


class Coordinator:
    """Node 0's connection to every node, itself included."""

    def __init__(self, job: JobContext, options: Options) -> None:
        self.job, self.options = job, options
        self._events: queue.Queue[Event] = queue.Queue()
        self._links: Dict[int, Link] = {}
        self._gone: Set[int] = set()
        self._with_output: Set[int] = set()
        self._stopped = False
        self._listener: Optional[Listener] = None
        self.local = start_node(job, options, lambda message: self._events.put((0, message)))

    @property
    def arrived(self) -> Set[int]:
        return {0, *list(self._links)}

    def open(self) -> None:
        try:
            listener = listen(choose_interface(self.job, self.options).address, self.options.ports)
        except Failure as failure:
            raise Failure(f"{self.job.name(0)}: {failure}") from None
        self._listener = Listener(listener, self.job.size, self._admit)
        publish(self.job, self._listener.contact, self.options.timeout)

    def collect(self, kind: Type[_Answer], answers: Dict[int, _Answer], task: str) -> None:
        """Fill `answers` with one message of this kind from every node."""
        deadline = time.monotonic() + self.options.timeout
        for node, message in self.events(lambda: deadline):
            if isinstance(message, kind):
                answers[node] = message
            if len(answers) == self.job.size:
                if self._listener:
                    self._listener.close()
                return
        within = f"within {self.options.timeout:g} s"
        absent = sorted(set(range(self.job.size)) - self.arrived)
        if absent:
            raise NodeSilent(f"{self.job.name(*absent)} did not arrive {within}", NODE_LOST)
        raise Failure(f"{self.job.name(*sorted(self.arrived - set(answers)))} did not {task} {within}")

    def events(self, deadline: Callable[[], float]) -> Iterator[Event]:
        """Messages as they come, until the deadline. Raises Failure when a node fails or is lost."""
        for node, message in self._until(deadline):
            if isinstance(message, Failed):
                raise Failure(f"{self.job.name(node)}: {message.why}", message.status)
            if isinstance(message, Lost):
                raise node_lost(f"{self.job.name(node)} was lost", message)
            yield node, message

    def send(self, node: int, message: Message) -> None:
        if node:
            self._links[node].send(message)
        else:
            self.local.handle(message)

    def stop(self, orderly: bool) -> List[Event]:
        """End the processes of every node, and return what was still to be said."""
        if self._stopped:
            return []
        self._stopped = True
        if self._listener:
            self._listener.close()
        for link in list(self._links.values()):
            link.send(Stop(orderly))
        deadline = time.monotonic() + GRACE + 10
        self.local.end(orderly)
        self._events.put((0, Stopped(has_output=False)))
        awaited, said = self.arrived - self._gone, []
        for node, message in self._until(lambda: deadline):
            said.append((node, message))
            if isinstance(message, (Stopped, Lost)):
                awaited.discard(node)
            if not awaited:
                break
        return said

    def exit_all(self, status: int) -> None:
        """Let the other nodes exit, also those that are yet to arrive. The key goes from the spool."""
        transfers = OutputTransfers(self.job, self._with_output)
        for link in list(self._links.values()):
            link.send(Exit(status))
        with suppress(Failure):
            publish(self.job, Exit(status), 5)
        with suppress(Failure), raising_on_signal(""):
            transfers.wait(self.options.timeout)

    def _admit(self, node: int, link: Link) -> None:
        self._links[node] = link
        link.watch(lambda message: self._events.put((node, message)), self.options.silence_limit)

    def _until(self, deadline: Callable[[], float]) -> Iterator[Event]:
        while time.monotonic() < deadline() or not self._events.empty():
            try:  # in short waits, since a signal does not interrupt one on Windows
                node, message = self._events.get(timeout=max(0, min(1, deadline() - time.monotonic())))
            except queue.Empty:
                continue
            if isinstance(message, Lost):
                self._gone.add(node)
            if isinstance(message, Stopped) and message.has_output:
                self._with_output.add(node)
            yield node, message
