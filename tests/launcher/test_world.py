"""Ranks are one job in the right places, or the launch fails. With fake starters and stand-ins for MPIs."""

import os
import sys

import pytest

from condor_dedicated.launcher.mpi.mpich import Mpich
from condor_dedicated.launcher.mpi.openmpi import OpenMpi
from condor_dedicated.launcher.node.failure import Failure
from condor_dedicated.launcher.node.options import parse
from condor_dedicated.launcher.node.output import NodeOutput
from condor_dedicated.launcher.shared.interface import FAILED

pytestmark = pytest.mark.unix
# MPICH 1 as its ch_p4 device starts, refusing all that the real one would.
P4 = f"""#!{sys.executable}
import os, subprocess, sys
words = sys.argv[1:]
if words[2:3] == ["-p4amslave"]:
    assert words == ["127.0.0.1", "4000", "-p4amslave", "-p4yourname", "127.0.0.1"], words
    sys.exit(print("slave on", os.environ["_CONDOR_PROCNO"]))
assert words[:2] == ["a b", "-p4pg"], words
(master, count, _), *others = (line.split() for line in open(words[2]))
assert count == "0" and all(count == "1" for _, count, _ in others)
for host, _, program in others:
    slave = [program, master, "4000", "\\\\-p4amslave", "-p4yourname", host]
    subprocess.run([os.environ["P4_RSHCOMMAND"], host, "-l", "nobody", "-n", *slave], check=True)
"""


def test_ranks_on_the_wrong_node_fail_the_job_though_their_sum_is_right(job):
    assert job.run("--mpi=mpich", "--mpiexec-option=--crowd", "true") == FAILED
    assert "started more ranks on node 0 (host0) than its 1" in job.chirp.events[0]


@pytest.mark.parametrize(
    ("mpi", "script", "right"),
    [
        ("openmpi", "echo cmd=init >&$PMI_FD", "mpich"),
        ("none", "echo cmd=init >&$PMI_FD; sleep 900", "mpich"),
        ("mpich", "echo '(out of a total of 1)' > $OMPI_MCA_mpi_show_mca_params_file", "openmpi"),
    ],
)
def test_a_rank_that_starts_another_mpi_fails_the_job(job, mpi, script, right):
    assert job.run(f"--mpi={mpi}", "sh", "-c", script) == FAILED
    assert job.chirp.events[0].endswith(f"was started with --mpi {mpi}; give --mpi {right}")


def test_several_procs_fail_at_once(job):
    job.ad["TotalSubmitProcs"] = 2
    assert job.run("true", absent=[1]) == FAILED
    assert "queues several procs" in job.chirp.events[0]


def test_mpiexec_in_the_command_runs_once_across_the_nodes(job):
    assert job.run("mpiexec.mpich", "-n", "3", "sh", "-c", "echo $_CONDOR_PROCNO > $PMI_RANK") == 0
    assert job.results() == {"0": "0", "1": "0", "2": "1"}


def test_the_options_of_such_an_mpiexec():
    options = parse(
        [
            "/opt/m/bin/mpirun",
            "--oversubscribe",
            "-ppn",
            "2",
            "--mca",
            "a",
            "b",
            "-x",
            "A",
            "prog",
            "-n",
            "5",
        ],
        {},
    )
    assert (options.command, options.prefix) == (["prog", "-n", "5"], "/opt/m/bin")
    assert (options.ranks_per_node, options.mpiexec_option) == (2, ["--mca", "a", "b", "-x", "A"])
    assert parse(["./mpirun", "-H", "x"], {}).command == ["./mpirun", "-H", "x"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("-n x prog", "needs a number"),
        ("-H a prog", "cannot follow -H"),
        ("-n 2", "no program"),
        ("a : b", "several"),
    ],
)
def test_an_mpiexec_that_cannot_be_followed_is_refused(line, complaint):
    with pytest.raises(Failure, match=complaint):
        parse(["mpiexec", *line.split()], {})


@pytest.mark.parametrize("here", [0, 1])
def test_without_an_mpi_ranks_get_pytorchs_variables_and_all_output_reaches_node_0(job, capfd, here):
    job.ad["RequestCpus"], job.variables["HOME"] = 2, "/nonexistent"
    script = "echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR ${HOME##*/} >&2; [ $RANK != 3 ] || seq 300000"
    assert job.run("--mpi=none", "sh", "-c", script, here=here) == 0
    out, err = (job.text("_condor_stdout"), job.text("_condor_stderr")) if here else capfd.readouterr()
    assert sorted(err.splitlines()) == [f"{rank} {rank % 2} 4 127.0.0.1 node{rank // 2}" for rank in range(4)]
    assert out.split() == [str(number + 1) for number in range(300000)]


def test_without_an_mpi_a_failed_rank_ends_the_others(job):
    assert job.run("--mpi=none", "sh", "-c", "[ $RANK = 1 ] && exit 4; sleep 900") == 4


def test_mpich_1_starts_its_own_ranks(job, capfd):
    job.ad["RequestCpus"], job.inputs = 2, {"p4": P4}
    assert job.run("--mpi=mpich1", "p4", "a b") == 0
    assert capfd.readouterr().out.splitlines() == ["slave on 0", "slave on 1", "slave on 1"]


@pytest.mark.parametrize(
    ("mark", "option"), [("bin/hydra_bstrap_proxy", "-machinefile"), ("lib/libmpi.so.0", "-f")]
)
def test_mpichs_descendants_are_known_by_their_files(job, capfd, mark, option):
    (job.prefix / "lib").mkdir()
    (job.prefix / mark).touch(0o755)
    assert job.run("--mpi=mpich", "--verbose", "sh", "-c", "echo $I_MPI_PIN$MVP_ENABLE_AFFINITY") == 0
    out, err = capfd.readouterr()
    assert (out, job.text("_condor_stdout", 1), f" {option} " in err) == ("0\n", "0\n", True)


def test_misleading_messages_of_the_mpis_are_left_out_and_nothing_else(tmp_path):
    rule = b"=" * 83 + b"\n"
    banner = [b"\n" + rule[:50], rule[50:], b"=   BAD TERMINATION OF\n", b"=   PID 9\n", rule[:50], rule[50:]]
    pieces = [b"a\n", *banner, b"b\n", rule, b"c\n", rule]
    output, stream = NodeOutput(), os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT)
    output.noise = (*Mpich.noise, *OpenMpi.noise)
    for piece in (b"[h:01] plm:ssh: Warning: setpgid(7,7) failed in parent\n", *pieces):
        output.write(stream, piece)
    output.flush()
    os.close(stream)
    assert (tmp_path / "out").read_bytes() == b"a\nb\n" + rule + b"c\n" + rule
