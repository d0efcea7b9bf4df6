"""Asks doctor about our own jobs. No failure of the diagnosis gets past here, as it would end the job."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.submit_file import dry_run
from condor_dedicated.diagnosis.results import STAGES, JobVerdict, Report, Severity, Verdict
from condor_dedicated.report.text import headline
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import SnapshotSource, diagnose_pool, failure

_log = logging.getLogger(__name__)
_PASS_STAGES = (STAGES[0], STAGES[-1])  # one pass of the schedd plans for a job, and a later one starts it


def before_submitting(source: SnapshotSource, submit_file: Path) -> Report:
    """A file that condor_submit refuses is a Problem. Any other failure is only inconclusive."""
    try:
        return _trimmed(diagnose_pool(source, submit_file=str(submit_file)))
    except Exception as error:
        dry_run(source.tools, submit_file)
        return failure(_contained(error))


def about(source: SnapshotSource, clusters: Sequence[int] = ()) -> Report:
    try:
        return _trimmed(diagnose_pool(source, clusters))
    except Exception as error:
        return failure(_contained(error))


def about_removed(source: SnapshotSource, cluster: int) -> Report:
    """For a job that we are about to remove, so that it cannot be released."""
    report = about(source, [cluster])
    held = {job.cause for job in report.jobs if job.verdict is Verdict.HELD}
    findings = (replace(one, fix=None) if one.id in held else one for one in report.findings)
    return replace(report, findings=tuple(findings))


def why_idle(source: SnapshotSource, clusters: Sequence[int], reschedule: Callable[[], None]) -> list[str]:
    """A message for each of the jobs that doctor finds idle.

    `reschedule` is called if one waits only for the schedd's next pass, which may be minutes away.
    """
    messages: dict[int, str] = {}
    try:
        jobs = diagnose_pool(source, clusters).jobs
        for job in jobs:
            if job.cluster and job.verdict not in (Verdict.RUNNING, Verdict.HELD, Verdict.ENDED):
                text = headline([job])
                more = f" For more: condor-dedicated doctor {job.cluster}" if job.cause else ""
                messages.setdefault(job.cluster, text[0].lower() + text[1:] + more)
        if any(job.verdict is Verdict.STARTING and job.stage in _PASS_STAGES for job in jobs):
            reschedule()
    except Problem:
        pass
    except Exception as error:
        why = _contained(error)
        return [f"job {cluster} stays queued, but {why}" for cluster in clusters]
    return list(messages.values())


def verdict_of(report: Report) -> JobVerdict:
    if report.jobs:
        return report.jobs[0]
    return JobVerdict(None, Verdict.UNKNOWN, reason="; ".join(gap.why for gap in report.not_checked))


def _contained(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    _log.debug("the diagnosis failed", exc_info=error)
    return Problem(f"the diagnosis failed with {error!r}; --verbose shows where")


def _trimmed(report: Report) -> Report:
    """Without the notes that explain nothing about this job."""
    causes = {job.cause for job in report.jobs}
    kept = (one for one in report.findings if one.severity is not Severity.INFO or one.id in causes)
    return replace(report, findings=tuple(kept))
