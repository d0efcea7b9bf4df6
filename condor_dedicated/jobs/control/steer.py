"""Holds, releases, requeues and signals a job."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from pathlib import Path

from condor_dedicated.condor.codes import HELD, IDLE, RUNNING, SCHEDULER_UNIVERSE
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import write_atomically

_ANSWER_SECONDS = 60  # for a launcher to take a request. It may still be on its way to the node
_HELD = "held by scontrol"


def hold(job: Job) -> None:
    """What runs goes on, as in Slurm."""
    _check_queued(job)
    job.hold_dagman(_HELD)
    idle = job.handle.narrowed(f"JobStatus == {IDLE} && JobUniverse =!= {SCHEDULER_UNIVERSE}")
    if idle.query():
        idle.hold(_HELD)


def release(job: Job) -> None:
    _check_queued(job)
    held = job.handle.narrowed(f"JobStatus == {HELD}")
    if held.query():
        held.release()


def requeue(job: Job) -> None:
    """What runs is ended, brings its files back, and starts anew. Returns once its launchers have begun."""
    if job.spec.limits.runs_once:
        raise Problem(f"job {job.id} has --no-requeue")
    _ask(job, [folder.requeue for folder in _folders_of_running(job)], b"")


def send_signal(job: Job, name: str, script: bool, steps: bool) -> None:
    folders = _folders_of_running(job)
    if not folders:
        raise Problem(f"job {job.id} is not running")
    _ask(job, [folder.signal for folder in folders], json.dumps([name, script, steps]).encode())


def _check_queued(job: Job) -> None:
    status = job.status()
    if status.result:
        raise Problem(f"job {job.id} {status.phrase}")
    if job.id.task is not None and not job.queued:
        raise Problem(f"task {job.id} is yet to be queued; name its whole job, {job.id.cluster}")


def _folders_of_running(job: Job) -> list[JobFolder]:
    if job.record.kind != "batch" or not job.record.is_ours:
        raise Problem(f"job {job.id} was not submitted by sbatch or batch")
    if not job.record.is_own:
        raise Problem(f"job {job.id} is {job.record.owner}'s")
    status = job.status()
    if status.result:
        raise Problem(f"job {job.id} {status.phrase}")
    return [job.folder_of(record.id.task) for record in job.queued if record.status == RUNNING]


def _ask(job: Job, paths: Sequence[Path], content: bytes) -> None:
    """A launcher removes the file as it acts. One that stayed would reach the job's next run."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    try:
        for path in paths:
            write_atomically(path, content, 0o600)
        while any(path.exists() for path in paths):
            if time.monotonic() > deadline:
                raise Problem(f"job {job.id} did not answer within {_ANSWER_SECONDS} s")
            time.sleep(0.2)
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
