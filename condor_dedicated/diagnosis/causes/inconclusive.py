"""When the evidence does not carry a verdict. A wrong one is worse than none."""

from __future__ import annotations

import math
import re

from condor_dedicated.classads.syntax import reach
from condor_dedicated.condor.codes import IDLE
from condor_dedicated.diagnosis.causes.daemons import negotiator_present
from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.matchmaking import Match
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.util.text import listing, shortened

_MAY_OVERFLOW = re.compile(r"\b(?:real|pow)\(|\de\+?\d{3}", re.IGNORECASE)


def require_all_hosts(pool: Pool) -> None:
    """Before it is said that the pool has no room for a job."""
    if sign := pool.lacks_hosts:
        raise CannotTell(sign)


def require_sound_evidence(pool: Pool, job: Job) -> None:
    if partial := sorted(pool.snapshot.partial & {"slots", "jobs"}):
        raise CannotTell(f"only part of the {listing(partial)} could be seen")
    for proc in job.procs:
        for name in (name for name in proc if name.startswith("request") and proc.number(name) is None):
            # Evaluating may cost a process, so the usual expressions are spared it.
            if _MAY_OVERFLOW.search(" ".join(filter(None, proc.sources(reach(name, proc))))):
                value = pool.value(name, proc)
                if isinstance(value, float) and not math.isfinite(value):
                    raise CannotTell(f"its request for {name[7:]} comes to {value}, which is no amount")


def require_slot_job(job: Job) -> None:
    if job.status is None:
        raise CannotTell("the job's ad has no JobStatus: save it whole, with condor_q -long")
    if job.status == IDLE and not job.needs_slots:
        raise CannotTell("jobs of its universe need no slot; condor_q -better-analyze is the tool for them")


def require_whole_ads(pool: Pool, job: Job) -> str:
    """The job's schedd, provided that there is enough to fit the job to its slots."""
    snapshot = pool.snapshot
    if snapshot.slots is None:
        raise CannotTell("the slots could not be seen; condor_status -long has them")
    if snapshot.jobs is None and job.cluster is not None:
        raise CannotTell("only SchedLog shows it; condor_q -allusers -long has its ad")
    if any(proc.integer(job.size_attribute) is None for proc in job.procs):
        raise CannotTell("the job's ad has no plain number in MaxHosts")
    if job.schedd is None:
        raise CannotTell(
            "which schedd it belongs to is not known; give --name, or condor_status -schedd -long"
        )
    if job.scheduler and not pool.slots_of(job.scheduler):
        require_all_hosts(pool)
        raise CannotTell("the slots compute their DedicatedScheduler, and nothing here can evaluate it")
    return job.schedd


def require_last_start_gone(fit: Fit) -> None:
    """Before it is said that a job waits for others: the collector may still show the job itself."""
    job = fit.job
    if job.serial or not job.ad.integer("NumShadowStarts"):
        return
    own = f"{job.schedd}#{job.cluster}."
    if any((it.ad.string("GlobalJobId") or "").startswith(own) for it in fit.capacity.claims if not it.idle):
        reason = job.ad.string("VacateReason")
        said = f": {shortened(reason)}" if reason else ""
        raise CannotTell(f"it has been queued again, and its slots still show its last start{said}")


def _steadily(match: Match, slot: Slot) -> bool:
    return matches_now(match, slot) and not match.depends_on_leftovers


def doubt_about_start(fit: Fit) -> str | None:
    """For a job that fits now: why it cannot be called starting all the same."""
    pool, capacity = fit.pool, fit.capacity
    if pool.snapshot.negotiators == () and negotiator_present(pool) is None:
        return "it fits now, but the negotiator has not reached the collector"
    if not fit.fits(capacity.now, _steadily) and not _fits_one_to_a_slot(fit):
        return "it may fit, but Requirements or START look at what is left of a slot, which each node changes"
    return None


def _fits_one_to_a_slot(fit: Fit) -> bool:
    """An untouched slot gives the answer that was evaluated, for its first node."""
    untouched = [offer for offer in fit.capacity.now.items if not offer.slot.parts]
    return not fit.job.needs_group and all(
        sum(bool(shape.room_in(offer, matches_now)) for offer in untouched) >= fit.job.nodes
        for shape in fit.needs
    )
