"""Drives the monitor: gives it the event log, the clock and the queue, and carries out its actions."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.event_log import EventLog
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.monitor import Action, ActionType, JobEnd, JobMonitor, JobOutcome
from condor_dedicated.jobs.relay import OutputRelay
from condor_dedicated.jobs.spec import JobSpec
from condor_dedicated.jobs.submission import Submission

_POLL = 0.05  # seconds


def follow(submission: Submission, spec: JobSpec, relays: Mapping[int, OutputRelay]) -> dict[int, JobOutcome]:
    """Follow the clusters that are the keys of `relays`, until each has an outcome."""
    monitor, log = (
        JobMonitor(spec.max_wait, spec.max_run, bool(spec.checkpoint)),
        EventLog(submission.folder.log),
    )
    handle = submission.handle
    ads: dict[int, Ad] = {}

    def read_log() -> None:
        for event in log.read():
            perform(monitor.on_event(event, time.monotonic()))

    def perform(actions: Iterable[Action]) -> None:
        for action in actions:
            try:
                if action.type is ActionType.TELL:
                    submission.tell(action.message)
                elif action.type is ActionType.START_OUTPUT:
                    relays[action.cluster].start(action.node)
                elif action.type is ActionType.FINISH_OUTPUT:
                    relays[action.cluster].finish()
                elif action.type is ActionType.DIAGNOSE:
                    messages = doctor.why_idle(submission.source, list(monitor.active))
                    perform(monitor.on_diagnosis(messages, time.monotonic()))
                elif action.type is ActionType.QUERY_QUEUE:
                    ads.clear()
                    ads.update(handle.query())
                    read_log()  # it may say why a job has just left the queue
                    perform(monitor.on_queue(ads, time.monotonic()))
                    if ads and (start := handle.schedd_start(next(iter(ads.values())))):
                        perform(monitor.on_schedd_start(ads, start, time.monotonic()))
                elif action.type is ActionType.QUERY_SLOTS:
                    if handle.has_lost_slots(ads[action.cluster]):
                        perform(monitor.on_slots_lost(action.cluster))
                else:
                    handle.force_remove(action.cluster)
                    perform(monitor.on_force_removed(action.cluster))
            except ToolError as error:
                perform(monitor.on_schedd_error(str(error), time.monotonic()))

    for cluster in relays:
        monitor.add(cluster, time.monotonic())
    try:
        while monitor.active:
            time.sleep(_POLL)
            read_log()
            perform(monitor.on_clock(time.monotonic()))
            for cluster in monitor.active:
                relays[cluster].poll()
    finally:
        ends = {outcome.end for outcome in monitor.outcomes.values()}
        submission.ended = not monitor.active and ends <= {JobEnd.EXITED, JobEnd.NODE_LOST, JobEnd.DROPPED}
    return monitor.outcomes
