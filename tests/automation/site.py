"""A stock pool whose hosts see the examples, and what the tests ask of it."""

import json
from contextlib import contextmanager

from tests.lab import image
from tests.lab.pool import CALM, Pool

EXAMPLES = "/opt/examples"
FRAGMENT = "/etc/condor/config.d/80-dedicated.config"
SCHEDD = "submit.lab.test"
TIMEOUT = 90
WAIVED = "KeyboardIdle > 900"
# A path that a shell would split and expand.
ODD_PROGRAM = "/opt/it's $HOME/condor dedicated"
# What a shell would run. init must get it as it is, and refuse it as a name.
ODD_NAME = "a'; touch /tmp/ran; $(touch /tmp/ran) $HOME"


@contextmanager
def stock_pool(nodes=2, layers=(), binds=None):
    with Pool(nodes, layers, {EXAMPLES: image.CHECKOUT / "docs/examples", **(binds or {})}) as pool:
        for host in pool.hosts.values():
            host.path(ODD_PROGRAM).parent.mkdir()
            host.path(ODD_PROGRAM).symlink_to("/usr/local/bin/condor-dedicated")
        yield pool.configure(cm=CALM, exec=f"START = {WAIVED}\n").start()


def advertised(pool, attribute):
    """The values that the slots in the collector have."""
    return set(pool.status(f"-af {attribute}"))


def state(host):
    """What a run that changes nothing leaves alone: the files, and what the startd has loaded."""
    return host.run("""
        stat -c '%n %i %a %y' /etc/condor/config.d/*
        grep -c 'Got SIGHUP' /var/log/condor/StartLog || true
    """)


def settings(host):
    """What the fragment says of itself."""
    return json.loads(host.run(f"sed -n 's/^# settings: //p' {FRAGMENT}"))


def assert_mpi_runs(pool):
    """selftest compiles an MPI program and checks its allreduce across the hosts."""
    done = pool.submit.attempt(f"condor-dedicated selftest --format json --timeout {TIMEOUT}", "alice", 400)
    stages = json.loads(done.stdout)["stages"]
    assert {stage["status"] for stage in stages} == {"passed"}, done.stdout
    assert "across 2 hosts" in done.stdout


def assert_refused_as_text(host, done):
    assert done.returncode != 0
    assert "touch /tmp/ran; $(touch /tmp/ran) $HOME" in done.stdout + done.stderr
    assert "cannot name a group" in done.stdout + done.stderr
    assert not host.path("/tmp/ran").exists()
