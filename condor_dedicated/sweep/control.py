"""Follows or cancels the sweep of an output folder."""

from __future__ import annotations

import math
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.clusters import clusters_of, remove_clusters
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.records import SWEEP
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.sweep_folder import SweepFolder
from condor_dedicated.sweep.progress import (
    cut_off_warning,
    exit_code,
    failure_line,
    progress_line,
    shown,
)
from condor_dedicated.sweep.states import SubmissionLog, TaskState
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count
from condor_dedicated.workflow import SnapshotSource

_MOST_FAILURES = 10  # that are told one by one
# In seconds
_ASK_QUEUE_EVERY = 30
_EXPLAIN_AFTER = 60
_LINE_EVERY = 10


def jobs_of(folder: SweepFolder, source: SnapshotSource) -> JobHandle:
    constraint = f"{SWEEP} =?= {quote(folder.path.as_posix())}"
    return JobHandle(source.tools, source.schedd and schedd_of(source.schedd), constraint)


def cancel(folder: Path, source: SnapshotSource, tell: Callable[[str], None]) -> None:
    """Tasks that have ended keep their results."""
    sweep = SweepFolder(folder)
    if remove_clusters(jobs_of(sweep, source)):
        tell(f"cancelled the sweep in {shown(sweep.path)}; its command queues the unfinished tasks again")
    else:
        tell(f"the sweep in {shown(sweep.path)} is not in the queue")


def follow(folder: Path, source: SnapshotSource, tell: Callable[[str], None]) -> int:
    """Show the progress of the folder's last submission until it ends, and return its exit code."""
    sweep, bar = SweepFolder(folder), _ProgressBar(tell)
    tasks, submissions = sweep.definition().tasks, sweep.submissions()
    if not submissions:
        raise Problem(f"no task of the sweep in {sweep.path} was ever queued")
    log = SubmissionLog(submissions[-1])
    watch, failures, warn_at = _QueueWatch(jobs_of(sweep, source), source, log, bar.tell), 0, 0
    try:
        while True:
            for number in dict.fromkeys(log.read()):
                status = log.tasks[number]
                if status.state in (TaskState.FAILED, TaskState.HELD):
                    failures += 1
                    if failures <= _MOST_FAILURES:
                        bar.tell(failure_line(sweep.path, tasks[number], status))
                    elif failures == _MOST_FAILURES + 1:
                        bar.tell("more tasks fail; --collect lists them all")
            worst = max(log.cut_off.values(), default=0)
            if worst > warn_at and (warning := cut_off_warning(log, tasks)):
                warn_at = 2 * worst
                bar.tell(warning)
            bar.show(progress_line(log, time.time()), last=log.is_over)
            if log.is_over:
                break
            time.sleep(0.5)
            watch.check()
    finally:
        bar.leave()
    total = len(log.tasks) + log.submission.skipped
    if missing := len(log.tasks) - log.counts[TaskState.SUCCEEDED]:
        tell(f"{missing} of {count(total, 'task')} did not succeed; the same command runs only those again")
    else:
        tell(f"{count(total, 'task')} succeeded; the results are in {shown(sweep.path)}")
    return exit_code(log)


class _QueueWatch:
    """The look at the queue for what no event tells: that the sweep is gone, or why nothing runs."""

    def __init__(
        self, jobs: JobHandle, source: SnapshotSource, log: SubmissionLog, tell: Callable[[str], None]
    ) -> None:
        self._jobs, self._source, self._log, self._tell = jobs, source, log, tell
        self._asked = self._moved = time.monotonic()
        self._patience, self._absent, self._told = _EXPLAIN_AFTER, False, ""
        self._counts = dict(log.counts)

    def check(self) -> None:
        now, log = time.monotonic(), self._log
        if log.counts[TaskState.RUNNING] or log.counts != self._counts:
            self._moved, self._counts, self._patience = now, dict(log.counts), _EXPLAIN_AFTER
        if log.paused:
            self._once(f"the schedd makes no more of the sweep's jobs: {log.paused}")
        if now - self._asked < (5 if self._absent else _ASK_QUEUE_EVERY):
            return None
        self._asked = now
        try:
            absent = not clusters_of(self._jobs)
        except ToolError as error:
            return self._once(f"still waiting, but {error}")
        if absent and self._absent:  # the second time, as the last events are written after the removal
            log.close()
        self._absent = absent
        if not absent and log.last_cluster and now - self._moved > self._patience:
            self._patience *= 2
            for message in doctor.why_idle(self._source, [log.last_cluster]).values():
                self._once(message)
        return None

    def _once(self, message: str) -> None:
        if message != self._told:
            self._told = message
            self._tell(message)


class _ProgressBar:
    """One line that is redrawn on a terminal. Elsewhere it is told now and then, if a count changed."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._terminal = tell, sys.stderr.isatty()
        self._line, self._when = "", -math.inf

    def show(self, line: str, last: bool) -> None:
        if self._terminal:
            self._draw(line[: shutil.get_terminal_size().columns - 1])
        elif last or time.monotonic() - self._when >= _LINE_EVERY:
            counts = line.partition(", about")[0]
            if counts != self._line:
                self._line, self._when = counts, time.monotonic()
                self._tell(line)

    def tell(self, message: str) -> None:
        if self._terminal:
            self._draw("")
        self._tell(message)

    def leave(self) -> None:
        if self._terminal and self._line:
            print(file=sys.stderr)

    def _draw(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:<{len(self._line)}}\r{line}", end="", file=sys.stderr, flush=True)
            self._line = line
