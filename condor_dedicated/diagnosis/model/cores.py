"""What each host's cores are used for."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from condor_dedicated.diagnosis.model.capacity import Capacity, Claim
from condor_dedicated.diagnosis.model.outages import Outage, Why
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, drain_reason


class CoreUse(str, enum.Enum):
    """What a core is used for."""

    PARALLEL = "parallel"
    SERIAL = "serial"
    CLAIMED_IDLE = "claimed_idle"
    FREE = "free"
    UNAVAILABLE = "unavailable"  # under condor_drain, offline, broken or in the Owner state
    NOT_DEDICATED = "not_dedicated"  # to any of the schedulers in the overview
    RESERVED = "reserved"  # idle, and kept for one job
    DRAINED = "drained"  # idle, and closed by `drain`
    MISSING = "missing"


IDLE_USES = (CoreUse.CLAIMED_IDLE, CoreUse.FREE, CoreUse.RESERVED)
Cores = Mapping[CoreUse, int]


class HostCores(NamedTuple):
    """One host's cores, by use. `drained` is the reason that `drain` was given."""

    name: str
    cores: Cores
    drained: str | None = None


def total(hosts: Sequence[HostCores]) -> Cores:
    return {use: sum(host.cores[use] for host in hosts) for use in CoreUse}


def cores_by_host(
    pool: Pool, capacities: Sequence[Capacity], lost: Iterable[Outage] = ()
) -> tuple[HostCores, ...]:
    claims: dict[Slot, list[Claim]] = {slot: [] for capacity in capacities for slot in capacity.slots}
    reserved = {host for capacity in capacities for host in capacity.reserved}
    for capacity in capacities:
        for claim in capacity.claims:
            claims[claim.slot].append(claim)
    hosts = {}
    for name, host in pool.hosts.items():
        cores: Counter[CoreUse] = Counter()
        for slot in host.slots:
            if slot in claims:
                cores.update(_uses(slot, claims[slot], slot.host in reserved))
            else:
                cores[CoreUse.NOT_DEDICATED] += slot.cores
        if host.slots:
            hosts[name] = HostCores(
                host.name, {use: cores[use] for use in CoreUse}, host.slots[0].kind.drained
            )
    for outage in lost:
        if outage.last_ad or outage.why is Why.SILENT:
            last = outage.last_ad or pool.host(outage.host).slots[0].ad
            size = last.integer("TotalCpus") or sum(slot.cores for slot in pool.host(outage.host).slots)
            missing = {**dict.fromkeys(CoreUse, 0), CoreUse.MISSING: size}
            hosts[outage.host.lower()] = HostCores(outage.host, missing, drain_reason(last))
    return tuple(sorted(hosts.values(), key=lambda host: _as_people_sort(host.name)))


def _uses(slot: Slot, claims: Iterable[Claim], reserved: bool) -> Cores:
    """Adds up to the slot's size, though the collector hears of a slot and its parts at different times."""
    cores: Counter[CoreUse] = Counter()
    left = slot.cores
    wanted = [(_use(claim), claim.cores) for claim in claims]
    wanted.append((_when_free(slot, reserved), int(slot.free.get("cpus", 0))))
    for use, number in sorted(wanted, key=lambda pair: list(CoreUse).index(pair[0])):
        taken = min(max(number, 0), left)
        cores[use] += taken
        left -= taken
    cores[CoreUse.CLAIMED_IDLE] += left  # carved off for a dynamic slot that has no ad yet
    if slot.kind.drained:
        cores[CoreUse.DRAINED] += cores.pop(CoreUse.CLAIMED_IDLE)
    return cores


def _when_free(slot: Slot, reserved: bool) -> CoreUse:
    if slot.kind.drained:
        return CoreUse.DRAINED
    if reserved:
        return CoreUse.RESERVED
    return CoreUse.UNAVAILABLE if slot.unavailable else CoreUse.FREE


def _use(claim: Claim) -> CoreUse:
    if claim.job is None and claim.ad.string("Activity") == "Idle":
        return CoreUse.CLAIMED_IDLE
    return CoreUse.PARALLEL if claim.parallel else CoreUse.SERIAL


def _as_people_sort(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.lower())
