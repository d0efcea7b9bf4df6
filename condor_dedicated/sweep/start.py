"""Queues those tasks of a sweep that have not succeeded."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.records import SWEEP, JobId, Records
from condor_dedicated.condor.tools import ToolTimeout
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.control.progress import shown
from condor_dedicated.jobs.model.status import JobResult
from condor_dedicated.jobs.model.sweep_folder import (
    SweepDefinition,
    SweepFolder,
    SweepSubmission,
    SweepTask,
    Values,
)
from condor_dedicated.jobs.submission import check_verdict
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.sweep.inputs import digests, kept
from condor_dedicated.sweep.names import TaskNames
from condor_dedicated.sweep.outcomes import Outcomes
from condor_dedicated.sweep.parameters import MOST_TASKS, too_many
from condor_dedicated.sweep.spec import StagedSweep, SweepSpec
from condor_dedicated.sweep.submit_files import write_parallel, write_serial
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import uninterruptible
from condor_dedicated.util.text import count, listing, shortened
from condor_dedicated.workflow import SnapshotSource


def start(spec: SweepSpec, source: SnapshotSource, terminal: Terminal, force: bool) -> Job | None:
    """The job that runs the tasks, or None if all have succeeded."""
    tell, records = terminal.tell, Records(source.tools, source.schedd)
    host = source.schedd or socket.gethostname()
    sweep, folder = StagedSweep(spec, tell), SweepFolder(Path(spec.job.tasks.sweep or ""))
    jobs = records.handle(f"{SWEEP} =?= {quote(folder.path.as_posix())}")
    with folder.locked():
        outcomes = Outcomes(folder)
        is_strict = outcomes.has_results and not force
        definition = _definition(spec, folder, bool(outcomes.submissions), is_strict)
        asked = numbers_of(spec.parameters.rows, definition)
        tasks, statuses = definition.tasks, outcomes.statuses(definition)
        succeeded = {number: statuses[number].result is JobResult.COMPLETED for number in asked}
        definition = _with_inputs(definition, sweep, succeeded, is_strict)
        todo = [number for number in asked if not succeeded[number] or not folder.has_results(tasks[number])]
        if (todo or not outcomes.is_over) and (cluster := _still_queued(jobs, folder, outcomes, todo)):
            tell(f"this sweep is in the queue already, as job {cluster}; nothing more is queued")
            return Job.find(JobId(cluster), records)
        if not outcomes.is_over and (other := outcomes.submissions[-1].host) != host and not force:
            raise Problem(f"this sweep may still be in the queue of {other}. If it is not, give --force")
        if not todo:
            tell(f"nothing to do: {count(len(asked), 'task')} succeeded before, in {shown(folder.path)}")
            return None
        if warning := outcomes.warning(definition):
            tell(warning)
        sweep.job = job = sweep.job.updated(numbers=todo)
        own = JobFolder(folder.next_submission())
        skipped, chosen = len(asked) - len(todo), [tasks[number] for number in todo]
        try:
            own.create()
            sweep.common_inputs = tuple(kept(one, own.path / "inputs") for one in sweep.common_inputs)
            if job.resources.serial:
                sample = write_serial(sweep, chosen, own)
            else:
                sample = write_parallel(sweep, chosen, own, source.tools)
            check_verdict(doctor.before_submitting(source, sample), terminal, force, is_followed=False)
            aside = folder.own / "earlier" / own.path.name
            if moved := folder.make_empty(chosen, aside):
                tell(f"the earlier files of {count(moved, 'task')} are now in {shown(aside)}")
            folder.save(definition)
        except BaseException:
            shutil.rmtree(own.path, ignore_errors=True)
            raise
        submission = SweepSubmission(
            own.path, todo, skipped, not job.resources.serial, bool(job.files.checkpoint), host
        )
        cluster = _submit(submission, own.submit_file, jobs)
    before = f", as {skipped} succeeded before" if skipped else ""
    tell(f"submitted {count(len(todo), 'task')} as job {cluster}{before}; results go to {shown(folder.path)}")
    return Job.submitted(cluster, own, job, records)


def numbers_of(rows: Sequence[Values], definition: SweepDefinition) -> list[int]:
    """Adds a task for each row that is new."""
    tasks = definition.tasks
    known = {task.values: number for number, task in enumerate(tasks)}
    names = TaskNames(definition.parameters, (task.name for task in tasks))
    for row in rows:
        if row not in known:
            known[row] = len(tasks)
            tasks.append(SweepTask(names.add(row), row))
    if len(tasks) > MOST_TASKS:
        raise Problem(f"with those that the folder has, {too_many(len(tasks))}")
    return [known[row] for row in rows]


def _definition(spec: SweepSpec, folder: SweepFolder, is_used: bool, is_strict: bool) -> SweepDefinition:
    """Refuses a folder that has results of another command, as --collect would mix the two."""
    program = spec.job.program
    variables = {
        n: hashlib.sha256(ascii(v).encode()).hexdigest()[:16] for n, v in program.environment.items()
    }
    wanted = SweepDefinition(list(spec.parameters.names), list(program.command), variables)
    if not is_used:
        return wanted
    stored, advice = folder.definition(), "Give another --output-dir"
    if stored.parameters != wanted.parameters:
        raise Problem(
            f"{folder.path} holds a sweep over {listing(stored.parameters)}, in that order. {advice}"
        )
    if is_strict and (stored.command, stored.environment) != (wanted.command, wanted.environment):
        other = (
            "other variables" if stored.command == wanted.command else shortened(shlex.join(stored.command))
        )
        raise Problem(f"{folder.path} holds a sweep with {other}. {advice}, or --force to keep its results")
    return replace(wanted, tasks=stored.tasks, inputs=stored.inputs, common_inputs=stored.common_inputs)


def _with_inputs(
    stored: SweepDefinition, sweep: StagedSweep, succeeded: Mapping[int, bool], is_strict: bool
) -> SweepDefinition:
    """A task's own input may change until that task has succeeded."""
    own = {number: sweep.own_inputs(stored.tasks[number].values) for number in succeeded}
    common = sorted(sweep.named_inputs)
    now = digests(chain(common, *own.values()), stored.inputs)
    used = chain(common, *(own[number] for number in own if succeeded[number]))
    other = {path for path in now.keys() & used if stored.inputs.get(path, now[path])[1] != now[path][1]}
    if stored.common_inputs is not None:
        other |= set(common).symmetric_difference(stored.common_inputs)
    if other and is_strict:
        raise Problem(
            f"{sweep.job.tasks.sweep} holds a sweep with other input in {listing(sorted(other))}. "
            "Give another --output-dir, or --force to keep its results"
        )
    return replace(stored, inputs={**stored.inputs, **now}, common_inputs=common)


def _still_queued(
    jobs: JobHandle, folder: SweepFolder, outcomes: Outcomes, todo: Sequence[int]
) -> int | None:
    """The folder's last submission, if that is in the queue with these tasks. Any other job is a Problem."""
    last, clusters = outcomes.submissions[-1] if outcomes.submissions else None, jobs.clusters()
    if not clusters or (last and outcomes.is_over and clusters[0] == last.cluster):  # it is about to leave
        return None
    if last is None or last.cluster not in (None, clusters[0]):
        raise Problem(
            f"job {clusters[0]} is an earlier sweep that still writes to {folder.path}. "
            "Wait for it, cancel it, or give another --output-dir"
        )
    if new := set(todo).difference(last.tasks):
        raise Problem(
            f"job {clusters[0]} still runs a sweep in {folder.path}, without {len(new)} of these tasks. "
            "Wait for it, or cancel it"
        )
    return clusters[0]


def _submit(submission: SweepSubmission, file: Path, jobs: JobHandle) -> int:
    with uninterruptible():
        submission.save()  # first, as the schedd may have the job whatever becomes of condor_submit
        try:
            cluster = jobs.submit(file)
        except ToolTimeout as error:
            raise Problem(f"{error}. The same command finds out whether the sweep was queued") from None
        except Problem:
            shutil.rmtree(submission.path, ignore_errors=True)
            raise
        replace(submission, cluster=cluster).save()
    return cluster
