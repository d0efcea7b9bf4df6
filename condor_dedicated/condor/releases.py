"""What differs between HTCondor's releases."""

from __future__ import annotations

import re
from dataclasses import dataclass

Release = tuple[int, int, int]
_FIRST, _LAST = (0, 0, 0), (9999, 0, 0)


def parse_release(condor_version: str | None) -> Release | None:
    """From an ad's CondorVersion, or the output of condor_version."""
    found = re.search(r"([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})", condor_version or "")
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


@dataclass(frozen=True)
class Releases:
    """Ranges of releases, each without its end. An unknown release is in none."""

    ranges: tuple[tuple[Release, Release], ...]

    def __contains__(self, release: object) -> bool:
        return isinstance(release, tuple) and any(first <= release < end for first, end in self.ranges)

    @property
    def first(self) -> str:
        return ".".join(map(str, self.ranges[0][0]))


def _since(first: Release) -> Releases:
    return Releases(((first, _LAST),))


HAS_PERIODIC_VACATE = _since((23, 2, 0))
# After a restart, the schedd never schedules the parallel jobs that were idle.
FORGETS_IDLE_JOBS = _since((25, 13, 2))
IGNORES_RESCHEDULE = _since((25, 14, 0))
# After a restart, the schedd looks for a running job's slots every minute, and crashes if the job is gone.
CRASHES_ON_MISSING_JOB = Releases(
    (((23, 8, 0), (23, 10, 25)), ((24, 0, 0), (24, 0, 8)), ((24, 1, 0), (24, 8, 0)))
)
# The schedd crashes if one of several idle parallel jobs starts, and a claim arrives before its next count.
CRASHES_WITH_SEVERAL_IDLE = Releases(
    (((10, 2, 0), (23, 0, 25)), ((23, 1, 0), (23, 8, 0)), *CRASHES_ON_MISSING_JOB.ranges)
)
