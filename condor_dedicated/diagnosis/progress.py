"""How far a job that fits has come: planned, advertised, matched, claimed, started.

Each stage leaves traces. The job is at the first that has left none, where it waits for some daemon's timer.
It is overdue once that timer has come round twice.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.schedlog import CLAIM_FAILED, GIVEN_BACK
from condor_dedicated.diagnosis.model.timers import SLACK, Timer
from condor_dedicated.diagnosis.registry import Stage
from condor_dedicated.util.text import duration, host_ranges, shortened

WAY = (Stage.PLANNED, Stage.ADVERTISED, Stage.MATCHED, Stage.CLAIMED, Stage.STARTED)
_NEGOTIATED = re.compile("Finished negotiating for DedicatedScheduler")
_CONTACT_TIMEOUT = 45  # for which a schedd waits on a startd
_STALLED = {
    Stage.PLANNED: (
        "the dedicated scheduler asks for no slot for it",
        "SchedLog, with SCHEDD_DEBUG = D_FULLDEBUG",
    ),
    Stage.ADVERTISED: (
        "its scheduler's request is not seen in the collector",
        "condor_status -submitters -long",
    ),
    Stage.MATCHED: ("the negotiator gives it no slots", "NegotiatorLog, on the central manager"),
    Stage.CLAIMED: ("the slots that it was given are not all claimed", "SchedLog, and the startds' StartLog"),
    Stage.STARTED: ("it has its slots, and is not started", "SchedLog and ShadowLog"),
}


class Progress(NamedTuple):
    """A job's stage, and the timer that it waits for. `since` is when it could first have gone on."""

    stage: Stage
    timer: Timer
    since: int
    overdue: bool = False


def follow(fit: Fit) -> Progress:
    job, capacity, timers = fit.job, fit.capacity, fit.capacity.timers
    now = fit.pool.snapshot.taken
    if job.cluster is None:
        return Progress(Stage.PLANNED, timers.first_pass, now)
    since = max(job.entered or now, job.let_through, timers.last_restart)
    if job.ad.integer("CurrentHosts"):
        names = set((job.ad.string("RemoteHosts") or "").split(","))
        since = max([since, *(claim.changed for claim in capacity.claims if claim.name in names)])
        timer = timers.job_start(since)
        return Progress(Stage.STARTED, timer, since, now > since + 2 * timer.period + SLACK)
    if job.serial or fit.pool.snapshot.submitters is None:
        return _by_the_clock(fit, since)
    if timers.last_pass < since:
        return _not_looked_at(fit, since)
    if timers.last_request < since:
        return Progress(Stage.ADVERTISED, timers.next_pass, since, now > since + timers.two_short_passes)
    if fit.fits(capacity.claimed, matches_now):
        # A pass can come before the collector shows a new claim. The next is then a full interval away.
        overdue = _had_room(fit, since, timers.last_pass - SLACK)
        return Progress(Stage.STARTED, timers.next_pass, since, overdue)
    return _asking(fit, since) if capacity.requests else _not_asking(fit, since)


def _by_the_clock(fit: Fit, since: int) -> Progress:
    """Without the scheduler's submitter ad, only the job's own ad has traces."""
    ad, timers = fit.job.ad, fit.capacity.timers
    stage = Stage.ADVERTISED if "Scheduler" in ad else Stage.PLANNED
    if fit.job.serial or "LastRejMatchTime" in ad:
        stage = Stage.MATCHED
    return Progress(stage, timers.next_cycle, since, _had_room(fit, since, timers.two_cycles_ago))


def _not_looked_at(fit: Fit, since: int) -> Progress:
    """The schedd counts its jobs, plans for the parallel ones and sends its ad, all on one timer."""
    timers, now = fit.capacity.timers, fit.pool.snapshot.taken
    if not fit.capacity.schedd_ad and fit.pool.snapshot.schedds is not None and "Scheduler" in fit.job.ad:
        return Progress(Stage.ADVERTISED, timers.next_pass, since, now > since + timers.two_short_passes)
    counted = timers.last_count
    passed_over = counted > since and (now > counted + SLACK or counted > since + timers.two_short_passes)
    late = now > since + timers.next_pass.period + 2 * SLACK
    return Progress(Stage.PLANNED, timers.next_pass, since, passed_over or late)


def _asking(fit: Fit, since: int) -> Progress:
    timers, log = fit.capacity.timers, fit.pool.log
    then = timers.two_cycles_ago
    since = max(since, timers.negotiator_restart, _gathering(fit))
    failed = log.lines(CLAIM_FAILED, max(since, then))
    asked = log.lines(_NEGOTIATED, max(since, then - timers.next_cycle.period))
    rejected = max(proc.integer("LastRejMatchTime") or 0 for proc in fit.job.procs) > then
    in_vain = rejected or len(asked) > len(log.lines(_NEGOTIATED, then))
    # Claims that fail, or time out and are taken again, change slots and are no new room. Nor does new room
    # explain why the job has not been given a slot that has long been free.
    futile = failed or log.lines(GIVEN_BACK, then) or (in_vain and _some_free_since(fit, then))
    overdue = since < then if futile else _had_room(fit, since, then)
    return Progress(Stage.CLAIMED if failed else Stage.MATCHED, timers.next_cycle, since, overdue)


def _not_asking(fit: Fit, since: int) -> Progress:
    """A slot that is matched is no longer asked for, so with some claims made, the rest are pending."""
    timers, now = fit.capacity.timers, fit.pool.snapshot.taken
    if gathered := _gathering(fit):
        since = max(since, gathered)
        then = now - 2 * min(timers.next_cycle.period, _CONTACT_TIMEOUT) - SLACK
        return Progress(Stage.CLAIMED, timers.next_pass, since, _had_room(fit, since, then))
    then = min(timers.two_cycles_ago, timers.last_pass - 1)
    return Progress(Stage.PLANNED, timers.next_pass, since, _had_room(fit, since, then))


def _gathering(fit: Fit) -> int:
    """When the last claim was made for the job, or 0. Later ones may only replace those that timed out."""
    entered = fit.job.entered or 0
    made = max((claim.ad.integer("EnteredCurrentState") or 0 for claim in fit.capacity.idle), default=0)
    return min(made, entered + (fit.capacity.claim_timeout or made)) if made >= entered else 0


def _had_room(fit: Fit, since: int, then: int) -> bool:
    """Whether the job was idle at that time, and the slots that have not changed since are enough for it."""
    return since <= then and fit.fits(fit.capacity.unchanged_since(then), matches_now)


def _some_free_since(fit: Fit, then: int) -> bool:
    free = [offer for offer in fit.capacity.unchanged_since(then).items if offer.claim is None]
    return any(shape.room_in(offer, matches_now) for offer in free for shape in fit.needs)


def outlook(progress: Progress, now: int) -> str:
    """The reason for calling a job starting."""
    timer = progress.timer
    has = "it has its slots" if progress.stage is Stage.STARTED else "it fits now"
    return f"{has}, and {timer.event} is due within {duration(max(timer.due - now, 1))} ({timer.setting})"


def stall(fit: Fit, progress: Progress) -> str:
    """What is known of a job that is overdue for a reason that no rule knows."""
    what, where = _STALLED[progress.stage]
    waited = duration(fit.pool.snapshot.taken - progress.since)
    line = fit.pool.log.last_words(progress.since)
    said = f' SchedLog last said "{shortened(line)}".' if line else ""
    if rejection := (fit.job.ad.string("LastRejMatchReason") or "").strip():
        remark = ", as it does of many faults" if "PREEMPTION_REQUIREMENTS" in rejection else ""
        said = f' The negotiator last said "{rejection}"{remark}.{said}'
    if silent := [host for host in fit.pool.silent_startds if fit.pool.host(host).slots]:
        said += f" The startd on {host_ranges(silent)} did not answer."
    return f"it fits now, but after {waited} {what}.{said} Next, look at {where}"
