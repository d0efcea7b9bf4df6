"""condor-dedicated sweep"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Optional

import typer

from condor_dedicated.cli.job_options import job_options, job_spec, show_report, stopping_on_signals, tell
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.jobs.model.spec import InvalidOption
from condor_dedicated.launcher.shared.interface import FAILED

if TYPE_CHECKING:
    from condor_dedicated.sweep.spec import SweepSpec
    from condor_dedicated.workflow import SnapshotSource

# Everything from PROGRAM on is the program's, with or without `--`.
SETTINGS = {"allow_interspersed_args": False}
_JOB_OPTIONS = """
    nodes cpus memory disk gpus one_per_host requirements platform dll_path send_python inputs transfer
    environment output_dir allow_clash shared_fs activate container time signal checkpoint retries
    submit_lines ranks_per_node threads_per_rank mpi prefix setup mpiexec_options network ports
    node_timeout force
"""
_RETRIES = 10  # of a parallel task, as nobody is there to start it again


@job_options(*_JOB_OPTIONS.split())
def sweep(
    command: Annotated[
        Optional[list[str]], typer.Argument(metavar="[--] PROGRAM [ARG]...", show_default=False)
    ] = None,
    each: Annotated[
        Optional[list[str]],
        typer.Option(metavar="NAME=VALUES", help="Such as seed=1..100 or t=1.5,2.5. Repeatable."),
    ] = None,
    table: Annotated[
        Optional[str], typer.Option(metavar="FILE", help="A CSV file with names, and then one row a task.")
    ] = None,
    decimal_comma: Annotated[
        bool, typer.Option("--decimal-comma", help="Pass the table's 1,5 as 1.5.")
    ] = False,
    verbatim: Annotated[bool, typer.Option("--verbatim", help="Take the table's cells as they are.")] = False,
    max_running: Annotated[
        Optional[int], typer.Option(metavar="N", min=1, max=99999, help="The most tasks at once.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show progress, and exit with the sweep's code.")
    ] = False,
    collect: Annotated[
        Optional[str], typer.Option(metavar="DIR", help="Print the results of the sweep in DIR, as CSV.")
    ] = None,
    file: Annotated[
        Optional[str], typer.Option(metavar="NAME", help="The file of each task to collect. Default: stdout.")
    ] = None,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
    **options: Any,
) -> None:
    """Run one program over many parameters, and collect its results.

    {NAME} in an argument, --env or --input stands for a task's value. A task is a serial job, or with -N a
    parallel job of its own, and its files go to a folder such as out/seed=1,t=1.5. The job's number is
    printed. The same command again runs only the tasks that have not succeeded.

    \b
    Examples:
      condor-dedicated sweep --each seed=1..100 --each t=1.5,2.5 --output-dir out --wait -- ./prog {seed} {t}
      condor-dedicated sweep --table cases.csv -N 2 -c 4 --output-dir out -- ./solver {mesh}
      condor-dedicated sweep --each seed=1..500 --platform windows --checkpoint state -- prog.exe {seed}
      condor-dedicated sweep --collect out --file result.txt > all.csv
    """
    from condor_dedicated.workflow import SnapshotSource

    given = [each, table, command, max_running, wait, decimal_comma, verbatim, *options.values()]
    if collect is not None and any(given):
        raise typer.BadParameter("--collect runs nothing, and takes only --file")
    if collect is None and (file is not None or not command or not (each or table)):
        raise typer.BadParameter(
            "give --each or --table, and a program; or --collect, with or without --file"
        )
    if table is None and (decimal_comma or verbatim):
        raise typer.BadParameter("--decimal-comma and --verbatim need --table")
    with stopping_on_signals(), failing_with(FAILED), _usage_errors():
        if collect is not None:
            raise typer.Exit(_collect(Path(collect), file))
        spec = _spec(command or [], each or [], table, (decimal_comma, verbatim), max_running, options)
        raise typer.Exit(_run(spec, SnapshotSource(pool, name, timeout), wait))


@contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except InvalidOption as error:
        raise typer.BadParameter(str(error), param_hint=error.flag and repr(error.flag)) from None


def _spec(
    command: list[str],
    each: list[str],
    table: Optional[str],
    reading: tuple[bool, bool],
    max_running: Optional[int],
    options: dict[str, Any],
) -> "SweepSpec":
    from condor_dedicated.sweep.parameters import combined, read_each
    from condor_dedicated.sweep.spec import SweepSpec
    from condor_dedicated.sweep.table import read_table
    from condor_dedicated.sweep.template import placeholders

    nodes, folder, checkpoint = (options.pop(name) for name in ("nodes", "output_dir", "checkpoint"))
    if nodes and options["retries"] is None:
        options["retries"] = _RETRIES
    job = job_spec(command=command, nodes=nodes or 1, **options)
    parts = [read_each(text) for text in each]
    if table is not None:
        asked = placeholders([*job.command, *job.inputs, *job.environment.values()])
        wanted = [name for name in asked if (name,) not in (part.names for part in parts)]
        parts.insert(0, read_table(table, wanted, *reading))
    parameters = combined(parts, parallel=bool(nodes))
    return SweepSpec(job, parameters, Path(folder or "."), bool(nodes), tuple(checkpoint or ()), max_running)


def _run(spec: "SweepSpec", source: "SnapshotSource", wait: bool) -> int:
    from condor_dedicated.sweep.control import follow
    from condor_dedicated.sweep.start import start
    from condor_dedicated.util.interrupts import Interrupted

    cluster = start(spec, source, tell, lambda report: show_report(report, sys.stderr))
    if cluster is None:
        return 0
    print(cluster, flush=True)
    try:
        return follow(spec.output_dir, source, tell) if wait else 0
    except Interrupted:
        tell(f"the sweep goes on; see `condor-dedicated attach {cluster}`, or `cancel {cluster}`")
        raise


def _collect(folder: Path, file: Optional[str]) -> int:
    from condor_dedicated.jobs.model.sweep_folder import STDOUT
    from condor_dedicated.sweep.collect import collect

    out = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
    try:
        return 0 if collect(folder, file or STDOUT, out, tell) else 1
    finally:
        out.detach()
