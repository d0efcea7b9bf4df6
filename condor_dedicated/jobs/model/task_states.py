"""What has become of each task of a job, by the events of its log. It reads no clock, file or daemon."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.condor.records import task_of_node
from condor_dedicated.jobs.model.status import (
    AT_WORK,
    UNKNOWN,
    WAITING,
    JobResult,
    JobState,
    JobStatus,
    Removal,
    exited,
    removed,
)
from condor_dedicated.launcher.shared.interface import NODE_LOST, TIME_LIMIT

Task = Optional[int]  # None is the one task of a job that is neither an array nor a sweep
_CUT_OFF = (EventType.EVICTED, EventType.SHADOW_EXCEPTION, EventType.RECONNECT_FAILED)
_NOT_SUBMITTED = JobStatus(JobState.ENDED, JobResult.NOT_RUN, reason="DAGMan did not submit it")


class TasksAre(enum.Enum):
    """What the tasks of a job are in the queue."""

    PROCS = enum.auto()  # of its cluster
    NODES = enum.auto()  # of its DAG, with a cluster for each submission
    ONE_CLUSTER = enum.auto()  # in a log that other jobs may share
    SUCCESSORS = enum.auto()  # its cluster, and those that were submitted from its folder in place of that


@dataclass
class Run:
    """The current start of a task."""

    hosts: dict[int, str] = field(default_factory=dict)  # by node
    ended: dict[int, int | None] = field(default_factory=dict)  # each node's exit code

    @property
    def has_lost_node(self) -> bool:
        return NODE_LOST in self.ended.values()

    @property
    def silent_hosts(self) -> list[str]:
        return sorted({host for node, host in self.hosts.items() if node not in self.ended})


class Change(NamedTuple):
    """News of a task. There is no event where the queue or the history brought it."""

    task: Task
    before: JobStatus
    status: JobStatus
    event: JobEvent | None = None

    @property
    def starts_try(self) -> bool:
        return self.event is not None and self.event.starts_node and self.event.node == 0


class TaskStates:
    """The tasks of the job `number`. Without a number, it is the first job in the log.

    An end for which `runs_again` holds is `undecided`, and the task idle, until it is submitted anew or the
    job is closed.
    """

    def __init__(
        self,
        number: int | None,
        tasks: Iterable[Task],
        tasks_are: TasksAre,
        runs_again: Callable[[JobStatus], bool] = lambda end: False,
    ) -> None:
        self.number, self._tasks_are, self._runs_again = number, tasks_are, runs_again
        self.statuses: dict[Task, JobStatus] = dict.fromkeys(tasks, WAITING)
        self.counts: Counter[JobState | JobResult] = Counter({JobState.IDLE: len(self.statuses)})
        self.runs: dict[Task, Run] = {}
        self.last_run = Run()
        self.starts, self.cut_off, self.submissions = Counter[Task](), Counter[Task](), Counter[Task]()
        self.clusters: dict[Task, int] = {}  # the last of each, unless they are procs
        self.undecided: dict[Task, JobStatus] = {}
        self.paused = ""  # why the job factory makes no more procs
        self._task_in: dict[int, Task] = {}
        self._is_closed, self._last_removal = False, ""

    @property
    def unfinished(self) -> int:
        return self.counts[JobState.IDLE] + self.counts[JobState.RUNNING] + self.counts[JobState.HELD]

    @property
    def is_over(self) -> bool:
        return self._is_closed or (not self.unfinished and self._tasks_are is not TasksAre.NODES)

    def take(self, event: JobEvent) -> list[Change]:
        kind, cluster = event.type, event.cluster
        self.number = self.number or cluster
        if self._tasks_are is TasksAre.PROCS:
            if cluster != self.number:
                return []
            is_task = event.proc in self.statuses
            return self._of_task(event.proc, event) if is_task else self._of_factory(event)
        if self._tasks_are is TasksAre.NODES:
            if cluster == self.number:
                return self._of_dagman(event)
            if kind is EventType.SUBMIT and cluster > self.number and (node := event.dag_node):
                self.queued(task_of_node(node), cluster)
        elif cluster == self.number or (cluster > self.number and self._tasks_are is TasksAre.SUCCESSORS):
            self.queued(None, cluster)
        return self._of_task(self._task_in[cluster], event) if cluster in self._task_in else []

    def queued(self, task: Task, cluster: int) -> None:
        """Take note of a cluster of the task. From the first sight of a later one, only that counts."""
        if self._tasks_are is not TasksAre.PROCS and cluster > self.clusters.get(task, 0):
            self._task_in.pop(self.clusters.get(task, 0), None)
            self.clusters[task], self._task_in[cluster] = cluster, task
            self.submissions[task] += 1
            self.undecided.pop(task, None)
            self.update(task, WAITING)

    def update(self, task: Task, status: JobStatus, event: JobEvent | None = None) -> list[Change]:
        if status.result and not self._is_closed and self._runs_again(status):
            self.undecided[task], status = status, WAITING._replace(reason=status.reason)
        if before := self.statuses.get(task):
            self.counts[before.word] -= 1
        self.statuses[task] = status
        self.counts[status.word] += 1
        if status.state is not JobState.RUNNING:
            self.runs.pop(task, None)
        return [Change(task, before or WAITING, status, event)]

    def has_ended(self, task: Task) -> bool:
        """Whether the task's last cluster has."""
        return task in self.undecided or self.statuses.get(task, WAITING).result is not None

    def close(self, removal: str = "") -> list[Change]:
        """The job has left the queue, and `removal` is the reason if it was removed."""
        changes, self._is_closed = [], True
        for task in [task for task, status in self.statuses.items() if not status.result]:
            if removal:
                end = removed(removal, task in self.starts)
            elif self._tasks_are is TasksAre.NODES and task not in self.clusters:
                end = _NOT_SUBMITTED
            else:
                end = self.undecided.get(task, UNKNOWN)
            changes += self.update(task, end)
        self.undecided.clear()
        return changes

    def _of_factory(self, event: JobEvent) -> list[Change]:
        if event.type is EventType.CLUSTER_REMOVED:  # which gives no reason of its own
            return self.close(self._last_removal)
        if event.type in (EventType.FACTORY_PAUSED, EventType.FACTORY_RESUMED):
            self.paused = " ".join(event.text.split()) if event.type is EventType.FACTORY_PAUSED else ""
        return []

    def _of_dagman(self, event: JobEvent) -> list[Change]:
        if event.type is EventType.ABORTED:
            return self.close(event.reason or "DAGMan was removed")
        return self.close() if event.type is EventType.TERMINATED else []

    def _of_task(self, task: Task, event: JobEvent) -> list[Change]:
        kind, before = event.type, self.statuses[task]
        if kind is EventType.SUBMIT or self.has_ended(task):
            return []
        if kind in (EventType.EXECUTE, EventType.NODE_EXECUTE):
            self._start(task, event)
            return self.update(task, AT_WORK, event)
        if kind is EventType.TERMINATED:
            return self.update(task, exited(event.exit_code), event)
        if kind is EventType.ABORTED:
            return self.update(task, self._aborted(task, event), event)
        if kind is EventType.HELD:
            code = TIME_LIMIT if event.hold_codes == (3, TIME_LIMIT) else None  # in a sweep of format 1
            return self.update(task, JobStatus(JobState.HELD, None, code, event.reason), event)
        if kind is EventType.RELEASED and before.state is JobState.HELD:
            return self.update(task, WAITING, event)
        if kind in _CUT_OFF and (task in self.runs or kind is EventType.SHADOW_EXCEPTION):
            return self.update(task, WAITING._replace(reason=self._cut_off(task, event)), event)
        if kind is EventType.NODE_TERMINATED and task in self.runs:
            self.runs[task].ended[event.node] = event.exit_code
        return [Change(task, before, before, event)]

    def _start(self, task: Task, event: JobEvent) -> None:
        run = self.runs.get(task)
        if run is None or (event.starts_node and event.node in run.hosts):  # a killed shadow logs nothing
            run = self.last_run = self.runs[task] = Run()
            self.starts[task] += 1
        if event.starts_node:
            run.hosts[event.node] = event.host

    def _cut_off(self, task: Task, event: JobEvent) -> str:
        """Returns why."""
        if task in self.runs:
            self.cut_off[task] += 1
            if self.runs[task].has_lost_node:
                return "a node was lost"
        return event.title if event.type is EventType.EVICTED else event.reason.rstrip(".")

    def _aborted(self, task: Task, event: JobEvent) -> JobStatus:
        reason, before = event.reason, self.statuses[task]
        if before.state is JobState.HELD and is_by_policy(reason):
            reason = before.reason if before.exit_code else f"{Removal.HELD}: {before.reason}"
        self._last_removal = reason
        return removed(reason, task in self.starts)


def is_by_policy(reason: str) -> bool:
    """Whether HTCondor's reason for a removal names a periodic rule, and not a person."""
    return bool(re.search("PeriodicRemove|SYSTEM_PERIODIC", reason))
