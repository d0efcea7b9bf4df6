"""What --send-python takes, and what it refuses. tests/packaging runs such a job."""

import shutil
import zipfile
from pathlib import Path

import pytest

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.programs.notes import PROGRAM, notes_on
from tests.support.corpus import program

PYTHON = "condor-dedicated/condor_mpirun.python"
SENT = Path("job.sub.files/condor_mpirun.python")


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (f"{PYTHON}/python.exe", f"{PYTHON}/DLLs/a.pyd", "condor-dedicated/lib/other.py"):
        Path("unpacked", name).parent.mkdir(parents=True, exist_ok=True)
        Path("unpacked", name).write_bytes(b"MZ")
    shutil.make_archive("package", "zip", "unpacked")


def write(package, platform="windows"):
    words = ["--platform", platform, "--send-python", package, "--write=job.sub", "C:/prog.exe"]
    return program("run", "-N1", "--no-stdin", *words)


@pytest.mark.parametrize(
    "given", ["package.zip", "unpacked", "unpacked/condor-dedicated/", f"unpacked/{PYTHON}", str(SENT)]
)
def test_only_the_python_is_sent_from_the_zip_or_any_of_its_folders(given):
    for one in ("package.zip", given):
        done = write(one)
        assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in SENT.rglob("*")) == ["DLLs", "a.pyd", "python.exe"]
    assert f", {SENT.as_posix()}\n" in Path("job.sub").read_text()


@pytest.mark.parametrize("given", ["embed.zip", "embed"])
def test_an_embeddable_package_is_sent_whole(given):
    names = ["_socket.pyd", "python.exe", "python313._pth"]
    with zipfile.ZipFile("embed.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "")
        archive.extractall("embed")
    assert (write(given).returncode, sorted(path.name for path in SENT.iterdir())) == (0, names)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("absent.zip", "No such file"),
        ("short.zip", "File is not a zip file"),
        ("other.zip", "it has no condor_mpirun.python"),
        ("unpacked/condor-dedicated/lib", "it has no condor_mpirun.python"),
    ],
)
def test_anything_else_is_refused(given, why):
    Path("short.zip").write_bytes(Path("package.zip").read_bytes()[:200])
    shutil.make_archive("other", "zip", f"unpacked/{PYTHON}")
    done = write(given)
    assert done.returncode == 125
    assert f"cannot take Python from {given}: {why}" in " ".join(done.stderr.split())
    assert not Path("job.sub").exists()


def test_it_is_for_windows_nodes():
    done = write("package.zip", "unix")
    assert (done.returncode, "--send-python needs --platform windows" in done.stderr) == (3, True)


def test_doctor_does_not_take_that_python_for_the_jobs_program(tmp_path):
    Path("job.cmd").write_text("@call condor_mpirun.cmd prog.exe\n")
    Path("prog.exe").write_bytes(b"MZ")
    job = {"Iwd": str(tmp_path), "Cmd": "job.cmd", "TransferInput": f"prog.exe, unpacked/{PYTHON}"}
    (notes,) = notes_on([Ad({name: quote(text) for name, text in job.items()})], 60)
    assert notes[PROGRAM] == '"prog.exe"'
