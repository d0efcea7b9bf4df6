"""Gives users turns in the dedicated scheduler's queue, through PreJobPrio1."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.condor import admin
from condor_dedicated.condor.config.fragment import NO_TURN
from condor_dedicated.condor.queries import parallel_jobs
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.jobs import IDLE, RUNNING, Job, queued_jobs
from condor_dedicated.util.errors import Problem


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
    return job.ad.string("User") or job.ad.string("Owner")


def give_turns(tools: Tools) -> None:
    """Give its round to each job of this host's schedd that has none."""
    refusals = {}
    for cluster, number in rounds(queued_jobs(parallel_jobs(tools, None).ads, None)).items():
        if complaint := admin.edit_as_superuser(tools, cluster, f"PreJobPrio1={-number}"):
            refusals[cluster] = complaint
    for job in queued_jobs(parallel_jobs(tools, None).ads, None) if refusals else ():
        if job.cluster in refusals:  # and it has not simply ended
            raise Problem(f"cannot give {job.title} its turn: {refusals[job.cluster]}")
