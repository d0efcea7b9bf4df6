"""Every node but node 0."""

import queue
from contextlib import suppress
from typing import Optional, Tuple, Type, TypeVar, Union

from ..net.link import Link
from ..net.messages import Exit, Failed, Lost, Message, Stop, Stopped
from ..node.failure import Failure, NodeSilent, node_lost, raising_on_signal
from ..node.job import JobContext
from ..node.log import log, log_to_job
from ..node.options import Options
from ..node.processes import background
from .local_node import Start
from .rendezvous import join
from .teardown import abandon_run, give_up_shared_output, has_output, usage, waits_for_all, will_retry

_Awaited = TypeVar("_Awaited", Stop, Exit)


class Worker:
    """The launcher on a node other than node 0. It does as node 0 says, and passes on what happens here."""

    def __init__(self, job: JobContext, options: Options, start: Start) -> None:
        self._job, self._options = job, options
        self._events: queue.Queue[Tuple[bool, Message]] = queue.Queue()  # True for those from node 0
        self._link: Optional[Link] = None
        self._node = start(self._report)

    def run(self) -> int:
        job = self._job
        try:
            with raising_on_signal("it "):
                joined = self._join()
                if isinstance(joined, Link):
                    self._link, silence = joined, self._options.silence_limit
                    background(joined.watch, lambda message: self._events.put((True, message)), silence)
                ending = joined if isinstance(joined, Exit) else self._serve(until=Stop)
            if isinstance(ending, Stop):
                self._node.end(ending.orderly)
                self._report(Stopped(self._keeps_head_waiting(), *usage()))
                return self._serve(until=Exit).status
            log(f"{job.name(job.node)}: the job had already failed on {job.name(0)}")
            self._node.end(orderly=False)
            give_up_shared_output(job, lambda message: None)
            return ending.status
        except Failure as failure:
            if self._link:
                self._link.send(Lost(str(failure), silent=False))
            self._give_up(failure)
            return failure.status
        finally:
            self._node.clean_up()

    def _join(self) -> Union[Link, Exit]:
        return join(self._job, self._options.timeout)

    def _keeps_head_waiting(self) -> bool:
        """Node 0 waits for files that its exit would cut short, or that would replace its own."""
        job = self._job
        return not give_up_shared_output(job, self._report) or (not waits_for_all(job) and has_output(job))

    def _give_up(self, failure: Failure) -> None:
        job = self._job
        log_to_job(job, f"{job.name(job.node)}: {failure}")
        self._node.end(orderly=False)
        retry = will_retry(job, self._options, failure.status)
        self._node.deliver_alone(discard=retry)
        if isinstance(failure, NodeSilent):
            abandon_run(job, [0], retry)

    def _report(self, message: Message) -> None:
        self._events.put((False, message))

    def _serve(self, until: Type[_Awaited]) -> Union[_Awaited, Exit]:
        assert self._link
        while True:
            with suppress(queue.Empty):  # in short waits, since a signal does not interrupt one on Windows
                from_head, message = self._events.get(timeout=1)
                if not from_head:
                    if isinstance(message, Failed):
                        log(f"{self._job.name(self._job.node)}: {message.why}")
                    self._link.send(message)
                elif isinstance(message, Lost):
                    raise node_lost(f"lost {self._job.name(0)}", message)
                elif isinstance(message, (until, Exit)):
                    return message
                else:
                    self._node.handle(message)
