"""HTCondor's request that a node stop."""

import signal
from contextlib import contextmanager
from typing import Iterator

from .failure import Failure
from .interface import NODE_LOST

_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT") if hasattr(signal, name)
]


@contextmanager
def stoppable(who: str) -> Iterator[None]:
    """Inside, a signal raises Failure. Afterwards none interrupts the clean-up, which is bounded."""

    def stop(number: int, _: object) -> None:
        _handle(signal.SIG_IGN)
        raise Failure(f"{who}was told to stop by signal {number}", NODE_LOST)

    _handle(stop)
    try:
        yield
    finally:
        _handle(signal.SIG_IGN)


def _handle(handler: "signal._HANDLER") -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)
