"""condor-dedicated run"""

import os
import sys
from typing import Annotated, Any, Optional

import typer

from condor_dedicated.cli.job_options import (
    OPTIONS,
    job_options,
    job_spec,
    show_report,
    stopping_on_signals,
    tell,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.util.launcher import FAILED

# Everything from PROGRAM on is the program's, with or without `--`.
SETTINGS = {"allow_interspersed_args": False}


@job_options(*OPTIONS, nodes=...)
def run(
    command: Annotated[list[str], typer.Argument(metavar="[--] PROGRAM [ARG]...", show_default=False)],
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    write: Annotated[
        Optional[str], typer.Option(metavar="FILE", help="Write the submit file, and submit nothing.")
    ] = None,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
    **options: Any,
) -> None:
    """Run an MPI program as a parallel job, show its output, and exit with its code.

    New files come back, also after Ctrl-C, which ends the job. Exit status 125 means that the program could
    not be run, 124 that its time ran out, and 122 that a node was lost.

    \b
    Examples:
      condor-dedicated run -N 4 -c 2 -- ./prog input.dat
      condor-dedicated run -N 2 --one-per-host --memory 4G -i sim.py -- python3 sim.py
      condor-dedicated run -N 2 -t 2:00:00 -i inputs --output-dir out -- lmp -in inputs/in.melt
      condor-dedicated run -N 2 --activate ~/envs/ml --mpi none -- ./train.py
      condor-dedicated run -N 8 --checkpoint state --detach -- ./prog
      condor-dedicated run -N 4 --write job.sub -- ./prog
      condor-dedicated run -N 2 --platform windows -- prog.exe
    """
    from condor_dedicated.jobs.run import Terminal, run_job, write_job
    from condor_dedicated.workflow import SnapshotSource

    spec = job_spec(command=command, **options)
    if write is not None and (spec.detach or write in ("", "-") or os.path.isdir(write)):
        raise typer.BadParameter("--write needs the name of a file, and excludes --detach")
    stdin = None if no_stdin or sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer
    terminal = Terminal(
        stdin, sys.stdout.buffer, sys.stderr.buffer, tell, lambda report: show_report(report, sys.stderr)
    )
    with stopping_on_signals(), failing_with(FAILED):
        if write:
            write_job(spec, write, terminal)
        else:
            raise typer.Exit(run_job(spec, SnapshotSource(pool, name, timeout), terminal))
