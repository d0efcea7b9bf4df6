"""Queues those tasks of a sweep that have not succeeded."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from condor_dedicated.condor.clusters import clusters_of
from condor_dedicated.condor.tools import ToolTimeout
from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.sweep_folder import SweepDefinition, SweepFolder, SweepSubmission
from condor_dedicated.sweep.control import jobs_of
from condor_dedicated.sweep.inputs import digests, kept
from condor_dedicated.sweep.parallel import write_parallel
from condor_dedicated.sweep.progress import cut_off_warning, shown
from condor_dedicated.sweep.serial import write_serial
from condor_dedicated.sweep.spec import StagedSweep, SweepSpec
from condor_dedicated.sweep.states import SubmissionLog, TaskState, read_logs, statuses
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import uninterruptible
from condor_dedicated.util.text import count, listing, shortened
from condor_dedicated.workflow import SnapshotSource

Tell = Callable[[str], None]


def start(spec: SweepSpec, source: SnapshotSource, tell: Tell, show: Callable[[Report], None]) -> int | None:
    """The cluster that runs the tasks, or None if all have succeeded."""
    sweep, folder = StagedSweep(spec, tell), SweepFolder(spec.output_dir)
    with folder.locked():
        logs = read_logs(folder)
        definition = _definition(spec, folder, logs)
        asked = definition.numbers_of(spec.parameters.rows)
        tasks, found = definition.tasks, statuses(definition.tasks, logs)
        definition = _with_inputs(definition, sweep, {n: found[n].state for n in asked}, logs)
        todo = [
            n for n in asked if found[n].state is not TaskState.SUCCEEDED or not folder.has_results(tasks[n])
        ]
        if logs and not logs[-1].is_over and (cluster := _still_queued(spec, folder, logs[-1], todo, source)):
            tell(f"this sweep is in the queue already, as job {cluster}; nothing more is queued")
            return cluster
        if not todo:
            tell(f"nothing to do: {count(len(asked), 'task')} succeeded before, in {shown(folder.path)}")
            return None
        if logs and (warning := cut_off_warning(logs[-1], tasks)):
            tell(warning)
        path, skipped = folder.next_submission(), len(asked) - len(todo)
        submission = SweepSubmission(path, todo, skipped, spec.parallel, bool(spec.checkpoint), _host(source))
        chosen = [tasks[number] for number in todo]
        try:
            path.mkdir()
            sweep.common_inputs = tuple(kept(one, path / "inputs") for one in sweep.common_inputs)
            if spec.parallel:
                file, sample = write_parallel(sweep, dict(zip(todo, chosen)), folder.path, path, source.tools)
            else:
                file, sample = write_serial(sweep, chosen, folder.path, path)
            _check(doctor.before_submitting(source, sample), spec, tell, show)
            aside = folder.own / "earlier" / path.name
            if moved := folder.make_empty(chosen, aside):
                tell(f"the earlier files of {count(moved, 'task')} are now in {shown(aside)}")
            folder.save(definition)
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise
        cluster = _submit(submission, file, folder, source)
    before = f", as {skipped} succeeded before" if skipped else ""
    tell(f"submitted {count(len(todo), 'task')} as job {cluster}{before}; results go to {shown(folder.path)}")
    return cluster


def _definition(spec: SweepSpec, folder: SweepFolder, logs: Sequence[SubmissionLog]) -> SweepDefinition:
    """Results of two commands in one table would pass for those of one."""
    variables = {
        n: hashlib.sha256(ascii(v).encode()).hexdigest()[:16] for n, v in spec.job.environment.items()
    }
    wanted = SweepDefinition(list(spec.parameters.names), list(spec.job.command), variables)
    if not logs:
        return wanted
    stored, advice = folder.definition(), "Give another --output-dir"
    if stored.parameters != wanted.parameters:
        raise Problem(
            f"{folder.path} holds a sweep over {listing(stored.parameters)}, in that order. {advice}"
        )
    same = (stored.command, stored.environment) == (wanted.command, wanted.environment)
    if not same and _has_results(logs) and not spec.job.force:
        other = (
            "other variables" if stored.command == wanted.command else shortened(shlex.join(stored.command))
        )
        raise Problem(f"{folder.path} holds a sweep with {other}. {advice}, or --force to keep its results")
    return replace(wanted, tasks=stored.tasks, inputs=stored.inputs, common_inputs=stored.common_inputs)


def _has_results(logs: Sequence[SubmissionLog]) -> bool:
    return any(log.counts[TaskState.SUCCEEDED] for log in logs) or bool(logs and not logs[-1].is_over)


def _with_inputs(
    stored: SweepDefinition,
    sweep: StagedSweep,
    states: Mapping[int, TaskState],
    logs: Sequence[SubmissionLog],
) -> SweepDefinition:
    """A task's own input may change until that task has succeeded."""
    own = {number: sweep.own_inputs(stored.tasks[number].values) for number in states}
    common = sorted(sweep.named_inputs)
    now = digests(chain(common, *own.values()), stored.inputs)
    used = chain(common, *(own[n] for n in own if states[n] is TaskState.SUCCEEDED))
    other = {path for path in now.keys() & used if stored.inputs.get(path, now[path])[1] != now[path][1]}
    if stored.common_inputs is not None:
        other |= set(common).symmetric_difference(stored.common_inputs)
    if other and _has_results(logs) and not sweep.spec.job.force:
        raise Problem(
            f"{sweep.spec.output_dir} holds a sweep with other input in {listing(sorted(other))}. "
            "Give another --output-dir, or --force to keep its results"
        )
    return replace(stored, inputs={**stored.inputs, **now}, common_inputs=common)


def _still_queued(
    spec: SweepSpec, folder: SweepFolder, log: SubmissionLog, todo: Sequence[int], source: SnapshotSource
) -> int | None:
    clusters = clusters_of(jobs_of(folder, source))
    if not clusters and log.submission.host != _host(source) and not spec.job.force:
        raise Problem(
            f"this sweep may still be in the queue of {log.submission.host}. If it is not, give --force"
        )
    if clusters and (new := [number for number in todo if number not in log.tasks]):
        raise Problem(
            f"job {clusters[0]} still runs a sweep in {folder.path}, without {len(new)} of these tasks. "
            "Wait for it, or cancel it"
        )
    return clusters[0] if clusters else None


def _check(report: Report, spec: SweepSpec, tell: Tell, show: Callable[[Report], None]) -> None:
    verdict = doctor.verdict_of(report)
    if verdict.verdict is Verdict.BLOCKED and not spec.job.force:
        show(report)
        raise Problem(
            "not submitted, as no task could start in the pool as it is. --force submits all the same"
        )
    if verdict.verdict is Verdict.UNKNOWN:
        tell(f"could not tell whether a task can start: {verdict.reason}")
    elif verdict.verdict is not Verdict.STARTING:
        tell(f"the tasks may have to wait: {verdict.reason}")


def _submit(submission: SweepSubmission, file: Path, folder: SweepFolder, source: SnapshotSource) -> int:
    with uninterruptible():
        submission.save()  # first, as the schedd may have the job whatever becomes of condor_submit
        try:
            cluster = jobs_of(folder, source).submit(file)
        except ToolTimeout as error:
            raise Problem(f"{error}. The same command finds out whether the sweep was queued") from None
        except Problem:
            shutil.rmtree(submission.path, ignore_errors=True)
            raise
        replace(submission, cluster=cluster).save()
    return cluster


def _host(source: SnapshotSource) -> str:
    return source.schedd or socket.gethostname()
