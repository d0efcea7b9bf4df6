"""Helpers for tests on three hosts with partitionable slots and HTCondor's own timers."""

from contextlib import contextmanager

import pytest

from tests.configure.on_host import init
from tests.lab.host import wait_for
from tests.lab.image import SUITES
from tests.lab.pool import SITE_CONFIG, Pool

SMALL = "request_memory = 64\n"


def each_release(group):
    return [pytest.param(suite, marks=pytest.mark.xdist_group(f"{group}-{suite}")) for suite in SUITES]


def init_everywhere(pool):
    """The central manager comes last, as it gets quick timers only once the schedd has them."""
    reports = pool.each(lambda host: init(host, "--reconfig"), [*pool.execs, pool.submit])
    init(pool.cm, "--reconfig")
    return reports


@contextmanager
def pool_after_init(suite, binds=None):
    with Pool(nodes=3, binds=binds, suite=suite, default_timers=True) as pool:
        init_everywhere(pool.start())
        yield pool


def empty_out(pool):
    for user in ("alice", "bob"):
        pool.submit.attempt(f"condor_rm {user}", user)

    def empty():  # claims that never got a job would stay for UNUSED_CLAIM_TIMEOUT
        if len(pool.status("-af Name")) == len(pool.execs):
            return True
        # -fast: a job that was removed as it started may have missed its SIGTERM
        pool.cm.run("condor_vacate -all -fast; sleep 1")
        return False

    wait_for(empty, lambda: f"an empty pool: {slots(pool)}")


def slots(pool):
    return pool.status("-af Name State Activity Cpus DedicatedReservedFor")


def ask(pool, cluster, attributes):
    return pool.ask_schedd(f"condor_q -allusers {cluster} -af {attributes}").splitlines()


def on(host):
    return f'requirements = Machine == "{host.name}"\n'


def two_cycles(pool):
    """From here on the negotiator comes often, as 25.14 ignores condor_reschedule."""
    cycles = "grep -c 'Finished Negotiation Cycle' /var/log/condor/NegotiatorLog"
    pool.cm.write(SITE_CONFIG, "NEGOTIATOR_INTERVAL = 3\n")
    before = int(pool.cm.run(f"condor_reconfig >/dev/null; {cycles}"))
    wait_for(lambda: int(pool.cm.run(cycles)) >= before + 2, "two negotiation cycles")
