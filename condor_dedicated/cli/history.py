"""condor-dedicated history"""

import shutil
import sys
from typing import Annotated, Optional

import typer

from condor_dedicated.cli.attach import job_id
from condor_dedicated.cli.job_options import tell
from condor_dedicated.cli.options import Format, FormatOption, NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say, say_json
from condor_dedicated.cli.usage import period

_LIMIT = 20


def history(
    jobs: Annotated[
        Optional[list[str]],
        typer.Argument(metavar="[JOB]...", help="Only these, with a row for each task.", show_default=False),
    ] = None,
    user: Annotated[
        Optional[str], typer.Option("--user", "-u", metavar="NAME", help="Whose jobs. Default: your own.")
    ] = None,
    all_users: Annotated[bool, typer.Option("--all-users", "-a", help="Everyone's jobs.")] = False,
    since: Annotated[
        Optional[str],
        typer.Option(metavar="DATE", help="Leave out jobs that ended before, say, 2027-01-31 or now-7days."),
    ] = None,
    limit: Annotated[
        Optional[int],
        typer.Option(
            metavar="N",
            min=1,
            max=100_000,
            help="How many that have ended. Default: 20, or all with --since.",
        ),
    ] = None,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 60,
) -> None:
    """List running and ended jobs: command, nodes, wait, wall and CPU time, peak memory, and how they ended.

    It changes nothing. Exit status: 0 listed, 1 no such job, 3 the queue or the history could not be read.

    \b
    Examples:
      condor-dedicated history
      condor-dedicated history 123
      condor-dedicated history --since yesterday
      condor-dedicated history --all-users --limit 1000 --format json
    """
    from condor_dedicated.condor.records import user_name
    from condor_dedicated.jobs.control.history import jobs_since, named_jobs, recent_jobs
    from condor_dedicated.report.history import history_document, history_lines
    from condor_dedicated.workflow import SnapshotSource

    if bool(jobs) + all_users + (user is not None) > 1:
        raise typer.BadParameter("JOB, --user and --all-users exclude each other")
    if jobs and since is not None:
        raise typer.BadParameter("JOB and --since exclude each other")
    start, _ = period(since)
    names, source = [job_id(job) for job in jobs or ()], SnapshotSource(pool, name, timeout)
    owner = None if all_users else user or user_name()
    with failing_with(1, as_json=format is Format.JSON):
        if names:
            found = named_jobs(source, names)
        elif start is None:
            found = recent_jobs(source, owner, limit or _LIMIT)
        else:
            found = jobs_since(source, owner, start, limit)
    for what, why in found.not_checked:
        tell(f"could not read {what}: {why}")
    if format is Format.JSON:
        say_json(history_document(found))
    else:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() and not names else None
        owners = any(row.owner != user_name() for row in found.rows[:1]) or all_users
        if found.rows:
            say("\n".join(history_lines(found, owners, bool(names), width)))
        elif not found.not_checked:
            whose, when = f" of {owner}" if owner else "", f" since {since}" if since else ""
            tell(f"found no parallel job, batch job or sweep{whose}{when}")
        if found.more:
            sys.stdout.flush()
            tell(f"there may be older jobs; --limit {(limit or _LIMIT) * 10} looks further back")
    raise typer.Exit(found.exit_status)
