"""Each host's bandwidth, from those of its links. A link is only as fast as its slower end."""

from __future__ import annotations

from collections.abc import Collection
from statistics import median_high

FAR_SLOWER = 5  # times. Ethernet's speeds mostly differ by ten, and a loaded host's best by less than this


class Links:
    """The best bytes a second that each link has carried. Noise only ever slows one down."""

    def __init__(self) -> None:
        self._in: dict[str, dict[str, float]] = {}  # by receiver and sender
        self._out: dict[str, dict[str, float]] = {}

    def add(self, sender: str, receiver: str, rate: float) -> None:
        best = max(rate, self._in.get(receiver, {}).get(sender, 0))
        self._in.setdefault(receiver, {})[sender] = self._out.setdefault(sender, {})[receiver] = best

    def rate(self, host: str) -> float | None:
        """With its best partner, in its slower direction."""
        if host not in self._in or host not in self._out:
            return None
        return min(max(self._in[host].values()), max(self._out[host].values()))

    def usual(self, hosts: Collection[str]) -> float:
        return median_high([rate for host in hosts if (rate := self.rate(host))] or [0])

    def seem_slow(self, hosts: Collection[str]) -> list[str]:
        least = self.usual(hosts) / FAR_SLOWER
        return [host for host in hosts if (self.rate(host) or least) < least]

    def is_slow_itself(self, host: str, usual: float) -> bool:
        """Whether it was slow with a partner that was fast with another."""
        least = usual / FAR_SLOWER
        return any(
            max(own[host].values()) < least <= max(max(theirs[other].values()) for other in own[host])
            for own, theirs in ((self._in, self._out), (self._out, self._in))
        )
