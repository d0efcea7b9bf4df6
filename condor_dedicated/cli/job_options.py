"""What run and selftest share: the launcher's options, and how they talk."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Optional, TextIO

import typer

from condor_dedicated.cli.output import note
from condor_dedicated.util.platform import Platform

if TYPE_CHECKING:
    from condor_dedicated.diagnosis.results import Report


def _mpi(value: Optional[str]) -> Optional[str]:
    if value is not None and not re.fullmatch(r"[A-Za-z][\w-]*", value):
        raise typer.BadParameter(f"{value!r} is not the name of an MPI")
    return value and value.lower()


def _ports(value: Optional[str]) -> Optional[str]:
    found = re.fullmatch(r"([0-9]{1,5})[-:]([0-9]{1,5})", value or "")
    if value is not None and not (found and 1024 <= int(found[1]) < int(found[2]) <= 65535):
        raise typer.BadParameter("give LOW-HIGH, within 1024-65535")
    return value


def _wait(value: Optional[float]) -> Optional[float]:
    if value is not None and not value > 0:
        raise typer.BadParameter("give more than 0 seconds")
    return value


MpiOption = Annotated[
    Optional[str],
    typer.Option("--mpi", metavar="NAME", callback=_mpi, help="openmpi, mpich, lam, msmpi or mpich2."),
]
PlatformOption = Annotated[
    Optional[Platform], typer.Option("--platform", help="That of the execute nodes. Default: this host's.")
]
PrefixOption = Annotated[
    Optional[str], typer.Option("--prefix", metavar="DIR", help="Where that MPI is installed on the nodes.")
]
SetupOption = Annotated[
    Optional[str],
    typer.Option("--setup", metavar="SCRIPT", help="A shell script that each node sources first."),
]
NetworkOption = Annotated[
    Optional[str], typer.Option("--network", metavar="CIDR|IFACE", help="The network for MPI to use.")
]
PortsOption = Annotated[
    Optional[str],
    typer.Option("--ports", metavar="LOW-HIGH", callback=_ports, help="The TCP ports to listen on."),
]
RequirementsOption = Annotated[
    Optional[list[str]],
    typer.Option("--requirements", metavar="EXPR", help="A ClassAd test for the slots. Repeatable."),
]
MaxWaitOption = Annotated[
    Optional[float],
    typer.Option("--max-wait", metavar="SECONDS", callback=_wait, help="Give up if it is idle for longer."),
]


def launcher_words(**options: object) -> list[str]:
    """The options that are set, as the launcher spells them."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]


def tell(news: str) -> None:
    note(f"condor-dedicated: {news}")


def show_report(report: "Report", stream: TextIO) -> None:
    from condor_dedicated.report.page import Page, console
    from condor_dedicated.report.text import write_report

    if report.jobs or report.findings:
        screen = console()
        screen.file = stream
        page = Page(screen.width) if stream.isatty() else Page()
        write_report(page, report)
        screen.print(page.text)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Exit as a shell reports a signal, once the blocks inside have removed their job."""
    from condor_dedicated.jobs.interrupts import Interrupted, interruptible

    try:
        with interruptible():
            yield
    except Interrupted as interrupt:
        raise typer.Exit(interrupt.status) from None
    except BrokenPipeError:
        with suppress(OSError):
            sys.stdout.close()  # or Python would complain of the bytes that it still holds
        raise typer.Exit(141) from None
