"""cancel, with a fake schedd and clock."""

import shutil
import signal

import pytest

from condor_dedicated.condor.tools import ToolOutput


def obeys(job):
    """As the launcher does, and then its files take long to come back."""
    job.start("a", "b")
    while not (job.folder / "cancel").exists():
        yield 1
    (job.folder / "cancel").unlink()
    yield 100
    job.end(130)


def running(schedd, script=obeys, **attributes):
    job = schedd.add(script, **attributes)
    schedd.sleep(1)
    return job


def test_a_running_job_ends_by_itself_however_long_that_takes(schedd, command):
    job = running(schedd)
    status, out, err = command("cancel", "7")
    assert (status, out, schedd.removals, job.ad["ExitCode"]) == (0, "", [], 130)
    assert err.endswith("cancelled job 7\n")


@pytest.mark.parametrize("status", [1, 5])
def test_an_idle_or_held_job_is_removed(schedd, command, status):
    schedd.add(JobStatus=status)
    assert command("cancel", "7") == (0, "", "condor-dedicated: cancelled job 7, which was not running\n")
    assert schedd.queue() == []


@pytest.mark.parametrize("fault", ["did not answer", "cannot write to"])
def test_it_says_when_the_files_are_lost(schedd, command, fault):
    (job := schedd.add(HostIsSilent=True)).start("a", "b")
    if fault == "cannot write to":
        shutil.rmtree(job.folder)
    status, _, err = command("cancel", "7")
    assert (status, "its files did not come back" in err, fault in err, schedd.queue()) == (0, True, True, [])


def test_a_job_that_ends_first_is_not_called_cancelled(schedd, command):
    def script(job):
        job.start("a")
        yield 1
        job.end(0)

    job = running(schedd, script)
    assert "exit code 0, before it could be cancelled" in command("cancel", "7")[2]
    assert "nothing to cancel: job 7 has ended with exit code 0" in command("cancel", "7")[2]
    assert not (job.folder / "cancel").exists()


def test_what_cannot_be_cancelled_fails_and_the_rest_is_still_done(schedd, command):
    kept = [schedd.add(Owner="bob"), schedd.add(CondorDedicatedRun=None)]
    schedd.add()
    status, _, err = command("cancel", "7", "8", "70", "9")
    assert (status, schedd.queue()) == (1, kept)
    for words in ("could not cancel job 7, which is bob's", "condor_rm 8", "no job 70", "cancelled job 9"):
        assert words in err


def test_a_schedd_that_refuses_is_no_success(schedd, command):
    schedd.add()
    schedd.faults["condor_rm"] = ToolOutput(1, "", "Failed to connect")
    assert command("cancel", "7")[::2] == (
        1,
        "condor-dedicated: could not cancel job 7: condor_rm: Failed to connect\n",
    )


@pytest.mark.parametrize(
    ("mishap", "status", "removals"), [("Ctrl-C", 130, [7]), ("the schedd stalls", 1, [])]
)
def test_only_ctrl_c_gives_the_files_up(schedd, command, mishap, status, removals):
    def interrupts(job):
        yield 5
        if mishap == "Ctrl-C":
            job.queued = False
            signal.raise_signal(signal.SIGINT)
        schedd.faults["condor_q"] = ToolOutput(1, "", "Failed to connect")

    running(schedd)
    schedd.add(interrupts)
    assert (command("cancel", "7")[0], schedd.removals) == (status, removals)


def test_the_old_number_of_a_job_that_was_submitted_again_ends_the_new_one(schedd, command):
    (first := schedd.add()).abort("no answer from b")
    schedd.add(folder=first.folder)
    assert (command("cancel", "7")[0], schedd.removals) == (0, [8])
