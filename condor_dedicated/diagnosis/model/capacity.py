"""One scheduler's slots: who holds them, and the room in them now and when empty."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.diagnosis.matching.packing import Amounts
from condor_dedicated.diagnosis.model.jobs import PARALLEL_UNIVERSE, Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, amounts
from condor_dedicated.diagnosis.results import Finding

_CHANGES = ("EnteredCurrentActivity", "DaemonLastReconfigTime")


class Claim(NamedTuple):
    """A claimed slot. `idle` means that the dedicated scheduler holds it with no job on it."""

    slot: Slot
    ad: Ad
    idle: bool
    job: Job | None  # the parallel job on it, where that is in the queue

    @property
    def name(self) -> str:
        return self.ad.string("Name") or ""

    @property
    def parallel(self) -> bool:
        return self.idle or self.job is not None or self.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


class Offer(NamedTuple):
    """Somewhere that nodes can go: a slot, what is left of one, or an idle claim."""

    slot: Slot
    amounts: Amounts
    divisible: bool
    claim: Ad | None = None


@dataclass(frozen=True, eq=False)
class Offers:
    """A set of offers. It compares by identity, so that it can be a key of caches."""

    items: tuple[Offer, ...]


def emptied(slots: Iterable[Slot]) -> Offers:
    return Offers(tuple(Offer(slot, slot.total, slot.partitionable) for slot in slots))


class Capacity:
    """One scheduler's slots. `faults` are those of single hosts, which may have cost it some."""

    def __init__(self, pool: Pool, schedd: str, faults: Iterable[Finding] = ()) -> None:
        self.pool, self.schedd, self.faults = pool, schedd, list(faults)
        self.scheduler = scheduler_of(schedd)
        self.slots = pool.slots_of(self.scheduler)
        self.answers: dict[object, object] = {}  # for `fit.shared`

    @cached_property
    def claims(self) -> list[Claim]:
        # The queue knows of a start before the collector does, and of nodes that have ended early.
        running = {name: job for job in self.pool.jobs for name in job.slot_names}
        claims = []
        for slot in self.slots:
            for ad in slot.claims or ((slot.ad,) if slot.name in running else ()):
                job = running.get(ad.string("Name") or "")
                claims.append(Claim(slot, ad, job is None and self._is_idle(ad), job))
        return claims

    def _is_idle(self, ad: Ad) -> bool:
        return (
            ad.string("Activity") == "Idle"
            and ad.string("State") == "Claimed"
            and ad.integer("JobUniverse") in (None, PARALLEL_UNIVERSE)
            and (ad.string("RemoteScheddName") or self.schedd).lower() == self.schedd.lower()
        )

    @cached_property
    def idle(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.idle]

    @cached_property
    def lost(self) -> list[Claim]:
        """The log has the same line for a serial job's idle claim, so the claim must be a parallel one."""
        return [
            claim
            for claim in self.idle
            if claim.name in self.pool.log.lost
            and (
                claim.ad.integer("JobUniverse") == PARALLEL_UNIVERSE
                or claim.ad.string("RemoteUser") == self.scheduler
            )
        ]

    @cached_property
    def empty(self) -> Offers:
        return emptied(self.slots)

    @cached_property
    def now(self) -> Offers:
        lost = {claim.name for claim in self.lost}
        idle = [Offer(c.slot, amounts(c.ad), False, c.ad) for c in self.idle if c.name not in lost]
        taken = {claim.slot for claim in self.claims if not claim.slot.partitionable}
        free = [Offer(slot, slot.free, slot.partitionable) for slot in self.slots if slot not in taken]
        return Offers((*idle, *free))

    @cached_property
    def with_idle_released(self) -> Offers:
        return self._released(self.idle)

    @cached_property
    def with_lost_released(self) -> Offers:
        kept = tuple(offer for offer in self.now.items if offer.claim is not None)
        return Offers(kept + self._released(self.lost).items)

    def _released(self, claims: list[Claim]) -> Offers:
        free = {offer.slot: dict(offer.amounts) for offer in self.now.items if offer.claim is None}
        for claim in claims:
            left = free.setdefault(claim.slot, {})
            for name, amount in amounts(claim.ad).items():
                left[name] = min(left.get(name, 0) + amount, claim.slot.total.get(name, 0))
        return Offers(tuple(Offer(slot, left, slot.partitionable) for slot, left in free.items()))

    @cached_property
    def last_change(self) -> int:
        """When a slot that has room last came free or was reconfigured."""
        ads = (offer.slot.ad if offer.claim is None else offer.claim for offer in self.now.items)
        return max((ad.integer(name) or 0 for ad in ads for name in _CHANGES), default=0)

    def setting(self, name: str) -> str | None:
        config = self.pool.schedd_config(self.schedd)
        return (config.value(f"SCHEDD.{name}") or config.value(name)) if config else None

    @property
    def fifo(self) -> bool:
        return (self.setting("DEDICATED_SCHEDULER_USE_FIFO") or "true").lower() not in ("false", "f", "0")

    @property
    def claim_timeout(self) -> int:
        """Seconds for which an idle claim is kept; 0 is for ever."""
        value = self.setting("UNUSED_CLAIM_TIMEOUT") or ""
        return int(value) if value.isdecimal() else 600
