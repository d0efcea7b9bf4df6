"""The plan: when and where each waiting job starts. It is a pure function.

Jobs start in the order of the line. With backfill, a later job passes the first one that waits if it cannot
delay it: it ends by that job's start, or leaves free all that this job will take of each slot.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from condor_dedicated.diagnosis.matching.packing import ResourceRequest
from condor_dedicated.diagnosis.planning.timeline import (
    UNLIMITED,
    Need,
    Placement,
    Room,
    Running,
    Timeline,
    Waiting,
    cores_of,
)

MARGIN = 5  # seconds by which a job that passes must end early, since it takes time to start
# A plan ends after this many jobs, or looks at a slot. Those further back wait for a later one.
DEPTH, _LOOKS = 1000, 100_000
# Backfill that lies in the future only sharpens the forecast. It gets a third of the looks, and few jobs.
_LOOKS_AHEAD, _PASSING_LATER = _LOOKS // 3, 30


class Start(NamedTuple):
    """A job's place in the plan. From a `time` of UNLIMITED on, `unknown_by` names a job with no limit."""

    job: Waiting
    time: float
    placement: Placement
    unknown_by: str | None = None
    passes: Waiting | None = None  # the job whose wait it fills


def plan(
    slots: Sequence[Room],
    running: Iterable[Running],
    line: Iterable[Waiting],
    now: float,
    backfill: bool = True,
    held: Collection[int] = (),
) -> list[Start]:
    """The starts, each of which yields to those before it in the list. A job that never fits has none.

    The slots in `held` are being emptied already, and are taken first by a job that has to wait.
    """
    return list(_Planning(Timeline(slots, running, now), line, backfill, held).starts())


class _Planning:
    def __init__(
        self, pool: Timeline, line: Iterable[Waiting], backfill: bool, held: Collection[int]
    ) -> None:
        self._pool, self._began, self._backfill = pool, pool.now, backfill
        self._looks = 0
        self._unknown_by: str | None = None
        self._emptiest = [
            (index not in held, slot.total["cpus"] - slot.free.get("cpus", 0), index)
            for index, slot in enumerate(pool.slots)
        ]
        self._line = dict.fromkeys(islice(_possible(pool.slots, line), DEPTH))

    def starts(self) -> Iterator[Start]:
        while self._line and self._looks < _LOOKS:
            job = next(self._within_caps(), None) or next(iter(self._line))
            del self._line[job]
            if start := self._earliest(job):
                yield start
                yield from self._wait_for(start)
                self._pool.start(job, start.placement)

    def _within_caps(self, first: Waiting | None = None) -> Iterator[Waiting]:
        """Those whose caps have room beside `first`. None passes a job that the same cap holds back."""
        pending = {account: first.cores for account, _ in first.caps} if first else {}
        full: set[str] = set()
        for job in self._line:
            for account, cap in job.caps:
                if self._pool.used[account] + pending.get(account, 0) + job.cores > cap:
                    full.add(account)
            if not job.caps or full.isdisjoint(account for account, _ in job.caps):
                yield job

    def _earliest(self, job: Waiting) -> Start | None:
        future = self._pool.copy()
        rooms, totals = [dict[int, int]() for _ in job.needs], [0] * len(job.needs)
        uncounted = [set[int]() for _ in job.needs]  # a slot's room is worked out only while more is needed
        changed: Collection[int] = future.open
        while True:
            self._looks += len(changed) * len(job.needs)
            for number, need in enumerate(job.needs):
                totals[number] -= sum(rooms[number].pop(index, 0) for index in changed)
                uncounted[number].update(changed)
                while totals[number] < need.nodes and uncounted[number]:
                    index = uncounted[number].pop()
                    room = rooms[number][index] = future.room(need, index, future.free[index])
                    totals[number] += room
            has_room = all(total >= need.nodes for total, need in zip(totals, job.needs))
            if has_room and all(future.used[account] + job.cores <= cap for account, cap in job.caps):
                order = self._fullest if future.now == self._began else self._emptiest.__getitem__
                self._looks += len(future.open)
                if placement := future.place(job, order, {}):
                    return Start(job, future.now, placement, self._blame(future, placement))
            if future.next_end is None:
                return None
            changed = future.advance()

    def _fullest(self, index: int) -> tuple[float, int]:
        """As the negotiator chooses, which keeps whole hosts free."""
        return self._pool.free[index]["cpus"], index

    def _blame(self, future: Timeline, placement: Placement) -> str | None:
        if future.now >= UNLIMITED and not self._unknown_by:
            on_its_slots = filter(None, map(future.unlimited.get, placement))
            self._unknown_by = next(on_its_slots, None) or next(iter(future.unlimited.values()))
        return self._unknown_by

    def _wait_for(self, first: Start) -> Iterator[Start]:
        """Let time pass until that start, and fill the wait."""
        pool = self._pool
        while pool.now < first.time:
            if self._backfill and pool.now == self._began:
                yield from self._passing(first, DEPTH)
            elif self._backfill and self._looks < _LOOKS_AHEAD and pool.now < UNLIMITED:
                yield from self._passing(first, _PASSING_LATER)
            pool.advance()

    def _passing(self, first: Start, most: int) -> Iterator[Start]:
        pool = self._pool
        hopeless: dict[tuple[int, bool, bool], int] = {}  # by shape, the fewest nodes that did not fit
        free = sum(pool.free[index]["cpus"] for index in pool.open)
        self._looks += min(most, len(self._line))
        for job in list(islice(self._within_caps(first.job), most)):
            is_short = pool.now + job.limit + MARGIN <= first.time < UNLIMITED
            kind, nodes = (id(job.needs[0].requests), is_short, job.grouped), job.needs[0].nodes
            if job.cores > free or nodes >= hopeless.get(kind, nodes + 1):
                continue
            if job.caps and job not in self._within_caps(first.job):  # one that passed has used the room
                continue
            self._looks += len(pool.open)
            if placement := pool.place(job, self._fullest, {} if is_short else first.placement):
                del self._line[job]
                pool.start(job, placement)
                free -= cores_of(placement)
                yield Start(job, pool.now, placement, passes=first.job)
                if self._looks > _LOOKS:
                    return
            elif len(job.needs) == 1:
                hopeless[kind] = nodes


def _possible(slots: Sequence[Room], line: Iterable[Waiting]) -> Iterator[Waiting]:
    """Those that each of their caps, and the empty pool, has room for."""
    rooms = Counter[int]()  # by shape, in the slots that have been looked at
    unseen: dict[int, Iterator[tuple[ResourceRequest | None, Room]]] = {}

    def has_room(need: Need) -> bool:
        shape = id(need.requests)
        pairs = unseen.setdefault(shape, zip(need.requests, slots))
        while rooms[shape] < need.nodes and (pair := next(pairs, None)):
            request, slot = pair
            rooms[shape] += request.room(slot.total, slot.divisible) if request else 0
        return rooms[shape] >= need.nodes

    for job in line:
        fits = all(map(has_room, job.needs))
        if fits and all(job.cores <= cap for _, cap in job.caps):
            yield job
