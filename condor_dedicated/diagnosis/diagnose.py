"""The whole diagnosis: verdicts, the pool's own faults, and the checks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Engine
from condor_dedicated.condor.codes import IDLE
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.merge import merge
from condor_dedicated.diagnosis.model.jobs import Job, logged_jobs
from condor_dedicated.diagnosis.model.outages import outages
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import RuleRunner, Stage
from condor_dedicated.diagnosis.results import Detail, Finding, Report, Severity, SlotCount, Verdict
from condor_dedicated.diagnosis.verdicts import Judge
from condor_dedicated.snapshot.model import Gap, Snapshot
from condor_dedicated.util.errors import Problem

_SOURCES = {
    "slots": "condor_status -long",
    "jobs": "condor_q -allusers -long",
    "schedds": "condor_status -schedd -long",
    "negotiators": "condor_status -negotiator -long",
}


def diagnose(
    snapshot: Snapshot,
    engine: Engine | None,
    clusters: Collection[int] = (),
    proposal: Sequence[Ad] = (),
    ignore: Collection[str] = (),
) -> Report:
    """Judge the jobs in `clusters`, or the `proposal` of a job not yet submitted, or else every job.

    With a DAGMan job come those of its nodes that are parallel jobs of the queue.
    """
    pool = Pool(snapshot, engine, proposal)
    queue = pool.jobs if snapshot.jobs is not None else [*logged_jobs(pool.log, pool.schedd), *pool.jobs]
    chosen = [
        job
        for job in queue
        if not (clusters or proposal)
        or job.cluster is None
        or job.cluster in clusters
        or job.ad.integer("DAGManJobId") in clusters
    ]
    others = {n: pool.other_job(n) for n in sorted(set(clusters) - {job.cluster for job in chosen})}
    if (missing := [n for n, job in others.items() if job is None]) and snapshot.jobs is not None:
        raise Problem(
            f"the queue has no parallel job {', '.join(map(str, missing))}, "
            "and no other or ended one is known"
        )

    rules = RuleRunner(snapshot.asked)
    judge = Judge(pool, rules)
    in_front = queue[: queue.index(chosen[-1]) + 1] if chosen else []
    parallel = [job for job in chosen if not job.serial or job.cluster is None]
    chosen = [*chosen, *filter(None, others.values())]
    judged = {job: judge.judge(job) for job in dict.fromkeys([*in_front, *chosen])}
    foretold = judge.with_starts({job: it.verdict for job, it in judged.items()})
    verdicts = [foretold[job] for job in chosen]
    # The dedicated scheduler's faults do not concern a serial job, or one that has ended.
    of_the_pool = not chosen or any(not job.serial for job in parallel)
    advised = parallel if snapshot.jobs is not None or proposal else []
    warnings = rules.findings(Stage.ADVICE, pool, advised) if of_the_pool or advised else []
    platforms = PlatformSlots(pool)
    for job in advised:
        found = rules.findings(Stage.JOB_ADVICE, pool, job, platforms)
        warnings += [replace(finding, clusters=job.clusters) for finding in found]
    by_number = bool(clusters or proposal)
    if not by_number:
        waiting = [it for it in chosen if it.status == IDLE and judged[it].verdict.verdict is Verdict.WAITING]
        warnings += rules.findings(Stage.POOL, pool, outages(pool), waiting)
    causes = {(finding.id, job.cluster) for job in chosen for finding in judged[job].findings}
    findings = [
        *(finding for job in chosen for finding in judged[job].findings),
        *(_pool_faults(pool, judge, parallel) if of_the_pool else ()),
        *sorted((f for f in warnings if (f.id, *f.clusters) not in causes), key=lambda finding: finding.id),
    ]
    doubts = [Gap(job.title, v.reason) for job, v in zip(chosen, verdicts) if v.verdict is Verdict.UNKNOWN]
    seen = pool.has_all_slots and pool.is_whole("jobs")
    return Report(
        jobs=tuple(sorted(verdicts, key=lambda verdict: (verdict.schedd or "", verdict.cluster or 0))),
        findings=tuple(finding for finding in merge(findings) if finding.id not in ignore),
        not_checked=(*snapshot.gaps, *_not_given(pool), *rules.gaps, *doubts),
        slots=None if snapshot.slots is None else _slot_counts(pool),
        conclusive=seen and not doubts and bool(pool.schedds),
        by_number=by_number,
    )


def _pool_faults(pool: Pool, judge: Judge, jobs: Sequence[Job]) -> Iterator[Finding]:
    """What is wrong whether or not a job is waiting on it."""
    for schedd in dict.fromkeys([job.schedd for job in jobs] or [pool.schedd]):
        obstacles, faults = judge.resources(schedd)
        for finding in obstacles:
            # A schedd without parallel jobs need not be the pool's dedicated one.
            harmless = not jobs and any(one.detail is Detail.OTHER_SCHEDD for one in obstacles)
            yield replace(finding, severity=Severity.WARNING) if harmless else finding
        for finding in faults:
            if finding.id == "config-error" and pool.snapshot.slots is None:
                yield replace(finding, severity=Severity.ERROR)
            elif finding.detail is not Detail.OTHER_SCHEDD:
                yield finding
    yield from judge.no_negotiator


def _not_given(pool: Pool) -> Iterator[Gap]:
    snapshot = pool.snapshot
    explained = {gap.what for gap in snapshot.gaps}
    for what, source in _SOURCES.items():
        if getattr(snapshot, what) is None and what not in explained:
            yield Gap(what, f"not among the input; add the output of {source}")
    if pool.lacks_hosts:
        yield Gap("slots", pool.lacks_hosts)
    if snapshot.schedds == () and not pool.schedds:
        yield Gap("the scheduler's name", "the collector knows of no schedd")


def _slot_counts(pool: Pool) -> tuple[SlotCount, ...]:
    return tuple(
        SlotCount(slots[0].scheduler, len(slots), int(sum(slot.total.get("cpus", 0) for slot in slots)))
        for slots in pool.by_scheduler.values()
    )
