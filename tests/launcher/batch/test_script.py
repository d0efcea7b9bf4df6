"""A batch script's course, with fake starters. An output folder makes the nodes work on copies."""

import json
import shlex
import sys

import pytest

from condor_dedicated.launcher.node.processes import background
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST, TIME_LIMIT
from tests.lab.host import wait_for

pytestmark = pytest.mark.unix


def run(job, script, *words, nodes=2, shell="/bin/bash", **fields):
    here = str(job.iwd)
    fields = {"output": "out", "error": "out", **fields}
    description = BatchJob("job", here, here, here, tasks=[1] * nodes, **fields)
    job.inputs = {"script": f"#!{shell}\n{script}\n", "batch": json.dumps(description._asdict())}
    status = job.run("--batch=batch", "--output-dir=.", *words, "./script", nodes=nodes)
    return status, {path.name: path.read_text() for path in job.iwd.iterdir() if path.is_file()}


def test_a_file_that_nodes_write_differently_is_kept_twice_and_fails_the_job(job):
    status, files = run(job, "srun sh -c 'echo $SLURM_PROCID > one'; cat one one.1")
    assert (status, {files["one"], files["one.1"]}) == (FAILED, {"0\n", "1\n"})
    assert "one needs a shared file system" in files["out"]


def test_with_allow_clash_it_does_not_and_the_same_lines_never_do(job):
    assert run(job, "srun sh -c 'echo $SLURM_PROCID > one'", "--allow-clash")[0] == 0
    status, files = run(job, "srun sh -c 'echo ok >> log'")
    assert (status, files["log"], files["log.1"], "the same lines" in files["out"]) == (
        0,
        "ok\n",
        "ok\n",
        True,
    )


def test_files_written_beside_the_folder_reach_the_steps_and_come_back(job):
    status, files = run(job, "echo x > ../result; srun cat ../result; echo y > $TMPDIR/scratch")
    assert (status, files["out"][:4], "result lie outside the job's folder" in files["out"]) == (
        0,
        "x\nx\n",
        True,
    )
    assert [path.name for path in job.iwd.glob("condor_mpirun.results.7/**/*") if path.is_file()] == [
        "result"
    ]


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh -u", "/usr/bin/env sh"])
def test_a_script_is_stopped_when_it_changes_to_a_folder_that_only_the_submit_host_has(job, shell):
    (job.folder / "case").mkdir()
    (job.iwd / "log.notes").write_text("precious")
    status, files = run(job, "cd missing || echo went on; cd ../case; rm log.*", nodes=1, shell=shell)
    assert (status, files["log.notes"], "went on" in files["out"]) == (FAILED, "precious", True)
    assert f"changes to {job.folder}/case, which the nodes do not have" in files["out"]


def test_a_step_does_not_run_elsewhere_if_a_node_lacks_its_folder(job):
    status, files = run(job, "mkdir $TMPDIR/a; cd $TMPDIR/a; srun touch result")
    assert (status, "needs a shared file system" in files["out"]) == (FAILED, True)


def test_a_script_that_signals_its_process_group_does_not_end_the_job(job):
    leads_a_group = "kill -0 -- -$$ || exit 9"  # or the signal would end the tests
    script = f"{leads_a_group}; trap '' TERM; kill 0; srun echo on"
    assert run(job, script) == (0, {"out": "on\non\n"})


def test_a_script_may_make_itself_the_leader_of_a_process_group(job):
    assert run(job, "import os; os.setpgrp()", nodes=1, shell=sys.executable) == (0, {"out": ""})


def test_a_step_whose_output_is_lost_fails_unless_nobody_wants_it(job):
    script = """srun -r1 -N1 -n1 echo lost >/dev/full; echo $?
    srun echo unwanted >&-; echo $?
    srun seq 99999 | true; echo ${PIPESTATUS[0]}"""
    why = "srun: error: cannot write the program's output: No space left on device"
    assert run(job, script) == (0, {"out": f"{why}\n{FAILED}\n0\n0\n"})


def test_a_script_reads_and_adds_to_its_own_output(job):
    script = "echo one; until grep -q one out; do :; done; echo two >> out; srun -r1 -N1 -n1 echo three"
    assert run(job, script) == (0, {"out": "one\ntwo\nthree\n"})


def test_a_script_and_its_running_step_see_each_others_files(job):
    script = """srun -r1 -N1 -n1 sh -c 'echo up > progress; until [ -e STOP ]; do sleep 0.1; done' &
    until [ -s progress ]; do sleep 0.1; done; touch STOP; wait"""
    assert run(job, script) == (0, {"out": "", "progress": "up\n", "STOP": ""})


def test_at_the_time_limit_steps_get_the_signal_and_files_come_back(job):
    step = "trap 'echo > got.$SLURM_PROCID; touch $0' USR1; touch $0.up; while :; do sleep 0.1; done"
    marks = [job.folder / f"mark{rank}" for rank in range(2)]
    ups = [mark.with_suffix(".up") for mark in marks]

    def skip():
        wait_for(lambda: all(up.exists() for up in ups), "the tasks")
        job.clock.skip(3000)
        wait_for(lambda: all(mark.exists() for mark in marks), "the signal")
        job.clock.skip(3000)

    background(skip)
    script = f"srun sh -c 'exec sh -c \"$0\" {job.folder}/mark$SLURM_PROCID' {shlex.quote(step)}"
    status, files = run(job, script, "--time=100", "--signal=USR1@3000", nodes=2)
    assert (status, sorted(files)) == (TIME_LIMIT, ["got.0", "got.1", "out"]), files


def test_a_script_starts_again_from_its_checkpoint(job):
    script = 'echo x >> state; srun -r1 -N1 -n1 wc -l state; [ "$(wc -l < state)" = 3 ] || exit 85'
    assert run(job, script, "--checkpoint=state")[1]["out"] == "1 state\n2 state\n3 state\n"


def test_a_lost_node_ends_the_job_though_the_script_goes_on(job):
    job.once("gone", 1, lambda: job.others[1].kill())
    status, files = run(job, "srun -r1 -N1 -n1 sh -c 'touch $_CONDOR_SCRATCH_DIR/gone; sleep 20'; true")
    assert (status, "node 1 (host1) was lost" in files["out"]) == (NODE_LOST, True)


def test_a_step_whose_srun_is_killed_leaves_nothing_running(job):
    script = """srun sh -c 'echo $$; exec sleep 900' > $TMPDIR/ids & step=$!
    until [ "$(wc -l < $TMPDIR/ids)" = 2 ]; do sleep 0.1; done
    kill -9 $step; srun true
    for id in $(cat $TMPDIR/ids); do ! grep -qs sleep /proc/$id/cmdline || exit 9; done"""
    assert run(job, script)[0] == 0


def test_output_that_cannot_be_written_fails_the_job_before_the_script_runs(job):
    (job.iwd / "taken").mkdir()
    assert run(job, "touch ran", output="taken", error="taken") == (FAILED, {})
    assert "cannot write the script's output" in job.chirp.events[0]


def test_sbcast_refuses_a_file_that_another_node_does_not_have(job):
    script = "echo x > $TMPDIR/mine; sbcast $TMPDIR/mine $TMPDIR/copy"
    status, files = run(job, script)
    assert (status, "does not see the same" in files["out"]) == (1, True), files


def test_with_no_watcher_scontrol_shows_the_scripts_own_job_and_no_other(job):
    status, files = run(job, "scontrol show job=$SLURM_JOB_ID; scontrol show job 99", "--time=90")
    assert (status, f"\n   StdOut={job.iwd}/out\n" in files["out"]) == (1, True), files
    assert "TimeLimit=01:30:00" in files["out"]
    assert "a job has scontrol only if sbatch submitted it" in files["out"]
