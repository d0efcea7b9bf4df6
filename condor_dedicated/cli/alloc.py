"""condor-dedicated alloc"""

import sys
from dataclasses import replace
from typing import Annotated, Any, Optional

import typer

from condor_dedicated.cli.batch import (
    OF_SBATCH,
    BatchCommand,
    EnvOption,
    MemoryOption,
    OnePerHostOption,
    SendOption,
    not_submitted,
)
from condor_dedicated.cli.job_options import (
    ForceOption,
    job_options,
    job_spec,
    stopping_on_signals,
    tell,
    terminal,
    usage_errors,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.launcher.shared.slurm_options import SALLOC
from condor_dedicated.util.errors import Problem

_JOB_OPTIONS = """
    shared_fs activate container requirements submit_lines mpi prefix setup mpiexec_options network ports
    node_timeout allow_clash
"""


class AllocCommand(BatchCommand):
    """The command, which also takes every option of salloc."""

    table = SALLOC


@job_options(*_JOB_OPTIONS.split())
def alloc(
    context: typer.Context,
    command: Annotated[
        Optional[list[str]], typer.Argument(metavar="[-- COMMAND [ARG]...]", show_default=False)
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-Q", help="Print nothing but errors.")] = False,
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
    """Hold nodes for a shell or a command on this host, like salloc.

    Inside, srun and mpirun start on those nodes at once, see the files that you have just edited, and bring
    their results back. Ctrl-C ends a step. The nodes are given back when the shell or COMMAND ends.

    Every option of salloc is read, as batch reads those of sbatch. Among them are -N, -n, --ntasks-per-node,
    -c, --mem, --gres, -t/--time, -J and --exclusive. The exit status is COMMAND's, or 125 if it got no nodes.

    \b
    Examples:
      condor-dedicated alloc -N 2 -t 30
      condor-dedicated alloc -n 8 -- make test
      condor-dedicated alloc -- srun --pty bash     a terminal on a node
    """
    if sys.platform != "linux":
        with failing_with(FAILED):
            raise Problem("alloc needs a Linux submit host")
    from condor_dedicated.slurm.alloc.job import InteractiveBatch
    from condor_dedicated.slurm.alloc.session import allocate
    from condor_dedicated.workflow import SnapshotSource

    flags = [*context.meta[OF_SBATCH], *([("mem", memory)] if memory else [])]
    with usage_errors():
        spec = job_spec(env, command=["script"], **options)
    shown = replace(terminal(), tell=lambda _: None) if quiet else terminal()
    with stopping_on_signals(), failing_with(FAILED):
        with not_submitted():
            job = InteractiveBatch(command or [], flags, spec, one_per_host, send or [], shown.tell)
        raise typer.Exit(allocate(job, SnapshotSource(pool, name, timeout), shown, tell, force))
