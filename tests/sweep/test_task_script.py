"""task.sh under this machine's shells, in a sandbox that is filled as HTCondor would."""

import itertools
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.model.sweep_folder import SweepTask
from condor_dedicated.sweep.parameters import Parameters
from condor_dedicated.sweep.spec import StagedSweep, SweepSpec
from condor_dedicated.sweep.task_script import CHECKPOINT, WORKDIR, UnixScript

pytestmark = pytest.mark.unix
_numbers = itertools.count()


class SerialTask:
    """One task with the parameter x, and its sandbox."""

    def __init__(self, shell, command, value="1", **options):
        job = JobSpec().updated(command=command, serial=True, **options)
        spec = SweepSpec(job, Parameters(("x",), [(value,)]))
        self.sweep, own = StagedSweep(spec, print), Path(f"out/.sweep/{next(_numbers)}").absolute()
        own.mkdir(parents=True)
        script = UnixScript(self.sweep, own)
        self.words = [shell, str(script.path), *script.values(SweepTask("x=1", (value,)), ()).split()]
        self.move()

    def move(self):
        """To a new sandbox, with the last checkpoint."""
        old, self.sandbox = getattr(self, "sandbox", None), Path(f"sand box{next(_numbers)}").absolute()
        self.sandbox.mkdir()
        for path in [*self.sweep.common_inputs, *([old / CHECKPOINT] if old else [])]:
            (shutil.copytree if os.path.isdir(path) else shutil.copyfile)(
                path, self.sandbox / Path(path).name
            )

    def run(self):
        # Tests that a script starts in the background ignore SIGINT, and a shell cannot then trap it.
        heeded = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.run(
            self.words, cwd=self.sandbox, env={}, capture_output=True, timeout=120, preexec_fn=heeded
        )

    def results(self):
        top = self.sandbox / WORKDIR
        return {
            path.relative_to(top).as_posix(): path.read_text() for path in top.rglob("*") if path.is_file()
        }


@pytest.fixture(params=["/bin/sh", "/bin/bash"])
def task(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *command, **options: SerialTask(request.param, command, **options)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.text(st.sampled_from("\\c0\n $'\"`%*=-") | st.characters(codec="utf-8", min_codepoint=1)))
def test_a_value_arrives_byte_for_byte(task, value):
    show = 'printf "%s|" "$1" "$2" "$limit" "$CONDOR_DEDICATED_TASK"'
    done = task("sh", "-c", show, "-", "{x}", "'{x}$1", value=value, environment={"limit": "{x}"}).run()
    assert done.stdout.decode() == f"{value}|'{value}$1|{value}|x=1|"


def test_what_is_new_or_changed_comes_back_and_nothing_else(task):
    Path("in put").mkdir()
    for name in ("in put/same", "in put/changed", "prog"):
        Path(name).write_text(
            """echo x >>"in put/changed"; mkdir d; echo y >d/new; echo z >stdout; ln -s /tmp l\n"""
        )
    one = task("prog", inputs=("in put",))
    done = one.run()
    assert done.returncode == 0 and b"./l does not come back" in done.stderr
    assert sorted(one.results()) == ["d/new", "in put/changed", "stdout.file"]


@pytest.mark.parametrize(
    ("command", "status"),
    [(["sh", "-c", "exit 85"], 85), (["sh", "-c", "kill -SEGV $$"], 139), (["nowhere"], 125)],
)
def test_exit_codes(task, command, status):
    assert task(*command).run().returncode == status


def test_a_python_script_and_one_rank_without_mpi(task):
    Path("p.py").write_text("import os; print(os.environ['RANK'], os.environ['WORLD_SIZE'])")
    assert task("p.py", mpi="none").run().stdout == b"0 1\n"


def test_a_signal_comes_before_the_time_limit_and_results_after_it(task):
    script = "trap 'echo warned >>kept' INT; while :; do sleep 0.1; done"
    one = task("sh", "-c", script, time=4, signal="INT@1")
    done = one.run()
    assert (done.returncode, one.results()) == (124, {"kept": "warned\n"})
    assert b"the time limit of 4 s is reached" in done.stderr


def test_a_checkpoint_is_put_back_here_and_elsewhere(task):
    script = "mkdir -p a/s; echo x >>a/s/n; echo x >>other; [ $(wc -l <a/s/n) = 3 ] || exit 85"
    one = task("sh", "-c", script, checkpoint=("a/s", "absent"))
    assert [one.run().returncode, one.run().returncode] == [85, 85]
    one.move()
    assert (one.run().returncode, one.results()) == (0, {"a/s/n": "x\nx\nx\n", "other": "x\n"})


def test_a_file_that_kept_an_inputs_time_and_a_closed_one_come_back(task):
    for name in ("case/0/U", "case/0/p", "case/0/same"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name[-1])
    one = task(
        "sh",
        "-c",
        "cd case; cp -a 0 1; cp -p 0/U 0/p; mv 0/U 0/best; mkdir new; chmod 0 1/U",
        inputs=("case",),
    )
    assert one.run().returncode == 0
    assert one.results() == {
        "case/0/best": "U",
        "case/0/p": "U",
        "case/1/U": "U",
        "case/1/p": "p",
        "case/1/same": "e",
    }
    assert (one.sandbox / WORKDIR / "case/new").is_dir()


def test_the_last_complete_checkpoint_outlives_a_failure(task):
    one = task(
        "sh", "-c", "[ -e s ] && { printf half > s; exit 3; }; printf whole > s; exit 85", checkpoint=("s",)
    )
    assert [one.run().returncode, one.run().returncode] == [85, 3]
    assert one.results() == {"s": "half", "checkpoint.last/s": "whole"}


def test_a_checkpoint_without_a_file_fails(task):
    done = task("sh", "-c", "exit 85", checkpoint=("state",)).run()
    assert (done.returncode, b"wrote none of state" in done.stderr) == (125, True)


def test_a_shared_file_system(task, monkeypatch):
    monkeypatch.setenv("MINE", "a 'b'\n")
    one = task("sh", "-c", 'printf %s "$MINE" >got.{x}', shared_fs=True)
    assert (one.run().returncode, Path("got.1").read_text(), one.results()) == (0, "a 'b'\n", {})
    shutil.move(one.words[1], "script")
    shutil.rmtree("out")
    one.words[1] = os.path.abspath("script")
    done = one.run()
    assert (done.returncode, b"leave out --shared-fs" in done.stderr) == (125, True)
