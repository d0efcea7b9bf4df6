"""The starts that doctor and status foretell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job, is_forgotten
from condor_dedicated.diagnosis.model.pool import NO_AD
from condor_dedicated.diagnosis.planning.forecast import TO_START, Forecast
from condor_dedicated.diagnosis.planning.timeline import UNLIMITED
from condor_dedicated.diagnosis.results import JobVerdict, Verdict

_BY_HAND = "DedicatedReservedByHand"


def planners_forecast(capacity: Capacity, shapes: AutoClusters) -> Forecast | None:
    """The plan as the planner makes it, or None where it holds no job back."""
    now = capacity.pool.snapshot.taken
    line = [job for job in capacity.pool.jobs if job.schedd == capacity.schedd and job.waits]
    if not any(job.is_gated(now) for job in line):
        return None
    line = [
        it for it in line if not it.is_set_aside(now) and not is_forgotten(it, capacity.schedd_ad or NO_AD)
    ]
    by_hand = {it.ad.integer("DedicatedReservedFor") for it in capacity.slots if it.ad.boolean(_BY_HAND)}
    line.sort(
        key=lambda job: (job.is_gated(now) or not job.cluster, not job.cluster or job.cluster not in by_hand)
    )
    return Forecast(capacity, shapes, line, backfill=True, ends_claims=True)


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
    return Forecast(capacity, shapes, line, backfill=not capacity.fifo, ends_claims=False)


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
