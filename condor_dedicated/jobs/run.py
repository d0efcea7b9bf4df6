"""Runs one job from its submit file to its exit code."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis.results import Report, Severity, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.follow import exit_status, follow
from condor_dedicated.jobs.control.monitor import JobEnd, JobOutcome
from condor_dedicated.jobs.control.relay import OutputRelay
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.staging import stage
from condor_dedicated.jobs.submit.submission import Submission
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import Interrupted
from condor_dedicated.workflow import SnapshotSource

_MOST_DROPS = 5


@dataclass(frozen=True)
class Terminal:
    """The program's three streams, and where our own messages and doctor's reports go."""

    stdin: BinaryIO | None
    stdout: BinaryIO
    stderr: BinaryIO
    tell: Callable[[str], None]
    show: Callable[[Report], None]


def write_job(spec: JobSpec, file: str, terminal: Terminal) -> None:
    """Write the submit file, and beside it a folder with the rest."""
    spec, folder = stage(spec, terminal.tell), JobFolder(Path(f"{file}.files"))
    folder.submit_text(spec)  # to refuse it before anything is written or standard input is read
    folder.create()
    folder.save_stdin(terminal.stdin, terminal.tell)
    folder.write(spec, file)
    advice = f"to run the job, give {file} to condor_submit in this folder"
    terminal.tell(f"wrote {file} and {folder.path}; {advice}")


def run_job(spec: JobSpec, source: SnapshotSource, terminal: Terminal) -> int:
    """The job's exit code. Any other end is a Problem."""
    spec, submission = stage(spec, terminal.tell), Submission(source, Path(), terminal.tell)
    folder = submission.folder
    folder.submit_text(spec)  # as in write_job
    with submission:
        folder.save_stdin(terminal.stdin, terminal.tell)
        check_verdict(submission.prepare(spec), spec, terminal)
        cluster = submission.submit()
        submission.keep_files = spec.keep
        if spec.detach:
            terminal.stdout.write(f"{cluster}\n".encode())
            terminal.stdout.flush()
            terminal.tell(f"submitted job {cluster}; its output goes to {folder.path / 'out.0'} and err.0")
            terminal.tell(f"to follow it: condor-dedicated attach {cluster}")
            submission.detached = True
            return 0
        cluster, outcome = _follow_through_retries(spec, submission, cluster, terminal)
        if outcome.end in (JobEnd.HELD, JobEnd.OUT_OF_TIME):
            terminal.show(doctor.about_removed(source, cluster))
        if (code := outcome.exit_code) is None:
            raise Problem(outcome.reason)
        return exit_status(code, terminal.tell)


def _follow_through_retries(
    spec: JobSpec, submission: Submission, cluster: int, terminal: Terminal
) -> tuple[int, JobOutcome]:
    """HTCondor retries a job whose nodes have all ended. One whose host is gone must be submitted anew."""
    streams = terminal.stdout, terminal.stderr
    relay = OutputRelay(submission.folder.path, *streams, not spec.no_stream, bool(spec.checkpoint))
    drops = 0
    while True:
        terminal.tell(f"submitted job {cluster}")
        try:
            outcome = follow(submission, spec, {cluster: relay})[cluster]
        except (Interrupted, BrokenPipeError):
            submission.cancel()
            with suppress(OSError):
                relay.finish()
            raise
        if outcome.end is JobEnd.DROPPED and drops < _MOST_DROPS:
            terminal.tell(f"{outcome.reason}; submitting it again")
            drops, cluster = drops + 1, submission.submit()
            continue
        if outcome.end is JobEnd.NODE_LOST:
            terminal.tell(outcome.reason)
        if outcome.end is not JobEnd.NODE_LOST or outcome.tries > spec.retries:
            return cluster, outcome
        # The collector lists the silent hosts for long yet. Avoid them, if the job can do without them.
        spec = replace(spec, retries=spec.retries - outcome.tries)
        clauses = (f"TARGET.Machine != {quote(host)}" for host in outcome.silent_hosts)
        elsewhere = replace(spec, requirements=(*spec.requirements, *clauses))
        if doctor.verdict_of(submission.prepare(elsewhere)).verdict is Verdict.BLOCKED:
            submission.folder.write(spec)
        else:
            spec = elsewhere
        cluster = submission.submit()


def check_verdict(report: Report, spec: JobSpec, terminal: Terminal) -> None:
    verdict = doctor.verdict_of(report)
    if verdict.verdict is Verdict.BLOCKED and not spec.force:
        terminal.show(report)
        raise Problem("not submitted, as it could never start. --force submits it all the same")
    if verdict.verdict is Verdict.UNKNOWN:
        terminal.tell(f"could not tell whether this job can start: {verdict.reason}")
    elif verdict.verdict is Verdict.WAITING:
        # The collector may still show the job before. A job that is followed is explained once it does wait.
        if spec.detach:
            terminal.tell(f"this job may have to wait: {verdict.reason}")
    elif verdict.verdict is not Verdict.STARTING:
        terminal.tell(f"this job will wait: {verdict.reason}")
    for finding in report.having(Severity.WARNING):
        terminal.tell(f"warning: {finding.summary} ({finding.id})")
