"""Hosts that doctor cannot see are no proof that a job is blocked, and those that it knows of are named."""

import json
import shutil

import pytest

from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.snapshot.anonymize.rewrite import anonymized
from condor_dedicated.snapshot.saved.snapshot_file import from_text, to_text
from tests.diagnosis.grid.hosts import CASES, gone
from tests.support.corpus import CORPUS, program
from tests.support.snapshots import NOW, ad, job, judge
from tests.support.traces import LONG_AGO, old_slot, schedd_ad, traced

pytestmark = pytest.mark.unix


def test_an_empty_dump_beside_a_log_that_counts_slots_blocks_no_job(tmp_path):
    folder = shutil.copytree(CORPUS / "behind-a-bigger-job", tmp_path / "dumps")
    (folder / "slots.txt").write_text("")
    report = json.loads(program("doctor", "--from", folder, "--format", "json").stdout)
    assert "blocked" not in {it["verdict"] for it in report["jobs"]}
    assert "SchedLog counts 8 dedicated slots" in str(report["not_checked"])


@pytest.mark.parametrize(("age", "verdict"), [(20, "unknown"), (3000, "blocked")])
def test_a_collector_that_has_just_restarted_blocks_no_job(age, verdict):
    daemons = dict(
        collectors=(ad(DaemonStartTime=NOW - age),), schedds=(schedd_ad(DaemonStartTime=LONG_AGO),)
    )
    assert judge(traced([job()], [old_slot()], **daemons)).jobs[0].verdict.value == verdict


@pytest.mark.parametrize(("nodes", "verdict"), [(5, "waiting"), (6, "blocked")])
def test_a_job_waits_for_a_host_that_is_off_if_it_would_then_fit(nodes, verdict):
    (judged,) = judge(traced([job(nodes=nodes)], [old_slot()], absent=gone())).jobs
    assert (judged.verdict.value, "exec2.lab.test" in judged.reason) == (verdict, verdict == "waiting")


@pytest.mark.parametrize(("tag", "words"), [(None, "machine_count = 2"), ('"x"', "-N 2")])
def test_a_fix_speaks_the_language_of_the_job_s_command(tag, words):
    assert words in judge(traced([job(nodes=3, CondorDedicatedRun=tag)])).findings[0].fix.text


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_a_fault_of_one_host_is_named_alike_from_an_anonymous_snapshot(case):
    text = to_text(anonymized(case.fires()))
    assert "exec2" not in text
    assert case.id in {it.id for it in judge(from_text(text, "pool.json")).findings}


def test_a_broken_slot_s_reason_may_have_a_line_break():
    ads, unreadable = parse_long('Name = "a"\nRequirements = "no disk:\nfull"\nCpus = 1\n\nName = "b"\n')
    assert ([it.string("Name") for it in ads], ads[0].integer("Cpus"), unreadable) == (["a", "b"], 1, 0)


@pytest.mark.parametrize(
    "words", ["a", "a --reason x --cancel", "--cancel", "a[1- --cancel", "a --reason \a"]
)
def test_usage_errors_of_drain(words):
    done = program("drain", *words.split(" "))
    assert (done.returncode, done.stdout) == (3, "")
