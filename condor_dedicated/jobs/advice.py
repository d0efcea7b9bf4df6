"""What doctor says of our own job."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.submit_file import dry_run
from condor_dedicated.diagnosis.results import JobVerdict, Report, Severity, Verdict
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import Source, consult, failure


def before_submitting(source: Source, submit_file: Path) -> Report:
    """A file that condor_submit refuses is a Problem. A pool that cannot be seen is only inconclusive."""
    try:
        return _trimmed(consult(source, submit_file=str(submit_file)))
    except Problem as problem:
        dry_run(source.tools, submit_file)
        return failure(problem)


def about(source: Source, cluster: int | None) -> Report:
    try:
        return _trimmed(consult(source, [cluster] if cluster else []))
    except Problem as problem:
        return failure(problem)


def verdict_of(report: Report) -> JobVerdict:
    if report.jobs:
        return report.jobs[0]
    return JobVerdict(None, Verdict.UNKNOWN, reason="; ".join(gap.why for gap in report.not_checked))


def _trimmed(report: Report) -> Report:
    """Without the notes that explain nothing about this job."""
    causes = {job.cause for job in report.jobs}
    kept = (one for one in report.findings if one.severity is not Severity.INFO or one.id in causes)
    return replace(report, findings=tuple(kept))
