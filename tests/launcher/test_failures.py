"""Whatever goes wrong, the job ends, says which node it was, and leaves no process."""

import json
import re
from contextlib import contextmanager

import pytest

from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST
from tests.lab.host import wait_for
from tests.lab.pool import HELD
from tests.launcher.jobs import SPREAD, WAIT_FOR_ALL, Job, job_processes, launcher_pid, running_pool
from tests.launcher.mpis import DEBIAN, greeting

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("launcher-failures")]
NODE = r"node {} \(exec\d\.lab\.test\)"
# In place of Python: holds one node back until its sandbox has a file "enter".
GATE = """#!/bin/sh
if [ "$_CONDOR_PROCNO" = "$LATE" ]; then
    mkdir .condor_mpirun.$LATE; touch late
    until [ -e enter ]; do sleep 0.1; done
fi
exec /usr/bin/python3 "$@"
"""
STRANGERS = """
import os, socket, sys
held = [socket.create_connection((sys.argv[1], int(sys.argv[2]))) for _ in range(4)]
held[0].sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
held[1].sendall(b"condor_mpirun 1\\n" + os.urandom(32))
held[1].recv(32)
held[1].sendall(os.urandom(32))
held[2].close()
print(held[1].recv(32))
"""
either = pytest.mark.parametrize("mpi", DEBIAN)


@pytest.fixture(scope="module")
def pool():
    with running_pool(DEBIAN) as pool:
        for host in pool.execs:
            host.write("/usr/local/bin/gate", GATE, 0o755)
        yield pool


def late(node):
    return f'environment = "CONDOR_MPIRUN_PYTHON=/usr/local/bin/gate LATE={node}"'


def nothing_is_left(pool):
    def left():
        return [line for host in pool.execs for line in job_processes(host)]

    wait_for(lambda: not left(), left)


def fails(job, status, message, errors="err.0"):
    assert job.wait() == status, job.story()
    assert re.search(f"condor_mpirun: {message}", job.text(errors)), job.story()
    assert re.search(f"condor_mpirun: {message}", job.log), job.story()
    assert "Traceback" not in job.story()
    nothing_is_left(job.pool)


def waiting(pool, mpi, options=""):
    """A running job with one node on each host, and the host and sandbox of each."""
    job = Job(pool, f"{options} {mpi} wait", [mpi], extra=f"{WAIT_FOR_ALL}\n{SPREAD}")
    return job, job.sandboxes("waiting", 2)


@contextmanager
def apart(pool):
    """The two hosts lose each other without a word, and still reach the submit host."""
    one, other = pool.execs
    pairs = ((one, other), (other, one))
    for host, peer in pairs:
        host.run(f"ip neigh replace {peer.address} lladdr 02:00:00:00:00:01 dev eth0 nud permanent")
    try:
        yield
    finally:
        for host, peer in pairs:
            host.run(f"ip neigh del {peer.address} dev eth0")


# Each case: arguments, more of the submit file, exit code, node, and the start of the message.
BAD_STARTS = {
    "stuck mpiexec": (
        "--timeout 10 --prefix /opt/stuck mpich", WAIT_FOR_ALL, FAILED, 0,
        ": mpiexec.hydra did not start the ranks .* within 10 s",
    ),
    "absent node": ("--timeout 2 mpich", late(1), NODE_LOST, 1, " did not arrive within 2 s"),
    "wrong option": ("--ranks 2 mpich", WAIT_FOR_ALL, FAILED, 0, ": no such option: '--ranks'"),
    "program": ("./prog$(Node)", WAIT_FOR_ALL, FAILED, 1, ": cannot find the program ./prog1"),
    "library": ("needy", WAIT_FOR_ALL, FAILED, ".", ": cannot find libgone.so"),
    "wrong MPI": ("--mpi openmpi mpich", WAIT_FOR_ALL, FAILED, ".", ": ./mpich is linked with MPICH"),
    "set-up": ("--setup setup.sh mpich", WAIT_FOR_ALL, FAILED, 1, ": the set-up script .* status 127"),
    "line endings": ("dos.sh", WAIT_FOR_ALL, FAILED, ".", ": the script ./dos.sh has Windows line endings"),
    **{
        f"{mpi}'s mpiexec": (f"--mpiexec-option --wrong {mpi}", WAIT_FOR_ALL, FAILED, 0, ": mpiexec.* before")
        for mpi in DEBIAN
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def bad_starts(pool):
    """They overlap, since most of a job's time is HTCondor's."""
    for host in pool.execs:
        host.run("mkdir -p /opt/stuck/bin")
        host.write("/opt/stuck/bin/mpiexec.hydra", "#!/bin/sh\ntrap '' TERM\nsleep 900\n", 0o755)
    script = "echo 'int f;' > f.c; gcc -shared f.c -o libgone.so; cp mpich prog0"
    pool.submit.run(f"{script}; mpicc.mpich ranks.c -Wl,--no-as-needed -L. -lgone -o needy", "alice")
    files = {"setup.sh": "[ $_CONDOR_PROCNO = 0 ] || module load mpi\n", "dos.sh": "#!/bin/sh\r\n"}
    inputs = [*DEBIAN, "needy", "prog0"]
    jobs = {name: Job(pool, case[0], inputs, 2, case[1], files) for name, case in BAD_STARTS.items()}
    for job in jobs.values():
        job.wait()
    return jobs


@pytest.mark.parametrize("name", BAD_STARTS)
def test_a_bad_start(bad_starts, name):
    _, _, status, node, message = BAD_STARTS[name]
    fails(bad_starts[name], status, NODE.format(node) + message)


def test_no_chirp(pool):
    job = Job(pool, "--probe", extra=f"{WAIT_FOR_ALL}\n+WantIOProxy = false")
    assert job.wait() == FAILED
    assert re.search(NODE.format(0) + ": cannot use chirp", job.text("err.0"))
    assert [node["chirp"] for node in json.loads(job.text("out.0"))["nodes"]] == [False, None]


def test_a_node_that_arrives_after_the_failure_does_not_wait(pool):
    job = Job(pool, "missing", extra=f"{WAIT_FOR_ALL}\n{late(1)}")
    host, sandbox = job.sandboxes("late", 1)[1]
    wait_for(lambda: "Node 0 terminated" in job.log, job.story)
    host.write(f"{sandbox}/enter", "")
    fails(job, FAILED, NODE.format(0) + ": cannot find the program")
    assert "had already failed" in job.text("err.1")


def test_a_node_that_dies(pool):
    job, places = waiting(pool, "openmpi")
    host, sandbox = places[1]
    host.run(f"kill -KILL {launcher_pid(host, sandbox)}")
    fails(job, NODE_LOST, NODE.format(1) + " was lost")


def test_node_0_dying(pool):
    job, places = waiting(pool, "mpich")
    host, sandbox = places[0]
    host.run(f"kill -KILL {launcher_pid(host, sandbox)}")
    fails(job, -9, f"{NODE.format(1)}: lost {NODE.format(0)}", errors="err.1")


@either
def test_an_mpi_daemon_that_dies(pool, mpi):
    job, places = waiting(pool, mpi)
    host, _ = places[1]
    listing = [line.split() for line in host.run("ps -e -o pid=,comm=").splitlines()]
    host.run(f"kill -KILL {next(pid for pid, name, *_ in listing if name in ('prted', 'hydra_pmi_proxy'))}")
    fails(job, NODE_LOST, NODE.format(1) + ": its MPI daemon")


def test_a_node_that_is_cut_off(pool):
    job, _ = waiting(pool, "mpich", "--timeout 10")
    with apart(pool):
        fails(job, NODE_LOST, NODE.format(1) + " was lost: nothing was heard from it for 10 s")


@either
def test_condor_rm_leaves_no_process(pool, mpi):
    job, _ = waiting(pool, mpi)
    assert all(job_processes(host) for host in pool.execs)
    job.tell("condor_rm")
    nothing_is_left(pool)


def test_an_evicted_job_runs_again(pool):
    job, before = waiting(pool, "openmpi")
    job.tell("condor_vacate_job")
    wait_for(lambda: not any(host.path(sandbox).exists() for host, sandbox in before.values()), job.story)
    wait_for(lambda: job.log.count("Job executing") == 2, job.story)
    for host, sandbox in job.sandboxes("waiting", 2).values():
        host.write(f"{sandbox}/go", "")
    assert job.succeed().text("out.0").endswith(greeting(2))


def test_the_key_is_private_and_a_rerun_ignores_what_was_left(pool):
    job = Job(pool, "mpich", ["mpich"], extra=f"{WAIT_FOR_ALL}\n{late(1)}")
    find = (
        f"find /var/spool/condor /var/lib/condor -path '*cluster{job.cluster}.*' -name '*.contact' -size +0"
    )
    path = wait_for(lambda: pool.submit.attempt(find).stdout.strip(), job.story)
    first = json.loads(pool.submit.path(path).read_text())
    assert pool.submit.attempt(f"cat {path}", "bob").returncode
    assert first["key"] not in pool.submit.run(f"condor_q -allusers -long {job.cluster}", "bob")
    for host in pool.execs:
        assert first["key"] not in host.run("ps -e -ww e -o args")
        assert host.attempt(f"grep -rqs {first['key']} /srv /tmp /var/log/condor").returncode

    job.tell("condor_hold")
    wait_for(lambda: pool.job_status(job.cluster) == HELD, job.story)
    nothing_is_left(pool)
    pool.submit.path(path).write_text(json.dumps({"run": first["run"], "status": NODE_LOST}))
    pool.submit.run(f"condor_qedit {job.cluster} Environment '{late(0).partition(' = ')[2]}'", "alice")
    job.tell("condor_release")
    head, sandbox = job.sandboxes("late", 1)[0]
    job.sandboxes("mpich", 2)  # node 1 is ready, and has only the earlier run's file to go by
    head.write(f"{sandbox}/enter", "")
    assert job.succeed().text("out.0") == greeting(2)


def test_strangers_do_not_disturb_the_job(pool):
    job = Job(pool, "mpich", ["mpich"], extra=f"{WAIT_FOR_ALL}\n{SPREAD}\n{late(1)}")
    host, sandbox = job.sandboxes("late", 1)[1]
    head = next(other for other in pool.execs if other is not host)
    port = wait_for(lambda: re.search(r":(\d+) .*python", head.run("ss -Htlnp")), job.story)[1]
    host.write("/tmp/strangers.py", STRANGERS)
    assert host.run(f"python3 /tmp/strangers.py {head.address} {port}", "bob") == "b''\n"
    host.write(f"{sandbox}/enter", "")
    assert (job.succeed().text("out.0"), job.text("err.0")) == (greeting(2), "")


def test_a_host_that_vanishes_does_not_keep_the_other_slots(pool):
    """Last, since the pool is then one host short."""
    job, places = waiting(pool, "mpich", "--timeout 10")
    host, _ = places[1]
    host.run("ip link set eth0 down")
    wait_for(lambda: pool.job_status(job.cluster) is None, job.story, 400)
    assert f"node 1 ({host.name}) was lost" in job.log
    nothing_is_left(pool)
