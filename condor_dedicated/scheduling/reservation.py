"""Holds resources for waiting jobs. Each startd is told whom to admit, and until when.

The fragment's START reads that, and its CLAIM_WORKLIFE ends each serial claim with its job. Nothing is
evicted, and a reservation that nobody renews lapses.
"""

from __future__ import annotations

import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor import admin
from condor_dedicated.condor.config.fragment import ADMITS
from condor_dedicated.condor.names import startd_of
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.matching.packing import Amounts
from condor_dedicated.diagnosis.model.slots import Slot, heeds_reservations
from condor_dedicated.diagnosis.planning.forecast import Forecast
from condor_dedicated.diagnosis.planning.plan import MARGIN, Start
from condor_dedicated.diagnosis.planning.timeline import UNLIMITED
from condor_dedicated.util.text import host_ranges

LEASE = 90  # seconds for which a reservation lasts unless it is renewed
LAG = 2  # seconds; the collector is about one behind a startd
ATTRIBUTES = """Name Machine DedicatedScheduler Start DedicatedReservedFor DedicatedReservedUntil
    DedicatedReservedByHand DedicatedReadySince DedicatedGaveUpOn DedicatedReservation
    DedicatedClaimsMadeBy"""
_LIMIT = (
    "ifThenElse(isUndefined(TARGET.CondorDedicatedTimeLimit), "
    "(TARGET.AllowedJobDuration ?: TARGET.AllowedExecuteDuration), TARGET.CondorDedicatedTimeLimit)"
)


class Hold(NamedTuple):
    """What one startd keeps for the last of `clusters`; the others are admitted too.

    Any other job must end by the `deadline`, or leave the `amounts` free.
    """

    clusters: Sequence[int]
    deadline: int | None
    amounts: Mapping[Slot, Amounts]


def holds_for(
    forecast: Forecast, starts: Iterable[Start], ahead: Sequence[int] = ()
) -> dict[str, list[Hold]]:
    """By startd. The jobs `ahead` are admitted everywhere."""
    holds: dict[str, list[Hold]] = {}
    for start in starts:
        clusters = (*ahead, forecast.jobs[start.job].cluster or 0)
        deadline = int(start.time) - MARGIN if forecast.now + MARGIN < start.time < UNLIMITED else None
        parts: dict[str, dict[Slot, Amounts]] = {}
        for index, amounts in start.placement.items():
            slot = forecast.slots[index]
            parts.setdefault(startd_of(slot.name), {})[slot] = amounts
        for startd, part in parts.items():
            holds.setdefault(startd, []).append(Hold(clusters, deadline, part))
    return holds


def admits(holds: Sequence[Hold]) -> str:
    """The expression for START. A job that is held for is bound by the holds before its own.

    It is never false without a job, as a startd then ends idle claims, which can stall the schedd.
    """
    kept: dict[Slot, Counter[str]] = {}
    text = "{}"
    for hold in holds:
        for slot, amounts in hold.amounts.items():
            kept.setdefault(slot, Counter()).update(amounts)
        numbers = " || ".join(f"TARGET.ClusterId == {cluster}" for cluster in hold.clusters)
        is_held_for = f"(TARGET.Scheduler == MY.DedicatedScheduler && ({numbers}))"
        passes = " && ".join(_leaves(slot, kept[slot]) for slot in hold.amounts)
        if hold.deadline:
            passes = f"({_LIMIT} > 0 && time() + {_LIMIT} <= {hold.deadline}) || ({passes})"
        text = text.format(f"{is_held_for} || (({passes}) && ({{}}))")
    unbound = (
        "time() >= MY.DedicatedReservedUntil || MY.DynamicSlot =?= true || isUndefined(TARGET.ClusterId)"
    )
    return f"{unbound} || ({text.format('true')}) =?= true"


def _leaves(slot: Slot, amounts: Amounts) -> str:
    other = f"MY.SlotID != {slot.ad.integer('SlotID')}"
    if not slot.partitionable:
        return other
    rest = (
        f"MY.{name} - (TARGET.Request{name} ?: 0) >= {amount:.0f}"
        for name, amount in amounts.items()
        if amount
    )
    return f"({other} || {' && '.join(rest)})"


def _shown_job(holds: Sequence[Hold], by_hand: int | None) -> int:
    """Only the slot ads remember which job an administrator has asked for."""
    clusters = [hold.clusters[-1] for hold in holds]
    return by_hand if by_hand and by_hand in clusters else clusters[0]


@dataclass(frozen=True)
class ReservableHost:
    """A startd whose policy heeds reservations, by one of its slots' ads."""

    ad: Ad

    @property
    def name(self) -> str:
        return startd_of(self.ad.string("Name") or "")

    @property
    def until(self) -> int:
        return self.ad.integer("DedicatedReservedUntil") or 0

    @property
    def cluster(self) -> int | None:
        """The first job that it is held for."""
        return self.ad.integer("DedicatedReservedFor") if self.until > time.time() else None

    @property
    def by_hand(self) -> int | None:
        """That job, if an administrator has asked for it."""
        return self.cluster if self.ad.boolean("DedicatedReservedByHand") else None

    @property
    def gave_up_on(self) -> int | None:
        """The job whose reservation was cancelled or left unused. It gets another only by hand."""
        return self.ad.integer("DedicatedGaveUpOn")

    @property
    def ready_since(self) -> int:
        return self.ad.integer("DedicatedReadySince") or 0

    def reserve(self, tools: Tools, holds: Sequence[Hold], by_hand: int | None, ready_since: int) -> None:
        """Only a change is sent, or a renewal."""
        cluster = _shown_job(holds, by_hand)
        state = {
            ADMITS: admits(holds),
            "DedicatedReservedFor": str(cluster),
            "DedicatedReservedByHand": str(cluster == by_hand).lower(),
            "DedicatedReadySince": str(ready_since),
        }
        digest = zlib.crc32(str(state).encode())
        if self.until < time.time() + LEASE / 2 or self.ad.integer("DedicatedReservation") != digest:
            self.renew(tools, {**state, "DedicatedReservation": str(digest)})

    def renew(self, tools: Tools, more: Mapping[str, str] | None = None) -> None:
        self.update(tools, {**(more or {}), "DedicatedReservedUntil": str(int(time.time()) + LEASE)})

    def release(self, tools: Tools, gave_up_on: int | None) -> None:
        ended = dict.fromkeys((ADMITS, "DedicatedReservedFor", "DedicatedReservedUntil"), "undefined")
        self.update(tools, {**ended, "DedicatedGaveUpOn": str(gave_up_on)} if gave_up_on else ended)

    def update(self, tools: Tools, attributes: Mapping[str, str]) -> None:
        try:
            admin.update_machine_ad(tools, self.name, attributes)
        except ToolError as error:
            raise ToolError(f"{self.name}: {error}. Is it up, and are you its ADMINISTRATOR?") from None


class Hosts:
    """One scheduler's hosts that can be reserved."""

    def __init__(self, tools: Tools, slots: Iterable[Ad], report: Callable[[str], None]) -> None:
        self.tools, self.report = tools, report
        hosts = map(ReservableHost, slots)
        self.all = {host.name: host for host in hosts if host.until or heeds_reservations(host.ad)}
        self.failed: set[str] = set()
        self.held = [host for host in self.all.values() if host.until]
        self.given_up = {host.gave_up_on for host in self.all.values()} - {None}
        # The collector shows a cancel host by host.
        self.by_hand = next(
            (it.by_hand for it in self.held if it.by_hand and it.by_hand not in self.given_up), None
        )

    def can_hold(self, slot: Slot) -> bool:
        return startd_of(slot.name) in self.all

    def held_for(self, cluster: int | None) -> list[ReservableHost]:
        return [host for host in self.held if host.cluster == cluster]

    def hold(self, holds: Mapping[str, Sequence[Hold]], by_hand: int | None, ready_since: int = 0) -> None:
        """Make these the only reservations. The first failure is raised once every host has been tried."""
        wanted = [host for name, host in self.all.items() if name in holds]
        try:
            self.on_each(
                wanted, lambda host: host.reserve(self.tools, holds[host.name], by_hand, ready_since)
            )
        finally:
            self.release(host for host in self.held if host.name not in holds)
        names: dict[int, list[str]] = {}
        for host in wanted:
            names.setdefault(_shown_job(holds[host.name], by_hand), []).append(host.name)
        for cluster, some in names.items():
            is_new = any(self.all[name].cluster != cluster for name in some)
            if is_new or cluster == by_hand != self.by_hand:
                self.report(f"Reserved {host_ranges(some)} for job {cluster}.")

    def release(self, hosts: Iterable[ReservableHost], gave_up_on: int | None = None) -> None:
        if hosts := list(hosts):
            self.on_each(hosts, lambda host: host.release(self.tools, gave_up_on))
            self.report(f"Gave back {host_ranges(host.name for host in hosts)}.")

    def on_each(self, hosts: Iterable[ReservableHost], action: Callable[[ReservableHost], None]) -> None:
        with ThreadPoolExecutor(16) as threads:
            outcomes = {host.name: threads.submit(action, host) for host in hosts}
        self.failed |= {name for name, outcome in outcomes.items() if outcome.exception()}
        for outcome in outcomes.values():
            outcome.result()


def reservable_slots(tools: Tools) -> dict[str, list[Ad]]:
    """A slot of each startd, by the dedicated scheduler that it names, in lower case."""
    found: dict[str, list[Ad]] = {}
    which = "SlotID == 1 && DynamicSlot =!= true && isString(DedicatedScheduler)"
    for ad in advertised(tools, "slots", ATTRIBUTES.split(), constraint=which).ads:
        found.setdefault((ad.string("DedicatedScheduler") or "").lower(), []).append(ad)
    return found
