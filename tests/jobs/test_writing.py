"""What run writes and refuses, with no HTCondor at hand."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.jobs.submit.quoting import environment, file_name
from condor_dedicated.util.errors import Problem


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    for name in ("prog", "sub/prog", "a,b", "in.dat"):
        Path(name).write_text("x")


def write(*words, stdin=b""):
    command = [sys.executable, "-m", "condor_dedicated", "run", "--platform=unix", "--write=job.sub", *words]
    done = subprocess.run(command, input=stdin, capture_output=True)
    return done.returncode, done.stderr.decode()


def launcher_arguments(file):
    """But for the umask, which is that of whoever runs the tests."""
    return [word for word in json.loads(Path(file).read_text()) if not word.startswith("--umask=")]


def test_the_options_reach_the_submit_file_and_the_launcher():
    options = "-N 4 -c 4 --memory 1.5g --disk 20 --gpus 2 --retries 3 --threads-per-rank 2 --one-per-host"
    more = "--mpi MPICH --ports 5000-5000 --mpiexec-option=-v --requirements HasIB -i in.dat"
    assert write(*options.split(), *more.split(), "./prog", "-c", "$(X)", stdin=b"\0")[0] == 0
    lines = dict(re.findall(r"^(\S+) = (.*)", Path("job.sub").read_text(), re.MULTILINE))
    amounts = [lines[name] for name in ("machine_count", "request_memory", "request_cpus", "request_gpus")]
    assert (amounts, lines["request_disk"].startswith("max({20480, ")) == (["4", "1536MB", "4", "2"], True)
    assert lines["requirements"].startswith("(HasIB) && (")
    assert lines["on_exit_remove"].endswith("NumJobStarts > 3)")
    arguments, *inputs = lines["transfer_input_files"].split(", ")
    assert inputs == ["prog", "in.dat"]
    assert launcher_arguments(arguments) == shlex.split(
        "--mpi=mpich --ports=5000-5000 --threads-per-rank=2 --retries=3 --mpiexec-option=-v -- ./prog -c $(X)"
    )
    assert Path(lines["input"]).read_bytes() == b"\0"
    assert Path(lines["executable"]).is_file()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["./missing"], 125, "no such file"),
        (["-i", "a,b", "prog"], 125, "comma"),
        (["-i", "sub/prog", "prog"], 125, "each would be ./prog"),
        (["-e", "PATH=1\nqueue", "prog"], 125, "line break"),
        (["-e", "PATH=$$(Name)", "prog"], 125, "HTCondor would expand"),
        (["-e", "A B=1", "prog"], 125, "name of an environment variable"),
        (["--submit-line", "Log = x", "prog"], 125, "run sets Log itself"),
        (["--submit-line", "queue 5", "prog"], 125, "NAME = VALUE"),
        (["--memory", "lots", "prog"], 3, "not a size"),
        (["--threads-per-rank", "2", "prog"], 3, "needs -c 2"),
    ],
)
def test_what_cannot_be_written_is_refused(words, status, message):
    got, said = write("-N", "2", *words)
    assert (got, message in said) == (status, True), said
    assert not list(Path().glob("job.sub*"))


PIECES = st.lists(st.sampled_from([*"$()'\" \\,\nx", "ENV", "DOLLAR", "$("]), max_size=8).map("".join)


@given(PIECES)
def test_text_is_refused_or_has_no_macro_but_the_escape(text):
    for written in (lambda: file_name(text), lambda: environment({"A": text})):
        try:
            line = written()
        except Problem:
            continue
        assert not re.search(r"\n|\$\w*\(|\\$", line.replace("$(DOLLAR)", "S"))
        plain = line.replace("$(DOLLAR)", "$")
        assert text in (plain, plain[4:-2].replace('""', '"').replace("''", "'"))


def test_verbose_reaches_the_launcher():
    words = ["--verbose", "run", "-N1", "--platform=unix", "--no-stdin", "--write=job.sub", "prog"]
    subprocess.run([sys.executable, "-m", "condor_dedicated", *words], check=True)
    assert launcher_arguments("job.sub.files/condor_mpirun.json") == ["--verbose", "--", "./prog"]
