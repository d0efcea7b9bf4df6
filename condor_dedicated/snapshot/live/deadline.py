"""One time limit, shared by queries that run together or after each other."""

from __future__ import annotations

import math
import time
from dataclasses import replace

from condor_dedicated.condor.tools import Tools

_LEAST = 0.3  # seconds: a query that starts late still gets time to reach a healthy daemon


class Deadline:
    """The time by which all queries end."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._end = time.monotonic() + tools.timeout

    def extend(self, seconds: float) -> None:
        """For the schedds' sake: no other query gets more than the time limit."""
        self._end = time.monotonic() + seconds

    def for_schedds(self) -> Tools:
        return self.tools(math.inf)

    def seconds(self, share: float = 1) -> float:
        """The time that is left, but no more than this share of the whole."""
        return round(max(min(self._end - time.monotonic(), self._tools.timeout * share), _LEAST), 1)

    def tools(self, share: float = 1) -> Tools:
        return replace(self._tools, timeout=self.seconds(share))
