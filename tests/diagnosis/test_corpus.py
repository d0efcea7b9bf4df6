"""Every recorded pool gets the cause that was staged on it, and no false alarm."""

import pytest

from condor_dedicated.diagnosis.results import Severity
from condor_dedicated.workflow import SnapshotSource, diagnose_pool
from tests.support.corpus import CORPUS, TRUTH

pytestmark = pytest.mark.unix


@pytest.mark.parametrize("case", TRUTH)
def test_recorded_case(case):
    truth = TRUTH[case]
    report = diagnose_pool(SnapshotSource(saved=(str(CORPUS / case),)))

    (job,) = (job for job in report.jobs if job.cluster == truth["cluster"])
    assert (job.verdict.value, job.cause) == (truth["verdict"], truth["cause"])
    assert {finding.id for finding in report.having(Severity.WARNING)} - {job.cause} == set(truth["also"])
    errors = report.having(Severity.ERROR)
    assert [error.id for error in errors] == ([job.cause] if truth["verdict"] == "blocked" else [])
    assert all(error.fix.text for error in errors)
    assert not [gap for gap in report.not_checked if "bug" in gap.why]
