"""What a job has used and how it ended, from its ads."""

from __future__ import annotations

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from condor_dedicated.condor.codes import PARALLEL_UNIVERSE, RUNNING
from condor_dedicated.condor.records import TASK_NAME, JobId, JobRecord
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.status import WORDS, JobResult, JobState, JobStatus, overall, status_of
from condor_dedicated.jobs.model.task_states import Task
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.report.history import HistoryRow
from condor_dedicated.util.text import count

_Number = TypeVar("_Number", int, float)


def job_rows(job: Job, now: int, in_full: bool) -> list[HistoryRow]:
    """A row for each ad that the job has seen, and one for its tasks that were never queued.

    `in_full` adds the tasks that only its log still has, and never sums tasks up in one row.
    """
    records = sorted(job.tries.values(), key=lambda record: record.cluster)
    rows = [_row_of(record, now) for record in records if record.has_procs or not record.ad.integer("ProcId")]
    listed = {record.id.task: status_of(record) for record in records}
    unlisted = {}
    if len(listed) < job.size:
        unlisted = {task: status for task, status in job.recorded_tasks().items() if task not in listed}
    if job.is_summed_up and not in_full:
        return [_sum_of(job, rows, listed, unlisted, now)]
    ran = {task for task in unlisted if task in job.states.starts or task in job.states.clusters}
    if in_full:
        rows += [_bare_row(job.record, JobId(job.id.cluster, task), unlisted[task]) for task in ran]
    if rest := [status for task, status in unlisted.items() if task not in ran]:
        status = overall(rest)
        if not status.result and not status.reason:
            status = status._replace(reason=status_of(job.record).reason or "it waits for its turn")
        row = _bare_row(job.record, job.id, status)
        rows.append(replace(row, wait_seconds=row.submitted and max(0, (row.ended or now) - row.submitted)))
    return rows


def _bare_row(record: JobRecord, name: JobId, status: JobStatus) -> HistoryRow:
    """With none of the figures that only a task's own ad has."""
    ad = record.ad
    ended = ad.integer("CompletionDate") or ad.integer("EnteredCurrentStatus")
    return HistoryRow(
        id=str(name),
        cluster=record.cluster,
        task=name.task,
        kind=record.kind,
        owner=record.owner,
        name=(ad.string(TASK_NAME) if name == record.id else None) or ad.string("JobBatchName"),
        command=_command(record),
        state=status.word.value,
        exit_code=status.exit_code,
        reason=status.reason,
        submitted=ad.integer("QDate"),
        ended=ended if record.has_ended else None,
        folder=record.sweep or (None if record.kind == "other" else str(record.log.parent)),
    )


def _row_of(record: JobRecord, now: int) -> HistoryRow:
    ad, status = record.ad, status_of(record)
    row, started = _bare_row(record, record.id, status), ad.integer("JobStartDate")
    now = ad.integer("ServerTime") or now
    wall = ad.integer("RemoteWallClockTime") or 0
    if status.state is JobState.RUNNING:
        wall += max(0, now - (ad.integer("JobCurrentStartDate") or now))
    elif row.ended and ad.integer("LastJobStatus") == RUNNING:  # a forced removal leaves the last try out
        wall = max(wall, row.ended - (ad.integer("JobCurrentStartDate") or row.ended))
    cpu, memory, source = usage_of(record)
    return replace(
        row,
        files=ad.string("ChirpMpiFiles") or None,
        nodes=record.nodes,
        cores_per_node=ad.integer("RequestCpus") or record.allocated_cores,
        started=started,
        tries=ad.integer("NumJobStarts") or 0,
        wait_seconds=row.submitted and max(0, (started or row.ended or now) - row.submitted),
        wall_seconds=wall if started else None,
        cpu_seconds=cpu,
        peak_memory_mb=memory,
        usage_from=source,
    )


def usage_of(job: JobRecord) -> tuple[float | None, int | None, str | None]:
    """CPU seconds, MiB, and who measured them. HTCondor's own figures miss most of a parallel job."""
    ad = job.ad
    if (cpu := ad.number("ChirpMpiCpuSeconds")) is not None:
        return cpu, ad.integer("ChirpMpiPeakRankMemoryMb"), "launcher"
    if ad.integer("JobUniverse") == PARALLEL_UNIVERSE or not ad.integer("NumJobStarts"):
        return None, None, None
    cpu, kib = _sum(ad.numbers(("remoteusercpu", "remotesyscpu"))), ad.number("ResidentSetSize_RAW")
    return cpu, math.ceil(kib / 1024) if kib else None, "htcondor"


def _command(record: JobRecord) -> str:
    """The description is cut short, and has `?` for what a submit file cannot hold."""
    ad, described = record.ad, record.ad.string("JobDescription") or ""
    if record.kind == "run" and (not described or "?" in described or described.endswith("...")):
        words = JobFolder(record.log.parent).launcher_arguments()
        if "--" in words:
            return shlex.join(words[words.index("--") + 1 :])
    if described or record.kind != "other":
        return described or ad.string("JobBatchName") or ""
    program = os.path.basename(ad.string("Cmd") or "")
    return f"{program} {ad.string('Arguments') or ad.string('Args') or ''}".strip()


def _sum_of(
    job: Job,
    rows: Sequence[HistoryRow],
    listed: Mapping[Task, JobStatus],
    unlisted: Mapping[Task, JobStatus],
    now: int,
) -> HistoryRow:
    """One row for all tasks. Its wall and CPU time are those of all their tries, added up."""
    statuses = [*listed.values(), *unlisted.values()]
    status, counts = overall(statuses), Counter(status.word for status in statuses)
    if None in unlisted:  # it stands for all those that nothing tells apart
        counts[unlisted[None].word] += job.size - len(statuses)
    tasks = {word.value: counts[word] for word in WORDS if counts[word]}
    said = ", ".join(f"{number} {word}" for word, number in tasks.items())
    reason = f"{count(sum(tasks.values()), 'task')}: {said}"
    whole = _bare_row(job.record, job.id, status._replace(reason=reason))
    submitted = min((row.submitted for row in [whole, *rows] if row.submitted), default=now)
    started = min((row.started for row in rows if row.started), default=None)
    ended = max(row.ended or 0 for row in [whole, *rows]) if status.result else None
    return replace(
        whole,
        name=job.record.ad.string("JobBatchName"),
        nodes=rows[0].nodes if rows else None,
        cores_per_node=next((row.cores_per_node for row in rows if row.cores_per_node), None),
        submitted=submitted,
        started=started,
        ended=ended,
        tries=_sum(row.tries for row in rows),
        wait_seconds=max(0, (started or ended or now) - submitted),
        wall_seconds=_sum(row.wall_seconds for row in rows),
        cpu_seconds=_sum(row.cpu_seconds for row in rows),
        peak_memory_mb=max((row.peak_memory_mb or 0 for row in rows), default=0) or None,
        usage_from=next((row.usage_from for row in rows if row.usage_from), None),
        tasks=tasks,
        partial=any(it.exit_code is not None or it.result is JobResult.UNKNOWN for it in unlisted.values()),
    )


def _sum(values: Iterable[_Number | None]) -> _Number | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 2) if known else None
