"""Learns what the choice of timers depends on: the pool's size, its slots and its schedds."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, parse_release
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.timers import FRAGILE_COUNT, SCHEDD_PAUSE, PoolSurvey

_SLOT_FIELDS = (
    "int(TotalSlotCpus)",
    "isString(DedicatedScheduler)",
    'PartitionableSlot =!= true && DedicatedPolicy =!= "dedicated"',
)


def survey_pool(tools: Tools, negotiates: bool, quick_host: str | None = None) -> PoolSurvey | None:
    """None if the collector does not tell. The schedd on `quick_host` is about to get quick timers.

    Only for a host that `negotiates` are the schedds themselves asked.
    """
    try:
        slots = _rows(tools, "-constraint", "DynamicSlot =!= true", "-af:t", *_SLOT_FIELDS)
        schedds = _rows(tools, "-schedd", "-af:t", "Machine", "MyAddress", "CondorVersion")
    except ToolError:
        return None
    if not (slots and schedds):
        return None
    # Before init has run on the execute nodes, any of them may become dedicated.
    dedicated = [slot for slot in slots if slot[1] == "true"] or slots
    suspects = [one for one in schedds if negotiates and one[0] != quick_host and _may_crash(one[2])]
    with ThreadPoolExecutor(16) as threads:
        quick = list(threads.map(lambda one: _is_quick(tools, one[1]), suspects))
    return PoolSurvey(
        sum(int(slot[0]) for slot in slots if slot[0].isdecimal()),
        any(slot[2] == "true" for slot in dedicated),
        tuple(sorted({one[0] for one, bears_it in zip(suspects, quick) if not bears_it})),
    )


def _rows(tools: Tools, *query: str) -> list[list[str]]:
    lines = tools.run("condor_status", *tools.pool_arguments, *query).splitlines()
    return [row for line in lines if len(row := line.split("\t")) == 3]


def _may_crash(version: str) -> bool:
    release = parse_release(version)
    return release is None or release in CRASHES_WITH_SEVERAL_IDLE


def _is_quick(tools: Tools, address: str) -> bool:
    """A schedd that does not answer is not known to be."""
    timers = (FRAGILE_COUNT, SCHEDD_PAUSE)
    try:
        loaded = in_daemon(tools, address, "schedd", [timer.name for timer in timers])
    except ToolError:
        return False
    values = {name: int(one.value) for name, one in loaded.items() if one.value and one.value.isdecimal()}
    return all(values.get(timer.name, timer.default) <= timer.quick for timer in timers)
