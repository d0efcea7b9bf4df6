"""Maintenance on a default pool, with init on every role."""

import json

import pytest

from condor_dedicated.diagnosis.explanations import explanation
from tests.configure.default_pool import SMALL, ask, each_release, on, pool_after_init, slots
from tests.lab.host import wait_for
from tests.lab.pool import IDLE, RUNNING, parallel, serial

pytestmark = pytest.mark.pool

REASON = r'bad "DIMM", $(HOSTNAME) é c:' + "\\"
WIDE = "condor-dedicated run -N 3 -c 3 --mpi none --detach /bin/true"
UNTIL_DONE = "until [ -e /srv/done ]; do sleep 1; done"


def status(pool):
    return json.loads(pool.submit.attempt("condor-dedicated status --format json", "alice").stdout)


def second_host(pool):
    return next((host for host in status(pool)["hosts"] if host["name"] == pool.execs[1].name), None)


def cores_of_second(pool):
    """Between the queries for present and absent ads, a host that comes or goes is in neither."""
    return (second_host(pool) or {}).get("cores", {})


def nagios(pool):
    return pool.submit.attempt("condor-dedicated doctor --format nagios", "alice").stdout


def shut_down(host):
    host.run("condor_off -master; while pgrep -x condor_master; do sleep 0.5; done")


def call_back(pool, hosts):
    """A reconfig has a daemon send its ad. The first try fails, on a session that the collector has lost."""

    def are_back():
        kinds = 'MyType == "Machine" || MyType == "Scheduler" || MyType == "Negotiator"'
        seen = pool.status(f"-any -constraint '{kinds}' -af Machine")
        return not [host.run("condor_reconfig; sleep 2") for host in hosts if host.name not in seen]

    wait_for(are_back, "the hosts' ads")


def ended(pool, cluster):
    wait_for(lambda: pool.job_status(cluster) is None, lambda: f"job {cluster} to end: {slots(pool)}", 150)
    return wait_for(
        lambda: pool.submit.run(f"condor_history {cluster} -af ExitCode NumShadowStarts"), "history"
    )


@pytest.mark.parametrize("suite", each_release("drain"))
def test_a_drained_host_finishes_its_job_and_starts_no_other_until_it_is_opened(suite):
    with pool_after_init(suite) as pool:
        host, cm = pool.execs[1], pool.cm
        pool.submit.write("/home/alice/wait.sh", f"#!/bin/sh\n{UNTIL_DONE}\n", 0o755)
        running = pool.queue(parallel(f"{SMALL}request_cpus = 3\nexecutable = wait.sh", 3))
        wait_for(lambda: pool.status("-af Activity").count("Busy") == 3, "the job's nodes")

        assert (
            "ADMINISTRATOR" in pool.submit.attempt("condor-dedicated drain exec2 --reason x", "alice").stderr
        )
        assert "no slot of exec9" in cm.attempt("condor-dedicated drain exec2 exec9 --reason x").stderr
        assert second_host(pool)["drained"] is None
        said = cm.run(f"condor-dedicated drain exec2 --reason '{REASON}'")
        assert f"Still running on {host.name}: job {running} of alice." in said
        assert f"Draining  {host.name}: {REASON}" in pool.submit.run("condor-dedicated status", "alice")

        wide = int(pool.submit.run(WIDE, "alice"))
        narrow = pool.queue(parallel(f"{SMALL}request_cpus = 3\narguments = 1"))
        single = pool.queue(serial(1, f"{SMALL}arguments = 1\n{on(host)}"), "bob")
        assert pool.job_status(running) == RUNNING
        pool.each(lambda node: node.run("touch /srv/done"), pool.execs)
        assert ended(pool, running) == "0 1\n"
        assert ended(pool, narrow) == "0 1\n"  # the job that needs the host does not hold it up
        (job,) = pool.doctor(wide)["jobs"]
        assert (job["verdict"], job["cause"]) == ("waiting", "slots-unavailable") and REASON in job["reason"]
        assert nagios(pool).startswith("DEDICATED WARNING - host-drained") and "cores_drained=4;" in nagios(
            pool
        )

        shut_down(host)
        wait_for(lambda: cores_of_second(pool).get("missing") == 4, "the host to be missed")
        assert "host-missing" in nagios(pool) and second_host(pool)["drained"] == REASON
        later = int(pool.submit.run(WIDE, "alice"))
        (job,) = pool.doctor(later)["jobs"]
        assert job["verdict"] == "waiting" and f"{host.name} has left the pool" in job["reason"]
        assert "could never start" in pool.submit.attempt(WIDE.replace("-N 3", "-N 4"), "alice").stderr
        pool.submit.run(f"condor-dedicated cancel {later}", "alice")

        host.run("condor_master")
        wait_for(lambda: cores_of_second(pool).get("drained") == 4, "the host to be back, and drained")
        assert ended(pool, pool.queue(parallel(f"{SMALL}request_cpus = 3\narguments = 1"))) == "0 1\n"
        assert ask(pool, f"{wide} {single}", "JobStatus NumShadowStarts") == [f"{IDLE} undefined"] * 2

        assert cm.run("condor-dedicated drain 'exec[2]' --cancel") == f"Opened {host.name}.\n"
        assert ended(pool, wide) == "0 1\n"
        pool.submit.attempt(f"condor_rm {single}", "bob")

        shut_down(host)
        wait_for(lambda: "host-missing" in nagios(pool), "the host to be missed")
        lines = [line for line in explanation("host-missing").splitlines() if line.startswith("    ")]
        cm.run("\n".join(lines).replace("HOST", host.name))
        wait_for(lambda: second_host(pool) is None, "the host to be forgotten")


@pytest.mark.parametrize("suite", each_release("refill"))
def test_after_a_restart_of_the_collector_no_job_is_refused_and_a_reservation_stands(suite):
    with pool_after_init(suite) as pool:
        for host in pool.execs:
            pool.queue(serial(1, SMALL + on(host)), "bob")
        wait_for(lambda: pool.status("-af Activity").count("Busy") == 3, "the serial jobs", 150)
        job = pool.queue(parallel(f"{SMALL}request_cpus = 4"))
        pool.cm.run(f"condor-dedicated reserve {job}")
        wait_for(lambda: status(pool)["cores"]["reserved"] == 6, lambda: f"reserved cores: {slots(pool)}")
        assert "reservation" in str(pool.doctor(job))
        assert "cores-idle" in nagios(pool)

        old = pool.cm.run("pgrep -x condor_collecto")
        pool.cm.run("condor_restart -daemon collector")
        wait_for(
            lambda: pool.cm.attempt("pgrep -x condor_collecto").stdout not in ("", old), "a new collector"
        )
        wait_for(lambda: pool.cm.attempt("condor_status").returncode == 0, "its answer")
        (verdict,) = pool.doctor(job)["jobs"]
        assert verdict["verdict"] != "blocked", verdict
        submitted = pool.submit.attempt(WIDE, "alice")
        assert submitted.returncode == 0, submitted.stderr
        pool.submit.run(f"condor_rm {submitted.stdout}", "alice")

        call_back(pool, [pool.submit, pool.execs[0]])  # one reserved host comes back before the other
        assert "Gave back" not in pool.cm.run("condor-dedicated reserve --after 9999")
        call_back(pool, [pool.cm, *pool.execs])
        wait_for(lambda: status(pool)["cores"]["reserved"] == 6, lambda: f"reserved cores: {slots(pool)}")
        assert pool.cm.attempt("pgrep -f 'reserve.*--follo[w]'").returncode == 0
        pool.submit.run("condor_rm bob", "bob")
        pool.wait_running(job)
