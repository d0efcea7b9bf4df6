"""Why slots that the negotiator gives are not claimed."""

from __future__ import annotations

from collections.abc import Collection

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.pool import CannotTell
from condor_dedicated.diagnosis.model.schedlog import CLAIM_FAILED
from condor_dedicated.diagnosis.progress import Progress
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, error, warning
from condor_dedicated.snapshot.model import Failure
from condor_dedicated.util.text import host_ranges, shortened

SILENCES = {
    Failure.NO_CONNECTION: "cannot be reached at the address in its ad",
    Failure.TIMEOUT: "does not answer at the address in its ad",
    Failure.DROPPED: "drops the connection: it is dead, or it does not let you read",
}


def _failed_claims(fit: Fit, progress: Progress) -> dict[str, str]:
    """What SchedLog last said of each host, within the last two cycles."""
    said: dict[str, str] = {}
    for found in fit.pool.log.matches(CLAIM_FAILED, max(fit.capacity.timers.two_cycles_ago, progress.since)):
        said[found["host"].lower()] = found.string
    return said


def can_do_without(fit: Fit, hosts: Collection[str]) -> bool:
    slots = {slot for name in hosts for slot in fit.pool.host(name).slots}
    return bool(slots) and fit.fits(fit.capacity.empty.without(slots), matches_ever)


def _finding(fit: Fit, summary: str, evidence: list[str], hosts: Collection[str], advice: str) -> Finding:
    """A job that can do without these hosts may yet be given others."""
    severity = warning if can_do_without(fit, hosts) else error
    return severity(summary, evidence, without_hosts(fit, hosts, advice), sorted(hosts))


def without_hosts(fit: Fit, hosts: Collection[str], otherwise: str) -> Fix:
    if not can_do_without(fit, hosts):
        return Fix(otherwise)
    clause = " && ".join(f"TARGET.Machine != {quote(name)}" for name in sorted(hosts))
    edits = (
        fixes.edit_job(
            fit.pool, fit.job, proc.integer("ProcId"), Requirements=f"({proc['Requirements']}) && {clause}"
        )
        for proc in fit.job.procs
    )
    return Fix(f"{otherwise} Meanwhile the job can do without {host_ranges(hosts)}:", sum(edits, ()))


@rule("startd-unreachable", Stage.CLAIMED)
def startd_unreachable(fit: Fit, progress: Progress) -> Results:
    pool = fit.pool
    if not fit.now or not (pool.silent_startds or pool.log.lines(CLAIM_FAILED, progress.since)):
        return
    said = {host: line for host, line in _failed_claims(fit, progress).items() if "REQUEST_CLAIM" in line}
    suspects = {
        slot
        for name in {*pool.silent_startds, *said}
        for slot in pool.host(name).slots
        if slot.serves(fit.capacity.scheduler)
        and any(matches_now(shape.matches[slot.index], slot) for shape in fit.needs)
    }
    hosts = sorted({slot.host.lower() for slot in suspects})
    needed = bool(suspects) and not fit.fits(fit.capacity.now.without(suspects), matches_now)
    # A dropped connection alone may be the site's rule on who may read.
    sure = [host for host in hosts if host in said or pool.silent_startds[host] is not Failure.DROPPED]
    twice_seen = needed and any(host in pool.silent_startds for host in said)
    stalled = progress.overdue and (needed or said or progress.stage is Stage.CLAIMED)
    if sure and (twice_seen or stalled):
        evidence = [
            f"The startd on {h} {SILENCES[pool.silent_startds[h]]}." for h in sure if h in pool.silent_startds
        ]
        evidence += [f"SchedLog: {shortened(said[host], 300)}" for host in sure if host in said]
        advice = (
            "Check that the host and its startd are up, and that no firewall lies between it and the schedd."
        )
        summary = "the schedd cannot reach a startd whose ad is still in the collector"
        yield _finding(fit, summary, evidence[:6], sure, advice)
    elif sure and needed:
        raise CannotTell(
            f"it fits now only with {host_ranges(sure)}, whose startd could not be reached just now"
        )


def _is_divided(fit: Fit, host: str) -> bool:
    """A partitionable slot that takes claims also refuses those for which it has no room left."""
    slots, then = fit.pool.host(host).slots, fit.capacity.timers.two_cycles_ago
    return any(claim.slot in slots and claim.slot.partitionable for claim in fit.capacity.idle) or any(
        (slot.ad.integer("NumDynamicSlotsTime") or 0) > then for slot in slots
    )


@rule("claim-refused", Stage.CLAIMED)
def claim_refused(fit: Fit, progress: Progress) -> Results:
    said = _failed_claims(fit, progress) if fit.now and progress.overdue else {}
    refused = {
        host: line for host, line in said.items() if "NOT accepted" in line and not _is_divided(fit, host)
    }
    if refused:
        evidence = [f"SchedLog: {shortened(line)}" for line in refused.values()]
        advice = (
            "StartLog on that host says why. Often its START reads what only the negotiator knows, "
            "or the slot is not as its ad says."
        )
        summary = "startds refuse the claims that the negotiator gives it"
        yield _finding(fit, summary, evidence[:3], refused, advice)
