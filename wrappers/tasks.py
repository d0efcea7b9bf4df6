"""A node's work on files, between launches and after the last: checkpoints and results."""

import socket
from typing import TYPE_CHECKING, Callable, Optional

from . import messages
from .failure import Failure
from .interface import FAILED, NODE_LOST
from .job import JobContext
from .log import log_to_job
from .messages import Message, Send
from .options import Options
from .processes import background
from .sandbox import Sandbox

if TYPE_CHECKING:
    from .checkpoint import Checkpoints
    from .delivery import Delivery


class NodeTasks:
    """The tasks that node 0 gives to a node. Each runs in a thread, and is answered by one message."""

    checkpoints: "Checkpoints"

    def __init__(self, job: JobContext, options: Options, report: Send) -> None:
        self._job, self._options, self._report = job, options, report
        self._sandbox: Optional[Sandbox] = None
        self._delivery: Optional[Delivery] = None
        self._delivering = False

    def begin(self, sandbox: Optional[Sandbox], output_copies: Optional[str]) -> None:
        """Before the ranks start. There is no `sandbox` on a shared file system."""
        self._sandbox = sandbox
        if output_copies:
            from .checkpoint import Checkpoints

            self.checkpoints = Checkpoints(self._job, self._options, sandbox, output_copies)
            self.checkpoints.restore()

    def handle(self, message: Message) -> None:
        if isinstance(message, (messages.SaveCheckpoint, messages.ShareCheckpoint)):
            background(self._answer, self._checkpoint, message, "save its checkpoint")
        elif isinstance(message, (messages.FindResults, messages.HashResults, messages.Deliver)):
            self._delivering |= isinstance(message, messages.Deliver)
            self._last = background(self._answer, self._results, message, "bring back its results")

    def deliver_alone(self, discard: bool) -> None:
        """Once node 0 is lost."""
        if self._delivering:
            self._last.join()
            return
        try:
            self._find(discard)
            for note in self._delivery.deliver({}, (), alone=True) if self._delivery else ():
                log_to_job(self._job, f"{self._job.name(self._job.node)}: {note}")
        except (Failure, OSError) as error:
            log_to_job(self._job, f"{self._job.name(self._job.node)}: cannot bring back its results: {error}")

    def _answer(self, task: Callable[[Message], Message], request: Message, what: str) -> None:
        try:
            self._report(task(request))
        except Failure as failure:
            self._report(messages.Failed(str(failure), failure.status))
        except Exception as error:  # whatever it is, node 0 must not wait
            status = NODE_LOST if isinstance(error, socket.timeout) else FAILED
            self._report(messages.Failed(f"cannot {what}: {error}", status))

    def _checkpoint(self, request: Message) -> Message:
        if isinstance(request, messages.SaveCheckpoint):
            left_out = self.checkpoints.left_out() if request.number == 1 else []
            return messages.CheckpointSaved(self.checkpoints.save(request.number), left_out)
        assert isinstance(request, messages.ShareCheckpoint)
        self.checkpoints.share(request.number)
        return messages.CheckpointShared()

    def _results(self, request: Message) -> Message:
        if isinstance(request, messages.FindResults):
            self._find(request.discard)
            return messages.Results(self._delivery.paths if self._delivery else [])
        if not self._delivery:
            return messages.Delivered([])
        if isinstance(request, messages.HashResults):
            return messages.Digests(self._delivery.digests(request.paths))
        assert isinstance(request, messages.Deliver)
        return messages.Delivered(self._delivery.deliver(request.names, request.folders))

    def _find(self, discard: bool) -> None:
        sandbox = self._sandbox
        if sandbox and (self._job.names_output or sandbox.copies or any(sandbox.changed())):
            from .delivery import Delivery

            self._delivery = Delivery(self._job, self._options, sandbox)
            if discard:
                self._delivery.discard()
                self._delivery = None
