"""What has become of each task, by the event logs of a sweep's submissions."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.jobs.model.sweep_folder import SweepFolder, SweepSubmission, Task
from condor_dedicated.launcher.shared.interface import NODE_LOST, TIME_LIMIT
from condor_dedicated.util.errors import Problem

_SUBMIT, _RELEASED, _CLUSTER_REMOVED, _FACTORY_PAUSED, _FACTORY_RESUMED = 0, 13, 36, 37, 38
_CUT_OFF = (EventType.EVICTED, EventType.SHADOW_EXCEPTION, EventType.RECONNECT_FAILED)
_HEAD = re.compile(rb"\s*([0-9]{3}) \(([0-9]+)\.(-?[0-9]+)\.-?[0-9]+\) (\S+ \S+) ?")
_END = re.compile(rb"\n\.\.\.\r?\n")
_UNUSED = (b"006", b"040")  # most events: image size, file transfer
_BLOCK = 1 << 20


class TaskState(str, enum.Enum):
    """The words in the `state` column."""

    IDLE = "idle"
    RUNNING = "running"
    HELD = "held"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = (TaskState.SUCCEEDED, TaskState.FAILED, TaskState.CANCELLED)


class TaskStatus(NamedTuple):
    """A state, with the exit code and HTCondor's reason where there is one."""

    state: TaskState
    exit_code: int | None = None
    reason: str = ""


_IDLE, _RUNNING = TaskStatus(TaskState.IDLE), TaskStatus(TaskState.RUNNING)
_SUCCEEDED, _CANCELLED = TaskStatus(TaskState.SUCCEEDED, 0), TaskStatus(TaskState.CANCELLED)


class SubmissionLog:
    """The tasks of one submission, as far as its log has been read.

    A serial task is a proc of one cluster. A parallel one is a node of a DAG, with a cluster for each try.
    """

    def __init__(self, submission: SweepSubmission) -> None:
        self.submission = submission
        self.tasks = dict.fromkeys(submission.tasks, _IDLE)  # by number
        self.counts = Counter({TaskState.IDLE: len(self.tasks)})
        self.cut_off: Counter[int] = Counter()
        self.first_start: float | None = None
        self.paused = ""  # why the schedd makes no more jobs
        self.last_cluster = submission.cluster
        self._offset, self._gone = 0, False
        self._nodes: dict[int, int] = {}
        self._last_ends: dict[int, TaskStatus] = {}  # of tries after which DAGMan may make another
        self._changed: list[int] = []

    @property
    def is_over(self) -> bool:
        all_ended = sum(self.counts[state] for state in ENDED) == len(self.tasks)
        return self._gone or (all_ended and not self.submission.parallel)

    def read(self) -> list[int]:
        """Returns the tasks that have failed or been held since the last call."""
        for block in self._blocks():
            if not block.startswith(_UNUSED) and (head := _HEAD.match(block)):
                title, *lines = map(str.strip, block[head.end() :].decode(errors="replace").split("\n"))
                self._take(int(head[1]), int(head[2]), int(head[3]), head[4].decode(), title, lines)
        changed, self._changed = self._changed, []
        return changed

    def close(self) -> None:
        """For when the sweep has left the queue."""
        self._gone = True
        for number, status in self.tasks.items():
            if status.state not in ENDED:
                self._set(number, self._last_ends.get(number, _CANCELLED))

    def _blocks(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self.submission.log.open("rb") as file:
            file.seek(self._offset)
            rest = b""
            while content := file.read(_BLOCK):
                *whole, rest = _END.split(rest + content)
                self._offset = file.tell() - len(rest)
                yield from whole

    def _take(self, kind: int, cluster: int, proc: int, time: str, title: str, lines: list[str]) -> None:
        number = self._number(kind, cluster, proc, lines)
        if number is None:
            ended = kind in (EventType.TERMINATED, EventType.ABORTED) and self.submission.parallel
            if ended or kind == _CLUSTER_REMOVED:
                self.close()
            elif kind in (_FACTORY_PAUSED, _FACTORY_RESUMED):
                self.paused = " ".join([title, *lines]) if kind == _FACTORY_PAUSED else ""
            return
        before = self.tasks[number]
        if kind == EventType.EXECUTE:
            self._last_ends.pop(number, None)
            self._set(number, _RUNNING)
            with suppress(ValueError):
                self.first_start = self.first_start or datetime.fromisoformat(time).timestamp()
        elif kind in _CUT_OFF and before is _RUNNING:
            self.cut_off[number] += 1
            self._set(number, _IDLE)
        elif kind == EventType.HELD:
            late = f"Code 3 Subcode {TIME_LIMIT}" in lines
            self._set(number, TaskStatus(TaskState.HELD, TIME_LIMIT if late else None, "".join(lines[:1])))
        elif kind == _RELEASED:
            self._set(number, _IDLE)
        elif kind == EventType.TERMINATED:
            code = JobEvent(EventType.TERMINATED, cluster, lines=tuple(lines[:1])).exit_code
            self._end(number, _SUCCEEDED if code == 0 else TaskStatus(TaskState.FAILED, code))
        elif kind == EventType.ABORTED and before.state not in ENDED:
            reason = "".join(lines[:1])
            if not re.search("PeriodicRemove|SYSTEM_PERIODIC", reason):
                self._end(number, _CANCELLED)
            elif before.state is TaskState.HELD:
                self._end(number, before._replace(state=TaskState.FAILED))
            else:
                self._end(number, TaskStatus(TaskState.FAILED, None, reason))

    def _number(self, kind: int, cluster: int, proc: int, lines: Sequence[str]) -> int | None:
        if not self.submission.parallel:
            return self.submission.tasks[proc] if 0 <= proc < len(self.submission.tasks) else None
        node = kind == _SUBMIT and re.search('DAG(?: Node: |NodeName = ")task([0-9]+)', "\n".join(lines))
        if node and int(node[1]) in self.tasks:
            self._nodes[cluster], self.last_cluster = int(node[1]), cluster
        return self._nodes.get(cluster)

    def _end(self, number: int, status: TaskStatus) -> None:
        if self.submission.parallel and status.exit_code in (None, NODE_LOST) and not self._gone:
            self.cut_off[number] += self.tasks[number] is _RUNNING and status is not _CANCELLED
            self._last_ends[number], status = status, _IDLE
        self._set(number, status)

    def _set(self, number: int, status: TaskStatus) -> None:
        before, self.tasks[number] = self.tasks[number], status
        self.counts[before.state] -= 1
        self.counts[status.state] += 1
        if status.state in (TaskState.FAILED, TaskState.HELD):
            self._changed.append(number)


def read_logs(folder: SweepFolder) -> list[SubmissionLog]:
    """The oldest first. Only the last can still be in the queue."""
    logs = [SubmissionLog(submission) for submission in folder.submissions()]
    for log in logs:
        log.read()
        if log is not logs[-1]:
            log.close()
    return logs


def statuses(tasks: Sequence[Task], logs: Sequence[SubmissionLog]) -> list[TaskStatus]:
    """For each task, by the last submission that had it."""
    found = [_CANCELLED] * len(tasks)
    for log in logs:
        for number, status in log.tasks.items():
            if number >= len(found):
                raise Problem(f"{log.submission.path} is damaged: it has a task that sweep.json lacks")
            found[number] = status
    return found
