"""Drives the monitor: gives it the event log, the clock and the queue, and carries out its actions."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.condor.event_log import EventLog
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.monitor import Action, ActionType, JobEnd, JobMonitor, JobOutcome
from condor_dedicated.jobs.spec import JobSpec
from condor_dedicated.jobs.submission import Submission

_POLL = 0.05  # seconds


class OutputRelay:
    """A copier of a job's output. Node 0's has every rank's, and is copied as it comes; the rest follow."""

    def __init__(self, folder: Path, out: BinaryIO, err: BinaryIO, streamed: bool = True) -> None:
        self._folder, self._streams, self._streamed = folder, {"out": out, "err": err}, streamed
        self._offsets: dict[int, dict[str, int]] = {}

    def start(self, node: int) -> None:
        """HTCondor empties a node's files whenever the node starts. Until then they are of an earlier try."""
        self._offsets[node] = dict.fromkeys(self._streams, 0)

    def poll(self) -> None:
        if self._streamed and 0 in self._offsets:
            self._copy(0)

    def finish(self) -> None:
        for node in sorted(self._offsets):
            self._copy(node)
        self._offsets.clear()

    def _copy(self, node: int) -> None:
        offsets = self._offsets[node]
        for name, stream in self._streams.items():
            with suppress(FileNotFoundError), (self._folder / f"{name}.{node}").open("rb") as file:
                file.seek(offsets[name])
                shutil.copyfileobj(file, stream)
                offsets[name] = file.tell()
                stream.flush()


def follow(submission: Submission, spec: JobSpec, relays: Mapping[int, OutputRelay]) -> dict[int, JobOutcome]:
    """Follow the clusters that are the keys of `relays`, until each has an outcome."""
    monitor, log = JobMonitor(spec.max_wait, spec.max_run), EventLog(submission.folder.log)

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
                    ads = submission.handle.query()
                    read_log()  # it may say why a job has just left the queue
                    perform(monitor.on_queue(ads, time.monotonic()))
                else:
                    submission.handle.force_remove(action.cluster)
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
        submission.ended = not monitor.active and ends <= {JobEnd.EXITED, JobEnd.NODE_LOST}
    return monitor.outcomes
