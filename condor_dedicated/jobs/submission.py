"""Submits a job, and removes it and its folder however the command ends."""

from __future__ import annotations

import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.names import TAG
from condor_dedicated.condor.records import Records
from condor_dedicated.condor.tools import ToolError, ToolTimeout
from condor_dedicated.condor.wake import announce_submission
from condor_dedicated.diagnosis.results import Report, Severity, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control import cancel
from condor_dedicated.jobs.control.follow import Follower
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import OutputView, Terminal
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import Interrupted, interruptible, uninterruptible
from condor_dedicated.workflow import SnapshotSource


class Submission:
    """The owner of a new folder under `parent`, and of the job in the queue. Both go when the block ends.

    Set `keep_files` to keep the folder, and `detached` to keep both.
    """

    def __init__(self, source: SnapshotSource, parent: Path, tell: Callable[[str], None]) -> None:
        tag = uuid.uuid4().hex
        self.source, self._tell = source, tell
        self.folder = JobFolder(parent / f"condor-dedicated-{tag[:10]}", tag)
        self.records = Records(source.tools, source.schedd)
        # The tag finds the job even if condor_submit never gave its number.
        self._handle = self.records.handle(f"{TAG} == {quote(tag)}")
        self.spec = JobSpec()
        self._job: Job | None = None
        self.keep_files = self.detached = self._sent = False

    def __enter__(self) -> Submission:
        self.folder.create()
        return self

    def write(self, spec: JobSpec) -> None:
        """Write a staged job into the folder."""
        self.spec = self.folder.store(spec)
        self.folder.write_job(self.spec)

    def prepare(self, spec: JobSpec) -> Report:
        """Write it, and have doctor look at it."""
        self.write(spec)
        return doctor.before_submitting(self.source, self.folder.submit_file)

    def submit(self, held: bool = False) -> Job:
        self._sent = True  # from here on the schedd may have the job, whatever becomes of condor_submit
        try:
            cluster = self._handle.submit(self.folder.submit_file, held, not self.spec.is_dag)
        except ToolError as error:
            self._sent = isinstance(error, ToolTimeout)  # any other error is a refusal
            raise
        self._job = Job.submitted(cluster, self.folder, self.spec, self.records)
        announce_submission(self._handle)
        return self._job

    def follow(
        self, job: Job, terminal: Terminal, why_stop: Callable[[], str | None] = lambda: None
    ) -> str | None:
        """Returns why it was followed no further, if it has not ended. A signal ends it as `cancel` does."""
        self._tell(f"submitted job {job.id}")
        view = OutputView(job, terminal)
        try:
            return Follower(job, view, self.source, self.spec.limits).follow(why_stop)
        except (Interrupted, BrokenPipeError):
            with suppress(ToolError, OSError):
                time.sleep(1 if job.states.runs else 0)  # one signal may come twice, as from `timeout`
                with interruptible():
                    self._say(cancel.end(job, self._say))
                view.finish()
            raise

    def __exit__(self, *_: object) -> None:
        if self.detached:
            return
        with uninterruptible():
            try:
                if self._sent:
                    job = self._job
                    if not (job and job.is_over) and self._handle.remove(tell=self._say):
                        self._say(f"removed job {job.name_of(None)}" if job else "removed the job")
                    self._handle.await_departure()
            except ToolError as error:
                self._say(
                    f"the job may still be in the queue ({error}). To be sure: {self._handle.rm_command}"
                )
                self.keep_files |= self._job is not None
            self.folder.remove_drafts()
            if self.keep_files or self.folder.has_checkpoint():
                self._say(f"the job's files are in {self.folder.path}")
            else:
                shutil.rmtree(self.folder.path, ignore_errors=True)

    def _say(self, message: str) -> None:
        with suppress(OSError):  # after a hang-up there is no terminal
            self._tell(message)


def check_verdict(report: Report, terminal: Terminal, force: bool, is_followed: bool) -> None:
    """Refuse a job that could never start, and say if it has to wait."""
    verdict = doctor.verdict_of(report)
    if verdict.verdict is Verdict.BLOCKED and not force:
        terminal.show(report)
        raise Problem("not submitted, as it could never start. --force submits it all the same")
    if verdict.verdict is Verdict.UNKNOWN:
        terminal.tell(f"could not tell whether this job can start: {verdict.reason}")
    elif verdict.verdict is Verdict.WAITING:
        # The collector may still show the job before. A job that is followed is explained once it does wait.
        if not is_followed:
            terminal.tell(f"this job may have to wait: {verdict.reason}")
    elif verdict.verdict is not Verdict.STARTING:
        terminal.tell(f"this job will wait: {verdict.reason}")
    for finding in report.having(Severity.WARNING):
        terminal.tell(f"warning: {finding.summary} ({finding.id})")
