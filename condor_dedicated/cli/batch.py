"""condor-dedicated batch"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Optional

import typer
from typer.core import TyperCommand

from condor_dedicated.cli.job_options import (
    ForceOption,
    WriteOption,
    job_options,
    job_spec,
    leaving_queued,
    stopping_on_signals,
    tell,
    terminal,
    usage_errors,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say
from condor_dedicated.jobs.model.spec import InvalidOption
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.launcher.shared.slurm_options import SBATCH, read_options
from condor_dedicated.util.errors import Problem

OF_SBATCH = "sbatch's options"  # in the context's meta
OnePerHostOption = Annotated[
    Optional[bool],
    typer.Option("--one-per-host/--no-one-per-host", help="A host for each node. Default: if -N is given."),
]
MemoryOption = Annotated[Optional[str], typer.Option(metavar="SIZE", help="As --mem.")]
EnvOption = Annotated[
    Optional[list[str]], typer.Option(metavar="NAME[=VALUE]", help="Set one more variable. Repeatable.")
]
SendOption = Annotated[
    Optional[list[str]],
    typer.Option(metavar="PATH", help="A further file or folder that the nodes need. Repeatable."),
]


class BatchCommand(TyperCommand):
    """The command, which also takes every option of sbatch. Where both have a name, it is ours."""

    table = SBATCH

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parameters: Any = self.get_params(ctx)
        own = {
            flag[2:]: "" if getattr(one, "is_flag", False) else "="
            for one in parameters
            for flag in (*one.opts, *one.secondary_opts)
            if flag.startswith("--")
        }
        table = " ".join([self.table, *(name + (kind or ".") for name, kind in own.items())])
        try:
            given, rest = read_options([f"-{w}" if w in ("-pool", "-name") else w for w in args], table)
        except ValueError as error:
            ctx.fail(str(error))
        ctx.meta[OF_SBATCH] = [(name, value) for name, value in given if name not in own]
        ours = [f"--{name}{own[name]}{value}" for name, value in given if name in own]
        return super().parse_args(ctx, [*ours, "--", *args[len(args) - len(rest) :]])


@contextmanager
def not_submitted() -> Iterator[None]:
    """An option that cannot be honoured becomes a Problem."""
    try:
        yield
    except ValueError as error:
        raise Problem(f"not submitted: {error}") from None
    except InvalidOption as error:
        raise Problem(f"not submitted: {f'{error.flag}: ' if error.flag else ''}{error}") from None


_JOB_OPTIONS = """
    output_dir shared_fs activate container checkpoint retries requirements submit_lines mpi prefix setup
    mpiexec_options network ports node_timeout allow_clash
"""


@job_options(*_JOB_OPTIONS.split())
def batch(
    context: typer.Context,
    command: Annotated[
        Optional[list[str]], typer.Argument(metavar="SCRIPT [ARG]...", show_default=False)
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", "-W", help="Follow the job, and exit with its code.")
    ] = False,
    write: WriteOption = None,
    one_per_host: OnePerHostOption = None,
    memory: MemoryOption = None,
    env: EnvOption = None,
    send: SendOption = None,
    force: ForceOption = False,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
    **options: Any,
) -> None:
    """Submit a Slurm batch script, and print the job's number.

    The script runs once, on node 0, and its mpirun, mpiexec and srun span the job's nodes. Output goes to
    slurm-JOB.out. Nodes that do not see this folder get a copy, without what .batchignore names, and
    what they write to it comes back.

    Every option of sbatch is read, here and from #SBATCH lines; those here win. Among them are -N, -n,
    --ntasks-per-node, -c (cores for each task), --mem, --mem-per-cpu, --gres, -t/--time, --signal, -J, -o,
    -e, --array, --dependency, --chdir, --export, --account, --exclusive and --wrap. One that cannot be
    honoured is named. Exit status 125 means that the job was not submitted, or with --wait that it could not
    be run.

    \b
    Examples:
      condor-dedicated batch job.sh
      condor-dedicated batch -N 4 -t 2:00:00 --wait job.sh input.dat
      condor-dedicated batch --dependency afterok:123 plot.sh
      condor-dedicated batch --write job.sub job.sh '$(case)'    for DAGMan, with VARS case="..."
    """
    from condor_dedicated.jobs.control.follow import attach
    from condor_dedicated.slurm.batch_job import Batch
    from condor_dedicated.slurm.sbatch import submit_batch, write_batch
    from condor_dedicated.slurm.script import read_script
    from condor_dedicated.workflow import SnapshotSource

    flags = [*context.meta[OF_SBATCH], *([("mem", memory)] if memory else [])]
    wrap, (path, *arguments) = dict(flags).get("wrap"), command or ["-"]
    if write is not None and (wait or write in ("", "-") or os.path.isdir(write)):
        raise typer.BadParameter("--write needs the name of a file, and excludes --wait")
    if wrap is not None and command:
        raise typer.BadParameter("--wrap takes the place of SCRIPT")
    if wrap is None and path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give a script", param_hint="SCRIPT")
    with usage_errors():
        spec = job_spec(env, command=["script", *arguments], **options)
    source = SnapshotSource(pool, name, timeout)
    is_sbatch = context.obj == "sbatch"
    with stopping_on_signals(), failing_with(1 if is_sbatch else FAILED):
        if wrap is not None:
            script = read_script("wrap", io.BytesIO(os.fsencode(f"#!/bin/sh\n{wrap}\n")))
        elif path == "-":
            script = read_script("sbatch", sys.stdin.buffer)
        else:
            script = read_script(path)
        with not_submitted():
            job = Batch(script, flags, spec, one_per_host, send or [], tell)
        if write:
            return write_batch(job, write, tell)
        job.is_served |= is_sbatch
        queued = submit_batch(job, source, terminal(), force)
        if not is_sbatch or "parsable" in job.options:
            say(str(queued.id))
        elif "quiet" not in job.options:
            say(f"Submitted batch job {queued.id}")
        sys.stdout.flush()
        if wait or "wait" in job.options:
            outlasts_hold = is_sbatch or "hold" in job.options
            with leaving_queued(queued.id):
                raise typer.Exit(attach(queued, source, terminal(), False, outlasts_hold))
    return None
