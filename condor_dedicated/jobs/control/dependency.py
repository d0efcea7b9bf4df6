"""Jobs that wait for others. Each is idle in the queue, until its user's one watcher lets it start."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.queue import COMPLETED, REMOVED
from condor_dedicated.condor.records import WAITS, JobId, JobRecord, Records, user_name
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.condor.wake import hold_and_release
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.spec import After
from condor_dedicated.jobs.model.status import JobResult, JobState, Removal
from condor_dedicated.jobs.submit.dag import WATCHER, watcher_text
from condor_dedicated.util.errors import Problem

_FIRST_GAP, _LONGEST_GAP = 2, 15  # seconds between queries


def with_ads(after: After, records: Records, singleton: str | None = None) -> After:
    """With each job's ad, which outlasts the history's. A job that nobody knows is a Problem.

    `singleton` is a JobBatchName: every queued job of this user's that has it must end first.
    """
    conditions = list(after.conditions)
    if singleton is not None:
        namesakes = _own(f"JobBatchName == {quote(singleton)} && DAGManJobId =?= undefined")
        conditions += [("afterany", cluster) for cluster in records.handle(namesakes).clusters()]
    return After(
        conditions, after.either, {str(number): dict(records.find(number).ad) for _, number in conditions}
    )


def start_watcher(records: Records) -> None:
    """Unless one is there. Call this once the waiting job is in the queue."""
    watchers = records.handle(_own(f"{WATCHER} =?= true"))
    if not watchers.query():
        with scratch_file("watcher.sub", watcher_text(records.tools).encode()) as file:
            watchers.submit(file)


class Watcher:
    """The judge of dependencies. It keeps the jobs that they name, and so reads each log only once."""

    def __init__(self, records: Records, tell: Callable[[str], None]) -> None:
        self._records, self._tell = records, tell
        self._jobs: dict[int, Job] = {}
        self._waiting: dict[int, After] = {}

    def watch(self, own_cluster: int) -> None:
        """Until no job of this user's waits, or an older watcher is there."""
        records, gap = self._records, float(_FIRST_GAP)
        own = records.handle(f"ClusterId == {own_cluster}")
        older = records.handle(_own(f"{WATCHER} =?= true && JobStatus == 2 && ClusterId < {own_cluster}"))
        is_leaving = False
        while True:
            try:
                before = set(self._waiting)
                self._judge_all()
                if not self._waiting and is_leaving:
                    return
                # Whoever queues a job after this edit starts a watcher. The next pass sees any earlier job.
                if is_leaving != (not self._waiting):
                    own.edit(f"{WATCHER}={'true' if is_leaving else 'false'}")
                    is_leaving = not is_leaving
                    continue
                if before != set(self._waiting) and older.query():
                    return
                gap = _FIRST_GAP if before != set(self._waiting) else min(gap * 1.05, _LONGEST_GAP)
            except ToolError as error:  # a schedd that restarts keeps its jobs
                self._tell(str(error))
            time.sleep(gap)

    def wait(self, after: After) -> None:
        """For a job of an earlier release, which waits in a process of its own."""
        while True:
            with suppress(ToolError):
                if self.is_met(after):
                    return
            time.sleep(_LONGEST_GAP)

    def is_met(self, after: After, queued: set[int] | None = None) -> bool:
        """False while it may yet be, and a Problem if it never may. `queued` has jobs that have not ended."""
        failures, met = [], 0
        for kind, number in after.conditions:
            if kind != "after" and number in (queued or ()):
                continue
            job = self._job(number, after)
            status = job.status()
            if kind == "after":
                met += bool(job.states.starts) or status.state in (JobState.RUNNING, JobState.ENDED)
            elif status.result and _suits(kind, status.result):
                met += 1
            elif status.result:
                failures.append(f"{Removal.DEPENDENCY} {kind}:{number}, and job {number} {status.phrase}")
        if failures and (not after.either or len(failures) == len(after.conditions)):
            raise Problem(failures[0])
        return met > 0 if after.either else met == len(after.conditions)

    def _judge_all(self) -> None:
        records, known = self._records, self._waiting
        waiting = {record.cluster: record for record in records.queued(_own(f"{WAITS} =?= true"))}
        self._waiting = {
            cluster: known.get(cluster) or _after_of(record, records) for cluster, record in waiting.items()
        }
        named = {number for after in self._waiting.values() for _, number in after.conditions}
        self._jobs = {number: job for number, job in self._jobs.items() if number in named}
        others = ", ".join(map(str, named - waiting.keys()))
        queued = {
            *waiting,
            *(records.handle(f"member(ClusterId, {{{others}}})").clusters() if others else ()),
        }
        for cluster, after in list(self._waiting.items()):
            handle = records.handle(f"ClusterId == {cluster}")
            try:
                if not after.conditions:
                    raise Problem(f"{Removal.DEPENDENCY} other jobs, but its folder no longer says which")
                if not self.is_met(after, queued):
                    continue
                handle.edit(f"{WAITS}=false")
                with suppress(ToolError):  # it may have started, or be held by its owner
                    hold_and_release(handle)  # no schedd looks at a job because it was edited
            except ToolError:
                raise
            except Problem as never:
                handle.remove(str(never))
            del self._waiting[cluster]

    def _job(self, number: int, after: After) -> Job:
        if number not in self._jobs:
            record = JobRecord(Ad(after.ads[str(number)])) if str(number) in after.ads else None
            is_whole = record is not None and not record.is_node
            self._jobs[number] = (
                Job(record, self._records) if record and is_whole else Job.find(JobId(number), self._records)
            )
        return self._jobs[number]


def _suits(kind: str, result: JobResult) -> bool:
    """An end that nothing has recorded is neither a success nor a failure."""
    if kind == "afterany":
        return True
    return result is not JobResult.UNKNOWN and (kind == "afterok") == (result is JobResult.COMPLETED)


def _after_of(record: JobRecord, records: Records) -> After:
    with suppress(Problem):
        return Job(record, records).spec.after
    return After()


def _own(constraint: str) -> str:
    has_not_ended = f"JobStatus =!= {REMOVED} && JobStatus =!= {COMPLETED}"
    return f"Owner == {quote(user_name())} && {has_not_ended} && {constraint}"
