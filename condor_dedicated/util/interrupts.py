"""Turns the signals that end a program into an exception, so that its job can be removed first."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class Interrupted(BaseException):
    """A signal that ends the program. `status` is the exit status that a shell would report."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = 128 + number


def interruptible() -> AbstractContextManager[None]:
    """The first signal raises Interrupted. Later ones are ignored, as the clean-up is then under way."""
    return _handled_by(_interrupt)


def uninterruptible() -> AbstractContextManager[None]:
    """Ignores the signals. Tools inherit that, so Ctrl-C does not end condor_rm either."""
    return _handled_by(signal.SIG_IGN)


def _interrupt(number: int, frame: object) -> None:
    for one in _SIGNALS:
        signal.signal(one, signal.SIG_IGN)
    raise Interrupted(number)


@contextmanager
def _handled_by(handler: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()  # no other gets signals
    before = {one: signal.getsignal(one) for one in _SIGNALS if is_main}
    try:
        for one in before:
            under_nohup = one.name == "SIGHUP" and before[one] is signal.SIG_IGN
            if not under_nohup:
                signal.signal(one, handler)
        yield
    finally:
        for one, old in before.items():
            signal.signal(one, old)
