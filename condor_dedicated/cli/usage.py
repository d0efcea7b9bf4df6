"""condor-dedicated usage"""

import enum
import time
from typing import Annotated, Optional

import typer

from condor_dedicated.cli.options import Format, FormatOption, NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say, say_json
from condor_dedicated.util.dates import date_text, parse_date


class By(str, enum.Enum):
    """What a row stands for."""

    USER = "user"
    GROUP = "group"


def period(since: Optional[str], until: Optional[str] = None) -> tuple[Optional[int], int]:
    """The times that --since and --until mean. A period ends now at the latest."""
    now = int(time.time())

    def seconds(text: str, flag: str) -> int:
        try:
            return parse_date(text, now)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint=flag) from None

    start = None if since is None else seconds(since, "--since")
    end = now if until is None else seconds(until, "--until")
    if start is not None and start > now:
        raise typer.BadParameter(f"{date_text(start)} is in the future", param_hint="--since")
    if start is not None and until is not None and start >= end:
        problem = f"{date_text(end)} is not after --since, {date_text(start)}"
        raise typer.BadParameter(problem, param_hint="--until")
    return start, min(end, now)


def usage(
    since: Annotated[
        Optional[str],
        typer.Option(metavar="DATE", help="The period's start. Default: all that is on record."),
    ] = None,
    until: Annotated[Optional[str], typer.Option(metavar="DATE", help="Its end. Default: now.")] = None,
    by: Annotated[By, typer.Option(case_sensitive=False, help="Users, or accounting groups.")] = By.USER,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 300,
) -> None:
    """Add up the core-hours that were allocated to parallel and serial jobs, by user or group.

    A DATE is 2027-01-31, 2027-01-31T08:00, 08:00, today, yesterday or now-7days, in local time. A day stands
    for its start. It changes nothing. Exit status: 0 counted, 1 no HTCondor, 3 something could not be read.

    \b
    Examples:
      condor-dedicated usage --since now-7days
      condor-dedicated usage --since 2027-01-01 --until 2027-02-01 --by group --format json
    """
    from condor_dedicated.condor.records import Records
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.report.usage import usage_document, usage_lines
    from condor_dedicated.scheduling.usage import read_usage

    start, end = period(since, until)
    with failing_with(1, as_json=format is Format.JSON):
        found = read_usage(Records(Tools(pool, timeout), name), start, end, by.value)
    if format is Format.JSON:
        say_json(usage_document(found))
    else:
        say("\n".join(usage_lines(found)))
    raise typer.Exit(found.exit_status)
