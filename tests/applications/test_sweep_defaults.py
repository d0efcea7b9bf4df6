"""A sweep on hosts that come and go, with HTCondor's own timers. It mostly waits, for about ten minutes."""

import pytest

from tests.lab import image
from tests.lab.pool import Pool
from tests.support.teaching_lab import outlasts_its_hosts

pytestmark = pytest.mark.pool


@pytest.mark.parametrize("suite", image.SUITES)
def test_a_task_runs_again_long_before_the_usual_lease_ends(suite):
    with Pool(3, suite=suite, default_timers=True) as pool:
        pool.start()
        pool.each(lambda host: host.run("condor-dedicated init --reconfig"), pool.hosts.values())
        print(f"{suite}: running elsewhere {outlasts_its_hosts(pool):.0f} s after the power cut")
