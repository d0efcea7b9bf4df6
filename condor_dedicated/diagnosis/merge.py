"""Findings that say the same of different hosts or jobs become one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from condor_dedicated.diagnosis.results import Finding, Fix, Severity
from condor_dedicated.util.text import count, host_ranges

MOST_EVIDENCE = 12


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first; otherwise in the order given."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.id, finding.summary), []).append(finding)
    return sorted(map(_merged, alike.values()), key=gravity)


def gravity(finding: Finding) -> int:
    return list(Severity).index(finding.severity)


def _merged(findings: Sequence[Finding]) -> Finding:
    if len(findings) == 1:
        return findings[0]
    hosts = {host for finding in findings for host in finding.hosts}
    sources: dict[str, set[str]] = {}
    for finding in findings:
        for line in finding.evidence:
            sources.setdefault(line, set()).update(finding.hosts)
    evidence = [
        line if on == hosts or not on else f"{line} (on {host_ranges(on)})" for line, on in sources.items()
    ]
    if len(evidence) > MOST_EVIDENCE:
        evidence[MOST_EVIDENCE:] = [f"... and {count(len(evidence) - MOST_EVIDENCE, 'more line')}"]
    fixes = [finding.fix for finding in findings if finding.fix]
    texts = list(dict.fromkeys(fix.text for fix in fixes))
    commands = tuple(dict.fromkeys(command for fix in fixes for command in fix.commands))
    return replace(
        min(findings, key=gravity),
        evidence=tuple(evidence),
        hosts=tuple(sorted(hosts)),
        clusters=tuple(sorted({cluster for finding in findings for cluster in finding.clusters})),
        fix=Fix("\n".join(texts[:3]), commands) if fixes else None,
    )
