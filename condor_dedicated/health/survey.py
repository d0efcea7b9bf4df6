"""Which dedicated hosts can take a node now without an eviction, and how a job asks for one on each."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from condor_dedicated.classads.ad import unquote
from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.codes import PARALLEL_UNIVERSE
from condor_dedicated.condor.config.config_val import NoConnection
from condor_dedicated.condor.names import host_of
from condor_dedicated.condor.tools import ToolError, Tools, ToolTimeout
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters, matches_ever, matches_now
from condor_dedicated.diagnosis.model.capacity import Capacity, Offer, emptied
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, Unavailable, amounts
from condor_dedicated.health.job import one_of
from condor_dedicated.health.search import HostVerdict
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.snapshot.live.daemon_config import daemons_of, view
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.util.errors import Problem

# For the job that is surveyed: a snapshot has only the attributes that something refers to.
SURVEYED = "TARGET.TotalDisk > 0"
# RANK would evict a serial job that has taken the slot since the survey.
_NO_SERIAL_JOB = f"(TARGET.JobUniverse ?: {PARALLEL_UNIVERSE}) == {PARALLEL_UNIVERSE}"
# A node takes over half of a partitionable slot's disk, so that no second node fits there.
_DISK_SHARE = 0.55
_LARGE_PART = 0.1  # of the host's disk, which several such slots may share
_DISK = (
    "request_disk = ifThenElse(TARGET.PartitionableSlot =?= true, "
    f"int(min({{TARGET.TotalSlotDisk, TARGET.TotalDisk}}) * {_DISK_SHARE}), DiskUsage)"
)
_WITHDRAWN = {
    Unavailable.DRAINED: "drained by condor_drain",
    Unavailable.OFFLINE: "offline",
    Unavailable.SHUTTING_DOWN: "shutting down",
}
_CALLS_AT_ONCE, _CALL_SECONDS = 32, 10


class Place(NamedTuple):
    """The slot for a host's node. Of a `partitionable` one it gets a large part, or the idle `claim`."""

    host: str
    slot: str
    partitionable: bool
    claim: str = ""


def placed(spec: JobSpec, places: Collection[Place]) -> JobSpec:
    """The job with one node in each place."""
    there = one_of("Name", (name for place in places for name in (place.slot, place.claim) if name))
    if divided := [place.host for place in places if place.partitionable]:
        is_large = f"TARGET.DynamicSlot =?= true && TARGET.Disk >= TARGET.TotalDisk * {_LARGE_PART}"
        there += f" || ({is_large} && {one_of('Machine', divided)})"
    requirements = (*spec.resources.requirements, there, _NO_SERIAL_JOB)
    return spec.updated(nodes=len(places), requirements=requirements, submit_lines=(_DISK,))


class Survey:
    """The scheduler's hosts, for the pool's proposed job of one node. Each has `places` or is `left_out`."""

    def __init__(self, pool: Pool) -> None:
        if pool.snapshot.slots is None or pool.snapshot.jobs is None or pool.schedd is None:
            raise Problem("; ".join(f"{gap.what}: {gap.why}" for gap in pool.snapshot.gaps) or "no schedd")
        self._pool, self._capacity = pool, Capacity(pool, pool.schedd)
        job = next(job for job in pool.jobs if job.cluster is None)
        self._node = AutoClusters(pool).of(job, job.ad)
        self._slots: dict[str, list[Slot]] = {}
        for slot in self._capacity.slots:
            self._slots.setdefault(slot.host, []).append(slot)
        self.places: dict[str, list[Place]] = {}  # the best first
        # Where a small idle claim is used, its partitionable slot must have no room for a second node.
        for offer in sorted(filter(self._has_room, self._offers()), key=lambda offer: not offer.divisible):
            self.places.setdefault(offer.slot.host, []).append(_place(offer))
        self._idle = {claim.slot.host for claim in self._capacity.idle}
        self.left_out = {host: self._why_not(host) for host in self._slots if host not in self.places}
        self.running = {job.cluster for job in pool.jobs if job.slot_names}
        # The event log and the launcher know a host by the end of its slot's name.
        self.machines = {host_of(slot.name).lower(): slot.host for slot in self._capacity.slots}

    def still_has(self, place: Place) -> bool:
        """Its slot will do too, if the idle claim has been given back."""
        places = self.places.get(place.host, ())
        return place in places or place._replace(claim="") in places

    def is_claimed(self, host: str) -> bool:
        """Whether the scheduler holds a slot there, and runs nothing in it."""
        return host in self._idle

    def silent(self, hosts: Collection[str]) -> set[str]:
        """The hosts whose startd gives this host no answer. A refusal is an answer."""

        def is_silent(host: str) -> bool:
            first_slot = [slot.ad for slot in self._slots.get(host, [])[:1]]
            try:
                for startd in daemons_of(first_slot, Origin.STARTD, ()):
                    view(Tools(None, _CALL_SECONDS), startd)
            except ToolError as error:
                return isinstance(error, (ToolTimeout, NoConnection))
            return False

        with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
            return {host for host, silent in zip(hosts, threads.map(is_silent, hosts)) if silent}

    def _offers(self) -> list[Offer]:
        """For some seconds the collector still shows a parallel job that has ended."""
        ended = [
            Offer(claim.slot, amounts(claim.ad), False, claim.ad)
            for claim in self._capacity.claims
            if claim.parallel and not (claim.idle or claim.job) and claim.ad.string("State") == "Claimed"
        ]
        return [*ended, *self._capacity.now.items]

    def _has_room(self, offer: Offer) -> bool:
        if offer.divisible and offer.amounts.get("disk", 0) < offer.slot.total.get("disk", 0) * _DISK_SHARE:
            return False
        return bool(self._node.room_in(offer, matches_now))

    def _why_not(self, host: str) -> HostVerdict:
        """By the slot that comes nearest to taking the node."""
        slots = self._slots[host]
        if reason := slots[0].kind.drained:
            return HostVerdict(None, f"drained: {reason}")
        fitting = [it.slot for it in emptied(slots).items if self._node.room_in(it, matches_ever)]
        slot = next((slot for slot in fitting if not slot.withdrawn), slots[0])
        match, ad = self._node.matches[slot.index], slot.ad
        if any({"opsys", "arch"} & references(clause) for clause in match.job_refuses):
            return HostVerdict(None, f"of another platform: {ad.string('OpSys')} on {ad.string('Arch')}")
        if match.job_refuses:
            return HostVerdict(None, f"it does not meet {match.job_refuses[0]}")
        if slot.unavailable is Unavailable.BROKEN:
            return HostVerdict(False, f"its slot is broken: {unquote(ad['Requirements'])}")
        if slot.unavailable in _WITHDRAWN:
            return HostVerdict(None, _WITHDRAWN[slot.unavailable])
        if match.slot_refuses or (match.delays and not slot.claims):
            return HostVerdict(None, f"it refuses the job by {(match.slot_refuses or match.delays)[0]}")
        if not fitting:
            return HostVerdict(None, "no slot there has the memory and disk for the test")
        if self.is_claimed(host):
            return HostVerdict(None, "held by idle claims that are too small")
        return HostVerdict(None, "busy with other jobs")


def _place(offer: Offer) -> Place:
    slot, claim = offer.slot, offer.claim
    place = Place(slot.host, slot.name, slot.partitionable)
    if claim is None or not slot.partitionable:
        return place
    is_large = offer.amounts.get("disk", 0) >= (claim.number("TotalDisk") or 0) * _LARGE_PART
    return place if is_large else place._replace(claim=claim.string("Name") or "")
