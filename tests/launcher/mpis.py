"""The MPIs that the tests run: where each comes from, and how the test program is built with it."""

import shutil
from pathlib import Path

import pytest

from tests.lab import image
from tests.lab.pool import Pool

SOURCE = Path(__file__).with_name("ranks.c")

# Each program is named after its MPI. These two are in every pool: Open MPI 5 or 6, and MPICH 4 or 5.
DEBIAN = ("openmpi", "mpich")
HAS_CONDA = bool(shutil.which("micromamba"))
_COMPILERS = {
    "openmpi": "mpicc.openmpi",
    "mpich": "mpicc.mpich",
    "lam": "mpicc.lam",
    "openmpi4": "OMPI_CC=gcc /opt/openmpi4/bin/mpicc",
    "mpich3": "MPICH_CC=gcc /opt/mpich3/bin/mpicc",
    "mvapich": "MPICH_CC=gcc /opt/mvapich/bin/mpicc",
    # Its runtime has no headers, and keeps to MPICH's binary interface.
    "intelmpi": "gcc -I/opt/mpich3/include -Wl,--no-as-needed,-rpath,/opt/intelmpi/lib"
    " /opt/intelmpi/lib/libmpi.so",
}
_CONDA = {
    "openmpi4": "openmpi=4.1",
    "mpich3": "'mpich=3.*=h*'",
    "python36": "python=3.6",
    "intelmpi": "impi_rt",
    "mvapich": "mvapich=4",
    "apptainer": "apptainer",
    "mpi4py": "python=3.12 mpi4py 'mpich=4.*=h*'",
    "pytorch": "python=3.12 pytorch-cpu",
}


def extras():
    """For `Pool(layers=...)`: LAM and mpi4py."""
    return [image.layer("lam-runtime lam4-dev python3-mpi4py")]


def needs_conda():
    if not HAS_CONDA:
        pytest.skip("older MPIs and Python 3.6 come from conda-forge, which needs micromamba")


def from_conda(*names):
    """For `Pool(binds=...)`: packages from conda-forge, each at /opt/NAME."""
    folders = Pool.each(lambda name: image.from_conda(name, _CONDA[name]), names)
    return dict(zip((f"/opt/{name}" for name in names), folders))


def build(pool, *mpis):
    """Compile ranks.c on the submit host, to /home/alice/MPI for each."""
    pool.submit.write("/home/alice/ranks.c", SOURCE.read_bytes())
    pool.submit.run("\n".join(f"{_COMPILERS[mpi]} ranks.c -o {mpi}" for mpi in mpis), "alice")


def greeting(size):
    """What the program prints when all its ranks have taken part in the allreduce."""
    return f"size {size} sum {size * (size + 1) // 2}\n"
