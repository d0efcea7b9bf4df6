"""Decides whether quick timers suit this pool, where no flag says."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from condor_dedicated.condor.crashes import crashes_with_several_idle
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.settings import Role, Timers

LARGE_POOL = 2000  # cores, each of which may come to have a slot ad
_SUBMIT_HOSTS_TOO = (
    "Each submit host of parallel jobs needs init too, if it has not had it. A schedd here is of a release "
    "that crashes if the negotiator alone has quick timers; doctor reports that as timers-crash-schedd. "
    "--timers keep leaves the negotiator as it was."
)


class TimerChoice(NamedTuple):
    """The timers for a pool, and what to tell the administrator."""

    value: Timers
    note: str | None = None


def choose_timers(
    tools: Tools, roles: Collection[Role], release: tuple[int, int] | None = None
) -> TimerChoice | None:
    """None if the collector does not tell. The choice is the same for any `release` of this host."""
    try:
        wholes = ("-constraint", "DynamicSlot =!= true", "-af", "int(TotalSlotCpus)")
        cores = tools.run("condor_status", *tools.pool_arguments, *wholes).split()
        schedds = tools.run("condor_status", *tools.pool_arguments, "-schedd", "-af", "CondorVersion")
    except ToolError:
        return None
    if sum(int(word) for word in cores if word.isdecimal()) > LARGE_POOL:
        why = f"the pool has over {LARGE_POOL} cores, and quick ones would keep its daemons busy"
        return TimerChoice(Timers.KEEP, f"The timers stay as they are: {why}. --timers quick overrules this.")
    releases = [tuple(map(int, one)) for one in re.findall(r"Version: (\d+)\.(\d+)\.(\d+)", schedds)]
    if not (cores and releases):
        return None
    other_schedds = len(releases) > 1 or Role.SUBMIT not in roles
    risky = Role.CENTRAL_MANAGER in roles and other_schedds and any(map(crashes_with_several_idle, releases))
    return TimerChoice(Timers.QUICK, _SUBMIT_HOSTS_TOO if risky else None)
