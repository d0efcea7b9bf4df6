"""selftest, on a real pool that is first stock and then dedicated."""

from contextlib import contextmanager

import pytest

from tests.contracts import conforming
from tests.lab.pool import STATIC, Pool
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("selftest")]


def selftest(workdir, *words):
    done = workdir.run("--format", "json", *words, command="selftest")
    report = conforming("selftest", done.stdout)
    assert (report["exit_status"], report["passed"]) == (done.returncode, done.returncode == 0)
    assert_nothing_is_left(workdir)
    return report, [stage["status"] for stage in report["stages"]]


def assert_nothing_is_left(workdir):
    folders = workdir.sh("find /tmp -name 'condor-dedicated-*'")
    assert (workdir.queue(), workdir.files(), folders) == ([], [], "")


def all_hosts(workdir, *words):
    report, _ = selftest(workdir, "--all", *words)
    return report["exit_status"], [host["ok"] for host in report["hosts"]], report["hosts"]


@contextmanager
def fault(host, make, mend):
    host.run(make)
    try:
        yield
    finally:
        host.run(mend)


@pytest.fixture(scope="module")
def site():
    """The pool after init, and what selftest said of it before."""
    with Pool(3) as pool:
        before = selftest(WorkDir(pool.configure(exec=STATIC).start()))
        pool.each(lambda host: host.run("condor-dedicated init --reconfig --timeout 90"), pool.execs)
        yield pool, before


@pytest.fixture
def workdir(site):
    return WorkDir(site[0])


def test_selftest_fails_with_a_diagnosis_until_the_pool_is_right(site, workdir):
    report, statuses = site[1]
    assert (report["exit_status"], statuses) == (2, ["failed", *["skipped"] * 5])
    assert report["diagnosis"]["jobs"][0]["cause"] == "no-dedicated-resources"

    report, statuses = selftest(workdir)
    assert (statuses, report["diagnosis"]) == (["passed"] * 6, None), report
    assert "across 2 hosts" in report["stages"][3]["summary"]


def test_hosts_that_reach_only_the_submit_host_fail_the_network_stage(workdir):
    first, second, third = workdir.pool.execs
    with fault(first, f"ip route add prohibit {second.address}", f"ip route del {second.address}"):
        done = workdir.run(
            "--node-timeout=10", f'--requirements=Machine != "{third.name}"', command="selftest"
        )
    stages = [line.split()[:2] for line in done.stdout.splitlines()]
    assert (done.returncode, workdir.queue()) == (2, []), done.stdout
    assert ["passed", "nodes-started"] in stages
    assert ["failed", "network"] in stages, done.stdout


def test_all_names_a_slow_host_and_one_that_lacks_an_mpi(workdir):
    pool = workdir.pool
    slow = "tc qdisc add dev exec1 root tbf rate 8mbit burst 32k latency 50ms"
    with (
        fault(pool.cm, slow, "tc qdisc del dev exec1 root"),
        fault(pool.execs[2], "mkdir /off; mv /usr/bin/*.openmpi /off", "mv /off/* /usr/bin"),
    ):
        status, oks, hosts = all_hosts(workdir)
    assert (status, oks) == (2, [False, True, False]), hosts
    assert ("far slower" in hosts[0]["reason"], hosts[2]["reason"]) == (True, "it lacks openmpi")
    assert hosts[0]["megabytes_per_second"] < hosts[1]["megabytes_per_second"]


def test_all_names_a_host_on_which_no_job_starts(workdir):
    with fault(workdir.pool.execs[0], "mount --bind -o ro /srv/exec1 /srv/exec1", "umount -l /srv/exec1"):
        status, oks, hosts = all_hosts(workdir)
    assert (status, oks) == (2, [False, True, True]), hosts


def test_all_removes_its_job_on_ctrl_c(workdir):
    workdir.host.write("/home/alice/hangs.sh", "sleep 900\n")
    run = workdir.start("--all", "--setup=../hangs.sh", command="selftest")
    run.until("err", "is running on")
    run.signal("INT")
    assert run.wait() == 130
    assert_nothing_is_left(workdir)
