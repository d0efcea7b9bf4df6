"""status for people: the answer, the queue, then the map. It fits in 80 columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from condor_dedicated.condor.names import PREFIX
from condor_dedicated.diagnosis.results import Severity, Verdict
from condor_dedicated.diagnosis.status import PoolStatus, QueueEntry, SchedulerStatus
from condor_dedicated.report.page import Page
from condor_dedicated.report.status_map import cell, write_map
from condor_dedicated.report.text import unknown_start, write_not_checked
from condor_dedicated.util.text import count, duration, host_ranges, listing, shortened

WIDTH = 80
_JOBS_SHOWN, _RUNNING_SHOWN = 20, 8
_ROW = "{:>4} {:>6} {:<8} {:<8} {:>6} {:>4} {:>5} "
_LAST_HEADS = "VERDICT  HOSTS, START OR CAUSE"
_HOSTS_WIDTH = 23
_ORDER = (
    "Unless the submit host has init --planner or --turns, the line goes by priority, which any user can "
    "set, then by age, and not by fair share."
)
_STYLES = {
    Verdict.RUNNING: "green",
    Verdict.STARTING: "green",
    Verdict.WAITING: "",
    Verdict.BLOCKED: "red",
    Verdict.HELD: "yellow",
    Verdict.UNKNOWN: "magenta",
}


def write_status(page: Page, overview: PoolStatus, everything: bool = False) -> None:
    """`everything` gives each job and each host a line."""
    if not overview.schedulers:
        page.prose("Could not tell whether a dedicated scheduler is working: no schedd is known.", 0, "bold")
    for scheduler in overview.schedulers:
        page.gap()
        _answer(page, scheduler)
        page.gap()
        page.prose(f"Slots       {_slots(overview, scheduler)}", 2, hang=12)
        page.prose(f"Negotiator  {_negotiator(overview, scheduler)}", 2, hang=12)
        page.prose(f"Queue       {_jobs(scheduler.queue)}", 2, hang=12)
        if scheduler.queue:
            page.gap()
            _table(page, scheduler.queue, everything)
            if len({place.job.owner for place in scheduler.queue if place.number}) > 1:
                page.prose(_ORDER, 2, "dim")
    if overview.hosts:
        page.gap()
        write_map(page, overview.hosts, everything)
    _closing(page, overview)


def _answer(page: Page, scheduler: SchedulerStatus) -> None:
    name, why = scheduler.name, scheduler.why
    sentence, style = {
        True: (f"{name} is working.", "bold green"),
        False: (f"{name} is not working: {why}.", "bold red"),
        None: (f"Could not tell whether {name} is working: {why}.", "bold magenta"),
    }[scheduler.working]
    page.prose(sentence, style=style, hang=2)


def _slots(overview: PoolStatus, scheduler: SchedulerStatus) -> str:
    if scheduler.slots is None:
        return "not known"
    rows = overview.report.slots or ()
    said = f"{scheduler.slots} of {sum(row.slots for row in rows)} name it"
    if scheduler.slots:
        said += f": {count(scheduler.cores or 0, 'core')} on {count(scheduler.hosts or 0, 'host')}"
    others = [row for row in rows if row.scheduler and row.scheduler.lower() != scheduler.name.lower()]
    if others:
        names = (shortened(row.scheduler or "", len(PREFIX) + 45) for row in others)
        said += f"; {sum(row.slots for row in others)} name {listing(names, 2)}"
    return said


def _negotiator(overview: PoolStatus, scheduler: SchedulerStatus) -> str:
    if not overview.negotiator:
        return "not known" if overview.negotiator is None else "missing"
    if scheduler.advertised is None:
        return "present; whether it sees this scheduler is not known"
    if not scheduler.advertised:
        return "present; it hears of this scheduler once that has taken up a job"
    asking = count(scheduler.requests, "slot") if scheduler.requests else "nothing at present"
    return f"sees this scheduler, which asks for {asking}"


def _jobs(queue: Sequence[QueueEntry] | None) -> str:
    if not queue:
        return "not known" if queue is None else "no parallel job"
    verdicts = Counter(place.job.verdict for place in queue)
    return ", ".join(f"{verdicts[verdict]} {verdict.value}" for verdict in _STYLES if verdicts[verdict])


def _table(page: Page, queue: Sequence[QueueEntry], everything: bool) -> None:
    shown = list(queue)
    if not everything and len(queue) > _JOBS_SHOWN:  # many running jobs must not hide the head of the line
        running = [place for place in queue if not place.number and place.job.verdict is not Verdict.HELD]
        rest = shown[len(running) :]
        shown = [*running[: max(_RUNNING_SHOWN, _JOBS_SHOWN - len(rest))], *rest][:_JOBS_SHOWN]
    page.line((_ROW.format("#", "JOB", "OWNER", "NAME", "SIZE", "TIME", "LIMIT") + _LAST_HEADS, "bold"))
    for job, number in shown:
        size = f"{job.nodes}x{job.cores_per_node or '?'}"
        times = (job.idle_seconds if job.run_seconds is None else job.run_seconds, job.time_limit)
        hosts = host_ranges((host.partition(".")[0] for host in job.hosts), 1)
        owner, name = cell(job.owner or "", 8), cell(job.name or "", 8)
        page.line(
            _ROW.format(number or "", job.cluster, owner, name, size, *map(_briefly, times)),
            (f"{job.verdict.value:<9}", _STYLES[job.verdict]),
            f"starts in {duration(job.starts_in)}"
            if job.starts_in
            else job.cause or cell(hosts, _HOSTS_WIDTH),
        )
    if hidden := len(queue) - len(shown):
        page.line(f"  ... and {count(hidden, 'more job')}, which --all lists.")
    if sentence := unknown_start(place.job for place in queue):
        page.prose(sentence, 2)


def _briefly(seconds: int | None) -> str:
    number, _, unit = ("" if seconds is None else duration(seconds)).partition(" ")
    return number + unit[:1]


def _closing(page: Page, overview: PoolStatus) -> None:
    report = overview.report
    if overview.working is None or not report.conclusive:
        write_not_checked(page, report.not_checked[:_JOBS_SHOWN])
    ids = dict.fromkeys(finding.id for finding in report.findings if finding.severity is not Severity.INFO)
    if ids:
        page.gap()
        page.prose(f"Found: {listing(ids)}.", hang=2)
        page.line(("For causes and fixes: condor-dedicated doctor", "dim"))
