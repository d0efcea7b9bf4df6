"""doctor --format nagios and prometheus, and --output."""

import json
import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.diagnosis.results import Finding, Report, Severity
from condor_dedicated.diagnosis.status import PoolStatus
from condor_dedicated.report.nagios import plugin_output
from condor_dedicated.report.prometheus import metrics
from condor_dedicated.workflow import failure
from tests.report import seen
from tests.support.corpus import CORPUS, program
from tests.support.monitoring import doctor, plugin, samples
from tests.support.snapshots import job, slot, snapshot

pytestmark = pytest.mark.unix

FORMATS = ("text", "json", "nagios", "prometheus")


@pytest.mark.parametrize(
    ("path", "status", "state", "start"),
    [
        ("busy-with-parallel", 0, "OK", "8 dedicated slots, parallel jobs: 1 waiting, 1 running"),
        ("desktop-policy", 1, "WARNING", "policy-interrupts-dedicated: "),
        ("unquoted", 2, "CRITICAL", "scheduler-not-a-string: "),
        ("ok-static/slots.txt", 3, "UNKNOWN", "could not check jobs: "),
        ("absent", 3, "UNKNOWN", "could not check the pool: "),
    ],
)
def test_every_format_has_the_same_exit_status(path, status, state, start):
    runs = {format: doctor("--from", CORPUS / path, "--format", format) for format in FORMATS}
    assert {run.exit_code for run in runs.values()} == {status}
    said, message, data = plugin(runs["nagios"].stdout)
    assert said == state and message.startswith(start)
    assert list(data) == list(plugin(plugin_output(PoolStatus(Report())))[2])
    assert samples(runs["prometheus"].stdout)["doctor_status"] == status


def test_the_numbers():
    case = CORPUS / "behind-a-bigger-job"
    ignored = "--ignore=schedd-may-crash,planner-advised"
    values = samples(doctor("--from", case, "--format", "prometheus", ignored).stdout)
    assert values.pop("doctor_last_run_timestamp_seconds") > 1_700_000_000
    assert {series: value for series, value in values.items() if value} == {
        "doctor_conclusive": 1,
        "negotiator_up": 1,
        'slots{scheduler="this"}': 8,
        'cores{use="parallel"}': 6,
        'cores{use="free"}': 2,
        'jobs{verdict="running"}': 1,
        'jobs{verdict="waiting"}': 2,
        'idle_jobs{verdict="waiting",cause="resources-busy"}': 1,
        'idle_jobs{verdict="waiting",cause="fifo-blocked"}': 1,
        "oldest_wait_seconds": 58,
        'findings{id="resources-busy",severity="info"}': 1,
        'findings{id="fifo-blocked",severity="info"}': 1,
    }
    data = plugin(doctor("--from", case, "--format", "nagios").stdout)[2]
    assert {label: int(value) for label, value in data.items() if value != "0"} == dict(
        slots=8, cores_parallel=6, cores_free=2, jobs_running=1, jobs_waiting=2, oldest_wait=58
    )


@given(st.text(st.characters() | st.sampled_from("|\n\r;='\x1b\u2028"), max_size=50), st.integers(1, 100))
def test_no_text_breaks_the_line_or_adds_performance_data(text, times):
    text = f"{text} | evil=1\n" * times
    for report in (Report(findings=(Finding("job-held", Severity.ERROR, text, (), (text,)),)), failure(text)):
        _, message, data = plugin(plugin_output(PoolStatus(report)))
        assert ";" not in message and "evil" not in data


def test_no_name_from_the_pool_becomes_a_label():
    def series(hosts):
        slots = [slot(f"exec{n}", DedicatedScheduler=f'"DedicatedScheduler@exec{n}"') for n in range(hosts)]
        jobs = [job(n + 1, Owner=f'"user{n}"') for n in range(hosts)]
        return samples(metrics(seen(snapshot(slots, jobs)), 0))

    assert list(series(200)) == list(series(2))
    assert series(200)['slots{scheduler="other"}'] == 200


def test_what_is_not_known_is_never_zero():
    for unseen, missing, kept in (("slots", "slots", "jobs"), ("jobs", "jobs", "slots")):
        overview = seen(replace(snapshot(), **{unseen: None}))
        families = {series.partition("{")[0] for series in samples(metrics(overview, 0))}
        assert missing not in families and kept in families
        data = plugin(plugin_output(overview))[2]
        assert (data["slots"], data["jobs_running"]) == (("U", "0") if unseen == "slots" else ("2", "U"))


def test_a_failed_run_replaces_the_metrics_of_a_good_one(tmp_path):
    file = tmp_path / "condor.prom"
    good = doctor("--from", CORPUS / "ok-static", "--format", "prometheus", "--output", file)
    assert (good.exit_code, good.stdout, samples(file.read_text())["doctor_status"]) == (0, "", 0)
    assert program("doctor", "--from", tmp_path / "no", "--format", "prometheus", "-o", file).returncode == 3
    values = samples(file.read_text())
    assert values.pop("doctor_last_run_timestamp_seconds")
    assert values == {"doctor_status": 3, "doctor_conclusive": 0}
    assert os.listdir(tmp_path) == [file.name] and b"\r" not in file.read_bytes()


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "condor.prom"
    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    done = doctor("--demo", "--format", "prometheus", "--output", file)
    assert done.exit_code == 3 and "No space left" in done.output
    assert (file.read_text(), os.listdir(tmp_path)) == ("old", [file.name])


@pytest.mark.parametrize("format", ["text", "json", "nagios"])
def test_any_format_can_be_saved(format, tmp_path):
    assert doctor("--demo", "--format", format, "--output", tmp_path / "it").exit_code == 2
    assert (tmp_path / "it").read_text() == doctor("--demo", "--format", format).stdout.replace("\r\n", "\n")


def test_a_bug_is_could_not_tell_and_no_warning(monkeypatch):
    monkeypatch.setattr("condor_dedicated.workflow.SnapshotSource.snapshot", lambda *_: 1 / 0)
    runs = {format: doctor("--demo", "--format", format) for format in FORMATS}
    assert {run.exit_code for run in runs.values()} == {3}
    assert "a bug" in plugin(runs["nagios"].stdout)[1]
    assert "ZeroDivisionError" in json.loads(runs["json"].stdout)["not_checked"][0]["why"]


@pytest.mark.parametrize("seconds", ["5", "-1", "nan"])
def test_wait_refuses_a_recording_and_a_time_that_is_none(seconds):
    done = program("doctor", "--demo", "--wait", seconds)
    assert (done.returncode, done.stdout) == (3, "")
    assert ("live pool" if seconds == "5" else "0 to 86400") in done.stderr
