"""The flags of every command that makes a JobSpec, and how those commands talk."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Optional, TextIO

import typer

from condor_dedicated.cli.options import Handler, option, taking
from condor_dedicated.cli.output import note
from condor_dedicated.jobs.model.spec import InvalidOption, JobSpec, mebibytes, seconds
from condor_dedicated.launcher.shared.interface import UNIX_MPIS, WINDOWS_MPIS
from condor_dedicated.util.platform import Platform

if TYPE_CHECKING:
    from condor_dedicated.diagnosis.results import Report
    from condor_dedicated.jobs.control.output import Terminal


def number(flags: str, help: str, least: int = 1) -> Any:
    return option(int, flags, "N", help, min=least, max=99999)


def _list(flags: str, metavar: str, help: str) -> Any:
    return option(list[str], flags, metavar, f"{help} Repeatable.")


PlatformOption = Annotated[
    Optional[Platform], typer.Option("--platform", help="That of the execute nodes. Default: this host's.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Submit even a job that cannot start.")]
WriteOption = Annotated[
    Optional[str], typer.Option("--write", metavar="FILE", help="Write the submit file, and submit nothing.")
]
# By the field of JobSpec that each one sets. A command takes them with @job_options.
OPTIONS = {
    "nodes": number("--nodes -N", "How many nodes."),
    "cpus": number("--cpus -c", "Cores for each node. Default: 1."),
    "memory": option(str, "--memory", "SIZE", "For each node: 500M, 2G."),
    "disk": option(str, "--disk", "SIZE", "For each node."),
    "gpus": number("--gpus", "GPUs for each node.", least=0),
    "one_per_host": option(bool, "--one-per-host", None, "Put each node on a host of its own."),
    "requirements": _list("--requirements", "EXPR", "A ClassAd test for the slots."),
    "platform": PlatformOption,
    "dll_path": _list("--dll-path", "DIR", "One more folder with DLLs for a Windows program."),
    "send_python": option(str, "--send-python", "ZIP", "An embeddable Python, for Windows nodes with none."),
    "inputs": _list("--input -i", "PATH", "Send a file or folder to the nodes."),
    "transfer": option(bool, "--transfer/--no-transfer", None, "Send PROGRAM. Default: if you own it."),
    "environment": _list("--env -e", "NAME[=VALUE]", "Set or copy a variable."),
    "no_stream": option(bool, "--no-stream", None, "Fetch the output at the end: faster if it is large."),
    "output_dir": option(str, "--output-dir", "DIR", "Where results go. Default: here."),
    "allow_clash": option(bool, "--allow-clash", None, "Nodes may write different bytes to one name."),
    "shared_fs": option(bool, "--shared-fs", None, "Run in this folder and environment; send nothing."),
    "activate": option(str, "--activate", "DIR", "A conda environment or venv; sent if need be."),
    "container": option(str, "--container", "IMAGE", "Run each rank in this Apptainer image."),
    "time": option(str, "--time -t", "LIMIT", "MINUTES, H:M:S or DAYS-H:M:S. Then exit status 124."),
    "signal": option(str, "--signal", "NAME@SECONDS", "Signal the ranks that long before the limit."),
    "checkpoint": _list("--checkpoint", "PATH", "Saved whenever the program exits with 85."),
    "retries": number("--retries", "Further tries after a lost node. With --checkpoint: 3.", least=0),
    "submit_lines": _list("--submit-line", "'NAME = VALUE'", "One more line for the submit file."),
    "ranks_per_node": number("--ranks-per-node", "Default: one a core."),
    "threads_per_rank": number("--threads-per-rank", "Default: the cores, shared out."),
    "mpi": option(str, "--mpi", "NAME", ", ".join(dict.fromkeys([*UNIX_MPIS, *WINDOWS_MPIS])) + "."),
    "prefix": option(str, "--prefix", "DIR", "Where that MPI is installed on the nodes."),
    "setup": option(str, "--setup", "SCRIPT", "A shell script that each node sources first."),
    "mpiexec_options": _list("--mpiexec-option", "OPT", "One more word for mpiexec."),
    "network": option(str, "--network", "CIDR|IFACE", "The network for MPI to use."),
    "ports": option(str, "--ports", "LOW-HIGH", "The TCP ports to listen on."),
    "node_timeout": option(
        int, "--node-timeout", "SECONDS", "The longest wait for a node.", min=1, max=86400
    ),
    "max_wait": option(float, "--max-wait", "SECONDS", "Give up if it is idle for longer."),
}


def flag_of(name: str) -> str:
    return str(OPTIONS[name].__metadata__[0].default)


def job_options(*names: str, **defaults: object) -> Callable[[Handler], Handler]:
    """Give these OPTIONS to a command, which gets them in `**options`. The default `...` means required."""
    return taking({name: OPTIONS[name] for name in names}, **defaults)


def job_spec(environment: Optional[Sequence[str]] = None, **options: Any) -> JobSpec:
    """An option that was not given keeps JobSpec's default. Raises InvalidOption."""
    import logging

    variables, verbose = {}, logging.getLogger(__name__).isEnabledFor(logging.DEBUG)
    for name, equals, value in (setting.partition("=") for setting in environment or ()):
        if not equals and name not in os.environ:
            raise InvalidOption(f"{name!r} is not set here: give NAME=VALUE", "--env")
        variables[name] = value if equals else os.environ[name]
    given = {name: value for name, value in options.items() if value is not None}
    given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    for name in ("memory", "disk"):
        if isinstance(given.get(name), str):
            given[name] = mebibytes(f"--{name}", given[name], least=1)
    if "time" in given:
        given["time"] = seconds(given["time"])
    if given.get("checkpoint") and not given.get("serial"):
        from condor_dedicated.jobs.model.recovery import RETRIES

        given.setdefault("retries", RETRIES)
    return JobSpec().updated(environment=variables, verbose=verbose, **given)


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except InvalidOption as error:
        raise typer.BadParameter(str(error), param_hint=error.flag and repr(error.flag)) from None


def terminal(stdin: Optional[BinaryIO] = None) -> "Terminal":
    from condor_dedicated.jobs.control.output import Terminal

    return Terminal(
        stdin, sys.stdout.buffer, sys.stderr.buffer, tell, lambda report: show_report(report, sys.stderr)
    )


def tell(message: str) -> None:
    note(f"condor-dedicated: {message}")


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
def leaving_queued(job: object) -> Iterator[None]:
    """Say that a signal ends only the waiting."""
    from condor_dedicated.util.interrupts import Interrupted

    try:
        yield
    except Interrupted:
        with suppress(OSError):  # after a hang-up there is no terminal
            tell(f"job {job} is left as it is. To end it: condor-dedicated cancel {job}")
        raise


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Exit as a shell reports a signal, once the blocks inside have removed their job."""
    from condor_dedicated.util.interrupts import Interrupted, interruptible

    try:
        with interruptible():
            yield
    except Interrupted as interrupt:
        raise typer.Exit(interrupt.status) from None
    except BrokenPipeError:
        with suppress(OSError):
            sys.stdout.close()  # or Python would complain of the bytes that it still holds
        raise typer.Exit(141) from None
