"""Jobs that get their slots, fail at once, and go back into the queue."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.diagnosis.checks.registry import Results, check
from condor_dedicated.diagnosis.checks.submit_file import warning
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.util.text import duration


@check("job-keeps-restarting")
def job_keeps_restarting(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        if job.keeps_restarting(pool.snapshot.taken):
            starts, seconds = job.ad.integer("NumShadowStarts"), job.ad.number("RemoteWallClockTime") or 0
            yield warning(
                job,
                "job-keeps-restarting",
                "the job starts, ends within seconds, and is queued again",
                f"{job.title.capitalize()} has started {starts} times, for {duration(seconds)} in all.",
                'Look for "Error from starter" in its log. Often an input or output file is missing.',
            )
