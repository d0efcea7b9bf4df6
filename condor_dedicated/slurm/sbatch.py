"""Chooses the job that suits the pool, and submits it, by itself or through DAGMan."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.queue import TAG
from condor_dedicated.condor.records import BATCH, TASK, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.attach import attach
from condor_dedicated.jobs.control.dependency import Dependency
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.run import Terminal, check_verdict
from condor_dedicated.jobs.submit.dagman import dagman_commands
from condor_dedicated.jobs.submit.folder import JobFolder, batch_name
from condor_dedicated.jobs.submit.quoting import description, file_name
from condor_dedicated.jobs.submit.submission import Submission
from condor_dedicated.launcher.shared.description import JOB_FOLDERS, MOST_BYTES, MOST_FILES
from condor_dedicated.launcher.shared.interface import JOURNAL, LAUNCHER
from condor_dedicated.slurm.batch_job import Batch, Choice, dag_variable_lines
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import save_text, write_atomically
from condor_dedicated.util.text import listing
from condor_dedicated.workflow import SnapshotSource

_KEPT_FOR = 7 * 86400  # seconds for which attach can still read a job's folder


def write_batch(batch: Batch, file: str, shared_fs: bool, tell: Callable[[str], None]) -> None:
    """With no pool to ask, a script that leaves its nodes open gets one for each task."""
    if batch.array or batch.dependency:
        raise Problem(
            "--write makes one job; in a DAG, VARS and PARENT take the place of --array and --dependency"
        )
    if batch.size is None and not shared_fs:
        raise _too_large(batch)
    folder, names = JobFolder(Path(f"{file}.files")), batch.dag_variables()
    folder.create()
    folder.write(batch.write(next(batch.choices(in_dag=False))[-1].layout, folder), file)
    # Several nodes of a DAG may run this one file at once.
    text = Path(file).read_text("utf-8").replace(".$(Node)\n", ".$(Cluster).$(Node)\n")
    head, queue, _ = text.rpartition("\nqueue\n")
    save_text(file, "\n".join([head, *dag_variable_lines(names)]) + queue)
    variables = f"; VARS can set {listing(names)}" if names else ""
    tell(f"wrote {file} and {folder.path}, for condor_submit or DAGMan in this folder{variables}")


def submit_batch(batch: Batch, source: SnapshotSource, terminal: Terminal) -> int:
    """Returns the job's number."""
    records, parent = Records(source.tools, source.schedd), Path(JOB_FOLDERS)
    dependency = batch.dependency and batch.dependency.settled(records, batch_name(batch.name))
    dependency = dependency if dependency and dependency.conditions else None
    in_dag = bool(batch.array or dependency)
    try:
        parent.mkdir(exist_ok=True)
    except OSError as error:
        raise Problem(f"cannot create {parent} for the job's files: {error.strerror}") from None
    _remove_old_folders(parent, records)
    try:
        with Submission(source, parent, terminal.tell) as submission:
            spec = _choose(batch, submission, in_dag, terminal)
            if in_dag:
                _write_dag(batch, spec, dependency, submission)
            cluster = submission.submit()
            submission.detached = True
            return cluster
    finally:
        with suppress(OSError):
            parent.rmdir()


def wait_for_batch(cluster: int, source: SnapshotSource, terminal: Terminal) -> int:
    """The job's exit code. As its output is not shown, the launcher's reason for ending it is."""
    code = attach(cluster, source, terminal, show_output=False)
    with suppress(Problem):
        if code and not (job := Records(source.tools, source.schedd).find(cluster)).is_dag:
            why = job.ad.string("ChirpMpiFailure") or f"the script ended with exit code {code}"
            output = job.ad.string("ChirpBatchError") or os.devnull
            terminal.tell(f"job {cluster}: {why}" + (f"; see {output}" if output != os.devnull else ""))
    return code


def _choose(batch: Batch, submission: Submission, in_dag: bool, terminal: Terminal) -> JobSpec:
    """Within the first group that can run at all, the first choice that can start now, or else its first."""

    def tried(choice: Choice) -> tuple[JobSpec, Report]:
        spec = batch.write(choice.layout, submission.folder, in_dag)
        if batch.size is None and not spec.shared_fs:
            spec = replace(spec, requirements=(*spec.requirements, _shares_files(submission.source)))
        return spec, submission.prepare(spec)

    blocked: tuple[JobSpec, Report] | None = None
    for group in batch.choices(in_dag):
        possible: list[tuple[bool, int, Choice, JobSpec, Report]] = []
        for choice in group:
            spec, report = tried(choice)
            verdict = doctor.verdict_of(report).verdict
            if verdict is Verdict.BLOCKED:
                blocked = (spec, report) if not (blocked and spec.force) else blocked
                continue
            possible.append((verdict is Verdict.WAITING, len(possible), choice, spec, report))
            if verdict is not Verdict.WAITING:
                break
        if possible:
            _, _, choice, spec, report = min(possible)
            for warning in choice.warnings:
                terminal.tell(f"warning: {warning}")
            break
    else:
        assert blocked
        (spec, report), choice = blocked, next(filter(None, batch.choices(in_dag)))[0]
        if batch.size is None and not spec.shared_fs:
            raise _too_large(batch)
    check_verdict(report, spec, terminal)
    spec = replace(batch.write(choice.layout, submission.folder, in_dag), requirements=spec.requirements)
    submission.folder.write(spec)
    return spec


def _shares_files(source: SnapshotSource) -> str:
    domain = on_disk(source.tools, ["FILESYSTEM_DOMAIN"])["FILESYSTEM_DOMAIN"].value or ""
    return f"TARGET.FileSystemDomain == {quote(domain)}"


def _too_large(batch: Batch) -> Problem:
    most = f"{MOST_BYTES >> 30} GiB or {MOST_FILES} files"
    return Problem(
        f"{batch.folder} and what --send adds have more than {most}, which is the most that nodes get. "
        "If they share it with this host, give --shared-fs; or else leave some out with a .batchignore"
    )


def _write_dag(batch: Batch, spec: JobSpec, dependency: Dependency | None, submission: Submission) -> None:
    """A cluster of the parallel universe is one job, so each task is a cluster, with a folder of its own."""
    folder, nodes = submission.folder, []
    for task in batch.array.tasks if batch.array else (None,):
        own = JobFolder(folder.path / f"task{'' if task is None else task}", folder.tag)
        own.create()
        lines = [] if task is None else [f"+{TASK} = {task}"]
        own.write(replace(spec, submit_lines=(*spec.submit_lines, *lines)), launcher=f"../{LAUNCHER}")
        nodes.append(f"JOB {own.path.name} {own.submit_file.as_posix()}\n")
    dag, start = folder.path / "batch.dag", folder.path / "dagman.sh"
    save_text(str(dag), "".join(nodes))
    waiting = [sys.executable, os.path.abspath(sys.argv[0]), "dependency", str(dependency)]
    lines = ["#!/bin/sh", f"(unset CONDOR_INHERIT CONDOR_PRIVATE_INHERIT; {shlex.join(waiting)}) || exit 1"]
    script = "\n".join([*lines[: 2 if dependency else 1], 'exec condor_dagman "$@"', ""])
    write_atomically(start, os.fsencode(script), 0o700)
    most = batch.array.most if batch.array else 0
    commands = {
        **dagman_commands(dag.as_posix(), submission.source.tools, most, one_idle=not spec.serial),
        "batch_name": batch_name(batch.name),
        "description": description(spec.shown_command),
        f"+{TAG}": quote(folder.tag),
        f"+{BATCH}": "true",
        "executable": file_name(start.as_posix()),
        "error": f"{folder.path.as_posix()}/err.0",
        "log": folder.log.as_posix(),
    }
    save_text(
        str(folder.submit_file),
        "".join(f"{name} = {value}\n" for name, value in commands.items()) + "queue\n",
    )


def _remove_old_folders(parent: Path, records: Records) -> None:
    with suppress(OSError, ToolError):
        for journal in [*parent.glob(f"*/{JOURNAL}*"), *parent.glob(f"*/task*/{JOURNAL}*")]:
            if _has_ended(journal.parent):
                JobFolder(journal.parent).remove_drafts()
        folders = parent.glob("condor-dedicated-*")
        old = [path for path in folders if _last_change(path) < time.time() - _KEPT_FOR]
        queued = {(job.tag or "")[:10] for job in records.queued(f"{BATCH} =?= true")} if old else ()
        for path in old:
            if path.name.rpartition("-")[2] not in queued:
                shutil.rmtree(path, ignore_errors=True)


def _last_change(folder: Path) -> float:
    return JobFolder(folder).log.stat().st_mtime if _has_ended(folder) else time.time()


def _has_ended(folder: Path) -> bool:
    """Only the job's log can tell, as another schedd may have it."""
    with suppress(OSError):
        return any(
            line.startswith((b"005 ", b"009 ")) for line in JobFolder(folder).log.read_bytes().splitlines()
        )
    return False
