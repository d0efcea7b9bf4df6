"""condor-dedicated doctor"""

import enum
import json
import re
import sys
import time
from typing import TYPE_CHECKING, Annotated, Callable, Optional

import typer

from condor_dedicated.cli.options import (
    DemoOption,
    FromOption,
    NameOption,
    PatientTimeoutOption,
    PoolOption,
    complete_finding,
)
from condor_dedicated.cli.output import failing_with, note, progress
from condor_dedicated.cli.streams import COULD_NOT_TELL
from condor_dedicated.diagnosis.explanations import known_id
from condor_dedicated.util.errors import Problem

if TYPE_CHECKING:
    from condor_dedicated.diagnosis.results import Report
    from condor_dedicated.diagnosis.status import PoolStatus
    from condor_dedicated.workflow import SnapshotSource

_LONGEST_PAUSE = 5.0


class ReportFormat(str, enum.Enum):
    """A form of doctor's output."""

    TEXT = "text"
    JSON = "json"
    NAGIOS = "nagios"
    PROMETHEUS = "prometheus"


def _clusters(jobs: list[str], source: "SnapshotSource") -> list[int]:
    for job in jobs:
        if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]*)?|[1-9][0-9]{0,8}_[0-9]{1,9}", job):
            raise typer.BadParameter(f"{job!r} is not a job id, such as 12, 12.0 or 12_3")
    return [_cluster_of_task(job, source) if "_" in job else int(job.partition(".")[0]) for job in jobs]


def _cluster_of_task(task: str, source: "SnapshotSource") -> int:
    """That of its whole job, until it has been queued."""
    from condor_dedicated.condor.records import JobId, Records
    from condor_dedicated.jobs.control.job import Job

    name = JobId.parse(task)
    if source.saved or source.demo:
        return name.cluster
    with failing_with(3):
        job = Job.find(name, Records(source.tools, source.schedd))
        job.status()
    return job.states.clusters.get(name.task, name.cluster)


def _ids(texts: list[str]) -> list[str]:
    try:
        return [known_id(id.strip()) for text in texts for id in text.split(",")]
    except Problem as problem:
        raise typer.BadParameter(str(problem), param_hint="--ignore") from None


def _patience(seconds: float) -> float:
    if not 0 <= seconds <= 86400:
        raise typer.BadParameter("give 0 to 86400 seconds")
    return seconds


def doctor(
    jobs: Annotated[
        Optional[list[str]], typer.Argument(metavar="[JOB]...", help="Left out: every parallel job.")
    ] = None,
    saved: FromOption = None,
    demo: DemoOption = False,
    submit_file: Annotated[
        Optional[str], typer.Option(metavar="FILE", help="Judge this job before it is submitted.")
    ] = None,
    ignore: Annotated[
        Optional[list[str]],
        typer.Option(metavar="ID", autocompletion=complete_finding, help="Leave a finding out. Repeatable."),
    ] = None,
    format: Annotated[
        ReportFormat, typer.Option("--format", case_sensitive=False, help="The form of the output.")
    ] = ReportFormat.TEXT,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="FILE", show_default=False, help="Replace FILE with it, in one step."
        ),
    ] = "-",
    wait: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            callback=_patience,
            show_default=False,
            help="Ask again, for up to this long, until the pool is seen to have no error.",
        ),
    ] = 0,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: PatientTimeoutOption = None,
) -> None:
    """Say why a parallel job is idle, and what to type to fix it.

    It changes nothing, and needs no privileges. Exit status: 0 fine (waiting is fine), 1 warnings, 2 errors,
    3 could not tell.

    \b
    Examples:
      condor-dedicated doctor
      condor-dedicated doctor 12 --format json
      condor-dedicated doctor --submit-file job.sub
      condor-dedicated doctor --from slots.txt --from jobs.txt --from SchedLog
      condor-dedicated doctor --wait 300
      condor-dedicated doctor --format prometheus --output condor_dedicated.prom
    """
    from condor_dedicated.workflow import SnapshotSource, diagnose_pool, failure, pool_status

    if demo and saved:
        raise typer.BadParameter("--demo and --from exclude each other")
    if wait and (demo or saved):
        raise typer.BadParameter("--wait needs the live pool: a recording never changes")
    source = SnapshotSource(pool, name, timeout or 10, tuple(saved or ()), demo, patient=not timeout)
    clusters, ignored = _clusters(jobs or [], source), _ids(ignore or [])

    def look() -> tuple["PoolStatus", Optional[str]]:
        try:
            with progress() as step:
                if format in (ReportFormat.NAGIOS, ReportFormat.PROMETHEUS):
                    return pool_status(source, step, clusters, submit_file, ignored), None
                return _alone(diagnose_pool(source, clusters, submit_file, ignored, step)), None
        except (Problem, OSError) as problem:
            return _alone(failure(problem)), str(problem)
        except Exception as error:  # Python would exit 1, which a monitor takes for a mere warning
            bug = Problem(f"the diagnosis failed, which is a bug in condor-dedicated: {error!r}")
            return _alone(failure(bug)), str(bug)

    overview, complaint = _until_sound(look, wait)
    if complaint:
        note(f"condor-dedicated: {complaint}")
    if not (complaint and format is ReportFormat.TEXT and output == "-"):
        with failing_with(COULD_NOT_TELL):
            _deliver(overview, format, output)
    raise typer.Exit(overview.report.exit_status)


def _alone(report: "Report") -> "PoolStatus":
    from condor_dedicated.diagnosis.status import PoolStatus

    return PoolStatus(report)


def _until_sound(
    look: Callable[[], tuple["PoolStatus", Optional[str]]], seconds: float
) -> tuple["PoolStatus", Optional[str]]:
    """The first look that finds no error and leaves no doubt, or else the one at the end of the time."""
    deadline, pause, said = time.monotonic() + seconds, 1.0, ""
    while True:
        overview, complaint = look()
        report, left = overview.report, deadline - time.monotonic()
        if report.exit_status < 2 or left <= 0:
            return overview, complaint
        why = report.findings[0].summary if report.exit_status == 2 else "part of the pool cannot be seen"
        if (complaint or why) != said:
            said = complaint or why
            note(f"waiting: {said}")
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def _deliver(overview: "PoolStatus", format: ReportFormat, output: str) -> None:
    if format is ReportFormat.TEXT:
        from condor_dedicated.report.page import Page, console
        from condor_dedicated.report.text import write_report

        screen = console()
        page = Page(screen.width) if screen.is_terminal and output == "-" else Page()
        write_report(page, overview.report)
        if output == "-":
            screen.print(page.text)
            return
        text = page.text.plain + "\n"
    else:
        text = _for_programs(overview, format)
    if output == "-":
        sys.stdout.buffer.write(text.encode())  # Prometheus refuses the CRLF that Windows would put in
        sys.stdout.flush()
    else:
        from condor_dedicated.util.files import save_text

        save_text(output, text)


def _for_programs(overview: "PoolStatus", format: ReportFormat) -> str:
    from condor_dedicated.report.documents import document
    from condor_dedicated.report.nagios import plugin_output
    from condor_dedicated.report.prometheus import metrics

    if format is ReportFormat.NAGIOS:
        return plugin_output(overview)
    if format is ReportFormat.PROMETHEUS:
        return metrics(overview, int(time.time()))
    return json.dumps(document(overview.report), indent=2) + "\n"
