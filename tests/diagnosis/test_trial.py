"""The short form of the trial."""

import pytest

from tests.diagnosis.trial import try_layout, try_stall


@pytest.mark.pool
@pytest.mark.parametrize("seed", ["1/0", "1/1"])
def test_no_blocked_job_runs_and_every_starting_one_does(seed):
    outcomes = try_layout(seed, 4)
    assert [outcome for outcome in outcomes if outcome.wrong] == []
    assert "unknown" not in {verdict for outcome in outcomes for verdict, _ in outcome.verdicts}


@pytest.mark.pool
@pytest.mark.parametrize("seed", ["1/0", "1/1"])
def test_a_job_that_stalls_is_not_called_starting_or_running(seed):
    outcome = try_stall(seed, default_timers=False)
    assert not outcome.wrong, outcome
