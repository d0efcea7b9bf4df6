"""Why the negotiator gives the dedicated scheduler no slots."""

from __future__ import annotations

import re
from functools import partial

from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity, Offers, ad_named
from condor_dedicated.diagnosis.model.coverage import latest
from condor_dedicated.diagnosis.model.hosts import setting_of
from condor_dedicated.diagnosis.model.pool import NO_AD, CannotTell, Pool
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.model.timers import SLACK, last_cycle, seconds
from condor_dedicated.diagnosis.progress import Progress
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Command, Fix, error, info
from condor_dedicated.snapshot.attributes import SLOT_CONSTRAINT, Needs
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.util.text import count, duration, host_ranges, shortened

_SUBMITTER_CONSTRAINT = "NEGOTIATOR_SUBMITTER_CONSTRAINT"
_AD_INTERVAL = 300
_DENIED = re.compile(r"PERMISSION DENIED to (\S+) from host (\S+) for command \d+ \(NEGOTIATE\)")
_KILL = "kill -KILL $(condor_who -quick | sed -n 's/^NEGOTIATOR_PID = //p')"


def _needs_matches(fit: Fit) -> bool:
    return not fit.job.ad.integer("CurrentHosts") and not fit.fits(fit.capacity.claimed, matches_now)


def _has_one_negotiator(pool: Pool) -> bool:
    return len(pool.snapshot.negotiators or ()) < 2


@rule("negotiator-missing", Stage.NEGOTIATOR, Needs(schedd="NEGOTIATOR_INTERVAL"))
def negotiator_hung(pool: Pool) -> Results:
    """It answers nobody during a cycle either, so its silence counts only once two cycles are missing."""
    ads, silent = pool.snapshot.negotiators or (), pool.silent(Origin.NEGOTIATOR)
    hosts = [pool.host(ad.string("Machine") or "") for ad in ads]
    if not hosts or any(h.name.lower() not in silent or h.runs("NEGOTIATOR") is False for h in hosts):
        return
    # Its own interval cannot be had from it, but a pool's hosts mostly share that setting.
    period = max(
        latest(ads, "LastNegotiationCyclePeriod0", "LastNegotiationCycleDuration0"),
        seconds(pool.schedd_config(pool.schedd), "NEGOTIATOR_INTERVAL")
        if pool.snapshot.accounting
        else _AD_INTERVAL,
    )
    quiet = pool.snapshot.taken - max(last_cycle(pool), latest(ads, "LastHeardFrom"))
    if quiet > 2 * period + SLACK:
        evidence = [
            f"Its last sign of life was {duration(quiet)} ago, and a cycle is due every {duration(period)}."
        ]
        advice = (
            "Read the end of NegotiatorLog. If it is stuck, kill it: its master starts another, "
            "and no job ends."
        )
        fix = Fix(advice, tuple(Command(host.name, _KILL) for host in hosts if not host.windows))
        summary = "the negotiator does not answer, and has stopped its cycles"
        yield error(summary, evidence, fix, [host.name for host in hosts])


@rule("negotiation-fails", Stage.MATCHED, Needs(daemons="LastNegotiationCycleSubmittersFailed0"))
def negotiation_fails(fit: Fit, progress: Progress) -> Results:
    pool, capacity = fit.pool, fit.capacity
    ads = pool.snapshot.negotiators or ()
    since = max(capacity.timers.two_cycles_ago, capacity.timers.last_restart)
    lines = pool.log.matches(_DENIED, since)
    # A negotiator of another pool may be refused on purpose.
    denials = [it for it in lines if any(f"<{it[2]}:" in (ad.string("MyAddress") or "") for ad in ads)]
    failed = progress.overdue and any(
        capacity.scheduler in (ad.string("LastNegotiationCycleSubmittersFailed0") or "")
        and (ad.integer("LastNegotiationCycleTime0") or 0) > progress.since
        for ad in ads
    )
    if not (denials or failed) or not _needs_matches(fit):
        return
    if denials:
        who, submit = denials[-1][1], pool.submit_host(capacity.schedd)
        advice = (
            f"If {who} is your negotiator, add it to ALLOW_NEGOTIATOR, and keep it out of DENY_NEGOTIATOR."
        )
        named = re.fullmatch(r"[\w.-]+@[\w.-]+", who) and not who.endswith("@unmapped")
        line = f"ALLOW_NEGOTIATOR = $(ALLOW_NEGOTIATOR) {who}"
        fix = Fix(advice, fixes.configure(submit, "allow-negotiator", line) if named else ())
        yield error("the schedd refuses the negotiator", [f"SchedLog: {shortened(denials[-1].string)}"], fix)
    else:
        evidence = [f"The negotiator's ad lists {capacity.scheduler} as failed in its last cycle."]
        advice = (
            "NegotiatorLog and SchedLog say why. Check the schedd's ALLOW_NEGOTIATOR, "
            "and the way to its port."
        )
        yield error("the negotiator is refused by the schedd, or cannot reach it", evidence, Fix(advice))


@rule("negotiator-constraint", Stage.MATCHED, Needs(negotiator=SLOT_CONSTRAINT))
def slot_constraint(fit: Fit, progress: Progress) -> Results:
    setting = setting_of(fit.pool.negotiator_config, "NEGOTIATOR", SLOT_CONSTRAINT)
    if not (setting and setting.value and _needs_matches(fit) and _has_one_negotiator(fit.pool)):
        return
    hidden, empty, now = fit.capacity.once(
        SLOT_CONSTRAINT, partial(_without_hidden, fit.capacity, setting.value)
    )
    never = not fit.fits(empty, matches_ever)
    if never or (fit.now and not fit.fits(now, matches_now)):
        evidence = [
            f"{SLOT_CONSTRAINT} = {shortened(setting.value)}, in {setting.place}",
            f"It leaves out {count(len(hidden), 'dedicated slot')} on {host_ranges(hosts_of(hidden))}.",
        ]
        advice = (
            "If these hosts are no longer to be left out, drop the constraint. All jobs then get their slots."
        )
        fix = Fix(advice, fixes.reset(fit.pool, fit.pool.negotiator_config, SLOT_CONSTRAINT))
        summary = "the negotiator ignores slots that it needs"
        yield (error if never else info)(summary, evidence, fix, hosts_of(hidden))


def _without_hidden(capacity: Capacity, constraint: str) -> tuple[set[Slot], Offers, Offers]:
    values = capacity.pool.evaluate([Question(constraint, slot.empty, NO_AD) for slot in capacity.slots])
    hidden = {slot for slot, value in zip(capacity.slots, values) if not is_true(value)}
    return hidden, capacity.empty.without(hidden), capacity.now.without(hidden)


@rule("negotiator-constraint", Stage.MATCHED, Needs(negotiator=_SUBMITTER_CONSTRAINT))
def submitter_constraint(fit: Fit, progress: Progress) -> Results:
    pool, submitter = fit.pool, fit.capacity.submitter
    setting = setting_of(pool.negotiator_config, "NEGOTIATOR", _SUBMITTER_CONSTRAINT)
    if not (setting and setting.value and submitter and _has_one_negotiator(pool)):
        return
    asked = pool.snapshot.asked
    whole = asked is None or asked.covers(Needs(daemons=" ".join(references(setting.value))))
    left_out = not is_true(pool.value(setting.value, submitter))
    if left_out and _needs_matches(fit) and (whole or progress.overdue):
        evidence = [f"{_SUBMITTER_CONSTRAINT} = {shortened(setting.value)}, in {setting.place}"]
        widened = (
            f'{_SUBMITTER_CONSTRAINT} = ($({_SUBMITTER_CONSTRAINT})) || Name == "{fit.capacity.scheduler}"'
        )
        manager = pool.host(pool.negotiator_config.host if pool.negotiator_config else "")
        fix = Fix(
            "Let it admit this scheduler, and no one else.", fixes.configure(manager, "submitters", widened)
        )
        yield error("the negotiator ignores its scheduler", evidence, fix)


@rule("submitter-ceiling", Stage.MATCHED, Needs(daemons="Ceiling WeightedResourcesUsed"))
def submitter_ceiling(fit: Fit, progress: Progress) -> Results:
    pool, capacity = fit.pool, fit.capacity
    account = ad_named(pool.snapshot.accounting, capacity.scheduler)
    ceiling, used = account.number("Ceiling"), account.number("WeightedResourcesUsed") or 0
    if ceiling is None or ceiling < 0 or not _needs_matches(fit):
        return
    held = sum(claim.cores for claim in capacity.idle)
    if ceiling and (not fit.now or used + fit.job.cores - held <= ceiling):
        return
    # The rest of a partitionable slot comes without a match, and SLOT_WEIGHT need not count cores.
    if ceiling and not progress.overdue:
        raise CannotTell(
            f"its {fit.job.cores} cores may not fit under its scheduler's ceiling of {ceiling:g}"
        )
    shared = ceiling >= fit.job.cores and any(job.status == RUNNING for job in pool.jobs)
    evidence = [f"The ceiling of {capacity.scheduler} is {ceiling:g}, and it uses {used:g}."]
    manager = pool.central_manager
    lift = (
        (fixes.command(manager, "condor_userprio", "-setceiling", capacity.scheduler, -1),) if manager else ()
    )
    fix = Fix("If the ceiling is no longer wanted, lift it. It holds for all parallel jobs together.", lift)
    yield (info if shared else error)("its scheduler is at its ceiling in the negotiator", evidence, fix)
