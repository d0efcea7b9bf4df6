"""When a job held how many cores, as far as its ad and the slots' ads tell."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, Optional

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.condor.records import JobRecord

FIELDS = (
    "JobStatus,LastJobStatus,EnteredCurrentStatus,ServerTime,JobStartDate,JobLastStartDate,JobCurrentStartDate,"
    "ShadowBday,RemoteWallClockTime,LastRemoteWallClockTime,CumulativeSlotTime,ClusterId,TotalSubmitProcs,"
    "MinHosts,RemoteHosts,AllRemoteHosts,RequestCpus,CpusProvisioned,MachineAttrCpus0,MachineAttrCpus1,"
    "MachineAttrSlotWeight0,LastVacateTime,CondorDedicatedBatch"
)
SLOT_FIELDS = ("Name", "Cpus", "TotalCpus", "JobId")
_ON_A_SLOT = (RUNNING, 6, 7)  # also while it transfers output or is suspended
_DYNAMIC = re.compile(r"(?<=[0-9])_[0-9]+(?=@)")  # slot1_2@host is a part of slot1@host

FindSlot = Callable[[str], Optional[Ad]]  # the collector's ad of the slot with that name


class Cores(NamedTuple):
    """A number of cores, and how many of those are an estimate."""

    total: float
    estimated: float = 0


class Run(NamedTuple):
    """Cores that were held for `seconds` between two times: throughout, unless it stands for several runs."""

    start: float
    end: float
    seconds: float
    cores: Cores

    def core_seconds(self, since: float, until: float) -> tuple[float, float]:
        """Those within a period, and how many of them are an estimate."""
        span, inside = self.end - self.start, min(self.end, until) - max(self.start, since)
        if inside <= 0:
            return 0, 0
        seconds = self.seconds * inside / span
        is_placed = inside == span or self.seconds == span
        return seconds * self.cores.total, seconds * (self.cores.estimated if is_placed else self.cores.total)


def runs_of(job: JobRecord, find_slot: FindSlot, now: float) -> Iterator[Run]:
    """The last run, and the earlier ones as one. Proc 0 has those of a whole parallel job."""
    ad = job.ad
    start = ad.number("JobCurrentStartDate")
    if not start:
        return
    first, wall = ad.number("JobStartDate") or start, ad.number("RemoteWallClockTime") or 0
    # The schedd adds a run to the wall time when its shadow exits, which a forced removal does not await.
    booked = 0 if "ShadowBday" in ad else ad.number("LastRemoteWallClockTime") or wall
    # The wall time lacks what came before a restart of the schedd, so the dates come first.
    end = max(start + (wall if first == start else booked), ad.number("LastVacateTime") or 0)
    if job.status in _ON_A_SLOT:
        end = ad.number("ServerTime") or now
    elif ad.integer("LastJobStatus") in _ON_A_SLOT:
        end = max(end, ad.number("EnteredCurrentStatus") or 0)
    cores = cores_of(job, find_slot)
    yield Run(start, end, end - start, cores)
    if (earlier := min(wall - booked, start - first)) > 0:
        was_one_run = ad.number("JobLastStartDate") == first
        cores = _earlier_cores(job, cores, wall - booked, booked)
        yield Run(first, first + earlier if was_one_run else start, earlier, cores)


def cores_of(job: JobRecord, find_slot: FindSlot) -> Cores:
    """Those of all nodes in its last run. Its ad has node 0's, and only names the other slots."""
    first = job.allocated_cores
    if first is None:
        guess = (job.ad.integer("RequestCpus") or 1) * job.nodes
        return Cores(guess, guess)
    names = job.slots
    others = [_node_cores(job, name, names[0], first, find_slot) for name in names[1:]]
    unnamed = first * (job.nodes - 1 - len(others))
    return Cores(
        first + unnamed + sum(it.total for it in others), unnamed + sum(it.estimated for it in others)
    )


def _node_cores(job: JobRecord, name: str, first_name: str, first: int, find_slot: FindSlot) -> Cores:
    """Those of a further node. Where nothing tells, it is taken to be like node 0, which has `first`."""

    def now_in(slot: str, attribute: str) -> int | None:
        ad = find_slot(slot)
        return ad.integer(attribute) if ad else None

    if not _DYNAMIC.search(name):
        is_as_then = _DYNAMIC.search(first_name) or now_in(first_name, "Cpus") in (first, None)
        cores = now_in(name, "Cpus") if is_as_then else None
        return Cores(cores) if cores else Cores(first, first)
    slot = find_slot(name) if job.status in _ON_A_SLOT else None  # later, the name is another slot's
    if slot and (slot.string("JobId") or "").startswith(f"{job.cluster}."):
        return Cores(slot.integer("Cpus") or first)
    asked = job.ad.integer("RequestCpus")
    if asked is None and job.kind == "batch":  # --exclusive
        cores = now_in(_DYNAMIC.sub("", name), "TotalCpus")
        return Cores(cores) if cores else Cores(first, first)
    # The history has no ad of a further proc, which may have asked for something else.
    is_one_proc = (job.ad.integer("TotalSubmitProcs") or 1) == 1
    is_cut_to_size = asked == first or not _DYNAMIC.search(first_name)  # unlike another job's idle claim
    return Cores(asked) if asked and is_one_proc and is_cut_to_size else Cores(first, first)


def _earlier_cores(job: JobRecord, last: Cores, seconds: float, booked: float) -> Cores:
    """CumulativeSlotTime has node 0's SlotWeight in each run, which is its cores unless the site sets it."""
    first, slot_time = job.allocated_cores, job.ad.number("CumulativeSlotTime")
    if not first or not slot_time or job.ad.number("MachineAttrSlotWeight0") != first:
        return Cores(last.total, last.total)
    mean = max(0, slot_time - booked * first) / seconds
    if mean == first:
        return last
    others = (job.nodes - 1) * mean
    return Cores(mean + others, others)
