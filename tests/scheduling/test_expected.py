"""The starts that doctor and status foretell, and what they say of a job behind its gate."""

import pytest

from condor_dedicated.diagnosis.model.slots import build_slots
from condor_dedicated.diagnosis.planning.forecast import TO_START
from condor_dedicated.report.text import headline
from condor_dedicated.scheduling.reservation import Hold, admits
from condor_dedicated.snapshot.model import Origin
from tests.diagnosis.grid.planner import gated
from tests.support.snapshots import NOW, config, job, judge, partitionable, slot
from tests.support.traces import schedd_ad, traced

pytestmark = pytest.mark.unix

BUSY = dict(State='"Claimed"', Activity='"Busy"', DynamicSlot="true", Cpus=4)


def full(host, **claim):
    return partitionable(host, Cpus=0, TotalSlotCpus=4), slot(host, "1_1", **BUSY, **claim)


def serial_on(host, **limit):
    return full(host, JobUniverse=5, JobStart=NOW - 100, JobId='"7.3"', RemoteOwner='"bob@x"', **limit)


def running(**sources):
    hosts = '"slot1_1@exec1.lab.test,slot1_1@exec2.lab.test"'
    dates = dict.fromkeys(("ShadowBday", "JobCurrentStartDate", "JobCurrentStartExecutingDate"), NOW - 100)
    return job(9, JobStatus=2, RequestCpus=4, RemoteHosts=hosts, **dates, **sources)


def verdicts(jobs, slots=None, **fields):
    slots = slots or [*full("exec1", JobUniverse=11), *full("exec2", JobUniverse=11)]
    return {it.cluster: it for it in judge(traced(jobs, slots, **fields)).jobs}


@pytest.mark.parametrize(
    "attribute", ["CondorDedicatedTimeLimit", "AllowedExecuteDuration", "AllowedJobDuration"]
)
def test_a_start_follows_from_the_limits_of_serial_jobs(attribute):
    slots = [*serial_on("exec1", **{attribute: 400}), *serial_on("exec2", **{attribute: 700})]
    first = verdicts([job(RequestCpus=4)], slots)[1]
    assert first.expected_start == NOW + 600 + TO_START
    assert headline([first]).endswith("Start in about 10 min.")


def test_the_job_without_a_limit_is_named():
    first = verdicts(
        [job(RequestCpus=4)], [*serial_on("exec1", AllowedJobDuration=400), *serial_on("exec2")]
    )[1]
    assert first.expected_start is None
    assert first.start_unknown_because == "job 7.3 of bob on exec2.lab.test has no known time limit"
    line = verdicts([running(CondorDedicatedTimeLimit=400), job(1, RequestCpus=4), job(2, RequestCpus=4)])
    assert (line[1].expected_start, line[2].start_unknown_because) == (
        NOW + 300 + TO_START,
        "job 1 has no known time limit",
    )


def test_a_job_of_another_shape_also_waits_for_the_idle_claims_unless_the_planner_runs():
    before = running(CondorDedicatedTimeLimit=400)
    assert verdicts([before, job(nodes=8)])[1].starts_in == 300 + 600 + TO_START
    assert verdicts([before, gated(nodes=8)])[1].starts_in == 300 + TO_START


def test_an_edited_allowed_duration_does_not_count_where_the_schedd_has_fixed_the_limit():
    before = running(CondorDedicatedTimeLimit=0, AllowedExecuteDuration=200)
    assert verdicts([before, gated()])[1].start_unknown_because == "job 9 has no known time limit"


def test_doctor_says_why_the_planner_holds_each_job():
    caps = config("submit", Origin.SCHEDD, DEDICATED_MAX_CORES="alice=8 physics=1")
    line = [
        running(CondorDedicatedTimeLimit=400),
        gated(1, Owner='"bob"', RequestCpus=4),
        gated(2, Owner='"bob"'),
        gated(3),
        gated(4, Owner='"bob"', AcctGroup='"Physics.hep"'),
        gated(5, Owner='"bob"', DedicatedSetAsideUntil=NOW + 99),
        gated(6, nodes=99),
    ]
    found = verdicts(line, configs=[caps])
    assert [(found[n].verdict.value, found[n].reason) for n in range(1, 6)] == [
        ("waiting", "the planner holds it back until its cores are free"),
        ("waiting", "the planner holds it back behind job 1"),
        ("waiting", "the planner allows alice 8 cores, of which 8 are in use"),
        ("blocked", "it asks for 2 cores, and the planner allows physics 1 core"),
        ("waiting", "the planner has set it aside, as it did not start when it was let through"),
    ]
    assert (found[6].verdict.value, found[6].cause) == ("blocked", "not-enough-resources")


@pytest.mark.parametrize(("free", "verdict"), [(3, "starting"), (2, "waiting")])
def test_doctor_knows_what_a_reservation_leaves_to_other_jobs(free, verdict):
    (held,) = build_slots([partitionable(SlotID=1)], {})
    state = dict(DedicatedAdmits=admits([Hold([7], None, {held: {"cpus": 2}})]), DedicatedReservedFor=7)
    state |= dict(DedicatedReservedUntil=NOW + 90, Start="MY.DedicatedAdmits =!= false", SlotID=1)
    busy = slot("exec1", "1_1", **{**BUSY, "Cpus": 4 - free}, JobUniverse=5)
    host = partitionable(Cpus=free, TotalSlotCpus=4, **state)
    assert verdicts([job(nodes=1)], [host, busy])[1].verdict.value == verdict


def test_a_job_that_the_schedd_has_forgotten_is_blocked_and_holds_up_no_other():
    schedd = schedd_ad(DaemonStartTime=NOW - 60, CondorVersion='"$CondorVersion: 25.14.1 $"')
    line = [job(1, QDate=NOW - 90), job(2, QDate=NOW - 90, CondorDedicatedRemembered="true")]
    found = verdicts(line, schedds=(schedd,))
    assert [(it.verdict.value, it.cause) for it in found.values()] == [
        ("blocked", "job-forgotten"),
        ("waiting", "resources-busy"),
    ]
