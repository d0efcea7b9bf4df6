"""Reading srun and mpirun, and placing their ranks. The shapes are those that Slurm 24.11 gave."""

import re
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.batch import srun_table
from condor_dedicated.launcher.batch.allocation import Allocation, allocation_of
from condor_dedicated.launcher.batch.mpirun_line import read_mpirun
from condor_dedicated.launcher.batch.placement import Capacity, Occupancy
from condor_dedicated.launcher.batch.srun_line import read_srun
from condor_dedicated.launcher.batch.variables import of_allocation
from condor_dedicated.launcher.net.messages import ALL_GPUS, NodeAllocated, PlaceStep
from condor_dedicated.launcher.shared.description import BatchJob, file_name, relocated
from condor_dedicated.launcher.shared.gpu_binding import read_binding
from condor_dedicated.launcher.shared.hostlist import compress_counts, compress_hosts, expand_hosts
from condor_dedicated.launcher.shared.slurm_options import SBATCH, SRUN, read_options
from condor_dedicated.slurm import options as sbatch_table

JOB = Allocation(["exec1", "exec2"], [2, 2], [2, 2], 1, [[0], [1]], gpus=2)
VARIABLES = {"SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS": "4", "SLURM_NTASKS_PER_NODE": "2"}


def read(line, allocation=JOB, **variables):
    name, *words = line.split()
    if name == "srun":
        return read_srun(words, {**VARIABLES, **variables}, allocation)
    return read_mpirun(name, words, VARIABLES, allocation)


def shares(*lines, **variables):
    """What each of these steps gets of the two slots, if they run side by side. None where it waits."""
    occupancy = Occupancy([Capacity(2, 2, 2048)] * 2, JOB.slots)
    return [occupancy.take(read(f"{line} prog -n 9", **variables).shape) for line in lines]


def ranks(*lines):
    return [step and [share.ranks for share in step] for step in shares(*lines)]


def gpus(*lines, **variables):
    return [step and [share.gpus for share in step] for step in shares(*lines, **variables)]


@pytest.mark.parametrize(
    "line, counts",
    {
        "srun": [2, 2],
        "srun -n1": [1, 0],
        "srun -n 2": [1, 1],
        "srun --ntasks=3": [2, 1],
        "srun -N1": [2, 0],
        "srun --ntasks-per-node=1": [2, 2],
        "srun --ntasks-per-node=1 -N1": [1, 0],
        "srun -N1 -n1 -r1": [0, 1],
        "srun -n1 -w exec2": [0, 1],
        "srun -n2 -x exec1": [0, 2],
        "srun -n2 -c2": [1, 1],
        "srun -lO -n 11": [6, 5],
        "srun -n1 --whole --overlap=force --time=UNLIMITED --cluster=a --accel-bind=g": [1, 0],
        "srun -G1 -n2": [2, 0],
        "srun -G3 --gpus-per-task=1": [2, 1],
        "mpirun": [2, 2],
        "mpirun -np 2": [2, 0],
        "mpirun -np 2 --map-by node": [1, 1],
        "mpirun -np 6 --oversubscribe": [3, 3],
        "mpirun --map-by=ppr:1:node:PE=2": [1, 1],
        "mpiexec -ppn 1 -genv A=1": [1, 1],
        "mpiexec --host exec2.lab.test:2": [0, 2],
        "mpirun -n 1 a : -n 2": [2, 1],
    }.items(),
)
def test_a_step_gets_its_nodes(line, counts):
    assert ranks(line) == [counts]


@pytest.mark.parametrize(
    "line, why",
    {
        "srun -n5 prog": "no room for 5 tasks",
        "srun -c2 prog": "no room for 4 tasks of 2 cores",
        "srun -N3 prog": "only 2 can be had",
        "srun -w exec3 prog": "not one of the job's hosts",
        "srun --pty bash": "--pty cannot be honoured: only the shell of `alloc`",
        "srun --gres=gpu:3 prog": "no room for 4 tasks with 3 GPUs a node",
        "srun -N1 -n1 -G4 prog": "with 4 GPUs a node",
        "srun -G1 --gpus-per-task=2 prog": "--gpus=1 is too few for one task",
        "srun -G0 --ntasks-per-gpu=2 prog": "--gpus=0 is too few for one task",
        "srun --mem=3G prog": "with 3072 MiB a node",
        "srun --gpu-bind=near prog": "--gpu-bind takes",
        "srun --jobid=9 prog": "runs in the job that calls it",
        "srun -t soon prog": "--time needs MINUTES",
        "srun --nt=2 prog": "it may be --ntasks",
        "srun -n2": "no program",
        "mpirun --frobnicate prog": "cannot be followed",
        "mpirun a : b": "each program needs -n",
    }.items(),
)
def test_a_step_that_cannot_run_says_why(line, why):
    with pytest.raises(ValueError, match=why):
        Occupancy([Capacity(2, 2, 2048)] * 2, JOB.slots).take(read(line).shape)


def test_srun_waits_for_cores_and_mpirun_takes_those_that_are_free():
    pair = "srun --gres=none -N1 -n2"
    assert ranks(pair, pair, pair, "mpirun -n 2") == [[2, 0], [0, 2], None, [2, 0]]
    assert ranks(pair, "mpirun -n 2")[1] == [0, 2]
    assert ranks("srun --gres=none -n2", pair, f"{pair} --overlap") == [[1, 1], None, [2, 0]]
    assert ranks("srun --gres=none -n2 --whole", "srun --gres=none -n1") == [[1, 1], None]


def test_steps_side_by_side_get_gpus_of_their_own_and_wait_for_them():
    for one in (
        "--gres=gpu:1",
        "-G1",
        "--gpus-per-task=1",
        "--gpus-per-node=a100:1",
        "--tres-per-task=gres/gpu:1",
    ):
        assert gpus(*[f"srun -n1 {one}"] * 4) == [[[0], []], [[1], []], [[], [0]], [[], [1]]]
    assert gpus(*["srun -n1 -G2"] * 3) == [[[0, 1], []], [[], [0, 1]], None]
    assert gpus("srun -n2 -G3") == [[[0, 1], [0]]]


def test_a_step_that_names_no_gpus_has_all_of_its_nodes_and_mpirun_holds_none():
    every = [[0, 1], [0, 1]]
    assert gpus("mpirun -n 2 --map-by node", "srun -n2", "srun -n1 -G1") == [every, every, None]
    assert gpus("srun -n2 --overlap", "srun -n2 --gres=none", "srun -n2") == [every, [[], []], every]
    assert gpus("srun -N1 -n1", "srun -n1 --gres=gpu:1", SLURM_GPUS="4") == [[[0, 1], []], [[], [0]]]


def test_steps_wait_for_the_memory_that_they_name():
    step = "srun --gres=none -n1 -w exec1"
    assert ranks(f"{step} --mem=1500", f"{step} --mem-per-cpu=1G", f"{step} --mem=500") == [
        [1, 0],
        None,
        [1, 0],
    ]


@pytest.mark.parametrize(
    "binding, by_task",
    {
        "none": [[0, 1, 2, 3]] * 3,
        "verbose,single:2": [[0], [0], [1]],
        "per_task:2": [[0, 1], [2, 3], [0, 1]],
        "map_gpu:3*2,0": [[3], [3], [0]],
        "mask_gpu:0xa,1": [[1, 3], [0], [1, 3]],
    }.items(),
)
def test_gpus_are_bound_to_tasks(binding, by_task):
    assert [read_binding(binding)(task, 4) for task in range(3)] == by_task


@given(st.data(), st.lists(st.integers(1, 8), min_size=1, max_size=5), st.integers(0, 3))
def test_steps_that_wait_never_hold_the_same_core_or_gpu(data, cores, devices):
    slots, cut = range(len(cores)), data.draw(st.integers(1, len(cores)))
    nodes = [list(slots[:cut]), *([slot] for slot in slots[cut:])]
    occupancy, held = Occupancy([Capacity(count, devices, 0) for count in cores], nodes), []
    for _ in range(4):
        tasks, cpus = data.draw(st.integers(1, 9)), data.draw(st.integers(1, 3))
        spread = data.draw(st.integers(0, min(tasks, len(nodes))))
        step = PlaceStep(tasks, spread, cpus, [tasks] * len(nodes), [], bool(spread), True, False)
        step = step._replace(holds_gpus=True, gpus_per_node=data.draw(st.integers(ALL_GPUS, devices)))
        rooms = sorted((sum(cores[slot] // cpus for slot in node) for node in nodes), reverse=True)
        if sum(rooms[: spread or None]) < tasks or sum(map(bool, rooms)) < spread:
            with pytest.raises(ValueError, match="no room"):
                occupancy.take(step)
        elif given := occupancy.take(step):
            assert (sum(it.ranks for it in given), sum(len(it.cores) for it in given)) == (
                tasks,
                tasks * cpus,
            )
            assert not spread or sum(any(given[slot].ranks for slot in node) for node in nodes) == spread
            held.append((step, given))
        else:
            assert held
    for slot in slots:
        for kind in ("cores", "gpus"):
            indexes = [index for _, given in held for index in getattr(given[slot], kind)]
            assert len(indexes) == len(set(indexes))
    for step, given in held:
        occupancy.give_back(step, given)
    assert occupancy.take(PlaceStep(sum(cores), 0, 1, [99] * len(nodes), [], False, True, False, True, True))


def test_input_variables_count_below_the_line():
    variables = {"SRUN_OUTPUT": "a", "SLURM_TIMELIMIT": "2", "SLURM_OVERCOMMIT": "0", "SLURM_LABELIO": ""}
    line = read("srun prog", **variables, SLURM_EXPORT_ENV="B=old", A="1", B="new")
    assert (line.output, line.time, line.shape.overcommits, line.label) == ("a", 120, False, True)
    assert ("A" in line.variables, line.variables["B"]) == (False, "new")
    line = read("srun -o b prog", **variables, SLURM_EXPORT_ENV="NONE", SRUN_EXPORT_ENV="ALL", A="1")
    assert (line.output, line.variables["A"]) == ("b", "1")
    assert read("srun prog", SLURM_MEM_BIND="local").warnings[0].startswith("--mem-bind ignored")


@pytest.mark.parametrize("syntax, table", [(SBATCH, sbatch_table), (SRUN, srun_table)])
def test_each_option_is_honoured_or_warned_of_or_refused(syntax, table):
    rows = re.findall(r"([\w-]+)([=?.]?)\w?", syntax)
    options = {read_options([f"--{name}", "x"], syntax)[0][0][0] for name, _ in rows}
    assert sorted(options) == sorted(" ".join([table.HONOURED, *table.IGNORED, *table.REFUSED]).split())


def allocated(monkeypatch, hosts, resolving, merges):
    def resolve(name, _):
        if not re.fullmatch(resolving, name):
            raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    names = [
        [f"192-0-2-{n}", f"exec{n}", f"192-0-2-{n}.nodns", f"exec{n}.lab", f"192.0.2.{n}"] for n in hosts
    ]
    slots = [NodeAllocated(own, 2, 0, 0, [], True, "") for own in names]
    return allocation_of(slots, BatchJob(*[""] * 6, merges_slots=merges))


@pytest.mark.parametrize(
    "resolving, listed",
    {
        ".*": "192-0-2-[1-2]",
        "exec.*": "exec[1-2]",
        "exec1|exec..lab": "exec1.lab,exec2.lab",
        r"192\..*": "192.0.2.[1-2]",
    }.items(),
)
def test_the_node_list_has_names_that_resolve_and_srun_takes_any_name(monkeypatch, resolving, listed):
    allocation = allocated(monkeypatch, [1, 2], resolving, True)
    assert of_allocation(allocation, 0)["SLURM_JOB_NODELIST"] == listed
    for name in ("exec2", "EXEC2.lab", "192-0-2-2", "192.0.2.2"):
        assert read(f"srun -n1 -w {name} prog", allocation).shape.needs == [1]


@pytest.mark.parametrize("merges, nodes, node", [(True, "2", "0"), (False, "3", "2")])
def test_the_node_list_names_a_shared_host_once(monkeypatch, merges, nodes, node):
    variables = of_allocation(allocated(monkeypatch, [1, 2, 1], "exec.*", merges), 2)
    names = ("JOB_NODELIST", "TASKS_PER_NODE", "JOB_NUM_NODES", "NODEID")
    assert [variables[f"SLURM_{name}"] for name in names] == ["exec[1-2]", "4,2", nodes, node]


@given(st.lists(st.from_regex(r"[ab]{1,2}-?[0-9]{0,3}x?", fullmatch=True), max_size=12))
def test_a_list_of_hosts_keeps_its_names_and_their_order(hosts):
    assert expand_hosts(compress_hosts(hosts)) == hosts


def test_lists_are_in_slurms_notation():
    assert compress_hosts(["n08", "n09", "n10", "n12", "gpu1"]) == "n[08-10,12],gpu1"
    assert (expand_hosts("r[1-2]n[1,3]"), compress_counts([2, 2, 1])) == (
        ["r1n1", "r1n3", "r2n1", "r2n3"],
        "2(x2),1",
    )
    with pytest.raises(ValueError, match="over 100000 hosts"):
        expand_hosts("a[1-999]b[1-999999999]")


@given(st.lists(st.text("-=nNlK2 x:", max_size=6), max_size=5), st.sampled_from([SBATCH, SRUN]))
def test_any_words_are_options_or_are_refused(words, table):
    try:
        given, rest = read_options(words, table)
    except ValueError as error:
        assert "option" in str(error) or "value" in str(error)
    else:
        assert rest == words[len(words) - len(rest) :] and all(name in table for name, _ in given)


def test_filename_patterns():
    task = {"SLURM_JOB_ID": "128", "SLURM_STEP_ID": "0", "SLURM_PROCID": "1", "SLURM_JOB_NAME": "a%j"}
    assert file_name("%J %4j %2t %A %x %% %q", task) == "128.0 0128 01 128 a%j % %q"
    assert file_name(r"\%j", task) == "%j"


def test_only_whole_folder_names_are_relocated():
    text = "cd /a/b; /a/b/c /a/bc /x/a/b -I/a/b $D/a/b ${D}/a/b:/a/b"
    assert relocated(text, {"/a/b": "/n"}) == "cd /n; /n/c /a/bc /x/a/b -I/n $D/a/b ${D}/a/b:/n"
