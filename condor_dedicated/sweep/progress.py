"""Says how far a sweep is: its progress bar, its failures, and its exit code."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from condor_dedicated.jobs.model.sweep_folder import STDERR, Task
from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST, TIME_LIMIT
from condor_dedicated.sweep.states import ENDED, SubmissionLog, TaskState, TaskStatus
from condor_dedicated.util.text import count, duration

OFTEN = 3  # times that a task is cut off before we warn
_BAR = 20


def progress_line(log: SubmissionLog, now: float) -> str:
    """`[#####---------------] 50/200 done, 8 running, 1 failed, about 6 min left`"""
    counts, skipped = log.counts, log.submission.skipped
    ended, total = sum(counts[state] for state in ENDED), len(log.tasks)
    filled = _BAR * (ended + skipped) // (total + skipped)
    parts = [f"{counts[TaskState.SUCCEEDED] + skipped}/{total + skipped} done"]
    parts += [f"{counts[state]} {state.value}" for state in (TaskState.RUNNING, TaskState.FAILED)]
    parts += [f"{counts[s]} {s.value}" for s in (TaskState.HELD, TaskState.CANCELLED) if counts[s]]
    if ended < total:
        pace = max(now - log.first_start, 0) / ended if log.first_start and ended else None
        parts.append(
            "time left unknown" if pace is None else f"about {duration(pace * (total - ended))} left"
        )
    return f"[{'#' * filled:-<{_BAR}}] {', '.join(parts)}"


def failure_line(folder: Path, task: Task, status: TaskStatus) -> str:
    code = status.exit_code
    if status.state is TaskState.HELD:
        return f"task {task.name} is held: {status.reason}"
    if status.reason or code is None:
        return f"task {task.name} failed: {status.reason}"
    meaning = {TIME_LIMIT: ", the time limit", NODE_LOST: ", a lost node"}.get(code, "")
    meaning = meaning if 0 <= code <= 255 else f" (0x{code % 2**32:X})"
    return f"task {task.name} failed with exit code {code}{meaning}; see {shown(folder / task.name / STDERR)}"


def cut_off_warning(log: SubmissionLog, tasks: Sequence[Task]) -> str | None:
    """About tasks that keep losing their machines, and have not succeeded."""
    often = [
        number
        for number, times in log.cut_off.most_common()
        if times >= OFTEN and log.tasks[number].state is not TaskState.SUCCEEDED
    ]
    if not often:
        return None
    others = f", and {count(len(often) - 1, 'other task')} {OFTEN} times or more" if often[1:] else ""
    advice = (
        "Each try loses the work since its last checkpoint, so see that the program writes them often"
        if log.submission.checkpoint
        else "Each try starts from the beginning: make the tasks shorter, or give --checkpoint"
    )
    worst = f"task {tasks[often[0]].name} was cut off {log.cut_off[often[0]]} times{others}"
    return f"warning: {worst}, so tasks may outlast the machines. {advice}"


def exit_code(log: SubmissionLog) -> int:
    """The highest of the tasks', as for a job array in Slurm. A task that has none counts as 125."""
    codes = {FAILED if status.exit_code is None else status.exit_code for status in log.tasks.values()}
    return max((code if 0 <= code <= 255 else 255 for code in codes), default=0)


def shown(path: Path) -> str:
    """Relative, if it is below the current folder."""
    here = os.path.realpath(os.curdir)
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
