"""What differs between HTCondor's releases. Each row names its evidence in HTCondor's source."""

from __future__ import annotations

import re
from dataclasses import dataclass

Release = tuple[int, int, int]
_NUMBER = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")
_FIRST, _LAST = (0, 0, 0), (10_000, 0, 0)


def parse_release(condor_version: str | None) -> Release | None:
    """The release in an ad's CondorVersion, or in the output of condor_version."""
    found = _NUMBER.search(condor_version or "")
    return (int(found[1]), int(found[2]), int(found[3] or 0)) if found else None


def parse_series(text: str) -> tuple[int, int] | None:
    """The series that a user means by `24.0` or `24.0.3`."""
    found = _NUMBER.fullmatch(text.strip())
    return (int(found[1]), int(found[2])) if found else None


def dotted(release: Release) -> str:
    return ".".join(map(str, release))


@dataclass(frozen=True)
class Releases:
    """Ranges of releases, each without its end. An unknown release is in none."""

    ranges: tuple[tuple[Release, Release], ...]

    def __contains__(self, release: tuple[int, ...] | None) -> bool:
        return self.end_for(release) is not None

    def end_for(self, release: tuple[int, ...] | None) -> Release | None:
        """The end of the range that holds `release`: for a fault, the release that fixes it."""
        return next((end for first, end in self.ranges if release and first <= release < end), None)

    @property
    def first(self) -> str:
        return dotted(self.ranges[0][0])


def _since(first: Release) -> Releases:
    return Releases(((first, _LAST),))


# Features. Those that a fragment relies on count from the first stable series that has them.

HAS_PARALLEL_UNIVERSE = _since((6, 8, 0))
HAS_MACRO_DEFAULTS = _since((8, 2, 0))  # $(NAME:default) and `if`: ConfigIfStack, from 8.1.5
GETS_QUICK_TIMERS = _since((8, 4, 0))  # our choice. NEGOTIATOR_MIN_INTERVAL does nothing before 9.2
HAS_JOB_TRANSFORMS = _since((9, 0, 0))  # in the syntax that we write
HAS_REPLACE_ALL = _since((9, 0, 0))  # fnCall.cpp, from 8.9.1
HAS_NAMED_PERIODIC_RULES = _since((10, 0, 0))  # SYSTEM_PERIODIC_REMOVE_NAMES: user_job_policy.cpp, from 9.5
PARTITIONABLE_BY_DEFAULT = _since((23, 0, 0))  # HTCONDOR-2026
HAS_PERIODIC_VACATE = _since((23, 2, 0))  # user_job_policy.cpp
# `?:` binds looser than `||`. Since HTCONDOR-2530 it binds tightest of all.
HAS_LOOSE_ELVIS = Releases(((_FIRST, (23, 10, 0)),))
HAS_FINAL_BINDINGS = _since((24, 0, 0))  # before, htcondor2 and classad2 were a preview
# The schedd ignores condor_reschedule, and a submission while other jobs are idle (HTCONDOR-3624).
IGNORES_RESCHEDULE = _since((25, 14, 0))

# Faults

# After a restart, the schedd never schedules the parallel jobs that were idle: JobQueueJob::PopulateFromAd
# sets `parallel` only for a job whose universe it has yet to read (HTCONDOR-3624).
FORGETS_IDLE_JOBS = _since((25, 13, 2))
# After a restart, the schedd looks for a running job's slots every minute, and crashes if the job is gone:
# checkReconnectQueue splits a null RemoteHosts (HTCONDOR-3049).
CRASHES_ON_MISSING_JOB = Releases(
    (((23, 8, 0), (23, 10, 25)), ((24, 0, 0), (24, 0, 8)), ((24, 1, 0), (24, 8, 0)))
)
# The schedd crashes if one of several idle parallel jobs starts, and a claim arrives before its next count:
# sortJobs leaves a cluster 0 in the list (HTCONDOR-1337), which computeSchedule plans for (HTCONDOR-3049).
CRASHES_WITH_SEVERAL_IDLE = Releases(
    (((10, 2, 0), (23, 0, 25)), ((23, 1, 0), (23, 8, 0)), *CRASHES_ON_MISSING_JOB.ranges)
)
# The schedd predates a fix for a crash with parallel jobs.
LACKS_CRASH_FIX = Releases(
    (
        (_FIRST, (9, 0, 12)),  # HTCONDOR-986
        ((9, 1, 0), (10, 0, 8)),  # HTCONDOR-1952
        ((10, 1, 0), (23, 0, 25)),  # HTCONDOR-1952 before 10.8, and HTCONDOR-3049 from 10.2
        ((23, 1, 0), (23, 10, 25)),  # HTCONDOR-3049. The version history says 23.10.24, which lacks it
        ((24, 0, 0), (24, 0, 8)),  # HTCONDOR-3049
        ((24, 1, 0), (24, 8, 0)),  # HTCONDOR-3049
        ((25, 1, 0), (25, 11, 0)),  # HTCONDOR-3704
    )
)
