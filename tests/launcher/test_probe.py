"""Which nodes call which in the probe."""

import pytest

from condor_dedicated.launcher.run.probe import rounds


@pytest.mark.parametrize("size", range(1, 18))
def test_in_a_small_job_each_node_calls_all(size):
    (called, seconds), *measured = rounds(size)
    assert (called, seconds) == (list(range(size)), 0)
    assert len(measured) >= min(size - 1, 2)
    assert all(0 < step < size for (step,), _ in measured)


def test_a_node_of_a_large_job_makes_few_calls():
    steps = [step for steps, _ in rounds(9999) for step in steps]
    assert (len(steps), max(steps)) == (31, 9998)
