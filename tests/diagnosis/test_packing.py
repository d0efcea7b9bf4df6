"""Packing against a startd that hands out one node at a time, in every possible order."""

from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.diagnosis.matching import packing
from condor_dedicated.diagnosis.matching.packing import Bin, ResourceRequest, packs

NAMES = ("cpus", "memory")


def demand(cpus, memory, step=1):
    return ResourceRequest(
        (("cpus", cpus), ("memory", memory)), (("cpus", cpus), ("memory", -(-memory // step) * step))
    )


def carve(has, wish):
    for sizes in (wish.rounded, wish.asked):
        left = tuple(amount - size for amount, (_, size) in zip(has, sizes))
        if min(left) >= 0:
            return left
    return None


sizes = st.tuples(st.integers(0, 6), st.integers(0, 12))


@given(sizes, st.builds(demand, st.integers(1, 3), st.integers(1, 6), st.integers(1, 4)))
def test_room_is_how_often_a_startd_can_carve_a_node(has, wish):
    amounts, nodes = dict(zip(NAMES, has)), 0
    while left := carve(has, wish):
        has, nodes = left, nodes + 1
    assert wish.room(amounts, True) == nodes
    assert wish.room(amounts, False) == min(nodes, 1)
    assert wish.leaves(amounts, True, nodes) == dict(zip(NAMES, has))


@given(
    st.lists(st.tuples(sizes, st.booleans(), st.sets(st.integers(0, 2), max_size=1)), max_size=4),
    st.lists(
        st.tuples(st.builds(demand, st.integers(1, 3), st.integers(1, 5)), st.integers(1, 3)),
        min_size=1,
        max_size=3,
    ),
)
def test_several_shapes_pack_exactly_when_some_placement_exists(slots, needs):
    nodes = [shape for shape, (_, count) in enumerate(needs) for _ in range(count)]

    @cache
    def placeable(done, left):
        if done == len(nodes):
            return True
        for number, (_, divisible, barred) in enumerate(slots):
            rest = nodes[done] not in barred and carve(left[number], needs[nodes[done]][0])
            if rest and placeable(
                done + 1, (*left[:number], rest if divisible else (0, 0), *left[number + 1 :])
            ):
                return True
        return False

    bins = [
        Bin(
            dict(zip(NAMES, has)),
            divisible,
            tuple(None if s in barred else d for s, (d, _) in enumerate(needs)),
        )
        for has, divisible, barred in slots
    ]
    assert packs(bins, [count for _, count in needs]) is placeable(0, tuple(has for has, _, _ in slots))


def test_a_search_that_gives_up_says_so(monkeypatch):
    bins = [Bin({"cpus": 5, "memory": 99}, True, (demand(3, 1), demand(4, 1)))] * 3
    assert packs(bins, [2, 2]) is False
    monkeypatch.setattr(packing, "SEARCH_STEPS", 3)
    assert packs(bins, [2, 2]) is None
