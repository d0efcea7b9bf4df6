"""The plan for one scheduler's queue, from what its pool shows."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.config.fragment import ADMITS, MAX_CORES, parse_caps
from condor_dedicated.diagnosis.matching.autocluster import (
    AutoCluster,
    AutoClusters,
    matches_ever,
    matches_now,
)
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.matchmaking import Match
from condor_dedicated.diagnosis.matching.packing import Amounts, ResourceRequest
from condor_dedicated.diagnosis.model.capacity import Capacity, Claim, Offer
from condor_dedicated.diagnosis.model.jobs import Job, group_of, time_limit
from condor_dedicated.diagnosis.model.pool import CannotTell
from condor_dedicated.diagnosis.model.site_policy import makes_way
from condor_dedicated.diagnosis.model.slots import Slot, amounts
from condor_dedicated.diagnosis.planning.plan import Start, plan
from condor_dedicated.diagnosis.planning.timeline import UNLIMITED, Need, Room, Running, Waiting, less

EVERYONE = "*"
TO_START = 6  # seconds from free cores to a running job
_SOON = 3  # seconds, for a job that is past its limit, and for cores whose slot the collector lacks
_NOT_ENFORCED = 600  # seconds past its limit, after which a job is taken to have none


def matches_unreserved(match: Match, slot: Slot) -> bool:
    """As `matches_now`, were there no reservation."""
    delayed = any(ADMITS not in clause for clause in match.delays) and (slot.partitionable or not slot.claims)
    return matches_ever(match, slot) and not slot.withdrawn and not delayed


def _caps_in(capacity: Capacity) -> dict[str, int]:
    try:
        return parse_caps((capacity.setting(MAX_CORES) or "").split())
    except ValueError:  # not init's
        return {}


def _caps_of(job: Job, caps: Mapping[str, int]) -> list[tuple[str, int]]:
    """The caps of its user, its accounting group and the groups above that. Names are in lower case."""
    user, parts = (job.owner or "").lower(), (group_of(job.ad) or "").lower().split(".")
    names = [user, *(".".join(parts[: end + 1]) for end in range(len(parts)))]
    found = {user: caps[EVERYONE]} if EVERYONE in caps else {}
    found |= {name: caps[name] for name in names if name in caps}
    return [(name, cap) for name, cap in found.items() if cap]


def usable_by(fit: Fit) -> list[Claim]:
    """The idle claims that the scheduler would give this job."""
    offers = ((claim, Offer(claim.slot, amounts(claim.ad), False)) for claim in fit.capacity.left_over)
    return [claim for claim, offer in offers if any(it.room_in(offer, matches_now) for it in fit.needs)]


class IdleClaimsAre(enum.Enum):
    """What becomes of the dedicated scheduler's idle claims."""

    KEPT = "until UNUSED_CLAIM_TIMEOUT"
    ENDED = "by the planner, where that is safe"
    FREE = "to the one job that is planned for, which may be gathering them"


class Forecast:
    """The starts of `line`, which is in order."""

    def __init__(
        self,
        capacity: Capacity,
        shapes: AutoClusters,
        line: Sequence[Job],
        *,
        backfill: bool,
        idle_claims: IdleClaimsAre,
        slots: Sequence[Slot] | None = None,
    ) -> None:
        self.capacity, self.now, self._caps = capacity, capacity.pool.snapshot.taken, _caps_in(capacity)
        self._shapes, self._idle_claims = shapes, idle_claims
        self.slots = [slot for slot in (capacity.slots if slots is None else slots) if slot.cores]
        self._requests: dict[AutoCluster, list[ResourceRequest | None]] = {}
        self.jobs: dict[Waiting, Job] = {}
        self._first = line[0] if line else None
        self._let_through = next((job for job in line if 0 < job.let_through <= self.now), None)
        rooms, running = self._occupation()
        held = {index for index, slot in enumerate(self.slots) if slot.host in capacity.reserved}
        self.starts = plan(rooms, running, self._waiting(line), self.now, backfill, held)

    @cached_property
    def of(self) -> dict[Job, Start]:
        return {self.jobs[start.job]: start for start in self.starts}

    def fit(self, job: Job) -> Fit:
        return Fit(job, self.capacity, self._shapes)

    def exceeded_caps(self, job: Job) -> list[tuple[str, int, int]]:
        """Each user or group whose cap the job would exceed now, with that cap and the cores in use."""
        caps = ((account, cap, self._used[account]) for account, cap in _caps_of(job, self._caps))
        return [(account, cap, used) for account, cap, used in caps if used + job.cores > cap]

    @cached_property
    def _used(self) -> Counter[str]:
        used = Counter[str]()
        for claim in self.capacity.claims:
            for account, _ in _caps_of(claim.job, self._caps) if claim.job else ():
                used[account] += claim.cores
        return used

    def _waiting(self, line: Sequence[Job]) -> Iterator[Waiting]:
        for job, following in zip_longest(line, line[1:]):
            with suppress(CannotTell):
                shapes = self.fit(job).needs
                needs = [
                    Need(self._requests_of(shape), nodes) for shape, nodes in shapes.items() if nodes > 0
                ]
                needs.sort(key=lambda need: -_cores_a_node(need))
                cores = sum(need.nodes * _cores_a_node(need) for need in needs)
                lasts = TO_START + (time_limit(job.ad) or UNLIMITED) + self._lingering(job, following)
                waiting = Waiting(job.title, needs, cores, lasts, _caps_of(job, self._caps), job.needs_group)
                if needs:
                    self.jobs[waiting] = job
                    yield waiting

    def _lingering(self, job: Job, following: Job | None) -> int:
        """For how long the job's idle claims keep its cores from the next job, which may not fit them."""
        if self._idle_claims is not IdleClaimsAre.KEPT or following is None or not self._is_partitionable:
            return 0
        fits = following.nodes <= job.nodes and following.cores * job.nodes <= job.cores * following.nodes
        return 0 if fits else self.capacity.claim_timeout

    @cached_property
    def _is_partitionable(self) -> bool:
        return any(slot.partitionable for slot in self.slots)

    def _requests_of(self, shape: AutoCluster) -> list[ResourceRequest | None]:
        def request(slot: Slot) -> ResourceRequest | None:
            match = shape.matches[slot.index]
            lacks_devices = match.devices and match.request.lacks(shape.usable(slot, slot.total))
            return match.request if matches_unreserved(match, slot) and not lacks_devices else None

        if shape not in self._requests:
            self._requests[shape] = list(map(request, self.slots))
        return self._requests[shape]

    def _occupation(self) -> tuple[list[Room], list[Running]]:
        claims: dict[Slot, list[Claim]] = {}
        for claim in self.capacity.claims:
            claims.setdefault(claim.slot, []).append(claim)
        rooms, running = [], []
        for index, slot in enumerate(self.slots):
            left = slot.total
            for claim in claims.get(slot, ()):
                taken = amounts(claim.ad) if slot.partitionable else slot.total
                left = less(left, taken)
                running.append(self._running(claim, {index: taken}))
            # The collector hears of a slot and of its parts at different times.
            free = {name: min(amount, left[name]) for name, amount in slot.free.items()}
            if slot.partitionable and "disk" in free:
                free["disk"] = slot.free["disk"]
            if free["cpus"] < left["cpus"]:
                running.append(Running("", self.now + _SOON, {index: less(left, free)}))
            rooms.append(Room(slot.total, free, slot.partitionable, slot.group))
        return rooms, running

    def _running(self, claim: Claim, placement: Mapping[int, Amounts]) -> Running:
        job, ad = claim.job, claim.ad
        if job:
            began = job.ad.integer("JobCurrentStartExecutingDate") if job.has_executed else None
            accounts = [account for account, _ in _caps_of(job, self._caps)]
            end = self._end(job.ad, began or job.ad.integer("ShadowBday"))
            return Running(job.title, end + self._lingering(job, self._first), placement, accounts)
        if self.capacity.is_left_over(claim):
            return Running("an idle claim", self._end_of_idle(claim), placement)
        if ad.string("State") == "Preempting" and ad.string("Activity") != "Retiring":
            return Running("", self.now + _SOON, placement)
        if claim.slot.kind.policy and makes_way(claim.slot) and not claim.parallel:
            return Running("", self.now, placement)
        began = ad.integer("JobStart") if ad.string("Activity") != "Idle" else self.now
        return Running(_name_of(ad, claim.slot), self._end(ad, began), placement)

    def _end_of_idle(self, claim: Claim) -> float:
        if self._idle_claims is IdleClaimsAre.FREE:
            return self.now
        if self._gathered is None:
            is_free = self._idle_claims is IdleClaimsAre.ENDED and self.capacity.can_end(claim)
        else:
            is_free = claim.name in self._gathered
        if is_free or not claim.slot.partitionable:
            return self.now
        since = claim.changed if claim.idle else self.now
        return max(since + (self.capacity.claim_timeout or UNLIMITED), self.now + _SOON)

    @cached_property
    def _gathered(self) -> set[str] | None:
        """The idle claims of a job that has been let through, if one has. No other is ended meanwhile."""
        if self._let_through:
            with suppress(CannotTell):
                return {claim.name for claim in usable_by(self.fit(self._let_through))}
        return None

    def _end(self, ad: Ad, began: int | None) -> float:
        limit = time_limit(ad)
        if limit is None or began is None or self.now > began + limit + _NOT_ENFORCED:
            return UNLIMITED
        return max(began + limit, self.now + _SOON)


def _cores_a_node(need: Need) -> int:
    request = next(filter(None, need.requests), None)
    return int(dict(request.asked).get("cpus", 1)) if request else 1


def _name_of(claim: Ad, slot: Slot) -> str:
    number, user = claim.string("JobId"), (claim.string("RemoteOwner") or "").partition("@")[0]
    job = f"job {number.removesuffix('.0')}" if number else "a job"
    return f"{job}{f' of {user}' if user else ''} on {slot.host}"
