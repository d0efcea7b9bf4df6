"""Lists jobs from the queue and the history. It changes nothing."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import PARALLEL_UNIVERSE, TAG
from condor_dedicated.condor.records import SWEEP, JobId, JobRecord, Records, by_owner
from condor_dedicated.condor.tools import ToolError, ToolMissing
from condor_dedicated.jobs.control.accounting import row_of, sweep_row, with_states
from condor_dedicated.jobs.model.sweep_folder import SweepFolder
from condor_dedicated.report.history import HistoryRow, JobHistory, JobState
from condor_dedicated.sweep.states import ENDED, SubmissionLog, TaskState
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import SnapshotSource

_LISTED = f"{TAG} =!= undefined || {SWEEP} =!= undefined || JobUniverse == {PARALLEL_UNIVERSE}"
# condor_history skips other users' ads quickly, but parses each of this user's. So they are read in steps.
_ADS_PER_ROW = (10, 500)
_OF_TASK = {TaskState.SUCCEEDED: JobState.COMPLETED}  # the other words are the same
_NOT_SEEN_TO_END = (JobState.IDLE, JobState.RUNNING, JobState.HELD, JobState.UNKNOWN)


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
        rows = _rows([*queued, *filter(_is_listed, past)], whole_sweeps=True)
        ended = sorted((row for row in rows if row.ended), key=lambda row: (row.ended, row.cluster))
        shown = [*ended[-limit:], *(row for row in rows if not row.ended)]
        if len(past) < most or (len(ended) > limit and not any(row.partial for row in shown)):
            break
    shown = [_by_its_log(row) if row.partial else row for row in shown]
    return JobHistory(_in_order(shown), len(past) >= most or len(ended) > limit, tuple(gaps.items()))


def named_jobs(source: SnapshotSource, names: Sequence[JobId]) -> JobHistory:
    """Anyone's jobs of any kind. An array or a sweep has a row for each task."""
    records, rows = Records(source.tools, source.schedd), list[HistoryRow]()
    for name in names:
        job = records.find(name.cluster)
        found = _rows(_with_tasks(job, records), whole_sweeps=False)
        found = [row for row in found if name.settled(job).task in (None, row.task)]
        rows += found
        if not found:
            raise Problem(f"there is no task {name} in the queue or the history")
    return JobHistory(_in_order({(row.id, row.cluster): row for row in rows}.values()))


def _with_tasks(job: JobRecord, records: Records) -> list[JobRecord]:
    if job.is_dag:
        nodes = f"DAGManJobId == {job.cluster}"
        return [job, *records.queued(nodes), *records.past_since(job, nodes)]
    if job.sweep or (job.ad.integer("TotalSubmitProcs") or 1) > 1:
        return [job, *records.queued(f"ClusterId == {job.cluster}"), *records.past(str(job.cluster))]
    return [job]


def _is_listed(job: JobRecord) -> bool:
    return bool(job.tag or job.sweep) or job.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


def _rows(jobs: Iterable[JobRecord], whole_sweeps: bool) -> list[HistoryRow]:
    """Of two ads of one job, the later counts."""
    now, rows = int(time.time()), list[HistoryRow]()
    sweeps: dict[int, list[JobRecord]] = {}
    for job in {(job.cluster, job.ad.integer("ProcId")): job for job in jobs}.values():
        if job.sweep and whole_sweeps:
            sweeps.setdefault(job.id.cluster, []).append(job)
        elif not job.is_dag or _has_unsubmitted_tasks(job):
            rows.append(row_of(job, now))
    return [*rows, *(sweep_row(own, now) for own in sweeps.values())]


def _by_its_log(row: HistoryRow) -> HistoryRow:
    """A sweep's own log has the tasks that are yet to be queued, and those that the history has dropped."""
    with suppress(OSError, Problem):
        for submission in reversed(SweepFolder(Path(row.folder or "")).submissions()):
            if submission.cluster == row.cluster:
                log = SubmissionLog(submission)
                log.read()
                states = {_OF_TASK.get(it) or JobState(it.value): number for it, number in log.counts.items()}
                codes = [task.exit_code for task in log.tasks.values() if task.exit_code is not None]
                seen = sum(n for state, n in (row.tasks or {}).items() if state not in _NOT_SEEN_TO_END)
                partial = seen < sum(log.counts[state] for state in ENDED)
                return with_states(
                    replace(row, ended=row.ended if log.is_over else None, partial=partial), states, codes
                )
    return row


def _has_unsubmitted_tasks(dag: JobRecord) -> bool:
    """DAGMan's row stands for these. The others have their own."""
    return (dag.ad.integer("DAG_JobsSubmitted") or 0) < (dag.ad.integer("DAG_NodesTotal") or 1)


def _in_order(rows: Iterable[HistoryRow]) -> tuple[HistoryRow, ...]:
    return tuple(sorted(rows, key=lambda row: (int(row.id.partition("_")[0]), row.task or 0, row.cluster)))
