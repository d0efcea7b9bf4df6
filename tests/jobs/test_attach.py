"""attach, with a fake schedd and clock."""

import io
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.records import JobId, Records
from condor_dedicated.condor.tools import ToolOutput, Tools, ToolTimeout
from condor_dedicated.jobs.control.follow import attach
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.control.relay import GrowingFiles
from condor_dedicated.util.lock import FolderLock
from condor_dedicated.workflow import SnapshotSource

BATCH = {"CondorDedicatedBatch": True}


def succeeds(job):
    yield 2
    job.start("a", "b")
    job.write("result\n")
    job.end(0)


def loses_a_host(job):
    yield 2
    job.start("a", "b")
    job.write("first\n")
    job.ad["HostIsSilent"] = True
    job.end_node(0, 122)


@pytest.fixture
def detach(schedd, command, tmp_path):
    """Submits a job that has the first of the scripts, and goes to another folder."""

    def detach(scripts, *words):
        schedd.scripts = list(scripts)
        assert command("run", "-N2", "--platform=unix", "--detach", *words, "hostname")[:2] == (0, "7\n")
        os.chdir(tmp_path.parent)
        return schedd.jobs[0]

    return detach


@pytest.mark.parametrize("ended", [False, True])
def test_the_output_is_shown_from_the_start_and_the_code_is_the_jobs(schedd, command, ended):
    def script(job):
        yield 20
        job.write("late\n")
        job.write("of node 1\n", "err", node=1)
        job.end(3)

    job = schedd.add(script)
    job.start("a", "b")
    job.write("early\n")
    if ended:
        list(job.script)
    status, out, err = command("attach", "7")
    assert (status, out, "of node 1\n" in err) == (3, "early\nlate\n", True)


@pytest.mark.parametrize("event", [12, 4, 7, None], ids=["held", "evicted", "exception", "shadow killed"])
def test_earlier_tries_are_passed_over(schedd, command, event):
    def script(job):
        yield 5
        job.end(0)

    job = schedd.add(script)
    job.start("c", "d")
    if event:
        job.log(event, "It stopped.", "for a reason")
    job.start("a", "b")
    job.write("once\n")
    assert command("attach", "7") == (0, "once\n", "condor-dedicated: job 7 is running on a, b\n")


@pytest.mark.parametrize("before", [False, True])
def test_a_held_job_is_named_and_left(schedd, command, before):
    def script(job):
        yield 1
        job.hold("over its memory")

    job = schedd.add(script)
    job.start("a")
    job.write("so far\n")
    if before:
        list(job.script)
    status, out, err = command("attach", "7")
    assert (status, out, "held: over its memory" in err, schedd.removals) == (125, "so far\n", True, [])


def test_ctrl_c_leaves_the_job(schedd, command):
    def script(job):
        yield 3
        signal.raise_signal(signal.SIGINT)

    (job := schedd.add(script)).start("a")
    status, _, err = command("attach", "7")
    assert (status, "cancel 7" in err, schedd.queue()) == (130, True, [job])
    assert not (job.folder / "cancel").exists()


@pytest.mark.parametrize("ended", [False, True])
def test_without_its_folder_the_history_gives_the_code(schedd, command, ended):
    def script(job):
        yield 5
        job.ad.update(JobStatus=4, ExitCode=9)
        job.queued = False

    (job := schedd.add(script)).start("a")
    shutil.rmtree(job.folder)
    if ended:
        list(job.script)
    status, _, err = command("attach", "7")
    assert (status, err.count("cannot show all the output")) == (9, 1)


def test_a_job_with_no_exit_code_fails(schedd, command):
    schedd.add().abort("via condor_rm (by user root)")
    schedd.add(CondorDedicatedRun=None)
    for job, words in {
        "7": "by user root",
        "8": "not submitted by",
        "9": "no job 9",
        "7_1": "no array",
    }.items():
        status, out, err = command("attach", job)
        assert (status, out, words in err) == (125, "", True), err
    schedd.faults["condor_q"] = ToolOutput(1, "", "Failed to connect")
    assert command("attach", "7") == (125, "", "condor-dedicated: condor_q: Failed to connect\n")


@pytest.mark.parametrize("text", ["", "x", "0", "7.", "7_", "1e3", "٣", "7 || true", "9" * 30])
def test_what_is_no_number_is_a_usage_error(schedd, command, text):
    assert ("not a job's number" in command("attach", text)[2], schedd.calls) == (True, [])


@given(st.integers(1, 10**9 - 1), st.none() | st.integers(0, 10**9 - 1))
def test_a_jobs_name_is_read_as_it_is_shown(cluster, task):
    assert JobId.parse(f" {JobId(cluster, task)}\r") == JobId(cluster, task)


def test_a_job_that_loses_a_host_is_submitted_again_without_it(schedd, command, detach):
    job, here = detach([loses_a_host, succeeds], "--retries=2"), os.getcwd()
    status, out, err = command("attach", "7")
    assert (status, out, "no answer from b; submitting it again" in err) == (
        0,
        "first\nresult\n",
        True,
    )
    assert 'TARGET.Machine != "b"' in schedd.jobs[1].settings["requirements"]
    assert "NumJobStarts > 1)" in schedd.jobs[1].settings["on_exit_remove"]
    assert "--retries=1" in json.loads((job.folder / "condor_mpirun.json").read_text())
    assert (command("attach", "7")[:2], os.getcwd()) == ((0, "result\n"), here)


def test_a_job_of_the_released_version_is_submitted_again_as_it_was(schedd, command, detach):
    job = detach([loses_a_host, loses_a_host, succeeds], "--retries=1")
    (job.folder / "job.json").unlink()
    assert (command("attach", "7")[0], [it.settings for it in schedd.jobs]) == (122, [job.settings] * 2)


@pytest.mark.parametrize("retries", [0, 1])
def test_its_retries_run_out(schedd, command, detach, retries):
    detach([loses_a_host] * 3, f"--retries={retries}")
    assert (command("attach", "7")[0], len(schedd.jobs), schedd.queue()) == (122, retries + 1, [])
    assert command("attach", "7")[0] == 122


@pytest.mark.parametrize(("drops", "status"), [(1, 0), (6, 125)])
def test_a_dropped_job_is_submitted_again_but_not_for_ever(schedd, command, detach, drops, status):
    def dropped(job):
        yield 2
        job.abort()

    detach([*[dropped] * drops, succeeds])
    assert command("attach", "7")[0] == status


@pytest.mark.parametrize("takes_it", [True, False])
def test_a_submission_that_fails_is_neither_doubled_nor_hidden(schedd, command, detach, takes_it):
    detach([loses_a_host, succeeds], "--retries=1")
    schedd.faults["condor_submit"] = ToolTimeout("no answer") if takes_it else ToolOutput(1, "", "refused")
    status, _, err = command("attach", "7")
    assert (status, len(schedd.jobs), "To do so: cd" in err) == (
        (0, 2, False) if takes_it else (125, 1, True)
    )


@pytest.mark.parametrize("how", ["attach", "cancel"])
@pytest.mark.parametrize(
    ("release", "kept"),
    [("23.9.6", True), ("24.7.3", True), ("23.10.25", False), ("25.14.1", False)],
)
def test_a_job_that_a_schedd_would_crash_without_keeps_its_ad(schedd, command, detach, how, release, kept):
    job = detach([lambda job: ()])
    job.start("a", "b")
    schedd.started, schedd.release, schedd.slots = 300, release, [{"Machine": "a", "Activity": "Idle"}]
    schedd.scripts = [lambda job: job.ad.update(QDate=400) or succeeds(job)]
    status, _, err = command(how, "7")
    assert (status, job.ad["JobStatus"], job.queued, "condor_rm -forcex 7" in err) == (0, 3, kept, kept)
    assert (job.ad["RemoteHosts"] == "") == kept


def test_a_job_that_has_its_shadow_again_is_removed_as_any_other(schedd, command):
    (job := schedd.add()).start("a", "b")
    schedd.started, schedd.release, job.ad["ShadowBday"] = 300, "23.9.6", 301
    assert (command("cancel", "7")[0], schedd.queue()) == (0, [])


def test_only_the_follower_that_has_the_lock_mends(schedd, command, detach):
    def script(job):
        yield from loses_a_host(job)
        yield 60
        assert schedd.removals == []
        job.abort("no answer from b")
        job.queued = False
        schedd.add(succeeds, job.folder, CondorDedicatedRun=job.ad["CondorDedicatedRun"])

    lock = FolderLock(detach([script], "--retries=1").folder)
    assert lock.take()
    status, out, err = command("attach", "7")
    lock.release()
    assert (status, out, len(schedd.jobs), "stuck for now" in err) == (0, "first\nresult\n", 2, True)


def batch_script(code, seconds=10, name=None):
    def script(job):
        job.start("a")
        yield 1
        file = Path(job.ad["Iwd"]) / (name or f"slurm-{job.cluster}.out")
        job.ad.update(ChirpBatchOutput=file.name, ChirpBatchError=file.name)
        job.append(file, f"job {job.cluster}")
        yield seconds
        job.append(file, " ends\n")
        job.end(code)

    return script


@pytest.mark.parametrize("seconds", [0, 30])
def test_a_batch_job_shows_its_file_once(schedd, command, seconds):
    schedd.add(batch_script(4, seconds), **BATCH)
    assert command("attach", "7")[:2] == command("attach", "7")[:2] == (4, "job 7 ends\n")
    os.unlink("slurm-7.out")
    assert "cannot show the output of job 7 in" in command("attach", "7")[2]


def test_without_output_only_a_failure_to_start_is_shown(schedd):
    def fails(job):
        job.start("a")
        job.write("no such module\n", "err")
        yield 1
        job.end(125)

    out, err = io.BytesIO(), io.BytesIO()
    terminal = Terminal(None, out, err, lambda message: None, print)
    codes = [
        attach(
            Job.find(JobId(schedd.add(script, **BATCH).cluster), Records(Tools(), None)),
            SnapshotSource(),
            terminal,
            show_output=False,
        )
        for script in (batch_script(2), fails)
    ]
    assert (codes, out.getvalue(), err.getvalue()) == ([2, 125], b"", b"no such module\n")


@given(st.lists(st.binary(max_size=9)), st.booleans())
def test_a_growing_file_is_copied_whole(tmp_path_factory, pieces, by_line):
    path, shown, files = tmp_path_factory.mktemp("grow") / "out", io.BytesIO(), GrowingFiles(by_line)
    for piece in pieces:
        with path.open("ab") as file:
            file.write(piece)
        files.copy(path, shown, to_the_end=False)
        assert not by_line or shown.getvalue()[-1:] in (b"", b"\n")
    files.copy(path, shown, to_the_end=True)
    assert shown.getvalue() == b"".join(pieces)
