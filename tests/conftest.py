import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=10)  # Wine is slow
settings.load_profile("brief" if sys.platform == "win32" else "seeded")


# Each of their tests waits for minutes, so they must not be the last to start.
LONGEST = (
    "test_jobs_pool.py",
    "test_lost_hosts_pool.py",
    "test_lost_startd_pool.py",
    "test_drain_pool.py",
    "test_planner_pool.py",
    "test_recovery_pool.py",
    "test_trial.py",
)


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.name not in LONGEST)
    if sys.platform == "win32":
        foreign = {item for item in items if any(map(item.get_closest_marker, ("pool", "wine", "unix")))}
        foreign |= {item for item in items if "bindings" in item.fixturenames}
        config.hook.pytest_deselected(items=list(foreign))
        items[:] = [item for item in items if item not in foreign]


def pytest_runtest_setup(item):
    if item.get_closest_marker("wine"):
        from tests.lab import wine

        if reason := wine.obstacle():
            pytest.skip(reason)
    if item.get_closest_marker("pool"):
        from tests.lab.image import obstacle

        if reason := obstacle():
            pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report
