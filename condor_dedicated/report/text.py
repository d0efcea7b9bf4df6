"""doctor's report for people: the answer, the funnel, then each finding with its fix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from condor_dedicated.diagnosis.results import (
    STAGES,
    Finding,
    Fix,
    JobVerdict,
    Node,
    NodeState,
    Report,
    Severity,
    Step,
    Verdict,
)
from condor_dedicated.report.page import Page
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import count, duration, host_ranges, listing

_BAR = 24
_FUNNELS_SHOWN, _COMMANDS_SHOWN = 3, 12
_PHRASES = {
    Verdict.BLOCKED: ("cannot start", "cannot start", "bold red"),
    Verdict.HELD: ("is held", "are held", "bold yellow"),
    Verdict.UNKNOWN: ("cannot be judged", "cannot be judged", "bold magenta"),
    Verdict.WAITING: ("is waiting", "are waiting", "bold"),
    Verdict.STARTING: ("is starting", "are starting", "bold green"),
    Verdict.RUNNING: ("is running", "are running", "bold green"),
    Verdict.ENDED: ("has ended", "have ended", "bold"),
}
_PROPOSED = {
    Verdict.BLOCKED: "could never start",
    Verdict.WAITING: "would wait",
    Verdict.STARTING: "would start",
}
_NODE_STATES = {
    **{state: state.value for state in NodeState},
    NodeState.UNKNOWN: "not seen",
    NodeState.CLAIMED: "claimed, not begun",
    NodeState.RECEIVING: "waiting for input",
    NodeState.HAS_INPUT: "got input, not begun",
    NodeState.SENDING: "sending output",
}
_COLOURS = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.INFO: "bold cyan"}


def write_report(page: Page, report: Report) -> None:
    """Of the whole queue, a job that merely waits gets one line. Asked for by number, it gets all."""
    faults = {it.id for it in report.findings if it.severity is not Severity.INFO}
    notes = {it.id for it in report.findings} - faults
    brief = set() if report.by_number else {job.cluster or 0 for job in report.jobs if job.cause in notes}
    findings = [
        it
        for it in report.findings
        if it.severity is not Severity.INFO or not it.clusters or not brief.issuperset(it.clusters)
    ]
    if report.jobs:
        _jobs(page, report.jobs, report.by_number)
    else:
        page.prose(_pool_headline(report), style="bold")
    reasons = {job.reason for job in report.jobs}
    for finding in findings:
        _finding(page, finding, repeat_summary=len(reasons) > 1 or finding.summary not in reasons)
    said = {job.reason for job in report.jobs if job.verdict is Verdict.UNKNOWN}
    write_not_checked(page, [gap for gap in report.not_checked if gap.why not in said])
    page.gap()
    if brief:
        page.line((f"For more on a job that waits: condor-dedicated doctor {min(brief)}", "dim"))
    if findings:
        page.line((f"For the background: condor-dedicated explain {findings[0].id}", "dim"))


def write_not_checked(page: Page, gaps: Sequence[Gap]) -> None:
    if gaps:
        page.gap()
        page.line(("Not checked", "bold"))
    for gap in gaps:
        page.prose(f"{gap.what}: {gap.why}", 2, hang=2)


def _pool_headline(report: Report) -> str:
    if errors := report.having(Severity.ERROR):
        return f"No parallel job could start: {errors[0].summary}."
    if not report.conclusive:
        return "Could not tell whether parallel jobs can run: part of the pool could not be seen."
    dedicated = [row for row in report.slots or () if row.scheduler]
    slots, cores = sum(row.slots for row in dedicated), sum(row.cores for row in dedicated)
    size = f"{count(slots, 'dedicated slot')}, with {count(cores, 'core')}"
    return f"No parallel job is in the queue. The pool has {size}."


def _jobs(page: Page, jobs: Sequence[JobVerdict], by_number: bool) -> None:
    alike: dict[object, list[JobVerdict]] = {}
    for job in sorted(jobs, key=lambda job: list(Verdict).index(job.verdict)):
        key = (job.verdict, job.reason, job.schedd) if job.cluster else id(job)
        alike.setdefault(key, []).append(job)
    several_schedds = len({job.schedd for job in jobs}) > 1
    funnels = 0
    for group in alike.values():
        first = group[0]
        page.prose(headline(group, several_schedds), style=_PHRASES[first.verdict][2], hang=2)
        misfit = first.verdict is Verdict.BLOCKED and first.stage is None
        if first.funnel and funnels < _FUNNELS_SHOWN and (by_number or misfit):
            funnels += 1
            page.gap()
            if any(job.funnel != first.funnel for job in group):
                page.line(f"  For job {first.cluster}:")
            _funnel(page, first.funnel)
            page.gap()
        if first.cluster and (by_number or first.verdict in (Verdict.BLOCKED, Verdict.UNKNOWN)):
            _stages(page, first)
            _nodes(page, first.node_account)
    if sentence := unknown_start(jobs):
        page.prose(sentence, hang=2)


def headline(jobs: Sequence[JobVerdict], with_schedd: bool = False) -> str:
    """One sentence for jobs that share a verdict and a reason."""
    first = jobs[0]
    singular, plural, _ = _PHRASES[first.verdict]
    if first.verdict is Verdict.BLOCKED and first.stage == STAGES[-1]:
        singular = plural = "cannot run"
    if first.cluster is None:
        who, verb = "This job", _PROPOSED.get(first.verdict, singular)
    elif len(jobs) == 1:
        who, verb = f"Job {first.cluster}", singular
    else:
        who, verb = f"Jobs {listing((job.cluster for job in jobs), 8)}", plural
    if with_schedd:
        who += f" on {first.schedd}"
    sizes = {(job.nodes, job.cores_per_node) for job in jobs}
    if first.nodes and len(sizes) == 1 and first.verdict is not Verdict.ENDED:
        cores = f" x {count(first.cores_per_node, 'core')}" if first.cores_per_node else ""
        who += f" ({count(first.nodes, 'node')}{cores})"
    return f"{who} {verb}{': ' if first.reason else ''}{first.reason}.{_expectation(jobs)}"


def _expectation(jobs: Sequence[JobVerdict]) -> str:
    waits = [job.starts_in for job in jobs if job.starts_in is not None]
    return (
        f" {'Start' if len(jobs) == 1 else 'First start'} in about {duration(min(waits))}." if waits else ""
    )


def unknown_start(jobs: Iterable[JobVerdict]) -> str | None:
    """A sentence on the first job whose start is not known."""
    for job in jobs:
        if job.start_unknown_because:
            which = f"job {job.cluster}" if job.cluster else "this job"
            return f"The start of {which} cannot be foretold, as {job.start_unknown_because}."
    return None


def _funnel(page: Page, steps: Sequence[Step]) -> None:
    for number, step in enumerate(steps):
        peers = [peer for peer in steps if peer.unit == step.unit]
        if number and steps[number - 1].unit != step.unit:
            page.gap()
        size = -(-step.count * _BAR // max(1, *(peer.count for peer in peers)))
        short = step.unit == "nodes" and step.count < peers[0].count
        bar = ("#" * size).ljust(_BAR if size else 0)
        note = (f"<- {step.note}", "yellow") if step.note else ""
        page.line(
            f"  {step.label:<22}{step.count:>7}  ",
            (bar, "red" if short else "cyan"),
            "  " if size else "",
            note,
        )


def _stages(page: Page, job: JobVerdict) -> None:
    if job.stage is None:
        return
    page.gap()
    reached = STAGES.index(job.stage)
    state = "next" if job.verdict is Verdict.STARTING else "stalled"
    parts = [(f"{stage} > ", "cyan") for stage in STAGES[:reached]]
    parts.append((f"[{job.stage}: {state}]", _PHRASES[job.verdict][2]))
    page.line("  ", *parts, *((f" > {stage}", "dim") for stage in STAGES[reached + 1 :]))
    page.gap()


def _nodes(page: Page, nodes: Sequence[Node]) -> None:
    """A line for each state, so that a thousand nodes take no more room than two."""
    alike: dict[str, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: list(NodeState).index(node.state)):
        code = "" if node.exit_code is None else f" with {node.exit_code}"
        alike.setdefault(_NODE_STATES[node.state] + code, []).append(node)
    if not nodes:
        return
    page.gap()
    for state, group in alike.items():
        page.line(f"  {count(len(group), 'node'):<11}{state:<27}{host_ranges(node.host for node in group)}")
    page.gap()


def _finding(page: Page, finding: Finding, repeat_summary: bool) -> None:
    page.gap()
    about = [host_ranges(finding.hosts)] if finding.hosts else []
    if finding.clusters and repeat_summary:
        about.append(f"{'job' if len(finding.clusters) == 1 else 'jobs'} {listing(finding.clusters, 8)}")
    page.line(
        (finding.severity.value, _COLOURS[finding.severity]),
        "  ",
        (finding.id, "bold"),
        "  ",
        "; ".join(about),
    )
    if repeat_summary:
        page.prose(f"{finding.summary[0].upper()}{finding.summary[1:]}.", 2)
    for line in finding.evidence:
        page.prose(line, 2, hang=4)
    if finding.fix:
        _fix(page, finding.fix)


def _fix(page: Page, fix: Fix) -> None:
    page.gap()
    for number, text in enumerate(fix.text.split("\n")):
        page.prose(f"{'    ' if number else 'Fix:'} {text}", 2, hang=5)
    by_host: dict[tuple[str, str | None], list[str]] = {}
    for command in fix.commands:
        by_host.setdefault((command.host, command.user), []).append(command.run)
    alike: dict[tuple[tuple[str, ...], str | None], list[str]] = {}
    for (host, user), runs in by_host.items():
        alike.setdefault((tuple(runs), user), []).append(host)
    shown = 0
    for (commands, user), hosts in alike.items():
        if shown < _COMMANDS_SHOWN:
            where = f"{'each of ' if len(hosts) > 1 else ''}{host_ranges(hosts)}"
            page.prose(f"On {where}, as {user}:" if user else f"On {where}:", 2)
            for run in commands[:_COMMANDS_SHOWN]:
                page.line("    ", (run, "green"))
                shown += 1
    if hidden := sum(len(commands) for commands, _ in alike) - shown:
        page.line(f"  ... and {count(hidden, 'more command')}, which --format json lists.")
