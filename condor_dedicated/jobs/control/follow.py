"""Follows a job to its end. Whatever ends the command leaves the job as it is."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from condor_dedicated.condor.codes import IDLE
from condor_dedicated.condor.names import WAITS
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.condor.wake import wake_schedd
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import OutputView, Terminal, View
from condor_dedicated.jobs.control.progress import ProgressView
from condor_dedicated.jobs.control.recovery import Recovery
from condor_dedicated.jobs.control.watcher import start_watcher
from condor_dedicated.jobs.model.spec import Limits
from condor_dedicated.jobs.model.status import JobState, highest, overall
from condor_dedicated.jobs.model.task_states import Change
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import duration
from condor_dedicated.workflow import SnapshotSource

# In seconds. The gaps between diagnoses double, as each one queries the whole pool.
_FIRST_DIAGNOSIS, _SLOWEST_DIAGNOSIS = 5, 120
_QUERY_INTERVAL = 15
_PATIENCE = 30  # for DAGMan to submit a task beside those that are held
_MOST_DIAGNOSED = 2


def attach(
    job: Job,
    source: SnapshotSource,
    terminal: Terminal,
    show_output: bool = True,
    outlasts_hold: bool = False,
) -> int:
    """The job's exit status. If a task has no exit code, it counts as 125, and a message says why."""
    job.check_followable()
    job.catch_up()
    view = ProgressView(job, terminal) if job.is_summed_up else OutputView(job, terminal, show_output)
    if why := Follower(job, view, source, outlasts_hold=outlasts_hold).follow():
        raise Problem(
            f"{why}. It is still in the queue; see `condor-dedicated doctor {job.id}`, or cancel it"
        )
    return exit_status(job, terminal)


def exit_status(job: Job, terminal: Terminal) -> int:
    """Windows has exit codes of 32 bits. Unix would keep the last 8, which may all be 0."""
    code = highest({FAILED if task.exit_code is None else task.exit_code for task in job.tasks().values()})
    if 0 <= code <= 255:
        return code
    terminal.tell(f"the program's exit code was {code} (0x{code % 2**32:X})")
    return code if os.name == "nt" else 255


class Follower:
    """It shows a job, mends it, and says why it waits. `limits` bound each wait and each try."""

    def __init__(
        self,
        job: Job,
        view: View,
        source: SnapshotSource,
        limits: Limits | None = None,
        outlasts_hold: bool = False,
    ) -> None:
        self._outlasts_hold = outlasts_hold
        self._job, self._view, self._source, self._limits = job, view, source, limits or Limits()
        self._told: set[str] = set()
        self._recovery = Recovery(job, source, self._tell_once)
        self._queried = self._moved = self._held_since = time.monotonic()
        self._query_failed = False
        self._fault: str | None = None
        self._diagnosis_gap: float = _FIRST_DIAGNOSIS
        self._next_diagnosis = self._moved + _FIRST_DIAGNOSIS

    def follow(self, why_stop: Callable[[], str | None] = lambda: None) -> str | None:
        """Returns why it has stopped, if the job is still in the queue. The caller may have a reason too."""
        job, why = self._job, None
        with self._view:
            try:
                if not job.is_over:
                    self._recovery.may_act()  # others are to know that the job may be submitted again
                while not job.is_over and not (why := self._why_stop() or why_stop()):
                    time.sleep(self._view.pause)
                    self._step()
            finally:
                job.lock.release()
            self._view.finish()
        return why

    def _step(self) -> None:
        job = self._job
        self._take(job.read())
        self._view.poll()
        if not job.is_over and time.monotonic() > self._queried + self._query_gap():
            try:
                self._query_failed = False
                self._take(job.query())
                self._take(self._recovery.mend())
                self._view.see_queue()
            except ToolError as error:  # a schedd that restarts keeps its jobs
                self._query_failed = True
                self._tell_once(f"job {job.id} cannot be seen for now: {error}")
            self._queried = time.monotonic()
        is_waiting = not job.is_over and not job.states.counts[JobState.RUNNING]
        if is_waiting and time.monotonic() > self._next_diagnosis:
            self._explain()

    def _take(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self._view.show(change)
            if change.status.state is not change.before.state or change.starts_try:
                self._moved, self._diagnosis_gap = time.monotonic(), _FIRST_DIAGNOSIS
                self._next_diagnosis = self._moved + _FIRST_DIAGNOSIS
                self._told.clear()
            if change.task is None and change.event and change.event.is_fault:
                self._fault = (
                    f"job {self._job.name_of(None)} failed: {change.event.title} {change.event.reason}"
                )

    def _query_gap(self) -> float:
        job, longest = self._job, _QUERY_INTERVAL + len(self._job.queued) / 100
        has_lost_node = job.states.last_run.has_lost_node and bool(job.states.runs)
        if self._query_failed or has_lost_node:
            return 5
        if job.is_in_doubt or self._view.awaits_ads:
            return min(0.5 + len(job.queued) / 100 + (time.monotonic() - self._moved) / 4, longest)
        return longest

    def _why_stop(self) -> str | None:
        job, now = self._job, time.monotonic()
        if self._outlasts_hold and job.awaits_release and not self._fault:
            self._held_since = now
            return None
        held_up = job.why_held_up()
        if not held_up:
            self._held_since = now
        if self._fault or now > self._held_since + _PATIENCE:
            return self._fault or held_up
        if job.is_held:
            return f"job {job.name_of(job.id.task)} {overall(job.tasks().values()).phrase}"
        is_running = job.states.counts[JobState.RUNNING]
        limit = self._limits.max_run if is_running else self._limits.max_wait
        if limit and now > self._moved + limit:
            return f"job {job.name_of(None)} did not {'end' if is_running else 'start'} in {duration(limit)}"
        return None

    def _explain(self) -> None:
        job = self._job
        idle = [cluster for task, cluster in job.states.clusters.items() if not job.states.has_ended(task)]
        idle = idle or [record.cluster for record in job.queued if record.status == IDLE][:1]
        if idle:
            wake = partial(wake_schedd, job.handle)
            for message in doctor.why_idle(self._source, idle[:_MOST_DIAGNOSED], wake):
                self._tell_once(message)
        elif job.record.ad.boolean(WAITS):
            self._tell_once(f"job {job.id} has nothing in the queue yet: it waits for a dependency")
            with suppress(Problem):
                if job.record.is_own:
                    start_watcher(job.records)
        elif job.states.paused:
            self._tell_once(f"the schedd makes no more of the job's tasks: {job.states.paused}")
        elif self._diagnosis_gap > 2 * _FIRST_DIAGNOSIS:
            self._tell_once(f"job {job.id} has nothing in the queue yet: it waits for its turn")
        self._diagnosis_gap = min(2 * self._diagnosis_gap, _SLOWEST_DIAGNOSIS)
        self._next_diagnosis = time.monotonic() + self._diagnosis_gap

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._view.tell(message)
