"""Decides whether quick timers suit this pool, where no flag says."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.settings import Role, Timers

LARGE_POOL = 2000  # cores, each of which may come to have a slot ad
_FIRST_TO_KEEP_CLAIMS = (25, 11)  # as in timers-central-manager.config


class TimerChoice(NamedTuple):
    """The timers for a pool, and what to tell the administrator."""

    value: Timers
    note: str | None = None


def choose_timers(
    tools: Tools, roles: Collection[Role], release: tuple[int, int] | None
) -> TimerChoice | None:
    """None if the collector does not tell. `release` is this host's."""
    try:
        wholes = ("-constraint", "DynamicSlot =!= true", "-af", "int(TotalSlotCpus)")
        cores = tools.run("condor_status", *tools.pool_arguments, *wholes).split()
        schedds = tools.run("condor_status", *tools.pool_arguments, "-schedd", "-af", "CondorVersion")
    except ToolError:
        return None
    releases = [(int(major), int(minor)) for major, minor in re.findall(r"Version: (\d+)\.(\d+)", schedds)]
    negotiates_at_once = Role.CENTRAL_MANAGER in roles and (
        release is None or release >= _FIRST_TO_KEEP_CLAIMS
    )
    if sum(int(word) for word in cores if word.isdecimal()) > LARGE_POOL:
        why = f"the pool has over {LARGE_POOL} cores, and quick ones would keep its daemons busy"
    elif negotiates_at_once and any(one < _FIRST_TO_KEEP_CLAIMS for one in releases):
        why = "a schedd is older than 25.11, and would lose claims for parallel jobs under quick ones"
    else:
        return TimerChoice(Timers.QUICK) if cores and releases else None
    return TimerChoice(Timers.KEEP, f"The timers stay as they are: {why}. --timers quick overrules this.")
