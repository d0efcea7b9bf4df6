"""doctor's report in Prometheus's text format, for node_exporter's textfile collector.

Every label's value is a word of our own, never a name from the pool: that bounds the number of series, and
leaves nothing to escape. A metric that is not known is left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.diagnosis.status import PoolStatus
from condor_dedicated.report.readings import jobs_by_verdict, oldest_wait, slots_by_name


def metrics(overview: PoolStatus, now: int) -> str:
    report = overview.report
    idle = Counter(
        f'verdict="{job.verdict.value}",cause="{job.cause or "none"}"'
        for job in report.jobs
        if job.verdict not in (Verdict.RUNNING, Verdict.ENDED)
    )
    findings = Counter(f'id="{f.id}",severity="{f.severity.value}"' for f in report.findings)
    gauges = [
        _gauge(
            "doctor_status",
            "The exit status: 0 fine, 1 warnings, 2 errors, 3 could not tell.",
            report.exit_status,
        ),
        _gauge("doctor_conclusive", "1 if all that the answer depends on was seen.", report.conclusive),
        _gauge("doctor_last_run_timestamp_seconds", "When doctor wrote these metrics.", now),
        _gauge("negotiator_up", "1 if the pool has a negotiator.", overview.negotiator),
        _family(
            "slots",
            "Slots by the scheduler that they name. A partitionable slot counts once.",
            {f'scheduler="{whose}"': n for whose, n in (slots_by_name(overview) or {}).items()},
        ),
        _family(
            "cores",
            "Cores by their use.",
            {f'use="{use.value}"': n for use, n in (overview.cores or {}).items()},
        ),
        _family(
            "jobs",
            "Parallel jobs by verdict.",
            {f'verdict="{verdict.value}"': n for verdict, n in (jobs_by_verdict(overview) or {}).items()},
        ),
        _family("idle_jobs", "Parallel jobs that are not running, by verdict and cause.", idle),
        _gauge(
            "oldest_wait_seconds", "The longest that a parallel job has been idle.", oldest_wait(overview)
        ),
        _family("findings", "Findings by id and severity.", findings),
    ]
    return "".join(gauges)


def _gauge(name: str, help: str, value: int | None) -> str:
    return _family(name, help, {} if value is None else {"": int(value)})


def _family(name: str, help: str, samples: Mapping[str, int]) -> str:
    name = f"condor_dedicated_{name}"
    lines = [f"{name}{labels and f'{{{labels}}}'} {value}\n" for labels, value in sorted(samples.items())]
    return f"# HELP {name} {help}\n# TYPE {name} gauge\n{''.join(lines)}" if lines else ""
