"""The command with a stand-in for HTCondor, for what it refuses and for what it makes of a log."""

import re
from pathlib import Path

import pytest
import typer

from condor_dedicated.cli import sweep as module
from condor_dedicated.condor.tools import ToolOutput, Tools, ToolTimeout
from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.sweep import control
from condor_dedicated.util.lock import FolderLock
from condor_dedicated.workflow import SnapshotSource
from tests.support.event_log import termination
from tests.support.fake_schedd import report


class FakeFactory:
    """A schedd whose job factory writes `events(task)` into the log as soon as it is submitted."""

    def __init__(self, monkeypatch):
        self.submitted, self.queued, self.fault, self.now = [], False, None, 0
        self.events = lambda task: [(1, ""), (5, termination(0))]
        monkeypatch.setattr(Tools, "attempt", self._attempt)
        monkeypatch.setattr(doctor, "diagnose_pool", lambda *_, **__: report(Verdict.STARTING))
        monkeypatch.setattr(control, "time", self)

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 3600, "the command never ended"

    def _attempt(self, tool, *arguments, env=None):
        if tool != "condor_submit":
            self.queued &= tool != "condor_rm"
            return ToolOutput(0, "ClusterId = 7\n" * self.queued, "")
        if isinstance(self.fault, ToolOutput):
            return self.fault
        own = Path(arguments[-1]).parent
        items = (own / "items").read_text("utf-8").splitlines()
        self.submitted.append([item.partition(",")[0].replace("$(comma)", ",") for item in items])
        with (own / "job.log").open("w") as log:
            for proc, task in enumerate(self.submitted[-1]):
                (own.parents[1] / task / "stdout").write_text(f"{proc}\n")
                for number, *lines in self.events(task):
                    print(
                        f"{number:03} (007.{proc:03}.000) 2026-12-25 20:47:03 Event.",
                        *lines,
                        "...",
                        sep="\n",
                        file=log,
                    )
        if self.fault:
            raise self.fault
        return ToolOutput(0, "7.0 - 7.0\n", "")


@pytest.fixture
def factory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return FakeFactory(monkeypatch)


@pytest.fixture
def sweep(factory, capsys):
    app = typer.Typer(rich_markup_mode=None)
    app.command(context_settings=module.SETTINGS)(module.sweep)

    def sweep(line, *more):
        with pytest.raises(SystemExit) as exit:
            app([*line.split(), *more], windows_expand_args=False)
        return exit.value.code, *capsys.readouterr()

    return sweep


def exits(code):
    return [(1, ""), (5, termination(code))]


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
        ("--table absent.csv p", "cannot use the table absent.csv"),
        ("--collect .", "holds no sweep"),
    ],
)
def test_refused_before_anything_is_queued(sweep, factory, line, cause):
    status, out, err = sweep(line)
    assert (bool(status), out, factory.submitted, list(Path().glob("x=*"))) == (True, "", [], [])
    assert cause in " ".join(err.split())


def test_again_it_queues_what_failed_is_new_or_was_deleted(sweep, factory):
    factory.events = lambda task: exits({"x=2": 3, "x=3": 124}.get(task, 0))
    status, out, err = sweep("--each x=1..4 --wait p {x}")
    assert (status, out) == (124, "7\n")
    assert (
        "task x=3 failed with exit code 124, the time limit" in err and "2/4 done, 0 running, 2 failed" in err
    )
    Path("x=2/stale").touch()
    Path("x=4/stdout").unlink()
    factory.events = lambda task: exits(0)
    status, _, err = sweep("--each x=1..5 --wait p {x}")
    assert (status, factory.submitted[1], "5/5 done" in err) == (0, ["x=2", "x=3", "x=4", "x=5"], True)
    assert not Path("x=2/stale").exists() and Path(".sweep/earlier/2/x=2/stale").exists()


def test_results_of_two_commands_are_not_mixed_unasked(sweep, factory):
    factory.events = lambda task: exits(1)
    sweep("--each x=1,2 typo {x}")
    factory.events = lambda task: exits((task == "x=2" and 1) or 0)
    assert sweep("--each x=1,2 p {x}")[0] == 0
    assert "holds a sweep with p '{x}'" in sweep("--each x=1,2 p -v {x}")[2]
    assert "with other variables" in sweep("--each x=1,2 -e A=1 p {x}")[2]
    assert "holds a sweep over x" in sweep("--each y=1,2 --force p {y}")[2]
    assert sweep("--each x=1,2 --force p -v {x}")[0] == 0
    assert factory.submitted[1:] == [["x=1", "x=2"], ["x=2"]]


def test_no_task_is_queued_twice(sweep, factory):
    factory.events, factory.fault, factory.queued = lambda task: [], ToolTimeout("no answer"), True
    assert sweep("--each x=1,2 p {x}")[0] == 125
    factory.fault = None
    assert sweep("--each x=1,2 p {x}")[:2] == (0, "7\n")
    assert "without 1 of these tasks" in sweep("--each x=1..3 p {x}")[2]
    control.cancel(Path(), SnapshotSource(), print)
    assert "may still be in the queue of" in sweep("--each x=1,2 --name other p {x}")[2]
    lock = FolderLock(Path(".sweep"))
    assert lock.take() and "another command is queueing" in sweep("--each x=1,2 p {x}")[2]
    lock.release()
    assert len(factory.submitted) == 1
    assert sweep("--each x=1,2 p {x}")[0] == 0 and len(factory.submitted) == 2


def test_a_refusal_by_the_schedd_leaves_no_sweep(sweep, factory):
    factory.fault = ToolOutput(1, "", "ERROR: no")
    assert sweep("--each x=1 p {x}")[0] == 125
    factory.fault = None
    assert sweep("--each y=1 --wait q {y}")[0] == 0


def test_a_sweep_that_leaves_the_queue_with_no_event_is_no_success(sweep, factory):
    factory.events = lambda task: exits(0) if task == "x=1" else [(1, "")]
    status, _, err = sweep("--each x=1,2 --wait p {x}")
    assert (status, "1/2 done, 0 running, 0 failed, 1 cancelled" in err) == (125, True)


def test_a_windows_exit_code_is_never_taken_for_success(sweep, factory):
    factory.events = lambda task: exits(-1073741568)
    status, _, err = sweep("--each x=1 --wait p {x}")
    assert (status, "(0xC0000100)" in err) == (255, True)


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
