"""The program: its commands and global flags."""

import atexit
import gc
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Optional

import typer

from condor_dedicated import __version__
from condor_dedicated.cli.streams import watching_output
from condor_dedicated.util.text import printable

USAGE_ERROR = 3

_SHOWN = """init doctor status snapshot explain wrappers run batch alloc sweep attach cancel history usage
    selftest drain reserve"""
# Those that HTCondor runs
_HIDDEN = {"planner": "reserve", "turns": "reserve", "dependency": "helpers", "recover": "helpers"}
# Each command's module in cli/, in the order of --help.
_COMMANDS = {**{name: name for name in _SHOWN.split()}, **_HIDDEN}


def _version(wanted: bool) -> None:
    if wanted:
        print(f"condor-dedicated {__version__}")
        raise typer.Exit


def _log_to_stderr() -> None:
    import logging

    class PrintableFormatter(logging.Formatter):
        """A formatter that escapes what a terminal would obey, in tracebacks too."""

        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    handler, logger = logging.StreamHandler(), logging.getLogger("condor_dedicated")
    handler.setFormatter(PrintableFormatter("+ %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)


def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log each condor_* and mpiexec command to stderr.")
    ] = False,
) -> None:
    """Make MPI jobs run on HTCondor: configure the dedicated scheduler, and find why a job is idle.

    \b
    Examples:
      condor-dedicated doctor --demo     see a diagnosis, with no HTCondor at hand
      condor-dedicated doctor            why is my parallel job idle?
      condor-dedicated init --reconfig   make this execute node a dedicated resource
    """
    if verbose:
        _log_to_stderr()


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    """A module may have SETTINGS for its command's context, and a class for it: RunCommand for run."""
    app = typer.Typer(
        rich_markup_mode=None,  # plain help: importing rich would double the time that it takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(no_args_is_help=True)(overview)
    for name in names:
        module = vars(import_module(f"condor_dedicated.cli.{_COMMANDS[name]}"))
        own = {} if name in _HIDDEN else module
        kind = own.get(f"{name.title()}Command")
        app.command(cls=kind, context_settings=own.get("SETTINGS"), hidden=name in _HIDDEN)(module[name])
    return app


def __getattr__(name: str) -> typer.Typer:
    """`app`, which has all the commands. The program itself loads only the one that is named."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    app = globals()[name] = application()
    return app


def main(called_as: Optional[str] = None) -> None:
    """`called_as` is the command of Slurm's for which this one stands."""
    gc.set_threshold(200_000)  # a large pool is millions of objects, none of them garbage
    atexit.register(gc.freeze)  # nor need they be collected on the way out
    # Typer exits 2 on a usage error, which here means "errors found" or "changed".
    usage_error = next(kind for kind in typer.BadParameter.__mro__ if kind.__name__ == "UsageError")
    setattr(usage_error, "exit_code", 1 if called_as else USAGE_ERROR)  # noqa: B010
    app = globals().get("app") or application(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)
    # On Windows, Typer would expand %NAME%, ~ and * in arguments, also in those of a job's program.
    with watching_output():
        app(prog_name="condor-dedicated", windows_expand_args=False, obj=called_as)
