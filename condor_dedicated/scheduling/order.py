"""The order of the line, by turns or by usage. It is in PreJobPrio1, which the scheduler sorts by first."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor import admin
from condor_dedicated.condor.codes import IDLE, RUNNING
from condor_dedicated.condor.config.fragment import NO_TURN
from condor_dedicated.condor.queries import PARALLEL_JOB
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.scheduling.queue import brief_queue
from condor_dedicated.scheduling.usage import core_hours

_LATELY = 7 * 86400


def rounds(jobs: Sequence[Job]) -> dict[int | None, int]:
    """The round of each job that has none: the one after its user's last, or else the one now under way."""
    known = {
        job: -prio for job in jobs if (prio := job.ad.integer("PreJobPrio1")) is not None and prio > NO_TURN
    }
    active = [(job.status, number) for job, number in known.items() if job.status in (IDLE, RUNNING)]
    waiting = [number for status, number in active if status == IDLE]
    # The round before the first that waits, so that a newcomer goes ahead of a user who has just had a turn.
    current = min(waiting) - 1 if waiting else max((number for _, number in active), default=1)
    last: dict[str | None, int] = {}
    for job, number in known.items():
        last[_user(job)] = max(number, last.get(_user(job), number))
    given = {}
    for job in sorted(
        set(jobs) - set(known), key=lambda job: (-(job.ad.integer("JobPrio") or 0), job.cluster)
    ):
        given[job.cluster] = last[_user(job)] = max(last.get(_user(job), current - 1) + 1, current)
    return given


def _user(job: Job) -> str | None:
    return job.ad.string("User") or job.owner


def give_turns(tools: Tools) -> None:
    """Give its round to each job of this host's schedd that has none."""
    for cluster, number in rounds(brief_queue(tools, None)).items():
        admin.edit_as_superuser(tools, f"ClusterId == {cluster}", {"PreJobPrio1": -number})


def places(users: Iterable[str], usage: Mapping[str, float]) -> dict[str, int]:
    """Each user's place, from 0 for those who have used least."""
    used = {user: usage.get(user, 0) for user in users}
    levels = {amount: place for place, amount in enumerate(sorted(set(used.values())))}
    return {user: levels[amount] for user, amount in used.items()}


class FairShare:
    """Puts first the user with the fewest core-hours in the last week."""

    def __init__(self, tools: Tools, report: Callable[[str], None]) -> None:
        self._tools, self._report = tools, report
        self._usage: Mapping[str, float] = {}
        self._stale_at = 0.0

    def rank(self, queue: Sequence[Job]) -> bool:
        """Returns whether it has edited a job."""
        line = [job for job in queue if job.waits]
        users = {job.owner or "" for job in line}
        if len(users) > 1 and time.monotonic() > self._stale_at:
            self._read_usage()
        wanted = places(users, self._usage)
        moved = {job.owner or "" for job in line if job.ad.integer("PreJobPrio1") != -wanted[job.owner or ""]}
        for user in moved:
            which = f"({PARALLEL_JOB}) && JobStatus == {IDLE} && Owner =?= {quote(user)}"
            admin.edit_as_superuser(self._tools, which, {"PreJobPrio1": -wanted[user], "PreJobPrio2": 0})
        return bool(moved)

    def _read_usage(self) -> None:
        """A long history takes seconds, and is then read seldom."""
        began, now = time.monotonic(), time.time()
        try:
            self._usage = core_hours(now - _LATELY, now, tools=self._tools)
        except ToolError as error:
            self._report(f"The line goes by earlier usage: {error}")
        self._stale_at = began + max(10, 30 * (time.monotonic() - began))
