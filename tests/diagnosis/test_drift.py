"""Whom the drift findings name, and what they say to type. When they fire is in tests/diagnosis/grid."""

from dataclasses import replace

from tests.diagnosis.grid.drift import FRAGMENT, TWO, hosts, pool, with_file
from tests.support.snapshots import SCHEDD, ad, judge, snapshot

INIT = f"condor-dedicated init --scheduler {SCHEDD}"


def found(snapshot, id="policy-drift"):
    findings = [finding for finding in judge(snapshot).findings if finding.id == id]
    return [(f.hosts, [command.run for command in f.fix.commands]) for f in findings]


def test_the_odd_hosts_are_given_the_usual_policy():
    commands = [f"{INIT} --amend --policy prefer --reconfig", f"{INIT} --policy prefer --reconfig"]
    assert found(pool(*TWO, "dedicated", None)()) == [(("exec3.lab.test", "exec4.lab.test"), commands)]


def test_a_tie_is_left_to_the_administrator():
    assert found(pool("prefer", "dedicated")()) == [(("exec1.lab.test", "exec2.lab.test"), [])]


def test_a_group_is_held_to_its_own_policy_and_kept():
    drifted = pool(*TWO * 2, odd=["dedicated", "dedicated", "prefer"], ParallelSchedulingGroup='"rack 1"')
    assert found(drifted()) == [(("exec7.lab.test",), [f"{INIT} --amend --policy dedicated --reconfig"])]


def test_a_policy_that_init_does_not_know_gets_no_command():
    assert found(pool("ours", "ours", "prefer")()) == [(("exec3.lab.test",), [])]


def test_schedulers_may_differ():
    second = hosts("dedicated", first=3, DedicatedScheduler='"DedicatedScheduler@second"')
    assert not found(snapshot([*hosts(*TWO), *second], schedds=(ad(Name=f'"{SCHEDD}"'), ad(Name='"second"'))))


def test_ads_that_may_lack_the_attribute_prove_nothing():
    report = judge(replace(pool(*TWO, None)(), partial=frozenset({"slots"})))
    assert "policy-drift" in {gap.what for gap in report.not_checked} - {f.id for f in report.findings}


def test_only_the_fragment_itself_is_restored_by_init():
    assert found(with_file(slots=hosts(*TWO))(), "fragment-edited") == [
        (("exec1.lab.test",), [f"{INIT} --amend --force --reconfig"])
    ]
    assert found(with_file(FRAGMENT + ".bak")(), "fragment-edited") == [(("exec1.lab.test",), [])]
