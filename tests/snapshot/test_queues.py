import pytest

from condor_dedicated.condor.queries import QueryResult
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.snapshot.live.daemon_config import ThisHost
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.live.queues import fetch_queues
from tests.support.snapshots import SCHEDD, config, job


@pytest.mark.parametrize(
    ("failures", "fetched"), [([21, 21], True), ([0.1], False), ([21, 21, 17], False)], ids=str
)
def test_a_schedd_that_fails_after_a_long_pass_is_asked_again_in_the_time_left(
    monkeypatch, failures, fetched
):
    now, seconds = [0.0], iter(failures)

    def ask(tools, schedd):
        if took := next(seconds, None):
            now[0] += took
            raise ToolError("AUTHENTICATE:1003")
        return QueryResult([job()], 0, [])

    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("condor_dedicated.snapshot.live.queues.parallel_jobs", ask)
    here = ThisHost(config("submit"), SCHEDD)
    queues = fetch_queues(Deadline(Tools(timeout=60)), None, here, lambda kind: (), ())
    assert (bool(queues.jobs), bool(queues.gaps)) == (fetched, not fetched)
