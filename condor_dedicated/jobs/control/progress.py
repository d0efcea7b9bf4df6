"""Shows how far a sweep is, and which of its tasks fail."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal, View
from condor_dedicated.jobs.model.status import WORDS, JobResult, JobState
from condor_dedicated.jobs.model.sweep_folder import STDERR, SweepFolder, SweepSubmission, SweepTask
from condor_dedicated.jobs.model.task_states import Change, Task, TaskStates
from condor_dedicated.util.text import count, duration, printable

_OFTEN = 3  # times that a task is cut off before we warn
_MOST_FAILURES = 10  # that are told one by one
_LINE_EVERY = 10  # seconds
_ALWAYS_COUNTED = (JobState.RUNNING, JobResult.FAILED)
_MEANINGS = {JobResult.TIMEOUT: ", the time limit", JobResult.NODE_LOST: ", a lost node"}


class ProgressView(View):
    """A bar on a terminal. Elsewhere its line is told now and then, if a count has changed."""

    def __init__(self, job: Job, terminal: Terminal) -> None:
        super().__init__(job, terminal)
        self._folder = SweepFolder(Path(job.record.sweep or ""))
        self._tasks = self._folder.definition().tasks if job.sweep else []
        self._skipped = job.sweep.skipped if job.sweep and job.id.task is None else 0
        self._failures = self._warned_at = 0
        self._line, self._line_told = "", -math.inf
        columns = BarColumn(20), TextColumn("{task.description}"), TimeRemainingColumn()
        self._bar = Progress(
            *columns,
            console=Console(stderr=True),
            disable=not sys.stderr.isatty(),
            speed_estimate_period=3600,
        )
        if not self._bar.disable:
            self.tell = lambda message: self._bar.console.out(
                f"condor-dedicated: {printable(message)}", highlight=False
            )

    def __enter__(self) -> None:
        self._bar.add_task("")
        self._bar.start()
        for task, status in self._job.tasks().items():
            self.show(Change(task, status._replace(state=JobState.IDLE), status))
        self.poll()

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, change: Change) -> None:
        before, status = change.before, change.status
        has_failed = status.result in (JobResult.FAILED, *_MEANINGS) and before.state is not JobState.HELD
        if status.state is not before.state and (has_failed or status.state is JobState.HELD):
            self._failures += 1
            if self._failures <= _MOST_FAILURES:
                self.tell(self._failure_line(change))
            elif self._failures == _MOST_FAILURES + 1:
                self.tell("more tasks fail; --collect lists them all")

    def poll(self) -> None:
        job, states = self._job, self._job.states
        worst = max(states.cut_off.values(), default=0)
        is_worse = worst > self._warned_at
        if is_worse and job.sweep and (warning := cut_off_warning(job.sweep, states, self._tasks)):
            self._warned_at = 2 * worst
            self.tell(warning)
        total, counts = len(states.statuses) + self._skipped, states.counts
        parts = [f"{counts[JobResult.COMPLETED] + self._skipped}/{total} done"]
        for word in WORDS:
            if word in _ALWAYS_COUNTED or (counts[word] and word not in (JobState.IDLE, JobResult.COMPLETED)):
                parts.append(f"{counts[word]} {word.value}")
        line, is_due = ", ".join(parts), job.is_over or time.monotonic() > self._line_told + _LINE_EVERY
        self._bar.update(
            self._bar.task_ids[0], description=line, total=total, completed=total - states.unfinished
        )
        if self._bar.disable and is_due and line != self._line:
            self._line, self._line_told = line, time.monotonic()
            left = self._bar.tasks[0].time_remaining
            self.tell(f"{line}, about {duration(left)} left" if left else line)

    def finish(self) -> None:
        self.poll()
        tasks = self._job.tasks().values()
        total = count(len(tasks) + self._skipped, "task")
        if missing := sum(status.result is not JobResult.COMPLETED for status in tasks):
            self.tell(f"{missing} of {total} did not succeed; the same command runs only those again")
        elif self._job.sweep:
            self.tell(f"{total} succeeded; the results are in {shown(self._folder.path)}")
        else:
            self.tell(f"{total} succeeded, but {shown(self._folder.path)} no longer holds this sweep")

    def _failure_line(self, change: Change) -> str:
        status, code, sweep = change.status, change.status.exit_code, self._job.sweep
        if sweep is None:
            return f"job {self._job.name_of(change.task)} {status.phrase}"
        name = _name_of(change.task, sweep, self._tasks)
        if status.reason or code is None:
            return f"task {name} {'is held' if status.result is None else 'failed'}: {status.reason}"
        meaning = _MEANINGS.get(status.result or JobResult.FAILED, "")
        if not 0 <= code <= 255:
            meaning = f" (0x{code % 2**32:X})"
        errors = shown(self._folder.path / name / STDERR)
        return f"task {name} failed with exit code {code}{meaning}; see {errors}"


def cut_off_warning(
    submission: SweepSubmission, states: TaskStates, tasks: Sequence[SweepTask]
) -> str | None:
    """About tasks that keep losing their machines, and have not succeeded."""
    often = [
        task
        for task, times in states.cut_off.most_common()
        if times >= _OFTEN and states.statuses[task].result is not JobResult.COMPLETED
    ]
    if not often:
        return None
    others = f", and {count(len(often) - 1, 'other task')} {_OFTEN} times or more" if often[1:] else ""
    if submission.checkpoint:
        advice = (
            "Each try loses the work since its last checkpoint, so see that the program writes them often"
        )
    else:
        advice = "Each try starts from the beginning: make the tasks shorter, or give --checkpoint"
    name, times = _name_of(often[0], submission, tasks), states.cut_off[often[0]]
    worst = f"task {name} was cut off {times} times{others}"
    return f"warning: {worst}, so tasks may outlast the machines. {advice}"


def shown(path: Path) -> str:
    """Relative, if it is below the current folder."""
    here = os.path.realpath(os.curdir)
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _name_of(task: Task, submission: SweepSubmission, tasks: Sequence[SweepTask]) -> str:
    """A parallel task goes by its number, and a serial one by its place in the submission."""
    number = task or 0
    return tasks[number if submission.parallel else submission.tasks[number]].name
