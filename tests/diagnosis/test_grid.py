"""Every finding has an explanation, a case where it fires and a case where it stays quiet."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest

from condor_dedicated import diagnosis
from condor_dedicated.diagnosis.checks.registry import CHECKS
from condor_dedicated.diagnosis.explanations import explanation, finding_ids
from condor_dedicated.diagnosis.results import Severity
from tests.diagnosis import grid

pytestmark = pytest.mark.unix

CASES = [
    case
    for module in pkgutil.iter_modules(grid.__path__)
    for case in importlib.import_module(f"{grid.__name__}.{module.name}").CASES
]


def test_every_explained_finding_has_a_case():
    assert {case.id for case in CASES} == set(finding_ids())


def test_every_finding_in_the_source_is_explained():
    source = "".join(
        path.read_text(encoding="utf-8") for path in Path(diagnosis.__file__).parent.rglob("*.py")
    )
    made = re.findall(r'(?:[fF]inding|blocked|waiting|warning)\(\s*(?:[\w.]+,\s*)?"([a-z-]+)"', source)
    assert {*made, *CHECKS} == set(finding_ids())


@pytest.mark.parametrize("id", finding_ids())
def test_an_explanation_has_one_line_in_brief_and_then_more(id):
    brief, blank, *rest = explanation(id).splitlines()
    assert brief.endswith(".") and not blank and rest


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_fires_and_stays_quiet(case):
    fired, quiet = grid.judge(case.fires()), grid.judge(case.quiet())
    findings = [finding for finding in fired.findings if finding.id == case.id]
    assert findings
    assert all(finding.fix.text for finding in findings if finding.severity is not Severity.INFO)
    assert case.id not in [finding.id for finding in quiet.findings]
    assert not [gap for gap in (*fired.not_checked, *quiet.not_checked) if "bug" in gap.why]
