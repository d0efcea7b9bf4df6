"""The stall that init's early end of a claim can cause on older releases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import release_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.model.timers import latest
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, Severity, finding
from condor_dedicated.snapshot.model import LogLine

_FIXED = (24, 7, 0)
_STARTD_WAITS = 20  # seconds
_SETTING = "STARTD.SEC_ENABLE_RESUME_SERVER_RESPONSE = False"


@rule("release-stalls-schedd", Stage.ADVICE)
def release_stalls_schedd(pool: Pool, jobs: Sequence[Job]) -> Results:
    if not (stalls := list(_stalls(pool.log.entries))):
        return
    last = stalls[-1]
    hosts = hosts_of(
        slot
        for slot in pool.slots
        if slot.kind.policy
        and slot.partitionable
        and () < release_of(slot.ad) < _FIXED
        and latest([slot.ad], "DaemonStartTime", "DaemonLastReconfigTime") < (last.time or 0)
    )
    if hosts:
        advice = (
            "Upgrade to HTCondor 24.7 or later. Until then this setting prevents it, "
            "but gives up the protection against a replay of those startds' recorded messages."
        )
        commands = (
            it for name in hosts for it in fixes.configure(pool.host(name), "release-claim", _SETTING)
        )
        yield finding(
            Severity.INFO,
            f"at the end of a job, the schedd and a startd waited {_STARTD_WAITS} s for each other",
            [f"SchedLog, at {last.stamp}: {last.message}", "The next job on that slot may start twice."],
            Fix(advice, tuple(commands)),
            hosts,
        )


def _stalls(lines: Sequence[LogLine]) -> Iterator[LogLine]:
    """Deactivating a job's claims takes as long as a startd waits, whose call is then found hung up."""
    began = ended = 0
    for line in lines:
        now = line.time or 0
        if "DedicatedScheduler::reaper" in line.message:
            began = ended = now
        elif "deallocMatchRec" in line.message:
            ended = now
        elif "send nonce" in line.message and now - ended <= 1 and -1 <= ended - began - _STARTD_WAITS <= 5:
            yield line
