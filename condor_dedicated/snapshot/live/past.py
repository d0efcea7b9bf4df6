"""What has happened to jobs: the schedd's history, ShadowLog, and the jobs' own logs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import IDLE, PARALLEL_UNIVERSE, RUNNING
from condor_dedicated.condor.event_log import EventLog, EventType, JobEvent
from condor_dedicated.condor.queries import history, jobs_in_transfer, jobs_of
from condor_dedicated.condor.tools import Tools
from condor_dedicated.snapshot import schedlog
from condor_dedicated.snapshot.model import LogLine
from condor_dedicated.snapshot.secrets import scrubbed

MOST_PASSING = 1000
MOST_LOGS, _MOST_LINES = 20, 5
_ERRORS = (EventType.SHADOW_EXCEPTION, EventType.REMOTE_ERROR)
_OF_PASSING = "ClusterId,ProcId,JobUniverse,JobCurrentStartDate,LastRemoteHost"
# A shadow's exception, or an error of a starter.
_IN_SHADOW_LOG = re.compile(
    r"\((\d+)\.\d+\) \([\d>]+\): "
    r'(ERROR ".*"|.*(?:Failed to|FAILED|[Rr]efused|REFUSED|DENIED|Error from|no longer talk).*)'
)


def named_jobs(tools: Tools, schedd: str | None, clusters: Collection[int]) -> tuple[list[Ad], list[Ad]]:
    """Clusters that are no parallel jobs of the queue: their ads there, or else in the history."""
    queued = [ad for cluster in clusters for ad in jobs_of(tools, schedd, cluster).ads]
    gone = set(clusters) - {ad.integer("ClusterId") for ad in queued}
    return queued, [ad for n in sorted(gone) for ad in history(tools, schedd, str(n), "-limit", "1").ads]


def transferring_jobs(tools: Tools, schedd: str | None, jobs: Sequence[Ad]) -> list[Ad]:
    """The serial jobs that have the places in the transfer queue, if one of `jobs` waits there."""
    if not any(job.boolean("TransferQueued") for job in jobs):
        return []
    known = {job.integer("ClusterId") for job in jobs}
    return [ad for ad in jobs_in_transfer(tools, schedd).ads if ad.integer("ClusterId") not in known]


def passing_jobs(tools: Tools, schedd: str | None, jobs: Sequence[Ad], slots: Sequence[Ad]) -> list[Ad]:
    """The serial jobs that began and ended while a parallel one was idle, if any such job runs now."""
    idle = (job.integer("EnteredCurrentStatus") or 0 for job in jobs if job.integer("JobStatus") == IDLE)
    since = min(idle, default=0)
    later = (
        slot for slot in slots if (slot.integer("JobStart") or 0) > since and "DedicatedScheduler" in slot
    )
    if not since or all(slot.integer("JobUniverse") == PARALLEL_UNIVERSE for slot in later):
        return []
    return history(
        tools,
        schedd,
        *("-constraint", f"JobUniverse != 11 && JobCurrentStartDate > {since}"),
        *("-since", f"EnteredCurrentStatus <= {since}", "-limit", str(MOST_PASSING)),
        *("-attributes", _OF_PASSING),
    ).ads


def job_errors(jobs: Sequence[Ad], shadow_log: str | None) -> Iterator[LogLine]:
    """The last errors of jobs that had a shadow and lost it. Each message starts with its cluster."""
    troubled = list(filter(_has_lost_a_shadow, jobs))[:MOST_LOGS]
    in_shadow_log = list(_shadow_errors(shadow_log or "")) if troubled else []
    for cluster, job in {job.integer("ClusterId"): job for job in troubled}.items():
        in_its_log = [
            (it.cluster, it.time, f"{it.title} {it.reason}") for it in events_of(job) if it.type in _ERRORS
        ]
        for errors in (in_shadow_log, in_its_log):
            own = [(stamp, text) for number, stamp, text in errors if number == cluster]
            yield from (LogLine(at, f"({cluster}) {scrubbed(text)}") for at, text in own[-_MOST_LINES:])


def _has_lost_a_shadow(job: Ad) -> bool:
    alive = 1 if job.integer("JobStatus") == RUNNING else 0
    return (job.integer("NumShadowStarts") or 0) > alive


def events_of(job: Ad) -> Iterator[JobEvent]:
    """The end of the job's own log, if it has one that this user may read."""
    path = Path(job.string("Iwd") or "", job.string("UserLog") or "")
    with suppress(OSError, ValueError):
        yield from EventLog(path, max(0, path.stat().st_size - schedlog.TAIL_BYTES)).read()


def _shadow_errors(path: str) -> Iterator[tuple[int, str, str]]:
    if not os.path.isfile(path):
        return
    with suppress(OSError, ValueError):
        for line in schedlog.end_of(path).split("\n"):
            if (found := _IN_SHADOW_LOG.search(line)) and "Unable to log" not in line:
                yield int(found[1]), line[: found.start()].strip(), found[2]
