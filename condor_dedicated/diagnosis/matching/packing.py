"""How many nodes go into slots. Arithmetic only."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Amounts = Mapping[str, float]
Sizes = tuple[tuple[str, float], ...]

# The search over nodes of several shapes gives up, and says so, after this many steps.
SEARCH_STEPS = 200_000


@dataclass(frozen=True)
class ResourceRequest:
    """What one node asks for, and what the startd rounds that up to. Amounts of zero are left out."""

    asked: Sizes
    rounded: Sizes

    @cached_property
    def disk(self) -> float:
        return dict(self.rounded).get("disk", 0)

    def lacks(self, amounts: Amounts) -> list[str]:
        """The resources of which `amounts` has too little for one node."""
        return [name for name, size in self.asked if amounts.get(name, 0) < size]

    def room(self, amounts: Amounts, divisible: bool) -> int:
        for name, size in self.asked:
            if amounts.get(name, 0) < size:
                return 0
        if not divisible:
            return 1
        # Once the rounded size no longer fits, the startd hands out the size as asked.
        whole = _times(amounts, self.rounded)
        return whole + _times(_less(amounts, self.rounded, whole), self.asked)

    def leaves(self, amounts: Amounts, divisible: bool, nodes: int) -> Amounts | None:
        """What is left once `nodes` are placed, or None where nothing else can be."""
        if not nodes:
            return amounts
        if not divisible:
            return None
        whole = min(nodes, _times(amounts, self.rounded))
        return _less(_less(amounts, self.rounded, whole), self.asked, nodes - whole)


def _times(amounts: Amounts, sizes: Sizes) -> int:
    return int(min([amounts.get(name, 0) // size for name, size in sizes]))


def _less(amounts: Amounts, sizes: Sizes, times: int) -> Amounts:
    left = dict(amounts)
    for name, size in sizes:
        left[name] = left.get(name, 0) - size * times
    return left


class Bin(NamedTuple):
    """Room for nodes. `requests` has, by shape, what its node takes here, or None where it may not go."""

    amounts: Amounts
    divisible: bool
    requests: tuple[ResourceRequest | None, ...]


def packs(bins: Sequence[Bin], counts: Sequence[int]) -> bool | None:
    """Whether `counts[i]` nodes of each shape i fit at once. None where the search gave up."""
    rooms = [[d.room(one.amounts, one.divisible) if d else 0 for d in one.requests] for one in bins]
    totals = [sum(room[shape] for room in rooms) for shape in range(len(counts))]
    if any(total < count for total, count in zip(totals, counts)):
        return False
    if _greedy(bins, rooms, counts, totals):
        return True
    usable = [one for one, room in zip(bins, rooms) if any(room)]
    return False if _too_few_in_all(usable, counts) else _search(usable, tuple(counts))


def _greedy(
    bins: Sequence[Bin], rooms: Sequence[Sequence[int]], counts: Sequence[int], totals: Sequence[int]
) -> bool:
    """The shape with the least to spare goes first, into the bins that the others want least."""
    left: list[Amounts | None] = [one.amounts for one in bins]
    for shape in sorted(range(len(counts)), key=lambda shape: totals[shape] - counts[shape]):
        missing = counts[shape]
        for _, number in sorted((sum(r) - r[shape], n) for n, r in enumerate(rooms) if r[shape]):
            request, amounts, divisible = bins[number].requests[shape], left[number], bins[number].divisible
            if missing and request and amounts is not None:
                nodes = min(missing, request.room(amounts, divisible))
                left[number] = request.leaves(amounts, divisible, nodes)
                missing -= nodes
        if missing:
            return False
    return True


def _too_few_in_all(bins: Sequence[Bin], counts: Sequence[int]) -> bool:
    if not any(one.divisible for one in bins):
        return len(bins) < sum(counts)
    for name in {name for one in bins for name in one.amounts}:
        least = [
            min(
                dict(request.asked).get(name, 0)
                for request in {one.requests[shape] for one in bins}
                if request
            )
            for shape, count in enumerate(counts)
            if count
        ]
        needed = sum(size * count for size, count in zip(least, filter(None, counts)))
        if needed > sum(one.amounts.get(name, 0) for one in bins):
            return True
    return False


def _search(bins: Sequence[Bin], counts: tuple[int, ...]) -> bool | None:
    """Bin by bin, every combination of nodes that could still be missing."""
    missing, steps = {counts}, 0
    for one in bins:
        after = set()
        for filling in _fillings(one, one.amounts, counts, frozenset(range(len(counts)))):
            steps += len(missing) + 1
            if steps > SEARCH_STEPS:
                return None
            after |= {tuple(max(0, m - filling.get(s, 0)) for s, m in enumerate(state)) for state in missing}
        missing = after
        if (0,) * len(counts) in missing:
            return True
    return False


def _fillings(
    one: Bin, amounts: Amounts | None, counts: Sequence[int], shapes: frozenset[int]
) -> Iterator[dict[int, int]]:
    """Ways to fill one bin, as nodes by shape. The order of shapes matters, through the rounding."""
    yield {}
    for shape in shapes:
        request = one.requests[shape]
        if request and amounts is not None:
            for nodes in range(1, min(counts[shape], request.room(amounts, one.divisible)) + 1):
                left = request.leaves(amounts, one.divisible, nodes)
                for rest in _fillings(one, left, counts, shapes - {shape}):
                    yield {shape: nodes, **rest}
