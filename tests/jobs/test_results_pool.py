"""Results, limits and worlds on both releases: partitionable slots, default timers, a space in EXECUTE."""

import shutil
from pathlib import Path

import pytest

from condor_dedicated.launcher.run.local_node import GRACE
from tests.contracts import conforming
from tests.lab.host import wait_for
from tests.lab.image import SUITES
from tests.lab.pool import DEDICATED, Pool
from tests.launcher.mpis import DEBIAN, build, greeting
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
DATA = Path(__file__).parents[1] / "data/sent"
# One shape for every job, so that each gets the claims of the one before. A host has room for one such node.
SHAPE = ("-N", "2", "-c", "3", "--ranks-per-node", "2")


@pytest.fixture(
    scope="module", params=[pytest.param(s, marks=pytest.mark.xdist_group(f"results-{s}")) for s in SUITES]
)
def pool(request):
    with Pool(suite=request.param, default_timers=True) as pool:
        pool.each(lambda host: host.run("install -d -o condor -g condor '/srv/a b'"), pool.execs)
        pool.configure(exec=f"{DEDICATED}EXECUTE = /srv/a b\n").start()
        build(pool, *DEBIAN)
        yield pool


@pytest.fixture
def workdir(pool):
    return WorkDir(pool)


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_text().strip()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_the_files_of_every_node_come_back_at_the_time_limit(workdir):
    workdir.script("""test -d "$HOME" && mkdir -p a/b || exit; echo $_CONDOR_PROCNO | tee top > a/node
        trap 'echo signal > a/b/$PMI_RANK' USR1; while :; do sleep 0.2; done""")
    done = workdir.run(
        *SHAPE, "--mpi", "mpich", "-t", "0:15", "--signal", "USR1@6", "--output-dir", "x/y", "./prog"
    )
    assert (done.returncode, done.stdout, workdir.files()) == (124, "", ["prog", "x"]), done.stderr
    signals = {f"a/b/{rank}": "signal" for rank in range(4)}
    assert tree(workdir.path / "x/y") == {
        "top": "0",
        "top.node1": "1",
        "a/node": "0",
        "a/node.node1": "1",
        **signals,
    }
    assert "different content to a/node" in done.stderr


def test_ctrl_c_brings_the_files_back(workdir):
    run = workdir.start(
        *SHAPE, "--mpi", "none", "sh", "-c", "mkdir -p a; touch $RANK a/$RANK; echo up; sleep 900"
    )
    run.until("out", "up\n" * 4)
    run.signal("INT")
    assert run.wait() == 130
    assert sorted(tree(workdir.path)) == [*"0123", *(f"a/{rank}" for rank in range(4))]
    assert (workdir.queue(), "will wait" in run.text("err")) == ([], False)
    assert float(workdir.sh("condor_history -limit 1 -af ChirpMpiPeakRankMemoryMb")) > 0


def test_mpiexec_runs_once_and_a_scripts_program_shows_its_mpi(workdir):
    workdir.script("exec ./mpich")
    done = workdir.run(*SHAPE, "-i", "../mpich", "mpiexec", "-n", "3", "./prog")
    assert (done.returncode, done.stdout) == (0, greeting(3)), done.stderr


@pytest.mark.parametrize(("program", "mpi"), [("openmpi", "mpich"), ("mpich", "none")])
def test_a_hidden_program_under_the_wrong_mpi_fails(workdir, program, mpi):
    done = workdir.run(*SHAPE, "--mpi", mpi, "-i", f"../{program}", "sh", "-c", f"./{program} || true")
    assert (done.returncode, f"give --mpi {program}" in done.stderr) == (125, True), done.stderr


def test_a_rank_that_leaves_before_mpi_finalize_ends_an_mpich_job(workdir):
    done = workdir.run(*SHAPE, "../mpich", "quit", "0")
    assert (done.returncode != 0, done.stdout) == (True, greeting(4)), done.stderr
    assert "before MPI_Finalize" in done.stderr


def test_shared_fs_fails_where_the_folder_is_not_shared(workdir):
    done = workdir.run(*SHAPE, "--shared-fs", "--mpi", "none", "true")
    assert (done.returncode, "does not share" in done.stderr) == (125, True), done.stderr


def submit(workdir, name, *lines):
    """One of the submit files, in the shape of the other jobs. Returns its log once it has ended."""
    shutil.copy(DATA / "submit-files" / name, workdir.path)
    appended = " ".join(f"-append '{line}'" for line in ("request_cpus = 1", *lines))
    workdir.sh(
        f"condor-dedicated wrappers .; cp ../openmpi prog; touch p.py; condor_submit {appended} {name}"
    )
    wait_for(lambda: not workdir.queue(), "the job to end", 400)
    return (workdir.path / "job.log").read_text()


def test_one_output_file_for_all_nodes_is_kept(workdir):
    log = submit(workdir, "one-output-file.sub", "machine_count = 2")
    assert (workdir.path / "job.out").read_text() == greeting(2), log


BURN = """\
import os, time
held = b"x" * (40 << 20)
while time.process_time() < 0.6:
    pass
os.makedirs("made", exist_ok=True)
open(f"made/{os.getpid()}.{os.uname().nodename}", "w").close()
os.write(1, b"up\\n")
time.sleep(900)
"""


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_detached_job_is_followed_cancelled_and_accounted_for(pool, workdir, mpi):
    workdir.write("burn.py", BURN)
    job = workdir.run(*SHAPE, "--mpi", mpi, "--detach", "-i", "burn.py", "python3", "burn.py").stdout.strip()
    elsewhere = WorkDir(pool)
    attach = elsewhere.start(job, command="attach")
    attach.until("out", "up\n" * 4)
    attach.signal("INT")
    bobs = pool.submit.attempt(f"condor-dedicated cancel --timeout 90 {job}", "bob")
    assert (attach.wait(), bobs.returncode, workdir.queue()) == (130, 1, [job]), bobs.stderr

    assert (elsewhere.run(job, command="cancel").returncode, workdir.queue()) == (0, [])
    assert (len(tree(workdir.path / "made")), elsewhere.files()) == (4, [])
    again = elsewhere.run(job, command="attach")
    ranks_said = again.stdout.partition("-----")[0]  # Open MPI 6 may go on to complain of its daemons' end
    assert (again.returncode, ranks_said) == (130, "up\n" * 4), again.stderr

    row = conforming("history", elsewhere.run("--format=json", command="history").stdout)["jobs"][-1]
    assert (row["id"], row["state"], row["command"], row["nodes"]) == (job, "cancelled", "python3 burn.py", 2)
    spun = 2 * GRACE if mpi == "mpich" else 0  # each node's Hydra proxy may spin until it is killed
    assert 2.4 <= row["cpu_seconds"] < 4.8 + spun
    assert 40 <= row["peak_memory_mb"] < 80
