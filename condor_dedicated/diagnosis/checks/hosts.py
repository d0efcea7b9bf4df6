"""What an administrator wants to know of the pool, though no job need be the worse for it yet."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.lost_hosts import evidence_of, reasons_of, remedy, what_happened
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.cores import IDLE_USES, cores_by_host, total
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.outages import Outage, Why
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, warning
from condor_dedicated.util.text import count, duration, host_ranges, listing

_LONG_WAIT = 600


def _about(pool: Pool, lost: Sequence[Outage]) -> Finding:
    summary = f"dedicated hosts are out of use: {what_happened(lost)}"
    return warning(summary, evidence_of(lost), remedy(pool, lost), [outage.host for outage in lost])


@rule("host-missing", Stage.POOL)
def host_missing(pool: Pool, lost: Sequence[Outage], waiting: Sequence[Job]) -> Results:
    """A startd that is down beside its master has a finding of its own."""
    if missing := [it for it in lost if it.dedicated and it.why not in (Why.BROKEN, Why.STARTD_DOWN)]:
        yield _about(pool, missing)


@rule("host-broken", Stage.POOL)
def host_broken(pool: Pool, lost: Sequence[Outage], waiting: Sequence[Job]) -> Results:
    if broken := [outage for outage in lost if outage.why is Why.BROKEN]:
        yield _about(pool, broken)


@rule("host-drained", Stage.POOL)
def host_drained(pool: Pool, lost: Sequence[Outage], waiting: Sequence[Job]) -> Results:
    if reasons := {slot.host: slot.kind.drained for slot in pool.slots if slot.kind.drained}:
        advice = "Once the work on them is done, open them again."
        yield warning(
            "hosts are drained",
            reasons_of(reasons),
            Fix(advice, fixes.undrain(pool, reasons)),
            sorted(reasons),
        )


@rule("cores-idle", Stage.POOL)
def cores_idle(pool: Pool, lost: Sequence[Outage], waiting: Sequence[Job]) -> Results:
    """A wide job always leaves some cores idle as it gathers them. Most of them, for long, is a waste."""
    now = pool.snapshot.taken
    for schedd in dict.fromkeys(job.schedd for job in waiting if job.schedd):
        capacity, jobs = Capacity(pool, schedd), [job for job in waiting if job.schedd == schedd]
        longest = now - min(job.entered or now for job in jobs)
        reserved = capacity.reserved
        if not reserved and longest < _LONG_WAIT:
            continue
        cores = total(cores_by_host(pool, [capacity]))
        idle, whole = sum(cores[use] for use in IDLE_USES), capacity.cores
        if 2 * idle > whole:
            evidence = [
                f"{idle} of {count(whole, 'core')} run no job. The first job has waited {duration(longest)}."
            ]
            advice = "condor-dedicated doctor JOB says what each waits for."
            if reserved:
                evidence.append(
                    f"A reservation keeps {host_ranges(reserved)} for job {listing(set(reserved.values()))}."
                )
                advice += (
                    " To let other jobs have the cores meanwhile: condor-dedicated reserve JOB --cancel."
                )
            clusters = sum((job.clusters for job in jobs), ())
            yield warning(
                "most dedicated cores stand idle while jobs wait", evidence, Fix(advice), (), clusters
            )
