"""A job's stay in the queue, which ends with the block that it was submitted in."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.queue import Ticket
from condor_dedicated.condor.tools import ToolError, ToolTimeout
from condor_dedicated.jobs.interrupts import held_back
from condor_dedicated.jobs.layout import Layout
from condor_dedicated.workflow import Source


class Submission:
    """Owns a new folder under `parent`, and the job once it is submitted. However the block ends, both go.

    Set `keep_files` to keep the folder, `detached` to keep both, and `ended` once the job is ending.
    """

    def __init__(self, source: Source, parent: Path, tell: Callable[[str], None]) -> None:
        self.source, self.tell, self._parent = source, tell, parent
        self.cluster: int | None = None
        self.keep_files = self.detached = self.ended = self._sent = False

    def __enter__(self) -> Submission:
        self.layout = Layout.fresh(self._parent)
        schedd = self.source.schedd and schedd_of(self.source.schedd)
        self.ticket = Ticket(self.source.tools, schedd, self.layout.tag)
        return self

    def submit(self) -> int:
        """Submit the folder's submit file. This may be done again once the job before has `ended`."""
        if self._sent:
            self._await_departure()
            self.layout.log.unlink(missing_ok=True)
        self.cluster, self.ended = None, False
        self._sent = True  # from here on the schedd may have the job, whatever becomes of condor_submit
        try:
            self.cluster = self.ticket.submit(self.layout.submit_file)
        except ToolError as error:
            self._sent = isinstance(error, ToolTimeout)  # any other error is a refusal
            raise
        return self.cluster

    def __exit__(self, *_: object) -> None:
        if self.detached:
            return
        with held_back():
            try:
                news = self._withdraw() if self._sent else None
            except ToolError as error:
                news = f"the job may still be in the queue ({error}). To be sure: {self.ticket.removal}"
                self.keep_files |= self.cluster is not None
            if not self.keep_files:
                shutil.rmtree(self.layout.folder, ignore_errors=True)
            with suppress(OSError):  # after a hang-up there is no terminal to write to
                if news:
                    self.tell(news)
                if self.keep_files:
                    self.tell(f"the job's files are in {self.layout.folder}")

    def _withdraw(self) -> str | None:
        removed = not self.ended and self.ticket.remove()
        self._await_departure()
        return f"removed {f'job {self.cluster}' if self.cluster else 'the job'}" if removed else None

    def _await_departure(self) -> None:
        """Until the job has left the queue, HTCondor still writes into its folder."""
        deadline = time.monotonic() + self.source.timeout
        with suppress(ToolError):
            while self.ticket.look() and time.monotonic() < deadline:
                time.sleep(0.1)
