"""The fixtures of the quick tests of run, batch, sweep and selftest."""

import io
import os
import sys
import tempfile

import pytest

from condor_dedicated.cli.main import app
from condor_dedicated.jobs.submit.credentials import split_variables
from tests.support.fake_schedd import FakeSchedd


@pytest.fixture(autouse=True)
def plain_login(monkeypatch):
    """The credentials and the active environment of whoever runs the tests would be told of."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", *split_variables(os.environ)[1]):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def schedd(tmp_path, monkeypatch):
    """A fake schedd, and an empty folder that is both the current and the temporary one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return FakeSchedd(monkeypatch)


@pytest.fixture
def command(capsysbinary, monkeypatch):
    """Runs condor-dedicated in this process, and returns its exit status, stdout and stderr."""

    def command(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            app(list(words), prog_name="condor-dedicated", windows_expand_args=False)
        return exit.value.code, *(text.decode() for text in capsysbinary.readouterr())

    return command
