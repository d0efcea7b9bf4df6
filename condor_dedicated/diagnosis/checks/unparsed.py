"""Says so where the search for config-error had to leave expressions out."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.diagnosis.checks.registry import Results, check
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.snapshot.model import Gap


@check("config-error")
def expressions_unparsed(pool: Pool, jobs: Sequence[Job]) -> Results:
    if pool.engine is None and any(
        host.written and host.should_run("STARTD") for host in pool.hosts.values()
    ):
        why = "parsing the startds' policy needs the htcondor Python package, or condor_status on PATH"
        yield Gap("config-error", why)
