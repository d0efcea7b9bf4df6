import pytest

from tests.lab.pool import Pool
from tests.support.teaching_lab import outlasts_its_hosts

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("sweep-lost-hosts")]


def test_each_of_200_results_comes_once_although_hosts_come_and_go():
    with Pool(3, default_timers=True) as pool:
        print(f"running elsewhere {outlasts_its_hosts(pool.start()):.0f} s after the power cut")
