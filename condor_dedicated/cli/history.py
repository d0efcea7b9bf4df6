"""condor-dedicated history"""

import shutil
import sys
from typing import Annotated, Optional

import typer

from condor_dedicated.cli.attach import job_id
from condor_dedicated.cli.job_options import tell
from condor_dedicated.cli.options import Format, FormatOption, NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say, say_json


def history(
    jobs: Annotated[
        Optional[list[str]],
        typer.Argument(metavar="[JOB]...", help="Only these, with a row for each task.", show_default=False),
    ] = None,
    user: Annotated[
        Optional[str], typer.Option("--user", "-u", metavar="NAME", help="Whose jobs. Default: your own.")
    ] = None,
    all_users: Annotated[bool, typer.Option("--all-users", "-a", help="Everyone's jobs.")] = False,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="How many jobs that have ended.")
    ] = 20,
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
      condor-dedicated history --all-users --limit 1000 --format json
    """
    from condor_dedicated.condor.records import user_name
    from condor_dedicated.jobs.control.history import named_jobs, recent_jobs
    from condor_dedicated.report.history import history_document, history_lines
    from condor_dedicated.workflow import SnapshotSource

    if bool(jobs) + all_users + (user is not None) > 1:
        raise typer.BadParameter("JOB, --user and --all-users exclude each other")
    names, source = [job_id(job) for job in jobs or ()], SnapshotSource(pool, name, timeout)
    owner = None if all_users else user or user_name()
    with failing_with(1, as_json=format is Format.JSON):
        found = named_jobs(source, names) if names else recent_jobs(source, owner, limit)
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
            tell(f"found no parallel job, batch job or sweep{f' of {owner}' if owner else ''}")
        if found.more:
            sys.stdout.flush()
            tell(f"there may be older jobs; --limit {limit * 10} looks further back")
    raise typer.Exit(found.exit_status)
