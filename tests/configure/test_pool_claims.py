"""Job ends and mixed shapes on a default pool. The long forms are in tests/benchmarks/bursts.py."""

import random

import pytest

from tests.configure import burst
from tests.configure.default_pool import SMALL, ask, each_release, pool_after_init
from tests.configure.on_host import init
from tests.lab.host import wait_for
from tests.lab.pool import Pool, serial
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module", params=each_release("claims"))
def pool(request):
    with pool_after_init(request.param) as pool:
        yield pool


def test_jobs_whose_workers_are_killed_at_the_end_bring_no_stall_second_start_or_lost_claim(pool):
    outcome = burst.play(pool, burst.alike(8), in_turn=True)
    assert (outcome.finished, outcome.releases_by_startds) == (8, 0)
    assert (outcome.crashes, outcome.second_starts, outcome.lost_claims) == (0, 0, 0)


def test_jobs_of_mixed_shapes_all_end(pool):
    outcome = burst.play(pool, burst.mixed(random.Random(4), 8))
    assert (outcome.finished, outcome.releases_by_startds, outcome.second_starts) == (8, 0, 0), outcome


@pytest.mark.xdist_group("claims-asleep")
@pytest.mark.parametrize("flag", ["--max-wait=120", "--detach"], ids=["followed", "detached"])
def test_run_wakes_a_schedd_that_last_saw_idle_serial_jobs(flag):
    with Pool(suite="forky", default_timers=True) as pool:
        pool.start().each(lambda host: init(host, "--reconfig"), pool.execs)
        pool.queue(serial(3, SMALL), "bob")
        wait_for(lambda: ask(pool, "bob", "JobStatus") == ["2"] * 3, "the serial jobs")
        assert pool.status("-schedd -af TotalIdleJobs") == ["3"]
        done = WorkDir(pool).run("-N", "2", "--mpi", "none", flag, "true")
        assert done.returncode == 0, done.stderr
        assert "held" not in done.stderr
        ended = "condor_history alice -af ExitCode NumShadowStarts"
        assert wait_for(lambda: pool.submit.run(ended).split(), "the job's end", 120) == ["0", "1"]
