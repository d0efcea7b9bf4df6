"""Whether each dedicated scheduler works, what is in its queue, and who has which cores."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from condor_dedicated.classads.engine import Engine
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.diagnosis.causes.daemons import negotiator_present
from condor_dedicated.diagnosis.model.capacity import Claim, Estate
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.results import JobVerdict, Report, Severity, Verdict
from condor_dedicated.snapshot.model import Snapshot


class Use(str, enum.Enum):
    PARALLEL = "parallel"
    SERIAL = "serial"
    CLAIMED_IDLE = "claimed_idle"
    FREE = "free"
    UNAVAILABLE = "unavailable"  # drained, offline or in the Owner state
    NOT_DEDICATED = "not_dedicated"  # to any of the schedulers in the overview


Cores = Mapping[Use, int]


class HostCores(NamedTuple):
    name: str
    cores: Cores


class Place(NamedTuple):
    """`number` counts from 1 along the line of idle jobs, and is None for a running or held one."""

    job: JobVerdict
    number: int | None


@dataclass(frozen=True)
class Scheduler:
    """None is "not known". `why` says what keeps `working` from being true.

    `advertised` is whether the collector has the submitter ad by which the negotiator learns of it, and
    `requests` is how many slots that ad asks for.
    """

    name: str
    working: bool | None
    why: str
    slots: int | None
    hosts: int | None
    cores: int | None
    advertised: bool | None
    requests: int | None
    queue: tuple[Place, ...] | None


@dataclass(frozen=True)
class Overview:
    """None is "not known". With the report alone, it is the overview of a pool that could not be seen."""

    report: Report
    taken: int | None = None
    schedulers: tuple[Scheduler, ...] = ()
    negotiator: bool | None = None
    hosts: tuple[HostCores, ...] | None = None

    @property
    def cores(self) -> Cores | None:
        return None if self.hosts is None else total(self.hosts)

    @property
    def working(self) -> bool | None:
        answers = {scheduler.working for scheduler in self.schedulers} or {None}
        return False if False in answers else None if None in answers else True

    @property
    def exit_status(self) -> int:
        return {True: 0, False: 2, None: 3}[self.working]


def total(hosts: Sequence[HostCores]) -> Cores:
    return {use: sum(host.cores[use] for host in hosts) for use in Use}


def overview(snapshot: Snapshot, engine: Engine | None, report: Report) -> Overview:
    """`report` is the diagnosis of the same snapshot."""
    pool = Pool(snapshot, engine)
    estates = [Estate(pool, schedd) for schedd in _schedds(pool, report)]
    negotiator = negotiator_present(pool)
    return Overview(
        report,
        snapshot.taken or None,
        tuple(_scheduler(estate, report, negotiator) for estate in estates),
        negotiator,
        None if snapshot.slots is None else _hosts(pool, estates),
    )


def _schedds(pool: Pool, report: Report) -> list[str]:
    """The one asked about, or else those with parallel jobs or slots. Other schedds need not be dedicated."""
    named = [schedd_of(row.scheduler) for row in report.slots or () if row.scheduler]
    served = {name.lower() for name in named}
    asked = [pool.schedd] if pool.schedd else [name for name in pool.schedds if name.lower() in served]
    busy = [job.schedd for job in report.jobs if job.schedd]
    return sorted({*asked, *busy} or pool.schedds or named)


def _scheduler(estate: Estate, report: Report, negotiator: bool | None) -> Scheduler:
    snapshot, seen = estate.pool.snapshot, estate.pool.snapshot.slots is not None
    ads = [ad for ad in snapshot.submitters or () if ad.string("Name") == estate.scheduler]
    queue = _queue(estate, report)
    working, why = _working(estate, report, negotiator)
    return Scheduler(
        name=estate.scheduler,
        working=working,
        why=why,
        slots=len(estate.slots) if seen else None,
        hosts=len(hosts_of(estate.slots)) if seen else None,
        cores=sum(map(_size, estate.slots)) if seen else None,
        advertised=None if snapshot.submitters is None else bool(ads),
        requests=ads[0].integer("IdleJobs") if ads else None,
        # Where some queue is missing, an empty one may be that one.
        queue=queue if queue or _whole(snapshot, "jobs") else None,
    )


def _whole(snapshot: Snapshot, what: str) -> bool:
    return getattr(snapshot, what) is not None and what not in snapshot.partial


def _working(estate: Estate, report: Report, negotiator: bool | None) -> tuple[bool | None, str]:
    """A job that is blocked by its own requests says nothing against the scheduler."""
    pool, snapshot = estate.pool, estate.pool.snapshot
    if not estate.slots:
        if _whole(snapshot, "slots") and pool.engine is None and any(map(_computes_its_name, pool.slots)):
            return None, "slots compute their DedicatedScheduler, and nothing here can evaluate it"
        if _whole(snapshot, "slots"):
            return False, "no slot names it" if pool.slots else "the pool has no slot at all"
        if pool.log.found == 0 and pool.log.schedd in (None, estate.schedd):
            return False, "by its log, no slot names it"
    if negotiator is False:
        return False, "no negotiator is there to match its requests"
    if estate.lost and any(finding.id == "claims-lost" for finding in report.having(Severity.ERROR)):
        return False, "it holds claims that it has lost track of"
    if not estate.slots:
        return None, "the slots could not be seen"
    if not _whole(snapshot, "jobs"):
        return None, "the queue could not be seen" + ("" if snapshot.jobs is None else " in full")
    if estate.schedd not in (*pool.schedds, snapshot.schedd):
        return None, "slots name it, but nothing shows that such a schedd exists"
    if negotiator is None:
        return None, "the negotiator could not be seen"
    for job in report.jobs:
        if job.verdict is Verdict.UNKNOWN and job.schedd == estate.schedd:
            return None, f"job {job.cluster} cannot be judged"
    return True, ""


def _computes_its_name(slot: Slot) -> bool:
    return slot.scheduler is None and "(" in slot.ad.get("DedicatedScheduler", "")


def _queue(estate: Estate, report: Report) -> tuple[Place, ...]:
    """Running jobs, then the idle ones in the order in which the scheduler takes them, then held ones."""
    order = {job.cluster: n for n, job in enumerate(estate.pool.jobs) if job.schedd == estate.schedd}
    jobs = [job for job in report.jobs if job.schedd == estate.schedd]
    jobs.sort(key=lambda job: order.get(job.cluster, len(order)))
    idle = [job for job in jobs if job.verdict not in (Verdict.RUNNING, Verdict.HELD)]
    return (
        *(Place(job, None) for job in jobs if job.verdict is Verdict.RUNNING),
        *(Place(job, number) for number, job in enumerate(idle, 1)),
        *(Place(job, None) for job in jobs if job.verdict is Verdict.HELD),
    )


def _hosts(pool: Pool, estates: Sequence[Estate]) -> tuple[HostCores, ...]:
    claims: dict[Slot, list[Claim]] = {slot: [] for estate in estates for slot in estate.slots}
    for estate in estates:
        for claim in estate.claims:
            claims[claim.slot].append(claim)
    hosts = []
    for host in pool.hosts.values():
        cores: Counter[Use] = Counter()
        for slot in host.slots:
            cores.update(_uses(slot, claims[slot]) if slot in claims else {Use.NOT_DEDICATED: _size(slot)})
        if host.slots:
            hosts.append(HostCores(host.name, {use: cores[use] for use in Use}))
    return tuple(sorted(hosts, key=lambda host: _as_people_sort(host.name)))


def _size(slot: Slot) -> int:
    return max(int(slot.total.get("cpus", 0)), 0)


def _uses(slot: Slot, claims: Iterable[Claim]) -> Cores:
    """Adds up to the slot's size, though the collector hears of a slot and its parts at different times."""
    cores: Counter[Use] = Counter()
    left = _size(slot)
    wanted = [(_use(claim), claim.ad.integer("Cpus") or 0) for claim in claims]
    wanted.append((Use.UNAVAILABLE if slot.absence else Use.FREE, int(slot.free.get("cpus", 0))))
    for use, number in sorted(wanted, key=lambda pair: list(Use).index(pair[0])):
        taken = min(max(number, 0), left)
        cores[use] += taken
        left -= taken
    cores[Use.CLAIMED_IDLE] += left  # carved off for a dynamic slot that has no ad yet
    return cores


def _use(claim: Claim) -> Use:
    if claim.job is None and claim.ad.string("Activity") == "Idle":
        return Use.CLAIMED_IDLE
    return Use.PARALLEL if claim.parallel else Use.SERIAL


def _as_people_sort(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.lower())
