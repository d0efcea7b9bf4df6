import pytest

from tests.lab.pool import Pool
from tests.support.teaching_lab import outlasts_its_hosts

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("sweep-lost-hosts")]


def test_each_of_200_results_comes_once_although_hosts_come_and_go():
    """With the two settings that docs/sweeps.md gives for haste. tests/applications has it without them."""
    with Pool(3, suite="forky", default_timers=True) as pool:
        pool.configure(submit="TCP_KEEPALIVE_INTERVAL = 30\n").start()
        outlasts_its_hosts(pool, "--submit-line", "job_lease_duration = 60")
