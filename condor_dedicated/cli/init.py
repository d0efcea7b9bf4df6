"""condor-dedicated init"""

import math
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Callable, Optional

import typer

from condor_dedicated.cli.options import Format, FormatOption, PoolOption, TimeoutOption, option, taking
from condor_dedicated.cli.output import failing_with, note, say, say_json
from condor_dedicated.condor.config.fragment import Policy, parse_caps
from condor_dedicated.condor.releases import parse_series
from condor_dedicated.configure.settings import (
    MOST_SECONDS,
    KeepStart,
    Role,
    SlotLayout,
    Timers,
    checked_group,
    checked_schedd,
)
from condor_dedicated.launcher.shared.interface import parse_port_range, parse_time
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

CHANGED = 2


def _setting(kind: Any, flags: str, help: str, metavar: Optional[str] = None, **more: Any) -> Any:
    """An option that may also come from the environment."""
    first = re.split("[ /]", flags)[0]
    variable = "CONDOR_DEDICATED_" + first[2:].upper().replace("-", "_")
    return option(kind, flags, metavar, help, envvar=variable, case_sensitive=False, **more)


def _seconds(flags: str, help: str) -> Any:
    return _setting(int, flags, help, "SECONDS", min=0, max=MOST_SECONDS)


def _time(flags: str, help: str) -> Any:
    def seconds(text: Optional[str]) -> Optional[int]:
        try:
            return None if text is None else parse_time(text)
        except ValueError as wanted:
            raise typer.BadParameter(f"{text!a} is not {wanted}") from None

    return _setting(str, flags, help, "LIMIT", callback=seconds)


def _caps(given: Optional[list[str]]) -> list[str]:
    words = [word for text in given or () for word in text.split(",") if word.strip()]
    try:
        parse_caps(words)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return words


def _checked(check: Callable[[str], str]) -> Callable[[Optional[str]], Optional[str]]:
    def callback(value: Optional[str]) -> Optional[str]:
        try:
            return None if value is None else check(value)
        except Problem as problem:
            raise typer.BadParameter(str(problem)) from None

    return callback


# By the field of Settings that each one sets.
_SETTINGS = {
    "scheduler": _setting(
        str,
        "--scheduler --name -name",
        "The submit host, or its schedd's name. Default: the pool's only schedd.",
        "NAME",
        callback=_checked(checked_schedd),
    ),
    "policy": _setting(
        Policy,
        "--policy",
        "Evict no other job (the default); run anything, parallel jobs first; or run parallel jobs only.",
    ),
    "slots": _setting(
        SlotLayout, "--slots", "Keep the site's slots (the default), make one per core, or one for the host."
    ),
    "group": _setting(
        str, "--group", "The host's ParallelSchedulingGroup.", "NAME", callback=_checked(checked_group)
    ),
    "keep_start": _setting(
        KeepStart,
        "--keep-start",
        "How much of the site's policy binds parallel jobs. Default: rules, all but a desktop's.",
    ),
    "unused_claim_timeout": _seconds(
        "--unused-claim-timeout", "Submit role: how long idle claims are kept; 0 is for ever."
    ),
    "fifo": _setting(bool, "--fifo/--no-fifo", "Submit role: whether parallel jobs start in order."),
    "turns": _setting(bool, "--turns/--no-turns", "Submit role: whether users' parallel jobs take turns."),
    "planner": _setting(
        bool, "--planner/--no-planner", "Submit role: backfill, and first the user who has lately used least."
    ),
    "max_cores": _setting(
        list[str],
        "--max-cores",
        "With the planner: a cap for a user or accounting group, or * for each user. Repeatable.",
        "NAME=N",
        callback=_caps,
    ),
    "max_time": _time(
        "--max-time", "Submit role: the longest time limit of a parallel job, in Slurm's forms."
    ),
    "default_time": _time(
        "--default-time", "Submit role: the limit of one that names none. Default: the longest."
    ),
    "timers": _setting(
        Timers, "--timers", "Submit and central-manager roles. Default: quick, as far as the pool bears it."
    ),
    "reserve_after": _seconds(
        "--reserve-after",
        "Central-manager role: make room for a parallel job that has waited this long; 0 is never.",
    ),
    "platform": _setting(Platform, "--platform", "Default: this host's."),
}
_OF_HOST = {
    "role": _setting(
        list[str], "--role", "Repeatable. Default: from DAEMON_LIST.", "execute|submit|central-manager"
    ),
    "condor_version": _setting(str, "--condor-version", "Default: this host's.", "X.Y"),
    "port_range": _setting(
        str, "--port-range", "Print the firewall commands that open these ports to MPI.", "LOW-HIGH"
    ),
}


@taking(_SETTINGS | _OF_HOST)
def init(
    amend: Annotated[
        bool, typer.Option("--amend", help="Keep the installed fragment's settings where no flag is given.")
    ] = False,
    stdout: Annotated[bool, typer.Option("--stdout", help="Print a fragment for another host.")] = False,
    output: Annotated[
        Optional[Path],
        typer.Option("--output", "-o", metavar="FILE", help="Save a fragment for another host."),
    ] = None,
    start_from: Annotated[
        Optional[list[str]],
        typer.Option(
            "--start-from", metavar="FILE", help="That host's configuration, for its policy. Repeatable."
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; say what would change.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Write nothing; show the lines that would change.")
    ] = False,
    reconfig: Annotated[
        bool, typer.Option("--reconfig", help="Apply, and wait until the collector shows it. Ends no job.")
    ] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Undo: remove the fragment, or one --role.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Go on despite an unknown schedd, an override, a foreign file or a job at risk."
        ),
    ] = False,
    detailed_exitcodes: Annotated[
        bool, typer.Option("--detailed-exitcodes", help="Exit 2 if the fragment changed, or would.")
    ] = False,
    wait: Annotated[
        float,
        typer.Option(
            "--wait", metavar="SECONDS", min=1, max=86400, help="How long --reconfig waits to see it."
        ),
    ] = 120,
    pool: PoolOption = None,
    timeout: TimeoutOption = 10,
    format: FormatOption = Format.TEXT,
    **options: Any,
) -> None:
    """Make this machine a dedicated resource.

    Writes 80-dedicated.config into HTCondor's LOCAL_CONFIG_DIR. A setting that you leave out goes back to
    its default, unless you add --amend.

    \b
    Examples:
      condor-dedicated init --reconfig
      condor-dedicated init --policy prefer --slots static --diff
      condor-dedicated init --role submit --unused-claim-timeout 60 --reconfig
      condor-dedicated init --role submit --planner --max-time 2-0 --default-time 60 --reconfig
      condor-dedicated init --role central-manager --reserve-after 600 --reconfig
      condor-dedicated init --scheduler submit.example.org --platform windows --output 80-dedicated.config
    """
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.configure import messages
    from condor_dedicated.configure.install import install, render_for_elsewhere
    from condor_dedicated.configure.plan import InitRequest

    elsewhere, platform = stdout or output is not None, options["platform"] or THIS_PLATFORM
    if stdout and (output or check or diff or remove):
        raise typer.BadParameter("--stdout does not go with --output, --check, --diff or --remove")
    if elsewhere and reconfig:
        raise typer.BadParameter("--reconfig acts on this host, but --stdout and --output are for another")
    if start_from and not elsewhere:
        raise typer.BadParameter("--start-from is for another host: add --stdout or --output FILE")
    if platform is not THIS_PLATFORM and not elsewhere:
        raise typer.BadParameter(f"this is no {platform.value} host: add --stdout or --output FILE")
    if math.isnan(wait):
        raise typer.BadParameter("give a number of seconds", param_hint="--wait")
    ports = _ports(options["port_range"]) if options["port_range"] else None
    release = options["condor_version"]
    request = InitRequest(
        {name: options[name] for name in _SETTINGS if options[name] not in (None, [])},
        roles=_roles(options["role"] or []),
        condor_version=_release(release) if release else None,
        amend=amend,
        remove=remove,
        elsewhere=elsewhere,
        start_from=tuple(start_from or ()),
        force=force,
        check=check or diff,
        reconfig=reconfig,
        wait=wait,
    )
    tools = Tools(pool, timeout)
    with failing_with(1, as_json=format is Format.JSON):
        if elsewhere:
            result = render_for_elsewhere(request, tools, output and output.absolute())
        else:
            result = install(request, tools, note)

    platform = result.settings.platform if result.settings else platform
    firewall = messages.firewall_commands(platform, *ports) if ports else {}
    if format is Format.JSON:
        extras = {
            "diff": messages.diff(result) if diff else None,
            "content": result.new.decode() if stdout and result.new else None,
            "firewall": firewall or None,
        }
        say_json(messages.document(result) | {name: it for name, it in extras.items() if it is not None})
    else:
        if stdout:
            sys.stdout.buffer.write(result.new or b"")
        else:
            say((messages.diff(result) if diff else "") + "\n".join(messages.results(result, request)))
        sys.stdout.flush()
        for remark in messages.remarks(result):
            note(remark)
        for kind, commands in firewall.items():
            (note if stdout else say)("\n  ".join([f"To open the ports with {kind}:", *commands]))
    if detailed_exitcodes and result.changed:
        raise typer.Exit(CHANGED)


def _roles(given: list[str]) -> tuple[Role, ...]:
    words = {word for text in given for word in re.split(r"[,\s]+", text.lower().strip(", "))}
    if unknown := words - {role.value for role in Role}:
        raise typer.BadParameter(
            f"{min(unknown)!r} is not execute, submit or central-manager", param_hint="--role"
        )
    return tuple(role for role in Role if role.value in words)


def _release(text: str) -> tuple[int, int]:
    if series := parse_series(text):
        return series
    raise typer.BadParameter(f"{text!r} is not a release, such as 24.0", param_hint="--condor-version")


def _ports(text: str) -> tuple[int, int]:
    try:
        return parse_port_range(text, lowest=1)
    except ValueError as wanted:
        raise typer.BadParameter(f"{text!r} is not {wanted}", param_hint="--port-range") from None
