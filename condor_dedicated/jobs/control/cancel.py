"""Ends a job, and has its launchers bring its files back."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from condor_dedicated.condor.codes import COMPLETED, REMOVED, RUNNING
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.status import JobResult, Removal
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import Interrupted, uninterruptible
from condor_dedicated.util.text import count, listing

Tell = Callable[[str], None]
_ANSWER_SECONDS = 15  # for a launcher to take a request


def cancel(job: Job, tell: Tell) -> None:
    """Returns once the job is known to have ended, now or earlier. Anything else is a Problem."""
    status, name = job.status(), job.name_of(job.id.task)
    if name != job.id:
        tell(f"job {job.id} was submitted again as job {name}")
    if status.result:
        return tell(f"nothing to cancel: job {name} {status.phrase}")
    if not job.record.is_ours:
        raise Problem(
            f"job {name} was not submitted by run, batch or sweep, so it cannot be asked to bring its "
            f"files back. To remove it without them: condor_rm {name.cluster}"
        )
    if name.task is not None and not job.queued and not withdraw(job):
        raise Problem(f"task {name} is yet to be queued, so it can be cancelled only with its whole job")
    try:
        return tell(end(job, tell))
    except (ToolError, PermissionError) as error:
        whose = "" if job.record.is_own else f", which is {job.record.owner}'s"
        # For a job that is there, the tools give no clearer word of a refusal.
        why = "HTCondor refused" if whose and "Couldn't find/" in str(error) else error
        raise Problem(f"could not cancel job {name}{whose}: {why}") from None


def withdraw(job: Job) -> bool:
    """Cancel a task that is yet to be queued. False unless it is a task of the user's own array."""
    if job.id.task is None or not job.record.is_dagman or job.record.sweep or not job.record.is_own:
        return False
    job.folder.withdraw(job.id.task, Removal.CANCELLED)
    job.folder.let_start(job.id.task)
    return True


def end(job: Job, tell: Tell) -> str:
    """Returns what became of it. A signal gives the files up, and removes the job at once."""
    name, requests = job.name_of(job.id.task), dict[int, Path]()
    try:
        running = job.stop_starting()
        for record in running:
            with suppress(OSError):
                path = job.folder_of(record.id.task).cancel
                with suppress(FileExistsError):
                    path.touch(exist_ok=False)  # which follows no link, as this may be another user's folder
                requests[record.cluster] = path
        if requests:
            tell(f"ending job {name} and bringing its files back; Ctrl-C gives them up")
            _await_launchers(job.handle, requests)
    except Interrupted:
        _remove(job, requests.values(), tell)
        raise
    cut_off = _remove(job, requests.values(), tell)
    if lost := [record for record in running if record.cluster in cut_off]:
        for record in lost if job.record.is_own else ():
            job.folder_of(record.id.task).remove_drafts(record.iwd)
        was_asked = lost[0].cluster in requests
        why = "the launcher did not answer" if was_asked else f"cannot write to {job.folder.path}"
        which = "its files" if lost[0].id == name else f"the files of {listing(record.id for record in lost)}"
        return f"cancelled job {name}, but {which} did not come back: {why}"
    if len(job.tasks()) > 1:
        return f"cancelled job {name}" + (f", with {count(len(running), 'running task')}" if running else "")
    with suppress(Problem):
        status = job.status()
        if status.result not in (None, JobResult.CANCELLED) and status.exit_code is not None:
            return f"job {name} {status.phrase}, before it could be cancelled"
    return f"cancelled job {name}" + ("" if running or job.states.starts else ", which was not running")


def _await_launchers(handle: JobHandle, requests: Mapping[int, Path]) -> None:
    """A launcher that is ending its job takes the request away, and may then take any time."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while any(
        ad.integer("JobStatus") == RUNNING and (time.monotonic() < deadline or not requests[cluster].exists())
        for cluster, ad in handle.query().items()
        if cluster in requests
    ):
        time.sleep(0.5)


def _remove(job: Job, requests: Iterable[Path], tell: Tell) -> set[int]:
    """Returns the clusters that had not ended by themselves."""
    handle = job.handle
    with uninterruptible():
        for path in requests:
            with suppress(OSError):
                path.unlink()
        left = {cluster for cluster, ad in handle.query().items() if ad.integer("JobStatus") != COMPLETED}
        job.remove(tell)
        handle.await_departure()
        for cluster, ad in handle.query().items():
            if ad.integer("JobStatus") == REMOVED:  # a host does not answer
                handle.force_remove(cluster, Removal.CANCELLED, tell)
    return left
