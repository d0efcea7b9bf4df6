"""What is noted about a job's programs, from real Windows and Linux binaries."""

import json
import shutil
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_dedicated.classads.ad import quote
from condor_dedicated.programs import notes
from condor_dedicated.programs.files import imports, needed_dlls
from tests.support.snapshots import ad

pytestmark = [pytest.mark.wine, pytest.mark.xdist_group("windows")]

SSL, CRYPTO = "libssl-3-x64.dll", "libcrypto-3-x64.dll"


@pytest.fixture
def seen(tmp_path, binaries):
    """The notes on a job in a folder where prog.exe needs SSL and CRYPTO."""
    shutil.copy(binaries / "openssl.exe", tmp_path / "prog.exe")
    shutil.copy("/bin/true", tmp_path / "wrf.exe")
    (tmp_path / "dlls").mkdir()
    for name in (SSL, CRYPTO):
        shutil.copy(binaries / name, tmp_path / "dlls" / name.upper())
    for name in ("condor_mpirun.cmd", "own.bat"):
        (tmp_path / name).write_text("@echo off\r\n")
    (tmp_path / "mp2script").write_text("#!/bin/sh\n")
    (tmp_path / "words.json").write_text(json.dumps(["--ports", "1-2", "--", "wrf.exe", "prog.exe"]))

    def seen(executable, inputs="", local=True, more=(), **texts):
        texts.update(Cmd=executable, Iwd=str(tmp_path), TransferInput=inputs)
        job = ad(more, **{name: quote(text) for name, text in texts.items()})
        return ad(notes.notes_on([job], 120, local)[0])

    return seen


def absent(noted):
    return sorted(filter(None, noted.string(notes.ABSENT_DLLS).split("/")))


@pytest.mark.parametrize(
    ("name", "kind"),
    [("prog.exe", "pe"), ("wrf.exe", "elf"), ("mp2script", "script"), ("own.bat", "batch"), ("dlls", None)],
)
def test_the_kind_goes_by_content(seen, name, kind):
    assert seen(name).string(notes.EXECUTABLE_KIND) == kind


def test_dlls_count_as_transferred_by_name_folder_or_url(seen):
    assert absent(seen("prog.exe")) == [f"{CRYPTO}<prog.exe", f"{SSL}<prog.exe"]
    assert absent(seen("prog.exe", f"dlls/{SSL.upper()}")) == [f"{CRYPTO}<prog.exe"]
    assert absent(seen("prog.exe", "dlls/")) == []
    assert absent(seen("prog.exe", f"dlls/{SSL.upper()} , osdf:///lab/{CRYPTO}?v=1")) == []


def test_imports_are_followed_through_transferred_dlls(seen, binaries):
    noted = seen(str(binaries.parents[1] / "DLLs/_sqlite3.pyd"), str(binaries.parents[1] / "python312.dll"))
    assert absent(noted) == ["sqlite3.dll<_sqlite3.pyd", "zlib.dll<python312.dll"]


def test_nothing_of_windows_is_taken_for_missing(binaries):
    folders = (binaries, binaries.parents[1], binaries.parents[1] / "DLLs")
    files = [
        path for folder in folders for path in folder.iterdir() if path.suffix in (".exe", ".dll", ".pyd")
    ]
    whole = [path for path in files if path.name != "_tkinter.pyd"]  # conda writes its prefix into that one
    needed = {name for path in whole for name in needed_dlls(str(path), lambda name: None)}
    assert needed and needed <= {path.name.lower() for path in files}


def test_the_mpi_is_recognised_and_is_not_missing(seen, tmp_path):
    content = (tmp_path / "prog.exe").read_bytes()
    (tmp_path / "mpi.exe").write_bytes(content.replace(SSL.encode(), b"msmpi.dll".ljust(len(SSL), b"\0")))
    noted = seen("mpi.exe")
    assert (noted.string(notes.MPI), absent(noted)) == ("msmpi", [f"{CRYPTO}<mpi.exe"])


@pytest.mark.parametrize(
    ("launcher", "arguments", "program"),
    [
        ("mp2script", dict(Args="./prog.exe wrf.exe"), "prog.exe"),
        ("condor_mpirun.cmd", dict(Arguments="--setup 'my prog.exe' --mpi=msmpi 'WRF.exe' a"), "wrf.exe"),
        ("condor_mpirun.cmd", dict(Args="--arguments-file words.json"), "wrf.exe"),
        ("condor_mpirun.cmd", dict(Args="python prog.exe"), None),
        ("condor_mpirun.cmd", dict(Args="--probe"), None),
        ("own.bat", {}, None),
    ],
)
def test_the_program_that_a_launcher_starts(seen, launcher, arguments, program):
    assert seen(launcher, "prog.exe,wrf.exe,words.json", **arguments).string(notes.PROGRAM) == program


def test_a_job_that_may_set_its_own_path(seen):
    assert seen("own.bat", "prog.exe").boolean(notes.OWN_PATH)
    assert seen("prog.exe", Environment=r"A=1 Path=C:\ssl").boolean(notes.OWN_PATH)
    assert notes.OWN_PATH not in seen("condor_mpirun.cmd", "prog.exe", Environment="PYTHONPATH=.")


def test_what_cannot_be_seen_is_not_noted(seen, tmp_path):
    assert not seen("prog.exe", more={"TransferExecutable": "false"})
    assert not seen("prog.$$(OpSys)")
    assert notes.ABSENT_DLLS not in seen("prog.exe", "dlls.$$(Arch)/")
    size = -(-(tmp_path / "prog.exe").stat().st_size // 1024)
    assert seen("prog.exe", local=False, more={"ExecutableSize_RAW": size})
    assert not seen("prog.exe", local=False, more={"ExecutableSize_RAW": size + 1})


def test_a_file_that_never_answers_holds_nothing_up(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(notes, "kind_of", lambda path: released.wait() and None)
    assert notes.notes_on([ad(Cmd='"/nfs/prog"')], 0.1) == []
    released.set()


@settings(max_examples=60)
@given(st.integers(0, 4000), st.dictionaries(st.integers(2, 700), st.integers(0, 255), max_size=20))
def test_a_damaged_program_is_no_crash(binaries, tmp_path_factory, cut, changes):
    content = bytearray((binaries / "tclsh.exe").read_bytes())
    for at, value in changes.items():
        content[at] = value
    path = tmp_path_factory.getbasetemp() / "damaged.exe"
    path.write_bytes(content[:cut] if cut % 2 else content)
    assert all(name == name.lower() for name in imports(str(path)) or ())
