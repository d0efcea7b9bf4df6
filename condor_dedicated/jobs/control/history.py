"""Lists jobs from the queue and the history. It changes nothing."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.names import TAG
from condor_dedicated.condor.queue import PARALLEL_UNIVERSE
from condor_dedicated.condor.records import SWEEP, JobId, JobRecord, Records, by_owner
from condor_dedicated.condor.tools import ToolError, ToolMissing
from condor_dedicated.jobs.control.accounting import job_rows
from condor_dedicated.jobs.control.job import Job, jobs_in
from condor_dedicated.report.history import HistoryRow, JobHistory
from condor_dedicated.workflow import SnapshotSource

_LISTED = f"{TAG} =!= undefined || {SWEEP} =!= undefined || JobUniverse == {PARALLEL_UNIVERSE}"
# condor_history skips other users' ads quickly, but parses each of this user's. So they are read in steps.
_ADS_PER_ROW = (10, 500)


def recent_jobs(source: SnapshotSource, owner: str | None, limit: int) -> JobHistory:
    """Every job of the owner's, or of anyone's, that is in the queue, and the last `limit` that ended."""
    records, gaps = Records(source.tools, source.schedd), dict[str, str]()

    def attempt(what: str, query: Callable[..., list[JobRecord]], *words: str) -> list[JobRecord]:
        try:
            return query(*words)
        except ToolMissing:
            raise
        except ToolError as error:
            gaps[what] = str(error)
            return []

    whose = f"Owner == {quote(owner)} && " if owner else ""
    queued, past = attempt("the queue", records.queued, f"{whose}({_LISTED})"), list[JobRecord]()
    for most in (limit * ads for ads in _ADS_PER_ROW):
        words = (*(by_owner(owner) if owner else ()), "-limit", str(most))
        past = attempt("the history", records.past, *words) or past
        jobs = jobs_in([*queued, *filter(_is_listed, past)], records)
        rows = [row for job in jobs for row in job_rows(job, int(time.time()), in_full=False)]
        ended = sorted((row for row in rows if row.ended), key=lambda row: (row.ended, row.cluster))
        shown = [*ended[-limit:], *(row for row in rows if not row.ended)]
        if len(past) < most or (len(ended) > limit and not any(row.partial for row in shown)):
            break
    return JobHistory(_in_order(shown), len(past) >= most or len(ended) > limit, tuple(gaps.items()))


def named_jobs(source: SnapshotSource, names: Sequence[JobId]) -> JobHistory:
    """Anyone's jobs of any kind, with a row for each task."""
    records, rows = Records(source.tools, source.schedd), dict[tuple[str, int], HistoryRow]()
    for name in names:
        job = Job.find(name, records)
        job.see_all()
        rows |= {(row.id, row.cluster): row for row in job_rows(job, int(time.time()), in_full=True)}
    return JobHistory(_in_order(rows.values()))


def _is_listed(record: JobRecord) -> bool:
    return record.is_ours or record.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


def _in_order(rows: Iterable[HistoryRow]) -> tuple[HistoryRow, ...]:
    return tuple(sorted(rows, key=lambda row: (int(row.id.partition("_")[0]), row.task or 0, row.cluster)))
