"""Real ranks of Intel MPI under Wine, on two hosts of a real pool that have no MPI installed."""

import re

import pytest

from condor_dedicated.launcher.shared.interface import FAILED, TIME_LIMIT
from tests.lab.wine_pool import wine_pool
from tests.support.workdir import WorkDir
from tests.windows import intel_runtime

pytestmark = [pytest.mark.wine, pytest.mark.pool, pytest.mark.xdist_group("windows-intel")]
RUN = ("--platform=windows", "--dll-path=/home/intel/bin")
TWO_HOSTS = ("-N2", "--one-per-host")


@pytest.fixture(scope="module")
def pool():
    with wine_pool({}) as pool:
        pool.submit.run("mkdir /home/intel")
        intel_runtime.copy_to(pool.submit.path("/home/intel"))
        yield pool


@pytest.fixture
def desk(pool):
    desk = WorkDir(pool)
    desk.sh("cp /home/intel/programs/* .")
    yield desk
    for host in pool.execs:
        lines = host.run("ps -e -ww -o stat=,args=").splitlines()
        assert not [line for line in lines if line[0] != "Z" and re.search(r"(prog|IMB-MPI1)\.exe", line)]


def test_intel_mpis_benchmark_runs_an_allreduce_of_four_ranks(desk):
    benchmark = ("IMB-MPI1.exe", "Allreduce", "-npmin", "4", "-msglog", "2:4", "-iter", "5")
    done = desk.run(*RUN, "--mpi=intelmpi", *TWO_HOSTS, "-c2", "--ports=50000-50100", *benchmark)
    assert (done.returncode, "unanswered" in done.stderr) == (0, False), done.stderr
    assert "#processes = 4" in done.stdout
    assert re.findall(r"(?m)^ +(\d+) +5 ", done.stdout) == ["0", "4", "8", "16"], done.stdout


def test_intel_ranks_get_the_right_sum_each_in_its_own_slot_and_their_results_come_back(desk):
    done = desk.run(*RUN, "-N4", "prog.exe", before="printf hello |")
    assert done.returncode == 0, done.stderr
    lines = sorted(line.rstrip().partition(" in ") for line in done.stdout.splitlines())
    inputs = ["hello", "", "", ""]
    assert [said for said, _, _ in lines] == [f"rank {n} of 4: sum 6, 42, [{inputs[n]}]" for n in range(4)]
    assert len({folder for _, _, folder in lines}) == 4
    assert desk.sh("ls results").split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["prog.exe", "fails"], 17, "rank 1 on node 1"),
        (["prog.exe", "aborts"], 23, "rank 1 on node 1"),
        (["prog.exe", "leaves"], 1, "MPI_Finalize"),
        (["prog.exe", "never-joins"], 1, "rank 1 on node 1"),
        (["--time=0:20", "prog.exe", "hangs"], TIME_LIMIT, "the time limit of 20 s"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_an_intel_job_that_goes_wrong_gives_the_documented_code(desk, words, status, message):
    done = desk.run(*RUN, *TWO_HOSTS, *words)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


@pytest.mark.parametrize(
    ("missing", "message"), [("helper", "a DLL that it needs"), ("impi", "impi.dll and")]
)
def test_an_intel_job_that_lacks_a_dll_says_so(desk, missing, message):
    desk.sh("rm helper.dll" if missing == "helper" else ":")
    done = desk.run(*RUN[: 1 if missing == "impi" else 2], *TWO_HOSTS, "prog.exe")
    assert (done.returncode, message in done.stderr) == (FAILED, True), done.stderr
    assert f"cannot find {missing}.dll, which prog.exe needs" in done.stderr


def test_without_intel_or_any_mpi_each_rank_has_its_number(desk):
    desk.write("rank.py", "import os; print(os.environ['RANK'], os.environ['WORLD_SIZE'])")
    done = desk.run("--platform=windows", "--mpi=none", *TWO_HOSTS, "rank.py")
    assert (done.returncode, sorted(done.stdout.splitlines())) == (0, ["0 2", "1 2"]), done.stderr
