"""Signs that a dump of the slots leaves out whole hosts: other daemons know of more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from condor_dedicated.condor.names import host_of, scheduler_of
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.schedlog import SchedLog
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.snapshot.model import Snapshot
from condor_dedicated.util.text import host_ranges


def sign_of_more_hosts(
    snapshot: Snapshot, log: SchedLog, hosts: Mapping[str, Host], jobs: Sequence[Job], schedd: str | None
) -> str | None:
    """What doctor collected itself is whole, and so is a dump that has all that the scheduler found."""
    if snapshot.asked is not None or not snapshot.slots:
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
    return None


def _ads(slots: Iterable[Slot]) -> int:
    return sum(1 + len(slot.parts) for slot in slots)


def _most_ads(slots: Iterable[Slot]) -> int:
    """Dynamic slots come and go between two commands, but each takes a core."""
    cores = (int(it.total.get("cpus", 0)) if it.partitionable else 0 for it in slots)
    return sum(1 + max(len(it.parts), most) for it, most in zip(slots, cores))
