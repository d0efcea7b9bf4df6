"""A fix offers first what the asker can do, and says what else it changes."""

import pytest

from condor_dedicated import diagnose
from condor_dedicated.snapshot.model import Origin
from tests.support.corpus import CORPUS
from tests.support.snapshots import NOW, config, job, judge, partitionable, slot, snapshot

pytestmark = pytest.mark.unix


def fix_of(report):
    fix = next(finding.fix for finding in report.findings if finding.id == report.jobs[-1].cause)
    return fix.text, [command.run for command in fix.commands]


def test_hosts_are_not_taken_from_a_scheduler_that_works():
    text, commands = fix_of(diagnose(saved=CORPUS.parent / "cases/other-submit-host"))
    assert text.startswith("Submit the job on submit.example.org") and not commands


def test_an_attribute_that_start_wants_is_added_to_the_job():
    text, commands = fix_of(diagnose(saved=CORPUS.parent / "cases/start-wants-an-attribute"))
    assert 'add +WantCluster = "abc"' in text
    assert commands == ["condor_qedit 57 WantCluster '\"abc\"'"]


@pytest.mark.parametrize("sources", [{"Start": "Up"}, {"Requirements": "Start && Up"}])
def test_a_host_that_is_closed_is_not_opened(sources):
    text, commands = fix_of(judge(snapshot([slot(Up="false", **sources)], [job(nodes=1)])))
    assert "closed to every job" in text and not commands


def test_init_is_not_offered_again_where_it_has_run():
    refusing = slot(Start='TARGET.Owner == "bob"', DedicatedPolicy='"opportunistic"')
    assert fix_of(judge(snapshot([refusing], [job(nodes=1)])))[1] == []


def test_smaller_nodes_keep_the_cores_or_the_fix_says_so():
    wide = job(nodes=3, RequestCpus=4)
    _, commands = fix_of(judge(snapshot([slot(number=n) for n in range(1, 13)], [wide])))
    assert commands == ["condor_qedit 1 RequestCpus 1 MinHosts 12 MaxHosts 12"]
    text, _ = fix_of(judge(snapshot([slot(number=n) for n in range(1, 9)], [wide])))
    assert "3 cores, and so ranks, in place of 12" in text


@pytest.mark.parametrize(("timeout", "offered"), [("30", False), ("60", False), ("600", True), ("0", True)])
def test_a_timeout_is_only_ever_shortened(timeout, offered):
    idle = slot(number="1_1", DynamicSlot="true", State='"Claimed"', EnteredCurrentActivity=NOW)
    slots = [partitionable(Cpus=3, TotalSlotCpus=4), idle]
    setting = config("submit", Origin.SCHEDD, UNUSED_CLAIM_TIMEOUT=timeout)
    assert bool(fix_of(judge(snapshot(slots, [job(nodes=1, RequestCpus=4)], [setting])))[1]) is offered


def test_a_job_with_a_bad_dollar_dollar_is_not_released():
    held = job(JobStatus=5, HoldReason='"Cannot expand $$ expression (Hca)."', HoldReasonCode=0)
    assert fix_of(judge(snapshot(jobs=[held])))[1] == []


def test_draining_for_a_reservation_is_not_to_be_cancelled():
    report = judge(snapshot([slot(Draining="true", DedicatedReservedFor=1)], [job(nodes=1)]))
    (finding,) = (it for it in report.findings if it.id == "slots-unavailable")
    assert finding.fix is None and "it has a reservation of exec1" in finding.summary
