"""`reserve`: make room for a parallel job."""

from typing import Annotated, Optional

import typer

from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say

LogOption = Annotated[
    Optional[str], typer.Option("--log", metavar="FILE", help="Also log to this file, which is rotated.")
]


def reserve(
    job: Annotated[Optional[int], typer.Argument(metavar="JOB", min=1, help="The job's cluster id.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Give the hosts back.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay in the foreground until the hosts are given back.")
    ] = False,
    after: Annotated[
        Optional[int],
        typer.Option(
            "--after",
            metavar="SECONDS",
            min=0,
            help="In place of JOB: make one pass for whichever job has waited this long, as cron would.",
        ),
    ] = None,
    log: LogOption = None,
    follow: Annotated[bool, typer.Option("--follow", hidden=True)] = False,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """Make room for a parallel job that serial jobs keep waiting.

    The cores that it needs go to no job that could delay it, until it starts or goes away. No job is
    evicted. Run it as the pool's administrator, usually root on the central manager.

    \b
    Examples:
      condor-dedicated reserve 42
      condor-dedicated reserve 42 --cancel
    """
    from condor_dedicated.condor.config.locations import put_tools_on_path
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.scheduling import reserve_command

    if (job is None) == (after is None):
        raise typer.BadParameter("give either JOB or --after")
    if (cancel and wait) or (job is None and (cancel or wait)):
        raise typer.BadParameter("--cancel and --wait each need JOB, and do not go together")
    tools = Tools(pool, timeout)
    with failing_with(1), reserve_command.logged(log, say) as report:
        put_tools_on_path(tools)
        if job is None:
            reserve_command.tend_all(tools, name, after or 0, report)
        elif cancel:
            reserve_command.cancel(tools, name, job, report)
        elif follow:
            reserve_command.follow(tools, name, job, report)
        else:
            reserve_command.reserve(tools, name, job, wait, report)


def turns(log: LogOption = None, timeout: TimeoutOption = 30) -> None:
    """Give each new parallel job its user's next turn. Fragments before format 5 have the master run it."""
    from condor_dedicated.condor.config.locations import put_tools_on_path
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.scheduling.order import give_turns
    from condor_dedicated.scheduling.reserve_command import logged

    with failing_with(1), logged(log, say):
        put_tools_on_path(Tools())
        give_turns(Tools(timeout=timeout))


def planner(log: LogOption = None, timeout: TimeoutOption = 30) -> None:
    """Act on init's --planner, --turns and --reserve-after. The master runs this."""
    import signal
    import sys

    from condor_dedicated.condor.config.locations import put_tools_on_path
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.scheduling.planner import run_planner
    from condor_dedicated.scheduling.reserve_command import logged

    for name in {"SIGHUP", "SIGQUIT", "SIGTERM"} & set(dir(signal)):  # the master mails of any other end
        signal.signal(getattr(signal, name), lambda *_: sys.exit(0))
    with failing_with(1), logged(log, say) as report:
        put_tools_on_path(Tools())
        run_planner(Tools(timeout=timeout), report)
