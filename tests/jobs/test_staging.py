"""JobSpec's checks, and which files go to the nodes."""

from dataclasses import fields
from pathlib import Path

import pytest

from condor_dedicated.cli.job_options import OPTIONS
from condor_dedicated.jobs.spec import InvalidOption, JobSpec
from condor_dedicated.jobs.staging import stage
from condor_dedicated.programs import files
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import Platform


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    for name in ("sub/prog", "in.dat", "win.exe", "sub/Own.DLL", "sub/msmpi.dll", "condor_mpirun.txt"):
        Path(name).write_bytes(b"MZ")
    Path("elf").write_bytes(b"\x7fELF")


def staged(*command, platform=Platform.UNIX, **options):
    messages = []
    return stage(JobSpec(1, command, platform=platform, **options), messages.append), messages


def test_every_shared_flag_sets_a_field():
    assert set(OPTIONS) <= {field.name for field in fields(JobSpec)}


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"memory": "0"}, "--memory"),
        ({"disk": "2 bits"}, "--disk"),
        ({"mpi": "a b"}, "--mpi"),
        ({"ports": "1023-2000"}, "--ports"),
        ({"max_wait": 0}, "--max-wait"),
        ({"max_wait": 1, "detach": True}, None),
        ({"dll_path": ("sub",), "platform": Platform.UNIX}, None),
        ({"cpus": 2, "threads_per_rank": 3}, None),
    ],
)
def test_an_unusable_spec_cannot_be_made(options, flag):
    with pytest.raises(InvalidOption) as raised:
        JobSpec(1, **options)
    assert raised.value.flag == flag


@pytest.mark.parametrize(
    ("program", "options", "there", "inputs"),
    [
        ("sub/prog", {}, "./prog", ("sub/prog",)),
        ("hostname", {}, "hostname", ()),
        ("/opt/no/such", {}, "/opt/no/such", ()),
        ("in.dat", {"transfer": False}, "in.dat", ()),
        ("in.dat", {"inputs": ("./in.dat", "sub/", "s3://b/c")}, "./in.dat", ("in.dat", "sub", "s3://b/c")),
        ("win", {"platform": Platform.WINDOWS}, "./win.exe", ("win.exe",)),
        ("C:/no/such.exe", {"platform": Platform.WINDOWS}, "C:/no/such.exe", ()),
    ],
)
def test_a_program_is_sent_if_it_is_here(program, options, there, inputs):
    spec, _ = staged(program, **options)
    assert (spec.command, spec.inputs) == ((there,), inputs)


def test_an_argument_that_names_a_file_left_here_is_pointed_out():
    _, (message,) = staged("hostname", "in.dat", "in.dat", "sub/prog", "-v", inputs=("sub",))
    assert "will not find in.dat" in message


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("", {}, "is empty"),
        ("./sub", {}, "is a folder"),
        ("hostname", {"inputs": (".",)}, "name the files"),
        ("hostname", {"inputs": ("condor_mpirun.txt",)}, "the launcher's"),
        ("elf", {"platform": Platform.WINDOWS}, "is for Unix"),
    ],
)
def test_what_cannot_be_sent_is_refused(program, options, message):
    with pytest.raises(Problem, match=message):
        staged(program, **options)


def test_a_windows_program_brings_its_own_dlls_only(monkeypatch):
    imports = {"win.exe": ("kernel32.dll", "msmpi.dll", "own.dll"), "Own.DLL": ("absent.dll",)}
    monkeypatch.setattr(files.needed_dlls, "__defaults__", (lambda path: imports[Path(path).name],))
    spec, messages = staged("win", platform=Platform.WINDOWS, dll_path=("sub",))
    assert spec.inputs == ("win.exe", "sub/Own.DLL")
    assert "cannot find absent.dll, which Own.DLL needs" in messages[-1]


def test_write_submits_nothing(schedd, command):
    assert command("run", "-N", "3", "--write", "job.sub", "hostname", stdin=b"typed")[0] == 0
    assert "machine_count = 3\n" in Path("job.sub").read_text()
    assert (Path("job.sub.files/condor_mpirun.stdin").read_bytes(), schedd.jobs) == (b"typed", [])
