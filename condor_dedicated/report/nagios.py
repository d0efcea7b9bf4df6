"""doctor's report as a monitoring plug-in's: one line of status, a bar, and performance data."""

from __future__ import annotations

from condor_dedicated.diagnosis.model.cores import CoreUse
from condor_dedicated.diagnosis.results import IN_THE_QUEUE, Report, Severity, Verdict
from condor_dedicated.diagnosis.status import PoolStatus
from condor_dedicated.report.readings import jobs_by_verdict, oldest_wait, slots_by_name
from condor_dedicated.util.text import count, host_ranges, listing, printable, shortened

_STATES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
_LAST = (CoreUse.RESERVED, CoreUse.DRAINED, CoreUse.MISSING)  # labels that are added go at the end
_LONGEST = 400  # with the performance data, within the 1,024 bytes that NRPE 2 passes on
# A bar starts the performance data, a semicolon ends a field of a passive result, and the others are markup
# or escapes to some front end.
_HARMLESS = str.maketrans("|;\\<>`", "/,/()'")


def plugin_output(overview: PoolStatus) -> str:
    words = printable(" ".join(_message(overview).split())).encode("ascii", "backslashreplace").decode()
    message = shortened(words.translate(_HARMLESS), _LONGEST)
    return f"DEDICATED {_STATES[overview.report.exit_status]} - {message} | {_performance(overview)}\n"


def _message(overview: PoolStatus) -> str:
    report = overview.report
    if report.exit_status == 3:
        return _doubt(report)
    if faults := [finding for finding in report.findings if finding.severity is not Severity.INFO]:
        first = faults[0]
        about = [host_ranges(first.hosts, 2)] if first.hosts else []
        about += [f"job {listing(first.clusters, 3)}"] if first.clusters else []
        others = [id for id in dict.fromkeys(finding.id for finding in faults) if id != first.id]
        where = f" ({', '.join(about)})" if about else ""
        return f"{first.id}: {first.summary}{where}" + (f", also {listing(others, 3)}" if others else "")
    jobs = [f"{n} {verdict.value}" for verdict, n in (jobs_by_verdict(overview) or {}).items() if n]
    slots = count((slots_by_name(overview) or {}).get("this", 0), "dedicated slot")
    return f"{slots}, parallel jobs: {', '.join(jobs) or 'none'}"


def _doubt(report: Report) -> str:
    """Of all that was not checked, the slots and the jobs are what an answer cannot do without."""
    unknown = {job.reason for job in report.jobs if job.verdict is Verdict.UNKNOWN}
    gaps = sorted(
        report.not_checked, key=lambda gap: gap.what not in ("slots", "jobs") and gap.why not in unknown
    )
    return f"could not check {gaps[0].what}: {gaps[0].why}" if gaps else "part of the pool could not be seen"


def _performance(overview: PoolStatus) -> str:
    """Always the same labels in the same order, as round-robin databases need. U is "not known"."""
    slots, cores, jobs = slots_by_name(overview) or {}, overview.cores or {}, jobs_by_verdict(overview) or {}
    wait = oldest_wait(overview)
    values = {
        "slots": slots.get("this"),
        **{f"cores_{use.value}": cores.get(use) for use in CoreUse if use not in _LAST},
        **{f"jobs_{verdict.value}": jobs.get(verdict) for verdict in IN_THE_QUEUE},
        "oldest_wait": None if wait is None else f"{wait}s",
        "errors": len(overview.report.having(Severity.ERROR)),
        "warnings": len(overview.report.having(Severity.WARNING)),
        **{f"cores_{use.value}": cores.get(use) for use in _LAST},
    }
    return " ".join(f"{label}={'U' if value is None else value};;;0" for label, value in values.items())
