"""Shows a job's output while it is followed, and says so where it cannot."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, takewhile
from typing import BinaryIO

from condor_dedicated.condor.codes import REMOVED
from condor_dedicated.condor.event_log import EventType
from condor_dedicated.diagnosis.results import Report
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.relay import BatchRelay, GrowingFiles, OutputRelay
from condor_dedicated.jobs.model.status import JobState, Removal
from condor_dedicated.jobs.model.task_states import Change, Task
from condor_dedicated.util.text import count as counted
from condor_dedicated.util.text import host_ranges, listing

_MOST_TOLD = 20  # messages about where tasks start, and as many about files that came back elsewhere


@dataclass(frozen=True)
class Terminal:
    """The program's three streams, and where our own messages and doctor's reports go."""

    stdin: BinaryIO | None
    stdout: BinaryIO
    stderr: BinaryIO
    tell: Callable[[str], None]
    show: Callable[[Report], None]


class View:
    """What a follower shows of a job. Entering it shows what has happened so far."""

    pause = 0.5  # seconds between polls
    awaits_ads = False  # whether a query of the queue would soon be of use

    def __init__(self, job: Job, terminal: Terminal) -> None:
        self._job, self._terminal, self.tell = job, terminal, terminal.tell

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def show(self, change: Change) -> None:
        pass

    def poll(self) -> None:
        pass

    def see_queue(self) -> None:
        pass

    def finish(self) -> None:
        """The job has ended, or is followed no further."""


class OutputView(View):
    """The output of run or batch. Without `shown`, only why a script failed or did not start."""

    def __init__(self, job: Job, terminal: Terminal, shown: bool = True) -> None:
        super().__init__(job, terminal)
        self._shown, self._is_batch = shown, job.record.kind == "batch"
        self._is_one = len(job.tasks()) == 1
        self._files = GrowingFiles(by_line=not self._is_one)
        self._relays: dict[Task, OutputRelay] = {}
        self._ended: set[Task] = set()  # whose last ad is yet to be seen
        self._restarts: dict[Task, str] = {}  # not yet told, as a job that is removed logs the same
        self._starts_told, self._notes_told = count(), count()

    def __enter__(self) -> None:
        if (name := self._job.name_of(self._job.id.task)) != self._job.id:
            self.tell(f"job {self._job.id} was submitted again as job {name}")
        for task, status in self._job.tasks().items():
            if run := self._job.states.runs.get(task):
                for node in run.hosts:
                    self._relay(task).start(node)
                self._tell_hosts(task)
            elif status.result:
                self._ended.add(task)
        self._update()

    def show(self, change: Change) -> None:
        task, before, status, event = change
        if event and status.state is JobState.RUNNING:
            if event.starts_node:
                self._tell_restart(task)
                self._relay(task).start(event.node)
            if event.type is EventType.EXECUTE:
                self._tell_hosts(task)
        elif status != before:
            if task in self._relays:
                self._relays[task].finish()
            self._restarts.pop(task, None)
            if status.result:
                self._ended.add(task)
            elif status.state is JobState.HELD and not self._is_one:
                self.tell(f"job {self._job.name_of(task)} {status.phrase}")
            elif status.state is JobState.IDLE and status.reason and not self._job.states.has_ended(task):
                self._restarts[task] = status.reason
        self._update()

    def poll(self) -> None:
        for relay in self._relays.values():
            relay.poll()

    def see_queue(self) -> None:
        job, queued = self._job, {record.id.task for record in self._job.queued}
        for task in list(self._restarts):
            if task in queued and (record := job.record_of(task)) and record.status != REMOVED:
                self._tell_restart(task)
        for task in self._relays:
            self._relay(task)
        self._close(self._ended - queued)
        self._update()

    def finish(self) -> None:
        job, tasks = self._job, self._job.tasks()
        if self._is_batch and job.is_over and any(task in self._relays for task in self._ended):
            job.handle.await_departure()  # the shadow logs the end before it updates the ad
        self._close({*self._ended, *self._relays, *(task for task in tasks if not tasks[task].result)})
        ended = {job.name_of(task): status for task, status in tasks.items() if status.result}
        failed = [f"{name} ({status.exit_code})" for name, status in ended.items() if status.exit_code]
        if failed and not self._is_one:
            self.tell(f"{len(failed)} of {counted(len(tasks), 'task')} failed: {listing(failed)}")
        lost = {name for name, status in ended.items() if status.reason.startswith(Removal.LOST_HOST)}
        unfinished = [name for name, status in ended.items() if status.exit_code is None or name in lost]
        if unfinished:
            more = f"; {len(unfinished) - 1} more did not finish" if unfinished[1:] else ""
            self.tell(f"job {unfinished[0]} {ended[unfinished[0]].phrase}{more}")

    def _update(self) -> None:
        self.pause = max(0.05, 0.002 * len(self._relays))
        awaits_names = self._is_batch and any(relay.awaits_ad for relay in self._relays.values())
        self.awaits_ads = bool(self._ended or self._restarts or awaits_names)

    def _relay(self, task: Task) -> OutputRelay:
        """A task keeps one for all its tries, as that remembers what a checkpoint has shown."""
        job, streams = self._job, (self._terminal.stdout, self._terminal.stderr)
        folder = job.folder_of(task).path
        if not self._shown:
            return OutputRelay(folder, *streams)  # which is never polled
        if task not in self._relays:
            if self._is_batch:
                self._relays[task] = BatchRelay(folder, *streams, job.record.iwd, self._files)
            else:
                streamed = not job.spec.files.no_stream and job.record.ad.boolean("StreamOut") is not False
                self._relays[task] = OutputRelay(folder, *streams, streamed, bool(job.spec.files.checkpoint))
        if record := job.record_of(task):
            self._relays[task].see(record.ad)
        return self._relays[task]

    def _close(self, tasks: set[Task]) -> None:
        """Show the rest of those that have run. Only a script's ad knows the names of its files."""
        job, statuses = self._job, self._job.tasks()
        self._ended -= tasks
        ran = [task for task in tasks if task in job.states.starts or statuses[task].exit_code is not None]
        if self._is_batch and not all((it := job.record_of(task)) and it.has_ended for task in ran):
            job.recall()
        for task in sorted(ran, key=lambda task: task or 0):
            folder = job.folder_of(task)
            if self._shown:
                self._show_rest(task)
            if self._is_batch:
                self._tell_of_script(task)
            elif not (first := folder.path / "out.0").exists():
                self.tell(f"cannot show all the output of job {job.name_of(task)}: there is no {first}")
            if statuses[task].result and job.record.is_own:
                folder.remove_drafts(job.record.iwd)

    def _show_rest(self, task: Task) -> None:
        was_followed, relay, folder = task in self._relays, self._relay(task), self._job.folder_of(task).path
        if not was_followed:
            for node in takewhile(lambda node: (folder / f"out.{node}").exists(), count()):
                relay.start(node)
        relay.finish()
        del self._relays[task]

    def _tell_of_script(self, task: Task) -> None:
        job, name, record = self._job, self._job.name_of(task), self._job.record_of(task)
        if record is None:
            if self._shown:
                self.tell(f"cannot show the output of job {name}: the history no longer names its file")
            return
        ad, status = record.ad, job.tasks()[task]
        if not self._shown and "ChirpBatchOutput" not in ad:
            errors = OutputRelay(job.folder_of(task).path, self._terminal.stderr, self._terminal.stderr)
            errors.start(0)
            errors.finish()
        for attribute in ("ChirpBatchOutput", "ChirpBatchError"):
            path = job.record.iwd / (ad.string(attribute) or "")
            if why := self._files.unreadable.pop(path, None):
                self.tell(f"cannot show the output of job {name} in {path}: {why}")
        if (notes := ad.string("ChirpMpiFiles")) and next(self._notes_told) < _MOST_TOLD:
            self.tell(f"job {name}: {notes}")
        if not self._shown and self._is_one and status.exit_code and not status.reason:
            why = ad.string("ChirpMpiFailure") or f"the script ended with exit code {status.exit_code}"
            file = ad.string("ChirpBatchError") or os.devnull
            self.tell(f"job {name}: {why}" + (f"; see {file}" if file != os.devnull else ""))

    def _tell_hosts(self, task: Task) -> None:
        hosts = self._job.states.runs[task].hosts.values()
        if hosts and (self._is_one or next(self._starts_told) < _MOST_TOLD):
            self.tell(f"job {self._job.name_of(task)} is running on {host_ranges(hosts)}")

    def _tell_restart(self, task: Task) -> None:
        if why := self._restarts.pop(task, None):
            start = "its last checkpoint" if self._job.spec.files.checkpoint else "the beginning"
            self.tell(f"job {self._job.name_of(task)} will start again from {start}: {why}")
