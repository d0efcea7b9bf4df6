"""What wrappers and run write for Windows nodes."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.lab import wine
from tests.launcher.windows import standins


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(name, *words):
    argv = [sys.executable, "-m", "condor_dedicated", name, "--platform", "windows", *words]
    return subprocess.run(argv, input="", capture_output=True, text=True)


def write(*words):
    return command("run", "-N", "2", "--write", "job.sub", *words)


def setting(name):
    return re.search(f"(?m)^{name} = (.*)", Path("job.sub").read_text())[1]


def test_a_launcher_is_a_batch_file_with_its_source_behind_it():
    assert command("wrappers", ".").stdout.split() == ["condor_mpirun.cmd", "mp2script.cmd"]
    batch = Path("mp2script.cmd").read_bytes().partition(b"PK\3\4")[0].decode("ascii")
    assert batch.endswith("exit /b %errorlevel%\r\n")
    assert batch.count("\n") == batch.count("\r\n")
    with zipfile.ZipFile("mp2script.cmd") as archive:
        assert b"main('mpich2')" in archive.read("__main__.py")


def test_a_program_that_is_on_the_nodes_stays_there():
    assert write("C:/Program Files/prog.exe", *standins.AWKWARD[:6]).returncode == 0
    assert '(TARGET.OpSys == "WINDOWS")' in setting("requirements")
    assert setting("executable").endswith("/condor_mpirun.cmd")
    words = json.loads(Path(setting("transfer_input_files")).read_text())
    assert words == ["--", "C:/Program Files/prog.exe", *standins.AWKWARD[:6]]


@pytest.mark.wine
def test_dlls_are_followed_and_the_mpis_own_stays():
    shutil.copytree(standins.built() / "programs", "build")
    shutil.copy(wine.layer() / "opt/windows/python/Library/bin/msmpi.dll", "build")
    assert "cannot find deep.dll, which helper.dll needs" in write("build/prog").stderr
    assert "cannot find" not in write("--dll-path", "build/lib", "build/prog").stderr
    inputs = setting("transfer_input_files").split(", ")[1:]
    assert inputs == ["build/prog.exe", "build/helper.dll", "build/lib/Deep.DLL"]


@pytest.mark.unix
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["elf"], "is for Unix"),
        (["-i", "in", "-i", "IN", "hostname"], "Windows takes them for one name"),
        (["-i", "aux.dat", "hostname"], "Windows allows no file of that name"),
        (["--dll-path", "absent", "hostname"], "there is no such folder"),
    ],
)
def test_what_windows_cannot_take_is_refused(words, message):
    for name in ("elf", "in", "IN", "aux.dat"):
        Path(name).write_bytes(b"\x7fELF")
    done = write(*words)
    assert (done.returncode, message in done.stderr) == (125, True), done.stderr
    assert not Path("job.sub").exists()
