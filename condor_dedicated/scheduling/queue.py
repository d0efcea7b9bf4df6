"""Reads one dedicated scheduler's queue and slots, for the commands that act on them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.queries import advertised, parallel_jobs
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.coverage import sign_of_refilling
from condor_dedicated.diagnosis.model.jobs import IDLE, Job, queued_jobs
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.snapshot.attributes import BASIC
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.live.projection import SlotQuery
from condor_dedicated.snapshot.model import USUAL_UPDATE_INTERVAL, Snapshot

_DAEMONS = ("collectors", "schedds", "negotiators", "masters")


def idle_jobs(tools: Tools, schedd: str) -> list[Job]:
    """The idle parallel jobs, in the order in which the dedicated scheduler considers them."""
    jobs = queued_jobs(parallel_jobs(tools, schedd).ads, schedd)
    idle = [job for job in jobs if job.status == IDLE and job.nodes]
    return sorted(idle, key=lambda job: job.place_in_line)


def slots_for(tools: Tools, jobs: Sequence[Job]) -> list[Ad]:
    return SlotQuery(Deadline(tools), BASIC).enough_for([proc for job in jobs for proc in job.procs]).ads


def fits_of(tools: Tools, schedd: str, jobs: Sequence[Job], slots: Iterable[Ad]) -> Iterable[Fit]:
    """Each job's fit to `slots`, worked out when it is asked for."""
    pool = Pool(Snapshot(taken=int(time.time()), schedd=schedd, slots=tuple(slots)), find_engine(tools))
    capacity, shapes = Capacity(pool, schedd), AutoClusters(pool)
    return (Fit(job, capacity, shapes) for job in jobs)


def collector_is_refilling(tools: Tools) -> bool:
    """Whether it has restarted, and may not have heard from every host since."""
    ads = {kind: tuple(advertised(tools, kind, BASIC.daemons.split()).ads) for kind in _DAEMONS}
    snapshot = Snapshot(int(time.time()), **ads)  # type: ignore[arg-type]
    return sign_of_refilling(snapshot, USUAL_UPDATE_INTERVAL) is not None
