"""Finds the queued jobs that a new fragment would keep from this host, or from running at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.queries import slots_of
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.daemons import LocalDaemon, LocalSlot
from condor_dedicated.configure.settings import SlotLayout
from condor_dedicated.diagnosis.matching.autocluster import matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.slots import Slot, build_slots
from condor_dedicated.scheduling.queue import brief_queue, capacity_of, slots_for, whole_ads

_SET = ("Start", "DedicatedScheduler", "ParallelSchedulingGroup")


class BlockedJob(NamedTuple):
    """An idle job that loses room on this host. `for_good` if the other hosts cannot make up for it."""

    cluster: int | None
    owner: str | None
    for_good: bool


def blocked_jobs(tools: Tools, startd: LocalDaemon, running: Sequence[LocalSlot]) -> Iterator[BlockedJob]:
    """The jobs that lose room if the `running` slots get the settings of `startd`. Raises Problem."""
    machine = running[0].machine
    for schedd in sorted({schedd_of(slot.scheduler) for slot in running if "@" in slot.scheduler}):
        if not (jobs := whole_ads(tools, schedd, [job for job in brief_queue(tools, schedd) if job.waits])):
            continue
        now = slots_of(tools, startd.address())
        then = _future(startd, build_slots(now, {}))
        here = zip(jobs, _fits(tools, schedd, jobs, now), _fits(tools, schedd, jobs, then))
        losers = [job for job, old, new in here if _loses_room(old, new)]
        if not losers:
            continue
        others = [ad for ad in slots_for(tools, losers) if ad.string("Machine") != machine]
        for old, new in zip(*(_fits(tools, schedd, losers, [*others, *own]) for own in (now, then))):
            if old.fits(old.capacity.empty, matches_ever):
                for_good = not new.fits(new.capacity.empty, matches_ever)
                yield BlockedJob(old.job.cluster, old.job.owner, for_good)


def _fits(tools: Tools, schedd: str, jobs: Sequence[Job], slots: Sequence[Ad]) -> Iterator[Fit]:
    capacity, shapes = capacity_of(tools, schedd, slots)
    return (Fit(job, capacity, shapes) for job in jobs)


def _loses_room(old: Fit, new: Fit) -> bool:
    def rooms(fit: Fit) -> list[Mapping[str | None, int]]:
        found = (shape.room(fit.capacity.empty, matches_ever) for shape in fit.needs)
        return [room if fit.job.needs_group else {None: sum(room.values())} for room in found]

    before, after = rooms(old), rooms(new)
    after += after[-1:] * len(before)  # procs that only the old policy tells apart are one shape now
    return any(Counter(one) - Counter(other) for one, other in zip(before, after))


def _future(startd: LocalDaemon, slots: Sequence[Slot]) -> list[Ad]:
    """This host's slots, empty, under the new settings."""
    values = {name: startd.values.get(name.upper()) for name in _SET}
    changes = {name: (setting and setting.value) or "undefined" for name, setting in values.items()}
    ads = [slot.empty.updated(changes) for slot in slots]
    if startd.slots is SlotLayout.KEEP or not slots:
        return ads
    totals = {name: sum(slot.total.get(name, 0) for slot in slots) for name in slots[0].total}
    number = max(int(totals.get("cpus", 1)), 1) if startd.slots is SlotLayout.STATIC else 1
    shares = {
        prefix + name: str(int(total // number))
        for name, total in totals.items()
        for prefix in ("", "TotalSlot")
    }
    static = ads[0].updated({**shares, "PartitionableSlot": "undefined", "SlotType": '"Static"'})
    return [
        static.updated({"Name": quote(f"slot{n}@{slots[0].host}"), "SlotID": str(n)})
        for n in range(1, number + 1)
    ]
