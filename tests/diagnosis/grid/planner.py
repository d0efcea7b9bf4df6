"""Jobs behind the planner's gate."""

from condor_dedicated.condor.config.fragment import GATE
from condor_dedicated.snapshot.model import Origin
from tests.diagnosis.grid import Case
from tests.support.snapshots import NOW, config, job
from tests.support.traces import schedd_ad, traced


def gated(cluster=1, **sources):
    return job(cluster, **{"MaxHosts": GATE, "DedicatedHoldUntil": NOW + 60, **sources})


def capped(cores):
    return lambda: traced(
        [gated()], configs=[config("submit", Origin.SCHEDD, DEDICATED_MAX_CORES=f"*={cores}")]
    )


def two_idle(release):
    return lambda: traced(
        [job(), job(2)], schedds=(schedd_ad(CondorVersion=f'"$CondorVersion: {release} $"'),)
    )


CASES = [
    Case("planner-holds", lambda: traced([gated()]), lambda: traced([gated(DedicatedHoldUntil=NOW - 1)])),
    Case("over-core-cap", capped(1), capped(2)),
    Case("planner-advised", two_idle("23.9.6"), two_idle("25.12.0")),
]
