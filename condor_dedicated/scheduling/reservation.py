"""A host's reservation: its attributes in the slot ads, and the commands that make and end it.

Draining alone would not do. It evicts at once unless the slot grants retirement, it never lapses, and once it
ends the first job to come takes the host. So the startd is also told whom to admit, and until when.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor import admin
from condor_dedicated.condor.config.fragment import DRAIN_REASON
from condor_dedicated.condor.names import startd_of
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.model.slots import heeds_reservations

LEASE = 300  # seconds for which a reservation lasts unless it is renewed
LAG = 2  # seconds; the collector is about one behind a startd

_ATTRIBUTES = """Name Machine DedicatedScheduler Start Draining DrainReason DrainingRequestId
    DedicatedReservedFor DedicatedReservedUntil DedicatedReservedByHand DedicatedReadySince
    DedicatedGaveUpOn DedicatedAdmitted"""
_HOLDING = ("DedicatedAdmits", "DedicatedReservedFor", "DedicatedReservedUntil")
# The startd refuses to drain unless this holds in every slot. A job may shorten its own retirement, as
# nice_user does, an idle claim may be about to get a job, and 23.9's schedd mishandles a parallel job's
# claim that draining ends.
_HARMLESS = (
    '(State != "Claimed" || (Activity == "Idle" && time() - EnteredCurrentActivity > 20)'
    " || (CurrentRank < 9.0e9 && RetirementTimeRemaining > 1.0e8)) =?= true"
)


@dataclass(frozen=True)
class ReservableHost:
    """A startd with a partitionable slot, whose policy heeds reservations."""

    ad: Ad

    @property
    def name(self) -> str:
        return self.ad.string("Machine") or ""

    @property
    def draining(self) -> bool:
        """Whether it drains for a reservation, and not for its administrator or condor_defrag."""
        return bool(self.ad.boolean("Draining")) and self.ad.string("DrainReason") == DRAIN_REASON

    @property
    def until(self) -> int:
        return self.ad.integer("DedicatedReservedUntil") or 0

    @property
    def cluster(self) -> int | None:
        """The job that it is held for."""
        return self.ad.integer("DedicatedReservedFor") if self.until > time.time() or self.draining else None

    @property
    def by_hand(self) -> bool:
        return self.cluster is not None and bool(self.ad.boolean("DedicatedReservedByHand"))

    @property
    def gave_up_on(self) -> int | None:
        """The job whose reservation was cancelled or left unused. No pass makes or renews one for it."""
        return self.ad.integer("DedicatedGaveUpOn")

    @property
    def ready_since(self) -> int:
        return self.ad.integer("DedicatedReadySince") or 0

    def reserve(self, tools: Tools, clusters: Sequence[int], by_hand: bool, ready_since: int) -> None:
        """Hold it for the last of `clusters`, and admit the others too. Only a change is sent."""
        state = {
            "DedicatedReservedFor": str(clusters[-1]),
            "DedicatedAdmitted": quote(",".join(map(str, clusters))),
            "DedicatedReservedByHand": str(by_hand).lower(),
            "DedicatedReadySince": str(ready_since),
        }
        if self.until > time.time() + LEASE / 2 and all(self.ad.get(k) == v for k, v in state.items()):
            return
        # Only now does START come to read ClusterId, which splits the schedds' autoclusters.
        admits = (
            "time() >= MY.DedicatedReservedUntil || MY.PartitionableSlot =!= true || (TARGET.Scheduler == "
            "MY.DedicatedScheduler && "
            "stringListMember(string(TARGET.ClusterId), MY.DedicatedAdmitted)) =?= true"
        )
        until = str(int(time.time()) + LEASE)
        self._update(tools, {**state, "DedicatedReservedUntil": until, "DedicatedAdmits": admits})

    def renew(self, tools: Tools) -> None:
        if self.until < time.time() + LEASE / 2:
            self._update(tools, {"DedicatedReservedUntil": str(int(time.time()) + LEASE)})

    def drain(self, tools: Tools) -> None:
        """Start draining, unless that would end a job. The host empties anyway, as it starts no other."""
        if not self.ad.boolean("Draining"):
            admin.drain(tools, self._startd, DRAIN_REASON, _HARMLESS)

    def stop_draining(self, tools: Tools) -> None:
        if self.draining:
            admin.cancel_drain(tools, self._startd, self.ad.string("DrainingRequestId") or "")

    def release(self, tools: Tools, gave_up: bool = False) -> None:
        self.stop_draining(tools)
        ended = dict.fromkeys(_HOLDING, "undefined")
        self._update(tools, {**ended, "DedicatedGaveUpOn": str(self.cluster)} if gave_up else ended)

    def forget_giving_up(self, tools: Tools) -> None:
        self._update(tools, {"DedicatedGaveUpOn": "undefined"})

    @property
    def _startd(self) -> str:
        return startd_of(self.ad.string("Name") or "")

    def _update(self, tools: Tools, attributes: Mapping[str, str]) -> None:
        try:
            admin.update_machine_ad(tools, self._startd, attributes)
        except ToolError as error:
            raise ToolError(f"{self.name}: {error}. Is it up, and are you its ADMINISTRATOR?") from None


def reservable_hosts(tools: Tools) -> dict[str, dict[str, ReservableHost]]:
    """The hosts that can be reserved, by the dedicated scheduler that they name and then by name."""
    found: dict[str, dict[str, ReservableHost]] = {}
    which = "PartitionableSlot && isString(DedicatedScheduler)"
    for ad in advertised(tools, "slots", _ATTRIBUTES.split(), constraint=which).ads:
        host = ReservableHost(ad)
        if host.until or host.draining or heeds_reservations(ad):
            found.setdefault((ad.string("DedicatedScheduler") or "").lower(), {})[host.name] = host
    return found
