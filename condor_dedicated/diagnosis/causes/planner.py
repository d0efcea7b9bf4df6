"""Why the planner keeps a job behind its gate, and where a pool would gain by the planner."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.condor.config.fragment import GATES, SET_ASIDE
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, HAS_NAMED_PERIODIC_RULES, dotted
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.hosts import release_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.planning.forecast import Forecast
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, error, info, warning
from condor_dedicated.util.text import count, duration


@rule("over-core-cap", Stage.GATE)
def over_core_cap(fit: Fit, forecast: Forecast, alone: Finding | None) -> Results:
    job = fit.job
    for account, cap, used in forecast.exceeded_caps(job):
        allowed = f"the planner allows {account} {count(cap, 'core')}"
        if job.cores > cap:
            fix = Fix(
                "Ask for fewer cores. The submit host's administrator sets the cap with init --max-cores."
            )
            yield error(f"it asks for {count(job.cores, 'core')}, and {allowed}", fix=fix)
        else:
            yield info(f"{allowed}, of which {used} are in use")


@rule("planner-holds", Stage.GATE)
def planner_holds(fit: Fit, forecast: Forecast, alone: Finding | None) -> Results:
    job, now, start = fit.job, forecast.now, forecast.of.get(fit.job)
    if job.is_set_aside(now):
        again = duration((job.ad.integer(SET_ASIDE) or now) - now)
        fix = Fix(f"The planner tries it again in {again}. Ask doctor then, and it names what stops the job.")
        yield warning("the planner has set it aside, as it did not start when it was let through", fix=fix)
    elif start:
        first = start.passes or forecast.starts[0].job
        evidence = [
            "Until its gate opens, the job's MaxHosts is 0, and the dedicated scheduler passes over it."
        ]
        evidence += alone.evidence if alone else ()
        if start.time <= now:
            why = "for a moment, as it lets jobs through one at a time"
        elif start.passes or first is start.job:
            why = "until its cores are free"
        else:
            why = f"behind {first.name}"
        yield info(f"the planner holds it back {why}", evidence)
    elif alone is None:
        yield info("the planner holds it back, and has yet to find it a place")


@rule("planner-advised", Stage.ADVICE)
def planner_advised(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd in dict.fromkeys(job.schedd for job in jobs if job.schedd):
        line = [job for job in pool.jobs if job.schedd == schedd and job.cluster and job.waits]
        if len(line) < 2 or any(job.let_through for job in line):
            continue
        capacity = Capacity(pool, schedd)
        release, signs = release_of(capacity.schedd_ad), []
        if release and release in CRASHES_WITH_SEVERAL_IDLE:
            signs.append(f"The schedd of HTCondor {dotted(release)} can crash when one of them starts.")
        if capacity.lost:
            signs.append(f"The schedd has lost track of {count(len(capacity.lost), 'claim')}.")
        elif claims := [claim for claim in capacity.idle if claim.slot.partitionable]:
            signs.append(f"The scheduler holds {count(len(claims), 'idle claim')}, and starts none of them.")
        if signs and release in HAS_NAMED_PERIODIC_RULES and not capacity.flag(GATES, False):
            submit = pool.submit_host(schedd)
            advice = (
                "The planner gives it one job at a time. It also backfills, puts first the user who has "
                "lately used least, and enforces the time limits that jobs name."
            )
            fix = Fix(advice, (fixes.init(submit, None, "--role", "submit", "--planner"),))
            yield info(
                "the dedicated scheduler copes badly with several idle jobs", signs, fix, (submit.name,)
            )
