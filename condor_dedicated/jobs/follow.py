"""Follows a submitted job to its end, by its event log."""

from __future__ import annotations

import enum
import math
import time
from dataclasses import dataclass, replace

from condor_dedicated.condor.event_log import Event, EventLog, Kind
from condor_dedicated.condor.queue import HELD
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.jobs import advice
from condor_dedicated.jobs.relay import Relay
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.report.text import headline
from condor_dedicated.util.launcher import NODE_LOST
from condor_dedicated.util.text import duration, host_ranges

_POLL = 0.05
# In seconds. The gaps between diagnoses double, as each one queries the whole pool.
_FIRST_DIAGNOSIS, _SLOWEST_DIAGNOSIS = 5, 120
_LOOK_EVERY = 15
_LOST_GRACE = 10  # for the other nodes to end, once one has reported a lost node


class Ending(enum.Enum):
    EXITED = enum.auto()
    NODE_LOST = enum.auto()  # and HTCondor would have gone on waiting for it
    FAULT = enum.auto()  # on a node, of a kind that another try would meet again
    HELD = enum.auto()
    REMOVED = enum.auto()
    OUT_OF_TIME = enum.auto()


@dataclass(frozen=True)
class Outcome:
    """`hosts` has the host of each node that started in the last try."""

    ending: Ending
    reason: str
    hosts: dict[int, str]
    tries: int
    exit_code: int | None = None
    silent_hosts: tuple[str, ...] = ()


class Follower:
    """`max_wait` bounds each wait in the queue, and `max_run` each try, in seconds."""

    def __init__(
        self,
        submission: Submission,
        relay: Relay,
        max_wait: float = math.inf,
        max_run: float = math.inf,
    ) -> None:
        self._submission, self._relay = submission, relay
        self._max_wait, self._max_run = max_wait, max_run
        self._tell, self._ticket = submission.tell, submission.ticket
        self._title = f"job {submission.cluster}"
        self._log = EventLog(submission.layout.log)
        self._tries = 0
        self._next_look = time.monotonic() + _LOOK_EVERY
        self._wait_again()

    def follow(self) -> Outcome:
        while True:
            outcome = self._read_log() or self._check_clocks()
            if outcome:
                self._relay.finish()
                return outcome
            self._relay.pump()
            time.sleep(_POLL)

    def _wait_again(self) -> None:
        now = time.monotonic()
        self._hosts: dict[int, str] = {}
        self._ended: set[int] = set()
        self._deadline, self._give_up_on_lost = now + self._max_wait, math.inf
        self._gap: float = _FIRST_DIAGNOSIS
        self._next_diagnosis = now + self._gap
        self._said = ""

    def _outcome(self, ending: Ending, reason: str, exit_code: int | None = None) -> Outcome:
        return Outcome(ending, reason, self._hosts, self._tries, exit_code)

    def _read_log(self) -> Outcome | None:
        for event in self._log.news():
            if outcome := self._handle(event):
                return outcome
        return None

    def _handle(self, event: Event) -> Outcome | None:
        if event.kind is Kind.NODE_STARTED:
            self._node_started(event)
        elif event.kind is Kind.RUNNING:
            self._tell(f"{self._title} is running on {host_ranges(self._hosts.values())}")
        elif event.kind is Kind.NODE_ENDED:
            self._ended.add(event.node)
            if event.exit_code == NODE_LOST:
                self._give_up_on_lost = min(self._give_up_on_lost, time.monotonic() + _LOST_GRACE)
        elif event.kind is Kind.ENDED:
            self._submission.ended = True
            return self._outcome(Ending.EXITED, f"exit code {event.exit_code}", event.exit_code)
        elif event.kind is Kind.HELD:
            return self._outcome(Ending.HELD, f"{self._title} was held: {event.reason}")
        elif event.kind is Kind.REMOVED:
            return self._outcome(Ending.REMOVED, f"{self._title} was removed: {event.reason}")
        elif event.kind is Kind.REMOTE_ERROR:
            # A serial job would be held for this. A parallel one may be run again and again.
            if event.has_hold_code:
                return self._outcome(Ending.FAULT, f"{self._title} failed: {event.title} {event.reason}")
        elif self._hosts or event.kind is Kind.SHADOW_FAILED:
            self._relay.finish()
            why = "a node was lost" if self._give_up_on_lost < math.inf else event.reason
            self._tell(f"{self._title} will start again from the beginning: {why}")
            self._wait_again()
        return None

    def _node_started(self, event: Event) -> None:
        if event.node in self._hosts:  # a shadow that is killed logs nothing
            self._wait_again()
        if not self._hosts:
            self._tries += 1
            self._deadline, self._next_diagnosis = time.monotonic() + self._max_run, math.inf
        self._hosts[event.node] = event.host
        self._relay.start(event.node)

    def _check_clocks(self) -> Outcome | None:
        now = time.monotonic()
        if now > self._deadline:
            what = "end" if self._hosts else "start"
            seconds = self._max_run if self._hosts else self._max_wait
            return self._outcome(Ending.OUT_OF_TIME, f"{self._title} did not {what} in {duration(seconds)}")
        if now > self._next_diagnosis:
            self._explain(advice.about(self._submission.source, self._submission.cluster))
        try:
            if now > self._give_up_on_lost:
                return self._stop_waiting_for_lost()
            if now > self._next_look:
                return self._look()
        except ToolError as error:  # a schedd that restarts keeps its jobs
            self._say(f"{self._title} cannot be seen for now: {error}")
        return None

    def _explain(self, report: Report) -> None:
        self._gap = min(2 * self._gap, _SLOWEST_DIAGNOSIS)
        self._next_diagnosis = time.monotonic() + self._gap
        if report.jobs and report.jobs[0].verdict not in (Verdict.RUNNING, Verdict.HELD):
            verdict = report.jobs[0]
            more = f" For more: condor-dedicated doctor {verdict.cluster}" if verdict.cause else ""
            self._say(f"j{headline([verdict])[1:]}{more}")

    def _say(self, news: str) -> None:
        if news != self._said:
            self._tell(news)
        self._said = news

    def _look(self) -> Outcome | None:
        """The log is silent if the schedd cannot write to it, and after some failures of the shadow."""
        self._next_look = time.monotonic() + _LOOK_EVERY
        ad = self._ticket.look()
        if ad is None:
            gone = f"{self._title} has left the queue, and its log does not say how"
            return self._read_log() or self._outcome(Ending.REMOVED, gone)
        if ad.integer("JobStatus") == HELD:
            held = f"{self._title} was held: {ad.string('HoldReason')}"
            return self._read_log() or self._outcome(Ending.HELD, held)
        return None

    def _stop_waiting_for_lost(self) -> Outcome | None:
        """HTCondor waits for every node, and takes many minutes to give up on a host that is gone."""
        self._give_up_on_lost = time.monotonic() + _LOST_GRACE
        silent = sorted(set(self._hosts) - self._ended)
        ad = self._ticket.look()
        if not silent or ad is None or ad.boolean("TransferringOutput"):
            return None
        self._ticket.abandon()
        self._submission.ended = True
        hosts = tuple(sorted({self._hosts[node] for node in silent}))
        reason = f"removed {self._title}: no answer from {host_ranges(hosts)}"
        return replace(self._outcome(Ending.NODE_LOST, reason, NODE_LOST), silent_hosts=hosts)
