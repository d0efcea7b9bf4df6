"""run, with a fake schedd and clock."""

import json
import os
import signal
from pathlib import Path

import pytest

from condor_dedicated.condor.tools import ToolOutput, ToolTimeout
from condor_dedicated.diagnosis.results import Finding, Severity, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.util.errors import Problem
from tests.support.fake_schedd import report


@pytest.fixture
def run(schedd, command):
    return lambda *words, **more: command("run", "-N", "2", *words, "hostname", **more)


def succeeds(job, wait=1, code=0):
    yield wait
    job.start("a", "b")
    job.write("result\n")
    yield 1
    job.end(code)


def loses_b(job):
    job.start("a", "b")
    job.write("first\n")
    job.end_node(0, 122)
    job.ad["HostIsSilent"] = True


def crash(*arguments):
    raise KeyError("a bug")


def test_output_and_the_exit_code_arrive_and_nothing_is_left(schedd, run):
    def script(job):
        assert Path(job.settings["input"]).read_bytes() == b"typed"
        job.start("exec1", "exec2")
        job.write("from 1\n", node=1)
        yield 1
        job.write("from 0\n")
        job.write("warning\n", "err")
        job.end(7)

    schedd.scripts = [script]
    status, out, err = run(stdin=b"typed")
    assert (status, out) == (7, "from 0\nfrom 1\n")
    assert err.splitlines() == [
        "condor-dedicated: submitted job 7",
        "condor-dedicated: job 7 is running on exec[1-2]",
        "warning",
    ]
    assert (schedd.removals, os.listdir()) == ([], [])


@pytest.mark.parametrize(("options", "early"), [([], b"soon\n"), (["--no-stream"], b"")])
def test_output_is_shown_while_the_job_runs(schedd, run, capsysbinary, options, early):
    def script(job):
        job.start("a", "b")
        job.write("soon\n")
        yield 2
        assert capsysbinary.readouterr().out == early
        job.end(0)

    schedd.scripts = [script]
    assert run(*options)[:2] == (0, "" if early else "soon\n")


@pytest.mark.unix
def test_a_wide_exit_code_is_not_taken_for_success(schedd, run):
    schedd.scripts = [lambda job: succeeds(job, code=256)]
    status, _, err = run()
    assert (status, "256 (0x100)" in err) == (255, True)


def test_a_blocked_job_is_refused_unless_forced(schedd, run):
    schedd.preview = lambda text: report(Verdict.BLOCKED, "no slot is that large")
    status, _, err = run()
    assert (status, schedd.jobs, os.listdir()) == (125, [], [])
    assert "no slot is that large" in err
    schedd.scripts = [succeeds]
    assert run("--force")[:2] == (0, "result\n")


def test_text_that_cannot_be_written_is_refused_before_doctor_is_asked(schedd, run):
    asked = []
    schedd.preview = asked.append
    assert (run("-e", "PATH=1\nqueue")[0], asked, schedd.jobs, os.listdir()) == (125, [], [], [])


def test_variables_travel_in_a_private_file_and_not_in_the_ad(schedd, run):
    assert run("--detach", "-e", "A=1\nqueue", "-e", "CONDOR_MPIRUN_PYTHON=/py")[0] == 0
    (file,) = Path().glob("*/condor_mpirun.environment")
    assert json.loads(file.read_text()) == {"A": "1\nqueue", "CONDOR_MPIRUN_PYTHON": "/py"}
    assert schedd.jobs[0].settings["environment"] == "\"CONDOR_MPIRUN_PYTHON='/py'\""
    assert "--environment-file=condor_mpirun.environment" in schedd.jobs[0].arguments


def test_a_wait_and_warnings_are_told_before_submitting(schedd, run):
    findings = [Finding("odd", Severity.WARNING, "Mind this"), Finding("aside", Severity.INFO, "By the way")]
    schedd.preview = lambda text: report(Verdict.WAITING, "the pool is busy", findings=findings)
    schedd.scripts = [succeeds]
    assert "the pool is busy" not in run()[2]
    _, _, err = run("--detach")
    assert "this job may have to wait: the pool is busy\n" in err.replace("\r", "")
    assert "warning: Mind this (odd)" in err
    assert "By the way" not in err


def test_an_idle_job_is_explained_once_and_removed_after_max_wait(schedd, run):
    schedd.diagnosis = lambda clusters: report(Verdict.WAITING, "busy", "resources-busy", clusters[0])
    status, _, err = run("--max-wait", "60")
    assert (status, schedd.removals, os.listdir()) == (125, [7], [])
    assert err.count("For more: condor-dedicated doctor 7") == 1
    assert "job 7 did not start in 60 s" in err


@pytest.mark.parametrize("where", ["diagnosis", "headline"])
def test_a_crash_in_the_diagnosis_leaves_the_job_queued(schedd, run, monkeypatch, where):
    schedd.diagnosis = crash if where == "diagnosis" else lambda _: report(Verdict.WAITING, cluster=7)
    monkeypatch.setattr(doctor, "headline", crash)
    schedd.scripts = [lambda job: succeeds(job, wait=60)]
    status, out, err = run()
    assert (status, out, schedd.removals) == (0, "result\n", [])
    assert err.count("a bug") == 1


def test_a_crash_in_the_diagnosis_does_not_stop_a_submission(schedd, run):
    schedd.preview, schedd.scripts = crash, [succeeds]
    status, _, err = run()
    assert (status, "could not tell whether this job can start" in err) == (0, True)


def test_a_file_that_condor_submit_refuses_is_not_submitted(schedd, run, monkeypatch):
    def refuse(*arguments):
        raise Problem("condor_submit refuses it")

    schedd.preview = refuse
    monkeypatch.setattr(doctor, "dry_run", refuse)
    assert (run()[0], schedd.jobs) == (125, [])


def test_a_held_job_is_removed_even_if_it_cannot_be_explained(schedd, run):
    schedd.diagnosis = crash
    schedd.scripts = [lambda job: job.ad.update(JobStatus=5, HoldReason="over quota")]
    status, _, err = run()
    assert (status, schedd.removals, "job 7 is held: over quota" in err) == (125, [7], True)


def test_a_job_that_ends_during_a_query_keeps_its_exit_code(schedd, run, monkeypatch):
    query = schedd._condor_q

    def end_and_query(arguments):
        for job in schedd.queue():
            job.end(4)
        return query(arguments)

    monkeypatch.setattr(schedd, "_condor_q", end_and_query)
    assert run()[0] == 4


def test_a_schedd_that_restarts_does_not_end_the_job(schedd, run):
    def script(job):
        schedd.faults["condor_q"] = ToolOutput(0, "", "Failed to connect")
        yield 50
        schedd.faults.clear()
        yield from succeeds(job)

    schedd.scripts = [script]
    status, _, err = run()
    assert (status, err.count("cannot be seen for now"), schedd.removals) == (0, 1, [])


def test_the_output_of_every_try_is_shown_once(schedd, run):
    def script(job):
        job.start("a", "b")
        job.write("a long first try\n")
        job.log(7, "Shadow exception!", "the starter died")
        yield from succeeds(job)

    schedd.scripts = [script]
    status, out, err = run()
    assert (status, out) == (0, "a long first try\nresult\n")
    assert "will start again from the beginning: the starter died" in err


@pytest.mark.parametrize(("without_b", "avoided"), [(Verdict.STARTING, True), (Verdict.BLOCKED, False)])
def test_a_retry_avoids_a_silent_host_if_it_can(schedd, run, without_b, avoided):
    schedd.preview = lambda text: report(without_b if "Machine !=" in text else Verdict.STARTING)
    schedd.scripts = [loses_b, succeeds]
    assert run("--retries", "2")[:2] == (0, "first\nresult\n")
    second = schedd.jobs[1].settings
    assert ('TARGET.Machine != "b"' in second.get("requirements", "")) == avoided
    assert second["on_exit_remove"].endswith("NumJobStarts > 1)")
    assert schedd.queue() == []


def test_retries_run_out(schedd, run):
    schedd.scripts = [loses_b, loses_b]
    status, _, err = run("--retries", "1")
    assert (status, len(schedd.jobs), schedd.queue()) == (122, 2, [])
    assert "job 8 has ended with exit code 122: no answer from b" in err


def test_a_detached_job_stays_with_its_files(schedd, run):
    assert run("--detach")[:2] == (0, "7\n")
    assert Path(schedd.queue()[0].settings["executable"]).is_file()


def test_keep_keeps_the_output(schedd, run):
    schedd.scripts = [succeeds]
    _, _, err = run("--keep")
    (folder,) = os.listdir()
    assert (Path(folder, "out.0").read_text(), folder in err) == ("result\n", True)


def test_ctrl_c_removes_the_job(schedd, run):
    def script(job):
        yield 1
        signal.raise_signal(signal.SIGINT)

    before, schedd.scripts = signal.getsignal(signal.SIGINT), [script]
    status, _, err = run()
    assert (status, schedd.removals, os.listdir(), "cancelled job 7" in err) == (130, [7], [], True)
    assert signal.getsignal(signal.SIGINT) is before


def test_a_job_whose_number_never_came_is_removed(schedd, run):
    schedd.faults["condor_submit"] = ToolTimeout("no answer")
    status, _, err = run()
    assert (status, schedd.removals, "removed the job" in err) == (125, [7], True)


def test_a_refused_submission_leaves_nothing(schedd, run):
    schedd.faults["condor_submit"] = ToolOutput(1, "", "ERROR: no jobs from root")
    status, _, err = run()
    assert (status, os.listdir(), "no jobs from root" in err) == (125, [], True)


def test_a_job_that_cannot_be_removed_keeps_its_files(schedd, run):
    schedd.faults["condor_rm"] = ToolOutput(1, "", "denied")
    _, _, err = run("--max-wait", "1", "--name", "DedicatedScheduler@submit")
    assert "To be sure: condor_rm -name submit -constraint 'CondorDedicatedRun == " in err
    assert len(os.listdir()) == 1


@pytest.mark.parametrize(("stage", "asked"), [("planned", 2), ("matched", 0), ("started", 2)])
def test_the_schedd_is_asked_to_look_while_only_its_next_pass_is_missing(schedd, run, stage, asked):
    schedd.diagnosis = lambda clusters: report(Verdict.STARTING, cluster=7, stage=stage)
    schedd.scripts = [lambda job: succeeds(job, wait=20)]
    assert (run()[0], schedd.called("condor_reschedule")) == (0, asked)
