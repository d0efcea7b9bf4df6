"""Reads one dedicated scheduler's queue and slots, for the commands that act on them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import HELD, REMOVED, RUNNING
from condor_dedicated.condor.config.fragment import ADMITS, HOLD_UNTIL, LETS_GO, SET_ASIDE
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.names import LIMIT_ATTRIBUTES, REMEMBERED, host_of
from condor_dedicated.condor.queries import advertised, parallel_jobs
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.coverage import sign_of_refilling
from condor_dedicated.diagnosis.model.jobs import PRIORITIES, Job, queued_jobs
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.planning.plan import DEPTH
from condor_dedicated.scheduling.reservation import ATTRIBUTES
from condor_dedicated.snapshot.attributes import BASIC, Needs
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.live.projection import SlotQuery
from condor_dedicated.snapshot.model import USUAL_UPDATE_INTERVAL, HostConfig, Snapshot

_DAEMONS = ("collectors", "schedds", "negotiators", "masters")
_MOST_OF_A_USER = 200
_UNRESERVED = dict.fromkeys((ADMITS, LETS_GO), "undefined")
_OF_A_JOB = """ClusterId ProcId JobUniverse WantParallelScheduling JobStatus MinHosts MaxHosts CurrentHosts
    Owner User AcctGroup AcctGroupUser AccountingGroup QDate EnteredCurrentStatus RemoteHosts ShadowBday
    JobCurrentStartDate JobCurrentStartExecutingDate"""
_IN_BRIEF = (*_OF_A_JOB.split(), HOLD_UNTIL, SET_ASIDE, REMEMBERED, *PRIORITIES, *LIMIT_ATTRIBUTES)


def brief_queue(tools: Tools, schedd: str | None) -> list[Job]:
    """The parallel jobs in the order of the line, without what they ask of a slot."""
    jobs = queued_jobs(map(_as_its_slots_see_it, parallel_jobs(tools, schedd, _IN_BRIEF).ads), schedd)
    return sorted(jobs, key=lambda job: job.place_in_line)


def _as_its_slots_see_it(proc: Ad) -> Ad:
    """A job that has been removed or held keeps its slots until its shadow has gone."""
    is_leaving = proc.integer("JobStatus") in (REMOVED, HELD) and proc.integer("CurrentHosts")
    return proc.updated({"JobStatus": str(RUNNING)}) if is_leaving and "RemoteHosts" in proc else proc


def whole_ads(tools: Tools, schedd: str | None, line: Sequence[Job]) -> list[Job]:
    """The front of `line`, with whole ads. No one user's jobs fill it."""
    taken: Counter[str | None] = Counter()
    front: list[int] = []
    for job in line:
        taken[job.owner] += 1
        if taken[job.owner] <= _MOST_OF_A_USER and len(front) < DEPTH:
            front.append(job.cluster or 0)
    ads = parallel_jobs(tools, schedd, clusters=front).ads if front else []
    jobs = {job.cluster: job for job in queued_jobs(ads, schedd)}
    return [jobs[cluster] for cluster in front if cluster in jobs and jobs[cluster].waits]


def slots_for(tools: Tools, jobs: Sequence[Job]) -> list[Ad]:
    """The pool's slots as these jobs would find them, were there no reservation."""
    query = SlotQuery(Deadline(tools), BASIC.joined(Needs(slots=ATTRIBUTES)))
    ads = query.enough_for([proc for job in jobs for proc in job.procs]).ads
    return [ad.updated(_UNRESERVED) if ADMITS in ad or LETS_GO in ad else ad for ad in ads]


def capacity_of(
    tools: Tools,
    schedd: str,
    slots: Sequence[Ad],
    queue: Sequence[Job] = (),
    config: HostConfig | None = None,
) -> tuple[Capacity, AutoClusters]:
    running = tuple(proc for job in queue if job.slot_names for proc in job.procs)
    configs = (replace(config, host=host_of(schedd)),) if config else ()
    snapshot = Snapshot(int(time.time()), schedd=schedd, slots=tuple(slots), jobs=running, configs=configs)
    pool = Pool(snapshot, find_engine(tools))
    return Capacity(pool, schedd), AutoClusters(pool)


def daemon_ads(tools: Tools, kind: str) -> tuple[Ad, ...]:
    return tuple(advertised(tools, kind, BASIC.daemons.split()).ads)


def collector_is_refilling(tools: Tools) -> bool:
    """Whether it has restarted, and may not have heard from every host since."""
    ads = {kind: daemon_ads(tools, kind) for kind in _DAEMONS}
    snapshot = Snapshot(int(time.time()), **ads)  # type: ignore[arg-type]
    return sign_of_refilling(snapshot, USUAL_UPDATE_INTERVAL) is not None
