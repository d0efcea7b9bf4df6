"""One scheduler's slots: who holds them, and the room in them now and when empty."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, TypeVar, cast

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import PARALLEL_UNIVERSE
from condor_dedicated.condor.config.fragment import LETS_GO
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.diagnosis.matching.packing import Amounts
from condor_dedicated.diagnosis.model.hosts import value_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.nodes import account
from condor_dedicated.diagnosis.model.pool import NO_AD, Pool
from condor_dedicated.diagnosis.model.slots import Slot, amounts
from condor_dedicated.diagnosis.model.timers import Timers
from condor_dedicated.diagnosis.results import Finding, Node

_CHANGES = (
    *("enteredcurrentactivity", "daemonlastreconfigtime", "numdynamicslotstime"),
    *("recentclaimrequests", "recentactivationrequests"),
)
_FEW = 2
_BRIEFLY = 5  # seconds
_T = TypeVar("_T")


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
    def cores(self) -> int:
        return self.ad.integer("Cpus") or 0

    @property
    def changed(self) -> int:
        return self.ad.integer("EnteredCurrentActivity") or 0

    @property
    def parallel(self) -> bool:
        return self.idle or self.job is not None or self.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


class Offer(NamedTuple):
    """Somewhere that nodes can go: a slot, what is left of one, or an idle claim."""

    slot: Slot
    amounts: Amounts
    divisible: bool
    claim: Ad | None = None

    @property
    def free_since(self) -> int:
        """When it last gained room, or was reconfigured."""
        entered, reconfigured, divided, claims, starts = (
            int(n or 0) for n in (self.claim or self.slot.ad).numbers(_CHANGES)
        )
        if self.claim is None and claims - starts > max(_FEW, len(self.slot.parts)):
            return reconfigured  # its other changes come from claims that lead to no job
        grew = self.divisible and all(
            (part.integer("EnteredCurrentState") or 0) < divided for part in self.slot.parts
        )
        return max(entered, reconfigured, divided if grew else 0)


class OfferKind(NamedTuple):
    """Offers of one size but for disk, in slots of one scheduler, group and state, by rising disk."""

    disks: tuple[float, ...]  # for each core
    indexes: tuple[int, ...]  # of their slots
    offers: tuple[Offer, ...]


@dataclass(frozen=True, eq=False)
class Offers:
    """A set of offers. It compares by identity, so that it can be a key of caches."""

    items: tuple[Offer, ...]

    @cached_property
    def kinds(self) -> list[OfferKind]:
        kinds: defaultdict[object, list[tuple[float, int, Offer]]] = defaultdict(list)
        for offer in self.items:
            slot, amounts, divisible, claim = offer
            rest = dict(amounts)
            disk = rest.pop("disk", 0) / max(rest.get("cpus", 0), 1)
            limits = None if claim is None else claim.get("ConcurrencyLimits", "")
            state = slot.scheduler, slot.group, slot.unavailable, slot.partitionable or not slot.claims
            kinds[state, divisible, limits, tuple(rest.items())].append((disk, slot.index, offer))
        return [OfferKind(*zip(*sorted(rows, key=itemgetter(0)))) for rows in kinds.values()]

    def without(self, slots: Collection[Slot]) -> Offers:
        return Offers(tuple(offer for offer in self.items if offer.slot not in slots))


def emptied(slots: Iterable[Slot]) -> Offers:
    return Offers(tuple(Offer(slot, slot.total, slot.partitionable) for slot in slots))


def ad_named(ads: Iterable[Ad] | None, name: str) -> Ad:
    """An empty ad where none has that name."""
    return next((ad for ad in ads or () if ad.string("Name") == name), NO_AD)


class Capacity:
    """One scheduler's slots, or for a `serial` job all. `faults` of hosts may have cost it some."""

    def __init__(self, pool: Pool, schedd: str, faults: Iterable[Finding] = (), serial: bool = False) -> None:
        self.pool, self.schedd, self.faults = pool, schedd, list(faults)
        self.scheduler = scheduler_of(schedd)
        self.slots, self._serial = pool.slots if serial else pool.slots_of(self.scheduler), serial
        self.config = pool.schedd_config(schedd)
        self.schedd_ad = ad_named(pool.snapshot.schedds, schedd)
        self.schedd_started = self.schedd_ad.integer("DaemonStartTime") or 0
        self.submitter = ad_named(pool.snapshot.submitters, self.scheduler)
        self.requests = self.submitter.integer("IdleJobs")  # the slots that it asks the negotiator for
        self.timers = Timers(pool, schedd, self.schedd_ad, self.submitter)
        self._answers: dict[Hashable, object] = {}

    def once(self, key: Hashable, work: Callable[[], _T]) -> _T:
        if key not in self._answers:
            self._answers[key] = work()
        return cast(_T, self._answers[key])

    @cached_property
    def claims(self) -> list[Claim]:
        # The queue knows of a start before the collector does, and of nodes that have ended early.
        running = {name: job for job in self.pool.jobs for name in job.slot_names}
        claims = []
        for slot in self.slots:
            for ad in slot.claims or ((slot.ad,) if slot.name in running else ()):
                job = running.get(ad.string("Name") or "")
                claims.append(Claim(slot, ad, job is None and not self._serial and self._is_idle(ad), job))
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
    def forgotten(self) -> list[Claim]:
        """A schedd knows no idle claim from before its start."""
        return [claim for claim in self.idle if 0 < claim.changed < self.schedd_started]

    @cached_property
    def lost(self) -> list[Claim]:
        """Idle claims that the schedd has lost track of. SchedLog says the same of harmless serial ones."""
        return self.forgotten or [
            it for it in self.idle if it.name in self.pool.log.lost and self._is_its_own(it.ad)
        ]

    def _is_its_own(self, claim: Ad) -> bool:
        """Once its job has ended, only the rank that init's policy gives shows a claim to be parallel."""
        return (
            claim.integer("JobUniverse") == PARALLEL_UNIVERSE
            or claim.string("RemoteUser") == self.scheduler
            or (claim.number("CurrentRank") or 0) >= 9.0e9
        )

    def is_left_over(self, claim: Claim) -> bool:
        """Whether the scheduler holds it for no job of the queue. A serial claim is seldom idle for long."""
        stays_idle = claim.idle and self.pool.snapshot.taken - claim.changed > _BRIEFLY
        return claim.job is None and (
            self._is_its_own(claim.ad) or (stays_idle and not claim.slot.kind.policy)
        )

    @cached_property
    def left_over(self) -> list[Claim]:
        return list(filter(self.is_left_over, self.claims))

    def can_end(self, claim: Claim) -> bool:
        """Whether its startd can end it, and no parallel job can end there at that moment.

        The startd and the schedd would then each wait 20 s for the other.
        """
        busy = self.once("with parallel jobs", lambda: {it.slot.host for it in self.claims if it.job})
        return LETS_GO in claim.slot.kind.start and claim.slot.host not in busy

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
    def claimed(self) -> Offers:
        """The idle claims alone, for which no negotiator is needed."""
        return Offers(tuple(offer for offer in self.now.items if offer.claim is not None))

    @cached_property
    def with_idle_released(self) -> Offers:
        return self._released(self.idle)

    @cached_property
    def with_lost_released(self) -> Offers:
        return Offers(self.claimed.items + self._released(self.lost).items)

    def _released(self, claims: list[Claim]) -> Offers:
        free = {offer.slot: dict(offer.amounts) for offer in self.now.items if offer.claim is None}
        for claim in claims:
            left = free.setdefault(claim.slot, {})
            for name, amount in amounts(claim.ad).items():
                left[name] = min(left.get(name, 0) + amount, claim.slot.total.get(name, 0))
        return Offers(tuple(Offer(slot, left, slot.partitionable) for slot, left in free.items()))

    @property
    def cores(self) -> int:
        return sum(slot.cores for slot in self.slots)

    @cached_property
    def reserved(self) -> dict[str, int]:
        """The hosts that `reserve` holds, each with its job."""
        now = self.pool.snapshot.taken
        return {
            slot.host: cluster
            for slot in self.slots
            if (cluster := slot.kind.reserved_for)
            and ((slot.ad.integer("DedicatedReservedUntil") or now + 1) > now or slot.ad.boolean("Draining"))
        }

    def nodes(self, job: Job) -> list[Node]:
        return self.once((account, job), lambda: account(self.pool, job))

    def is_reconnecting(self, job: Job) -> bool:
        """Whether the schedd has restarted since the job began."""
        began = job.ad.integer("JobCurrentStartDate") or job.ad.integer("ShadowBday") or 0
        return began < self.schedd_started

    def unchanged_since(self, then: int) -> Offers:
        """What is free now, and has neither come free nor been reconfigured since."""
        return self.once(then, lambda: Offers(tuple(it for it in self.now.items if it.free_since <= then)))

    @cached_property
    def consuming(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.consumption]

    def setting(self, name: str) -> str | None:
        return value_of(self.config, "SCHEDD", name) or None

    def flag(self, name: str, default: bool) -> bool:
        return (self.setting(name) or str(default)).lower() not in ("false", "f", "0", "no")

    @property
    def fifo(self) -> bool:
        return self.flag("DEDICATED_SCHEDULER_USE_FIFO", True)

    @property
    def claim_timeout(self) -> int:
        """Seconds for which an idle claim is kept; 0 is for ever."""
        value = self.setting("UNUSED_CLAIM_TIMEOUT") or ""
        return int(value) if value.isdecimal() else 600
