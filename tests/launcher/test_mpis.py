"""Every MPI gives the right size and sum across hosts and within one, on both kinds of slot."""

import pytest

from tests.launcher.jobs import PARTITIONABLE, WAIT_FOR_ALL, Job, running_pool
from tests.launcher.mpis import DEBIAN, HAS_CONDA, extras, from_conda, greeting, needs_conda

pytestmark = pytest.mark.pool
CURRENT = (*DEBIAN, "lam")
OLDER = ("openmpi4", "mpich3")
SCRIPTS = {"openmpi": "openmpiscript", "mpich": "mp2script", "lam": "lamscript", "mpich3": "mp1script"}
PYTHON_36 = "environment = CONDOR_MPIRUN_PYTHON=/opt/python36/bin/python3"
SHOW = "show _CONDOR_PROCNO _CONDOR_SCRATCH_DIR OMP_NUM_THREADS"
# As Docker leaves it: a bridge with one address on every host.
BRIDGE = "ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up"


def check(job, mpi, nodes, ranks_per_node):
    job.succeed()
    assert job.text("out.0") == greeting(nodes * ranks_per_node), job.story()
    ranks = job.ranks()
    assert [int(rank["_CONDOR_PROCNO"]) for rank in ranks] == sorted(list(range(nodes)) * ranks_per_node)
    assert len({(rank["host"], rank["folder"]) for rank in ranks}) == nodes
    for rank in ranks:
        assert rank["folder"] == rank["_CONDOR_SCRATCH_DIR"]
        assert rank["OMP_NUM_THREADS"] == "1"
        # Never another node's ranks. MPICH 5 finds none even under its own mpiexec, and LAM cannot ask.
        neighbours = int(rank["neighbours"])
        assert neighbours == ranks_per_node if "openmpi" in mpi else neighbours <= ranks_per_node
    return {rank["host"] for rank in ranks}


def pool_of_all(**arguments):
    binds = from_conda(*OLDER, "python36") if HAS_CONDA else {}
    return running_pool([*CURRENT, *(OLDER if binds else ())], layers=extras(), binds=binds, **arguments)


@pytest.fixture(params=[*CURRENT, *OLDER])
def mpi(request):
    if request.param in OLDER:
        needs_conda()
    return request.param


@pytest.mark.xdist_group("launcher-mpis")
class TestStaticSlots:
    @pytest.fixture(scope="class")
    @classmethod
    def pool(cls):
        with pool_of_all() as pool:
            pool.each(lambda host: host.run(BRIDGE), pool.execs)
            yield pool

    def test_an_old_submit_file_runs_across_and_within_hosts(self, pool, mpi):
        """Five nodes on two hosts of four slots must do both."""
        extra = PYTHON_36 if mpi in OLDER else ""
        job = Job(pool, f"{mpi} {SHOW}", [mpi], 5, extra, launcher=SCRIPTS.get(mpi))
        assert len(check(job, mpi, nodes=5, ranks_per_node=1)) == 2

    def test_mpi4py_script_without_mode_or_interpreter_line(self, pool):
        script = "from mpi4py import MPI\nc = MPI.COMM_WORLD\nt = c.allreduce(c.rank + 1)\n"
        script += "c.rank or print('size', c.size, 'sum', t)\n"
        job = Job(pool, "sum.py", files={"sum.py": script}, launcher="mp2script").succeed()
        assert job.text("out.0") == greeting(2)

    def test_lam_gives_the_exit_code_and_input(self, pool):
        files = {"input.txt": "for rank 0\n"}
        job = Job(pool, "lam stdin", ["lam"], extra=f"{WAIT_FOR_ALL}\ninput = input.txt", files=files)
        quitter = Job(pool, "lam quit 7", ["lam"])
        assert (job.succeed().text("stdin.0"), job.text("stdin.1")) == ("for rank 0\n", "")
        assert quitter.wait() == 7

    def test_python_36_passes_any_bytes(self, pool):
        needs_conda()
        job = Job(pool, ["mpich3", "arguments", "é\n", "\udcff"], ["mpich3"], extra=PYTHON_36).succeed()
        assert job.path("arguments.1").read_bytes() == b"\xc3\xa9\n\0\xff\0"

    def test_being_told_where_the_mpi_is(self, pool):
        needs_conda()
        files = {
            "setup.sh": "echo loading\nPATH=/opt/openmpi4/bin:$PATH\n",
            "which.sh": '#!/bin/sh\n[ -n "$OMPI_MCA_orte_hnp_uri" ] && exec ./openmpi4\n',
        }
        ways = [
            ("--mpi openmpi", "environment = OPENMPI_INSTALL_PATH=/opt/openmpi4"),
            ("--mpi openmpi", "environment = _CONDOR_OPENMPI_INSTALL_PATH=/opt/openmpi4"),  # as configuration
            ("--prefix /opt/openmpi4", ""),
            ("--setup setup.sh", ""),
        ]
        jobs = [Job(pool, f"{options} which.sh", ["openmpi4"], 2, extra, files) for options, extra in ways]
        assert [job.succeed().text("out.0") for job in jobs] == [greeting(2)] * len(ways)


@pytest.mark.xdist_group("launcher-mpis")
class TestPartitionableSlots:
    @pytest.fixture(scope="class")
    @classmethod
    def pool(cls):
        with pool_of_all(slots=PARTITIONABLE) as pool:
            yield pool

    def test_one_rank_for_each_core(self, pool, mpi):
        job = Job(pool, f"./{mpi} {SHOW}", [mpi], 3, f"{WAIT_FOR_ALL}\nrequest_cpus = 2")
        assert len(check(job, mpi, nodes=3, ranks_per_node=2)) == 2


@pytest.mark.xdist_group("launcher-large")
def test_32_nodes_on_8_hosts():
    with running_pool(["openmpi"], nodes=8) as pool:
        job = Job(pool, f"openmpi {SHOW}", ["openmpi"], 32)
        assert len(check(job, "openmpi", nodes=32, ranks_per_node=1)) == 8
