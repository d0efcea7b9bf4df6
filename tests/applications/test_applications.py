"""Real programs across two hosts, on both releases, with partitionable slots and default timers."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.lab import image
from tests.lab.pool import DEDICATED, Pool
from tests.launcher.mpis import DEBIAN, build, from_conda, greeting, needs_conda
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
DATA = Path(__file__).parents[1] / "data/programs"
# A host has room for one such node.
# A job that needs more disk than the one before would wait for its claims to end.
SHAPE = ("-N", "2", "-c", "3", "--ranks-per-node", "2", "--disk", "2G")
LOCAL = "mpiexec.openmpi --oversubscribe --bind-to none -n 4"
WATER = """integrator = md\nnsteps = 20\nnstcalcenergy = 10\nnstenergy = 10\nnstxout = 10
cutoff-scheme = Verlet\nrcoulomb = 0.8\nrvdw = 0.8\ngen-vel = yes\ngen-seed = 1\n"""
TOPOLOGY = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n[system]\nwater\n[molecules]\n'
MPI4PY = """from mpi4py import MPI
total = MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank + 1)
MPI.COMM_WORLD.rank or print("size", MPI.COMM_WORLD.size, "sum", total)
"""
STEPS = r"""#include <mpi.h>
#include <stdio.h>
#include <sys/stat.h>
int main(int argc, char **argv) {
    struct stat state;
    int rank, step = stat("state", &state) ? 0 : state.st_size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!rank) printf("step %d\n", step);
    if (step == 2) return MPI_Finalize();
    if (!rank) fputc('x', fopen("state", "a"));
    ENDING;
    return 85;
}
"""
PYTORCH = """import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
dist.get_rank() or print("size", dist.get_world_size(), "sum", total.item())
dist.destroy_process_group()
"""


@pytest.fixture(
    scope="module",
    params=[pytest.param(s, marks=pytest.mark.xdist_group(f"applications-{s}")) for s in image.SUITES],
)
def pool(request):
    """Jobs run as their owner. The submit host alone has /opt/mpi4py, and every host has /shared."""
    needs_conda()
    suite = request.param
    binds = from_conda("intelmpi", "mvapich", "mpich3", "apptainer", "pytorch")
    binds |= {"/mnt/mpi4py": from_conda("mpi4py")["/opt/mpi4py"], "/opt/image": image.base(suite)}
    layers = [image.layer("lammps gromacs", suite)]
    with tempfile.TemporaryDirectory(dir=image.CACHE) as shared:
        Path(shared).chmod(0o777)
        with Pool(
            suite=suite, default_timers=True, layers=layers, binds={**binds, "/shared": shared}
        ) as pool:
            pool.each(lambda host: host.run("mount -o remount,rw,bind /shared"), pool.hosts.values())
            domain = "UID_DOMAIN = lab.test\n"
            pool.configure(exec=DEDICATED + domain, submit=domain, cm=domain).start()
            pool.submit.run("mkdir /opt/mpi4py; mount --bind /mnt/mpi4py /opt/mpi4py")
            build(pool, *DEBIAN, "intelmpi", "mvapich")
            yield pool


@pytest.fixture
def workdir(pool):
    return WorkDir(pool)


def succeed(workdir, *words, **more):
    done = workdir.run(*SHAPE, *words, **more)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    assert "is running on exec[1-2]" in done.stderr
    return done


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_lammps(workdir):
    def energies(folder):
        return re.findall(r"(?m)^ +[12]?0 +\S+ +-\d.*", (workdir.path / folder / "log.lammps").read_text())

    workdir.sh("mkdir -p inputs/ff local; ln -s ../inputs local")
    shutil.copy(DATA / "in.melt", workdir.path / "inputs")
    workdir.write("inputs/ff/lj.inc", "pair_style lj/cut 2.5\npair_coeff 1 1 1.0 1.0 2.5\n")
    workdir.sh(f"cd local; {LOCAL} lmp -in inputs/in.melt; rm inputs")
    assert (
        "with 4 MPI tasks"
        in succeed(workdir, "-i", "inputs", "--output-dir", "pool", "lmp", "-in", "inputs/in.melt").stdout
    )
    assert (energies("pool"), len(energies("pool"))) == (energies("local"), 3)
    assert names(workdir.path / "pool") == names(workdir.path / "local")
    assert "results/final.restart" in names(workdir.path / "pool")


def test_gromacs(workdir):
    def energies(folder):
        workdir.sh(f"echo Potential Kinetic-En. | gmx energy -f {folder}/ener.edr -o {folder}.xvg")
        return re.findall(r"(?m)^ +\d.*", (workdir.path / f"{folder}.xvg").read_text())

    workdir.write("water.mdp", WATER)
    workdir.write("topol.top", TOPOLOGY)
    workdir.sh("""mkdir inputs local; gmx solvate -cs spc216.gro -box 4 -p topol.top -o water.gro
        gmx grompp -f water.mdp -c water.gro -o inputs/water.tpr -maxwarn 2""")
    mdrun = "gmx_mpi mdrun -reprod -dlb no -ntomp 1 -pin off -s"
    workdir.sh(f"cd local; {LOCAL} {mdrun} ../inputs/water.tpr")
    done = succeed(workdir, "-i", "inputs", "--output-dir", "pool", *mdrun.split(), "inputs/water.tpr")
    assert "Using 4 MPI processes" in done.stderr
    assert (energies("pool"), len(energies("pool"))) == (energies("local"), 3)
    assert names(workdir.path / "pool") == names(workdir.path / "local")


def test_mpi4py_from_an_environment_that_the_nodes_lack(workdir):
    workdir.write("sum.py", MPI4PY)
    first = succeed(workdir, "--activate", "/opt/mpi4py", "-i", "sum.py", "python", "sum.py")
    second = succeed(workdir, "--activate", "/opt/mpi4py", "./sum.py")
    assert (first.stdout, second.stdout, workdir.files()) == (greeting(4), greeting(4), ["sum.py"])
    assert ("packing" in first.stderr, "packing" in second.stderr) == (True, False)


def test_pytorch(workdir):
    workdir.write("sum.py", PYTORCH)
    done = succeed(
        workdir, "--activate", "/opt/pytorch", "--no-transfer", "--mpi", "none", "-i", "sum.py", "sum.py"
    )
    assert greeting(4) in done.stdout


@pytest.mark.parametrize("mpi", DEBIAN)
def test_in_a_container_with_two_ranks_on_a_node(workdir, mpi):
    workdir.write("apptainer.sh", "PATH=/opt/apptainer/bin:$PATH\n")
    options = ("--setup", "apptainer.sh", "--container", "/opt/image", "--no-transfer", "-i", f"../{mpi}")
    assert succeed(workdir, *options, f"./{mpi}", "show", "APPTAINER_CONTAINER").stdout == greeting(4)
    assert workdir.sh("cat rank.*").count("APPTAINER_CONTAINER=/opt/image") == 4


@pytest.mark.parametrize("mpi", ["intelmpi", "mvapich"])
def test_ranks_of_mpichs_descendants_are_on_their_nodes(workdir, mpi):
    assert succeed(workdir, f"../{mpi}", "show", "_CONDOR_PROCNO").stdout == greeting(4)
    assert re.findall("PROCNO=(.)", workdir.sh("cat rank.*")) == list("0011")


# Without MPI_Finalize, Open MPI 5 may abort the other ranks.
@pytest.mark.parametrize(("mpi", "ending"), [*((mpi, "MPI_Finalize()") for mpi in DEBIAN), ("mpich", "")])
def test_an_mpi_program_checkpoints(workdir, mpi, ending):
    workdir.write("steps.c", STEPS)
    workdir.sh(f"mpicc.{mpi} '-DENDING={ending}' steps.c -o steps")
    assert succeed(workdir, "--checkpoint", "state", "./steps").stdout.count("step") == 3
    assert workdir.sh("cat state") == "xx"


def test_on_a_shared_file_system(workdir):
    workdir.sh("cp ../mpich /shared")
    succeed(workdir, "--shared-fs", "./mpich", "show", "MINE", before="cd /shared; MINE=from-here")
    assert workdir.sh("cat /shared/rank.*").count("folder=/shared\n") == 4
    assert workdir.sh("cat /shared/rank.*").count("MINE=from-here") == 4
