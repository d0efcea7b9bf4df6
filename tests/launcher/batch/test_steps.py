"""Reading srun and mpirun, and placing their ranks. The shapes are those that Slurm 24.11 gave."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.batch.mpirun_line import read_mpirun
from condor_dedicated.launcher.batch.placement import place
from condor_dedicated.launcher.batch.srun_line import read_srun
from condor_dedicated.launcher.batch.step_line import Allocation
from condor_dedicated.launcher.net.messages import PlaceStep
from condor_dedicated.launcher.shared.description import file_name, relocated
from condor_dedicated.launcher.shared.hostlist import compress_counts, compress_hosts, expand_hosts
from condor_dedicated.launcher.shared.slurm_options import SBATCH, SRUN, read_options

JOB = Allocation(["exec1", "exec2"], [2, 2], [2, 2], 1)
VARIABLES = {"SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS": "4", "SLURM_NTASKS_PER_NODE": "2"}


def read(line, allocation=JOB):
    name, *words = line.split()
    if name == "srun":
        return read_srun(words, VARIABLES, allocation)
    return read_mpirun(name, words, VARIABLES, allocation)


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
    assert place(read(f"{line} prog -n 9").shape, JOB.cores, [0, 0]) == counts


@pytest.mark.parametrize(
    "line, why",
    {
        "srun -n5 prog": "no room for 5 tasks",
        "srun -c2 prog": "no room for 4 tasks of 2 cores",
        "srun -N3 prog": "only 2 can be had",
        "srun -w exec3 prog": "not one of the job's hosts",
        "srun --pty bash": "does not work",
        "srun --nt=2 prog": "it may be --ntasks",
        "srun -n2": "no program",
        "mpirun --frobnicate prog": "cannot be followed",
        "mpirun a : b": "each program needs -n",
    }.items(),
)
def test_a_step_that_cannot_run_says_why(line, why):
    with pytest.raises(ValueError, match=why):
        place(read(line).shape, JOB.cores, [0, 0])


def test_srun_waits_for_cores_and_mpirun_takes_those_that_are_free():
    srun, mpirun = read("srun -N1 -n2 prog").shape, read("mpirun -n 2 prog").shape
    assert [place(srun, JOB.cores, busy) for busy in ([2, 0], [1, 1])] == [[0, 2], None]
    assert [place(mpirun, JOB.cores, busy) for busy in ([2, 0], [2, 2])] == [[0, 2], [2, 0]]


@given(st.data(), st.lists(st.integers(1, 8), min_size=1, max_size=5), st.booleans(), st.booleans())
def test_a_placement_has_every_rank_and_keeps_to_the_free_cores(data, cores, spreads, overcommits):
    ranks, cpus = data.draw(st.integers(1, 20)), data.draw(st.integers(1, 3))
    nodes = data.draw(st.integers(0, min(ranks, len(cores)))) * spreads
    busy = [data.draw(st.integers(0, total)) for total in cores]
    step = PlaceStep(ranks, nodes, cpus, [ranks] * len(cores), [], spreads, True, overcommits)
    room = sum(sorted((total // cpus for total in cores), reverse=True)[: nodes or None])
    fits = room >= ranks and sum(total >= cpus for total in cores) >= nodes
    if not fits and not overcommits:
        with pytest.raises(ValueError, match="no room"):
            place(step, cores, busy)
        return
    assert place(step, cores, [0] * len(cores))
    counts = place(step, cores, busy)
    if counts:
        assert (sum(counts), not nodes or sum(map(bool, counts)) == nodes) == (ranks, True)
        assert not fits or all(n * cpus + used <= total for n, used, total in zip(counts, busy, cores))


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
