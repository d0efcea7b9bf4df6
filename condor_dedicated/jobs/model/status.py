"""Where a job or a task is, and how it ended. Every command uses these words."""

from __future__ import annotations

import enum
from collections.abc import Collection
from typing import NamedTuple

from condor_dedicated.condor.codes import COMPLETED, HELD, IDLE, REMOVED
from condor_dedicated.condor.names import WAITS
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.launcher.shared.interface import CANCELLED, NODE_LOST, RULE_OF_LOST_RUN, TIME_LIMIT


class JobState(str, enum.Enum):
    """Where a job is. One with tasks has the first state that one of them has."""

    RUNNING = "running"
    IDLE = "idle"
    HELD = "held"
    ENDED = "ended"


class JobResult(str, enum.Enum):
    """How a job ended. One with tasks has the first result that one of them has."""

    FAILED = "failed"
    TIMEOUT = "timeout"
    NODE_LOST = "node-lost"
    CANCELLED = "cancelled"
    REMOVED = "removed"  # by condor_rm or a policy that is not ours
    NOT_RUN = "not-run"
    UNKNOWN = "unknown"
    COMPLETED = "completed"


WORDS: tuple[JobState | JobResult, ...] = (JobState.RUNNING, JobState.IDLE, JobState.HELD, *JobResult)


class Removal:
    """The keywords with which our reasons for removing a job start. The log keeps nothing but that text."""

    CANCELLED = "cancelled"
    LOST_HOST = "no answer from"
    DROPPED = "dropped by HTCondor"  # for no fault of the job's. Only a new submission can run
    DEPENDENCY = "it depends on"
    TIME_LIMIT = "the time limit"
    HELD = "held"
    GIVEN_UP = "given up"


NEVER_STARTED = f"{Removal.DROPPED} before it started"
_REMOVED_AS = {
    Removal.CANCELLED: (JobResult.CANCELLED, CANCELLED),
    Removal.LOST_HOST: (JobResult.NODE_LOST, NODE_LOST),
    Removal.TIME_LIMIT: (JobResult.TIMEOUT, TIME_LIMIT),
    Removal.DEPENDENCY: (JobResult.NOT_RUN, None),
    Removal.HELD: (JobResult.FAILED, None),
    Removal.GIVEN_UP: (JobResult.FAILED, None),
}
_EXITED_AS = {code: result for result, code in _REMOVED_AS.values() if code}


class JobStatus(NamedTuple):
    """A state, and for a job that has ended, its result. The exit code is as a shell gives it."""

    state: JobState
    result: JobResult | None = None
    exit_code: int | None = None
    reason: str = ""

    @property
    def word(self) -> JobState | JobResult:
        return self.result or self.state

    @property
    def phrase(self) -> str:
        """To follow `job N`."""
        if self.result is None:
            return f"is {self.state.value}{self.reason and ': '}{self.reason}"
        if self.result is JobResult.NOT_RUN:
            return f"never ran: {self.reason}"
        if self.result is JobResult.UNKNOWN:
            return "has left the queue, and neither its log nor the history says how"
        if self.exit_code is None:
            return f"was removed: {self.reason}"
        return f"has ended with exit code {self.exit_code}{self.reason and ': '}{self.reason}"


WAITING, AT_WORK = JobStatus(JobState.IDLE), JobStatus(JobState.RUNNING)
SUCCEEDED = JobStatus(JobState.ENDED, JobResult.COMPLETED, 0)
UNKNOWN = JobStatus(JobState.ENDED, JobResult.UNKNOWN)


def exited(code: int | None, is_programs: bool = False, reason: str = "") -> JobStatus:
    """122, 124 and 130 are the launcher's codes, unless they are known to be the program's own."""
    if code == 0:
        return SUCCEEDED
    result = JobResult.FAILED if is_programs else _EXITED_AS.get(code or 0, JobResult.FAILED)
    return JobStatus(JobState.ENDED, result, code, reason)


def removed(reason: str, has_started: bool) -> JobStatus:
    """A job that we remove while it runs has the exit code that its launcher would have given."""
    if RULE_OF_LOST_RUN in reason:
        reason = f"{Removal.LOST_HOST} one of its hosts"
    elif not reason and not has_started:  # a shadow that can activate no claim gives no reason
        reason = NEVER_STARTED
    for keyword, (result, code) in _REMOVED_AS.items():
        if reason.startswith(keyword):
            return JobStatus(JobState.ENDED, result, code if has_started else None, reason)
    return JobStatus(JobState.ENDED, JobResult.REMOVED, None, reason or "HTCondor gave no reason")


def status_of(record: JobRecord) -> JobStatus:
    """By the job's ad alone."""
    ad = record.ad
    if record.status == HELD:
        return JobStatus(JobState.HELD, reason=ad.string("HoldReason") or "")
    if record.status == REMOVED:
        return removed(ad.string("RemoveReason") or "", "JobStartDate" in ad)
    if record.status != COMPLETED:
        if ad.boolean(WAITS):
            return WAITING._replace(reason="it waits for a dependency")
        return WAITING if record.status == IDLE else AT_WORK
    if ad.boolean("ExitBySignal"):
        signal = ad.integer("ExitSignal") or 0
        return exited(128 + signal, True, f"signal {signal} ended it")
    failure = ad.string("ChirpMpiFailure")  # empty if the exit code is the program's own
    is_programs = record.kind == "other" if failure is None else not failure
    return exited(ad.integer("ExitCode"), is_programs, failure or "")


def overall(tasks: Collection[JobStatus]) -> JobStatus:
    """That of the worst task. It has the highest exit code, if every task has one."""
    distinct = dict.fromkeys(tasks)
    worst = min(distinct, key=lambda task: WORDS.index(task.word), default=UNKNOWN)
    codes = [task.exit_code for task in distinct if task.exit_code is not None]
    return worst._replace(exit_code=highest(codes) if codes and len(codes) == len(distinct) else None)


def highest(codes: Collection[int]) -> int:
    """Windows has exit codes of 32 bits, which HTCondor gives as signed numbers."""
    return max(codes, key=lambda code: code % 2**32)
