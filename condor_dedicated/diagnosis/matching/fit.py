"""The fit of one whole job to its scheduler's slots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeVar

from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, AutoClusters, SlotFilter, matches_now
from condor_dedicated.diagnosis.matching.packing import Bin, packs
from condor_dedicated.diagnosis.model.capacity import Capacity, Offers
from condor_dedicated.diagnosis.model.jobs import Job, nodes_of
from condor_dedicated.diagnosis.model.pool import CannotTell

T = TypeVar("T")


class Fit:
    """A job beside its scheduler's slots. By shape, `needs` counts its nodes and `procs` lists its procs."""

    def __init__(self, job: Job, capacity: Capacity, shapes: AutoClusters) -> None:
        self.job, self.capacity, self.pool = job, capacity, capacity.pool
        self.needs: Counter[AutoCluster] = Counter()
        self.procs: dict[AutoCluster, list[int]] = {}
        for proc in job.procs:
            shape = shapes.of(job, proc)
            self.needs[shape] += nodes_of(proc)
            self.procs.setdefault(shape, []).append(proc.integer("ProcId") or 0)

    @cached_property
    def now(self) -> bool:
        """Whether it fits now, if it has the queue to itself."""
        return self.fits(self.capacity.now, matches_now)

    def groups(self, offers: Offers, accepts: SlotFilter) -> list[str]:
        """The scheduling groups that have room for each shape taken alone."""
        rooms = [(shape.room(offers, accepts), nodes) for shape, nodes in self.needs.items()]
        return [g for g in rooms[0][0] if g is not None and all(room[g] >= nodes for room, nodes in rooms)]

    def room(self, shape: AutoCluster, offers: Offers, accepts: SlotFilter, grouped: bool = True) -> int:
        """The most nodes of `shape` that this job could have."""
        room = shape.room(offers, accepts)
        if grouped and self.job.needs_group:
            return max((nodes for group, nodes in room.items() if group is not None), default=0)
        return sum(room.values())

    def fits(self, offers: Offers, accepts: SlotFilter, grouped: bool = True) -> bool:
        """Whether all nodes fit at once. With `grouped` false, a wish for one group is set aside."""
        if any(self.room(shape, offers, accepts, grouped) < nodes for shape, nodes in self.needs.items()):
            return False
        if len(self.needs) == 1:
            return True
        groups = self.groups(offers, accepts) if grouped and self.job.needs_group else [None]
        outcomes = [packs(self._bins(offers, accepts, group), list(self.needs.values())) for group in groups]
        if None in outcomes and True not in outcomes:
            raise CannotTell(
                "its procs fit one by one, but there are too many ways to combine them to try all"
            )
        return True in outcomes

    def _bins(self, offers: Offers, accepts: SlotFilter, group: str | None) -> list[Bin]:
        return [
            Bin(
                offer.amounts,
                offer.divisible,
                tuple(s.request(offer, accepts) if s.room_in(offer, accepts) else None for s in self.needs),
            )
            for offer in offers.items
            if group is None or offer.slot.group == group
        ]

    def shared(self, question: Callable[..., T], *arguments: Hashable) -> T:
        """`question(self, *arguments)`, worked out once for all jobs with the same needs."""
        key = (question, arguments, *self.needs.items(), self.job.needs_group)
        return self.capacity.once(key, lambda: question(self, *arguments))

    def tightest(self, offers: Offers, accepts: SlotFilter) -> AutoCluster:
        """The shape that is furthest from fitting."""
        return min(self.needs, key=lambda shape: self.room(shape, offers, accepts) / self.needs[shape])
