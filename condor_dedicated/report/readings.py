"""The numbers that both monitoring formats give. What is not known is None, and never 0."""

from __future__ import annotations

from collections.abc import Mapping

from condor_dedicated.diagnosis.results import IN_THE_QUEUE, Verdict
from condor_dedicated.diagnosis.status import PoolStatus


def slots_by_name(overview: PoolStatus) -> Mapping[str, int] | None:
    """By the scheduler that they name. Its name is no key, since a mistake can give each host its own."""
    if overview.report.slots is None:
        return None
    ours = {scheduler.name.lower() for scheduler in overview.schedulers}
    slots = dict.fromkeys(("this", "other", "none"), 0)
    for row in overview.report.slots:
        whose = "none" if row.scheduler is None else "this" if row.scheduler.lower() in ours else "other"
        slots[whose] += row.slots
    return slots


def jobs_by_verdict(overview: PoolStatus) -> Mapping[Verdict, int] | None:
    jobs = overview.report.jobs
    if not jobs and all(scheduler.queue is None for scheduler in overview.schedulers):
        return None
    return {verdict: sum(job.verdict is verdict for job in jobs) for verdict in IN_THE_QUEUE}


def oldest_wait(overview: PoolStatus) -> int | None:
    if jobs_by_verdict(overview) is None:
        return None
    return max((job.idle_seconds or 0 for job in overview.report.jobs), default=0)
