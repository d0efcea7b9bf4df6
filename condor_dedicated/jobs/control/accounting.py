"""What a job has used and how it ended, from its ad."""

from __future__ import annotations

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from condor_dedicated.condor.queue import CANCEL_REASON, HELD, IDLE, PARALLEL_UNIVERSE, REMOVED, RUNNING
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.launcher.shared.interface import CANCELLED, NODE_LOST, TIME_LIMIT
from condor_dedicated.report.history import HistoryRow, JobState
from condor_dedicated.util.text import count

_Number = TypeVar("_Number", int, float)
_BY_LAUNCHER = {CANCELLED: JobState.CANCELLED, TIME_LIMIT: JobState.TIMEOUT, NODE_LOST: JobState.NODE_LOST}


def row_of(job: JobRecord, now: int) -> HistoryRow:
    ad, (state, reason) = job.ad, _state(job)
    now = ad.integer("ServerTime") or now
    submitted, started = ad.integer("QDate"), ad.integer("JobStartDate")
    ended = (ad.integer("CompletionDate") or ad.integer("EnteredCurrentStatus")) if job.has_ended else None
    row = HistoryRow(
        id=str(job.id),
        cluster=job.cluster,
        task=job.id.task,
        kind="sweep" if job.sweep else "batch" if job.is_batch else "run" if job.has_folder else "other",
        owner=job.owner,
        name=ad.string("CondorDedicatedTaskName") or ad.string("JobBatchName"),
        command=_command(job),
        state=state,
        reason=reason,
        files=ad.string("ChirpMpiFiles") or None,
        submitted=submitted,
        ended=ended,
        folder=job.sweep or (str(job.folder) if job.has_folder else None),
    )
    if job.is_dag:  # its own times and exit code are DAGMan's
        return replace(row, wait_seconds=submitted and max(0, (ended or now) - submitted))
    wall = ad.integer("RemoteWallClockTime") or 0
    if state is JobState.RUNNING:
        wall += max(0, now - (ad.integer("JobCurrentStartDate") or now))
    elif ended and ad.integer("LastJobStatus") == RUNNING:  # a forced removal leaves the last try out
        wall = max(wall, ended - (ad.integer("JobCurrentStartDate") or ended))
    cpu, memory, source = _usage(job)
    return replace(
        row,
        exit_code=job.exit_code,
        nodes=ad.integer("MinHosts") or 1,
        cores_per_node=ad.integer("RequestCpus"),
        started=started,
        tries=ad.integer("NumJobStarts") or 0,
        wait_seconds=submitted and max(0, (started or ended or now) - submitted),
        wall_seconds=wall if started else None,
        cpu_seconds=cpu,
        peak_memory_mb=memory,
        usage_from=source,
    )


def _state(job: JobRecord) -> tuple[JobState, str]:
    ad, code = job.ad, job.exit_code
    if job.status == HELD:
        return JobState.HELD, ad.string("HoldReason") or ""
    if job.lost_a_host:
        return JobState.NODE_LOST, job.remove_reason
    if job.status == REMOVED:
        reason = job.remove_reason
        return JobState.CANCELLED if reason.startswith(CANCEL_REASON) else JobState.REMOVED, reason
    if job.is_dag:
        if job.has_ended:
            return JobState.NOT_RUN, job.why_not_run()
        return JobState.IDLE, "it waits for a dependency or its turn"
    if not job.has_ended:
        return JobState.IDLE if job.status == IDLE else JobState.RUNNING, ""
    if code == 0:
        return JobState.COMPLETED, ""
    if ad.boolean("ExitBySignal"):
        return JobState.FAILED, f"signal {ad.integer('ExitSignal')} ended it"
    # An empty one means that the code is the program's own. The first launchers set none.
    failure = ad.string("ChirpMpiFailure")
    by_launcher = bool(failure) or (failure is None and (job.has_folder or "ChirpMpiCpuSeconds" in ad))
    return _BY_LAUNCHER.get(code or 0, JobState.FAILED) if by_launcher else JobState.FAILED, failure or ""


def _usage(job: JobRecord) -> tuple[float | None, int | None, str | None]:
    """CPU seconds, MiB, and who measured them. HTCondor's own figures miss most of a parallel job."""
    ad = job.ad
    if (cpu := ad.number("ChirpMpiCpuSeconds")) is not None:
        return cpu, ad.integer("ChirpMpiPeakRankMemoryMb"), "launcher"
    if ad.integer("JobUniverse") == PARALLEL_UNIVERSE or not ad.integer("NumJobStarts"):
        return None, None, None
    cpu, kib = _sum(ad.numbers(("remoteusercpu", "remotesyscpu"))), ad.number("ResidentSetSize_RAW")
    return cpu, math.ceil(kib / 1024) if kib else None, "htcondor"


def _command(job: JobRecord) -> str:
    """The description is cut short, and has `?` for what a submit file cannot hold."""
    ad, described = job.ad, job.ad.string("JobDescription")
    if described and (job.is_batch or not ("?" in described or described.endswith("..."))):
        return described
    if "--" in (words := job.launcher_arguments()):
        return shlex.join(words[words.index("--") + 1 :])
    if described or job.has_folder:
        return described or ad.string("JobBatchName") or ""
    program = os.path.basename(ad.string("Cmd") or "")
    return f"{program} {ad.string('Arguments') or ad.string('Args') or ''}".strip()


def sweep_row(jobs: Sequence[JobRecord], now: int) -> HistoryRow:
    """One row for the jobs of a sweep. Its wall and CPU time are those of all their tries, added up."""
    rows = [row_of(job, now) for job in sorted(jobs, key=lambda job: job.cluster)]
    tries = [row for row in rows if row.task is not None]
    tasks = {row.task: row for row in tries}.values()
    first, dag = (tries or rows)[0], next((job for job in jobs if job.is_dag), None)
    size = dag.ad.integer("DAG_NodesTotal") if dag else jobs[0].ad.integer("TotalSubmitProcs")
    unseen, over = max(0, (size or 0) - len(tasks)), all(row.ended for row in rows)
    states = Counter(task.state for task in tasks)
    states[JobState.UNKNOWN if over else JobState.IDLE] += unseen
    codes = [task.exit_code for task in tasks if task.exit_code is not None]
    started = min((row.started for row in tries if row.started), default=None)
    whole = replace(
        first,
        id=str(jobs[0].id.cluster),
        cluster=jobs[0].id.cluster,
        task=None,
        name=jobs[0].ad.string("JobBatchName"),
        submitted=rows[0].submitted,
        started=started,
        ended=max(row.ended or 0 for row in rows) if over else None,
        tries=_sum(row.tries for row in tries),
        wait_seconds=started - rows[0].submitted if started and rows[0].submitted else rows[0].wait_seconds,
        wall_seconds=_sum(row.wall_seconds for row in tries),
        cpu_seconds=_sum(row.cpu_seconds for row in tries),
        peak_memory_mb=max((row.peak_memory_mb or 0 for row in tries), default=0) or None,
        usage_from=next((row.usage_from for row in tries if row.usage_from), None),
        partial=bool(unseen),
    )
    return with_states(whole, states, codes)


def with_states(sweep: HistoryRow, states: Mapping[JobState, int], codes: Sequence[int]) -> HistoryRow:
    """`codes` has the exit code of each task that has one."""
    counts = {state: states[state] for state in JobState if states.get(state)}
    size, said = sum(counts.values()), (f"{number} {state.value}" for state, number in counts.items())
    return replace(
        sweep,
        state=next(iter(counts), sweep.state),
        reason=f"{count(size, 'task')}: {', '.join(said)}" if size else sweep.reason,
        exit_code=max(codes) if codes and sweep.ended and len(codes) == size else None,
        tasks={state.value: number for state, number in counts.items()},
    )


def _sum(values: Iterable[_Number | None]) -> _Number | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 2) if known else None
