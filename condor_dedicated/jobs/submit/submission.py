"""Submits a job, and removes it and its folder however the command ends."""

from __future__ import annotations

import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.queue import RUNNING, JobHandle
from condor_dedicated.condor.tools import ToolError, ToolTimeout
from condor_dedicated.condor.wake import announce_submission
from condor_dedicated.diagnosis.results import Report
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.util.interrupts import interruptible, uninterruptible
from condor_dedicated.util.lock import FolderLock
from condor_dedicated.workflow import SnapshotSource

_CANCEL_SECONDS = 15  # for the launcher to take a request


class Submission:
    """The owner of a new folder under `parent`, and of the job in the queue. Both go when the block ends.

    Set `keep_files` to keep the folder, `detached` to keep both, and `ended` once the job is ending.
    """

    def __init__(self, source: SnapshotSource, parent: Path, tell: Callable[[str], None]) -> None:
        tag = uuid.uuid4().hex
        self.source, self.tell = source, tell
        self.folder = JobFolder(parent / f"condor-dedicated-{tag[:10]}", tag)
        self.handle = JobHandle.tagged(source.tools, source.schedd and schedd_of(source.schedd), tag)
        self.cluster: int | None = None
        self._lock = FolderLock(self.folder.path)
        self.keep_files = self.detached = self.ended = self._sent = False

    def __enter__(self) -> Submission:
        self.folder.create()
        self._lock.take()
        return self

    def prepare(self, spec: JobSpec) -> Report:
        """Write a staged job into the folder, and have doctor look at it."""
        self.folder.write(spec)
        return doctor.before_submitting(self.source, self.folder.submit_file)

    def submit(self) -> int:
        """Submit the folder's submit file. This may be done again once the job before has `ended`."""
        if self._sent:
            await_departure(self.handle)
            self.folder.log.unlink(missing_ok=True)
        self.cluster, self.ended = None, False
        self._sent = True  # from here on the schedd may have the job, whatever becomes of condor_submit
        try:
            self.cluster = self.handle.submit(self.folder.submit_file)
        except ToolError as error:
            self._sent = isinstance(error, ToolTimeout)  # any other error is a refusal
            raise
        announce_submission(self.handle)
        return self.cluster

    def cancel(self) -> None:
        """Have the launcher end a running job, so that its files come back. A new signal stops the wait."""
        with suppress(ToolError, OSError):
            if not (running := _running(self.handle)):
                return
            self.folder.cancel.touch()
            with suppress(OSError):  # after a hang-up there is no terminal
                self.tell(
                    f"ending job {self.cluster} and bringing its files back; another Ctrl-C gives them up"
                )
            time.sleep(1)  # one signal may come twice, as from `timeout`
            with interruptible():
                await_launchers(self.handle, dict.fromkeys(running, self.folder.cancel))

    def __exit__(self, *_: object) -> None:
        if self.detached:
            self._lock.release()
            return
        with uninterruptible():
            try:
                message = self._remove() if self._sent else None
            except ToolError as error:
                message = f"the job may still be in the queue ({error}). To be sure: {self.handle.rm_command}"
                self.keep_files |= self.cluster is not None
            self._lock.release()
            self.folder.remove_drafts()
            self.keep_files |= self.folder.has_checkpoint()
            if not self.keep_files:
                shutil.rmtree(self.folder.path, ignore_errors=True)
            with suppress(OSError):  # after a hang-up there is no terminal to write to
                if message:
                    self.tell(message)
                if self.keep_files:
                    self.tell(f"the job's files are in {self.folder.path}")

    def _remove(self) -> str | None:
        removed = not self.ended and self.handle.remove(tell=self.tell)
        await_departure(self.handle)
        return f"removed {f'job {self.cluster}' if self.cluster else 'the job'}" if removed else None


def await_launchers(handle: JobHandle, requests: Mapping[int, Path]) -> None:
    """Wait for the running clusters whose launchers end them. One that does takes its request away."""
    deadline = time.monotonic() + _CANCEL_SECONDS
    while any(
        cluster in requests and (time.monotonic() < deadline or not requests[cluster].exists())
        for cluster in _running(handle)
    ):
        time.sleep(0.5)


def await_departure(handle: JobHandle) -> None:
    """Until a job has left the queue, HTCondor still writes into its folder."""
    deadline = time.monotonic() + handle.tools.timeout
    with suppress(ToolError):
        while handle.query() and time.monotonic() < deadline:
            time.sleep(0.1)


def _running(handle: JobHandle) -> list[int]:
    return [cluster for cluster, ad in handle.query().items() if ad.integer("JobStatus") == RUNNING]
