"""Drives the monitor: gives it the event log, the clock and the queue, and carries out its actions."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.event_log import EventLog, last_try
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.condor.wake import wake_schedd
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.monitor import Action, ActionType, JobEnd, JobMonitor, JobOutcome
from condor_dedicated.jobs.control.relay import OutputRelay
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.submission import Submission
from condor_dedicated.workflow import SnapshotSource

_POLL, _POLL_PER_JOB = 0.05, 0.002  # seconds
_MOST_DIAGNOSED = 2


class Follower:
    """The driver of a monitor, for jobs that `handle` finds.

    It removes a job that HTCondor would wait for in vain, if `may_remove(cluster)` agrees.
    """

    def __init__(
        self,
        source: SnapshotSource,
        handle: JobHandle,
        monitor: JobMonitor,
        tell: Callable[[str], None],
        may_remove: Callable[[int], bool] = lambda cluster: True,
    ) -> None:
        self.monitor, self._source, self._handle = monitor, source, handle
        self._tell, self._may_remove = tell, may_remove
        self._logs: dict[int, EventLog] = {}
        self._relays: dict[int, OutputRelay] = {}
        self._ads: dict[int, Ad] = {}
        self._last_start = 0.0

    def add(self, cluster: int, log: Path, relay: OutputRelay, midway: bool = False) -> None:
        """Give `midway` for a job that may have been held or run before. Its past tries are passed over."""
        self._logs[cluster], self._relays[cluster] = EventLog(log), relay
        past = self._logs[cluster].read() if midway else ()
        events, tries = last_try([event for event in past if event.cluster == cluster])
        self.monitor.add(cluster, time.monotonic(), tries)
        if midway:
            self.monitor.query_by(time.monotonic() + 1)
        for event in events:
            self._perform(self.monitor.on_event(event, time.monotonic()))

    def step(self) -> None:
        """Pause, and then act on all that is new."""
        time.sleep(max(_POLL, _POLL_PER_JOB * len(self.monitor.active)))
        self._read_logs()
        self._perform(self.monitor.on_clock(now := time.monotonic()))
        for cluster in self.monitor.active:
            self._relays[cluster].poll()
            if self._relays[cluster].awaits_ad:
                self.monitor.query_by(now + 0.5 + (now - self._last_start) / 4)

    def _read_logs(self) -> None:
        for cluster in list(self.monitor.active):
            for event in self._logs[cluster].read():
                if event.cluster == cluster:
                    self._perform(self.monitor.on_event(event, time.monotonic()))

    def _perform(self, actions: Iterable[Action]) -> None:
        for action in actions:
            try:
                self._perform(self._answer(action))
            except ToolError as error:
                self._perform(self.monitor.on_schedd_error(str(error), time.monotonic()))

    def _answer(self, action: Action) -> list[Action]:
        monitor, cluster = self.monitor, action.cluster
        if action.type is ActionType.TELL:
            self._tell(action.message)
        elif action.type is ActionType.START_OUTPUT:
            self._last_start = time.monotonic()
            self._relays[cluster].start(action.node)
        elif action.type is ActionType.FINISH_OUTPUT:
            self._relays[cluster].finish()
        elif action.type is ActionType.DIAGNOSE:
            idle = [one for one, job in monitor.active.items() if not job.hosts]
            messages = doctor.why_idle(
                self._source, idle[:_MOST_DIAGNOSED], partial(wake_schedd, self._handle)
            )
            return monitor.on_diagnosis(messages, time.monotonic())
        elif action.type is ActionType.QUERY_QUEUE:
            return self._query_queue()
        elif action.type is ActionType.QUERY_SLOTS:
            return monitor.on_slots_lost(cluster) if self._handle.has_lost_slots(self._ads[cluster]) else []
        elif self._may_remove(cluster):
            self._handle.force_remove(cluster, action.message, self._tell)
            return monitor.on_force_removed(cluster)
        else:
            return monitor.on_left_alone(cluster, action.message)
        return []

    def _query_queue(self) -> list[Action]:
        self._ads = ads = self._handle.query()
        for cluster in ads.keys() & self._relays.keys():
            self._relays[cluster].see(ads[cluster])
        self._read_logs()  # they may say why a job has just left the queue
        self._perform(self.monitor.on_queue(ads, time.monotonic()))
        start = self._handle.schedd_start(next(iter(ads.values()))) if ads else None
        return self.monitor.on_schedd_start(ads, start, time.monotonic()) if start else []


def follow(submission: Submission, spec: JobSpec, relays: Mapping[int, OutputRelay]) -> dict[int, JobOutcome]:
    """Follow the clusters that are the keys of `relays`, until each has an outcome."""
    monitor = JobMonitor(spec.max_wait, spec.max_run, bool(spec.checkpoint))
    follower = Follower(submission.source, submission.handle, monitor, submission.tell)
    for cluster, relay in relays.items():
        follower.add(cluster, submission.folder.log, relay)
    try:
        while monitor.active:
            follower.step()
    finally:
        ends = {outcome.end for outcome in monitor.outcomes.values()}
        submission.ended = not monitor.active and ends <= {JobEnd.EXITED, JobEnd.NODE_LOST, JobEnd.DROPPED}
    return monitor.outcomes


def exit_status(code: int, tell: Callable[[str], None]) -> int:
    """Ours, for a job's exit code. Windows has 32 bits; Unix would keep the last 8, which may all be 0."""
    if 0 <= code <= 255:
        return code
    tell(f"the program's exit code was {code} (0x{code % 2**32:X})")
    return code if os.name == "nt" else 255
