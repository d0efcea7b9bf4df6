import os
import subprocess
import sys

import pytest

INIT = ("init", "--scheduler", "submit.example.org", "--stdout")
CONTAINED_BUG = """
import logging
from condor_dedicated.cli.main import app, main

@app.command()
def faulty():
    try:
        raise ValueError("from an ad: \\x1b[2J")
    except ValueError:
        logging.getLogger("condor_dedicated.diagnosis").debug("a rule crashed", exc_info=True)

main()
"""


def python(*arguments, **env):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True, check=True)


@pytest.mark.unix
def test_each_tool_s_command_line_goes_to_stderr(tmp_path):
    (tmp_path / "condor_status").write_text("#!/bin/sh\necho 'submit.example.org\tsubmit.example.org'\n")
    (tmp_path / "condor_status").chmod(0o755)
    quiet, verbose = (
        python("-m", "condor_dedicated", *flags, *INIT, "--pool", "a b", PATH=str(tmp_path))
        for flags in ([], ["--verbose"])
    )
    assert verbose.stdout == quiet.stdout
    assert verbose.stderr == "+ condor_status -pool 'a b' -schedd -af:t Name Machine\n" + quiet.stderr


def test_a_contained_bug_shows_its_traceback_as_plain_text():
    assert python("-c", CONTAINED_BUG, "faulty").stderr == ""
    logged = python("-c", CONTAINED_BUG, "--verbose", "faulty").stderr
    assert logged.startswith("+ a rule crashed\nTraceback")
    assert logged.endswith("ValueError: from an ad: \\x1b[2J\n")
