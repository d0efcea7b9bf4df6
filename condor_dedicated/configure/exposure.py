"""Finds the running jobs that a change of the fragment would leave to the site's policy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from condor_dedicated.condor.config.fragment import Policy
from condor_dedicated.configure.daemons import LocalSlot
from condor_dedicated.configure.settings import Role, Settings
from condor_dedicated.configure.site import Site
from condor_dedicated.util.text import listing, plural

_EVICTING = ("PREEMPT", "SUSPEND")


class ExposedJob(NamedTuple):
    """A running job, and the site's settings that it has been spared and would then meet."""

    cluster: int | None
    owner: str
    settings: tuple[str, ...]


def exposed_jobs(
    slots: Iterable[LocalSlot], site: Site, old: Settings | None, new: Settings | None
) -> list[ExposedJob]:
    lost = {parallel: _lost(site, old, new, parallel) for parallel in (True, False)}
    jobs = (
        ExposedJob(slot.cluster, slot.user.partition("@")[0], lost[slot.parallel])
        for slot in slots
        if slot.busy and lost[slot.parallel]
    )
    return list(dict.fromkeys(jobs))


def exposure(jobs: Sequence[ExposedJob]) -> str:
    names = listing((f"{job.cluster} ({job.owner})" for job in jobs), 20)
    settings = listing(sorted({name for job in jobs for name in job.settings}))
    return f"the site's {settings} could then evict running {plural('job', len(jobs))} {names}"


def _lost(site: Site, old: Settings | None, new: Settings | None, parallel: bool) -> tuple[str, ...]:
    waived_before, kept_before = _settings_of(site, old, parallel)
    waived, kept = _settings_of(site, new, parallel)
    lost = (waived_before - waived) | (waived_before & (kept - kept_before))
    return tuple(name for name in _EVICTING if name in lost)


def _settings_of(site: Site, settings: Settings | None, parallel: bool) -> tuple[set[str], set[str]]:
    """The site's settings that have a waived clause for such a job, and those that have a kept one."""
    if settings is None or Role.EXECUTE not in settings.roles:
        return set(), set()
    if settings.policy is Policy.OPPORTUNISTIC and not parallel:
        return set(), set()
    clauses = site.rules(settings.keep_start).clauses
    waived = {clause.setting for clause in clauses if clause.why_waived}
    return waived, {clause.setting for clause in clauses if not clause.why_waived}
