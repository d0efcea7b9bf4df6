"""Collecting, saving and anonymizing each leave things out. None of them may change a diagnosis."""

import re
from pathlib import Path

import pytest

import condor_dedicated
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.diagnose import diagnose
from condor_dedicated.diagnosis.registry import all_needs
from condor_dedicated.report.documents import document
from condor_dedicated.snapshot.anonymize.rewrite import anonymized
from condor_dedicated.snapshot.saved.snapshot_file import from_text, to_text
from tests.snapshot.samples import CASES, read_case
from tests.support.snapshots import as_collected

pytestmark = pytest.mark.unix

NEEDS = all_needs()


def report(snapshot):
    return document(diagnose(snapshot, find_engine(Tools())))


def gist(snapshot):
    found = report(snapshot)
    return (
        [(job["cluster"], job["verdict"], job["cause"]) for job in found["jobs"]],
        [
            (it["id"], it["severity"], it["clusters"], len(it["hosts"]), len(it["evidence"]))
            for it in found["findings"]
        ],
    )


@pytest.mark.parametrize("case", CASES)
def test_what_is_collected_and_saved_gives_the_same_report(case):
    whole = read_case(case)
    assert report(from_text(to_text(as_collected(whole, NEEDS)), case)) == report(whole)


@pytest.mark.parametrize("case", CASES)
def test_anonymizing_keeps_verdicts_and_findings(case):
    snapshot = as_collected(read_case(case), NEEDS)
    assert gist(anonymized(snapshot)) == gist(snapshot)


def test_all_that_the_diagnosis_reads_by_name_is_collected():
    """Recordings hold whole ads, so a check could pass on them and yet find nothing on a live pool."""
    package = Path(condor_dedicated.__file__).parent
    code = "".join(
        path.read_text("utf-8") for part in ("diagnosis", "report") for path in (package / part).rglob("*.py")
    )
    texts = f"{NEEDS.slots} {NEEDS.daemons} {NEEDS.jobs}".lower().split()
    assert {name.lower() for name in re.findall(r'\.string\("(\w+)"\)', code)} - set(texts) == set()
    settings = " ".join([*NEEDS.host_settings, NEEDS.schedd, NEEDS.negotiator]).upper().split()
    read = re.findall(r'\.(?:value|setting)\("(\w+)"\)', code)
    assert {name.upper() for name in read} - set(settings) == set()
