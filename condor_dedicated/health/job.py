"""The one way in which the self-test runs a job: it is followed until it ends or has failed, and removed."""

from __future__ import annotations

import io
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import REMOVED
from condor_dedicated.condor.event_log import EventLog, EventType, JobEvent
from condor_dedicated.diagnosis.results import Report
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.model.status import JobState, Removal
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.jobs.submit.staging import stage
from condor_dedicated.util.files import decode
from condor_dedicated.util.text import duration
from condor_dedicated.workflow import SnapshotSource

Tell = Callable[[str], None]
_MEMORY = 512  # MiB. HTCondor's default is too little for a compiler or some MPIs
_GRACE = 15  # seconds for the other nodes to end, once one has failed


@dataclass(frozen=True)
class CapturedJob:
    """A job that was followed as far as it went. `hosts` has each node that started in its last try.

    `errors` are HTCondor's, from its log. There is a `diagnosis` if it was removed before its end.
    """

    number: int
    exit_code: int | None
    reason: str
    was_scheduled: bool
    is_held: bool
    hosts: Mapping[int, str]
    out: str = ""
    err: str = ""
    errors: tuple[JobEvent, ...] = ()
    diagnosis: Report | None = None

    @property
    def complaints(self) -> tuple[str, ...]:
        return tuple(filter(str.strip, self.err.splitlines()))[-12:]


def probe_job(asked: JobSpec, tell: Tell) -> JobSpec:
    """The job that probes the nodes, with the user's options. The allreduce is made from it."""
    spec = stage(asked, tell)
    return spec.updated(
        name="selftest",
        memory=_MEMORY,
        inputs=tuple(map(os.path.abspath, spec.files.inputs)),
        discard_results=True,
        mpi=None,  # the probe is to report on every MPI
        setup=spec.program.setup or None,
        ranks_per_node=1,
        max_run=2 * (spec.launch.node_timeout or 0) + 120,
    )


def one_of(attribute: str, values: Iterable[str]) -> str:
    """A clause for the job's requirements."""
    return f"member(TARGET.{attribute}, {{{', '.join(map(quote, values))}}})"


def root_hint() -> tuple[str, ...]:
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return ("HTCondor takes no jobs from root: run this as an ordinary user.",) if as_root else ()


def new_submission(source: SnapshotSource, tell: Tell) -> Submission:
    return Submission(source, Path(tempfile.gettempdir()).absolute(), tell)


def run_job(
    submission: Submission, tell: Tell, why_withdraw: Callable[[int], str | None] = lambda number: None
) -> CapturedJob:
    """Submit what is written. `why_withdraw` gets the job's number while no node runs."""
    out, err, job = io.BytesIO(), io.BytesIO(), submission.submit()
    watch = _Watch(job, submission.spec)

    def why_stop() -> str | None:
        return watch.why_failed() or (None if job.states.runs else why_withdraw(job.name_of(None).cluster))

    why = submission.follow(job, Terminal(None, out, err, tell, lambda report: None), why_stop)
    watch.why_failed()  # for the last events
    number, status = job.name_of(None).cluster, job.tasks()[None]
    diagnosis = doctor.about_removed(submission.source, number) if why else None
    if why and watch.was_scheduled:
        _remove(job, tell)
    return CapturedJob(
        number,
        status.exit_code,
        why or f"job {number} {status.phrase}",
        watch.was_scheduled,
        status.state is JobState.HELD,
        job.states.last_run.hosts,
        decode(out.getvalue()),
        decode(err.getvalue()),
        tuple(watch.errors),
        diagnosis,
    )


def what_went_wrong(errors: Sequence[JobEvent]) -> str:
    """An eviction gives no reason of its own."""
    return next((it.reason for it in errors if it.type is not EventType.EVICTED), errors[0].title)


def _is_error(event: JobEvent) -> bool:
    if event.type is EventType.REMOTE_ERROR:
        return not event.title.startswith("Warning")
    return event.type in (EventType.SHADOW_EXCEPTION, EventType.EVICTED)


def _remove(job: Job, tell: Tell) -> None:
    """With a host that does not answer, a removed job would keep the others until its lease ends."""
    job.handle.remove(Removal.CANCELLED, tell)
    job.handle.await_departure()
    for cluster, ad in job.handle.query().items():
        if ad.integer("JobStatus") == REMOVED:
            job.handle.force_remove(cluster, Removal.CANCELLED, tell)


class _Watch:
    """Notices that a job has failed, where HTCondor would go on starting it or waiting for a node."""

    def __init__(self, job: Job, spec: JobSpec) -> None:
        self._job, self._log = job, EventLog(job.folder.log)
        self._nodes, self._timeout = spec.resources.nodes, spec.launch.node_timeout or math.inf
        self._since: dict[object, float] = {}
        self.errors: list[JobEvent] = []
        self.was_scheduled = False

    def why_failed(self) -> str | None:
        self.errors += filter(_is_error, self._log.read())
        states, name = self._job.states, f"job {self._job.name_of(None)}"
        is_running, run = bool(states.counts[JobState.RUNNING]), states.last_run
        self.was_scheduled |= is_running or bool(self.errors or run.hosts)
        if len(self.errors) > 1:
            return f"{name} keeps being started again: {what_went_wrong(self.errors)}"
        if not is_running:
            return None
        if any(run.ended.values()) and self._lasts("a node has failed") > _GRACE:
            return f"{name} has a node that failed"
        if len(run.hosts) < self._nodes and self._lasts(len(run.hosts)) > self._timeout + _GRACE:
            return f"{name} has a node that did not start in {duration(self._timeout)}"
        return None

    def _lasts(self, symptom: object) -> float:
        """The seconds since this symptom was first seen in the job's current run."""
        now = time.monotonic()
        return now - self._since.setdefault((self._job.states.starts[None], symptom), now)
