"""Dedicated Windows nodes that people sit at, and may switch off."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import reach
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, Severity, finding
from condor_dedicated.snapshot.attributes import Needs

_RECENT = 86400
# The idle time counts from the startd's start, and whoever started it may have stayed for a while.
_SETTLING = 3600


def _used_lately(slot: Ad, now: int) -> bool:
    idle, started = slot.number("ConsoleIdle"), slot.number("DaemonStartTime")
    return idle is not None and started is not None and 0 <= idle < min(_RECENT, now - started - _SETTLING)


@rule("dedicated-desktop", Stage.ADVICE, Needs(slots="ConsoleIdle DaemonStartTime"))
def dedicated_desktop(pool: Pool, jobs: Sequence[Job]) -> Results:
    for host in pool.hosts_by_platform[True]:
        slots = [slot.ad for slot in host.slots if slot.scheduler]
        signs = []
        if slots and reach("Start", slots[0]) & {"keyboardidle", "consoleidle"}:
            signs.append("Its START makes way for someone at the keyboard.")
        if any(_used_lately(slot, pool.snapshot.taken) for slot in slots):
            signs.append("Someone has used its keyboard or mouse within the last day.")
        if signs:
            yield finding(
                Severity.WARNING if len(signs) == 2 else Severity.INFO,
                "a dedicated node seems to be someone's desktop; a job ends if it sleeps or shuts down",
                signs,
                Fix(
                    "Keep such hosts awake, and their jobs short or checkpointed. To take one out, run "
                    "condor-dedicated init --remove --reconfig on it. If this is meant, add "
                    "--ignore dedicated-desktop."
                ),
                (host.name,),
            )
