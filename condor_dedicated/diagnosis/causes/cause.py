"""The answer for one job."""

from __future__ import annotations

from typing import NamedTuple

from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.results import Finding, Fix, Severity, Verdict


class Cause(NamedTuple):
    """`finding` names the cause, and its summary completes "Job 12 cannot start: ..."."""

    verdict: Verdict
    finding: Finding


def blocked(
    job: Job, id: str, summary: str, evidence: list[str], fix: Fix, hosts: tuple[str, ...] = ()
) -> Cause:
    return Cause(
        Verdict.BLOCKED, Finding(id, Severity.ERROR, summary, tuple(evidence), hosts, job.clusters, fix)
    )


def waiting(
    job: Job, id: str, summary: str, evidence: list[str], fix: Fix | None = None, hosts: tuple[str, ...] = ()
) -> Cause:
    return Cause(
        Verdict.WAITING, Finding(id, Severity.INFO, summary, tuple(evidence), hosts, job.clusters, fix)
    )
