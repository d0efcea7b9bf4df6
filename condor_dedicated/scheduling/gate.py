"""The gates of this host's parallel jobs. The dedicated scheduler passes over a job whose gate is closed."""

from __future__ import annotations

import time
from collections.abc import Sequence

from condor_dedicated.condor import admin
from condor_dedicated.condor.codes import HELD, IDLE
from condor_dedicated.condor.config.fragment import GATE, HOLD_UNTIL, SET_ASIDE
from condor_dedicated.condor.queries import PARALLEL_JOB
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.jobs import Job, nodes_of

LEASE = 80  # seconds for which a gate stays closed unless it is renewed
_RENEW_WITHIN = 50
# The schedd tests and edits in one step, so a job that has just been given its slots is left alone.
_NOT_STARTED = f"(JobStatus == {IDLE} || JobStatus == {HELD}) && (CurrentHosts == 0 || {HOLD_UNTIL} > time())"


def keep_closed(tools: Tools, queue: Sequence[Job], but: Sequence[int]) -> None:
    """Close the gate of every job that has not started, or renew its lease."""
    now = int(time.time())
    due = (
        job
        for job in queue
        if job.cluster not in but and job.status in (IDLE, HELD) and job.let_through < now + _RENEW_WITHIN
    )
    if any(job.is_gated(now) or not job.ad.integer("CurrentHosts") for job in due):
        which = f"({PARALLEL_JOB}) && {_NOT_STARTED} && !member(ClusterId, {{{', '.join(map(str, but))}}})"
        admin.edit_as_superuser(tools, which, {HOLD_UNTIL: now + LEASE, "MaxHosts": GATE})


def let_through(tools: Tools, job: Job) -> None:
    """All its procs at once. Where they agree, MaxHosts is a plain number again, for scripts that read it."""
    sizes = set(map(nodes_of, job.procs))
    nodes = sizes.pop() if len(sizes) == 1 else "MinHosts"
    edits = {HOLD_UNTIL: int(time.time()) - 1, "MaxHosts": nodes}
    admin.edit_as_superuser(tools, f"ClusterId == {job.cluster}", edits)


def set_aside(tools: Tools, job: Job, seconds: int) -> None:
    admin.edit_as_superuser(tools, f"ClusterId == {job.cluster}", {SET_ASIDE: int(time.time()) + seconds})
