"""Runs one job from its submit file to its exit code."""

from __future__ import annotations

from pathlib import Path

from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.follow import exit_status
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submission import Submission, check_verdict
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.staging import stage
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import SnapshotSource


def write_job(spec: JobSpec, file: str, terminal: Terminal) -> None:
    """Write the submit file, and beside it a folder with the rest."""
    spec, folder = stage(spec, terminal.tell), JobFolder(Path(f"{file}.files"))
    folder.check(spec)
    folder.create()
    folder.save_stdin(terminal.stdin, terminal.tell)
    folder.write_job(folder.store(spec), file)
    advice = f"to run the job, give {file} to condor_submit in this folder"
    terminal.tell(f"wrote {file} and {folder.path}; {advice}")


def run_job(
    spec: JobSpec, source: SnapshotSource, terminal: Terminal, force: bool, detach: bool, keep: bool
) -> int:
    """The job's exit status."""
    spec, submission = stage(spec, terminal.tell), Submission(source, Path(), terminal.tell)
    folder = submission.folder
    folder.check(spec)
    with submission:
        folder.save_stdin(terminal.stdin, terminal.tell)
        check_verdict(submission.prepare(spec), terminal, force, is_followed=not detach)
        job = submission.submit()
        submission.keep_files = keep
        if detach:
            terminal.stdout.write(f"{job.id}\n".encode())
            terminal.stdout.flush()
            terminal.tell(f"submitted job {job.id}; its output goes to {folder.path / 'out.0'} and err.0")
            terminal.tell(f"to follow it: condor-dedicated attach {job.id}")
            submission.detached = True
            return 0
        if why := submission.follow(job, terminal):
            terminal.show(doctor.about_removed(source, job.name_of(None).cluster))
            raise Problem(why)
        return exit_status(job, terminal)
