"""condor_mpirun.cmd under Wine, started as HTCondor's starter would, with the real MS-MPI where that runs."""

import itertools
import json
import shutil

import pytest

from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.util.platform import Platform
from tests.lab import wine
from tests.launcher.windows import standins
from tests.launcher.windows.standins import AWKWARD

pytestmark = [pytest.mark.wine, pytest.mark.xdist_group("windows-cmd")]

_numbers = itertools.count()
MSMPI = r"--prefix=Z:\opt\standins\msmpi"


@pytest.fixture(scope="module")
def node():
    with wine.alone() as windows:
        shutil.copytree(standins.built(), windows.host.path(standins.FOLDER))
        yield windows


class Sandbox:
    def __init__(self, node, cores=1):
        self.node, self.folder = node, rf"C:\Program Files\dir_{next(_numbers)}"
        node.write(
            rf"{self.folder}\.job.ad",
            f'RequestCpus = {cores}\nClusterId = 1\nOwner = "Ren\xe9"\n'.encode("cp1252"),
        )
        node.write(rf"{self.folder}\.machine.ad", 'Machine = "pc1"\nMyAddress = "<127.0.0.1:9618>"\n')
        self.path = node.path(self.folder)
        write_launchers(self.path, Platform.WINDOWS)
        for name in ("prog.exe", "old.exe", "helper.dll", "lib/Deep.DLL"):
            shutil.copy(standins.built() / "programs" / name, self.path)

    def run(self, *words, **variables):
        """The exit code, with all its 32 bits, the ranks' reports and the errors."""
        (self.path / "words.json").write_text(json.dumps(words))
        environment = {
            "_CONDOR_PROCNO": 0,
            "_CONDOR_NPROCS": 1,
            "_CONDOR_SCRATCH_DIR": self.folder,
            "_CONDOR_REMOTE_SPOOL_DIR": "spool",
            "_CONDOR_JOB_AD": rf"{self.folder}\.job.ad",
            "_CONDOR_MACHINE_AD": rf"{self.folder}\.machine.ad",
            **variables,
        }
        line = rf'cmd /Q /C "{self.folder}\condor_mpirun.cmd" --arguments-file words.json'
        starter = f"import subprocess; print(subprocess.call({line!r}))"
        done = self.node.attempt(
            rf"{wine.PYTHON}\python.exe", "-IS", "-c", starter, cwd=self.folder, env=environment
        )
        *lines, status = done.stdout.decode("cp1252").splitlines()
        ranks = [json.loads(line) for line in lines if line.startswith('{"rank')]
        return int(status), sorted(ranks, key=lambda rank: rank["rank"]), done.stderr.decode(errors="replace")


def leftovers(node):
    lines = node.host.run("ps -e -ww -o stat=,args=").splitlines()
    return [
        line for line in lines if line[0] != "Z" and any(n in line for n in ("smpd", "mpiexec", "prog.exe"))
    ]


def test_a_real_msmpi_program_gets_awkward_arguments_and_gives_its_exit_code(node):
    sandbox = Sandbox(node)
    status, (rank,), errors = sandbox.run("prog.exe", *AWKWARD, FAIL=0, STATUS=0xC0000005)
    assert (status, rank["sum"], rank["arguments"]) == (0xC0000005, 42, AWKWARD), errors
    assert rank["folder"] == sandbox.folder.replace("\\", "/")
    assert not list(sandbox.path.glob(".condor_mpirun*"))


def test_the_real_smpd_is_started_and_stopped(node):
    """This mpiexec runs its rank only if the real smpd listens on the port that it is given."""
    sandbox = Sandbox(node)
    (sandbox.path / "mpi").mkdir()
    shutil.copy(node.path(rf"{wine.MSMPI_BIN}\smpd.exe"), sandbox.path / "mpi")
    shutil.copy(standins.built() / "msmpi/mpiexec.exe", sandbox.path / "mpi")
    words = ["--prefix=mpi", "--mpiexec-option=-exitcodes", "prog", *AWKWARD]
    status, ranks, errors = sandbox.run(*words, FAIL=0, STATUS=7, REAL_SMPD=1)
    assert (status, [rank["arguments"] for rank in ranks]) == (7, [AWKWARD]), errors
    assert not leftovers(node)


def test_the_real_mpiexec_cannot_work_under_wine_and_is_reported(node):
    status, _, errors = Sandbox(node, cores=2).run("--timeout=20", "prog.exe")
    assert status == FAILED
    assert "condor_mpirun: node 0 (pc1): mpiexec.exe " in errors
    assert not leftovers(node)


def test_a_set_up_script_and_the_registry_find_mpich2(node):
    sandbox = Sandbox(node, cores=4)
    node.run("reg", "add", r"HKLM\SOFTWARE\MPICH2", "/v", "Path", "/d", r"C:\Old MPI", "/f")
    shutil.copytree(standins.built() / "mpich2", node.path("C:\\") / "Old MPI/bin")
    (sandbox.path / "set up.cmd").write_bytes(b"@echo hello\r\n@set NOTE=from the script\r\n")
    status, ranks, errors = sandbox.run("--setup=set up.cmd", "--ranks-per-node=2", "old.exe")
    assert status == 0, errors
    assert [(r["rank"], r["threads"], r["note"]) for r in ranks] == [
        (n, "2", "from the script") for n in (0, 1)
    ]


def test_a_missing_dll_is_named_as_the_cause(node):
    sandbox = Sandbox(node)
    (sandbox.path / "Deep.DLL").unlink()
    status, _, errors = sandbox.run("prog.exe")
    assert status == FAILED
    assert "node 0 (pc1): cannot start prog.exe (0xC0000135): a DLL that it needs is missing" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.exe"], "cannot find the program absent.exe"),
        (["--mpi=mpich2", "prog.exe"], "prog.exe is linked with MS-MPI, but --mpi says mpich2"),
        ([MSMPI, "old.exe"], "cannot find MPICH2 under"),
        (["mp2script.cmd", "a&b"], "mp2script.cmd is a batch file, so cmd would change or run the argument"),
    ],
)
def test_what_cannot_start_names_the_node(node, words, message):
    status, _, errors = Sandbox(node).run(*words)
    assert status == FAILED
    assert f"condor_mpirun: node 0 (pc1): {message}" in errors


def test_a_node_with_no_python_says_so(node):
    sandbox = Sandbox(node)
    status, _, errors = sandbox.run("prog.exe", WINEPATH="")
    assert status == FAILED
    assert errors.startswith("condor_mpirun: node 0 (")
    assert "no Python 3.6 or later" in errors
    words = (rf"--prefix={wine.PYTHON}", "prog.exe")
    assert sandbox.run(*words, WINEPATH="", CONDOR_MPIRUN_PYTHON=rf"{wine.PYTHON}\python.exe")[0] == 0


def test_windows_writes_the_same_launcher_and_finds_dlls_on_its_path(node):
    sandbox = Sandbox(node)
    (sandbox.path / "Deep.DLL").unlink()
    path = {
        "WINEPATH": rf"{wine.PYTHON};{wine.MSMPI_BIN};Z:\opt\standins\programs\lib",
        "PYTHONPATH": wine.CHECKOUT,
    }
    words = ["run", "-N", "2", "--write", "job.sub", "prog", "a b"]
    node.run("python", "-m", "condor_dedicated", *words, cwd=sandbox.folder, env=path)
    text = (sandbox.path / "job.sub").read_text()
    assert "condor_mpirun.json, prog.exe, helper.dll, Z:/opt/standins/programs/lib/Deep.DLL\n" in text
    written = sandbox.path / "job.sub.files/condor_mpirun.cmd"
    assert written.read_bytes() == (sandbox.path / "condor_mpirun.cmd").read_bytes()
