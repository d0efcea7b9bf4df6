"""The program: its commands and global flags."""

import atexit
import gc
from typing import Annotated

import typer

from condor_dedicated import __version__
from condor_dedicated.cli import (
    attach,
    cancel,
    doctor,
    explain,
    history,
    init,
    reserve,
    run,
    selftest,
    snapshot,
    status,
    sweep,
    wrappers,
)
from condor_dedicated.cli.streams import watching_output
from condor_dedicated.util.text import printable

USAGE_ERROR = 3

app = typer.Typer(
    rich_markup_mode=None,  # plain help: importing rich would double the time that it takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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


@app.callback(no_args_is_help=True)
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


app.command()(init.init)
app.command()(doctor.doctor)
app.command()(status.status)
app.command()(snapshot.snapshot)
app.command()(explain.explain)
app.command()(wrappers.wrappers)
app.command(context_settings=run.SETTINGS, cls=run.RunCommand)(run.run)
app.command(context_settings=sweep.SETTINGS)(sweep.sweep)
app.command()(attach.attach)
app.command()(cancel.cancel)
app.command()(history.history)
app.command()(selftest.selftest)
app.command()(reserve.reserve)
app.command(hidden=True)(reserve.turns)


def main() -> None:
    gc.set_threshold(200_000)  # a large pool is millions of objects, none of them garbage
    atexit.register(gc.freeze)  # nor need they be collected on the way out
    # Typer exits 2 on a usage error, which here means "errors found" or "changed".
    usage_error = next(kind for kind in typer.BadParameter.__mro__ if kind.__name__ == "UsageError")
    setattr(usage_error, "exit_code", USAGE_ERROR)  # noqa: B010
    # On Windows, Typer would expand %NAME%, ~ and * in arguments, also in those of a job's program.
    with watching_output():
        app(prog_name="condor-dedicated", windows_expand_args=False)
