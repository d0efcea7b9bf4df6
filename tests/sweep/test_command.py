"""The command with a stand-in for HTCondor, for what it refuses and for what it makes of a log."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from condor_dedicated.condor.tools import ToolOutput, ToolTimeout
from condor_dedicated.util.lock import FolderLock


class Factory:
    """What the fake schedd makes of each task: it ends at once with `code(name)`, or stays idle for None."""

    def __init__(self, schedd):
        self.submitted, self.code = [], lambda task: 0
        schedd.scripts = [self._run] * 9

    def _run(self, job):
        name = job.ad["CondorDedicatedTaskName"].replace("$(comma)", ",")
        if not job.ad["ProcId"]:
            self.submitted.append([])
        self.submitted[-1].append(name)
        if (code := self.code(name)) is not None:
            (job.folder.parents[1] / name / "stdout").write_text(f"{job.ad['ProcId']}\n")
            job.start("a")
            job.end(code)


@pytest.fixture
def factory(schedd):
    return Factory(schedd)


@pytest.fixture
def sweep(factory, command):
    return lambda line, *more: command("sweep", *line.split(), *more)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p", "give --each or --table"),
        ("--each x=1", "and a program"),
        ("--collect out --each x=1", "takes only --file"),
        ("--each x=1 --verbatim p", "need --table"),
        ("--each x=1 p {y}", "{y} is no parameter"),
        ("--each x=1 ./{x}", "all tasks run one program"),
        ("--each x=1 --mpi openmpi p", "needs -N"),
        ("--each x=1 --ranks-per-node 2 p", "needs -N"),
        ("--each x=1 --checkpoint ../s p", "a path below"),
        ("--each x=1 --platform unix --checkpoint s --shared-fs p", "all tasks would share"),
        ("--each x=1 --platform windows -t 5 --signal USR1 p", "--signal does not work on Windows"),
        ("--each x=1 --platform windows --container i p", "--container does not work on Windows"),
        ("--each x=1 --platform windows -N 2 --checkpoint s p", "--checkpoint does not work on Windows"),
        ("--each x=1 --platform windows p é{x}", "would not reach a Windows program whole"),
        ("--each x=a&b --platform windows p.bat {x}", "would not take the &"),
        ("--each x=1 --submit-line transfer_output_files=a p", "sweep sets transfer_output_files itself"),
        ("--each x=1 -i mesh{x} p", "cannot send mesh1: there is no such file"),
        ("--table absent.csv p", "cannot read absent.csv"),
        ("--collect .", "holds no sweep"),
    ],
)
def test_refused_before_anything_is_queued(sweep, factory, line, cause):
    status, out, err = sweep(line)
    assert (bool(status), out, factory.submitted, list(Path().glob("x=*"))) == (True, "", [], [])
    assert cause in " ".join(err.split())


def test_again_it_queues_what_failed_is_new_or_was_deleted(sweep, factory):
    factory.code = lambda task: {"x=2": 3, "x=3": 124}.get(task, 0)
    status, out, err = sweep("--each x=1..4 --wait p {x}")
    assert (status, out) == (124, "7\n")
    assert (
        "task x=3 failed with exit code 124, the time limit" in err
        and "2/4 done, 0 running, 1 failed, 1 timeout" in err
    )
    Path("x=2/stale").touch()
    Path("x=4/stdout").unlink()
    factory.code = lambda task: 0
    status, _, err = sweep("--each x=1..5 --wait p {x}")
    assert (status, factory.submitted[1], "5/5 done" in err) == (0, ["x=2", "x=3", "x=4", "x=5"], True)
    assert not Path("x=2/stale").exists() and Path(".sweep/earlier/2/x=2/stale").exists()


def test_results_of_two_commands_are_not_mixed_unasked(sweep, factory):
    factory.code = lambda task: 1
    sweep("--each x=1,2 typo {x}")
    factory.code = lambda task: int(task == "x=2")
    assert sweep("--each x=1,2 p {x}")[0] == 0
    assert "holds a sweep with p '{x}'" in sweep("--each x=1,2 p -v {x}")[2]
    assert "with other variables" in sweep("--each x=1,2 -e A=1 p {x}")[2]
    assert "holds a sweep over x" in sweep("--each y=1,2 --force p {y}")[2]
    assert sweep("--each x=1,2 --force p -v {x}")[0] == 0
    assert factory.submitted[1:] == [["x=1", "x=2"], ["x=2"]]


def test_no_task_is_queued_twice(sweep, factory, schedd):
    factory.code, schedd.faults["condor_submit"] = lambda task: None, ToolTimeout("no answer")
    assert sweep("--each x=1,2 p {x}")[0] == 125
    schedd.faults.clear()
    assert sweep("--each x=1,2 p {x}")[:2] == (0, "7\n")
    assert "without 1 of these tasks" in sweep("--each x=1..3 p {x}")[2]
    schedd.jobs.clear()
    assert "may still be in the queue of" in sweep("--each x=1,2 --name other p {x}")[2]
    lock = FolderLock(Path(".sweep"))
    assert lock.take() and "another command is queueing" in sweep("--each x=1,2 p {x}")[2]
    lock.release()
    assert len(factory.submitted) == 1
    assert sweep("--each x=1,2 p {x}")[0] == 0 and len(factory.submitted) == 2


def test_a_number_names_one_sweep_of_those_in_a_folder(sweep, factory, schedd, command):
    assert sweep("--each x=1 p {x}")[:2] == (0, "7\n")
    factory.code = lambda task: None
    assert sweep("--each x=1,2 p {x}")[:2] == (0, "8\n")
    assert ("nothing to cancel" in command("cancel", "7")[2], schedd.removals) == (True, [])
    assert (command("attach", "7")[0], command("cancel", "8")[0], schedd.removals) == (0, 0, [8])
    rows = json.loads(command("history", "--format=json")[1])["jobs"]
    assert [row["state"] for row in rows] == ["completed", "cancelled"]


def test_a_folder_that_is_made_anew_is_not_that_of_the_earlier_sweep(sweep, factory, command):
    factory.code = lambda task: None
    assert sweep("--each x=1 --output-dir out old {x}")[0] == 0
    shutil.rmtree("out")
    status, _, err = sweep("--each x=1 --output-dir out new {x}")
    assert (status, "job 7 is an earlier sweep that still writes to" in err) == (125, True)
    command("cancel", "7")
    factory.code = lambda task: 0
    assert (sweep("--each x=1 --output-dir out --wait new {x}")[0], command("attach", "7")[0]) == (0, 125)


def test_a_refusal_by_the_schedd_leaves_no_sweep(sweep, schedd):
    schedd.faults["condor_submit"] = ToolOutput(1, "", "ERROR: no")
    assert sweep("--each x=1 p {x}")[0] == 125
    schedd.faults.clear()
    assert sweep("--each y=1 --wait q {y}")[0] == 0


def test_a_sweep_that_leaves_the_queue_with_no_event_is_no_success(sweep, schedd):
    def script(job):
        yield 1
        job.end(0) if job.ad["ProcId"] else schedd.jobs.remove(job)

    schedd.scripts = [script]
    status, _, err = sweep("--each x=1,2 --wait p {x}")
    assert (status, "1/2 done, 0 running, 0 failed, 1 unknown" in err) == (125, True)


def test_a_windows_exit_code_is_never_taken_for_success(sweep, factory):
    factory.code = lambda task: -1073741568
    status, _, err = sweep("--each x=1 --wait p {x}")
    assert (status, "(0xC0000100)" in err) == (-1073741568 if os.name == "nt" else 255, True)


def test_files_that_arguments_name_go_along(sweep):
    for name in ("a.msh", "meshes/b.msh"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    err = sweep("--each m=a.msh,meshes/b.msh,c --platform unix p {m}")[2]
    assert "will not find meshes/b.msh; if the program reads it, give --input meshes" in err
    assert re.findall("(?m)^[^,]*,([^,]*),", Path(".sweep/1/items").read_text()) == ["../a.msh", "", ""]


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("noise\nE = -1.5\nx=2\nE = -2.5e3\nif a == b\n", "E,result.x\n1,succeeded,0,-2.5e3,2"),
        ("first\r\nlast, line \r\n\r\n".encode("utf-16"), 'result\n1,succeeded,0,"last, line"'),
        ("a = =1+1\nb = @x\nc = -x\nd = \x1b[m\n", "a,b,c,d\n1,succeeded,0,'=1+1,'@x,'-x,\\x1b[m"),
    ],
)
def test_collecting(sweep, content, table):
    sweep("--each x=1 p {x}")
    Path("x=1/r1.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    assert sweep("--collect . --file r{x}.txt") == (0, f"x,state,exit_code,{table}\n", "")


def test_a_result_that_is_missing_fails_the_collection(sweep):
    sweep("--each state=1 p {state}")
    status, out, err = sweep("--collect . --file absent")
    assert (status, out) == (1, "state,task.state,exit_code\n1,succeeded,0\n")
    assert "cannot read the result of 1 task that succeeded" in err


@pytest.mark.parametrize(
    "number", ["-1.5D+03", "-inf", "-nan", "-nan(ind)", "+Infinity", "-1.5-100", "-0x1.8p+1", "-.5"]
)
def test_a_number_stays_a_number(sweep, number):
    sweep("--each x=1 p {x}")
    Path("x=1/stdout").write_text(f"e = {number}\nf = {number}+A1\n")
    assert sweep("--collect .")[1].endswith(f",{number},'{number}+A1\n")


def test_only_the_columns_that_are_asked_for(sweep):
    sweep("--each x=1 p {x}")
    Path("x=1/stdout").write_text("".join(f"a{n} = {n}\n" for n in range(2000)))
    assert sweep("--collect . --column a1999 --column a0")[:2] == (
        0,
        "x,state,exit_code,a1999,a0\n1,succeeded,0,1999,0\n",
    )
    status, _, err = sweep("--collect . --column b")
    assert (status, "no task has a result called b" in err) == (1, True)
