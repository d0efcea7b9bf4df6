"""Follows a job that was submitted earlier, to its exit code. Whatever ends the command leaves the job."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from condor_dedicated.condor.queue import HELD, REMOVED
from condor_dedicated.condor.records import JobId, JobRecord, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.control.follow import Follower, exit_status
from condor_dedicated.jobs.control.job_output import JobOutput
from condor_dedicated.jobs.control.monitor import JobEnd, JobMonitor, JobOutcome
from condor_dedicated.jobs.control.resubmission import resubmit, retries_of
from condor_dedicated.jobs.control.tasks import follow_tasks
from condor_dedicated.jobs.run import Terminal
from condor_dedicated.launcher.shared.interface import NODE_LOST
from condor_dedicated.sweep import control
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import uninterruptible
from condor_dedicated.util.lock import FolderLock
from condor_dedicated.workflow import SnapshotSource

_MOST_DROPS = 5
_PATIENCE = 300  # seconds
_Answer = TypeVar("_Answer")


def attach(job: int | JobId, source: SnapshotSource, terminal: Terminal, show_output: bool = True) -> int:
    """The job's exit code. Any other end is a Problem."""
    records, name = Records(source.tools, source.schedd), JobId(job) if isinstance(job, int) else job
    found = records.find(name.cluster)
    job, task, _ = name = name.settled(found)
    if not found.sweep and not found.has_folder:
        raise Problem(f"job {job} was not submitted by run, batch or sweep; condor_tail shows its output")
    if task is not None and not (found.is_dag and found.is_batch):
        raise Problem(f"job {job} is no array, so give {job} and not {name}")
    _check_readable(found)
    if found.sweep:
        return control.follow(Path(found.sweep), source, terminal.tell)
    output = JobOutput(terminal, show_output, many=found.is_dag)
    if found.is_dag:
        code = follow_tasks(found, task, records, source, output)
    else:
        code = Attachment(found, records, source, output).follow()
    return exit_status(code, terminal.tell)


def _check_readable(job: JobRecord) -> None:
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            next(Path(job.sweep or job.folder).iterdir(), None)
    except PermissionError:
        whose = "" if job.is_own else f" is {job.owner}'s, and"
        raise Problem(f"job {job.cluster}{whose} has its files in a folder that you may not read") from None


class Attachment:
    """A follower of one job, and of those that take its place when HTCondor cannot go on with it."""

    def __init__(self, job: JobRecord, records: Records, source: SnapshotSource, output: JobOutput) -> None:
        self._job, self._records, self._source, self._output = job, records, source, output
        self._tell, self._lock = output.terminal.tell, FolderLock(job.folder)
        self._drops = 0

    def follow(self) -> int:
        try:
            while (code := self._follow_one()) is None:
                pass
            return code
        finally:
            self._lock.release()

    def _follow_one(self) -> int | None:
        """None if another job has taken this one's place."""
        job = self._job
        if job.status == REMOVED and self._find_successor():
            return None
        if job.has_ended or job.status == HELD:
            self._output.show_whole(job)
            return self._code_of(job)
        outcome = self._watch()
        if outcome is None:
            return None
        if outcome.end in (JobEnd.REMOVED, JobEnd.DROPPED) and self._find_successor():
            return None
        last = self._output.finish(job, outcome, self._records)
        if outcome.end is JobEnd.NODE_LOST:
            self._tell(outcome.reason)
        if outcome.exit_code is not None:
            return outcome.exit_code
        if last.has_ended:  # the log may be gone, or not have been written
            return self._code_of(last)
        queued = outcome.end in (JobEnd.HELD, JobEnd.REMOTE_ERROR)
        raise Problem(f"{outcome.reason}{self._advice() if queued else ''}")

    def _code_of(self, job: JobRecord) -> int:
        if job.status == HELD:
            raise Problem(f"job {job.cluster} is held: {job.ad.string('HoldReason')}{self._advice()}")
        if job.lost_a_host:
            self._tell(f"job {job.cluster} {job.ending}")
            return NODE_LOST
        if job.exit_code is None:
            raise Problem(f"job {job.cluster} {job.ending}")
        return job.exit_code

    def _advice(self) -> str:
        return f". It is still in the queue; see `condor-dedicated doctor {self._job.cluster}`, or cancel it"

    def _watch(self) -> JobOutcome | None:
        """None if we have submitted the job again."""
        job, handle = self._job, self._records.handle(f"ClusterId == {self._job.cluster}")
        monitor = JobMonitor(resumes=bool(job.launcher_option("--checkpoint")))
        with ExitStack() as mending:

            def may_remove(cluster: int = job.cluster) -> bool:
                if may := self._may_mend():  # a signal must not come between removing and submitting
                    mending.enter_context(uninterruptible())
                return may

            follower = Follower(self._source, handle, monitor, self._tell, may_remove)
            follower.add(job.cluster, job.log, self._output.relay(job), midway=True)
            while monitor.active:
                mending.close()
                follower.step()
            outcome, retries = monitor.outcomes[job.cluster], retries_of(job)
            if outcome.end is JobEnd.DROPPED and self._drops < _MOST_DROPS and self._patiently(may_remove):
                self._drops += 1
            elif outcome.end is JobEnd.NODE_LOST and outcome.tries <= retries:
                retries -= outcome.tries
            else:
                return outcome
            self._tell(f"{outcome.reason}; submitting it again")
            cluster = resubmit(job, self._records, self._source, retries, outcome.silent_hosts)
            self._tell(f"submitted job {cluster}")
        self._job = self._patiently(lambda: self._records.find(cluster))
        return None

    def _patiently(self, ask: Callable[[], _Answer]) -> _Answer:
        """A schedd stalls while it calls a host that is gone, and takes some time to restart."""
        deadline = time.monotonic() + _PATIENCE
        with suppress(ToolError):
            return ask()
        self._tell(f"job {self._job.cluster} cannot be seen for now")
        while time.monotonic() < deadline:
            time.sleep(5)
            with suppress(ToolError):
                return ask()
        return ask()

    def _may_mend(self) -> bool:
        job = self._job
        submitted_by_us = job.tag and "DAGManJobId" not in job.ad and (job.folder / "job.sub").exists()
        if not (job.is_own and submitted_by_us and self._lock.take()):
            return False
        return self._records.successor(job) is None  # or the lock's last holder has done it

    def _find_successor(self) -> bool:
        """Whoever has the lock may be about to submit one."""
        deadline = time.monotonic() + 4 * self._source.timeout
        while True:
            settled = not self._job.is_own or self._lock.take()
            if successor := self._patiently(lambda: self._records.successor(self._job)):
                self._tell(f"job {self._job.cluster} was submitted again as job {successor.cluster}")
                self._job = successor
                self._lock.release()
                return True
            if settled or time.monotonic() > deadline:
                return False
            time.sleep(1)
