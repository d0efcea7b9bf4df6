"""history, with a fake schedd."""

import copy
import json
from datetime import datetime
from pathlib import Path

import pytest

from condor_dedicated.condor.tools import ToolOutput
from condor_dedicated.jobs.model.sweep_folder import SweepSubmission
from tests.contracts import conforming

RAN = {
    "JobStartDate": 160,
    "RemoteWallClockTime": 90000.0,
    "MinHosts": 4,
    "RequestCpus": 2,
    "NumJobStarts": 1,
}
USED = {"ChirpMpiCpuSeconds": 3661.4, "ChirpMpiPeakRankMemoryMb": 512}


@pytest.fixture
def listed(schedd, command):
    def listed(*words, status=0):
        got, out, _ = command("history", "--format", "json", *words)
        document = conforming("history", out)
        assert got == document["exit_status"] == status
        assert {call[0] for call in schedd.calls} <= {"condor_q", "condor_history"}
        return document

    return listed


def ids(document):
    return [job["id"] for job in document["jobs"]]


def test_the_table(schedd, command):
    schedd.add(**RAN, **USED, JobDescription="./prog 'a b'\x9b2J").end(0)
    schedd.add(
        **RAN, JobStatus=2, JobCurrentStartDate=1000, ServerTime=1005, JobBatchName="sim", RemoteUserCpu=1
    )
    status, out, _ = command("history")
    assert (status, [line.split(None, 3)[::3] for line in out.splitlines()[1:]]) == (
        0,
        [
            ["7", r"completed     0    4x2  0:01:00  1-01:00:00  1:01:01    512M  ./prog 'a b'\x9b2J"],
            ["8", "running       -    4x2  0:01:00  1-01:00:05        -       -  sim"],
        ],
    )


@pytest.mark.parametrize(
    ("attributes", "state", "code"),
    [
        ({"ExitCode": 3}, "failed", 3),
        ({"ExitBySignal": True, "ExitSignal": 9}, "failed", 137),
        ({"ExitCode": 124, "ChirpMpiFailure": "the time limit is reached"}, "timeout", 124),
        ({"ExitCode": 124, "ChirpMpiFailure": ""}, "failed", 124),
        ({"ExitCode": 122}, "node-lost", 122),
        ({"JobStatus": 3, "RemoveReason": "no answer from b", "JobStartDate": 1}, "node-lost", 122),
        ({"ExitCode": 130}, "cancelled", 130),
        ({"ExitCode": 0, "JobStatus": 3, "RemoveReason": "via condor_rm"}, "removed", None),
        ({"JobStatus": 3, "RemoveReason": "cancelled (by user alice)"}, "cancelled", None),
        ({"ExitCode": 122, "JobStatus": 1}, "idle", None),
        ({"JobStatus": 5}, "held", None),
        ({}, "failed", None),
    ],
)
def test_how_it_ended(schedd, listed, attributes, state, code):
    schedd.add(**{"JobStatus": 4, **attributes})
    (job,) = listed("7")["jobs"]
    assert (job["state"], job["exit_code"]) == (state, code)


def test_htcondors_own_figures_count_only_for_a_serial_job(schedd, listed, command):
    for universe in (11, 5):
        schedd.add(
            **RAN, JobUniverse=universe, RemoteUserCpu=2.0, RemoteSysCpu=1.0, ResidentSetSize_RAW=2000
        ).end(0)
    usage = [(job["cpu_seconds"], job["peak_memory_mb"], job["usage_from"]) for job in listed()["jobs"]]
    assert usage == [(None, None, None), (3, 2, "htcondor")]
    assert command("history")[1].split()[-2:] == [">0:00:03", ">2M"]


def test_the_command_of_a_job_that_the_first_release_detached(schedd, listed):
    (schedd.add().folder / "condor_mpirun.json").write_text(
        json.dumps(["--mpi=none", "--", "./a", "--", "b c"])
    )
    (schedd.add(JobBatchName="a").folder / "condor_mpirun.json").write_text("{")
    assert [job["command"] for job in listed()["jobs"]] == ["./a -- 'b c'", "a"]


def test_whose_jobs_and_how_many(schedd, listed):
    schedd.add()
    for owner in ("alice", "bob", "alice", "alice"):
        schedd.add(Owner=owner).end(0)
    assert (ids(listed()), listed()["more"]) == (["7", "8", "10", "11"], False)
    assert (ids(listed("--limit=1")), listed("--limit=1")["more"]) == (["7", "11"], True)
    assert (ids(listed("-u", "bob")), len(ids(listed("-a"))), ids(listed("9", "7", "9"))) == (
        ["9"],
        5,
        ["7", "9"],
    )
    assert ids(listed("-u", "8")) == ids(listed("-u", "-x")) == []


def test_it_looks_past_serial_jobs_but_not_for_ever(schedd, listed):
    schedd.add().end(0)
    for _ in range(510):
        schedd.jobs.append(job := copy.copy(schedd.jobs[0]))
        job.ad = {"ClusterId": len(schedd.jobs) + 7, "Owner": "alice", "JobUniverse": 5}
    assert (ids(listed("--limit=1")), listed("--limit=1")["more"]) == ([], True)
    assert (ids(listed("--limit=2")), listed("--limit=2")["more"]) == (["7"], False)


def test_what_cannot_be_read_is_said(schedd, listed, command):
    schedd.add()
    schedd.add().end(0)
    status, out, _ = command("history", "70", "--format", "json")
    assert (status, "no job 70" in conforming("error", out)["error"]) == (1, True)
    schedd.faults["condor_q"] = ToolOutput(1, "", "Failed to connect")
    document = listed(status=3)
    assert (ids(document), document["not_checked"][0]["what"]) == (["8"], "the queue")


def sweep_task(schedd, proc, code, size):
    Path("out/.sweep").mkdir(parents=True, exist_ok=True)
    ad = {"CondorDedicatedSweep": str(Path("out").absolute()), "CondorDedicatedTaskName": f"n={proc}"}
    ad |= {"ProcId": proc, "TotalSubmitProcs": size, "JobUniverse": 5, "CondorDedicatedRun": None}
    schedd.add(None, Path("out/.sweep/1").absolute(), 7, **RAN, **ad, RemoteUserCpu=1.5).end(code)


def test_a_sweep_is_one_row_until_it_is_asked_for(schedd, listed):
    for proc, code in enumerate([0, 4, 0]):
        sweep_task(schedd, proc, code, 3)
    (row,) = listed()["jobs"]
    assert (row["id"], row["state"], row["exit_code"], row["cpu_seconds"]) == ("7", "failed", 4, 4.5)
    assert (row["tasks"], row["partial"]) == ({"failed": 1, "completed": 2}, False)
    assert ids(listed("7")) == ["7_0", "7_1", "7_2"]
    assert [row["name"] for row in listed("7_1", "7.0")["jobs"]] == ["n=0", "n=1"]


def test_a_sweep_that_the_history_has_in_part_is_not_called_completed(schedd, listed):
    sweep_task(schedd, 1, 0, 2)
    (row,) = listed()["jobs"]
    assert (row["state"], row["exit_code"], row["partial"]) == ("unknown", None, True)

    submission = SweepSubmission(Path("out/.sweep/1"), [0, 1], 0, False, False, "submit", 7)
    submission.save()
    sweep_task(schedd, 0, 3, 2)
    schedd.rotate_history(schedd.jobs[0])
    (row,) = listed()["jobs"]
    assert (row["state"], row["exit_code"], row["partial"]) == ("failed", 3, True)


def test_since(schedd, listed, command):
    for day in range(1, 26):
        (job := schedd.add()).end(0)
        job.ad["CompletionDate"] = job.ad["EnteredCurrentStatus"] = int(datetime(2020, 1, day).timestamp())
    schedd.add()
    schedd.add(Owner="bob")
    assert len(ids(listed("--since=2020-01-02"))) == 24 + 1
    assert (ids(listed("--since=2020-01-24")), ids(listed("--since=today", "-a"))) == (
        ["30", "31", "32"],
        ["32", "33"],
    )
    cut = listed("--since=2020-01-24", "--limit=1")
    assert (ids(cut), cut["more"], listed("--since=2020-01-24")["more"]) == (["31", "32"], True, False)
    assert "is not a date" in command("history", "--since=soon")[2]
    assert "exclude each other" in command("history", "7", "--since=today")[2]
    schedd.faults["condor_history"] = ToolOutput(1, "", "No history")
    assert ids(listed("--since=today", status=3)) == ["32"]


def test_the_cores_of_a_job_that_asked_for_whole_hosts(schedd, listed):
    schedd.add(**{**RAN, "RequestCpus": "no number"}, MachineAttrCpus0=16).end(0)
    assert listed()["jobs"][0]["cores_per_node"] == 16


def test_a_parallel_job_of_several_procs_is_one_row(schedd, listed):
    """Only proc 0 goes into the history."""
    ad = {"CondorDedicatedRun": None, "TotalSubmitProcs": 2, "MinHosts": 1, "AllRemoteHosts": "a,b,c"}
    first, second = (schedd.add(cluster=7, ProcId=proc, JobStatus=2, **ad) for proc in range(2))
    assert [(job["id"], job["state"], job["nodes"]) for job in listed()["jobs"]] == [("7", "running", 3)]
    first.end(0)
    schedd.jobs.remove(second)
    for words in ([], ["7"]):
        rows = listed(*words)["jobs"]
        assert [(job["id"], job["state"], job["nodes"]) for job in rows] == [("7", "completed", 3)]
