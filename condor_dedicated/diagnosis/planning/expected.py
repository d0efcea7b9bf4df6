"""The line as the planner and the scheduler each take it, and the starts that doctor and status foretell."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job, is_forgotten
from condor_dedicated.diagnosis.planning.forecast import TO_START, Forecast, IdleClaimsAre
from condor_dedicated.diagnosis.planning.timeline import UNLIMITED
from condor_dedicated.diagnosis.results import JobVerdict, Verdict

SET_ASIDE_SECONDS = 300  # for which a job is left out of the plan, if it did not start when let through


def planners_line(jobs: Sequence[Job], now: float, first: Collection[int | None]) -> list[Job]:
    """The waiting `jobs`, with those in `first` in front.

    A user whose job has just failed to start goes last, or a few such jobs would keep the gate to themselves.
    """
    failing = {job.owner for job in jobs if job.is_set_aside(now - SET_ASIDE_SECONDS)}

    def place(job: Job) -> tuple[bool, ...]:
        is_failing = job.owner in failing
        return job.cluster not in first, is_failing, is_failing and job.is_set_aside(0)

    return sorted((job for job in jobs if not job.is_set_aside(now)), key=place)


def planners_forecast(capacity: Capacity, shapes: AutoClusters) -> Forecast | None:
    """The plan as the planner makes it, or None where it holds no job back."""
    now, schedd = capacity.pool.snapshot.taken, capacity.schedd_ad
    jobs = [job for job in capacity.pool.jobs if job.schedd == capacity.schedd and job.waits]
    if not any(job.is_gated(now) for job in jobs):
        return None
    first = {job.cluster for job in jobs if job.cluster and not job.is_gated(now)}
    by_hand = (slot.host for slot in capacity.slots if slot.ad.boolean("DedicatedReservedByHand"))
    first |= {capacity.reserved[host] for host in by_hand if host in capacity.reserved}
    line = planners_line([job for job in jobs if not is_forgotten(job, schedd)], now, first)
    return Forecast(capacity, shapes, line, backfill=True, idle_claims=IdleClaimsAre.ENDED)


def schedulers_forecast(
    capacity: Capacity, shapes: AutoClusters, verdicts: Mapping[Job, JobVerdict]
) -> Forecast:
    """What the dedicated scheduler does by itself, unless a serial job takes the cores first."""
    line = [
        job
        for kind in (Verdict.STARTING, Verdict.WAITING)
        for job, verdict in verdicts.items()
        if verdict.verdict is kind and job.waits
    ]
    return Forecast(capacity, shapes, line, backfill=not capacity.fifo, idle_claims=IdleClaimsAre.KEPT)


def with_start(verdict: JobVerdict, job: Job, forecast: Forecast | None, now: int) -> JobVerdict:
    start = forecast.of.get(job) if forecast and verdict.verdict is Verdict.WAITING else None
    if verdict.verdict is Verdict.STARTING and job.waits:
        return replace(verdict, expected_start=now + TO_START)
    if start and start.time >= UNLIMITED:
        return replace(verdict, start_unknown_because=f"{start.unknown_by} has no known time limit")
    if start and (start.time > now or job.is_gated(now)):  # else it waits for something that no plan knows
        expected = int(start.time) + TO_START
        return replace(verdict, expected_start=expected, starts_in=expected - now)
    return verdict
