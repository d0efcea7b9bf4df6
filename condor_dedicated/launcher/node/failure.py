"""The ways in which a job ends without the program's own exit code."""

import signal
import socket
from contextlib import contextmanager
from typing import Callable, Iterator

from ..net.messages import Failed, Lost, Message, Send
from ..shared.interface import FAILED, NODE_LOST

ENDING = "the job is ending"  # the failure of whatever is still starting then
_STOP_SIGNALS = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")]


class Failure(Exception):
    """An error that ends the job. Its message goes to stderr and the job's log; `status` is the exit code."""

    def __init__(self, message: str, status: int = FAILED, signal: int = 0) -> None:
        super().__init__(message)
        self.status, self.signal = status, signal


class NodeSilent(Failure):
    """A failure to hear from a node in time. Its host may be gone without HTCondor's knowing."""


def node_lost(what: str, lost: Lost) -> Failure:
    return (NodeSilent if lost.silent else Failure)(f"{what}: {lost.why}", NODE_LOST)


def answer(report: Send, what: str, task: Callable[[], Message], on_timeout: int = FAILED) -> None:
    """Report the task's result, or else Failed. Whatever goes wrong, node 0 must not be left waiting."""
    try:
        report(task())
    except Failure as failure:
        report(Failed(str(failure), failure.status))
    except Exception as error:
        report(Failed(f"cannot {what}: {error}", on_timeout if isinstance(error, socket.timeout) else FAILED))


def signed_status(status: int) -> int:
    """Python cannot exit with a Windows code such as 0xC0000005 unless it is given as a negative number."""
    return status - 2**32 if status >= 2**31 else status


@contextmanager
def raising_on_signal(who: str) -> Iterator[None]:
    """Inside, a signal raises Failure. Afterwards none interrupts the clean-up, which is bounded."""

    def stop(number: int, _: object) -> None:
        _handle(signal.SIG_IGN)
        raise Failure(f"{who}was told to stop by signal {number}", NODE_LOST, number)

    _handle(stop)
    try:
        yield
    finally:
        _handle(signal.SIG_IGN)


def _handle(handler: "signal._HANDLER") -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)
