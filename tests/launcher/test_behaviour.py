"""What a program gets from the launcher, where each slot has its own user, GPU and process ids."""

import hashlib
import json
import re
from pathlib import Path

import pytest

from tests.launcher.jobs import WAIT_FOR_ALL, Job, running_pool
from tests.launcher.mpis import DEBIAN, greeting

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("launcher-behaviour")]
DATA = Path(__file__).parents[1] / "data/sent/submit-files"
SLOTS = """\
MACHINE_RESOURCE_INVENTORY_GPUs =
MACHINE_RESOURCE_GPUs = CUDA0, CUDA1
ENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES
SLOT_TYPE_1 = cpus=2, gpus=1
SLOT_TYPE_1_PARTITIONABLE = False
NUM_SLOTS_TYPE_1 = 2
SLOT1_USER = alice
SLOT2_USER = bob
USE_PID_NAMESPACES = True
"""
AWKWARD = [
    "two words",
    "",
    "'\"\\",
    "$HOME `id` *",
    "a\nb",
    ":",
    "--help",
    "-n",
    "é",
    "\udcff",
    "x" * 100_000,
]
either = pytest.mark.parametrize("mpi", DEBIAN)


@pytest.fixture(scope="module")
def pool():
    with running_pool(DEBIAN, slots=SLOTS) as pool:
        yield pool


@either
def test_ranks_have_their_own_nodes_sandbox_environment_and_gpu(pool, mpi):
    names = "MINE CUDA_VISIBLE_DEVICES _CONDOR_SCRATCH_DIR TMPDIR OMP_NUM_THREADS MKL_NUM_THREADS SLURM_JOBID"
    extra = 'request_cpus = 2\nrequest_gpus = 1\nenvironment = "MINE=$(Node) MKL_NUM_THREADS=7"'
    job = Job(pool, f"{mpi} show {names}", [mpi], 4, f"{WAIT_FOR_ALL}\n{extra}").succeed()
    assert job.text("out.0") == greeting(8)
    ranks = job.ranks()
    assert [rank["MINE"] for rank in ranks] == list("00112233")
    assert len({(rank["MINE"], rank["CUDA_VISIBLE_DEVICES"]) for rank in ranks}) == 4
    assert len({(rank["host"], rank["CUDA_VISIBLE_DEVICES"]) for rank in ranks}) == 4
    for rank in ranks:
        assert rank["folder"] == rank["_CONDOR_SCRATCH_DIR"]
        assert ".condor_mpirun" not in rank["TMPDIR"]
        assert (rank["OMP_NUM_THREADS"], rank["MKL_NUM_THREADS"], rank["SLURM_JOBID"]) == ("1", "7", "")
    assert {path.name for path in job.path("").iterdir() if not re.match("rank|out|err", path.name)} == {
        "job.sub",
        "job.log",
    }


@pytest.mark.parametrize(
    ("option", "size", "threads"), [("--threads-per-rank 2", 2, "2"), ("--ranks-per-node 3", 6, "1")]
)
def test_ranks_and_threads_can_be_set(pool, option, size, threads):
    extra = f"{WAIT_FOR_ALL}\nrequest_cpus = 2"
    job = Job(pool, f"{option} mpich show OMP_NUM_THREADS", ["mpich"], extra=extra).succeed()
    assert [rank["OMP_NUM_THREADS"] for rank in job.ranks()] == [threads] * size


@either
def test_arguments_arrive_byte_for_byte(pool, mpi):
    job = Job(pool, ["--", mpi, "arguments", *AWKWARD], [mpi]).succeed()
    wanted = b"".join(word.encode("utf-8", "surrogateescape") + b"\0" for word in AWKWARD)
    assert job.path("arguments.0").read_bytes() == job.path("arguments.1").read_bytes() == wanted


@either
def test_a_large_input_reaches_rank_0_alone(pool, mpi):
    content = bytes(range(256)) * 20_000
    extra = f"{WAIT_FOR_ALL}\ninput = input.dat"
    job = Job(pool, f"{mpi} stdin", [mpi], extra=extra, files={"input.dat": content}).succeed()
    assert job.path("stdin.0").read_bytes() == content
    assert job.text("stdin.1") == ""


@either
def test_the_exit_code_is_the_programs(pool, mpi):
    endings = {"exit 3": 3, "quit 6": 6, "abort 42": 42, "crash": 139}
    jobs = {how: Job(pool, f"{mpi} {how}", [mpi]) for how in endings}
    assert {how: job.wait() for how, job in jobs.items()} == endings
    assert re.search(r"rank 1 on node 1 \(exec.*\) ended with status 139", jobs["crash"].text("err.0"))


@pytest.mark.parametrize("policy", [WAIT_FOR_ALL, ""], ids=["WAIT_FOR_ALL", "default"])
def test_200_mib_from_the_last_node_arrives_whole(pool, policy):
    job = Job(pool, "mpich write 200", ["mpich"], 3, policy).succeed()
    wanted = hashlib.md5()
    for number in range(200):
        wanted.update(bytes([number]) * 2**20)
    assert hashlib.md5(job.path("big.dat").read_bytes()).digest() == wanted.digest()
    assert job.text("err.0") == ""
    job.path("big.dat").unlink()


@either
def test_network_and_ports_are_kept_to(pool, mpi):
    for number, host in enumerate(pool.execs, 1):
        host.run(f"""
            ip link show fast || ip link add fast link eth0 type macvlan mode bridge
            ip addr replace 198.51.100.{number}/24 dev fast; ip link set fast up
        """)
    job = Job(pool, f"--network 198.51.100.0/24 --ports 20000-20099 {mpi} wait", [mpi], 3)
    places = job.sandboxes("waiting", 3)
    lines = [line.split() for host in pool.execs for line in host.run("ss -Htnp").splitlines()]
    for host, sandbox in places.values():
        host.write(f"{sandbox}/go", "")
    job.succeed()
    ours = [line for line in lines if re.search("python|prte|hydra|mpi", line[-1]) and line[0] == "ESTAB"]
    ends = [[end.rpartition(":") for end in line[3:5]] for line in ours]
    across = [(near, far) for near, far in ends if near[0] != far[0]]
    assert len(across) >= 4
    for near, far in across:
        assert far[0].startswith("198.51.100."), ours
        assert any(20000 <= int(end[2]) <= 20099 for end in (near, far)), ours


def test_an_excluded_interface_is_avoided_even_if_htcondor_uses_it(pool):
    pool.each(lambda host: host.attempt("ip link del fast"), pool.execs)
    extra = f"{WAIT_FOR_ALL}\nenvironment = OPENMPI_EXCLUDE_NETWORK_INTERFACES=virbr0,eth0"
    job = Job(pool, "openmpi", ["openmpi"], extra=extra)
    assert job.wait() == 125
    assert "has no address outside virbr0, eth0" in job.log


def test_a_script_gets_the_set_up_and_mpiexec_its_options(pool):
    files = {
        "setup.sh": "echo loading\nexport LOADED='a b'\n",
        "go.sh": '#!/bin/sh\necho "$LOADED"; ./mpich\n',
    }
    arguments = "--mpi mpich --setup setup.sh --mpiexec-option -prepend-rank go.sh"
    job = Job(pool, arguments, ["mpich"], files=files).succeed()
    assert {"[0] a b", "[1] a b", "[0] size 2 sum 3"} == set(job.text("out.0").splitlines())
    assert job.text("err.1") == "loading\n"


@either
def test_on_the_loopback_interface_as_in_a_personal_pool(pool, mpi):
    extra = f'{WAIT_FOR_ALL}\nrequirements = Machine == "{pool.execs[0].name}"'
    assert Job(pool, f"--network lo {mpi}", [mpi], extra=extra).succeed().text("out.0") == greeting(2)


def test_a_submit_file_that_queues_several_procs_fails_at_once(pool):
    pool.submit.write("/home/alice/launchers/job.sub", (DATA / "queue-in.sub").read_text())
    pool.submit.run(
        "cd launchers; touch p.py; condor_submit job.sub; condor_wait -wait 150 job.log || true", "alice"
    )
    log = pool.submit.path("/home/alice/launchers/job.log").read_text()
    assert "the submit file queues several procs" in log
    assert re.search(r"Job terminated.*\n.*return value 125", log)


def test_one_node_alone(pool):
    job = Job(pool, "env A=1 ./mpich", ["mpich"], 1, "request_cpus = 2").succeed()
    assert (job.text("out.0"), job.text("err.0")) == (greeting(2), "")


def test_probe(pool):
    report = json.loads(Job(pool, "--probe", nodes=4).succeed().text("out.0"))
    assert (report["schema"], report["error"]) == (1, None)
    addresses = {host.name: host.address for host in pool.execs}
    for number, node in enumerate(report["nodes"]):
        assert node == {
            "node": number,
            "host": node["host"],
            "arrived": True,
            "address": addresses[node["host"]],
            "chirp": True,
            "unreachable": [],
            "received": node["received"],
            "infiniband": False,
            "memlock": node["memlock"],
            "mpis": [
                {"name": "openmpi", "mpiexec": "/usr/bin/mpiexec.openmpi", "mpicc": "/usr/bin/mpicc.openmpi"},
                {"name": "mpich", "mpiexec": "/usr/bin/mpiexec.hydra", "mpicc": "/usr/bin/mpicc.mpich"},
            ],
        }
    assert len(report["nodes"]) == 4
