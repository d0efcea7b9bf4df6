"""Lists jobs from the queue and the history. It changes nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import PARALLEL_UNIVERSE
from condor_dedicated.condor.records import LISTED, JobId, JobRecord, Records, by_owner, noting_failure
from condor_dedicated.jobs.control.accounting import job_rows
from condor_dedicated.jobs.control.job import Job, jobs_in
from condor_dedicated.report.history import HistoryRow, JobHistory
from condor_dedicated.workflow import SnapshotSource

# condor_history skips other users' ads quickly, but parses each of this user's. So they are read in steps.
_ADS_PER_ROW = (10, 500)


def recent_jobs(source: SnapshotSource, owner: str | None, limit: int) -> JobHistory:
    """Every job of the owner's, or of anyone's, that is in the queue, and the last `limit` that ended."""
    records, gaps = Records(source.tools, source.schedd), dict[str, str]()
    queued, past = _queued(records, owner, gaps), list[JobRecord]()
    for most in (limit * ads for ads in _ADS_PER_ROW):
        with noting_failure("the history", gaps):
            past = records.past(*(by_owner(owner) if owner else ()), "-limit", str(most)) or past
        ended, others = _rows([*queued, *filter(_is_listed, past)], records)
        shown = [*ended[-limit:], *others]
        if len(past) < most or (len(ended) > limit and not any(row.partial for row in shown)):
            break
    return JobHistory(_in_order(shown), len(past) >= most or len(ended) > limit, tuple(gaps.items()))


def jobs_since(source: SnapshotSource, owner: str | None, since: int, limit: int | None) -> JobHistory:
    """The same for those that ended at `since` or later, which are all listed if there is no `limit`."""
    records, gaps = Records(source.tools, source.schedd), dict[str, str]()
    queued, past = _queued(records, owner, gaps), list[JobRecord]()
    with noting_failure("the history", gaps):
        whose = by_owner(owner) if owner else ()
        past = records.fold_past(lambda found: list(filter(_is_listed, found)), since, *whose)
    ended, others = _rows([*queued, *past], records)
    ended = [row for row in ended if (row.ended or 0) >= since]
    shown = ended[-limit:] if limit else ended
    return JobHistory(_in_order([*shown, *others]), len(shown) < len(ended), tuple(gaps.items()))


def named_jobs(source: SnapshotSource, names: Sequence[JobId]) -> JobHistory:
    """Anyone's jobs of any kind, with a row for each task."""
    records, rows = Records(source.tools, source.schedd), dict[tuple[str, int], HistoryRow]()
    for name in names:
        job = Job.find(name, records)
        job.see_all()
        rows |= {(row.id, row.cluster): row for row in job_rows(job, int(time.time()), in_full=True)}
    return JobHistory(_in_order(rows.values()))


def _queued(records: Records, owner: str | None, gaps: dict[str, str]) -> list[JobRecord]:
    whose = f"Owner == {quote(owner)} && " if owner else ""
    with noting_failure("the queue", gaps):
        return records.queued(f"{whose}({LISTED})")
    return []


def _rows(found: Iterable[JobRecord], records: Records) -> tuple[list[HistoryRow], list[HistoryRow]]:
    """Those that have ended, in that order, and the others."""
    rows = [row for job in jobs_in(found, records) for row in job_rows(job, int(time.time()), in_full=False)]
    ended = sorted((row for row in rows if row.ended), key=lambda row: (row.ended, row.cluster))
    return ended, [row for row in rows if not row.ended]


def _is_listed(record: JobRecord) -> bool:
    return record.is_ours or record.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


def _in_order(rows: Iterable[HistoryRow]) -> tuple[HistoryRow, ...]:
    return tuple(sorted(rows, key=lambda row: (int(row.id.partition("_")[0]), row.task or 0, row.cluster)))
