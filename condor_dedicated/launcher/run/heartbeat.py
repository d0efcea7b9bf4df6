"""Node 0's calls to the shadow, by which the job's own rules notice a host that has gone silent."""

import threading
from contextlib import suppress

from ..net.chirp import Chirp
from ..node.job import JobContext
from ..node.processes import background
from ..shared.interface import HEARTBEAT

_FIRST_PAUSE, _PAUSE = 2, 20  # seconds


class Heartbeat:
    """Any request renews the shadow's LastJobLeaseRenewal. The attribute says that it can count on them."""

    def __init__(self, job: JobContext) -> None:
        self._job, self._stopped, self._told = job, threading.Event(), ""
        self._thread = background(self._beat) if job.attribute(HEARTBEAT) else None

    def stop(self) -> None:
        """The other nodes may take long to send their output after node 0 has ended."""
        self._stopped.set()
        if self._thread:
            self._thread.join(10)

    def _beat(self) -> None:
        while not self._stopped.wait(_PAUSE if self._told else _FIRST_PAUSE):
            with suppress(OSError), Chirp(self._job.sandbox) as chirp:
                shadow = chirp.get("ShadowBday")  # a schedd that restarts gives the job a new shadow
                if shadow != self._told:
                    chirp.set(HEARTBEAT, shadow)
                    self._told = shadow
        if self._told:
            with suppress(OSError), Chirp(self._job.sandbox) as chirp:
                chirp.set(HEARTBEAT, "0")
