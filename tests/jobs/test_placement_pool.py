"""One node a host, and retries after a lost node, on both kinds of slot."""

import pytest

from tests.lab.pool import CALM, DEDICATED, STATIC, Pool
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
APART = ("--one-per-host", "--mpi", "mpich")
# On the first try, node 1 kills its own launcher, which is the child of its starter.
DIES_ONCE = r"""
if grep -q '^NumShadowStarts = 1$' "$_CONDOR_JOB_AD"; then
    starter=$(echo "$_CONDOR_SCRATCH_DIR" | sed 's/.*dir_\([0-9]*\).*/\1/')
    [ "$_CONDOR_PROCNO" = 0 ] || kill -KILL $(ps -o pid= --ppid "$starter")
    sleep 900
fi
hostname
"""
KINDS = [pytest.param(k, marks=pytest.mark.xdist_group(f"jobs-{k}")) for k in ("static", "partitionable")]


@pytest.fixture(scope="module")
def pool(request):
    static = request.param == "static"
    with Pool(nodes=3) as pool:
        yield pool.configure(exec=DEDICATED + (STATIC if static else ""), cm="" if static else CALM).start()


def test_the_first_claim_of_a_new_startd_leaves_no_room_for_a_second_node():
    with Pool(nodes=1, default_timers=True) as pool:
        workdir = WorkDir(pool.configure(exec=DEDICATED).start())
        workdir.script('grep -E "^(Total)?Disk =" "$_CONDOR_MACHINE_AD" | sort')
        done = workdir.run("-N1", "--one-per-host", "--mpi=none", "./prog")
    own, total = map(int, done.stdout.split()[2::3])
    assert own > total / 2


@pytest.mark.parametrize("pool", KINDS, indirect=True)
def test_more_nodes_than_hosts_are_refused(pool):
    done = WorkDir(pool).run("-N", "4", *APART, "hostname")
    assert done.returncode == 125
    assert "could never start" in done.stderr


@pytest.mark.parametrize("pool", KINDS, indirect=True)
def test_each_node_has_a_host_and_a_dead_one_is_retried(pool):
    workdir = WorkDir(pool)
    workdir.script(DIES_ONCE)
    done = workdir.run("-N", "3", *APART, "--retries", "1", "./prog")
    assert done.returncode == 0, done.stderr
    assert "will start again from the beginning: a node was lost" in done.stderr
    assert sorted(done.stdout.split()) == [host.name for host in pool.execs]


@pytest.mark.parametrize("pool", KINDS[:1], indirect=True)
def test_a_job_moves_away_from_a_host_that_is_cut_off(pool):
    workdir = WorkDir(pool)
    workdir.script('if [ -e /etc/first-try ]; then echo "first $(hostname -s)"; sleep 900; fi; hostname')
    pool.each(lambda host: host.run("touch /etc/first-try"), pool.execs)
    run = workdir.start("-N", "2", *APART, "--retries", "1", "--node-timeout", "20", "./prog")
    run.until("out", "\nfirst exec")
    lost = pool.hosts[run.text("out").split()[1]]
    lost.run("ip link set eth0 down")
    pool.each(lambda host: host.run("rm /etc/first-try"), pool.execs)
    assert run.wait() == 0, run.text("err")
    assert f"no answer from {lost.name}" in run.text("err")
    lines = run.text("out").splitlines()
    assert sorted(lines[2:]) == [host.name for host in pool.execs if host is not lost]
    assert (workdir.queue(), workdir.files()) == ([], ["prog"])
