"""Has a schedd look at a waiting parallel job now, and not after SCHEDD_INTERVAL.

From 25.14 on a schedd ignores condor_reschedule, and overlooks a submission if serial jobs were idle at its
last look. It does look when a held job is released.
"""

from __future__ import annotations

import time
from contextlib import suppress

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import IDLE, PARALLEL_UNIVERSE
from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.event_log import WAKE_REASON
from condor_dedicated.condor.names import TAG
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.releases import IGNORES_RESCHEDULE
from condor_dedicated.condor.tools import ToolError

_SOON = 15  # seconds


def wake_schedd(handle: JobHandle) -> None:
    """For jobs that lack only the schedd's next pass."""
    handle.reschedule()
    _release_if_asleep(handle, least_idle=0)


def announce_submission(handle: JobHandle) -> None:
    """For a job that has just been submitted."""
    _release_if_asleep(handle, least_idle=1)


def wake_for_next_task(tasks: JobHandle) -> None:
    """For a DAG that is about to submit a task, to a schedd that ignores condor_reschedule."""
    idle = tasks.narrowed(f"JobStatus == {IDLE}")
    for _ in range(10):
        if idle.query():
            return hold_and_release(tasks)
        time.sleep(0.5)
    return None


def hold_and_release(handle: JobHandle) -> None:
    """The schedd tests and holds in one step, so a job that has just started is left alone."""
    try:
        handle.narrowed(f"JobStatus == {IDLE} && CurrentHosts == 0").hold(WAKE_REASON)
    finally:
        handle.narrowed(f"regexp({quote(f'^{WAKE_REASON}')}, HoldReason)").release()


def _release_if_asleep(handle: JobHandle, least_idle: int) -> None:
    """If the schedd counts that many idle serial jobs, ignores condor_reschedule, and will not look soon."""
    ours = handle.narrowed(f"{TAG} =!= undefined && JobUniverse == {PARALLEL_UNIVERSE}")
    with suppress(ToolError):
        idle = ours.narrowed(f"JobStatus == {IDLE}").ads("GlobalJobId")
        schedd = handle.schedd_of(idle[0]) if idle else None
        if schedd and schedd.release in IGNORES_RESCHEDULE and schedd.idle_jobs >= least_idle:
            interval = in_daemon(handle.tools, schedd.address, "schedd", ["SCHEDD_INTERVAL"])
            seconds = interval["SCHEDD_INTERVAL"].value if "SCHEDD_INTERVAL" in interval else None
            if not (seconds and seconds.isdecimal() and int(seconds) <= _SOON):
                hold_and_release(ours)
