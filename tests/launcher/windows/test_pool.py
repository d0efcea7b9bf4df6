"""run --platform windows on a real pool, whose execute hosts run each job's .cmd under Wine.

smpd and mpiexec are stand-ins. The program, the launcher, chirp and the network are real.
"""

import json
import re
import subprocess

import pytest

from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST
from tests.lab.host import wait_for
from tests.lab.wine_pool import wine_pool
from tests.launcher.windows import standins
from tests.launcher.windows.standins import AWKWARD
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.wine, pytest.mark.pool, pytest.mark.xdist_group("windows-launcher")]

PROGRAMS = {"msmpi": "prog.exe", "mpich2": "old.exe"}
LISTEN = """
import socket, sys
held = [socket.create_server(('', port)) for port in {}]
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def pool():
    with wine_pool({standins.FOLDER: standins.built()}) as pool:
        yield pool


@pytest.fixture
def desk(pool):
    desk = WorkDir(pool)
    desk.sh(f"cp -r {standins.FOLDER}/programs/* .")
    yield desk
    for host in pool.execs:
        lines = host.run("ps -e -ww -o stat=,args=").splitlines()
        assert not [line for line in lines if line[0] != "Z" and re.search(r"smpd|(prog|old)\.exe", line)]


def words(mpi, *options):
    prefix = rf"--prefix=Z:\opt\standins\{mpi}"
    return ["--platform=windows", "--dll-path=lib", "--no-stdin", prefix, *options, PROGRAMS[mpi]]


def ranks_of(done):
    return sorted(map(json.loads, done.stdout.splitlines()), key=lambda rank: rank["rank"])


def hold_ports(host, ports):
    holder = subprocess.Popen(
        host.argv(f'exec python3 -c "{LISTEN.format(ports)}"'), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    return holder


def test_msmpi_has_one_smpd_for_the_nodes_of_a_host(desk):
    done = desk.run(*words("msmpi", "-N3", "-c2", "--ranks-per-node=1", "--ports=50000-50100"), *AWKWARD)
    assert done.returncode == 0, done.stderr
    ranks = ranks_of(done)
    assert [(r["rank"], r["sum"], r["threads"], r["arguments"]) for r in ranks] == [
        (number, 42, "2", AWKWARD) for number in range(3)
    ]
    assert sorted(folder.split("/")[2] for folder in {rank["folder"] for rank in ranks}) == ["exec1", "exec2"]


def test_mpich2_shares_a_passphrase_and_finds_the_one_port_that_is_free_everywhere(pool, desk):
    first, second = pool.execs
    with hold_ports(first, [50000]), hold_ports(second, [50001]):
        done = desk.run(*words("mpich2", "-N2", "--one-per-host", "--ports=50000-50002"))
    assert done.returncode == 0, done.stderr
    one, two = ranks_of(done)
    assert one["phrase"] == two["phrase"]
    assert re.fullmatch("[0-9a-f]{32}", one["phrase"])


def test_one_rank_runs_on_the_real_msmpi_and_reads_its_input(desk):
    line = ["--platform=windows", "--dll-path=lib", "-N1", "-eREAD=1", "prog", *AWKWARD]
    done = desk.run(*line, before="printf hello |")
    assert [(rank["input"], rank["arguments"]) for rank in ranks_of(done)] == [("hello", AWKWARD)], (
        done.stderr
    )


def test_a_host_with_no_free_port_is_named(pool, desk):
    elsewhere = '--requirements=Machine == "exec2.lab.test"'
    with hold_ports(pool.execs[1], [50000, 50001]):
        done = desk.run(*words("msmpi", "-N1", "-c2", elsewhere, "--ports=50000-50001"))
    assert done.returncode == FAILED
    assert "is taken on node 0 (exec2.lab.test)" in done.stderr


def test_a_rank_that_fails_ends_the_others_and_gives_its_code(desk):
    done = desk.run(*words("mpich2", "-N2", "--one-per-host", "-eFAIL=1", "-eSTATUS=17", "-eNAP=1"))
    assert done.returncode == 17, done.stderr
    assert re.search(r"rank 1 on node 1 \(exec.\.lab\.test\) ended with status 17", done.stderr)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("touch crash-smpd", ": its smpd ended with status 3"),
        (
            "kill -9 $(ps -e -ww -o pid=,args= | awk '/python.exe.*[-]-arguments-file/ {print $1}')",
            " was lost",
        ),
    ],
    ids=["smpd", "launcher"],
)
def test_a_death_on_another_host_ends_the_job_and_all_its_processes(pool, desk, fault, message):
    job = desk.start(*words("msmpi", "-N2", "--one-per-host", "-eNAP=1"))

    def napping():
        found = {host: host.attempt("dirname /srv/*/*/napping /srv/*/*/*/napping") for host in pool.execs}
        places = {h: f for h, said in found.items() for f in said.stdout.split() if "*" not in f}
        return len(places) == 2 and places

    places = wait_for(napping, lambda: job.text("err"), 300)
    (host,) = (host for host, folder in places.items() if host.path(f"{folder}/.condor_mpirun.1").exists())
    host.run(f"cd {places[host]}; {fault}", "alice")
    assert job.wait() == NODE_LOST, job.text("err")
    assert f"node 1 ({host.name}){message}" in job.text("err")


def test_doctor_finds_no_fault_with_a_written_job_and_condor_submit_runs_it(pool, desk):
    assert desk.run("--write=job.sub", *words("mpich2", "-N2")).returncode == 0
    report = json.loads(
        desk.sh("condor-dedicated doctor --format json --timeout 120 --submit-file job.sub || :")
    )
    assert [job["verdict"] for job in report["jobs"]] == ["starting"]
    true_of_these_hosts = {"unix-setting-on-windows", "schedd-may-crash"}
    assert {finding["id"] for finding in report["findings"]} <= true_of_these_hosts
    desk.sh("condor_submit job.sub; condor_wait -wait 170 job.sub.files/job.log")
    assert len(desk.sh("cat job.sub.files/out.0").splitlines()) == 2


def test_the_probe_reports_windows_mpis(desk):
    desk.sh("condor-dedicated wrappers --platform windows .")
    desk.write(
        "probe.sub",
        "universe = parallel\nexecutable = condor_mpirun.cmd\narguments = --probe\nmachine_count = 2\n"
        'requirements = OpSys == "WINDOWS"\nshould_transfer_files = yes\n'
        "output = out.$(Node)\nlog = log\nqueue\n",
    )
    desk.sh("condor_submit probe.sub; condor_wait -wait 170 log")
    report = json.loads(desk.sh("cat out.0"))
    assert [[mpi["name"] for mpi in node["mpis"]] for node in report["nodes"]] == [["msmpi"]] * 2


def test_selftest_goes_as_far_as_it_can_without_a_compiler(desk):
    done = desk.run("--platform=windows", "--ports=50000-50100", "--format=json", command="selftest")
    stages = json.loads(done.stdout)["stages"]
    assert [stage["status"] for stage in stages] == [*["passed"] * 5, "skipped"], done.stdout
    assert (done.returncode, stages[4]["summary"]) == (0, "every node has msmpi")
