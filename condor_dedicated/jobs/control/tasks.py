"""Follows a batch job that DAGMan runs: the tasks of an array, or a job with a dependency."""

from __future__ import annotations

import math
import re
import time
from itertools import islice

from condor_dedicated.condor.queue import HELD, IDLE, REMOVED
from condor_dedicated.condor.records import TASK, JobId, JobRecord, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.control.follow import Follower
from condor_dedicated.jobs.control.job_output import JobOutput
from condor_dedicated.jobs.control.monitor import JobEnd, JobMonitor
from condor_dedicated.jobs.control.resubmission import retries_of
from condor_dedicated.launcher.shared.interface import NODE_LOST
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count, listing
from condor_dedicated.workflow import SnapshotSource

CANCELLING = "condor-dedicated cancel is ending its tasks"  # why DAGMan is held
_MOST_TOLD = 10
# In seconds
_FIRST_GAP, _LONGEST_GAP = 1, 10  # between queries
_PATIENCE = 30  # for DAGMan to submit a task


def follow_tasks(
    dag: JobRecord, task: int | None, records: Records, source: SnapshotSource, output: JobOutput
) -> int:
    """The highest exit code of the tasks, or that of one task. A task that has none is a Problem."""
    return TaskFollower(dag, task, records, source, output).follow()


class TaskFollower:
    """A follower of DAGMan's nodes. The queue shows new ones, and the history those that were too quick."""

    def __init__(
        self, dag: JobRecord, task: int | None, records: Records, source: SnapshotSource, output: JobOutput
    ) -> None:
        self._dag, self._records, self._output, self._tell = dag, records, output, output.terminal.tell
        self._id = JobId(dag.cluster, task)
        self._of_nodes = f"DAGManJobId == {dag.cluster}" + ("" if task is None else f" && {TASK} == {task}")
        self._monitor, handle = JobMonitor(), records.handle(self._of_nodes)
        self._follower = Follower(source, handle, self._monitor, self._tell_of_node, self._may_remove)
        self._nodes: dict[int, JobRecord] = {}  # the last that was seen of each
        self._closed: set[int] = set()
        self._stuck: dict[int, str] = {}
        self._history_read: int | None = None  # when, by the schedd's clock
        self._last_moved, self._last_message = time.monotonic(), ""

    def follow(self) -> int:
        self._look(first=True)
        gap: float = _FIRST_GAP
        while not self._is_over():
            due, followed = time.monotonic() + gap, len(self._monitor.active)
            while time.monotonic() < due:
                self._follower.step()
            seen = len(self._nodes)
            try:
                self._look()
            except ToolError as error:
                self._tell_once(f"job {self._id} cannot be seen for now: {error}")
            moved = seen != len(self._nodes) or followed != len(self._monitor.active)
            quickest = _FIRST_GAP + len(self._monitor.active) / 100
            gap = quickest if moved else max(quickest, min(gap * 1.2, _LONGEST_GAP))
        return self._result()

    def _is_over(self) -> bool:
        all_closed = len(self._closed) == len(self._nodes)
        return all_closed and (self._dag.has_ended or (self._id.task is not None and bool(self._nodes)))

    def _look(self, first: bool = False) -> None:
        dag = self._dag if first else self._records.find(self._dag.cluster)
        queued = {node.cluster: node for node in self._records.queued(self._of_nodes)}
        left = self._nodes.keys() - self._closed - queued.keys()
        missed = (dag.ad.integer("DAG_JobsSubmitted") or 0) > len(self._nodes.keys() | queued.keys())
        past = []
        if first or left or missed or dag.has_ended:
            past = self._records.past_since(dag, self._of_nodes, self._history_read)
            self._history_read = dag.ad.integer("ServerTime") or self._history_read
        self._dag, found = dag, {**queued, **{node.cluster: node for node in past}}
        for cluster in sorted((found.keys() | left) - self._closed):
            self._see(found.get(cluster) or self._nodes[cluster], gone=cluster not in found)
        self._check_progress()

    def _see(self, node: JobRecord, gone: bool) -> None:
        cluster, monitor = node.cluster, self._monitor
        self._nodes[cluster], outcome = node, monitor.outcomes.get(cluster)
        if cluster in monitor.active:
            if node.has_ended or gone:
                monitor.query_by(time.monotonic() + 1)  # in case its log is silent
        elif node.has_ended or gone:
            self._closed.add(cluster)
            self._stuck.pop(cluster, None)
            (self._output.close if outcome and outcome.tries else self._output.show_whole)(node)
        elif node.status == HELD or (outcome and outcome.end is JobEnd.REMOTE_ERROR):
            held = f"job {node.id} is held: {node.ad.string('HoldReason')}"
            if cluster not in self._stuck:
                self._stuck[cluster] = held if node.status == HELD or not outcome else outcome.reason
                self._tell(self._stuck[cluster])
        elif outcome is None or outcome.end is JobEnd.HELD:
            self._stuck.pop(cluster, None)
            monitor.outcomes.pop(cluster, None)
            self._follower.add(cluster, node.log, self._output.relay(node), midway=True)

    def _check_progress(self) -> None:
        now, dag = time.monotonic(), self._dag
        if len(self._nodes) > len(self._closed) + len(self._stuck):
            self._last_moved = now
        reason = dag.ad.string("HoldReason") or ""
        if dag.status == HELD and not reason.startswith(CANCELLING):
            raise Problem(f"job {dag.cluster} is held: {reason}. It is still in the queue")
        if now > self._last_moved + _PATIENCE and not dag.has_ended:
            if self._stuck:
                names = listing(self._nodes[cluster].id for cluster in self._stuck)
                raise Problem(f"{names} cannot go on. Job {dag.cluster} is still in the queue")
            if dag.status == HELD:
                raise Problem(f"job {dag.cluster} was left half cancelled; cancel it again")
            waits = (
                "DAGMan has not started" if dag.status == IDLE else "it waits for a dependency or its turn"
            )
            self._tell_once(f"job {self._id} has nothing in the queue yet: {waits}")

    def _may_remove(self, cluster: int) -> bool:
        """Only DAGMan can submit a node. With retries, its launcher has HTCondor queue it again."""
        node = self._nodes[cluster]
        return node.is_own and bool(self._monitor.active[cluster].dropped or not retries_of(node))

    def _tell_of_node(self, message: str) -> None:
        """Under the name that the user knows. Where each task runs is told only of the first few."""
        found = re.match("job ([0-9]+)", message)
        if not found or not (node := self._nodes.get(int(found[1]))):
            self._tell(message)
        elif " is running on " not in message or node.cluster in islice(self._nodes, _MOST_TOLD):
            self._tell(f"job {node.id}{message[found.end() :]}")

    def _tell_once(self, message: str) -> None:
        if message != self._last_message:
            self._last_message = message
            self._tell(message)

    def _code_of(self, node: JobRecord) -> int | None:
        outcome = self._monitor.outcomes.get(node.cluster)
        if outcome and outcome.exit_code is not None:
            return outcome.exit_code
        return NODE_LOST if node.lost_a_host else node.exit_code

    def _result(self) -> int:
        dag = self._dag
        tasks = {node.id: node for _, node in sorted(self._nodes.items())}  # DAGMan may retry one
        codes = {name: self._code_of(node) for name, node in tasks.items()}
        failed = [f"{name} ({code})" for name, code in codes.items() if code]
        if failed and len(tasks) > 1:
            self._tell(f"{len(failed)} of {count(len(tasks), 'task')} failed: {listing(failed)}")
        if unfinished := [tasks[name] for name, code in codes.items() if code is None]:
            first, more = unfinished[0], len(unfinished) - 1
            how = first.ending if first.has_ended else "has left the queue, and nothing says how"
            raise Problem(f"job {first.id} {how}" + (f"; {more} more did not finish" if more else ""))
        expected = 1 if self._id.task is not None else dag.ad.integer("DAG_NodesTotal") or math.inf
        if len(tasks) < expected and not (tasks and expected == math.inf and dag.exit_code == 0):
            raise Problem(self._why_missing(len(tasks), expected))
        return max(code or 0 for code in codes.values())

    def _why_missing(self, found: int, expected: float) -> str:
        dag = self._dag
        what = f"only {found} of the {expected:.0f} tasks of job {self._id}" if found else f"job {self._id}"
        if self._id.task is None and (dag.ad.integer("DAG_JobsSubmitted") or 0) > len(self._nodes):
            return f"the history no longer has every task of job {self._id}, so its exit code is not known"
        why = f"it {dag.ending}" if dag.status == REMOVED else dag.why_not_run()
        return f"{what} {'ran' if found else 'never ran'}: {why}"
