"""The quick timers, and whether they suit a pool."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from condor_dedicated.condor.releases import GETS_QUICK_TIMERS
from condor_dedicated.configure.settings import Role, Settings, Timers
from condor_dedicated.util.text import listing

LARGE_POOL = 2000  # cores, each of which may come to have a slot ad


class Timer(NamedTuple):
    """One of HTCondor's settings, in seconds."""

    name: str
    default: int
    quick: int
    why: str


SCHEDD_PAUSE = Timer("SCHEDD_MIN_INTERVAL", 5, 1, "Ask for free slots sooner.")
# Long enough for a job whose claims take two cycles of a negotiator with the default pause of 20 s.
CLAIM_TIMEOUT = Timer(
    "UNUSED_CLAIM_TIMEOUT", 600, 30, "Give idle claims back, so that any job gets the cores."
)
_COUNT = Timer("SCHEDD_INTERVAL", 300, 10, "Look for free slots more often.")
# A schedd plans again 2 s after a job's end. Some crash then, unless they have counted their jobs meanwhile.
FRAGILE_COUNT = _COUNT._replace(quick=2, why="Count the jobs often: on a stale count, this release crashes.")
# A startd sends the ads of new slots within 2 s. After a shorter pause a schedd gets claims that it does
# not need, and before 25.11 it loses some.
_NEGOTIATOR = (
    Timer("NEGOTIATOR_CYCLE_DELAY", 20, 4, "Pause only until the collector has the slots just claimed."),
    Timer("NEGOTIATOR_MIN_INTERVAL", 5, 1, "Negotiate soon after a schedd asks."),
)
_PLANNED_COUNT = _COUNT._replace(quick=1, why="See at once a job that the planner has let through.")
ALL_TIMERS = (_COUNT, SCHEDD_PAUSE, CLAIM_TIMEOUT, *_NEGOTIATOR)


class PoolSurvey(NamedTuple):
    """What the choice of timers depends on."""

    cores: int
    shares_static_slots: bool  # with serial jobs, so that a parallel job gets them one by one as those end
    fragile_schedds: tuple[str, ...]  # the hosts of those that this host's negotiator would crash, if quick


def quick_timers(settings: Settings, role: Role, gathers_slowly: bool, fragile: bool) -> tuple[Timer, ...]:
    """One role's quick timers. If a job `gathers_slowly`, a short timeout would take its first claims."""
    is_planned = role is Role.SUBMIT and settings.planner
    if (settings.timers is Timers.KEEP and not is_planned) or not settings.is_for(GETS_QUICK_TIMERS):
        return ()
    if role is Role.CENTRAL_MANAGER:
        return _NEGOTIATOR if settings.timers is Timers.QUICK else ()
    count = _PLANNED_COUNT if is_planned else FRAGILE_COUNT if fragile else _COUNT
    keeps_claims = gathers_slowly or settings.unused_claim_timeout is not None
    return (count, SCHEDD_PAUSE, *([] if keeps_claims else [CLAIM_TIMEOUT]))


def choose_timers(
    pool: PoolSurvey | None, roles: Collection[Role], asked: Timers | None
) -> tuple[Timers, str | None]:
    """The timers, and a note on them. Unless `asked`, the negotiator is quick only if all schedds bear it."""
    negotiates = Role.CENTRAL_MANAGER in roles
    fragile = listing(pool.fragile_schedds) if pool else ""
    danger = f"A quick negotiator would crash the schedd of {fragile}, until it has quick timers itself."
    if asked:
        warning = f"{danger} Run init --reconfig there now; doctor reports this as timers-crash-schedd."
        return asked, warning if fragile and asked is Timers.QUICK else None
    if pool and pool.cores > LARGE_POOL:
        why = f"the pool has over {LARGE_POOL} cores, and quick ones would keep its daemons busy"
        return Timers.KEEP, f"The timers stay as they are: {why}. --timers quick overrules this."
    if fragile:
        return Timers.SCHEDD, (
            f"The negotiator's timers stay as they are. {danger} "
            "For quicker starts, run init --reconfig there, and then here again."
        )
    if negotiates and pool is None:
        return Timers.SCHEDD, (
            "The negotiator's timers stay as they are, as the pool was not seen, and some schedds crash "
            "under quick ones. For quicker starts, run init on the central manager while the pool is up."
        )
    return Timers.QUICK, None
