"""Collecting, saving and anonymizing each leave things out. None of them may change a diagnosis."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import condor_dedicated
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.diagnose import diagnose
from condor_dedicated.report.documents import document
from condor_dedicated.snapshot import attributes
from condor_dedicated.snapshot.anonymize.rewrite import anonymized
from condor_dedicated.snapshot.live.projection import cut, needed
from condor_dedicated.snapshot.saved.snapshot_file import from_text, to_text
from condor_dedicated.snapshot.secrets import without_secrets
from tests.snapshot.samples import CASES, read_case

pytestmark = pytest.mark.unix

SETTINGS = {name.upper() for name in (*attributes.HOST_SETTINGS, *attributes.SCHEDD_SETTINGS)}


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


def as_collected(snapshot):
    daemon = {name.lower() for name in attributes.DAEMON_ATTRIBUTES}
    slots = tuple(cut(snapshot.slots, needed(snapshot.slots, snapshot.jobs)))
    return replace(
        snapshot,
        slots=slots,
        jobs=without_secrets(snapshot.jobs, slots)[0],
        configs=tuple(
            replace(config, settings={name: it for name, it in config.settings.items() if name in SETTINGS})
            for config in snapshot.configs
        ),
        **{
            kind: tuple(cut(getattr(snapshot, kind), daemon))
            for kind in ("schedds", "submitters", "negotiators", "masters")
        },
    )


@pytest.mark.parametrize("case", CASES)
def test_what_is_collected_and_saved_gives_the_same_report(case):
    whole = read_case(case)
    assert report(from_text(to_text(as_collected(whole)), case)) == report(whole)


@pytest.mark.parametrize("case", CASES)
def test_anonymizing_keeps_verdicts_and_findings(case):
    snapshot = as_collected(read_case(case))
    assert gist(anonymized(snapshot)) == gist(snapshot)


def test_all_that_the_diagnosis_reads_by_name_is_collected():
    """Recordings hold whole ads, so a check could pass on them and yet find nothing on a live pool."""
    package = Path(condor_dedicated.__file__).parent
    code = "".join(
        path.read_text("utf-8") for part in ("diagnosis", "report") for path in (package / part).rglob("*.py")
    )
    texts = {
        name.lower()
        for name in (*attributes.SLOT_ATTRIBUTES, *attributes.DAEMON_ATTRIBUTES, *attributes.JOB_TEXTS)
    }
    assert {name.lower() for name in re.findall(r'\.string\("(\w+)"\)', code)} - texts == set()
    assert {name.upper() for name in re.findall(r'\.value\("(\w+)"\)', code)} - SETTINGS - {
        "CONCURRENCY_LIMIT_DEFAULT"
    } == set()
