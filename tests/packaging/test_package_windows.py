"""The .zip under Wine, on an execute host from which Python has been taken away."""

import json
import shutil
import zipfile

import pytest

from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.programs.files import needed_dlls
from tests.lab import wine
from tests.lab.pool import Pool
from tests.lab.wine_pool import start_as_windows
from tests.launcher.windows import standins
from tests.launcher.windows.standins import AWKWARD
from tests.support import packages
from tests.support.corpus import program
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.network, pytest.mark.wine, pytest.mark.xdist_group("package-windows")]

HOME = r"C:\my tools\condor-dedicated"
EXE = rf"{HOME}\condor-dedicated.exe"
ONLY_MSMPI = """
    cd /opt/windows/python/Library/bin; mv msmpi.dll smpd.exe mpiexec.exe /opt/windows; cd /opt/windows
    rm -r python; mkdir -p python/Library/bin; mv msmpi.dll smpd.exe mpiexec.exe python/Library/bin
"""


@pytest.fixture(scope="module")
def pool():
    binds = {standins.FOLDER: standins.built(), packages.FOLDER: packages.built()}
    with Pool(1, [wine.layer()], binds) as pool:
        pool.execs[0].run(ONLY_MSMPI)
        yield start_as_windows(pool)


@pytest.fixture(scope="module")
def windows(pool):
    windows = wine.Windows(pool.execs[0], "alice")
    assert windows.attempt("python", "--version").returncode
    shutil.unpack_archive(packages.package("zip"), windows.path(HOME).parent)
    return windows


@pytest.fixture
def desk(pool, windows):
    desk = WorkDir(pool)
    desk.sh(f"cp -r {standins.FOLDER}/programs/* .")
    return desk


def test_it_brings_every_dll_that_windows_lacks(tmp_path):
    """Wine has its own of some, so running there does not show this."""
    shutil.unpack_archive(packages.package("zip"), tmp_path)
    python = tmp_path / "condor-dedicated/condor_mpirun.python"
    beside = {path.name.lower(): str(path) for path in python.glob("*.dll")}
    binaries = [python / "python.exe", *python.glob("DLLs/*.pyd")]
    needed = {name for path in binaries for name in needed_dlls(str(path), beside.get)}
    assert {"zlib.dll", "liblzma.dll"} <= needed <= set(beside)
    assert {"vcruntime140.dll", "vcruntime140_1.dll"} <= set(beside)


def test_it_has_the_notices_of_python_and_of_the_programs_dependencies():
    with zipfile.ZipFile(packages.package("zip")) as archive:
        notices = archive.read("condor-dedicated/NOTICES.txt").decode()
    named = {text.split()[0] for text in notices.split(f"\n{'=' * 79}\n")[1:]}
    assert {"python", "vc14_runtime", "libffi", "distlib", "typer", "rich"} <= named


def test_the_demo_runs_whatever_another_python_has_set(windows):
    done = windows.attempt(EXE, "doctor", "--demo", "--format=json", env={"PYTHONHOME": r"C:\nowhere"})
    assert done.returncode == 2, done.stderr
    (job,) = json.loads(done.stdout)["jobs"]
    assert job["cause"] == json.loads(program("doctor", "--demo", "--format=json").stdout)["jobs"][0]["cause"]
    assert job["cause"].encode() in windows.attempt(EXE, "doctor", "--demo").stdout


def test_init_writes_the_fragment_once(windows):
    windows.write(r"C:\condor\condor_config", "LOCAL_CONFIG_DIR = C:\\condor\\config\nDAEMON_LIST = STARTD\n")
    words = ["init", "--scheduler=submit.lab.test", "--group=room 12", "--detailed-exitcodes"]
    runs = [windows.attempt(EXE, *words, env={"CONDOR_CONFIG": r"C:\condor\condor_config"}) for _ in range(2)]
    assert [done.returncode for done in runs] == [2, 0], runs[0].stderr
    assert b'= "room 12"\r\n' in windows.path(r"C:\condor\config\80-dedicated.config").read_bytes()


def test_run_writes_a_job_with_the_arguments_as_typed_and_its_own_python(windows):
    windows.write(r"C:\work\note", "")
    words = ["run", "-N1", "--no-stdin", "--write=job.sub", "--send-python", HOME, r"C:\prog.exe", *AWKWARD]
    windows.run(EXE, *words, cwd=r"C:\work")
    files = windows.path(r"C:\work\job.sub.files")
    assert json.loads((files / "condor_mpirun.json").read_text())[-len(AWKWARD) :] == AWKWARD
    assert (files / "condor_mpirun.python/DLLs/_socket.pyd").is_file()


def test_the_packages_launcher_finds_the_python_beside_it(windows):
    assert "--ranks-per-node" in windows.run("cmd", "/c", "call", rf"{HOME}\condor_mpirun.cmd", "--help")


def test_a_job_takes_its_python_along_and_runs_a_real_msmpi_program(desk):
    words = ["--platform=windows", "--dll-path=lib", "--no-stdin", "-N1"]
    done = desk.run(*words, "prog")
    assert (done.returncode, "--send-python" in done.stderr) == (FAILED, True), done.stderr

    before = desk.files()
    done = desk.run(*words, "--send-python", packages.on_host("zip"), "prog", *AWKWARD)
    assert done.returncode == 0, done.stderr
    rank = json.loads(done.stdout)
    assert (rank["sum"], rank["arguments"]) == (42, AWKWARD)
    assert desk.files() == before


def test_selftest_takes_it_along_too(desk):
    words = ["--platform=windows", "--send-python", packages.on_host("zip"), "--format=json"]
    done = desk.run(*words, command="selftest")
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, True), done.stdout
