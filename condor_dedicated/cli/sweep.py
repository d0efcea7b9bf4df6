"""condor-dedicated sweep"""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Optional

import typer

from condor_dedicated.cli.job_options import (
    OPTIONS,
    ForceOption,
    flag_of,
    job_options,
    job_spec,
    leaving_queued,
    stopping_on_signals,
    tell,
    terminal,
    usage_errors,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.jobs.model.spec import InvalidOption, JobSpec
from condor_dedicated.launcher.shared.interface import FAILED

if TYPE_CHECKING:
    from condor_dedicated.sweep.spec import SweepSpec

# Everything from PROGRAM on is the program's, with or without `--`.
SETTINGS = {"allow_interspersed_args": False}
_FOR_PARALLEL = """
    one_per_host ranks_per_node threads_per_rank prefix mpiexec_options network ports node_timeout send_python
    retries allow_clash
"""


@job_options(*(name for name in OPTIONS if name not in ("no_stream", "max_wait")))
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
    column: Annotated[
        Optional[list[str]], typer.Option(metavar="NAME", help="Collect only this result. Repeatable.")
    ] = None,
    force: ForceOption = False,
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
    given = [each, table, command, max_running, wait, decimal_comma, verbatim, force, *options.values()]
    if collect is not None and any(given):
        raise typer.BadParameter("--collect runs nothing, and takes only --file and --column")
    if collect is None and (file is not None or column or not command or not (each or table)):
        raise typer.BadParameter("give --each or --table, and a program; or --collect, with its own options")
    if table is None and (decimal_comma or verbatim):
        raise typer.BadParameter("--decimal-comma and --verbatim need --table")
    with stopping_on_signals(), failing_with(FAILED), usage_errors():
        if collect is not None:
            raise typer.Exit(_collect(Path(collect), file, column or []))
        from condor_dedicated.jobs.control.follow import attach
        from condor_dedicated.sweep.start import start
        from condor_dedicated.workflow import SnapshotSource

        job = _job(command=command, most_running=max_running, **options)
        spec = _spec(job, each or [], table, decimal_comma, verbatim)
        source = SnapshotSource(pool, name, timeout)
        if queued := start(spec, source, terminal(), force):
            print(queued.id, flush=True)
            with leaving_queued(queued.id):
                raise typer.Exit(attach(queued, source, terminal()) if wait else 0)


def _job(nodes: Optional[int], output_dir: Optional[str], **options: Any) -> JobSpec:
    from condor_dedicated.jobs.model.recovery import RETRIES_IN_SWEEP

    if nodes and options["retries"] is None:
        options["retries"] = RETRIES_IN_SWEEP
    for flag in (flag_of(name) for name in _FOR_PARALLEL.split() if options[name] and not nodes):
        raise InvalidOption(f"{flag} is for parallel tasks, so it needs -N")
    if not nodes and (options["mpi"] or "none").lower() != "none":
        raise InvalidOption(f"--mpi {options['mpi']} is for parallel tasks, so it needs -N")
    return job_spec(nodes=nodes, serial=not nodes, sweep=os.path.realpath(output_dir or "."), **options)


def _spec(
    job: JobSpec, each: list[str], table: Optional[str], decimal_comma: bool, verbatim: bool
) -> "SweepSpec":
    from condor_dedicated.sweep.parameters import combined, read_each
    from condor_dedicated.sweep.spec import SweepSpec
    from condor_dedicated.sweep.table import read_table
    from condor_dedicated.sweep.template import placeholders

    parts = [read_each(text) for text in each]
    if table is not None:
        asked = placeholders([*job.program.command, *job.files.inputs, *job.program.environment.values()])
        wanted = [name for name in asked if (name,) not in (part.names for part in parts)]
        parts.insert(0, read_table(table, wanted, decimal_comma, verbatim))
    return SweepSpec(job, combined(parts, parallel=not job.resources.serial))


def _collect(folder: Path, file: Optional[str], columns: list[str]) -> int:
    from condor_dedicated.jobs.model.sweep_folder import STDOUT
    from condor_dedicated.sweep.collect import collect

    out = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
    try:
        return 0 if collect(folder, file or STDOUT, out, tell, columns) else 1
    finally:
        out.detach()
