"""A user's one watcher: a small job on the submit host that lets waiting jobs start, and serves running ones.

A job that waits is idle in the queue, and has no process of its own.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.names import NEVER, WAITS
from condor_dedicated.condor.records import SERVED, TASKS_WAIT, JobRecord, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.condor.wake import hold_and_release
from condor_dedicated.jobs.control.dependency import Dependencies, own_and_queued
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.spec import After
from condor_dedicated.jobs.model.status import Removal
from condor_dedicated.jobs.submit.dag import WATCHER, watcher_text
from condor_dedicated.util.errors import Problem

_FIRST_GAP, _GAP_IN_SERVICE, _LONGEST_GAP = 2, 5, 15  # seconds between queries
_WATCHED = (
    f"DAGManJobId =?= undefined && (({WAITS} =?= true && {NEVER} =!= true) "
    f"|| {TASKS_WAIT} =?= true || {SERVED} =?= true)"
)
_FORGOTTEN = f"{Removal.DEPENDENCY} other jobs, but its folder no longer says which"
Serve = Callable[[Sequence[JobRecord], float], None]  # answers these jobs' requests for so many seconds


def start_watcher(records: Records) -> None:
    """Submit a watcher unless the user has one. Call this once the job that needs it is in the queue."""
    watchers = records.handle(own_and_queued(f"{WATCHER} =?= true"))
    if not watchers.query():
        with scratch_file("watcher.sub", watcher_text(records.tools).encode()) as file:
            watchers.submit(file)


class Watcher:
    """The loop of that job."""

    def __init__(self, records: Records, tell: Callable[[str], None]) -> None:
        self._records, self._tell = records, tell
        self._dependencies = Dependencies(records)
        self._watched: dict[int, JobRecord] = {}
        self._waiting: dict[int, Job] = {}

    def watch(self, own_cluster: int, serve: Serve) -> None:
        """Until no job of this user's needs it, or an older watcher is there."""
        records, gap = self._records, float(_FIRST_GAP)
        own = records.handle(f"ClusterId == {own_cluster}")
        is_older = f"{WATCHER} =?= true && JobStatus == {RUNNING} && ClusterId < {own_cluster}"
        is_leaving = False
        while True:
            try:
                before = set(self._watched)
                self._judge_all()
                is_needed, has_changed = bool(self._watched), before != set(self._watched)
                if is_leaving and not is_needed:
                    return
                # Whoever queues a job after this edit starts a watcher. The next pass sees any earlier job.
                if is_leaving or not is_needed:
                    own.edit(f"{WATCHER}={'true' if is_needed else 'false'}")
                    is_leaving = not is_needed
                    continue
                if has_changed and records.handle(own_and_queued(is_older)).query():
                    return
                gap = _FIRST_GAP if has_changed else min(gap * 1.05, _LONGEST_GAP)
            except ToolError as error:  # a schedd that restarts keeps its jobs
                self._tell(str(error))
            if served := [record for record in self._watched.values() if record.ad.boolean(SERVED)]:
                serve(served, min(gap, _GAP_IN_SERVICE))
            else:
                time.sleep(gap)

    def wait(self, after: After) -> None:
        """For a job of an earlier release, which waits in a process of its own."""
        while True:
            with suppress(ToolError):
                if self._dependencies.is_met(after):
                    return
            time.sleep(_LONGEST_GAP)

    def _judge_all(self) -> None:
        records = self._records
        watched = self._watched = {one.cluster: one for one in records.queued(own_and_queued(_WATCHED))}
        self._waiting = {
            cluster: self._waiting.get(cluster) or Job(record, records)
            for cluster, record in watched.items()
            if _waits(record) or record.ad.boolean(TASKS_WAIT)
        }
        named = {one.cluster for job in self._waiting.values() for one in _after_of(job).conditions}
        self._dependencies.keep_only(named)
        others = ", ".join(map(str, named - watched.keys()))
        queued = set(watched)
        if others:
            queued.update(records.handle(f"member(ClusterId, {{{others}}})").clusters())
        for cluster, job in self._waiting.items():
            try:
                if _waits(watched[cluster]):
                    self._judge(job, queued)
                elif not watched[cluster].ad.boolean(NEVER):
                    self._judge_tasks(job)
            except OSError as error:  # such as a full disk, which is no reason to keep other jobs waiting
                self._tell(str(error))

    def _judge(self, job: Job, queued: set[int]) -> None:
        after, handle = _after_of(job), job.head
        try:
            if not after.waits:
                raise Problem(_FORGOTTEN)
            if self._dependencies.is_met(after, queued):
                handle.edit(f"{WAITS}=false")
                with suppress(ToolError):  # it may have started, or be held by its owner
                    hold_and_release(handle)  # no schedd looks at a job because it was edited
        except ToolError:
            raise
        except Problem as never:
            if after.stays:
                handle.edit(f"{NEVER}=true", f"{TASKS_WAIT}=false", f"{SERVED}=false")
            else:
                handle.remove(str(never))

    def _judge_tasks(self, job: Job) -> None:
        """Those of an array with `aftercorr`. DAGMan submits none while its folder says that it waits."""
        waiting, after = job.folder.waiting_tasks(), _after_of(job)
        try:
            if not after.conditions:
                raise Problem(_FORGOTTEN)
            settled = list(self._dependencies.corresponding(after, waiting))
        except ToolError:
            raise
        except Problem as problem:
            settled = [(task, str(problem)) for task in waiting]
        for task, never in settled:
            if never:
                job.folder.withdraw(task, never)
            job.folder.let_start(task)
        if not waiting:
            job.head.edit(f"{TASKS_WAIT}=false")


def _waits(record: JobRecord) -> bool:
    return bool(record.ad.boolean(WAITS)) and not record.ad.boolean(NEVER)


def _after_of(job: Job) -> After:
    with suppress(Problem):
        return job.spec.after
    return After()
