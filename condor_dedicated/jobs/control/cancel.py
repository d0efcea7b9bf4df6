"""Ends a job that was submitted earlier, as Ctrl-C ends that of run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from condor_dedicated.condor.queue import CANCEL_REASON, COMPLETED, HELD, IDLE, REMOVED, JobHandle
from condor_dedicated.condor.records import TASK, JobId, JobRecord, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.control.tasks import CANCELLING
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.submission import await_departure, await_launchers
from condor_dedicated.launcher.shared.interface import CANCELLED
from condor_dedicated.sweep import control
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import Interrupted, uninterruptible
from condor_dedicated.util.text import count, listing
from condor_dedicated.workflow import SnapshotSource

Tell = Callable[[str], None]


def cancel(name: JobId, source: SnapshotSource, tell: Tell) -> None:
    """Returns once the job is known to have ended, now or earlier. Anything else is a Problem."""
    records = Records(source.tools, source.schedd)
    job = records.find(name.cluster)
    name = name.settled(job)
    if name.task is not None:
        job = _task_of(job, name, records)
    elif job.sweep:
        with _naming_failure(job):
            return control.cancel(Path(job.sweep), source, tell)
    elif job.status == REMOVED and (successor := records.successor(job)):
        tell(f"job {name} was submitted again as job {successor.cluster}")
        job = successor
    if job.has_ended:
        return tell(f"nothing to cancel: job {job.id} {job.ending}")
    if not job.tag:
        raise Problem(
            f"job {name} was not submitted by run, batch or sweep, so it cannot be asked to bring its "
            f"files back. To remove it without them: condor_rm {job.cluster}"
        )
    with _naming_failure(job):
        return tell(_end(job, records, tell))


@contextmanager
def _naming_failure(job: JobRecord) -> Iterator[None]:
    try:
        yield
    except (ToolError, PermissionError) as error:
        whose = "" if job.is_own else f", which is {job.owner}'s"
        # For a job that is there, the tools give no clearer word of a refusal.
        why = "HTCondor refused" if whose and "Couldn't find/" in str(error) else error
        raise Problem(f"could not cancel job {job.id}{whose}: {why}") from None


def _task_of(dag: JobRecord, name: JobId, records: Records) -> JobRecord:
    if dag.sweep:
        raise Problem(f"a sweep is cancelled whole, as {name.cluster}; condor_rm removes one of its jobs")
    if not dag.is_dag:
        raise Problem(f"job {name.cluster} is no array, so give {name.cluster} and not {name}")
    constraint = f"DAGManJobId == {name.cluster} && {TASK} == {name.task}"
    if found := records.queued(constraint) or records.past_since(dag, constraint):
        return found[0]
    later = "" if dag.has_ended else ". One that is yet to be queued can be cancelled only with its array"
    raise Problem(f"there is no task {name} in the queue or the history{later}")


def _end(job: JobRecord, records: Records, tell: Tell) -> str:
    """Returns what became of it."""
    own = records.handle(f"ClusterId == {job.cluster}")
    nodes = records.handle(f"DAGManJobId == {job.cluster}") if job.is_dag else own
    whole = records.handle(f"{own.constraint} || {nodes.constraint}")
    requests: dict[int, Path] = {}
    if job.is_dag and job.status != HELD:  # removing DAGMan would kill its nodes at once
        own.hold(CANCELLING)
    try:
        nodes.narrowed(f"(JobStatus == {IDLE} || JobStatus == {HELD})").remove(CANCEL_REASON)
        running = [node for node in records.queued(nodes.constraint) if not node.has_ended]
        requests = {node.cluster: path for node in running if (path := _request(node))}
        if requests:
            tell(f"ending job {job.id} and bringing its files back; Ctrl-C gives them up")
            await_launchers(nodes, requests)
    except Interrupted:
        _remove(whole, requests.values(), tell)
        raise
    cut_off = _remove(whole, requests.values(), tell)
    for node in running:
        if node.cluster in cut_off and node.is_own:
            JobFolder(node.folder).remove_drafts(node.iwd)
    if lost := [node for node in running if node.cluster in cut_off]:
        asked = lost[0].cluster in requests
        why = "the launcher did not answer" if asked else f"cannot write to {lost[0].folder}"
        which = f"the files of {listing(node.id for node in lost)}" if job.is_dag else "its files"
        return f"cancelled job {job.id}, but {which} did not come back: {why}"
    return _how_it_ended(job, len(running), records)


def _request(job: JobRecord) -> Path | None:
    path = JobFolder(job.folder).cancel
    try:
        with suppress(FileExistsError):
            path.touch(exist_ok=False)  # which follows no link, as this may be another user's folder
    except OSError:
        return None
    return path


def _remove(handle: JobHandle, requests: Iterable[Path], tell: Tell) -> set[int]:
    """Returns the clusters that had not ended by themselves."""
    with uninterruptible():
        for path in requests:
            with suppress(OSError):
                path.unlink()
        left = {cluster for cluster, ad in handle.query().items() if ad.integer("JobStatus") != COMPLETED}
        if left:
            handle.remove(CANCEL_REASON, tell)
        await_departure(handle)
        for cluster, ad in handle.query().items():
            if ad.integer("JobStatus") == REMOVED:  # a host does not answer
                handle.force_remove(cluster, CANCEL_REASON, tell)
    return left


def _how_it_ended(job: JobRecord, running: int, records: Records) -> str:
    if job.is_dag and running:
        return f"cancelled job {job.id}, with {count(running, 'running task')}"
    with suppress(Problem):
        job = records.find(job.cluster)
    if not job.is_dag and job.exit_code not in (None, CANCELLED):
        return f"job {job.id} {job.ending}, before it could be cancelled"
    return f"cancelled job {job.id}" + ("" if running else ", which was not running")
