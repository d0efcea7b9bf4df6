"""status as JSON. Fields may be added; none is removed or changes its meaning."""

from __future__ import annotations

from dataclasses import asdict

from condor_dedicated.diagnosis.status import Cores, PoolStatus, QueueEntry, SchedulerStatus

_OF_A_JOB = ("cluster", "verdict", "cause", "reason", "owner", "nodes", "cores_per_node", "idle_seconds")


def status_document(overview: PoolStatus) -> dict[str, object]:
    report, hosts = overview.report, overview.hosts
    return {
        "schema": 1,
        "taken": overview.taken,
        "working": overview.working,
        "negotiator": overview.negotiator,
        "schedulers": [_scheduler(scheduler) for scheduler in overview.schedulers],
        "cores": overview.cores and _cores(overview.cores),
        "hosts": None if hosts is None else [{"name": name, "cores": _cores(cores)} for name, cores in hosts],
        "findings": [{"id": f.id, "severity": f.severity, "summary": f.summary} for f in report.findings],
        "not_checked": [asdict(gap) for gap in report.not_checked],
        "exit_status": overview.exit_status,
    }


def _scheduler(scheduler: SchedulerStatus) -> dict[str, object]:
    queue = None if scheduler.queue is None else [_job(place) for place in scheduler.queue]
    return {**vars(scheduler), "queue": queue}


def _job(place: QueueEntry) -> dict[str, object]:
    return {"place": place.number, **{name: getattr(place.job, name) for name in _OF_A_JOB}}


def _cores(cores: Cores) -> dict[str, int]:
    return {use.value: number for use, number in cores.items()}
