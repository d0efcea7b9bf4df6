"""Signs that the slots leave out whole hosts: other daemons know of more, or the collector is new."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import host_of, scheduler_of
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.schedlog import SchedLog
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.snapshot.model import Snapshot
from condor_dedicated.util.text import duration, host_ranges

_LATE_UPDATE, _SAME_START = 30, 5  # seconds


def sign_of_more_hosts(
    snapshot: Snapshot, log: SchedLog, hosts: Mapping[str, Host], jobs: Sequence[Job], schedd: str | None
) -> str | None:
    """What doctor collected itself is whole, and so is a dump that has all that the scheduler found."""
    if snapshot.asked is not None or snapshot.slots is None:
        return None
    slots = [slot for host in hosts.values() for slot in host.slots]
    if log.found is not None and schedd:
        ours = [slot for slot in slots if slot.serves(scheduler_of(schedd))]
        if log.found > _most_ads(ours):
            return f"SchedLog counts {log.found} dedicated slots, and the dump has {_ads(ours)}"
        if log.found <= _ads(ours):
            return None
    if up := [host.name for host in hosts.values() if not host.slots and host.runs("STARTD")]:
        return f"a master reports a startd on {host_ranges(up)}"
    startds = {host_of(slot.name).lower() for slot in slots}
    if used := {host_of(name).lower() for job in jobs for name in job.slot_names} - startds:
        return f"a job runs on {host_ranges(used)}"
    counted = max(
        (ad.integer("LastNegotiationCycleTotalSlots0") or 0 for ad in snapshot.negotiators or ()), default=0
    )
    if counted > _most_ads(slots) and not any(host.runs("STARTD") is False for host in hosts.values()):
        return f"the negotiator counts {counted} slots, and the dump has {_ads(slots)}"
    if (
        not slots
        and not snapshot.masters
        and not any("LastNegotiationCycleTotalSlots0" in ad for ad in snapshot.negotiators or ())
    ):
        return "the dump is empty, and nothing else shows that the pool is"
    return None


def sign_of_refilling(snapshot: Snapshot, update_interval: int) -> str | None:
    """A collector that restarts has no ads, and gets each host's only with its next regular update.

    A new pool's collector is young too, but there each daemon sent its ad as it started.
    """
    collectors, masters = snapshot.collectors or (), snapshot.masters or ()
    started = max(latest(collectors, "DaemonStartTime"), latest(masters, "COLLECTOR_StartTime"))
    age = snapshot.taken - started
    if age > update_interval + _LATE_UPDATE:
        return None
    daemons = (*(snapshot.schedds or ()), *(snapshot.negotiators or ()), *(snapshot.slots or ()))
    starts = [ad.integer("DaemonStartTime") for ad in daemons]
    starts += [
        ad.integer(f"{name}_StartTime") for ad in masters for name in ("NEGOTIATOR", "SCHEDD", "STARTD")
    ]
    if snapshot.schedds != () and not any(0 < (it or 0) < started - _SAME_START for it in starts):
        return None
    return (
        f"the collector started {duration(max(age, 0))} ago, and each host reaches it only every "
        f"{duration(update_interval)} (UPDATE_INTERVAL)"
    )


def latest(ads: Iterable[Ad], *names: str) -> int:
    return max((ad.integer(name) or 0 for ad in ads for name in names), default=0)


def _ads(slots: Iterable[Slot]) -> int:
    return sum(1 + len(slot.parts) for slot in slots)


def _most_ads(slots: Iterable[Slot]) -> int:
    """Dynamic slots come and go between two commands, but each takes a core."""
    cores = (int(it.total.get("cpus", 0)) if it.partitionable else 0 for it in slots)
    return sum(1 + max(len(it.parts), most) for it, most in zip(slots, cores))
