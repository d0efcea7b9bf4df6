"""The narrowing of slots, step by step, that led to a verdict."""

from __future__ import annotations

from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Step


class Funnels:
    """The funnels of one pool's jobs."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._narrowed: dict[AutoCluster, list[Step]] = {}

    def naming(self, scheduler: str) -> tuple[Step, ...]:
        pool = self._pool
        if pool.snapshot.slots is None:
            return ()
        ours = len(pool.slots_of(scheduler))
        return (
            Step("slots in the pool", len(pool.slots)),
            Step("naming a scheduler", len(pool.slots) - len(pool.by_scheduler.get(None, ()))),
            Step("naming this one", ours, note="" if ours else '"Found 0 potential dedicated resources"'),
        )

    def whole(self, fit: Fit) -> tuple[Step, ...]:
        """For a job of several shapes, that of the shape which is furthest from fitting."""
        capacity = fit.capacity
        shape = fit.tightest(capacity.empty, matches_ever)
        if shape not in self._narrowed:
            accepted = {m: n for m, n in shape.tally(capacity.empty).items() if not m.job_refuses}
            accepting = sum(slots for match, slots in accepted.items() if not match.slot_refuses)
            self._narrowed[shape] = [
                Step("that the job accepts", sum(accepted.values())),
                Step("that accept the job", accepting),
                Step("big enough for a node", shape.offers_with_room(capacity.empty, matches_ever)),
            ]
        remarks = [f"proc {fit.procs[shape][0]}"] if len(fit.needs) > 1 else []
        remarks += ["in one group"] if fit.job.needs_group else []
        return (
            *self.naming(capacity.scheduler)[: 1 if fit.job.serial else None],
            *self._narrowed[shape],
            Step("nodes needed", fit.needs[shape], "nodes", ", ".join(remarks)),
            Step("that fit when empty", fit.room(shape, capacity.empty, matches_ever), "nodes"),
            Step("that fit now", fit.room(shape, capacity.now, matches_now), "nodes"),
        )
