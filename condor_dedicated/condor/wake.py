"""Has a schedd look at a waiting parallel job now, and not after SCHEDD_INTERVAL.

From 25.14 on a schedd ignores condor_reschedule, and overlooks a submission if serial jobs were idle at its
last look. It does look when a held job is released.
"""

from __future__ import annotations

import re
from contextlib import suppress

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.event_log import WAKE_REASON
from condor_dedicated.condor.queue import IDLE, PARALLEL_UNIVERSE, TAG, JobHandle
from condor_dedicated.condor.tools import ToolError

_IGNORES_RESCHEDULE = (25, 14)
_SOON = 15  # seconds
_WAITING = f"JobStatus == {IDLE} && JobUniverse == {PARALLEL_UNIVERSE} && CurrentHosts == 0"


def wake_schedd(handle: JobHandle) -> None:
    """For jobs that lack only the schedd's next pass."""
    handle.reschedule()
    _release_if_asleep(handle, "true")


def announce_submission(handle: JobHandle) -> None:
    """For a job that has just been submitted."""
    _release_if_asleep(handle, "TotalIdleJobs > 0")


def _release_if_asleep(handle: JobHandle, condition: str) -> None:
    with suppress(ToolError):
        if not _is_asleep(handle, condition):
            return
        ours = handle.narrowed(f"{TAG} =!= undefined")
        try:  # the schedd tests and holds in one step, so a job that has just started is left alone
            ours.narrowed(_WAITING).hold(WAKE_REASON)
        finally:
            ours.narrowed(f"regexp({quote(f'^{WAKE_REASON}')}, HoldReason)").release()


def _is_asleep(handle: JobHandle, condition: str) -> bool:
    """Whether their schedd meets `condition`, ignores condor_reschedule, and will not soon look anyway."""
    ads = handle.ads("GlobalJobId,JobStatus,JobUniverse")
    idle = [
        ad for ad in ads if (ad.integer("JobStatus"), ad.integer("JobUniverse")) == (IDLE, PARALLEL_UNIVERSE)
    ]
    for line in handle.schedd_values(idle[0], condition, "MyAddress", "CondorVersion") if idle else ():
        found = re.match(r"(<\S+>) \$CondorVersion: ([0-9]+)\.([0-9]+)", line)
        if found and (int(found[2]), int(found[3])) >= _IGNORES_RESCHEDULE:
            interval = in_daemon(handle.tools, found[1], "schedd", ["SCHEDD_INTERVAL"]).get("SCHEDD_INTERVAL")
            seconds = (interval and interval.value) or ""
            return not (seconds.isdecimal() and int(seconds) <= _SOON)
    return False
