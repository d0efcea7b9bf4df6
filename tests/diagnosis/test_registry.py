"""What the registry promises: a crash is contained, needs are honoured, and wording decides nothing."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest

from condor_dedicated.diagnosis import registry
from condor_dedicated.diagnosis.registry import Rule, Stage, all_needs, all_rules
from condor_dedicated.diagnosis.results import Finding, error
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.saved.snapshot_file import from_text, to_text
from tests.diagnosis.grid.planner import gated
from tests.support.corpus import TRUTH
from tests.support.snapshots import as_collected, config, job, judge, recorded, slot, snapshot

pytestmark = pytest.mark.unix

FIRST = (Path(__file__).parents[1] / "data/snapshots/version-1.json").read_text()


@pytest.fixture
def with_rules(monkeypatch):
    return lambda rules: monkeypatch.setattr(registry, "all_rules", lambda: rules)


def crash(*subject):
    yield 1 / 0


@pytest.mark.parametrize("stage", Stage)
def test_a_rule_that_crashes_is_reported_and_the_others_run(with_rules, stage, caplog):
    with_rules([Rule("faulty", stage, Needs(), crash), *all_rules()])
    jobs = [job(1, Out='"out"'), job(2, nodes=3), job(3), job(4, Scheduler='"DedicatedScheduler@other"')]
    slots = [slot("exec1"), slot("exec2"), slot("exec3", DedicatedScheduler=None)]
    pools = snapshot(slots, jobs), recorded("busy-with-serial")(), recorded("start-true-only")()
    pools += (snapshot(jobs=[gated()]),)
    with caplog.at_level(logging.DEBUG):
        reports = list(map(judge, pools))
    assert any("ZeroDivisionError" in gap.why for report in reports for gap in report.not_checked)
    assert "1 / 0" in caplog.text
    assert {it.cluster: it.cause for it in reports[0].jobs}[2] == "not-enough-resources"
    assert "output-collision" in [finding.id for finding in reports[0].findings]


def test_a_job_is_not_called_starting_past_a_cause_that_crashed(with_rules):
    with_rules([Rule("faulty", Stage.LIMITS, Needs(), crash), *all_rules()])
    report = judge(snapshot(jobs=[job()]))
    assert (report.jobs[0].verdict.value, report.exit_status) == ("unknown", 3)


def test_a_setting_that_was_not_collected_is_not_taken_for_its_default(with_rules):
    def unset(fit):
        if fit.capacity.setting("NEW_KNOB") is None:
            yield error("NEW_KNOB is unset")

    needs, whole = all_needs(), snapshot(jobs=[job()])
    with_rules([*all_rules(), Rule("new-cause", Stage.LIMITS, Needs(schedd="NEW_KNOB"), unset)])
    older, newer = (from_text(to_text(as_collected(whole, it)), "") for it in (needs, all_needs()))
    assert judge(newer).jobs[0].cause == "new-cause"
    assert judge(older).jobs[0].cause is None
    assert "new-cause" in [gap.what for gap in judge(older).not_checked]


def test_all_that_the_first_release_collected_still_is():
    assert "asked" not in json.loads(FIRST)
    assert all_needs().covers(from_text(FIRST, "").asked)


def test_no_verdict_depends_on_a_findings_words(with_rules):
    def reworded(function):
        def rule(*subject):
            for it in function(*subject):
                yield replace(it, summary=it.summary[::-1]) if isinstance(it, Finding) else it

        return rule

    def gist(pool):
        report = judge(pool)
        return [(it.verdict, it.cause) for it in report.jobs], [(f.id, f.severity) for f in report.findings]

    other = slot("exec2", DedicatedScheduler='"DedicatedScheduler@other.lab.test"')
    two = (*snapshot().schedds, snapshot().schedds[0].updated({"Name": '"other.lab.test"'}))
    pools = [
        *(recorded(case)() for case in TRUTH),
        snapshot([slot(), other], [job()], schedds=two),
        snapshot([slot(Start="error")], [job(nodes=1)], [config(START="1 +")]),
    ]
    expected = list(map(gist, pools))
    assert [jobs[0][1] for jobs, _ in expected[-2:]] == ["not-enough-resources", "config-error"]
    with_rules([rule._replace(function=reworded(rule.function)) for rule in all_rules()])
    assert list(map(gist, pools)) == expected
