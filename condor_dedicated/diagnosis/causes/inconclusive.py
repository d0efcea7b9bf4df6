"""When the evidence does not carry a verdict. A wrong one is worse than none."""

from __future__ import annotations

from condor_dedicated.condor.submit_file import ENCODING
from condor_dedicated.diagnosis.causes.daemons import negotiator_present
from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.matchmaking import Match
from condor_dedicated.diagnosis.model.jobs import MPI_UNIVERSE, PARALLEL_UNIVERSE, Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.util.text import duration

# With default timers a job that fits starts well within this many seconds.
_PATIENCE = 900


def require_parallel(job: Job) -> None:
    if job.status is None:
        raise CannotTell("the job's ad has no JobStatus: save it whole, with condor_q -long")
    meant = "machine_count" in job.unused_commands or "MachineCount" in job.ad or ENCODING in job.ad
    if job.ad.integer("JobUniverse") not in (MPI_UNIVERSE, PARALLEL_UNIVERSE) and not meant:
        raise CannotTell("it is not a parallel job; condor_q -better-analyze is the tool for others")


def require_whole_ads(pool: Pool, job: Job) -> str:
    """The job's schedd, provided that there is enough to fit the job to its slots."""
    snapshot = pool.snapshot
    if snapshot.slots is None:
        raise CannotTell("the slots could not be seen; condor_status -long has them")
    if snapshot.jobs is None and job.cluster is not None:
        raise CannotTell("only SchedLog shows it; condor_q -allusers -long has its ad")
    if damaged := sorted(snapshot.partial & {"slots", "jobs"}):
        raise CannotTell(f"part of the {' and '.join(damaged)} could not be read")
    if any(proc.integer("MaxHosts") is None for proc in job.procs):
        raise CannotTell("the job's ad has no plain number in MaxHosts")
    if job.schedd is None:
        raise CannotTell(
            "which schedd it belongs to is not known; give --name, or condor_status -schedd -long"
        )
    if not pool.slots_of(job.scheduler or ""):
        raise CannotTell("the slots compute their DedicatedScheduler, and nothing here can evaluate it")
    return job.schedd


def _steadily(match: Match, slot: Slot) -> bool:
    return matches_now(match, slot) and not match.depends_on_leftovers


def doubt_about_start(fit: Fit) -> str | None:
    """For a job that fits now: why it cannot be called starting all the same."""
    pool, job, capacity = fit.pool, fit.job, fit.capacity
    if pool.snapshot.negotiators == () and negotiator_present(pool) is None:
        return "it fits now, but the negotiator that a master reports has not reached the collector"
    if not fit.fits(capacity.now, _steadily) and not _fits_one_to_a_slot(fit):
        return "it may fit, but Requirements or START look at what is left of a slot, which each node changes"
    if job.keeps_restarting(pool.snapshot.taken):
        return "it fits now, but each of its earlier starts ended within seconds"
    if job.cluster is None:
        return None
    now = pool.snapshot.taken
    quiet = now - (job.ad.integer("EnteredCurrentStatus") or now)
    if quiet >= _PATIENCE:
        reconfigured = (ad.integer("DaemonLastReconfigTime") or 0 for ad in pool.snapshot.negotiators or ())
        quiet = min(quiet, now - max([capacity.last_change, *reconfigured]))
    if quiet < _PATIENCE:
        return None
    rejection = (job.ad.string("LastRejMatchReason") or "").strip()
    said = f' The negotiator last said "{rejection}".' if rejection else ""
    return f"it fits now, yet nothing has happened for {duration(quiet)}.{said} NegotiatorLog may say why"


def _fits_one_to_a_slot(fit: Fit) -> bool:
    """An untouched slot gives the answer that was evaluated, for its first node."""
    untouched = [offer for offer in fit.capacity.now.items if not offer.slot.parts]
    return not fit.job.needs_group and all(
        sum(bool(shape.room_in(offer, matches_now)) for offer in untouched) >= fit.job.nodes
        for shape in fit.needs
    )
