"""The arrival, messages and end of all the nodes."""

import math
import queue
import time
from contextlib import suppress
from typing import Callable, Dict, Iterator, List, Mapping, Optional, Set, Tuple, Type, TypeVar, Union

from ..net.link import Link
from ..net.messages import (
    Busy,
    Contact,
    EndRun,
    Exit,
    Failed,
    Lost,
    Message,
    Output,
    OutputTaken,
    Stop,
    Stopped,
)
from ..node.failure import Failure, NodeSilent, node_lost, raising_on_signal
from ..node.job import JobContext
from ..node.network import choose_interface, listen
from ..node.options import Options
from ..shared.interface import NODE_LOST
from .local_node import GRACE, Start
from .rendezvous import Listener, publish
from .teardown import OutputTransfers, record_usage, usage

Event = Tuple[int, Message]
_Answer = TypeVar("_Answer")


class Coordinator:
    """Node 0's connection to every node, itself included."""

    def __init__(self, job: JobContext, options: Options, start: Start) -> None:
        self.job, self.options = job, options
        self._events: queue.Queue[Event] = queue.Queue()
        self._links: Dict[int, Link] = {}
        self.lost: Dict[int, Lost] = {}
        self.stopped: Dict[int, Stopped] = {}
        self._unanswered: List[Failure] = []
        self._stopping = False
        self._listener: Optional[Listener] = None
        self.local = start(self.post)

    def post(self, message: Message) -> None:
        """A message from node 0 itself."""
        self._events.put((0, message))

    @property
    def arrived(self) -> Set[int]:
        return {0, *list(self._links)}

    def open(self) -> None:
        try:
            listener = listen(choose_interface(self.job, self.options).address, self.options.ports)
        except Failure as failure:
            raise Failure(f"{self.job.name(0)}: {failure}") from None
        self._listener = Listener(listener, self.job.size, self._admit)
        self._announce(self._listener.contact)

    def _announce(self, contact: Contact) -> None:
        publish(self.job, contact, self.options.timeout)

    def collect(
        self, kind: Type[_Answer], task: str, answers: Optional[Dict[int, _Answer]] = None
    ) -> Dict[int, _Answer]:
        """One message of this kind from every node. After a Failure, `answers` has those that came."""
        answers = {} if answers is None else answers
        deadline = time.monotonic() + self.options.timeout
        for node, message in self.events(lambda: deadline):  # noqa: B023
            if isinstance(message, kind):
                answers[node] = message
            if isinstance(message, Busy):
                deadline = time.monotonic() + self.options.timeout
            if len(answers) == self.job.size:
                if self._listener:
                    self._listener.close()
                return answers
        within = f"within {self.options.timeout:g} s"
        absent = sorted(set(range(self.job.size)) - self.arrived)
        if absent:
            raise NodeSilent(f"{self.job.name(*absent)} did not arrive {within}", NODE_LOST)
        raise Failure(f"{self.job.name(*sorted(self.arrived - set(answers)))} did not {task} {within}")

    def ask(self, tasks: Mapping[int, Message], kind: Type[_Answer]) -> Dict[int, _Answer]:
        """The nodes' answers, however long they take. `check_answers` tells of those that are missing."""
        answers: Dict[int, _Answer] = {}
        awaited, later = set(tasks) - set(self.lost), []
        for node in awaited:
            self.send(node, tasks[node])
        for node, message in self._until(lambda: math.inf) if awaited else ():
            if isinstance(message, kind):
                answers[node] = message
            elif isinstance(message, Failed):
                self._unanswered.append(self.failure(node, message))
            elif not isinstance(message, Lost):
                later.append((node, message))
                continue
            awaited.discard(node)
            if not awaited:
                break
        for event in later:
            self._events.put(event)
        for node in sorted(set(tasks).intersection(self.lost).difference(answers)):
            self._unanswered.append(self.failure(node, self.lost[node]))
        return answers

    def check_answers(self) -> None:
        failures, self._unanswered = self._unanswered, []
        if failures:
            raise failures[0]

    def tell_all(self, message: Message) -> None:
        for node in self.arrived:
            self.send(node, message)

    def events(self, deadline: Callable[[], float]) -> Iterator[Event]:
        """Messages as they come, until the deadline. Raises Failure when a node fails or is lost."""
        for node, message in self._until(deadline):
            if isinstance(message, (Failed, Lost)):
                raise self.failure(node, message)
            if isinstance(message, EndRun):
                raise Failure(message.why, message.status)
            yield node, message

    def failure(self, node: int, message: Union[Failed, Lost]) -> Failure:
        if isinstance(message, Lost):
            return node_lost(f"{self.job.name(node)} was lost", message)
        return Failure(f"{self.job.name(node)}: {message.why}", message.status)

    def send(self, node: int, message: Message) -> None:
        if node:
            self._links[node].send(message)
        else:
            self.local.handle(message)

    def stop(self, orderly: bool) -> List[Event]:
        """End the processes of every node, and return what was still to be said."""
        if self._stopping:
            return []
        self._stopping = True
        if self._listener:
            self._listener.close()
        for link in list(self._links.values()):
            link.send(Stop(orderly))
        self.local.end(orderly)
        deadline = time.monotonic() + 2 * GRACE + 10
        self.post(Stopped(False, *usage()))
        awaited, said = self.arrived - set(self.lost), []
        for node, message in self._until(lambda: deadline):
            said.append((node, message))
            if isinstance(message, (Stopped, Lost)):
                awaited.discard(node)
            if not awaited:
                break
        return said

    def exit_all(self, status: int, failure: str, notes: str) -> None:
        """Let the other nodes exit, also those that are yet to arrive. The key goes from the spool."""
        # A node's script may call the launcher again, and would then wait for node 0 in its turn.
        sending = {node for node, it in self.stopped.items() if it.has_output and not self.job.call}
        transfers = OutputTransfers(self.job, sending)
        for link in list(self._links.values()):
            link.send(Exit(status))
        with suppress(Failure):
            if self.job.size > 1:
                publish(self.job, Exit(status), 5)
        record_usage(self.job, self.stopped.values(), failure, notes)
        self.local.clean_up()
        with suppress(Failure), raising_on_signal(""):
            transfers.wait(self.options.timeout)

    def _admit(self, node: int, link: Link) -> None:
        self._links[node] = link
        link.watch(lambda message: self._events.put((node, message)), self.options.silence_limit)

    def _until(self, deadline: Callable[[], float]) -> Iterator[Event]:
        backlog = 1000  # messages that are still read after the deadline, as a rank may print for ever
        while time.monotonic() < deadline() or (backlog and not self._events.empty()):
            if backlog and time.monotonic() >= deadline():
                backlog -= 1
            try:  # in short waits, since a signal does not interrupt one on Windows
                node, message = self._events.get(timeout=max(0, min(1, deadline() - time.monotonic())))
            except queue.Empty:
                continue
            if isinstance(message, Lost):
                self.lost.setdefault(node, message)
            if isinstance(message, Stopped):
                self.stopped[node] = message
            if isinstance(message, Output):
                self.local.output.write(message.stream, message.latin1.encode("latin-1"))
                self.send(node, OutputTaken())
            else:
                yield node, message
