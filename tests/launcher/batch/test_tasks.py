"""What a step's tasks get, with fake starters: input, GPUs, cores, limits and our commands."""

import os

import pytest

from condor_dedicated.launcher.node import cores
from condor_dedicated.launcher.shared.interface import FAILED
from tests.launcher.batch.test_script import run

pytestmark = pytest.mark.unix
CPUS = "$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)"


def lines(job, script, **fields):
    status, files = run(job, script, **fields)
    assert status == 0, files
    return files["out"].splitlines()


def test_input_of_any_size_reaches_every_task_from_a_file_and_from_a_pipe(job):
    script = """head -c 9M /dev/urandom > $TMPDIR/big; cksum < $TMPDIR/big
    srun cksum < $TMPDIR/big; cat $TMPDIR/big | srun -N1 -n1 -r1 cksum"""
    sums = lines(job, script)
    assert sums == [sums[0]] * 4


def test_input_is_streamed_and_a_task_that_reads_none_holds_nobody_up(job):
    script = f"""yes | srun sh -c 'test $SLURM_PROCID = 0 || head -n 1'
    {{ echo one; until [ -e {job.folder}/got ]; do sleep 0.1; done; }} |
        srun -N1 -n1 -r1 sh -c 'head -n 1; touch {job.folder}/got'
    head -c 9M /dev/zero | srun sh -c 'if [ $SLURM_PROCID = 1 ]; then wc -c; touch $0; fi
        until [ -e $0 ]; do sleep 0.1; done' {job.folder}/read"""
    assert lines(job, script) == ["y", "one", "9437184"]


def test_input_goes_to_one_task_or_comes_from_a_file_for_each(job):
    script = "echo a | srun -l -i 1 cat; echo b > in.0; echo c > in.1; srun -l -i in.%t cat | sort"
    assert lines(job, script) == ["1: a", "0: b", "1: c"]


@pytest.fixture
def gpus(job):
    job.ad |= {"RequestCpus": 2, "RequestGPUs": 2}
    job.slot |= {"AssignedGPUs": "GPU-c,GPU-d", "DetectedGPUs": "GPU-a, GPU-b, GPU-c, GPU-d"}
    job.variables |= {"CUDA_VISIBLE_DEVICES": "GPU-c,GPU-d", "ROCR_VISIBLE_DEVICES": "2,3"}
    return job


def test_each_task_sees_its_own_gpus(gpus):
    show = "sh -c 'echo \"$CUDA_VISIBLE_DEVICES $ROCR_VISIBLE_DEVICES ${SLURM_STEP_GPUS-none}\"'"
    script = f"""echo $SLURM_JOB_GPUS; srun -r1 -N1 -n2 --gpus-per-task=1 {show} | sort
    srun -n1 --gres=none {show}; srun -n1 --gpu-bind=map_gpu:1 {show}"""
    assert lines(gpus, script) == ["2,3", "GPU-c 2 2", "GPU-d 3 3", "  none", "GPU-d 3 3"]


def test_a_binding_to_a_gpu_that_the_step_lacks_fails_it(gpus):
    status, files = run(gpus, "srun -n1 --gpu-bind=map_gpu:2 touch ran")
    assert (status, "names GPU 2" in files["out"], "ran" in files) == (FAILED, True, False)


def test_on_a_whole_host_tasks_that_pin_get_cores_of_their_own(job):
    job.ad["RequestCpus"], job.slot["TotalCpus"] = 2, b"2.0"
    found = lines(job, f'OMP_PROC_BIND=true srun -n2 sh -c "echo \\$OMP_PROC_BIND \\{CPUS}"', nodes=1)
    assert (len(set(found)), {line.split()[0] for line in found}) == (2, {"true"})


def test_on_a_shared_host_they_do_not_pin_and_that_is_said(job):
    job.ad["RequestCpus"], job.slot["TotalCpus"] = 2, b"64.0"
    script = f"""echo {CPUS}; export OMP_PLACES=cores
    srun -n2 sh -c "echo \\{CPUS}\\$OMP_PLACES" """
    every, warning, *found = lines(job, script, nodes=1)
    assert (found, "not pinned" in warning) == ([every] * 2, True)


@pytest.mark.parametrize(
    "whole, words, expected",
    [
        (True, ["prog"], ["0,4,1,5", "2,6"]),
        (False, ["prog"], []),
        (False, ["env", "OMP_PROC_BIND=spread", "prog"], ["0,4,1,5", "2,6,3,7"]),
    ],
)
def test_a_cores_hardware_threads_stay_together(monkeypatch, whole, words, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr(cores, "_core_of", lambda cpu: cpu % 4)
    node = type("Node", (), {"cores": 4, "has_whole_host": whole})
    assert cores.pinning(node, {"KMP_AFFINITY": "compact"}, words, [[0, 1], [2]]).cpus == expected


@pytest.mark.parametrize(
    "before, threads",
    {
        "": "1",
        "export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}": "1",
        "export OMP_NUM_THREADS=4": "4",
        "export OMP_NUM_THREADS=$((2 + 2))": "4",
        "export OMP_NUM_THREADS=3": "3",
        "false && export OMP_NUM_THREADS=3": "1",
    }.items(),
)
def test_the_script_has_threads_for_its_node_and_a_task_for_its_cores(job, before, threads):
    job.ad["RequestCpus"] = 4
    script = f"nproc; {before}\nsrun -r1 -N1 -n1 sh -c 'echo $OMP_NUM_THREADS $GOMAXPROCS $MKL_NUM_THREADS'"
    job.variables["MKL_NUM_THREADS"] = "4"  # as HTCondor sets it
    assert lines(job, script) == ["4", f"{threads} 1"]


def test_the_tasks_of_a_plain_srun_share_out_their_nodes_cores(job):
    job.ad["RequestCpus"] = 4
    show = "sh -c 'echo $OMP_NUM_THREADS $SLURM_CPUS_ON_NODE'"
    script = f"srun {show}; srun -n1 {show}; srun --exact {show}; srun -n2 --whole {show}"
    assert lines(job, script, nodes=1) == ["4 4", "1 4", "1 1", "2 4", "2 4"]


def test_tasks_on_every_node_have_the_jobs_variables_commands_umask_and_limits(job):
    show = "echo $(umask) $(ulimit -n) $(scontrol show hostnames) $SLURM_LAUNCH_NODE_IPADDR"
    script = f"umask 027; ulimit -Sn 300; srun sh -c '{show}'"
    assert lines(job, script) == ["0027 300 host0 host1 127.0.0.1"] * 2


def test_the_slots_of_one_host_are_one_node_with_one_temporary_folder_and_sbcast_reaches_each(job):
    job.slot["Machine"] = "host0"
    script = """echo $SLURM_NNODES $SLURM_TASKS_PER_NODE; echo staged > $TMPDIR/a; echo sent > file
    export own=$_CONDOR_SCRATCH_DIR/.condor_b; sbcast file $own
    srun -n2 sh -c 'echo $SLURM_NODEID $SLURM_LOCALID $(cat $TMPDIR/a $own)' | sort"""
    assert lines(job, script, merges_slots=True) == ["1 2", "0 0 staged sent", "0 1 staged sent"]


def test_a_task_on_another_node_starts_steps_of_its_own(job):
    inner = (
        'echo made > new; srun --overlap -N2 -n2 sh -c "cat new; touch from.\\$SLURMD_NODENAME"; ls from.*'
    )
    assert lines(job, f"srun -r1 -N1 -n1 sh -c '{inner}'") == ["made", "made", "from.host0", "from.host1"]


def test_a_step_gives_up_with_immediate_and_ends_its_slow_tasks_with_wait(job):
    script = f"""srun sh -c 'touch $0.up; until [ -e $0 ]; do sleep 0.1; done' {job.folder}/stop &
    until [ -e {job.folder}/stop.up ]; do sleep 0.1; done
    srun --immediate=0 true; echo $?; touch {job.folder}/stop; wait
    srun --wait=1 sh -c 'test $SLURM_PROCID = 0 || sleep 900'; echo $?"""
    said = lines(job, script)
    assert ("--immediate" in said[0], said[1], "--wait" in said[2], said[-1]) == (True, "1", True, "137")
