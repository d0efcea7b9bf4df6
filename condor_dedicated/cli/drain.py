"""`drain`: take hosts out of service, without harm to their jobs."""

from typing import Annotated, Optional

import typer

from condor_dedicated.cli.options import PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, note, say


def drain(
    hosts: Annotated[list[str], typer.Argument(metavar="HOST...", help="Names, also as in exec[1-4].")],
    reason: Annotated[
        Optional[str], typer.Option("--reason", metavar="TEXT", help="Why. status and doctor show it.")
    ] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Open the hosts again.")] = False,
    pool: PoolOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """Close hosts for maintenance. Their jobs finish, and no other starts, also after a restart.

    Run it as the pool's administrator, usually root on the central manager.

    \b
    Examples:
      condor-dedicated drain exec7 --reason "bad DIMM"
      condor-dedicated drain exec7 --cancel
    """
    from condor_dedicated.condor.config.locations import put_tools_on_path
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.health.drain import LONGEST_REASON, Drain
    from condor_dedicated.launcher.shared.hostlist import expand_hosts
    from condor_dedicated.util.text import host_ranges, listing

    reason = " ".join((reason or "").split()) or None
    if cancel == (reason is not None):
        raise typer.BadParameter("give either --reason or --cancel")
    if reason and (len(reason) > LONGEST_REASON or not reason.isprintable()):
        raise typer.BadParameter(f"--reason takes up to {LONGEST_REASON} printable characters")
    try:
        names = expand_hosts(",".join(hosts))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if not names:
        raise typer.BadParameter("name a host")
    tools = Tools(pool, timeout)
    with failing_with(1):
        put_tools_on_path(tools)
        change = Drain(tools, names, reason)
        change.apply()
        for host, why in sorted(change.failures.items()):
            note(f"condor-dedicated: {host}: {why}")
        done = host_ranges(set(change.hosts) - set(change.failures))
        if done and cancel:
            say(f"Opened {done}.")
        elif done:
            say(f"Drained {done}: no job starts there.")
            if running := dict.fromkeys(change.running_jobs()):
                jobs = listing(dict.fromkeys(job for _, job in running))
                say(f"Still running on {host_ranges(host for host, _ in running)}: job {jobs}.")
                say("condor-dedicated status shows when they have ended.")
            else:
                say("No job is running there.")
    raise typer.Exit(1 if change.failures else 0)
