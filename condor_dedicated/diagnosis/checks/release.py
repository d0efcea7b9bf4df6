"""Releases whose schedd is known to crash on parallel jobs, by HTCondor's version history."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.diagnosis.model.hosts import release_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, Severity, finding

# From which release, up to which fix. A stable series has the fix in a plain update, so it gets a warning.
# A feature series has it only in a later series, which a distribution may not ship, so it gets a note.
_AFFECTED = (
    ((0, 0, 0), (9, 0, 12), Severity.WARNING),
    ((10, 0, 0), (10, 0, 8), Severity.WARNING),
    ((23, 0, 0), (23, 0, 25), Severity.WARNING),
    (
        (23, 1, 0),
        (23, 10, 25),
        Severity.INFO,
    ),  # the version history says 23.10.24, whose source lacks the fix
    ((24, 0, 0), (24, 0, 8), Severity.WARNING),
    ((24, 1, 0), (24, 8, 0), Severity.INFO),
    ((25, 1, 0), (25, 11, 0), Severity.INFO),
)


@rule("schedd-may-crash", Stage.ADVICE)
def schedd_may_crash(pool: Pool, jobs: Sequence[Job]) -> Results:
    concerned = {pool.schedd, *(job.schedd for job in jobs)}
    for ad in pool.snapshot.schedds or ():
        found = release_of(ad)
        if not found or ad.string("Name") not in concerned:
            continue
        for first, fixed, severity in _AFFECTED:
            if first <= found < fixed:
                yield finding(
                    severity,
                    f"HTCondor {'.'.join(map(str, found))} predates a fix for "
                    "schedd crashes with parallel jobs",
                    fix=Fix(
                        f"When you can, upgrade the submit host to {'.'.join(map(str, fixed))} or later."
                    ),
                    hosts=(pool.submit_host(ad.string("Name")).name,),
                )
