"""--activate, --container and --shared-fs, with fake starters."""

import json
import shutil
import venv

import pytest

from condor_dedicated.jobs.submit.software import pack
from condor_dedicated.launcher.shared.interface import FAILED

pytestmark = pytest.mark.unix
APPTAINER = """#!/bin/sh
[ "$1 $2" = "--silent exec" ] || exit 255
shift 2
while [ "$1" = --home ] || [ "$1" = --bind ] || [ "$1" = --pwd ]; do shift 2; done
[ -d "$1" ] || { echo "FATAL: not an image" >&2; exit 255; }
PATH=$1/bin:$PATH
shift
exec "$@"
"""


@pytest.fixture
def packed(job, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(job.folder / "cache"))
    return lambda folder: f"--archive={pack(str(folder), lambda message: None)}"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o755)


@pytest.mark.parametrize("there", ["the same", "another", "none"])
def test_a_conda_environment_is_used_in_place_only_if_it_is_the_same(job, capfd, packed, there):
    env = job.folder / "env"
    write(env / "conda-meta/history", "")
    write(env / "etc/conda/activate.d/a.sh", f"export DATA={env}/share")
    write(env / "share/binary", b"\0" + f"{env}/lib".encode().ljust(259, b"\0") + b"\0next")
    write(env / "bin/tool", '#!/bin/sh\necho "$CONDA_PREFIX" "$DATA"; tr -d "\\0" < "$DATA/binary"')
    archive = packed(env)
    if there == "none":
        shutil.rmtree(env)
    elif there == "another":
        write(env / "bin/tool", "#!/bin/sh\necho wrong")
    assert job.run("--mpi=none", f"--activate={env}", archive, f"{env}/bin/tool", nodes=1) == 0
    used = env if there == "the same" else job.sandbox(0) / ".condor_mpirun.0/software"
    assert (capfd.readouterr().out, job.results()) == (f"{used} {used}/share\n{used}/libnext", {})


def test_a_venv_is_sent_and_one_without_its_python_is_refused(job, capfd, packed):
    env = job.folder / "venv"
    venv.create(env, symlinks=True)
    write(next(env.glob("lib/*/site-packages")) / "mine.py", "print('mine')")
    write(env / "bin/tool", f"#!{env}/bin/python\nimport mine")
    archive = packed(env)
    shutil.move(env, job.folder / "moved")
    assert job.run("--mpi=none", f"--activate={env}", archive, "tool", nodes=1) == 0
    assert capfd.readouterr().out == "mine\n"
    next(job.folder.glob("moved/lib/*")).rename(job.folder / "moved/lib/python2.7")
    assert job.run("--mpi=none", f"--activate={job.folder}/moved", "python", nodes=1) == FAILED
    assert "needs python2.7 at " in job.chirp.events[0]


@pytest.mark.parametrize(
    ("image", "program", "said"),
    [
        ("image", "own", "n\nn\n"),
        ("image", "absent", "cannot find the program absent in"),
        ("image/bin/own", "own", "FATAL"),
    ],
)
def test_each_rank_runs_in_the_container(job, capfd, image, program, said):
    write(job.folder / "tools/apptainer", APPTAINER)
    write(job.folder / "image/bin/own", "#!/bin/sh\necho $UCX_POSIX_USE_PROC_LINK")
    job.variables["PATH"], job.ad["RequestCpus"] = f"{job.folder}/tools:/usr/bin:/bin", 2
    status = job.run("--mpi=mpich", f"--container={job.folder / image}", program, nodes=1)
    assert (status, said in "".join(capfd.readouterr())) == (0 if said[0] == "n" else FAILED, True)


def test_on_a_shared_file_system_ranks_have_the_submitters_folder_and_variables(job):
    job.inputs = {"variables": json.dumps({"MINE": "a\nb", "OMP_NUM_THREADS": "7"})}
    words = ("--mpi=none", "--shared-fs", "--environment-file=variables", "--job-folder=own")
    script = ("sh", "-c", 'echo "$MINE" $OMP_NUM_THREADS >> all')
    assert job.run(*words, *script, nodes=1) == FAILED
    assert "it has another folder of that name" in job.chirp.events[0]
    (job.iwd / "own").mkdir()
    assert (job.run(*words, *script), job.results()) == (0, {"all": "a\nb 7\na\nb 7"})
