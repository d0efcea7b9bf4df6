"""Why the serial jobs that are in a parallel job's way do not go."""

from __future__ import annotations

from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Claim, ad_named
from condor_dedicated.diagnosis.model.hosts import setting_of
from condor_dedicated.diagnosis.model.slots import heeds_reservations, hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import count, duration, host_ranges

_PREEMPTION = "NEGOTIATOR_CONSIDER_PREEMPTION"
_SEVERAL = 3
_LONG_RETIREMENT = 600


def in_the_way(fit: Fit) -> list[Claim]:
    return [
        claim
        for claim in fit.capacity.claims
        if not claim.parallel
        and any(matches_ever(shape.matches[claim.slot.index], claim.slot) for shape in fit.needs)
    ]


def outranked(fit: Fit) -> list[Claim]:
    """Those that the slots' RANK would evict for this job. On a partitionable slot it makes no room."""
    return [
        claim
        for claim in fit.shared(in_the_way)
        if not claim.slot.partitionable
        and any(s.matches[claim.slot.index].rank > (claim.ad.number("CurrentRank") or 0) for s in fit.needs)
    ]


def _to_be_evicted(fit: Fit, cause: Finding) -> list[Claim]:
    return fit.shared(outranked) if cause.detail is Detail.SLOTS_TAKEN and not fit.job.serial else []


@rule("job-starved", Stage.REMARKS, Needs(slots="JobStart", jobs="LastRemoteHost"))
def job_starved(fit: Fit, cause: Finding) -> Results:
    job, pool = fit.job, fit.pool
    if cause.detail is not Detail.SLOTS_TAKEN or job.serial or not (job.cluster and job.entered):
        return
    if fit.capacity.reserved:  # a scheduler has one reservation at a time
        return
    later = [claim for claim in fit.shared(in_the_way) if (claim.ad.integer("JobStart") or 0) > job.entered]
    hosts = {claim.slot.host.lower() for claim in fit.shared(in_the_way)} if later else set()
    passed = len(later) + sum(
        (ad.integer("JobCurrentStartDate") or 0) > job.entered
        and host_of(ad.string("LastRemoteHost") or "").lower() in hosts
        for ad in pool.snapshot.history or ()
    )
    if passed >= _SEVERAL:
        evidence = [
            f"At least {count(passed, 'serial job')} have started on its hosts in the "
            f"{duration(pool.snapshot.taken - job.entered)} that it has waited. "
            "Each takes cores as they come free."
        ]
        yield warning(f"{job.title} is starved by serial jobs that pass it", evidence, _make_room(fit))


def _make_room(fit: Fit) -> Fix:
    pool, schedd, slots = fit.pool, fit.capacity.schedd, [claim.slot for claim in fit.shared(in_the_way)]
    if not any(slot.partitionable for slot in slots):
        advice = (
            "Wait, or let RANK give parallel jobs these static slots. The serial jobs there are then "
            "evicted, and no job makes way for a desktop's owner any more."
        )
        return Fix(
            advice, tuple(fixes.init(pool.host(it), schedd, "--policy", "prefer") for it in hosts_of(slots))
        )
    older = hosts_of(slot for slot in slots if slot.partitionable and not heeds_reservations(slot.ad))
    commands = [fixes.init(pool.host(name), schedd) for name in older]
    advice = (
        "Reserve its cores. They go to no job that could delay it, and none is evicted. "
        "init --planner on the submit host does that for every job."
    )
    advice += " The hosts first need init, which spares parallel jobs a desktop's owner." if older else ""
    if manager := pool.central_manager:
        named = ("--name", schedd) if len(pool.schedds) > 1 else ()
        commands.append(fixes.command(manager, "condor-dedicated", "reserve", fit.job.cluster, *named))
    return Fix(advice, tuple(commands))


@rule("group-quota", Stage.REMARKS, Needs(daemons="EffectiveQuota SubtreeQuota"))
def group_quota(fit: Fit, cause: Finding) -> Results:
    """The scheduler negotiates in no accounting group, and so has what the groups leave."""
    root = ad_named(fit.pool.snapshot.accounting, "<none>")
    left, whole = root.number("EffectiveQuota") or 0, root.number("SubtreeQuota") or 0
    if cause.detail is Detail.SLOTS_TAKEN and not fit.job.serial and left < min(whole, fit.job.cores):
        if not fit.shared(in_the_way) or not (manager := fit.pool.central_manager):
            return
        evidence = [
            f"The groups' quotas leave {left:g} of {whole:g} cores to those in no group, "
            f"and it needs {fit.job.cores}.",
            "The dedicated scheduler is in no group, whatever accounting_group the job names.",
        ]
        advice = (
            f"Lower the GROUP_QUOTA settings by {fit.job.cores - left:g} cores in all. Or let all submitters "
            "compete for slots once the groups have had their turn, "
            "which lets groups exceed their quotas too:"
        )
        fix = Fix(advice, fixes.configure(manager, "autoregroup", "GROUP_AUTOREGROUP = True"))
        yield warning("accounting groups' quotas keep the slots from its scheduler", evidence, fix)


@rule("preemption-off", Stage.REMARKS, Needs(slots="CurrentRank", negotiator=_PREEMPTION))
def preemption_off(fit: Fit, cause: Finding) -> Results:
    config = fit.pool.negotiator_config
    setting = setting_of(config, "NEGOTIATOR", _PREEMPTION)
    if setting and (setting.value or "").lower() in ("false", "f", "0") and _to_be_evicted(fit, cause):
        advice = (
            "Wait, or go back to the default. RANK and PREEMPTION_REQUIREMENTS "
            "then evict jobs in the whole pool."
        )
        yield warning(
            "RANK evicts no serial job for it, as the negotiator does not look at claimed slots",
            [f"{_PREEMPTION} = {setting.value}, in {setting.place}"],
            Fix(advice, fixes.reset(fit.pool, config, _PREEMPTION)),
        )


@rule(
    "long-retirement",
    Stage.REMARKS,
    Needs(slots="CurrentRank RetirementTimeRemaining", startd="MAXJOBRETIREMENTTIME"),
)
def long_retirement(fit: Fit, cause: Finding) -> Results:
    left = [(c.ad.integer("RetirementTimeRemaining") or 0, c.slot.host) for c in _to_be_evicted(fit, cause)]
    if slow := [host for seconds, host in left if seconds > _LONG_RETIREMENT]:
        hosts = sorted(set(slow))
        evidence = [
            f"MAXJOBRETIREMENTTIME lets {count(len(slow), 'job')} on {host_ranges(hosts)} run on "
            f"for up to {duration(max(left)[0])}."
        ]
        advice = "Wait, or drop the retirement time. Those jobs are then evicted, and lose their work."
        resets = (fixes.reset(fit.pool, fit.pool.host(name).loaded, "MAXJOBRETIREMENTTIME") for name in hosts)
        yield info(
            "the serial jobs that RANK would evict are first let retire",
            evidence,
            Fix(advice, sum(resets, ())),
            hosts,
        )
