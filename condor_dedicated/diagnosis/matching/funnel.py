"""The narrowing of slots, step by step, that led to a verdict."""

from __future__ import annotations

from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Offers
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Step


def funnel_by_name(pool: Pool, scheduler: str) -> tuple[Step, ...]:
    """The first steps, down to the slots that name the scheduler."""
    if pool.snapshot.slots is None:
        return ()
    ours = len(pool.slots_of(scheduler))
    return (
        Step("slots in the pool", len(pool.slots)),
        Step("naming a scheduler", len(pool.slots) - len(pool.by_scheduler.get(None, ()))),
        Step("naming this one", ours, note="" if ours else '"Found 0 potential dedicated resources"'),
    )


def whole_funnel(fit: Fit) -> tuple[Step, ...]:
    """For a job of several shapes, that of the shape which is furthest from fitting."""
    capacity = fit.capacity
    shape = fit.tightest(capacity.empty, matches_ever)
    remarks = [f"proc {fit.procs[shape][0]}"] if len(fit.needs) > 1 else []
    remarks += ["in one group"] if fit.job.needs_group else []
    return (
        *funnel_by_name(fit.pool, capacity.scheduler)[: 1 if fit.job.serial else None],
        *capacity.once((_by_match, shape), lambda: _by_match(shape, capacity.empty)),
        Step("nodes needed", fit.needs[shape], "nodes", ", ".join(remarks)),
        Step("that fit when empty", fit.room(shape, capacity.empty, matches_ever), "nodes"),
        Step("that fit now", fit.room(shape, capacity.now, matches_now), "nodes"),
    )


def _by_match(shape: AutoCluster, offers: Offers) -> tuple[Step, ...]:
    accepted = {match: slots for match, slots in shape.tally(offers).items() if not match.job_refuses}
    return (
        Step("that the job accepts", sum(accepted.values())),
        Step(
            "that accept the job", sum(slots for match, slots in accepted.items() if not match.slot_refuses)
        ),
        Step("big enough for a node", shape.offers_with_room(offers, matches_ever)),
    )
