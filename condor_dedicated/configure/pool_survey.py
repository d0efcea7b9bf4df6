"""Learns what the choice of timers depends on: the pool's size, its slots and its schedds."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.queries import evaluated
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, parse_release
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.settings import Role
from condor_dedicated.configure.site import own_timers
from condor_dedicated.configure.timers import FRAGILE_COUNT, SCHEDD_PAUSE, PoolSurvey

_SLOT_FIELDS = (
    "int(TotalSlotCpus)",
    "isString(DedicatedScheduler)",
    'PartitionableSlot =!= true && DedicatedPolicy =!= "dedicated"',
)
_GUARDING = (FRAGILE_COUNT, SCHEDD_PAUSE)  # with both of these quick, any schedd bears a quick negotiator


def survey_pool(tools: Tools, host: LocalHost, roles: Collection[Role]) -> PoolSurvey | None:
    """None if the collector does not tell. Only a central manager asks the schedds themselves."""
    try:
        slots = evaluated(tools, "slots", _SLOT_FIELDS, "DynamicSlot =!= true")
        schedds = evaluated(tools, "schedds", ("Machine", "MyAddress", "CondorVersion"))
    except ToolError:
        return None
    if not (slots and schedds):
        return None
    # Before init has run on the execute nodes, any of them may become dedicated.
    dedicated = [slot for slot in slots if slot[1] == "true"] or slots
    return PoolSurvey(
        cores=sum(int(cores) for cores, _, _ in slots if cores.isdecimal()),
        shares_static_slots=any(shared == "true" for _, _, shared in dedicated),
        fragile_schedds=_fragile(tools, schedds, host, roles) if Role.CENTRAL_MANAGER in roles else (),
    )


def _fragile(
    tools: Tools, schedds: list[list[str]], host: LocalHost, roles: Collection[Role]
) -> tuple[str, ...]:
    suspects = [(machine, address) for machine, address, version in schedds if _may_crash(version)]
    own = host.reader.basics.get("FULL_HOSTNAME")
    if own and Role.SUBMIT in roles and own_timers(host).isdisjoint(timer.name for timer in _GUARDING):
        suspects = [one for one in suspects if one[0] != own.value]  # it is about to get quick timers
    with ThreadPoolExecutor(16) as threads:
        quick = threads.map(lambda one: _is_quick(tools, one[1]), suspects)
    return tuple(sorted({machine for (machine, _), is_quick in zip(suspects, quick) if not is_quick}))


def _may_crash(version: str) -> bool:
    release = parse_release(version)
    return release is None or release in CRASHES_WITH_SEVERAL_IDLE


def _is_quick(tools: Tools, address: str) -> bool:
    """Whether the schedd at this address answers, and has quick timers."""
    try:
        loaded = in_daemon(tools, address, "schedd", [timer.name for timer in _GUARDING])
    except ToolError:
        return False
    values = {name: int(one.value) for name, one in loaded.items() if one.value and one.value.isdecimal()}
    return all(values.get(timer.name, timer.default) <= timer.quick for timer in _GUARDING)
