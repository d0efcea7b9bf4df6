"""A job that fits is starting only while a timer is due. Past that it is unknown, at its stage."""

import pytest

from condor_dedicated.snapshot.model import Origin
from tests.diagnosis.grid.stalls import reconnecting
from tests.support.snapshots import NOW, ad, config, job, judge, partitionable, slot
from tests.support.traces import LONG_AGO, found, line, old_slot, schedd_ad, submitter, traced

pytestmark = pytest.mark.unix

OLD = job(EnteredCurrentStatus=LONG_AGO)
CLAIM = dict(State='"Claimed"', EnteredCurrentState=LONG_AGO + 5)
SHOWN_RUNNING = dict(
    JobStatus=2, NumShadowStarts=1, RemoteHosts='"slot1@exec1.lab.test,slot1@exec2.lab.test"'
)


def only(jobs, slots=None, **fields):
    (verdict,) = judge(traced(jobs, slots, **fields)).jobs
    return verdict


def gist(jobs, slots=None, **fields):
    verdict = only(jobs, slots, **fields)
    return verdict.verdict.value, verdict.stage


@pytest.mark.parametrize(
    ("stage", "slots", "traces"),
    [
        ("planned", None, dict(submitters=())),
        ("planned", None, dict(submitters=(submitter(0),))),
        ("advertised", None, dict(submitters=None)),
        ("matched", None, {}),
        ("claimed", [old_slot(**CLAIM), old_slot("exec2")], dict(submitters=(submitter(0),))),
        ("started", [old_slot(**CLAIM), old_slot("exec2", **CLAIM)], dict(submitters=(submitter(0),))),
    ],
)
def test_a_fault_that_no_rule_knows_is_unknown_at_its_stage(stage, slots, traces):
    assert gist([OLD], slots, **traces) == ("unknown", stage)
    assert "Next, look at" in only([OLD], slots, **traces).reason
    assert only([job()], slots, **traces).verdict.value == "starting"


def test_starting_names_the_timer_and_says_when():
    accounts = (ad(Name='"<none>"', LastUpdate=NOW - 15),)
    assert "cycle is due within 45 s (NEGOTIATOR_INTERVAL)" in only([job()], accounting=accounts).reason


def test_a_job_is_overdue_after_two_of_the_sites_own_periods():
    waited = job(EnteredCurrentStatus=NOW - 40)
    quick = config("cm", Origin.NEGOTIATOR, NEGOTIATOR_INTERVAL="10", NEGOTIATOR_CYCLE_DELAY="5")
    assert gist([waited]) == ("starting", "matched")
    assert gist([waited], configs=[quick]) == ("unknown", "matched")


def test_the_daemons_last_words_are_passed_on():
    log = (line("ERROR: Can't compute schedule", NOW - 5), found(2))
    rejected = job(EnteredCurrentStatus=LONG_AGO, LastRejMatchReason='"insufficient bandwidth"')
    reason = only([rejected], log=log).reason
    assert "Can't compute schedule" in reason and "insufficient bandwidth" in reason


def test_a_slot_that_changes_is_movement_only_if_the_job_needs_it():
    assert gist([OLD], [old_slot(), slot("exec2")]) == ("starting", "matched")
    assert gist([OLD], [old_slot(), slot("exec2"), old_slot("exec3")]) == ("unknown", "matched")


def test_claims_that_are_given_back_and_taken_again_are_no_movement():
    slots = [slot(State='"Claimed"', EnteredCurrentState=NOW), old_slot("exec2")]
    log = (line("Resource slot1@exec1.lab.test has been unused for 600 seconds", NOW - 30), found(2))
    assert gist([OLD], slots, log=log) == ("unknown", "matched")
    assert gist([job(EnteredCurrentStatus=LONG_AGO, LastRejMatchTime=NOW)], slots) == ("unknown", "matched")


def test_cores_that_came_back_after_the_last_pass_wait_for_the_next():
    def divided(ago):
        return [partitionable(EnteredCurrentActivity=LONG_AGO, NumDynamicSlotsTime=NOW - ago)]

    traces = dict(submitters=(submitter(0, NOW - 200),), schedds=(schedd_ad(LastHeardFrom=NOW - 200),))
    assert "within 100 s (SCHEDD_INTERVAL)" in only([OLD], divided(150), **traces).reason
    assert gist([OLD], divided(250), **traces) == ("unknown", "planned")


def test_a_job_that_starts_beside_it_is_no_movement():
    whole = partitionable(Cpus=3, TotalSlotCpus=4, EnteredCurrentActivity=LONG_AGO, NumDynamicSlotsTime=NOW)
    part = slot(number="1_1", DynamicSlot="true", State='"Claimed"', JobUniverse=5, EnteredCurrentState=NOW)
    assert gist([OLD], [whole, part]) == ("unknown", "matched")


def test_a_slot_that_keeps_refusing_claims_is_no_movement():
    assert gist([OLD], [old_slot(), slot("exec2", RecentClaimRequests=50)]) == ("unknown", "matched")


def test_a_job_that_has_its_slots_and_no_shadow_is_not_starting_for_ever():
    assert gist([job(CurrentHosts=2)]) == ("starting", "started")
    assert gist([job(CurrentHosts=2, EnteredCurrentStatus=LONG_AGO)]) == ("unknown", "started")


def test_running_needs_the_nodes_to_have_started():
    assert gist([job(**SHOWN_RUNNING, ShadowBday=NOW - 1)]) == ("starting", "started")
    assert gist([job(**SHOWN_RUNNING, ShadowBday=LONG_AGO)])[0] == "unknown"
    executing = job(**SHOWN_RUNNING, ShadowBday=NOW - 1, JobCurrentStartExecutingDate=NOW)
    assert gist([executing]) == ("running", None)
    assert gist([executing], [old_slot()]) == ("unknown", "started")


@pytest.mark.parametrize(("nodes", "verdict"), [(2, "blocked"), (1, "unknown")])
def test_two_failed_starts_block_only_a_job_that_needs_the_host(nodes, verdict):
    error = '"Error from slot1@exec2.lab.test: Failed to create scratch dir"'
    failed = job(nodes=nodes, NumShadowStarts=2, RemoteWallClockTime=2, VacateReason=error)
    assert gist([failed]) == (verdict, "started")


def test_a_first_failed_start_is_a_doubt_with_the_starters_words():
    verdict = only([job(NumShadowStarts=1, RemoteWallClockTime=1, VacateReason='"no scratch dir"')])
    assert verdict.stage == "started"
    assert (verdict.verdict.value, "no scratch dir" in verdict.reason) == ("unknown", True)


def test_a_submit_file_would_not_start_behind_a_job_that_has_stalled():
    stalled = job(nodes=1, EnteredCurrentStatus=LONG_AGO)
    for queue, expected in (([], "starting"), ([stalled], "unknown")):
        (verdict,) = judge(traced(queue), proposal=[job(9, nodes=1)]).jobs
        assert verdict.verdict.value == expected


def test_a_transform_that_may_change_a_submit_files_fit_is_a_doubt():
    def verdict(text):
        transform = config("submit", Origin.SCHEDD, JOB_TRANSFORM_NAMES="A", JOB_TRANSFORM_A=text)
        return judge(traced([], configs=[transform]), proposal=[job()]).jobs[0].verdict.value

    assert verdict("SET RequestMemory 8192") == "unknown"
    assert verdict("REQUIREMENTS JobUniverse == 5 SET RequestMemory 8192") == "starting"
    assert verdict('SET Project "x"') == "starting"


def test_after_a_schedd_restart_a_job_is_not_called_running_until_it_has_outlived_its_lease():
    (early,), (late,) = (judge(reconnecting(since)()).jobs for since in (60, 200))
    assert early.verdict.value == "unknown" and "node 0 only" in early.reason and "40 s" in early.reason
    assert late.verdict.value == "running"


@pytest.mark.parametrize(("starts", "verdict"), [(0, "unknown"), (1, "blocked")])
def test_a_short_job_can_end_before_a_limit_of_no_jobs_is_enforced(starts, verdict):
    report = judge(
        traced(
            [job(NumShadowStarts=starts, RemoteWallClockTime=300 * starts)],
            schedds=(schedd_ad(MaxJobsRunning=0),),
        )
    )
    assert report.jobs[0].verdict.value == verdict
    assert [finding.id for finding in report.findings] == ["max-jobs-running"]


def test_a_timer_that_is_set_to_an_expression_is_taken_at_its_default():
    site = config("submit", Origin.SCHEDD, SCHEDD_INTERVAL="5 * 60")
    verdict = only([job()], configs=[site], submitters=(submitter(0),))
    assert (verdict.verdict.value, verdict.stage) == ("starting", "planned")
