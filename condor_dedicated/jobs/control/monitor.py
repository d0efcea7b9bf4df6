"""The state machine that follows jobs. It reads no clock, file or daemon, and only returns actions."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.condor.queue import HELD, IDLE, LOST_REASON, PARALLEL_UNIVERSE, RUNNING, ScheddStart
from condor_dedicated.launcher.shared.interface import NODE_LOST
from condor_dedicated.util.text import duration, host_ranges

# In seconds. The gaps between diagnoses double, as each one queries the whole pool.
_FIRST_DIAGNOSIS, _SLOWEST_DIAGNOSIS = 5, 120
_QUERY_INTERVAL = 15
_LOST_GRACE = 10  # for the other nodes to end, once one has reported a lost node
_RECONNECT_GRACE = 70  # a schedd that restarts tries at once, and again after a minute
_DISCONNECTED = (
    "is disconnected, as its schedd has restarted. Unless every node is reached again, it will run anew"
)
_FORGETS_IDLE_JOBS = 24  # 25.14 does when it restarts, 23.9 does not; those between are not known


class JobEnd(enum.Enum):
    """The way in which a job ended, or why it is followed no further."""

    EXITED = enum.auto()
    NODE_LOST = enum.auto()  # and HTCondor would have gone on waiting for it
    REMOTE_ERROR = enum.auto()  # on a node, of a kind that another try would meet again
    HELD = enum.auto()
    REMOVED = enum.auto()
    DROPPED = enum.auto()  # by HTCondor, for no fault of the job's. Only a new submission can run
    OUT_OF_TIME = enum.auto()


@dataclass(frozen=True)
class JobOutcome:
    """The result of one cluster. `hosts` has the host of each node that started in the last try."""

    end: JobEnd
    reason: str
    hosts: Mapping[int, str]
    tries: int
    exit_code: int | None = None
    silent_hosts: tuple[str, ...] = ()


class ActionType(enum.Enum):
    """The things that the monitor asks of its driver. A comment names the method that takes the answer."""

    TELL = enum.auto()
    START_OUTPUT = enum.auto()
    FINISH_OUTPUT = enum.auto()
    DIAGNOSE = enum.auto()  # on_diagnosis
    QUERY_QUEUE = enum.auto()  # on_queue and then on_schedd_start, or on_schedd_error
    QUERY_SLOTS = enum.auto()  # on_slots_lost, if they are
    FORCE_REMOVE = enum.auto()  # on_force_removed, on_left_alone or on_schedd_error


class Action(NamedTuple):
    """One request to the driver. `node` is for START_OUTPUT, and `message` for TELL and FORCE_REMOVE."""

    type: ActionType
    cluster: int = 0
    node: int = 0
    message: str = ""


@dataclass
class _JobState:
    """One try of a cluster, with the wait before it. The times are clock readings."""

    deadline: float
    next_diagnosis: float
    tries: int
    diagnosis_gap: float = _FIRST_DIAGNOSIS
    give_up_on_lost: float = math.inf
    disconnected_since: float = math.inf
    seen_idle: bool = False  # in the queue, while the log says that it runs
    why_evicted: str = ""  # not yet told, as a job that is removed logs the same
    dropped: str = ""  # why it is being removed
    hosts: dict[int, str] = field(default_factory=dict)
    ended_nodes: set[int] = field(default_factory=set)
    last_message: str = ""

    def silent_hosts(self) -> tuple[str, ...]:
        return tuple(sorted({host for node, host in self.hosts.items() if node not in self.ended_nodes}))


class JobMonitor:
    """The state of any number of clusters, each of which is in `active` until it is in `outcomes`.

    `max_wait` bounds each wait in the queue, and `max_run` each try, in seconds.
    """

    def __init__(
        self, max_wait: float | None = None, max_run: float | None = None, resumes: bool = False
    ) -> None:
        self._restarts_from = "its last checkpoint" if resumes else "the beginning"
        self._max_wait, self._max_run = max_wait or math.inf, max_run or math.inf
        self._next_query = math.inf
        self.active: dict[int, _JobState] = {}
        self.outcomes: dict[int, JobOutcome] = {}

    def add(self, cluster: int, now: float, tries: int = 0) -> None:
        """The cluster has begun to wait in the queue."""
        self.active[cluster] = _JobState(now + self._max_wait, now + _FIRST_DIAGNOSIS, tries)
        self.query_by(now + _QUERY_INTERVAL)

    def query_by(self, when: float) -> None:
        self._next_query = min(self._next_query, when)

    def on_event(self, event: JobEvent, now: float) -> list[Action]:
        cluster, job = event.cluster, self.active.get(event.cluster)
        if job is None:
            return []
        if event.starts_node:
            if event.node in job.hosts:  # a shadow that is killed logs nothing
                self.add(cluster, now, job.tries)
                job = self.active[cluster]
            told = self._tell_restart(cluster)
            if not job.hosts:
                job.tries, job.deadline, job.next_diagnosis = job.tries + 1, now + self._max_run, math.inf
            job.hosts[event.node] = event.host
            told.append(Action(ActionType.START_OUTPUT, cluster, event.node))
            return [*told, self._tell_hosts(cluster)] if event.type is EventType.EXECUTE else told
        if event.type is EventType.EXECUTE:
            return [self._tell_hosts(cluster)]
        if event.type is EventType.NODE_TERMINATED:
            job.ended_nodes.add(event.node)
            if event.exit_code == NODE_LOST:
                job.give_up_on_lost = min(job.give_up_on_lost, now + _LOST_GRACE)
            if job.disconnected_since < math.inf:  # the new shadow often reaches node 0 alone
                job.dropped = f"job {cluster} lost some nodes when the schedd restarted"
                job.give_up_on_lost = min(job.give_up_on_lost, now + _RECONNECT_GRACE)
        elif event.type is EventType.TERMINATED:
            return self._end(cluster, JobEnd.EXITED, f"exit code {event.exit_code}", event.exit_code)
        elif event.type is EventType.HELD:
            return self._end(cluster, JobEnd.HELD, f"job {cluster} was held: {event.reason}")
        elif event.type is EventType.ABORTED:
            # A shadow that cannot activate any claim has the job removed, and gives no reason.
            if not job.tries and not event.lines:
                return self._end(cluster, JobEnd.DROPPED, f"HTCondor dropped job {cluster} before it started")
            return self._end(cluster, JobEnd.REMOVED, f"job {cluster} was removed: {event.reason}")
        elif event.type is EventType.REMOTE_ERROR:
            # A serial job would be held for this. A parallel one may be run again and again.
            if event.has_hold_code:
                reason = f"job {cluster} failed: {event.title} {event.reason}"
                return self._end(cluster, JobEnd.REMOTE_ERROR, reason)
        elif job.hosts or event.type is EventType.SHADOW_EXCEPTION:
            why = "a node was lost" if job.give_up_on_lost < math.inf else event.reason
            self.add(cluster, now, job.tries)
            self.active[cluster].why_evicted, self._next_query = why, min(self._next_query, now + 1)
            return [Action(ActionType.FINISH_OUTPUT, cluster)]
        return []

    def on_clock(self, now: float) -> list[Action]:
        """One DIAGNOSE and one QUERY_QUEUE stand for all the clusters."""
        actions = []
        for cluster, job in list(self.active.items()):
            if now > job.deadline:
                what, limit = ("end", self._max_run) if job.hosts else ("start", self._max_wait)
                reason = f"job {cluster} did not {what} in {duration(limit)}"
                actions += self._end(cluster, JobEnd.OUT_OF_TIME, reason)
        if any(now > job.next_diagnosis for job in self.active.values()):
            actions.append(Action(ActionType.DIAGNOSE))
        if any(now > min(self._next_query, job.give_up_on_lost) for job in self.active.values()):
            actions.append(Action(ActionType.QUERY_QUEUE))
        return actions

    def on_diagnosis(self, messages: Mapping[int, str], now: float) -> list[Action]:
        actions = []
        for cluster, job in self.active.items():
            if now > job.next_diagnosis:
                job.diagnosis_gap = min(2 * job.diagnosis_gap, _SLOWEST_DIAGNOSIS)
                job.next_diagnosis = now + job.diagnosis_gap
            if cluster in messages and not job.hosts:
                actions += self._tell_once(cluster, messages[cluster])
        return actions

    def on_queue(self, ads: Mapping[int, Ad], now: float) -> list[Action]:
        """The log is silent if the schedd cannot write to it, and after some failures of the shadow."""
        actions, overdue = [], self._queried(now)
        for cluster, job in list(self.active.items()):
            if (ad := ads.get(cluster)) is None:
                reason = f"job {cluster} has left the queue, and its log does not say how"
                actions += self._end(cluster, JobEnd.REMOVED, reason)
            elif cluster in overdue and job.silent_hosts() and not ad.boolean("TransferringOutput"):
                # HTCondor waits for every node, and takes many minutes to give up on a host that is gone.
                actions.append(self._force_remove(cluster))
            elif ad.integer("JobStatus") == HELD:
                reason = f"job {cluster} was held: {ad.string('HoldReason')}"
                actions += self._end(cluster, JobEnd.HELD, reason)
            elif ad.integer("JobStatus") == IDLE and job.hosts:  # one such answer may be older than the log
                if job.seen_idle:
                    self.add(cluster, now, job.tries)
                    self.active[cluster].why_evicted = "HTCondor has queued it again"
                    actions += [Action(ActionType.FINISH_OUTPUT, cluster), *self._tell_restart(cluster)]
                else:
                    job.seen_idle, self._next_query = True, now + 2
            elif ad.integer("JobStatus") in (IDLE, RUNNING):
                job.seen_idle = False
                actions += self._tell_restart(cluster)
        return actions

    def on_schedd_start(self, ads: Mapping[int, Ad], start: ScheddStart, now: float) -> list[Action]:
        """Neither the log nor the job's ad shows that the schedd has restarted."""
        actions = []
        for cluster, ad in ads.items():
            job = self.active.get(cluster)
            if job is None or ad.integer("JobUniverse") not in (None, PARALLEL_UNIVERSE):
                continue
            status = ad.integer("JobStatus")
            last_change = max(ad.integer("QDate") or math.inf, ad.integer("ShadowBday") or 0)
            if status == RUNNING and (ad.integer("JobCurrentStartDate") or math.inf) < start.time:
                if job.disconnected_since == math.inf:
                    job.disconnected_since = now
                    actions.append(_tell(cluster, _DISCONNECTED))
                elif now > job.disconnected_since + _RECONNECT_GRACE and last_change < start.time:
                    actions.append(Action(ActionType.QUERY_SLOTS, cluster))
            elif status == IDLE and start.release >= _FORGETS_IDLE_JOBS and last_change < start.time:
                job.dropped = f"the schedd has restarted, and would never schedule job {cluster}"
                actions.append(self._force_remove(cluster))
        return actions

    def on_slots_lost(self, cluster: int) -> list[Action]:
        """HTCondor would call the job running for ever."""
        self.active[cluster].dropped = f"job {cluster} lost its slots when the schedd restarted"
        return [self._force_remove(cluster)]

    def on_force_removed(self, cluster: int) -> list[Action]:
        if why := self.active[cluster].dropped:
            return self._end(cluster, JobEnd.DROPPED, why)
        hosts = self.active[cluster].silent_hosts()
        reason = f"removed job {cluster}: no answer from {host_ranges(hosts)}"
        return self._end(cluster, JobEnd.NODE_LOST, reason, NODE_LOST, hosts)

    def on_left_alone(self, cluster: int, why: str) -> list[Action]:
        """The job is not the driver's to remove."""
        return self._tell_once(cluster, f"job {cluster} is stuck for now: {why}")

    def on_schedd_error(self, error: str, now: float) -> list[Action]:
        """A schedd that restarts keeps its jobs."""
        self._queried(now)
        told = (self._tell_once(one, f"job {one} cannot be seen for now: {error}") for one in self.active)
        return [action for actions in told for action in actions]

    def _queried(self, now: float) -> set[int]:
        """Set the time of the next query. Returns the clusters whose time for a lost node had run out."""
        self._next_query = now + _QUERY_INTERVAL
        overdue = {cluster for cluster, job in self.active.items() if now > job.give_up_on_lost}
        for cluster in overdue:
            self.active[cluster].give_up_on_lost = now + _LOST_GRACE
        return overdue

    def _force_remove(self, cluster: int) -> Action:
        job = self.active[cluster]
        why = job.dropped or f"{LOST_REASON} {host_ranges(job.silent_hosts())}"
        return Action(ActionType.FORCE_REMOVE, cluster, message=why)

    def _tell_hosts(self, cluster: int) -> Action:
        return _tell(cluster, f"is running on {host_ranges(self.active[cluster].hosts.values())}")

    def _tell_restart(self, cluster: int) -> list[Action]:
        job = self.active[cluster]
        why, job.why_evicted = job.why_evicted, ""
        return [_tell(cluster, f"will start again from {self._restarts_from}: {why}")] if why else []

    def _tell_once(self, cluster: int, message: str) -> list[Action]:
        job = self.active[cluster]
        repeated, job.last_message = job.last_message == message, message
        return [] if repeated else [Action(ActionType.TELL, cluster, message=message)]

    def _end(
        self, cluster: int, end: JobEnd, reason: str, code: int | None = None, silent: tuple[str, ...] = ()
    ) -> list[Action]:
        job = self.active.pop(cluster)
        self.outcomes[cluster] = JobOutcome(end, reason, job.hosts, job.tries, code, silent)
        return [Action(ActionType.FINISH_OUTPUT, cluster)]


def _tell(cluster: int, what: str) -> Action:
    return Action(ActionType.TELL, cluster, message=f"job {cluster} {what}")
