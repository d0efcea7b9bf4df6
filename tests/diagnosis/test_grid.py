"""Every finding has an explanation, a case where it fires and a case where it stays quiet."""

import importlib
import pkgutil
from dataclasses import replace

import pytest

from condor_dedicated.diagnosis.explanations import explanation, finding_ids
from condor_dedicated.diagnosis.registry import all_rules
from condor_dedicated.diagnosis.results import Severity, Verdict
from condor_dedicated.snapshot.attributes import BASIC, Needs
from condor_dedicated.snapshot.live.nodes import OF_THE_PROGRAM
from tests.diagnosis import grid
from tests.support.snapshots import as_collected, judge

pytestmark = pytest.mark.unix

CASES = [
    case
    for module in pkgutil.iter_modules(grid.__path__)
    for case in importlib.import_module(f"{grid.__name__}.{module.name}").CASES
]


def test_every_explained_finding_has_a_case():
    assert {case.id for case in CASES} == set(finding_ids())


def test_every_rule_is_explained():
    assert {rule.id for rule in all_rules()} == set(finding_ids())


@pytest.mark.parametrize("id", finding_ids())
def test_an_explanation_has_one_line_in_brief_and_then_more(id):
    brief, blank, *rest = explanation(id).splitlines()
    assert brief.endswith(".") and not blank and rest


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_fires_and_stays_quiet(case):
    fired, quiet = judge(case.fires()), judge(case.quiet())
    findings = [finding for finding in fired.findings if finding.id == case.id]
    assert findings
    assert all(finding.fix.text for finding in findings if finding.severity is not Severity.INFO)
    assert case.id not in [finding.id for finding in quiet.findings]
    assert not [gap for gap in (*fired.not_checked, *quiet.not_checked) if "bug" in gap.why]
    assert case.id not in [gap.what for gap in quiet.not_checked]
    assert any(job.verdict is Verdict.UNKNOWN for job in quiet.jobs) <= case.doubtful


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_a_rule_declares_all_that_it_needs(case):
    needs = BASIC.joined(*(rule.needs for rule in all_rules() if rule.id == case.id))
    needs = needs.joined(Needs(slots=" ".join(OF_THE_PROGRAM)))  # which the startds of lagging nodes add
    whole = case.fires()
    reports = judge(whole), judge(replace(as_collected(whole, needs), asked=None))
    full, cut = ([finding for finding in report.findings if finding.id == case.id] for report in reports)
    assert cut == full
