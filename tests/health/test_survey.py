"""Which hosts take part in selftest --all, and which slots its job accepts."""

import pytest

from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.health.survey import SURVEYED, Survey, placed
from condor_dedicated.jobs.model.spec import JobSpec
from tests.support.snapshots import NOW, job, partitionable, slot, snapshot

pytestmark = pytest.mark.unix

HOST, DISK = "exec1.lab.test", 10**7
SERIAL = {"State": '"Claimed"', "Activity": '"Busy"', "JobUniverse": 5}
PARALLEL = {**SERIAL, "JobUniverse": 11}
IDLE = {**PARALLEL, "Activity": '"Idle"'}
NODE = job(
    nodes=1, requirements=f'{SURVEYED} && TARGET.OpSys == "LINUX" && TARGET.Slow =!= true', RequestMemory=512
)


def static(number=1, **sources):
    return slot(number=number, TotalDisk=DISK, **sources)


def whole(**sources):
    return partitionable(TotalDisk=DISK, TotalSlotDisk=DISK, TotalSlotCpus=4, TotalSlotMemory=4096, **sources)


def part(number, state, **sources):
    return static(f"1_{number}", DynamicSlot="true", **{"Disk": 1024, **state, **sources})


def survey(slots):
    running = job(5, 1, JobStatus=2, RemoteHosts=f'"slot9@{HOST}"')
    return Survey(Pool(snapshot(slots, [running]), find_engine(Tools()), [NODE]))


def accepted(places, slots):
    wanted = " && ".join(f"({it})" for it in placed(JobSpec(), places).resources.requirements)
    answers = find_engine(Tools()).evaluate([Question(wanted, NODE, it) for it in slots], NOW)
    return [it.string("Name").partition("@")[0] for it, answer in zip(slots, answers) if is_true(answer)]


@pytest.mark.parametrize(
    ("slots", "names"),
    [
        ([static(1), static(2)], ["slot1"]),
        ([static(1, **SERIAL), static(2)], ["slot2"]),
        ([static(1), static(2, **IDLE)], ["slot2"]),
        ([static(1), static(2, **PARALLEL)], ["slot2"]),  # its job has left the queue
        ([whole(Cpus=2), part(1, SERIAL, Disk=DISK // 4), part(2, IDLE)], ["slot1"]),
        ([whole(Disk=DISK * 0.45), part(1, IDLE, Disk=DISK * 0.55)], ["slot1", "slot1_1"]),
        ([whole(Cpus=0), part(1, IDLE, Memory=128), part(2, IDLE), part(3, IDLE)], ["slot1", "slot1_2"]),
    ],
)
def test_the_job_accepts_one_free_slot_of_a_host(slots, names):
    assert accepted(survey(slots).places[HOST][:1], slots) == names


def test_a_serial_job_that_takes_the_slot_first_is_not_evicted():
    (place,) = survey([static()]).places[HOST]
    assert accepted([place], [static(**SERIAL)]) == []
    assert not survey([static(**SERIAL), static(2)]).still_has(place)


def test_a_job_that_has_its_part_of_a_slot_goes_on_waiting():
    (place,) = survey([whole()]).places[HOST]
    assert survey([whole(Disk=DISK * 0.45), part(1, IDLE, Disk=DISK * 0.55)]).still_has(place)


@pytest.mark.parametrize(
    ("slots", "ok", "reason"),
    [
        ([static(**SERIAL)], None, "busy"),
        ([static(9, **PARALLEL)], None, "busy"),
        ([whole(Disk=DISK // 2), part(1, SERIAL, Disk=DISK // 2)], None, "busy"),
        ([whole(Cpus=0), part(1, IDLE, Memory=128)], None, "held by idle claims"),
        ([static(DedicatedDrain='"a new fan"', Start="false")], None, "drained: a new fan"),
        ([static(State='"Drained"')], None, "drained by condor_drain"),
        ([static(Offline="true")], None, "offline"),
        ([static(OpSys='"WINDOWS"')], None, "of another platform: WINDOWS"),
        ([static(Slow="true")], None, "it does not meet TARGET.Slow =!= true"),
        ([static(Start='TARGET.Owner == "bob"')], None, 'it refuses the job by TARGET.Owner == "bob"'),
        ([static(Memory=256)], None, "no slot there has the memory"),
        ([static(Requirements='"no disk"')], False, "its slot is broken: no disk"),
    ],
)
def test_a_host_that_is_left_out_has_a_reason(slots, ok, reason):
    found = survey([*slots, slot("other", DedicatedScheduler=None)])
    ((host, verdict),) = found.left_out.items()
    assert (found.places, host, verdict.ok, verdict.reason[: len(reason)]) == ({}, HOST, ok, reason)
