"""Whether each dedicated scheduler works, what is in its queue, and who has which cores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from condor_dedicated.classads.engine import Engine
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.diagnosis.causes.daemons import negotiator_present
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.cores import Cores, HostCores, cores_by_host, total
from condor_dedicated.diagnosis.model.outages import outages
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.results import JobVerdict, Report, Severity, Verdict
from condor_dedicated.snapshot.model import Snapshot

_STOPS_ALL = (
    *("schedd-cannot-query", "schedd-not-advertised", "negotiation-fails"),
    *("negotiator-constraint", "submitter-ceiling", "max-jobs-running"),
)


class QueueEntry(NamedTuple):
    """A job and its place. `number` counts idle jobs from 1, and is None for a running or held one."""

    job: JobVerdict
    number: int | None


@dataclass(frozen=True)
class SchedulerStatus:
    """One scheduler's state. None is "not known". `why` says what keeps `working` from being true.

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
    queue: tuple[QueueEntry, ...] | None


@dataclass(frozen=True)
class PoolStatus:
    """A pool's state. None is "not known": all but the report, where the pool could not be seen."""

    report: Report
    taken: int | None = None
    schedulers: tuple[SchedulerStatus, ...] = ()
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


def overview(snapshot: Snapshot, engine: Engine | None, report: Report) -> PoolStatus:
    """`report` is the diagnosis of the same snapshot."""
    pool = Pool(snapshot, engine)
    capacities = [Capacity(pool, schedd) for schedd in _schedds(pool, report)]
    negotiator = negotiator_present(pool)
    return PoolStatus(
        report,
        snapshot.taken or None,
        tuple(_scheduler(capacity, report, negotiator) for capacity in capacities),
        negotiator,
        None if snapshot.slots is None else cores_by_host(pool, capacities, outages(pool)),
    )


def _schedds(pool: Pool, report: Report) -> list[str]:
    """The one asked about, or else those with parallel jobs or slots. Other schedds need not be dedicated."""
    named = [schedd_of(row.scheduler) for row in report.slots or () if row.scheduler]
    served = {name.lower() for name in named}
    asked = [pool.schedd] if pool.schedd else [name for name in pool.schedds if name.lower() in served]
    busy = [job.schedd for job in report.jobs if job.schedd]
    return sorted({*asked, *busy} or pool.schedds or named)


def _scheduler(capacity: Capacity, report: Report, negotiator: bool | None) -> SchedulerStatus:
    snapshot, seen = capacity.pool.snapshot, capacity.pool.snapshot.slots is not None
    queue = _queue(capacity, report)
    working, why = _working(capacity, report, negotiator)
    return SchedulerStatus(
        name=capacity.scheduler,
        working=working,
        why=why,
        slots=len(capacity.slots) if seen else None,
        hosts=len(hosts_of(capacity.slots)) if seen else None,
        cores=capacity.cores if seen else None,
        advertised=None if snapshot.submitters is None else bool(capacity.submitter),
        requests=capacity.requests,
        # Where some queue is missing, an empty one may be that one.
        queue=queue if queue or capacity.pool.is_whole("jobs") else None,
    )


def _working(capacity: Capacity, report: Report, negotiator: bool | None) -> tuple[bool | None, str]:
    """A job that is blocked by its own requests says nothing against the scheduler."""
    pool, snapshot = capacity.pool, capacity.pool.snapshot
    if not capacity.slots and pool.lacks_hosts:
        return None, pool.lacks_hosts
    if not capacity.slots:
        if pool.is_whole("slots") and pool.engine is None and any(map(_computes_its_name, pool.slots)):
            return None, "slots compute their DedicatedScheduler, and nothing here can evaluate it"
        if pool.is_whole("slots"):
            return False, "no slot names it" if pool.slots else "the pool has no slot at all"
        if pool.log.found == 0 and pool.log.schedd in (None, capacity.schedd):
            return False, "by its log, no slot names it"
    if negotiator is False:
        return False, "no negotiator is there to match its requests"
    if capacity.lost and any(finding.id == "claims-lost" for finding in report.having(Severity.ERROR)):
        return False, "it holds claims that it has lost track of"
    for job in report.jobs:
        if job.cause in _STOPS_ALL and job.verdict is Verdict.BLOCKED and job.schedd == capacity.schedd:
            return False, job.reason
    if hung := [finding for finding in report.having(Severity.ERROR) if finding.id == "negotiator-missing"]:
        return False, hung[0].summary
    if not capacity.slots:
        return None, "the slots could not be seen"
    if not pool.is_whole("jobs"):
        return None, "the queue could not be seen" + ("" if snapshot.jobs is None else " in full")
    if capacity.schedd not in (*pool.schedds, snapshot.schedd):
        return None, "slots name it, but nothing shows that such a schedd exists"
    if negotiator is None:
        return None, "the negotiator could not be seen"
    for job in report.jobs:
        if job.verdict is Verdict.UNKNOWN and job.schedd == capacity.schedd:
            return None, f"job {job.cluster} cannot be judged"
    return True, ""


def _computes_its_name(slot: Slot) -> bool:
    return slot.scheduler is None and "(" in slot.ad.get("DedicatedScheduler", "")


def _queue(capacity: Capacity, report: Report) -> tuple[QueueEntry, ...]:
    """Running jobs, then the idle ones in the order in which the scheduler takes them, then held ones."""
    order = {job.cluster: n for n, job in enumerate(capacity.pool.jobs) if job.schedd == capacity.schedd}
    jobs = [job for job in report.jobs if job.schedd == capacity.schedd]
    jobs.sort(key=lambda job: order.get(job.cluster, len(order)))
    running = [job for job in jobs if job.verdict is Verdict.RUNNING or job.run_seconds is not None]
    held = [job for job in jobs if job.verdict is Verdict.HELD]
    out_of_line = {job.cluster for job in (*running, *held)}
    idle = [job for job in jobs if job.cluster not in out_of_line]
    return (
        *(QueueEntry(job, None) for job in running),
        *(QueueEntry(job, number) for number, job in enumerate(idle, 1)),
        *(QueueEntry(job, None) for job in held),
    )
