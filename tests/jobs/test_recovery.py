"""What run says and does when HTCondor loses track of a job, with a fake schedd and clock."""

import io
import os
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.tools import ToolOutput
from condor_dedicated.jobs.control.relay import ResumedStream


@pytest.fixture
def run(schedd, command):
    return lambda *words: command("run", "-N", "2", "--platform=unix", *words, "hostname")


def succeeds(job):
    job.start("a", "b")
    job.write("result\n")
    job.end(0)


def test_a_job_that_is_removed_is_not_said_to_start_again(schedd, run):
    def script(job):
        job.start("a", "b")
        job.ad.update(JobStatus=3, RemoveReason="via condor_rm (by user alice)")
        job.log(4, "Job was evicted.")
        yield 20
        job.log(9, "Job was aborted.", "via condor_rm (by user alice)")
        job.queued = False

    schedd.scripts = [script]
    status, _, err = run()
    assert (status, "start again" in err, "was removed: via condor_rm" in err) == (125, False, True)


@pytest.mark.parametrize(("drops", "status"), [(1, 0), (6, 125)])
def test_a_job_that_is_dropped_before_it_starts_is_submitted_again_but_not_for_ever(
    schedd, run, drops, status
):
    def dropped(job):
        job.log(9, "Job was aborted.")
        job.queued = False

    schedd.scripts = [*[dropped] * drops, succeeds]
    got, _, err = run()
    assert (got, "job 7: dropped by HTCondor before it started; submitting it again" in err) == (status, True)


def test_a_job_that_is_queued_again_without_an_event_is_followed_on(schedd, run):
    def script(job):
        job.start("a", "b")
        job.ad["JobStatus"] = 1
        yield 30
        succeeds(job)

    schedd.scripts = [script]
    status, _, err = run()
    assert (status, err.count("will start again from the beginning: HTCondor has queued it again")) == (0, 1)


@pytest.mark.parametrize(
    ("activities", "jobs"), [("Busy Busy", 1), ("Retiring Busy", 1), ("", 1), ("Busy Idle", 2)]
)
def test_after_a_schedd_restart_a_job_is_given_up_only_if_its_slots_are_gone(schedd, run, activities, jobs):
    def script(job):
        job.start("a", "b")
        schedd.started = 300
        schedd.slots = [{"Machine": host, "Activity": "Idle"} for host in "ab" if activities]
        schedd.slots += [
            {"Machine": h, "Activity": a, "JobId": "7.0"} for h, a in zip("ab", activities.split())
        ]
        yield 200
        job.ad["ShadowBday"] = 400
        yield 30
        job.end(0)

    schedd.scripts = [script, succeeds]
    status, _, err = run()
    assert (status, len(schedd.jobs), err.count("job 7 is disconnected")) == (0, jobs, 1)
    assert ("lost its slots when the schedd restarted" in err) == (jobs == 2)


def test_a_job_of_which_only_node_0_is_reached_again_is_submitted_anew(schedd, run):
    def script(job):
        job.start("a", "b")
        schedd.started, job.ad["ShadowBday"] = 300, 301
        yield 200
        job.end_node(0, 0)

    schedd.scripts = [script, succeeds]
    status, _, err = run()
    assert (status, "job 7 is disconnected" in err, "it lost some nodes" in err) == (0, True, True)


@pytest.mark.parametrize(("release", "jobs"), [("23.9.6", 1), ("24.0.9", 1), ("25.12.0", 1), ("25.14.1", 2)])
def test_an_idle_job_is_submitted_again_where_a_restart_forgets_it(schedd, run, release, jobs):
    def script(job):
        schedd.started, schedd.release = 300, release
        yield 60
        succeeds(job)

    schedd.scripts = [script, succeeds]
    assert (run()[:2], len(schedd.jobs)) == ((0, "result\n"), jobs)


@pytest.mark.parametrize(
    ("answer", "is_remembered"),
    [
        ("25.14.1\nDedicatedUniverse DedicatedReuse\n", True),
        ("25.14.1\nNot defined\n", False),
        ("25.12.0\nDedicatedUniverse DedicatedReuse\n", False),
    ],
)
def test_after_init_a_job_is_submitted_so_that_a_restart_keeps_it(schedd, run, answer, is_remembered):
    def script(job):
        schedd.started, schedd.release = 300, "25.14.1"
        yield 60
        succeeds(job)

    schedd.scripts, schedd.faults["condor_config_val"] = [script, succeeds], ToolOutput(0, answer, "")
    assert (run()[:2], len(schedd.jobs)) == ((0, "result\n"), 1 if is_remembered else 2)


@pytest.mark.parametrize("answers", [True, False])
def test_ctrl_c_waits_for_the_files_if_the_launcher_answers(schedd, run, answers):
    def script(job):
        job.start("a", "b")
        yield 1
        job.script = ending(job)
        signal.raise_signal(signal.SIGINT)

    def ending(job):
        while not Path(job.folder, "cancel").exists():
            yield 0
        if answers:
            Path(job.arguments[0].removeprefix("--job-folder="), "cancel").unlink()
        yield 100
        job.write("last words\n")
        job.end(130)

    schedd.scripts = [script]
    status, out, _ = run()
    assert (status, os.listdir()) == (130, [])
    assert (out, schedd.removals) == (("last words\n", []) if answers else ("", [7]))


def test_with_checkpoints_no_line_is_shown_twice(schedd, run):
    def script(job):
        job.start("a", "b")
        job.write("saved\nrank 0\nrank 1\nlost\n")
        job.log(4, "Job was evicted.")
        yield 3
        job.start("a", "b")
        job.write("saved\nrank 1\nrank 0\nrank 0\nend")
        job.end(0)

    schedd.scripts = [script]
    _, out, err = run("--checkpoint", "state")
    assert (out, "from its last checkpoint" in err) == ("saved\nrank 0\nrank 1\nlost\nrank 0\nend", True)
    assert {"--checkpoint=state", "--retries=3"} <= set(schedd.jobs[0].arguments)


@given(
    st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"ab\n"])),
    st.lists(st.integers(0, 20)),
    st.integers(1, 5),
)
def test_a_program_that_repeats_itself_is_shown_once_however_often_it_is_cut_short(lines, cuts, size):
    shown = io.BytesIO()
    stream = ResumedStream(shown)
    for cut in (*cuts, len(lines)):
        stream.restart()
        text = b"".join(lines[:cut])
        for start in range(0, len(text), size):
            stream.write(text[start : start + size])
        stream.end()
    assert shown.getvalue() == b"".join(lines)
