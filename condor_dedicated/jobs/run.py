"""Runs one job from its submit file to its exit code."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis.results import Report, Severity, Verdict
from condor_dedicated.jobs import advice
from condor_dedicated.jobs.bundle import save_stdin, write_bundle
from condor_dedicated.jobs.follow import Ending, Follower, Outcome
from condor_dedicated.jobs.job import Job
from condor_dedicated.jobs.layout import Layout
from condor_dedicated.jobs.relay import Relay
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.jobs.submit_text import submit_text
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.launcher import LAUNCHER
from condor_dedicated.workflow import Source


@dataclass(frozen=True)
class Terminal:
    """The program's three streams, and where our own messages and doctor's reports go."""

    stdin: BinaryIO | None
    stdout: BinaryIO
    stderr: BinaryIO
    tell: Callable[[str], None]
    show: Callable[[Report], None]


@dataclass(frozen=True)
class Manner:
    detach: bool = False
    keep_files: bool = False
    force: bool = False
    max_wait: float = math.inf


def write_only(job: Job, file: str, terminal: Terminal) -> Layout:
    """Write the submit file, and beside it a folder with the rest."""
    layout = Layout(Path(f"{file}.files"))
    _check(job, layout)
    layout.create()
    save_stdin(terminal.stdin, layout, terminal.tell)
    write_bundle(job, layout, file)
    return layout


def run_job(job: Job, source: Source, manner: Manner, terminal: Terminal) -> int:
    """The job's exit code. Any other end is a Problem."""
    _check(job, Layout(Path()))
    with Submission(source, Path(), terminal.tell) as submission:
        layout = submission.layout
        save_stdin(terminal.stdin, layout, terminal.tell)
        write_bundle(job, layout)
        _ask_doctor(source, layout, manner, terminal)
        cluster = submission.submit()
        submission.keep_files = manner.keep_files
        if manner.detach:
            terminal.stdout.write(f"{cluster}\n".encode())
            terminal.stdout.flush()
            terminal.tell(f"submitted job {cluster}; its output goes to {layout.stream('out', 0)} and err.0")
            submission.detached = True
            return 0

        outcome = _follow_through_retries(job, submission, manner, terminal)
        if outcome.ending in (Ending.HELD, Ending.OUT_OF_TIME):
            terminal.show(advice.about(source, submission.cluster))
        if outcome.exit_code is None:
            raise Problem(outcome.reason)
        return _for_this_host(outcome.exit_code, terminal)


def _for_this_host(code: int, terminal: Terminal) -> int:
    """Windows has 32 bits for an exit code. Unix would keep the last 8, which may all be 0."""
    if 0 <= code <= 255:
        return code
    terminal.tell(f"the program's exit code was {code} (0x{code % 2**32:X})")
    return code if os.name == "nt" else 255


def _follow_through_retries(job: Job, submission: Submission, manner: Manner, terminal: Terminal) -> Outcome:
    """HTCondor retries a job whose nodes have all ended. One whose host is gone must be submitted anew."""
    relay = Relay(submission.layout, terminal.stdout, terminal.stderr, job.stream)
    while True:
        terminal.tell(f"submitted job {submission.cluster}")
        outcome = Follower(submission, relay, manner.max_wait).follow()
        if outcome.ending is not Ending.NODE_LOST:
            return outcome
        terminal.tell(outcome.reason)
        if outcome.tries > job.retries:
            return outcome
        job = _avoiding(outcome.silent_hosts, replace(job, retries=job.retries - outcome.tries), submission)
        submission.submit()


def _avoiding(hosts: tuple[str, ...], job: Job, submission: Submission) -> Job:
    """Rewrite the job to shun `hosts`, if it can do without them. The collector lists them for long yet."""
    layout = submission.layout
    clauses = (f"TARGET.Machine != {quote(host)}" for host in hosts)
    elsewhere = replace(job, requirements=(*job.requirements, *clauses))
    write_bundle(elsewhere, layout)
    report = advice.before_submitting(submission.source, layout.submit_file)
    if advice.verdict_of(report).verdict is not Verdict.BLOCKED:
        return elsewhere
    write_bundle(job, layout)
    return job


def _check(job: Job, layout: Layout) -> None:
    """Refuse text that a submit file cannot hold, before anything is written or standard input is read."""
    submit_text(job, layout, [Path(LAUNCHER)], with_stdin=False)


def _ask_doctor(source: Source, layout: Layout, manner: Manner, terminal: Terminal) -> None:
    report = advice.before_submitting(source, layout.submit_file)
    verdict = advice.verdict_of(report)
    if verdict.verdict is Verdict.BLOCKED and not manner.force:
        terminal.show(report)
        raise Problem("not submitted, as it could never start. --force submits it all the same")
    if verdict.verdict is Verdict.UNKNOWN:
        terminal.tell(f"could not tell whether this job can start: {verdict.reason}")
    elif verdict.verdict is not Verdict.STARTING:
        terminal.tell(f"this job will wait: {verdict.reason}")
    for finding in report.having(Severity.WARNING):
        terminal.tell(f"warning: {finding.summary} ({finding.id})")
