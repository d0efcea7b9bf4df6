"""condor-dedicated wrappers"""

from pathlib import Path
from typing import Annotated

import typer

from condor_dedicated.cli.job_options import PlatformOption
from condor_dedicated.cli.options import Format, FormatOption
from condor_dedicated.cli.output import failing_with, say, say_json


def wrappers(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Created if need be.")],
    platform: PlatformOption = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Write Slurm's commands instead.")] = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Write the MPI launchers: condor_mpirun, openmpiscript, mp1script, mp2script and lamscript.

    Each is one self-contained file, to be named as the executable of a parallel job. For Windows
    nodes they are condor_mpirun.cmd and mp2script.cmd, which start Intel MPI, MS-MPI and MPICH2.

    With --slurm, write sbatch, srun, salloc, squeue, sacct, scancel, sinfo and scontrol. With DIR on PATH,
    programs that speak Slurm use this pool.

    \b
    Examples:
      condor-dedicated wrappers .
      condor-dedicated wrappers /usr/local/libexec/condor-mpi
      condor-dedicated wrappers --platform windows .
      condor-dedicated wrappers --slurm ~/bin
    """
    from condor_dedicated.jobs.submit.launchers import write_launchers
    from condor_dedicated.slurm.commands.scripts import write_commands
    from condor_dedicated.util.platform import THIS_PLATFORM, Platform

    if slurm and Platform.WINDOWS in (platform, THIS_PLATFORM):
        raise typer.BadParameter("Slurm's commands need a Unix submit host", param_hint="--slurm")
    with failing_with(1, format is Format.JSON):
        written = write_commands(folder) if slurm else write_launchers(folder, platform or THIS_PLATFORM)
    paths = list(map(str, written))
    if format is Format.JSON:
        say_json({"schema": 1, "paths": paths})
    else:
        say("\n".join(paths))
