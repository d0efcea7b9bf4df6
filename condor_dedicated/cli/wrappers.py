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
    format: FormatOption = Format.TEXT,
) -> None:
    """Write the MPI launchers: condor_mpirun, openmpiscript, mp1script, mp2script and lamscript.

    Each is one self-contained file, to be named as the executable of a parallel job. For Windows
    nodes they are condor_mpirun.cmd and mp2script.cmd, which start Intel MPI, MS-MPI and MPICH2.

    \b
    Examples:
      condor-dedicated wrappers .
      condor-dedicated wrappers /usr/local/libexec/condor-mpi
      condor-dedicated wrappers --platform windows .
    """
    from condor_dedicated.jobs.submit.launchers import write_launchers
    from condor_dedicated.util.platform import THIS_PLATFORM

    with failing_with(1, format is Format.JSON):
        paths = [str(path) for path in write_launchers(folder, platform or THIS_PLATFORM)]
    if format is Format.JSON:
        say_json({"schema": 1, "paths": paths})
    else:
        say("\n".join(paths))
