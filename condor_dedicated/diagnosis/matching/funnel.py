"""The narrowing of slots, step by step, that led to a verdict."""

from __future__ import annotations

from condor_dedicated.diagnosis.matching.autocluster import Shape, at_present, ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Step


class Funnels:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._narrowed: dict[Shape, list[Step]] = {}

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
        estate = fit.estate
        shape = fit.tightest(estate.empty, ever)
        if shape not in self._narrowed:
            accepted = [(slot, t) for slot in estate.slots if not (t := shape.terms[slot.index]).job_refuses]
            accepting = sum(not terms.slot_refuses for _, terms in accepted)
            self._narrowed[shape] = [
                Step("that the job accepts", len(accepted)),
                Step("that accept the job", accepting),
                Step("big enough for a node", shape.spaces_with_room(estate.empty, ever)),
            ]
        remarks = [f"proc {fit.procs[shape][0]}"] if len(fit.needs) > 1 else []
        remarks += ["in one group"] if fit.job.needs_group else []
        return (
            *self.naming(estate.scheduler),
            *self._narrowed[shape],
            Step("nodes needed", fit.needs[shape], "nodes", ", ".join(remarks)),
            Step("that fit when empty", fit.room(shape, estate.empty, ever), "nodes"),
            Step("that fit now", fit.room(shape, estate.now, at_present), "nodes"),
        )
