"""doctor as on Windows, where pip has no htcondor package."""

import sys

import pytest

from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.workflow import SnapshotSource, diagnose_pool
from tests.support.corpus import CORPUS, TRUTH
from tests.support.engines import tools_folder  # noqa: F401

pytestmark = pytest.mark.xdist_group("windows")

NEED_NO_EVALUATION = {
    "job-held",
    "invalid-job",
    "negotiator-missing",
    "no-execute-nodes",
    "no-dedicated-resources",
    "scheduler-name-mismatch",
    "config-not-applied",
    "mpirun-as-executable",
}


@pytest.fixture
def judge(monkeypatch):
    for name in ("htcondor2", "classad2"):
        monkeypatch.setitem(sys.modules, name, None)

    def judge(case, path):
        monkeypatch.setenv("PATH", str(path))
        report = diagnose_pool(SnapshotSource(saved=(str(CORPUS / case),), timeout=120))
        assert not [gap for gap in report.not_checked if "bug" in gap.why]
        (job,) = (job for job in report.jobs if job.cluster == TRUTH[case]["cluster"])
        return job, report, {finding.id for finding in report.findings}

    return judge


@pytest.mark.pool
@pytest.mark.parametrize("case", TRUTH)
def test_with_the_tools_alone_every_case_is_right(judge, case, tools_folder):  # noqa: F811
    truth = TRUTH[case]
    job, report, found = judge(case, tools_folder)
    assert (job.verdict.value, job.cause) == (truth["verdict"], truth["cause"])
    assert found >= set(truth["also"])
    assert not [gap for gap in report.not_checked if "condor_status on PATH" in gap.why]


@pytest.mark.parametrize("case", TRUTH)
def test_with_neither_an_answer_is_right_or_listed_as_not_checked(judge, case, tmp_path):
    truth = TRUTH[case]
    job, report, found = judge(case, tmp_path)
    unchecked = {gap.what for gap in report.not_checked if "condor_status on PATH" in gap.why}
    if job.verdict is Verdict.UNKNOWN:
        assert truth["cause"] not in NEED_NO_EVALUATION
        assert f"job {job.cluster}" in unchecked and not report.conclusive
    else:
        assert job.verdict.value == truth["verdict"]
        assert truth["cause"] in {job.cause, *unchecked}
    assert set(truth["also"]) <= found | (unchecked - NEED_NO_EVALUATION)
