"""Asks daemons for their configuration, side by side, and notes those that do not answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from operator import itemgetter

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.config.config_val import NoConnection
from condor_dedicated.condor.names import host_of
from condor_dedicated.condor.tools import ToolError, ToolTimeout
from condor_dedicated.snapshot.live.daemon_config import Daemon, daemons_of, view
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.model import (
    USUAL_UPDATE_INTERVAL,
    Failure,
    Gap,
    HostConfig,
    LogLine,
    Origin,
    Silence,
)
from condor_dedicated.util.text import listing

MOST_PROBES = 16
# Shares of the time limit. Any large pool has a host that is down, and it should not cost the whole limit.
_WAIT_FOR_SETTINGS, _WAIT_FOR_A_SIGN = 0.3, 0.2
_MOST_OVERDUE = 4
_CLAIM_FAILED = re.compile(r"(?:REQUEST_CLAIM to startd|NOT accepted for claim) \S+?@(\S+)")


class Probes:
    """The questions to the daemons of one snapshot."""

    def __init__(self, deadline: Deadline, threads: ThreadPoolExecutor) -> None:
        self._deadline, self._threads = deadline, threads
        self._answers: dict[object, tuple[Daemon, Future[HostConfig | ToolError]]] = {}

    def ask(self, daemons: Iterable[Daemon]) -> None:
        for daemon in daemons:
            if (key := (daemon.host, daemon.origin, daemon.address)) not in self._answers:
                self._answers[key] = daemon, self._threads.submit(self._view, daemon)

    def _view(self, daemon: Daemon) -> HostConfig | ToolError:
        """A busy daemon can be too slow for many settings, so it is silent only if it is too slow for one."""
        try:
            return view(self._deadline.tools(_WAIT_FOR_SETTINGS), daemon)
        except ToolTimeout as late:
            if daemon.names and daemon.origin is not Origin.SCHEDD:
                view(self._deadline.tools(_WAIT_FOR_A_SIGN), daemon._replace(names=()))
                return late
            raise

    def results(self) -> tuple[list[HostConfig], list[Silence], list[Gap]]:
        configs, silent = [], []
        failed: dict[Origin, list[tuple[str, ToolError]]] = {}
        for daemon, future in self._answers.values():
            try:
                answer = future.result()
            except ToolError as error:
                answer = error
                how = {ToolTimeout: Failure.TIMEOUT, NoConnection: Failure.NO_CONNECTION}
                silent.append(
                    Silence(daemon.host, daemon.origin, how.get(type(error), Failure.DROPPED), daemon.heard)
                )
            if isinstance(answer, ToolError):
                failed.setdefault(daemon.origin, []).append((daemon.host, answer))
            elif daemon.names:
                configs.append(answer)
        gaps = [
            Gap(f"the {origin.value}'s configuration on {listing(h for h, _ in hosts)}", str(hosts[0][1]))
            for origin, hosts in failed.items()
        ]
        return configs, silent, gaps


def needed_startds(first_slots: Sequence[Ad], jobs: Sequence[Ad], log: Sequence[LogLine]) -> list[Daemon]:
    """Beyond the sample, the startds that may be gone, or on which a job may hang.

    First come those that the schedd failed to claim, then dedicated ones whose ad is overdue, and then those
    of running jobs. Within each, the ad that is oldest goes first.
    """
    failed = {host.lower() for line in log[-200:] for host in _CLAIM_FAILED.findall(line.message)}
    names = (name for job in jobs for name in (job.string("RemoteHosts") or "").split(",") if name)
    used = {host_of(name).lower() for name in names}
    times = [slot.integer("LastHeardFrom") or 0 for slot in first_slots]
    late = max(times, default=0) - USUAL_UPDATE_INTERVAL
    unclaimable, overdue, running = [], [], []
    for heard, slot in sorted(zip(times, first_slots), key=itemgetter(0)):
        if heard >= late and not failed and not used:
            break
        host = (slot.string("Machine") or "").lower()
        if slot.boolean("Offline"):
            continue
        if host in failed:
            unclaimable.append(slot)
        elif host in used:
            running.append(slot)
        elif heard < late and "DedicatedScheduler" in slot:
            overdue.append(slot)
    # Where many ads are overdue, the site has a longer UPDATE_INTERVAL.
    return daemons_of([*unclaimable, *overdue[:_MOST_OVERDUE], *running][:MOST_PROBES], Origin.STARTD, ())
