"""The plan, on slots that are only numbers."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.diagnosis.planning.plan import MARGIN, plan
from condor_dedicated.diagnosis.planning.timeline import UNLIMITED, Room, Running
from tests.scheduling.simulator import Workload, simulate, waiting


def pool(*hosts, groups="", size=4):
    """Each host is a list of the ends of its one-core jobs."""
    rooms = [
        Room({"cpus": size}, {"cpus": size - len(ends)}, group=group or None)
        for ends, group in zip(hosts, groups or [""] * len(hosts))
    ]
    running = [Running(f"job on {n}", end, {n: {"cpus": 1}}) for n, ends in enumerate(hosts) for end in ends]
    return rooms, running


def job(name, nodes, cores, limit=UNLIMITED, hosts=2, **more):
    return waiting(name, nodes, cores, limit, hosts, **more)


def times(slots, *line, **more):
    return {start.job.name: start.time for start in plan(*slots, line, 0, **more)}


def test_jobs_start_in_order_as_limits_run_out():
    line = job("a", 2, 4, 50), job("b", 1, 4, 10), job("c", 2, 4, 10)
    assert times(pool([100], [30]), *line, backfill=False) == {"a": 100, "b": 150, "c": 160}


def test_a_job_passes_if_it_ends_in_time_or_leaves_the_cores_free():
    slots, wide = pool([100, 100], [100] * 4), job("wide", 2, 3, 50)
    assert times(slots, wide, job("short", 1, 2, 100 - MARGIN))["short"] == 0
    assert times(slots, wide, job("long", 1, 2, 100))["long"] == 150
    assert times(pool([], [100] * 4), wide, job("beside", 1, 1))["beside"] == 0


def test_a_gap_that_opens_later_is_foretold_too():
    assert times(pool([20] * 4, [200] * 4), job("wide", 2, 4, 50), job("small", 1, 4, 60))["small"] == 20


def test_a_job_with_no_limit_is_named_and_nothing_is_risked_for_its_sake():
    line = job("wide", 2, 4, 50), job("short", 1, 1, 1)
    first, second = plan(*pool([30], [UNLIMITED]), line, 0)
    assert (first.time, first.unknown_by, second.unknown_by) == (UNLIMITED, "job on 1", "job on 1")
    starts = plan(*pool([], []), [job("endless", 2, 4), job("next", 1, 1)], 0)
    assert [start.unknown_by for start in starts] == [None, "endless"]


def test_a_job_that_never_fits_holds_up_no_other():
    capped = job("capped", 2, 4, caps=[("bob", 4)])
    assert times(pool([], []), job("huge", 3, 4), job("fat", 1, 5), capped, job("fine", 2, 4)) == {"fine": 0}


def test_a_cap_holds_back_its_own_jobs_alone():
    bob = dict(caps=[("bob", 4)])
    line = (
        job("b1", 3, 1, 60, **bob),
        job("b2", 2, 1, 60, **bob),
        job("b3", 1, 1, 60, **bob),
        job("a", 1, 1, 9),
    )
    assert times(pool([], []), *line) == {"b1": 0, "a": 0, "b2": 60, "b3": 60}


def test_a_job_of_one_group_waits_for_one_group():
    slots = pool([], [50], [90], groups="abb")
    (start,) = plan(*slots, [job("j", 2, 4, hosts=3, grouped=True)], 0)
    assert (start.time, set(start.placement)) == (90, {1, 2})


def test_a_static_slot_holds_one_node():
    rooms = [Room({"cpus": 4}, {"cpus": 4}, divisible=False)] * 2
    assert times((rooms, []), job("a", 2, 1, 10), job("b", 1, 1), job("c", 3, 1)) == {"a": 0, "b": 10}


LIMITS = st.one_of(st.integers(1, 100), st.just(UNLIMITED))
HOSTS = st.lists(st.lists(LIMITS, max_size=4), min_size=1, max_size=4)
SHAPES = st.lists(st.tuples(st.integers(1, 6), st.integers(1, 4), LIMITS, st.booleans()), max_size=12)


def line_of(shapes, hosts):
    return [
        job(str(n), nodes, cores, limit, len(hosts), caps=[("bob", 6)] * capped)
        for n, (nodes, cores, limit, capped) in enumerate(shapes)
    ]


@given(HOSTS, SHAPES)
def test_backfill_never_delays_the_first_job(hosts, shapes):
    """Those that pass are started, and the pool is planned anew without backfill."""
    rooms, running = pool(*hosts)
    starts = plan(rooms, running, line_of(shapes, hosts), 0)
    first = next((start for start in starts if start.time > 0), None)
    if first is None:
        return
    alone = plan(rooms, running, line_of(shapes, hosts), 0, backfill=False)
    assert first.time == next(start.time for start in alone if start.job.name == first.job.name)
    for start in (it for it in starts if it.time == 0):
        accounts = [account for account, _ in start.job.caps]
        running.append(Running(start.job.name, start.job.limit, start.placement, accounts))
        for index, taken in start.placement.items():
            rooms[index] = rooms[index]._replace(free={"cpus": rooms[index].free["cpus"] - taken["cpus"]})
    assert plan(rooms, running, [first.job], 0)[0].time == first.time


@given(HOSTS, SHAPES, st.booleans())
def test_every_job_that_can_start_does_and_no_host_or_cap_is_overbooked(hosts, shapes, backfill):
    line = line_of(shapes, hosts)
    starts = plan(*pool(*hosts), line, 0, backfill)
    possible = [
        it
        for it, (nodes, cores, *_) in zip(line, shapes)
        if nodes <= len(hosts) * (4 // cores) and not (it.caps and it.cores > 6)
    ]
    assert Counter(start.job for start in starts) == Counter(possible)
    for now in {start.time for start in starts}:
        present = [it for it in starts if it.time <= now < it.time + it.job.limit]
        assert sum(it.job.cores for it in present if it.job.caps) <= 6
        for index, ends in enumerate(hosts):
            taken = sum(it.placement.get(index, {"cpus": 0})["cpus"] for it in present)
            assert taken + sum(end > now for end in ends) <= 4


def test_backfill_shortens_waits_in_a_simulated_queue():
    fifo, backfill = (simulate(Workload(hosts=20, jobs=150), it) for it in (False, True))
    assert backfill.use > fifo.use and backfill.mean_wait < fifo.mean_wait
