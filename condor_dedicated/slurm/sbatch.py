"""Chooses the job that suits the pool, and submits it, by itself or through DAGMan."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.event_log import EventLog, EventType
from condor_dedicated.condor.names import BATCH
from condor_dedicated.condor.queries import evaluated
from condor_dedicated.condor.records import Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.dependency import with_ads
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.control.watcher import start_watcher
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submission import Submission, check_verdict
from condor_dedicated.jobs.submit.dag import write_dag
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.submit_file import batch_name
from condor_dedicated.launcher.shared.description import (
    JOB_FOLDERS,
    MOST_BYTES,
    MOST_FILES,
    dag_variables_command,
)
from condor_dedicated.launcher.shared.interface import JOURNAL, TASK
from condor_dedicated.slurm.batch_job import Batch
from condor_dedicated.slurm.layout import Layout
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem
from condor_dedicated.util.text import listing
from condor_dedicated.workflow import SnapshotSource

_KEPT_FOR = 7 * 86400  # seconds for which attach can still read a job's folder


def write_batch(batch: Batch, file: str, tell: Callable[[str], None]) -> None:
    """With no pool to ask, a script that leaves its nodes open gets one for each task."""
    if batch.tasks.numbers or batch.after.waits or batch.singleton:
        raise Problem(
            "--write makes one job, with no --array, --dependency or --begin; a DAG has VARS and PARENT"
        )
    batch.is_served = False  # no watcher knows of the job
    if batch.is_too_large:
        raise _too_large(batch)
    folder, names = JobFolder(Path(f"{file}.files")), batch.dag_variables()
    folder.create()
    spec = folder.store(batch.write(next(batch.choices())[-1], folder))
    # Several nodes of a DAG may run this one file at once.
    commands = folder.commands(spec, node="$(Cluster).$(Node)")
    commands |= dag_variables_command(names) if names else {}
    folder.write_job(spec, file, {**commands, "hold": "true"} if "hold" in batch.options else commands)
    variables = f"; VARS can set {listing(names)}" if names else ""
    tell(f"wrote {file} and {folder.path}, for condor_submit or DAGMan in this folder{variables}")


def submit_batch(batch: Batch, source: SnapshotSource, terminal: Terminal, force: bool) -> Job:
    records, parent = Records(source.tools, source.schedd), Path(JOB_FOLDERS)
    batch.after = with_ads(batch.after, records, batch_name(batch.name) if batch.singleton else None)
    _check_features(batch, source, terminal, force)
    with as_problem(f"cannot create {parent} for the job's files"):
        parent.mkdir(exist_ok=True)
    _remove_old_folders(parent, records)
    try:
        with Submission(source, parent, terminal.tell) as submission:
            _choose(batch, submission, terminal, force)
            if submission.spec.is_dag:
                _write_tasks(submission.spec, submission.folder)
                write_dag(submission.spec, submission.folder, source.tools, Path())
            job = submission.submit(held="hold" in batch.options)
            if batch.after.waits:
                start_watcher(records)
            elif batch.is_served:
                try:
                    start_watcher(records)
                except Problem as problem:  # a site may forbid the scheduler universe
                    terminal.tell(f"warning: the job cannot call sbatch, squeue and the like: {problem}")
            submission.detached = True
            return job
    finally:
        with suppress(OSError):
            parent.rmdir()


def _check_features(batch: Batch, source: SnapshotSource, terminal: Terminal, force: bool) -> None:
    """Refuse a --constraint that no host meets, unless --requirements replaces it or no slot is listed."""
    if not batch.features:
        return
    try:
        test = " || ".join(batch.features).replace("TARGET.", "MY.")
        answers = {row[0] for row in evaluated(source.tools, "slots", [test])}
    except ToolError:
        return
    asked = f"--constraint={batch.options['constraint'][:80]}"
    if answers == {"false"} and batch.has_requirements:
        terminal.tell(
            f"warning: {asked} ignored: no host advertises that, and --requirements stands in for it"
        )
        batch.features = []
    elif answers == {"false"} and not force:
        raise Problem(
            f"not submitted: no host advertises {asked}. Choose the slots with --requirements EXPR, "
            "which then stands in for it, or give --force to wait for such a host"
        )


def _choose(batch: Batch, submission: Submission, terminal: Terminal, force: bool) -> None:
    """In the first group that can run at all, write the first choice that can start now, or its first."""
    sharing = (_shares_files(submission.source),) if batch.is_too_large else ()

    def spec_of(choice: Layout) -> JobSpec:
        spec = batch.write(choice, submission.folder)
        return spec.updated(requirements=(*spec.resources.requirements, *sharing))

    blocked: list[tuple[Layout, Report]] = []
    waiting: list[tuple[Layout, Report]] = []
    for group in batch.choices():
        for choice in group:
            report = submission.prepare(spec_of(choice))
            judged = doctor.verdict_of(report)
            if judged.verdict is Verdict.BLOCKED:
                blocked.append((choice, report))
            elif judged.verdict is Verdict.WAITING:
                waiting.append((choice, report))
            elif judged.verdict is Verdict.UNKNOWN and not judged.funnel:
                waiting.append((group[-1], report))  # in a pool that cannot be seen, small slots fit best
                break
            else:
                waiting = [(choice, report)]
                break
        if waiting:
            break
    if not waiting and batch.is_too_large:
        raise _too_large(batch)
    choice, report = waiting[0] if waiting else blocked[0 if force else -1]
    for warning in choice.warnings if waiting else ():
        terminal.tell(f"warning: {warning}")
    check_verdict(report, terminal, force, is_followed=False)
    submission.write(spec_of(choice))


def _write_tasks(spec: JobSpec, folder: JobFolder) -> None:
    writer, most = folder.writer(spec), spec.tasks.most_running
    followed = set(spec.tasks.numbers[:-most] if most and spec.resources.serial else ())
    for task in spec.tasks.nodes:
        own = folder.of_task(task)
        own.create()
        own.write_arguments(spec, own.path.as_posix())
        index = {} if task is None else {f"+{TASK}": str(task)}
        # Its claim is for the task that waits for it to end, which then needs no negotiation.
        claim = {"keep_claim_idle": "10"} if task in followed else {}
        own.submit_file.write_bytes(writer.text({**own.commands(spec), **index, **claim}).encode())


def _shares_files(source: SnapshotSource) -> str:
    domain = on_disk(source.tools, ["FILESYSTEM_DOMAIN"])["FILESYSTEM_DOMAIN"].value or ""
    return f"TARGET.FileSystemDomain == {quote(domain)}"


def _too_large(batch: Batch) -> Problem:
    folder, most = batch.description.folder, f"{MOST_BYTES >> 30} GiB or {MOST_FILES} files"
    return Problem(
        f"{folder} and what --send adds have more than {most}, which is the most that nodes get. "
        "If they share it with this host, give --shared-fs; or else leave some out with a .batchignore"
    )


def _remove_old_folders(parent: Path, records: Records) -> None:
    with suppress(OSError, ToolError):
        for journal in [*parent.glob(f"*/{JOURNAL}*"), *parent.glob(f"*/task*/{JOURNAL}*")]:
            if _has_ended(parent / journal.relative_to(parent).parts[0]):
                JobFolder(journal.parent).remove_drafts()
        too_old = time.time() - _KEPT_FOR
        logs = parent.glob("condor-dedicated-*/job.log")
        old = [log.parent for log in logs if log.stat().st_mtime < too_old and _has_ended(log.parent)]
        queued = records.queued(f"{BATCH} =?= true") if old else []
        in_use = {f"condor-dedicated-{(job.tag or '')[:10]}" for job in queued}
        for path in old:
            if path.name not in in_use:
                shutil.rmtree(path, ignore_errors=True)


def _has_ended(folder: Path) -> bool:
    """Only the job's log can tell, as another schedd may have it. All its clusters must have ended."""
    submitted, ended = set(), set()
    for event in EventLog(JobFolder(folder).log).read():
        submitted.add(event.cluster)
        if event.type in (EventType.TERMINATED, EventType.ABORTED):
            ended.add(event.cluster)
    return bool(ended) and submitted == ended
