"""What goes wrong with the end of a parallel job's claims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_dedicated.condor.names import schedd_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.site_policy import ends_claims, is_inits
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import LogLine
from condor_dedicated.util.text import host_ranges

_STARTD_WAITS = 20  # seconds
_TIMEOUT = "UNUSED_CLAIM_TIMEOUT"


@rule("claims-time-out", Stage.ADVICE, Needs(schedd=f"{_TIMEOUT} DEDICATED_SETS_{_TIMEOUT}"))
def claims_time_out(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd, slots in pool.slots_by_schedd.items():
        config = pool.schedd_config(schedd)
        timeout = config.settings.get(_TIMEOUT)
        if not (timeout and is_inits(timeout) and config.value(f"DEDICATED_SETS_{_TIMEOUT}")):
            continue
        if static := hosts_of(it for it in slots if not it.partitionable and it.kind.policy != "dedicated"):
            submit = pool.submit_host(schedd)
            yield warning(
                "a wide job may never gather its static slots, as idle claims are given back too soon",
                [f"init set {_TIMEOUT} to {timeout.value} before {host_ranges(static)} had static slots."],
                Fix(
                    "Run init again on the submit host. Idle claims then hold their cores for 10 minutes.",
                    (fixes.init(submit, None, "--role", "submit"),),
                ),
                (submit.name,),
            )


@rule("release-stalls-schedd", Stage.ADVICE)
def release_stalls_schedd(pool: Pool, jobs: Sequence[Job]) -> Results:
    if not (stalls := list(_stalls(pool.log.entries))):
        return
    served = {it.host: it.scheduler for it in pool.slots if it.partitionable and ends_claims(it)}
    if served:
        commands = (fixes.init(pool.host(name), schedd_of(served[name] or "")) for name in sorted(served))
        yield info(
            f"at the end of a job, the schedd and a startd waited {_STARTD_WAITS} s for each other",
            [f"SchedLog, at {stalls[-1].stamp}: {stalls[-1].message}", "The next job may start twice."],
            Fix(
                "Run init again, there and on the submit host. The site's rules then bind too.",
                tuple(commands),
            ),
            sorted(served),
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
        elif "send nonce" in line.message and now - ended <= 1 and ended - began >= _STARTD_WAITS - 1:
            yield line
