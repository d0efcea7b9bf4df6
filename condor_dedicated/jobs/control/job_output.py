"""Shows the output of jobs that were submitted earlier, and says so where it cannot."""

from __future__ import annotations

from contextlib import suppress
from itertools import count

from condor_dedicated.condor.records import JobRecord, Records
from condor_dedicated.jobs.control.monitor import JobOutcome
from condor_dedicated.jobs.control.relay import BatchRelay, GrowingFiles, OutputRelay, SilentRelay
from condor_dedicated.jobs.run import Terminal
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.submission import await_departure
from condor_dedicated.util.errors import Problem

_MOST_TOLD = 20  # tasks whose files are not where they wrote them


class JobOutput:
    """The relays of one job and its successors, or of `many` tasks that run at once.

    Without `shown`, it shows only why a batch job's script did not start.
    """

    def __init__(self, terminal: Terminal, shown: bool, many: bool) -> None:
        self.terminal, self._shown, self._many = terminal, shown, many
        self._files = GrowingFiles(by_line=many)
        self._relays: dict[int, OutputRelay] = {}
        self._told = count()

    def relay(self, job: JobRecord) -> OutputRelay:
        """A run has one for all its successors, as it remembers what a checkpoint has shown."""
        key, streams = job.cluster if job.is_batch else 0, (self.terminal.stdout, self.terminal.stderr)
        if key not in self._relays:
            if not self._shown:
                self._relays[key] = SilentRelay(job.folder, *streams)
            elif job.is_batch:
                self._relays[key] = BatchRelay(job.folder, *streams, job.iwd, self._files)
            else:
                resumes = bool(job.launcher_option("--checkpoint"))
                streamed = job.ad.boolean("StreamOut") is not False
                self._relays[key] = OutputRelay(job.folder, *streams, streamed, resumes)
        self._relays[key].see(job.ad)
        return self._relays[key]

    def show_whole(self, job: JobRecord) -> None:
        """For a job that is not running, and was not followed."""
        if job.ad.integer("NumJobStarts") or job.exit_code is not None:
            for node in range(job.ad.integer("MinHosts") or 1):
                self.relay(job).start(node)
            self.close(job)

    def finish(self, job: JobRecord, outcome: JobOutcome, records: Records) -> JobRecord:
        """For a job that was followed. Returns its last ad, where its log leaves something open."""
        if job.is_batch or not job.log.exists() or outcome.exit_code is None:
            if outcome.exit_code is not None:
                await_departure(records.handle(f"ClusterId == {job.cluster}"))
            with suppress(Problem):
                job = records.find(job.cluster)
        if outcome.tries:
            self.close(job)
        else:
            self.show_whole(job)
        return job

    def close(self, job: JobRecord) -> None:
        """Show the rest, by the job's last ad."""
        self.relay(job).finish()
        name, script_started = job.id, "ChirpBatchOutput" in job.ad
        if not self._shown and job.is_batch and not script_started:
            errors = OutputRelay(job.folder, self.terminal.stderr, self.terminal.stderr)
            errors.start(0)
            errors.finish()
        elif self._shown and not script_started and not (job.folder / "out.0").exists():
            self.terminal.tell(
                f"cannot show all the output of job {name}: there is no {job.folder / 'out.0'}"
            )
        for attribute in ("ChirpBatchOutput", "ChirpBatchError"):
            path = job.iwd / (job.ad.string(attribute) or "")
            if why := self._files.unreadable.pop(path, None):
                self.terminal.tell(f"cannot show the output of job {name} in {path}: {why}")
        if job.is_batch and (said := job.ad.string("ChirpMpiFiles")) and next(self._told) < _MOST_TOLD:
            self.terminal.tell(f"job {name}: {said}")
        if job.has_ended and job.is_own:
            JobFolder(job.folder).remove_drafts(job.iwd)
        if self._many:
            self._relays.pop(job.cluster, None)
