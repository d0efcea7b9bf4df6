"""JobSpec's checks, and which files go to the nodes."""

import os
from pathlib import Path

import pytest

from condor_dedicated.cli.job_options import OPTIONS, job_spec
from condor_dedicated.jobs.model.spec import PART_WITH, Condition, InvalidOption, JobSpec
from condor_dedicated.jobs.submit.staging import stage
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
    return stage(JobSpec().updated(command=command, platform=platform, **options), messages.append), messages


def test_every_shared_flag_sets_a_field():
    assert set(OPTIONS) <= PART_WITH.keys()


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"memory": "0"}, "--memory"),
        ({"disk": "2 bits"}, "--disk"),
        ({"mpi": "a b"}, "--mpi"),
        ({"ports": "1023-2000"}, "--ports"),
        ({"max_wait": 0}, "--max-wait"),
        ({"dll_path": ("sub",), "platform": Platform.UNIX}, None),
        ({"cpus": 2, "threads_per_rank": 3}, None),
    ],
)
def test_an_unusable_spec_cannot_be_made(options, flag):
    with pytest.raises(InvalidOption) as raised:
        job_spec(**options)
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
    assert (spec.program.command, spec.files.inputs) == ((there,), inputs)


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
    assert spec.files.inputs == ("win.exe", "sub/Own.DLL")
    assert "cannot find absent.dll, which Own.DLL needs" in messages[-1]


def test_write_submits_nothing(schedd, command):
    assert command("run", "-N", "3", "--write", "job.sub", "hostname", stdin=b"typed")[0] == 0
    assert "machine_count = 3\n" in Path("job.sub").read_text()
    assert (Path("job.sub.files/condor_mpirun.stdin").read_bytes(), schedd.jobs) == (b"typed", [])


@pytest.mark.parametrize(
    "options",
    [
        {"time": "1h"},
        {"signal": "USR1@60"},
        {"signal": "USR1@60", "time": "1"},
        {"checkpoint": ("../state",)},
        {"checkpoint": (".",)},
        {"shared_fs": True, "inputs": ("a",)},
        {"shared_fs": True, "output_dir": "a"},
        {"activate": "a", "container": "b"},
        {"container": "b", "platform": Platform.WINDOWS},
        {"command": ("mpiexec", "-n", "1", "prog")},
    ],
    ids=str,
)
def test_options_of_the_launcher_are_checked_before_anything_is_queued(options):
    with pytest.raises(InvalidOption):
        job_spec(nodes=2, **{"platform": Platform.UNIX, **options})


def test_the_program_behind_mpiexec_is_sent():
    spec, _ = staged("mpiexec", "-n", "2", "sub/prog", "-n")
    assert (spec.program.command, spec.files.inputs) == (
        ("mpiexec", "-n", "2", "./prog", "-n"),
        ("sub/prog",),
    )


def test_a_batch_script_and_a_colon_get_a_warning_and_stay_as_they_are():
    Path("job.sh").write_bytes((Path(__file__).parents[1] / "data/programs/job.sh").read_bytes())
    assert "job.sh has #SBATCH lines" in staged("./job.sh")[1][0]
    assert "job.sh has #SBATCH lines" in staged("bash", "job.sh")[1][0]
    spec, messages = staged("./elf", ":", "hostname")
    assert (spec.program.command, "starts no second program" in messages[0]) == (
        ("./elf", ":", "hostname"),
        True,
    )


@pytest.mark.unix
class TestEnvironments:
    @pytest.fixture(autouse=True)
    def env(self, monkeypatch, tmp_path):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        for name in ("env/conda-meta", "env/bin/__pycache__"):
            Path(name).mkdir(parents=True)
        Path("env/bin/python3").touch(0o755)

    def test_one_is_packed_again_only_after_a_change(self):
        first, told = staged("python3", activate="env")
        Path("env/bin/__pycache__/a.pyc").touch()
        assert (len(told), staged("python3", activate="env/")) == (1, (first, []))
        Path("env/bin/new").touch()
        assert staged("python3", activate="env")[0].program.archive not in (None, first.program.archive)
        assert staged("python3", activate="env", transfer=False)[0].program.archive is None

    def test_its_program_is_not_sent_bare(self):
        spec, _ = staged("env/bin/python3")
        assert (spec.program.command, spec.files.inputs) == ((f"{spec.program.activate}/bin/python3",), ())
        assert Path(spec.program.archive).is_file()

    @pytest.mark.parametrize("program", ["python3", "./x.py"])
    def test_an_active_one_is_used(self, monkeypatch, tmp_path, program):
        Path("x.py").touch()
        monkeypatch.setenv("PATH", str(tmp_path / "env/bin"))
        spec, told = staged(program)
        assert (spec.program.activate, "had given --activate" in told[0]) == (f"{tmp_path}/env", True)
        assert "give --activate" in staged(program, transfer=False)[1][0]

    @pytest.mark.parametrize(
        ("script", "is_base", "used"), [("a", False, True), ("a", True, False), ("python", True, True)]
    )
    def test_a_shell_gets_the_active_one_but_condas_base_only_for_python(
        self, monkeypatch, script, is_base, used
    ):
        monkeypatch.setenv("CONDA_PREFIX", os.path.abspath("env"))
        if is_base:
            os.mkdir("env/condabin")
        assert bool(staged("sh", "-c", script)[0].program.activate) == used

    def test_one_that_a_script_activates_is_used(self):
        assert staged("sh", "-c", ". env/bin/activate; python3")[0].program.activate == os.path.abspath("env")

    @pytest.mark.parametrize(
        ("path", "complaint"), [("sub", "neither a conda"), ("none", "cannot find none")]
    )
    def test_what_is_none_is_refused(self, path, complaint):
        with pytest.raises(Problem, match=complaint):
            staged("python3", activate=path)


def test_a_stored_spec_is_read_as_it_was_written():
    spec = job_spec(
        ["A=é"], command=["p", "\udc80"], time="1-0", memory="1.5G", checkpoint=["s"], platform=Platform.UNIX
    )
    spec = spec.updated(numbers=(1, 5), conditions=(Condition("afterok", 3),), ads={"3": {"clusterid": "3"}})
    assert JobSpec.from_json(spec.to_json()) == spec
    with pytest.raises(ValueError, match="a later release"):
        JobSpec.from_json(spec.to_json().replace('"format": 1', '"format": 2'))
