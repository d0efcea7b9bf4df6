"""What a job has used and how it ended, from its ad."""

from __future__ import annotations

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from condor_dedicated.condor.queue import HELD, IDLE, PARALLEL_UNIVERSE, REMOVED
from condor_dedicated.condor.records import CANCEL_REASON, JobRecord
from condor_dedicated.report.history import HistoryRow, JobState
from condor_dedicated.util.launcher import CANCELLED, NODE_LOST, TIME_LIMIT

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
        name=ad.string("JobBatchName"),
        command=_command(job),
        state=state,
        reason=reason,
        submitted=submitted,
        ended=ended,
        folder=job.sweep or (str(job.folder) if job.has_folder else None),
    )
    if job.is_dag:  # its own times and exit code are DAGMan's
        return replace(row, wait_seconds=submitted and max(0, (ended or now) - submitted))
    wall = ad.integer("RemoteWallClockTime") or 0
    if state is JobState.RUNNING:
        wall += max(0, now - (ad.integer("JobCurrentStartDate") or now))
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
    if job.status == REMOVED:
        reason = ad.string("RemoveReason") or "HTCondor gave no reason"
        return JobState.CANCELLED if reason.startswith(CANCEL_REASON) else JobState.REMOVED, reason
    if job.is_dag:
        if job.has_ended:
            return JobState.NOT_RUN, f"DAGMan did not submit it; see {job.folder}"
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
    ad = job.ad
    if described := ad.string("JobDescription"):
        return described
    if not job.has_folder:
        program = os.path.basename(ad.string("Cmd") or "")
        return f"{program} {ad.string('Arguments') or ad.string('Args') or ''}".strip()
    words = job.launcher_arguments()
    return shlex.join(words[words.index("--") + 1 :]) if "--" in words else ad.string("JobBatchName") or ""


def sweep_row(tasks: Sequence[HistoryRow], name: str, expected: int) -> HistoryRow:
    """One row for a sweep of `expected` tasks. Its wall and CPU time are those of its tasks, added up."""
    first = min(tasks, key=lambda task: (task.cluster, task.task))
    states = Counter(task.state for task in tasks)
    state = next(state for state in JobState if states[state])  # they are in the order of what matters most
    counts = {state.value: states[state] for state in JobState if states[state]}
    unseen, over = max(0, expected - len(tasks)), all(task.ended for task in tasks)
    started = min((task.started for task in tasks if task.started), default=None)
    said = [f"{number} {word}" for word, number in counts.items()]
    said += [f"{unseen} not {'found' if over else 'yet queued, or not found'}"] if unseen else []
    codes = [task.exit_code for task in tasks if task.exit_code is not None]
    return replace(
        first,
        id=name,
        task=None,
        state=JobState.UNKNOWN if unseen and state is JobState.COMPLETED else state,
        reason=f"{max(expected, len(tasks))} tasks: {', '.join(said)}",
        exit_code=max(codes) if over and (any(codes) or len(codes) >= max(expected, len(tasks))) else None,
        started=started,
        ended=max(task.ended or 0 for task in tasks) if over else None,
        tries=_sum(task.tries for task in tasks),
        wait_seconds=started - first.submitted if started and first.submitted else first.wait_seconds,
        wall_seconds=_sum(task.wall_seconds for task in tasks),
        cpu_seconds=_sum(task.cpu_seconds for task in tasks),
        peak_memory_mb=max((task.peak_memory_mb or 0 for task in tasks), default=0) or None,
        usage_from=next((task.usage_from for task in tasks if task.usage_from), None),
        tasks=counts,
        partial=bool(unseen),
    )


def _sum(values: Iterable[_Number | None]) -> _Number | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 2) if known else None
