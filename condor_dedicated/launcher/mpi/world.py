"""Noticing a rank that calls MPI_Init of another MPI, which makes it rank 0 of 1 without a word."""

import glob
import os
import shlex
from contextlib import suppress
from typing import List, Optional

from .base import Mpi
from .mpich import Mpich
from .openmpi import OpenMpi


class WorldCheck:
    """The files in `folder` to which the MPIs other than `mpi` are made to write when they start."""

    def __init__(self, folder: str, mpi: Mpi) -> None:
        self._mpi, self._pmi, self._ompi = mpi, f"{folder}/world.pmi", f"{folder}/world.ompi."

    def shell_lines(self) -> List[str]:
        """MPICH and its kin greet their launcher on PMI_FD. Open MPI's rank 0 lists its settings and size."""
        lines = []
        if not isinstance(self._mpi, Mpich):
            lines += [f"exec 7>>{shlex.quote(self._pmi)}", "export PMI_FD=7"]
        if not isinstance(self._mpi, OpenMpi):
            lines.append("export OMPI_MCA_mpi_show_mca_params=enviro")
            lines.append(f'export OMPI_MCA_mpi_show_mca_params_file={shlex.quote(self._ompi)}"$_mpirun_rank"')
        return lines

    def fault(self) -> Optional[str]:
        with suppress(OSError):
            for path in glob.glob(glob.escape(self._ompi) + "*"):
                with open(path, "rb") as file:
                    if b"(out of a total of 1)" in file.read(1024):
                        return self._message("Open MPI", "openmpi")
            if os.path.getsize(self._pmi):
                return self._message("MPICH or an MPI of its family", "mpich")
        return None

    def _message(self, title: str, name: str) -> str:
        started = f"it uses {title}, and was started with --mpi {self._mpi.name}"
        return f"a rank did not join the others in one MPI_COMM_WORLD: {started}; give --mpi {name}"
