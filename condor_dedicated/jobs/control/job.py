"""The one number that the user was given. Only a Job knows whether DAGMan or a job factory is behind it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.codes import HELD, IDLE, PARALLEL_UNIVERSE, REMOVED, SCHEDULER_UNIVERSE
from condor_dedicated.condor.event_log import EventLog
from condor_dedicated.condor.names import BATCH, TAG, WAITS
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.records import (
    SWEEP,
    JobId,
    JobRecord,
    Records,
    node_name,
    task_of_node,
    user_name,
)
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.model.recovery import RETRIES_IN_SWEEP, runs_again
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.model.status import (
    UNKNOWN,
    WAITING,
    JobState,
    JobStatus,
    Removal,
    overall,
    removed,
    status_of,
)
from condor_dedicated.jobs.model.sweep_folder import SweepSubmission
from condor_dedicated.jobs.model.task_states import Change, Task, TasksAre, TaskStates
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.lock import FolderLock

CANCELLING = "condor-dedicated cancel is ending its tasks"  # why DAGMan is held


class Job:
    """A job, or the one `task` of it that was named. `record` is an ad of the cluster with its number.

    What has become of its tasks is in its own log. The queue and the history fill in where that is silent.
    """

    def __init__(self, record: JobRecord, records: Records, task: int | None = None) -> None:
        self.record, self.records, self.id = record, records, JobId(record.id.cluster, task)
        self.folder = JobFolder(record.log.parent, record.tag or "")
        # The ads of what runs its tasks, by cluster and proc
        self.tries: dict[tuple[int, int], JobRecord] = {}
        self.queued: list[JobRecord] = []  # those that were in the queue at the last query, and had not ended
        self._is_queued = not record.has_ended
        self._log = EventLog(record.log)
        # Before the tasks of an array shared its log, only DAGMan's had them all.
        self._earlier_log = EventLog(self.folder.path / "batch.dag.nodes.log")
        self._doubts: dict[Task, JobStatus] = {}
        self._history_read = record.ad.integer("QDate") or 0
        self.see([record])

    @classmethod
    def find(cls, name: JobId, records: Records) -> Job:
        """A number that nobody knows, and a task that the job lacks, are a Problem."""
        record, task = records.find(name.cluster), name.task
        if record.is_node:  # by the task's own cluster
            record, task = records.find(record.id.cluster), record.id.task
        elif name.is_proc and task == 0 and not record.has_procs:  # condor_q's `123.0` is the whole job
            task = None
        job = cls(record, records, task)
        if task is not None and not (record.is_dagman or record.has_procs):
            raise Problem(f"job {name.cluster} is no array, so give {name.cluster} and not {name}")
        if task is not None and task not in job.states.statuses and len(job.states.statuses) >= job.size:
            raise Problem(f"there is no task {job.id}")
        return job

    @classmethod
    def submitted(cls, cluster: int, folder: JobFolder, spec: JobSpec, records: Records) -> Job:
        """A job that we have submitted. Its ad is made up from `spec`, which spares a query."""
        ad = {
            "ClusterId": str(cluster),
            "JobStatus": str(IDLE),
            "JobUniverse": str(SCHEDULER_UNIVERSE if spec.is_dag else PARALLEL_UNIVERSE),
            "QDate": str(int(time.time())),
            "Owner": quote(user_name()),
            "Iwd": quote(os.getcwd()),
            "UserLog": quote(str(folder.log)),
            BATCH: str(bool(spec.launch.batch)).lower(),
            WAITS: str(spec.after.waits).lower(),
            **({SWEEP: quote(spec.tasks.sweep)} if spec.tasks.sweep else {TAG: quote(folder.tag)}),
        }
        return cls(JobRecord(Ad(ad)), records)

    @cached_property
    def spec(self) -> JobSpec:
        """A job of an earlier release stored none. Its launcher's arguments give retries and checkpoints."""
        if stored := self.folder.spec():
            return stored
        words = [*self.folder.launcher_arguments(), "--"]
        given = dict(word.partition("=")[::2] for word in words[: words.index("--")])
        retries = int(given.get("--retries", RETRIES_IN_SWEEP if self.record.sweep else 0))
        return JobSpec().updated(retries=retries, checkpoint=("state",) if "--checkpoint" in given else ())

    @cached_property
    def sweep(self) -> SweepSubmission | None:
        """None also if its folder has moved, or now holds another sweep."""
        with suppress(OSError):
            if self.record.sweep:
                submission = SweepSubmission.load(self.folder.path)
                return submission if submission.cluster in (None, self.id.cluster) else None
        return None

    @cached_property
    def states(self) -> TaskStates:
        number, record, tasks = self.id.cluster, self.record, list[Task]()
        if record.has_procs:
            procs = len(self.sweep.tasks) if self.sweep else self.size
            return TaskStates(number, range(procs), TasksAre.PROCS)
        again = partial(runs_again, limits=self.spec.limits, in_sweep=bool(record.sweep))
        if not record.is_dagman:
            if record.tag:
                return TaskStates(number, [None], TasksAre.SUCCESSORS, again)
            return TaskStates(number, [None], TasksAre.ONE_CLUSTER)
        if self.sweep:
            tasks += self.sweep.tasks
        elif not record.sweep:
            tasks += (task_of_node(path.name) for path in self.folder.path.glob("task*"))
            tasks.sort(key=lambda task: task or 0)
        return TaskStates(number, tasks, TasksAre.NODES, again)

    @cached_property
    def lock(self) -> FolderLock:
        return FolderLock(self.folder.path)

    @property
    def size(self) -> int:
        """How many tasks it has, by its ad."""
        if self.record.is_dagman:
            return self.record.ad.integer("DAG_NodesTotal") or 1
        return self.record.ad.integer("TotalSubmitProcs") or 1

    @property
    def is_summed_up(self) -> bool:
        """Whether it is shown as counts of its tasks, as they are too many to show each."""
        return bool(self.record.sweep)

    @property
    def is_resubmitted_by_us(self) -> bool:
        """DAGMan submits its own nodes again."""
        return bool(self.record.tag) and not self.record.is_dagman

    @property
    def is_over(self) -> bool:
        named = None if self.id.task is None else self.states.statuses.get(self.id.task)
        return self.states.is_over or bool(named and named.result)

    @property
    def handle(self) -> JobHandle:
        """On all that the job, or its named task, has in the queue."""
        number, task = self.id.cluster, self.id.task
        if self.record.is_dagman:
            nodes = f"DAGManJobId == {number}"
            if task is None:
                return self.records.handle(f"ClusterId == {number} || {nodes}")
            return self.records.handle(f"{nodes} && DAGNodeName == {quote(node_name(task))}")
        if self.record.tag:
            return self.records.handle(f"{TAG} == {quote(self.record.tag)} && ClusterId >= {number}")
        return self.head if task is None else self.head.narrowed(f"ProcId == {task}")

    @property
    def head(self) -> JobHandle:
        """On the one cluster that has the job's number."""
        return self.records.handle(f"ClusterId == {self.id.cluster}")

    @property
    def _with_head(self) -> str:
        return f"({self.handle.constraint}) || ClusterId == {self.id.cluster}"

    def name_of(self, task: Task) -> JobId:
        """A job that was submitted again goes by its new number."""
        is_cluster = self.is_resubmitted_by_us and task in self.states.clusters
        return JobId(self.states.clusters[task] if is_cluster else self.id.cluster, task)

    def folder_of(self, task: Task) -> JobFolder:
        return self.folder.of_task(task) if self.record.is_dagman else self.folder

    def record_of(self, task: Task) -> JobRecord | None:
        """The last ad that was seen of the task."""
        if self.record.has_procs:
            return self.tries.get((self.id.cluster, task or 0))
        return self.tries.get((self.states.clusters.get(task, self.id.cluster), 0))

    def tasks(self) -> dict[Task, JobStatus]:
        """As far as they have been read. The task None stands for those that its folder cannot name."""
        known, is_over = self.states.statuses, self.states.is_over
        if self.id.task is not None:
            return {self.id.task: known.get(self.id.task, UNKNOWN if is_over else WAITING)}
        return known if len(known) >= self.size else {None: UNKNOWN if is_over else WAITING, **known}

    def recorded_tasks(self) -> dict[Task, JobStatus]:
        """By its log and the ads that it has seen. It asks nobody, and changes nothing."""
        list(self.read())
        list(self._corrected(self.tries.values()))
        is_unlogged = self.record.sweep and not self.sweep and all(it.has_ended for it in self.tries.values())
        if self.record.has_ended and (self.record.is_dagman or is_unlogged):
            self._close()
        return self.tasks()

    def catch_up(self) -> None:
        """Before it is followed. What has left the queue by now is settled, and so is not submitted again."""
        if self.record.has_ended:
            self.status()
        else:
            self.recorded_tasks()

    def status(self) -> JobStatus:
        """As it is now. It asks HTCondor only if the log has not seen the job end."""
        list(self.read())
        if not self.is_over:
            list(self.query())
            list(self.settle())
        found = overall(self.tasks().values())
        return found if self.is_over or not found.result else WAITING  # DAGMan may yet submit a task again

    def read(self) -> Iterator[Change]:
        """What is new in the log."""
        events = self._log.read()
        if self.record.is_dagman and self.record.tag:
            events = chain(self._earlier_log.read(), list(events))
        if self.record.sweep and not self.sweep:
            return
        for event in events:
            for change in self.states.take(event):
                self._doubts.pop(change.task, None)
                if self.id.task in (None, change.task):
                    yield change
        if self.record.is_dagman:
            yield from self._withdrawals()

    def _withdrawals(self) -> Iterator[Change]:
        states = self.states
        for task, why in self.folder.withdrawn_tasks().items():
            is_queued = task in states.clusters and task not in states.undecided
            is_unfinished = task in states.statuses and not states.statuses[task].result
            if self.id.task in (None, task) and is_unfinished and not is_queued:
                states.undecided.pop(task, None)
                yield from states.update(task, removed(why.read_text("utf-8"), False))

    def query(self) -> Iterator[Change]:
        """Correct the log by the queue: it misses events on a full disk, and when a shadow is killed."""
        found = self.records.queued(self._with_head)
        self._is_queued = not all(record.has_ended for record in found)
        if not self._is_queued and self.record.has_procs:
            self._is_queued = bool(self.records.handle(self._with_head).clusters())
        found = self.see(found)
        self.queued = [record for record in found if not record.has_ended]
        yield from self.read()  # an ad may be older than the log, but not newer
        yield from self._corrected(found)

    @property
    def is_in_doubt(self) -> bool:
        """Whether another query would soon be of use."""
        return bool(self._doubts) or (self.is_resubmitted_by_us and bool(self.states.undecided))

    def settle(self) -> Iterator[Change]:
        """After a query that found it gone, end its tasks, unless another command may submit it again."""
        if self._is_queued or self.states.is_over:
            return
        yield from self._corrected(record for record in self.tries.values() if record.has_ended)
        if self.states.unfinished > len(self.states.undecided) or len(self.states.statuses) < self.size:
            yield from self._corrected(self.recall())
        if self.is_resubmitted_by_us and self.states.undecided and self.record.is_own:
            if not self.lock.take():
                return
            self.lock.release()
            yield from self.read()
            if not self.states.undecided:  # the lock's last holder has submitted it
                return
        yield from self._close()

    def _close(self) -> list[Change]:
        was_removed = self.record.is_dagman and self.record.status == REMOVED
        return self.states.close(status_of(self.record).reason if was_removed else "")

    def recall(self) -> list[JobRecord]:
        """Its ads that have gone to the history since the last call. A schedd may keep no history."""
        newest = max((record.ad.integer("ServerTime") or 0 for record in self.tries.values()), default=0)
        with suppress(ToolError):
            found = self.records.past_since(self.record.owner, self._with_head, self._history_read)[::-1]
            self._history_read = max(self._history_read, newest)
            return self.see(found)
        return []

    def see(self, found: Iterable[JobRecord]) -> list[JobRecord]:
        """Take note of some of the job's ads. Returns those of the tasks that were asked for."""
        own = []
        for record in found:
            if record.is_dagman:
                self.record = record
            elif record.has_procs and (record.id.task is None or record.id.task < 0):
                pass  # a job factory's own ad
            elif self.record.is_dagman and not record.is_node:
                pass  # it stands in for a task that was withdrawn
            elif self.id.task in (None, record.id.task):
                self.tries[record.cluster, record.ad.integer("ProcId") or 0] = record
                own.append(record)
        return own

    def see_all(self) -> None:
        """Fetch the ads of its tasks, unless its own is the only one."""
        if self.record.is_dagman or self.record.has_procs:
            self.see(self.records.queued(self.handle.constraint))
            self.recall()

    def _corrected(self, found: Iterable[JobRecord]) -> Iterator[Change]:
        """An end counts at once. Another state counts if the log has had no news by the next query."""
        states = self.states
        for record in sorted(found, key=lambda one: one.cluster):
            task, status = record.id.task, status_of(record)
            is_new = task not in states.starts and task not in states.clusters
            states.queued(task, record.cluster)
            if states.clusters.get(task, record.cluster) != record.cluster or states.has_ended(task):
                continue
            if status.state is states.statuses.get(task, WAITING).state:
                self._doubts.pop(task, None)
            elif status.result or is_new or self._doubts.pop(task, None) == status:
                if status.state is JobState.IDLE and task in states.runs:
                    status = status._replace(reason="HTCondor has queued it again")
                yield from states.update(task, status)
            else:
                self._doubts[task] = status

    @property
    def is_held(self) -> bool:
        """Whether all its unfinished tasks are. A sweep's own rule removes those held for a fault."""
        if self.id.task is not None:
            return self.tasks()[self.id.task].state is JobState.HELD and not self.record.sweep
        return 0 < self.states.unfinished == self.states.counts[JobState.HELD] and not self.record.sweep

    @property
    def awaits_release(self) -> bool:
        """Whether someone has held it on purpose, by the last query."""
        records = [self.record, *self.queued] if self.record.is_dagman else self.queued
        return all(one.is_held_by_user and not _is_cancelling(one) for one in records if one.status == HELD)

    def why_held_up(self) -> str | None:
        """If all that it has in the queue is held, which may keep DAGMan from submitting more."""
        if self.record.is_dagman and self.record.status == HELD:
            if _is_cancelling(self.record):
                return f"job {self.id.cluster} was left half cancelled; cancel it again"
            return f"job {self.id.cluster} {status_of(self.record).phrase}"
        if self.queued and not self.record.sweep and all(record.status == HELD for record in self.queued):
            return f"job {self.queued[0].id} {status_of(self.queued[0]).phrase}"
        return None

    def hold_dagman(self, reason: str) -> None:
        """If it has one, and the whole job is named. The tasks that are in the queue go on."""
        if self.record.is_dagman and self.id.task is None and self.record.status != HELD:
            self.head.hold(reason)

    def stop_starting(self) -> list[JobRecord]:
        """Let no further task start. Returns those that run a launcher, which can be asked to end."""
        if self.record.has_procs:
            return []
        self.hold_dagman(CANCELLING)  # its removal kills all nodes
        tries = self.handle.narrowed(f"JobUniverse =!= {SCHEDULER_UNIVERSE}")
        tries.narrowed(f"JobStatus == {IDLE} || JobStatus == {HELD}").remove(Removal.CANCELLED)
        return [record for record in self.records.queued(tries.constraint) if not record.has_ended]

    def remove(self, tell: Callable[[str], None]) -> None:
        if self.record.has_procs and self.id.task is None:
            self.handle.remove_factory(self.id.cluster, Removal.CANCELLED)
        else:
            self.handle.remove(Removal.CANCELLED, tell)

    def check_followable(self) -> None:
        if self.record.kind == "other":
            raise Problem(
                f"job {self.id} was not submitted by run, batch or sweep; condor_tail shows its output"
            )
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                next(self.folder.path.iterdir(), None)
        except PermissionError:
            whose = "" if self.record.is_own else f" is {self.record.owner}'s, and"
            raise Problem(f"job {self.id}{whose} has its files in a folder that you may not read") from None


def _is_cancelling(record: JobRecord) -> bool:
    return status_of(record).reason.startswith(CANCELLING)


def jobs_in(found: Iterable[JobRecord], records: Records) -> list[Job]:
    """The jobs to which these ads belong. Of two ads of one proc, the later counts."""
    by_number: dict[int, list[JobRecord]] = {}
    for record in found:
        by_number.setdefault(record.id.cluster, []).append(record)
    jobs = [Job(max(own, key=lambda record: record.is_dagman), records) for own in by_number.values()]
    for job, own in zip(jobs, by_number.values()):
        job.see(own)
    return jobs
