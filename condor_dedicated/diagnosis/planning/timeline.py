"""A pool's free resources as time goes on, if every job runs to its time limit. Arithmetic only."""

from __future__ import annotations

import copy
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from condor_dedicated.diagnosis.matching.packing import Amounts, ResourceRequest

UNLIMITED = 1e12  # seconds. A time this far off is not known, but still has its place in the order of events
Placement = Mapping[int, Amounts]  # what a job takes of each slot, by the slot's index


class Room(NamedTuple):
    """A slot. One that is not `divisible` holds one node."""

    total: Amounts
    free: Amounts
    divisible: bool = True
    group: str | None = None


class Need(NamedTuple):
    """Nodes of one shape. `requests` has, for each slot, what one takes there, or None if it may not go."""

    requests: Sequence[ResourceRequest | None]
    nodes: int


@dataclass(frozen=True, eq=False)
class Waiting:
    """A job that waits. `caps` has the most cores of each user or group that it counts against."""

    name: str
    needs: Sequence[Need]
    cores: int
    limit: float = UNLIMITED
    caps: Sequence[tuple[str, int]] = ()
    grouped: bool = False


class Running(NamedTuple):
    """A job, or a part of one, that has its slots until `end`."""

    name: str
    end: float
    placement: Placement
    accounts: Sequence[str] = ()


def cores_of(placement: Placement) -> float:
    return sum(amounts.get("cpus", 0) for amounts in placement.values())


def less(amounts: Amounts, taken: Amounts) -> Amounts:
    return {name: amount - taken.get(name, 0) for name, amount in amounts.items()}


class Timeline:
    """The slots at the moment `now`, which only moves forward."""

    def __init__(self, slots: Sequence[Room], running: Iterable[Running], now: float) -> None:
        self.slots, self.now = slots, now
        self.free = [slot.free for slot in slots]
        self.open = {index for index, free in enumerate(self.free) if free.get("cpus", 0) > 0}
        self.used = Counter[str]()
        self.unlimited: dict[int, str] = {}  # by slot, the last job without a limit that has left it
        self._numbers = itertools.count()
        self._ends = [(job.end, next(self._numbers), job) for job in running]
        heapq.heapify(self._ends)
        for _, _, job in self._ends:
            self._charge(job, 1)
        if self._ends and self._ends[0][0] <= now:
            self.advance()

    def copy(self) -> Timeline:
        other = copy.copy(self)
        other.free, other.open, other._ends = list(self.free), set(self.open), list(self._ends)
        other.used, other.unlimited = self.used.copy(), dict(self.unlimited)
        return other

    @property
    def next_end(self) -> float | None:
        return self._ends[0][0] if self._ends else None

    def advance(self) -> set[int]:
        """Go to the next moment at which jobs end. Returns the slots that they leave."""
        self.now, freed = max(self.now, self._ends[0][0]), set()
        while self._ends and self._ends[0][0] <= self.now:
            job = heapq.heappop(self._ends)[2]
            self._charge(job, -1)
            for index, amounts in job.placement.items():
                self._give_back(index, amounts)
                freed.add(index)
                if job.name and job.end >= UNLIMITED:
                    self.unlimited[index] = job.name
        return freed

    def start(self, job: Waiting, placement: Placement) -> None:
        for index, amounts in placement.items():
            free = self.free[index] = less(self.free[index], amounts)
            if free["cpus"] <= 0:
                self.open.discard(index)
        name = job.name if job.limit >= UNLIMITED else ""
        running = Running(name, self.now + job.limit, placement, [account for account, _ in job.caps])
        heapq.heappush(self._ends, (running.end, next(self._numbers), running))
        self._charge(running, 1)

    def room(self, need: Need, index: int, free: Amounts) -> int:
        request = need.requests[index]
        return request.room(free, self.slots[index].divisible) if request and free.get("cpus", 0) > 0 else 0

    def place(self, job: Waiting, order: Callable[[int], object], kept: Placement) -> Placement | None:
        """Where the job fits now, leaving `kept` free. Slots are filled in their `order`."""
        indexes = sorted(self.open, key=order)  # type: ignore[arg-type]
        if not job.grouped:
            return self._fill(job, indexes, kept)
        groups: dict[str | None, list[int]] = {}
        for index in indexes:
            groups.setdefault(self.slots[index].group, []).append(index)
        placements = (self._fill(job, members, kept) for group, members in groups.items() if group)
        return next(filter(None, placements), None)

    def _fill(self, job: Waiting, indexes: Sequence[int], kept: Placement) -> Placement | None:
        left: dict[int, Amounts] = {}
        for need in job.needs:
            missing = need.nodes
            for index in indexes:
                free, request = left.get(index, self.free[index]), need.requests[index]
                usable = less(free, kept[index]) if index in kept else free
                if request and (nodes := min(missing, self.room(need, index, usable))):
                    left[index] = request.leaves(free, self.slots[index].divisible, nodes) or {}
                    missing -= nodes
                    if not missing:
                        break
            if missing:
                return None
        return {index: less(self.free[index], rest) for index, rest in left.items()}

    def _give_back(self, index: int, amounts: Amounts) -> None:
        total, free = self.slots[index].total, self.free[index]
        free = {name: free.get(name, 0) + amounts.get(name, 0) for name in total}
        self.free[index] = total if free["cpus"] >= total["cpus"] else free  # free disk is never exact
        self.open.add(index)

    def _charge(self, job: Running, sign: int) -> None:
        for account in job.accounts:
            self.used[account] += sign * int(cores_of(job.placement))
