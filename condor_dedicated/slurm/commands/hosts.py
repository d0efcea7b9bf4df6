"""The dedicated hosts in Slurm's words: the nodes of sinfo and scontrol."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.cores import CoreUse, HostCores
from condor_dedicated.slurm.commands.entry import short_name
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import SnapshotSource, pool_status

_MAX_TIME = "SUBMIT_REQUIREMENT_DEDICATEDMAXTIME"
_BUSY = (CoreUse.PARALLEL, CoreUse.SERIAL)
_IDLE = (CoreUse.FREE, CoreUse.CLAIMED_IDLE, CoreUse.RESERVED)
_REASONS = {"down*": "Not responding", "drained": "closed by HTCondor"}
# Each with its short form, and what scontrol shows
NODE_STATES = {
    "allocated": ("alloc", "ALLOCATED"),
    "down*": ("down*", "DOWN+NOT_RESPONDING"),
    "drained": ("drain", "IDLE+DRAIN"),
    "draining": ("drng", "MIXED+DRAIN"),
    "idle": ("idle", "IDLE"),
    "mixed": ("mix", "MIXED"),
    "reserved": ("resv", "IDLE+RESERVED"),
}


class Node(NamedTuple):
    """A host. `memory` is in MiB."""

    name: str
    state: str
    reason: str
    cpus: int
    busy: int
    idle: int
    memory: int
    features: str
    gres: str


def nodes() -> list[Node]:
    source = SnapshotSource(timeout=60)
    status = pool_status(source)
    if status.hosts is None:
        raise Problem("the pool cannot be seen; `condor-dedicated doctor` says why")
    fields = ("Machine", "TotalMemory", "TotalGPUs", "Features")
    ads = {ad.string("Machine"): ad for ad in advertised(source.tools, "first slots", fields).ads}
    found = []
    for host in status.hosts:
        cpus = sum(host.cores.values()) - host.cores[CoreUse.NOT_DEDICATED]
        busy, idle = (sum(host.cores[use] for use in uses) for uses in (_BUSY, _IDLE))
        ad, state = ads.get(host.name), _state(host, busy, idle)
        memory, gpus = ((ad and ad.integer(name)) or 0 for name in ("TotalMemory", "TotalGPUs"))
        features = ",".join(((ad and ad.string("Features")) or "").replace(",", " ").split()) or "(null)"
        reason = host.drained or _REASONS.get(state, "none")
        gres = f"gpu:{gpus}" if gpus else "(null)"
        found.append(Node(short_name(host.name), state, reason, cpus, busy, idle, memory, features, gres))
    return [node for node in found if node.cpus]


@cache
def longest_time() -> int | None:
    """What `init --max-time` has set on this host."""
    setting = on_disk(Tools(), [_MAX_TIME]).get(_MAX_TIME)
    found = re.findall("> ([0-9]+) &&", (setting and setting.value) or "")
    return int(found[-1]) if found else None


def _state(host: HostCores, busy: int, idle: int) -> str:
    if host.cores[CoreUse.MISSING]:
        return "down*"
    if host.drained or not (busy or idle):
        return "draining" if busy else "drained"
    if busy:
        return "mixed" if idle else "allocated"
    return "reserved" if host.cores[CoreUse.RESERVED] else "idle"
