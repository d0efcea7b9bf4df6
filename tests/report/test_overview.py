"""What status concludes."""

from dataclasses import replace

import pytest

from condor_dedicated.diagnosis.model.cores import CoreUse
from condor_dedicated.snapshot.model import Gap
from tests.report import PARALLEL, SERIAL, SPARE, carved, seen
from tests.support.corpus import TRUTH
from tests.support.snapshots import SCHEDD, ad, job, recorded, slot, snapshot

DOWN = {
    *("no-execute-nodes", "config-error", "no-dedicated-resources", "scheduler-not-a-string"),
    *("scheduler-name-mismatch", "config-not-applied", "negotiator-missing", "claims-lost"),
}


def used(slots, jobs=()):
    return {use.value: number for use, number in seen(snapshot(slots, jobs)).cores.items() if number}


@pytest.mark.unix
@pytest.mark.parametrize("case", sorted(TRUTH))
def test_it_works_unless_the_pool_itself_blocks_a_job(case):
    pool = recorded(case)()
    overview = seen(pool)
    assert overview.working is (not any(job.cause in DOWN for job in overview.report.jobs))
    assert sum(overview.cores.values()) == 4 * len({slot["Machine"] for slot in pool.slots})


@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        ([slot(**SERIAL)], {"serial": 1}),
        ([slot(**PARALLEL)], {"parallel": 1}),
        ([slot(**SPARE), slot(number=2, **{**SERIAL, "Activity": '"Idle"'})], {"claimed_idle": 2}),
        ([slot(State='"Owner"'), slot(number=2, Offline="true")], {"unavailable": 2}),
        ([slot(DedicatedScheduler='"DedicatedScheduler@other"', **PARALLEL)], {"not_dedicated": 1}),
        (carved("a", 8, (2, PARALLEL), (1, SERIAL)), {"parallel": 2, "serial": 1, "free": 5}),
        (carved("a", 8, (2, SERIAL), Draining="true"), {"serial": 2, "unavailable": 6}),
        (carved("a", 8, (2, SERIAL), Cpus=8), {"serial": 2, "free": 6}),
        (carved("a", 8, Cpus=5), {"claimed_idle": 3, "free": 5}),
    ],
)
def test_each_core_has_one_use(slots, expected):
    assert used(slots) == expected


def test_the_queue_knows_of_a_start_before_the_collector():
    running = job(JobStatus=2, RemoteHosts='"slot1@exec1.lab.test,slot2@exec1.lab.test"')
    assert used([slot(), slot(number=2, **SPARE), slot(number=3)], [running]) == {"parallel": 2, "free": 1}


def test_the_queue_is_in_the_schedulers_order():
    jobs = [job(1, JobStatus=5), job(2), job(3, JobPrio=1), job(4, JobStatus=2), job(5, JobUniverse=5)]
    (scheduler,) = seen(snapshot(jobs=jobs)).schedulers
    assert [(job.cluster, number) for job, number in scheduler.queue] == [
        (4, None),
        (3, 1),
        (2, 2),
        (1, None),
    ]


def test_a_collector_that_did_not_answer_is_no_empty_pool():
    pool = snapshot(negotiators=None, schedds=None, gaps=(Gap("slots", "no answer"),))
    silent, empty = seen(replace(pool, slots=None)), seen(snapshot([], masters=(ad(Machine='"cm"'),)))
    assert (silent.working, silent.hosts, silent.schedulers[0].slots, silent.exit_status) == (None,) * 3 + (
        3,
    )
    assert (empty.working, empty.hosts, empty.schedulers[0].slots, empty.exit_status) == (False, (), 0, 2)


def test_part_of_the_slots_proves_no_absence():
    assert seen(snapshot([slot(DedicatedScheduler=None)], partial=frozenset({"slots"}))).working is None


def test_a_job_that_fits_and_does_not_start_is_a_doubt():
    assert (
        seen(snapshot([slot(EnteredCurrentActivity=1)], [job(1, 1, EnteredCurrentStatus=1)])).working is None
    )


def test_only_schedds_with_slots_or_parallel_jobs_are_shown():
    schedds = tuple(ad(Name=f'"{name}"') for name in (SCHEDD, "serial.lab.test", "second.lab.test"))
    quiet = seen(snapshot(schedd=None, schedds=schedds))
    assert ([it.name for it in quiet.schedulers], quiet.working) == ([f"DedicatedScheduler@{SCHEDD}"], True)
    stranded = job(Scheduler='"DedicatedScheduler@second.lab.test"')
    both = seen(snapshot(jobs=[stranded], schedd=None, schedds=schedds))
    assert [(it.working, len(it.queue)) for it in both.schedulers] == [(False, 1), (True, 0)]
    assert (both.working, both.cores[CoreUse.FREE]) == (False, 2)
