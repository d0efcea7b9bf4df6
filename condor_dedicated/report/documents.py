"""doctor's and status's JSON. A field is public once it is listed here, and is never removed or changed."""

from __future__ import annotations

import enum
from collections.abc import Mapping

from condor_dedicated.diagnosis.model.cores import HostCores
from condor_dedicated.diagnosis.results import (
    Command,
    Finding,
    Fix,
    JobVerdict,
    Node,
    Report,
    SlotCount,
    Step,
)
from condor_dedicated.diagnosis.status import PoolStatus, QueueEntry, SchedulerStatus
from condor_dedicated.snapshot.model import Gap

_FIELDS: dict[type, str] = {
    Report: "jobs findings not_checked slots conclusive exit_status",
    JobVerdict: (
        "cluster verdict cause reason schedd owner nodes cores_per_node idle_seconds funnel stage exit_code "
        "name hosts run_seconds time_limit node_account expected_start start_unknown_because"
    ),
    Node: "number slot host state since exit_code",
    Step: "label count unit note",
    Finding: "id severity summary evidence hosts clusters fix",
    Fix: "text commands",
    Command: "host run user",
    Gap: "what why",
    SlotCount: "scheduler slots cores",
    SchedulerStatus: "name working why slots hosts cores advertised requests queue",
    HostCores: "name cores drained",
}
_IN_A_QUEUE = (
    "cluster verdict cause reason owner nodes cores_per_node idle_seconds name hosts run_seconds time_limit"
    " expected_start start_unknown_because"
)


def document(report: Report) -> dict[str, object]:
    return {"schema": 1, **_members(report, _FIELDS[Report])}


def status_document(status: PoolStatus) -> dict[str, object]:
    return {
        "schema": 1,
        **_members(status, "taken working negotiator schedulers cores hosts"),
        "findings": [_members(finding, "id severity summary") for finding in status.report.findings],
        "not_checked": _plain(status.report.not_checked),
        "exit_status": status.exit_status,
    }


def _members(value: object, names: str) -> dict[str, object]:
    return {name: _plain(getattr(value, name)) for name in names.split()}


def _plain(value: object) -> object:
    if isinstance(value, QueueEntry):
        return {"place": value.number, **_members(value.job, _IN_A_QUEUE)}
    if type(value) in _FIELDS:
        return _members(value, _FIELDS[type(value)])
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, enum.Enum) else value
