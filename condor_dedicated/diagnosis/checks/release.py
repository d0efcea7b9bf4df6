"""Releases whose schedd is known to crash on parallel jobs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, LACKS_CRASH_FIX, Release, dotted
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import release_of, setting_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.timers import DEFAULTS, seconds
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, Severity, finding, warning
from condor_dedicated.snapshot.attributes import Needs


def _releases(pool: Pool, jobs: Sequence[Job]) -> Iterator[tuple[str | None, Release]]:
    """The name and release of this schedd and of the jobs' schedds, where their ads tell."""
    concerned = {pool.schedd, *(job.schedd for job in jobs)}
    for ad in pool.snapshot.schedds or ():
        if ad.string("Name") in concerned and (release := release_of(ad)):
            yield ad.string("Name"), release


@rule("schedd-may-crash", Stage.ADVICE)
def schedd_may_crash(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd, release in _releases(pool, jobs):
        if fixed := LACKS_CRASH_FIX.end_for(release):
            # A feature series has the fix only in a later series, which a distribution may not ship.
            in_feature_series = release[0] >= 9 and release[1] > 0
            yield finding(
                Severity.INFO if in_feature_series else Severity.WARNING,
                f"HTCondor {dotted(release)} predates a fix for schedd crashes with parallel jobs",
                fix=Fix(f"When you can, upgrade the submit host to {dotted(fixed)} or later."),
                hosts=(pool.submit_host(schedd).name,),
            )


@rule(
    "timers-crash-schedd",
    Stage.ADVICE,
    Needs(schedd="SCHEDD_MIN_INTERVAL", negotiator="NEGOTIATOR_CYCLE_DELAY"),
)
def timers_crash_schedd(pool: Pool, jobs: Sequence[Job]) -> Results:
    name = "SCHEDD_MIN_INTERVAL"
    for schedd, release in _releases(pool, jobs):
        if release not in CRASHES_WITH_SEVERAL_IDLE:
            continue
        config = pool.schedd_config(schedd)
        setting = setting_of(config, "SCHEDD", name)
        if not (setting and (setting.value or "").isdecimal()):
            continue
        delay = seconds(pool.negotiator_config, "NEGOTIATOR_CYCLE_DELAY")
        if not delay <= DEFAULTS[name] <= seconds(config, name):
            continue
        host = pool.submit_host(schedd)
        if setting.file:
            fix = Fix(f"Set {name} to 1 in {setting.file} on {host.name}, and run condor_reconfig there.")
        else:
            fix = Fix(
                "Give the submit host quick timers too. Its schedd then looks at the queue more often.",
                (fixes.init(host, None, "--role", "submit", "--timers", "quick"),),
            )
        yield warning(
            "with these timers, parallel jobs submitted seconds apart are likely to crash the schedd",
            [f"NEGOTIATOR_CYCLE_DELAY is {delay}, and the schedd's {name} is {setting.value}."],
            fix,
            (host.name,),
        )
