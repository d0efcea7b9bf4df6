"""doctor's report as JSON. Fields may be added; none is removed or changes its meaning."""

from __future__ import annotations

from dataclasses import asdict

from condor_dedicated.diagnosis.results import Report


def document(report: Report) -> dict[str, object]:
    return {"schema": 1, **asdict(report), "exit_status": report.exit_status}
