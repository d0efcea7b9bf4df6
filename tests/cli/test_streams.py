"""A full or closed stdout gives a message, and a status that means nothing else."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.unix
PROGRAM = [sys.executable, "-m", "condor_dedicated"]
COMMANDS = [
    "--version",
    "doctor --help",
    "doctor --demo",
    "doctor --demo --format nagios",
    "status --demo --format json",
    "explain",
    "explain nonsense --format json",
    "wrappers .",
    "init --scheduler submit.example.org --stdout",
    "init --scheduler submit.example.org --output f --detailed-exitcodes",
    "selftest --format json",
    "run --help",
    "alloc --help",
]


def ending(command, way, folder, **variables):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            ["sh", "-c", f'exec "$@" {way}', "sh", *PROGRAM, *command.split()],
            cwd=folder,
            stdout=pipe,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PATH": "/bin", "CONDOR_CONFIG": "ONLY_ENV", **variables},
        )
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("way", "why"), [(">/dev/full", "No space left on device"), (">&-", "it is closed"), ("", "Broken pipe")]
)
@pytest.mark.parametrize("command", COMMANDS)
def test_lost_output(tmp_path, command, way, why):
    status, said = ending(command, way, tmp_path)
    assert said.endswith(f"condor-dedicated: cannot write to standard output: {why}\n")
    assert "Traceback" not in said
    assert status == {"run": 125, "alloc": 125, "selftest": 3 if way else 141}.get(command.split()[0], 3)


def test_without_a_buffer(tmp_path):
    assert ending("doctor --demo", ">/dev/full", tmp_path, PYTHONUNBUFFERED="1")[0] == 3


def test_a_command_that_prints_nothing_needs_no_stdout(tmp_path):
    assert ending("doctor --demo -o report", ">&-", tmp_path) == (2, "")
    assert "cannot start" in (tmp_path / "report").read_text()


def test_without_stderr_no_message_gets_into_the_document(tmp_path):
    assert ending("explain nonsense --format json", ">out 2>&-", tmp_path) == (3, "")
    assert (tmp_path / "out").read_text().startswith("{")
    assert ending("doctor --demo", ">/dev/full 2>&1", tmp_path) == (3, "")
