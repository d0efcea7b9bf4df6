"""A node's work on files, between launches and after the last: checkpoints and results."""

from threading import Thread
from typing import TYPE_CHECKING, Callable, Optional

from ..files.sandbox import Sandbox
from ..net import messages
from ..net.messages import Message, Send
from ..node.failure import answer
from ..node.job import JobContext
from ..node.log import log_to_job
from ..node.options import Options
from ..node.processes import background
from ..shared.interface import NODE_LOST

if TYPE_CHECKING:
    from ..files.checkpoint import Checkpoints


class NodeTasks:
    """The tasks that node 0 gives to a node. Each runs in a thread, and is answered by one message."""

    checkpoints: Optional["Checkpoints"] = None

    def __init__(self, job: JobContext, options: Options, report: Send) -> None:
        self._job, self._options, self._report = job, options, report
        self._sandbox: Optional[Sandbox] = None
        self._delivery: Optional[Thread] = None

    def begin(self, sandbox: Optional[Sandbox], output_copies: Optional[str]) -> None:
        """Restore the last checkpoint, before the ranks start. A shared file system has no `sandbox`."""
        self._sandbox = sandbox
        if output_copies:
            from ..files.checkpoint import Checkpoints

            checkpoints = Checkpoints(self._job, self._options, sandbox, output_copies)
            checkpoints.restore()
            self.checkpoints = checkpoints

    def handle(self, message: Message) -> None:
        if isinstance(message, (messages.SaveCheckpoint, messages.ShareCheckpoint)):
            self._start(self._checkpoint, message, "save its checkpoint")
        elif isinstance(message, (messages.FindResults, messages.HashResults)):
            self._start(self._results, message, "bring back its results")
        elif isinstance(message, messages.Deliver):
            self._delivery = self._start(self._results, message, "bring back its results")

    def deliver_alone(self, discard: bool) -> None:
        """Bring back this node's results without node 0, which is lost."""
        if self._delivery:
            self._delivery.join()
            return
        try:
            if self._sandbox and self._sandbox.find_results(discard):
                self.tell_alone(self._sandbox.deliver({}, (), suffix=f".node{self._job.node}"))
        except OSError as error:
            self.tell_alone(messages.Delivered([], {}, f"cannot bring back its results: {error}"))

    def tell_alone(self, delivered: messages.Delivered) -> None:
        """What node 0 would have put into the job's log."""
        for note in filter(None, [*delivered.notes[:5], delivered.fault]):
            log_to_job(self._job, f"{self._job.name(self._job.node)}: {note}")

    def _start(self, task: Callable[[Message], Message], request: Message, what: str) -> Thread:
        return background(lambda: answer(self._report, what, lambda: task(request), on_timeout=NODE_LOST))

    def _checkpoint(self, request: Message) -> Message:
        assert self.checkpoints
        if isinstance(request, messages.SaveCheckpoint):
            left_out = self.checkpoints.left_out() if request.number == 1 else []
            return messages.CheckpointSaved(self.checkpoints.save(request.number), left_out)
        assert isinstance(request, messages.ShareCheckpoint)
        self.checkpoints.share(request.number)
        return messages.CheckpointShared()

    def _results(self, request: Message) -> Message:
        sandbox = self._sandbox
        if isinstance(request, messages.FindResults):
            return messages.Results(sandbox.find_results(request.discard) if sandbox else [])
        if not sandbox:
            return messages.Delivered([], {}, "")
        if isinstance(request, messages.HashResults):
            return messages.Digests(sandbox.digests(request.paths))
        assert isinstance(request, messages.Deliver)
        return sandbox.deliver(request.names, request.folders)
