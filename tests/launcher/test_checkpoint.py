"""Checkpoints, with fake starters."""

import os
import signal
from pathlib import Path

import pytest

from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST

pytestmark = pytest.mark.unix
STEPS = Path(__file__).parents[1].joinpath("support/steps.sh").read_text()
RIGHT = "step 1\nstep 2\nstep 3\nstep 4\nsum 10\nsum 10\n"


@pytest.mark.parametrize(("mpi", "here"), [("none", 0), ("mpich", 1)])
def test_a_job_resumes_where_all_its_nodes_were_and_leaves_no_stray_file(job, capfd, mpi, here):
    job.inputs, job.variables = {"steps": STEPS, "stall": ""}, {"STALL": "stall"}
    words = (f"--mpi={mpi}", "--checkpoint=state/", "--retries=1", "steps")
    job.once("stalled", 0, lambda: job.once("stalled", 1, lambda: job.others[1 - here].terminate()))
    assert (job.run(*words, here=here), job.results()) == (NODE_LOST, {})
    capfd.readouterr()
    job.inputs = {"steps": STEPS, "condor_mpirun.contact": "from the spool"}
    job.ad |= {"NumShadowStarts": 2, "NumJobStarts": 1}
    assert job.run(*words, here=here) == 0
    # The stand-in for mpiexec leaves each node's output on that node.
    outputs = [capfd.readouterr().out, job.text("_condor_stdout", 1 - here)]
    assert outputs[here] + outputs[1 - here] == RIGHT
    assert job.results() == {"state/step": "4", "state/sum.0": "10", "state/sum.1": "10"}
    assert os.listdir(job.folder / "spool") == ["condor_mpirun.contact"]
    assert not (job.sandbox(1) / "condor_mpirun.contact").exists()


def test_on_a_shared_file_system_the_files_are_put_back_too(job):
    (job.iwd / "steps").write_text(STEPS)
    words = ("--mpi=none", "--shared-fs", "--checkpoint=state", "steps")
    job.variables = {"STALL": "steps"}
    job.once("../iwd/stalled", 0, lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert job.run(*words, nodes=1) == NODE_LOST
    job.variables, job.ad["NumShadowStarts"] = {}, 2
    assert job.run(*words, nodes=1) == 0
    assert sorted(os.listdir(job.iwd / "state")) == ["step", "sum.0"]
    assert job.results()["state/sum.0"] == "10"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 85", "no node has a file in state"),
        ("touch state; [ $RANK = 0 ] && exit 85; touch waits; sleep 900", "not every rank ended by itself"),
    ],
)
def test_a_checkpoint_that_is_empty_or_may_not_be_whole_fails_the_job(job, script, message):
    job.ad["RequestCpus"] = 2
    if "waits" in script:
        job.once("waits", 0, lambda: setattr(job.clock, "speed", 100))
    assert job.run("--mpi=none", "--checkpoint=state", "sh", "-c", script, nodes=1) == FAILED
    assert message in job.chirp.events[0]


def test_the_last_complete_checkpoint_outlives_a_failure(job):
    script = """mkdir -p state; [ ! -e state/$RANK ] || { echo half > state/$RANK; exit 3; }
        echo whole $RANK | tee state/$RANK > state/each; exit 85"""
    assert job.run("--mpi=none", "--checkpoint=state", "sh", "-c", script) == 3
    kept = {name.partition("/")[2]: text for name, text in job.results().items() if "checkpoint.7" in name}
    assert kept == {
        "state/0": "whole 0",
        "state/1": "whole 1",
        "state/each": "whole 0",
        "node1/state/each": "whole 1",
    }


def test_results_that_no_checkpoint_has_are_named(job, capfd):
    script = "[ -e state ] && exit 0; touch state frames; exit 85"
    assert job.run("--mpi=none", "--checkpoint=state", "sh", "-c", script, nodes=1) == 0
    assert "in no --checkpoint, such as frames" in capfd.readouterr().err
