"""condor-dedicated run"""

import os
import re
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from condor_dedicated.cli.job_options import (
    OPTIONS,
    ForceOption,
    WriteOption,
    job_spec,
    number,
    stopping_on_signals,
    terminal,
    usage_errors,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption, option, taking
from condor_dedicated.cli.output import failing_with
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.slurm.srun_options import instead_of, job_fields

# Everything from PROGRAM on is the program's, with or without `--`.
SETTINGS = {"allow_interspersed_args": False}
_OF_SRUN = {
    "ntasks": number("--ntasks -n", "Slurm's: ranks in all. Without -N, a node each."),
    "ntasks_per_node": number("--ntasks-per-node", "Slurm's: ranks on each node."),
    "cpus_per_task": number("--cpus-per-task", "Slurm's: cores for each rank."),
    "mem": option(str, "--mem", "SIZE", "Slurm's: as --memory."),
    "mem_per_cpu": option(str, "--mem-per-cpu", "SIZE", "Slurm's: memory for each core."),
    "tmp": option(str, "--tmp", "SIZE", "Slurm's: as --disk."),
    "gres": option(str, "--gres", "gpu:N", "Slurm's: as --gpus N."),
    "gpus_per_node": number("--gpus-per-node", "Slurm's: as --gpus.", least=0),
    "gpus_per_task": number("--gpus-per-task", "Slurm's: GPUs for each rank.", least=0),
    "job_name": option(str, "--job-name -J", "NAME", "Slurm's: what condor_q shows."),
}


class RunCommand(TyperCommand):
    """The command, with advice for those options of Slurm's that it does not have."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer's releases keep NoSuchOption in different places
            flag = getattr(error, "option_name", "") if type(error).__name__ == "NoSuchOption" else ""
            if advice := instead_of(flag):
                ctx.fail(f"run does not have Slurm's {flag}: {advice}")
            raise


@taking(OPTIONS | _OF_SRUN)
def run(
    command: Annotated[list[str], typer.Argument(metavar="[--] PROGRAM [ARG]...", show_default=False)],
    force: ForceOption = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit, print the job's number and exit.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the submit file, log and output files.")] = False,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    write: WriteOption = None,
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
      condor-dedicated run -n 8 --cpus-per-task 2 --mem-per-cpu 1G -- ./prog
      condor-dedicated run -N 2 --one-per-host --memory 4G -i sim.py -- python3 sim.py
      condor-dedicated run -N 2 -t 2:00:00 -i inputs --output-dir out -- lmp -in inputs/in.melt
      condor-dedicated run -N 2 --activate ~/envs/ml --mpi none -- ./train.py
      condor-dedicated run -N 8 --checkpoint state --detach -- ./prog
      condor-dedicated run -N 4 --write job.sub -- ./prog
      condor-dedicated run -N 2 --platform windows -- prog.exe
    """
    from condor_dedicated.jobs.run import run_job, write_job
    from condor_dedicated.workflow import SnapshotSource

    for word in options["environment"] or ():
        if "=" not in word and word not in os.environ and re.search("[./%]", word):
            advice = f"-e sets a variable here. For Slurm's -e, {instead_of('--error')}"
            raise typer.BadParameter(f"{word!r} is not set here: {advice}", param_hint="--env")
    with usage_errors():
        spec = job_spec(**job_fields({**options, "command": command}), name=options["job_name"])
    if write is not None and (detach or write in ("", "-") or os.path.isdir(write)):
        raise typer.BadParameter("--write needs the name of a file, and excludes --detach")
    if detach and spec.limits.max_wait:
        raise typer.BadParameter("--detach and --max-wait exclude each other")
    streams = terminal(None if no_stdin or sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer)
    with stopping_on_signals(), failing_with(FAILED):
        if write:
            write_job(spec, write, streams)
        else:
            raise typer.Exit(run_job(spec, SnapshotSource(pool, name, timeout), streams, force, detach, keep))
