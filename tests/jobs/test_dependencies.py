"""Jobs that wait for others, and their watcher, with a fake schedd and clock."""

import os
import time
from pathlib import Path

import pytest

from condor_dedicated.jobs.submit.folder import JobFolder
from tests.jobs.test_tasks import array, batch_script  # noqa: F401

pytestmark = pytest.mark.unix


@pytest.fixture
def depend(schedd, command):
    def depend(dependency, *words):
        status, out, err = command("batch", f"--dependency={dependency}", *words, "--wrap=true")
        assert status == 0, err
        return next(job for job in schedd.jobs if job.cluster == int(out))

    return depend


@pytest.fixture
def watch(schedd, command):
    """Runs the watcher until it leaves."""

    def watch():
        (watcher,) = (job for job in schedd.queue() if job.ad.get("CondorDedicatedWatcher"))
        assert command("dependency", f"--watch={watcher.cluster}")[0] == 0
        assert watcher.ad["CondorDedicatedWatcher"] is False
        watcher.end(0)

    return watch


def may_start(job):
    assert job.queued != (job.ad["JobStatus"] == 3)
    return job.queued and job.ad["CondorDedicatedWaits"] is False and job.ad["JobStatus"] == 1


@pytest.mark.parametrize(
    ("kind", "codes", "met"),
    [
        ("afterok", [0, 0], True),
        ("afterok", [3, 0], False),
        ("afterok", [0, 3], False),
        ("afternotok", [0, 0], False),
        ("afternotok", [0, 3], True),
        ("afterany", [3, 3], True),
    ],
)
@pytest.mark.parametrize("rotated", [False, True])
def test_a_job_is_judged_by_its_worst_task(schedd, array, depend, watch, kind, codes, met, rotated):  # noqa: F811
    first = array(*map(batch_script, codes))
    waiting = depend(f"{kind}:7")
    while first.queued and rotated:
        schedd.sleep(1)
        schedd.rotate_history()
    watch()
    assert (first.queued, may_start(waiting)) == (False, met)


def test_a_chain_has_one_watcher_and_a_failure_ends_it(schedd, depend, watch, command):
    schedd.add(batch_script(3))
    second = depend("afterok:7")
    third, rescue = depend(f"afterok:{second.cluster}"), depend(f"afternotok:{second.cluster}")
    watch()
    assert (may_start(second), may_start(third), may_start(rescue)) == (False, False, True)
    status, _, err = command("attach", str(second.cluster))
    assert (status, "never ran: it depends on afterok:7, and job 7 has ended with exit code 3" in err) == (
        125,
        True,
    )


@pytest.mark.parametrize(
    ("dependency", "met"), [("afterok:7?afterok:8", True), ("afterok:7,afterok:8", False)]
)
def test_one_or_all(schedd, depend, watch, dependency, met):
    schedd.add(batch_script(3))
    schedd.add(batch_script(0, 60))
    waiting = depend(dependency)
    watch()
    assert may_start(waiting) == met


def test_after_needs_only_a_start(schedd, depend, watch):
    first = schedd.add(batch_script(0, 900))
    waiting = depend("after:7")
    watch()
    assert (first.queued, may_start(waiting)) == (True, True)


@pytest.mark.parametrize(("kind", "met"), [("afterok", False), ("afternotok", False), ("afterany", True)])
def test_an_end_that_nothing_has_recorded_is_no_success_and_no_failure(schedd, depend, watch, kind, met):
    first = schedd.add(CondorDedicatedRun=None, UserLog="absent/job.log")
    waiting = depend(f"{kind}:7")
    schedd.jobs.remove(first)
    watch()
    assert may_start(waiting) == met


@pytest.mark.parametrize(("damaged", "never"), [(False, [1]), (True, [0, 1])])
def test_aftercorr_lets_a_task_start_only_on_proof(array, depend, watch, damaged, never):  # noqa: F811
    first = array(batch_script(0), batch_script(3))
    waiting = depend("aftercorr:7", "--array=0-1")
    if damaged:
        Path(first.folder, "job.json").write_text("{")
    watch()
    folder = JobFolder(Path(waiting.folder), "")
    assert (folder.waiting_tasks(), sorted(folder.withdrawn_tasks())) == ([], never)


def test_singleton_waits_for_its_namesakes(schedd, depend, watch):
    namesake = schedd.add(batch_script(1, 50), JobBatchName="a")
    other = schedd.add(batch_script(0, 900), JobBatchName="b")
    waiting = depend("singleton", "-Ja")
    watch()
    assert (namesake.queued, other.queued, may_start(waiting)) == (False, True, True)


def test_attach_starts_a_watcher_that_was_removed(schedd, depend, command):
    def ends_once_watched(job):
        while len(schedd.jobs) < 4:
            yield 1
        waiting.abort("via condor_rm")

    schedd.add(ends_once_watched)
    waiting = depend("afterok:7")
    schedd.jobs[-1].abort("via condor_rm")
    assert "it waits for a dependency" in command("attach", "8")[2]
    assert schedd.jobs[-1].ad["CondorDedicatedWatcher"]


@pytest.mark.parametrize(("code", "status"), [(0, 0), (3, 1)])
def test_a_job_of_the_released_version_waits_by_itself(schedd, command, code, status):
    first = schedd.add(batch_script(code, 60))
    assert (command("dependency", "afterok:7")[0], first.queued) == (status, False)


def test_only_the_folders_of_jobs_that_ended_a_week_ago_are_deleted(schedd, command):
    for _ in range(5):
        assert command("batch", "--wrap=true")[0] == 0
    _, elsewhere, leaving, old, recent = jobs = list(schedd.jobs)
    schedd.jobs.remove(elsewhere)
    leaving.log(9, "Job was aborted.", "via condor_rm")
    old.end(0)
    recent.end(0)
    for job in jobs[:-1]:
        os.utime(job.ad["UserLog"], (0, time.time() - 8 * 86400))
    assert command("batch", "--wrap=true")[0] == 0
    assert [Path(job.folder).exists() for job in jobs] == [True, True, True, False, True]
