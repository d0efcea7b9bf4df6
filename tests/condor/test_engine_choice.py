"""Finding an engine, each time in a new process, as the bindings are imported only once."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question
from condor_dedicated.condor.status_engine import StatusEngine
from condor_dedicated.condor.tools import ToolError, ToolOutput, Tools
from tests.lab.pool import Pool

NO_BINDINGS = "import sys; sys.modules['classad2'] = None\n"
FIND = """\
import os, subprocess, sys
from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
engine = find_engine(Tools(timeout=120))
"""
ASK = "print(engine.evaluate([Question('MY.a + b', Ad({'a': '1'}), Ad({'b': '2'}))], 0))\n"


def python(code, **env):
    kept = {name: value for name, value in os.environ.items() if name != "CONDOR_CONFIG"}
    done = subprocess.run([sys.executable, "-c", code], env={**kept, **env}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.fixture
def broken_config(tmp_path):
    path = tmp_path / "condor_config"
    path.write_text("this is not configuration\n")
    return str(path)


def test_none_without_bindings_or_tools():
    path = os.pathsep.join(p for p in os.get_exec_path() if not shutil.which("condor_status", path=p))
    assert python(NO_BINDINGS + FIND + "print(engine)", PATH=path) == ["None"]


@pytest.mark.parametrize("configured", [True, False])
def test_the_bindings_ignore_the_configuration_and_leave_no_trace(bindings, broken_config, configured):
    show = "import os; print(os.environ.get('CONDOR_CONFIG'), flush=True)"
    code = f"{FIND}{ASK}{show}\nsubprocess.run([sys.executable, '-c', {show!r}])"
    env = {"CONDOR_CONFIG": broken_config} if configured else {}
    assert python(code, **env) == ["[3]", *[str(env.get("CONDOR_CONFIG"))] * 2]


def test_tools_started_during_the_import_see_the_users_configuration(bindings, broken_config):
    watch = (
        "import os, sys; seen = set()\n"
        "sys.addaudithook(lambda event, _: event == 'import' and seen.add(os.environ['CONDOR_CONFIG']))\n"
    )
    assert python(watch + FIND + ASK + "print(*seen)", CONDOR_CONFIG=broken_config) == ["[3]", broken_config]


@pytest.mark.pool
def test_the_bindings_are_preferred_and_imported_on_first_use(bindings, tools_folder):
    imported = "print('htcondor2' in sys.modules)\n"
    assert python(FIND + imported + ASK + imported, PATH=str(tools_folder)) == ["False", "[3]", "True"]


@pytest.mark.pool
def test_the_tools_stand_in_whatever_the_configuration(tools_folder, broken_config, tmp_path):
    temporary = tmp_path / "a temporary folder"
    temporary.mkdir()
    env = {"PATH": str(tools_folder), "TMPDIR": str(temporary)}
    assert python(NO_BINDINGS + FIND + ASK, **env) == ["[3]"]
    assert python(NO_BINDINGS + FIND + ASK, **env, CONDOR_CONFIG=broken_config) == ["[3]"]
    assert not list(temporary.iterdir())


@pytest.mark.pool
def test_a_users_own_broken_configuration_does_not_end_the_process():
    script = f"{FIND}try:\n    {ASK}except Exception as error:\n    print(error)\n"
    run = "PYTHONPATH=/opt/checkout:/opt/dependencies python3 /tmp/ask.py"
    with Pool(nodes=0) as pool:
        pool.submit.write("/tmp/ask.py", script)
        assert (
            pool.submit.run(f"mkdir .condor; echo 'A = 1' > .condor/user_config; {run}", "alice") == "[3]\n"
        )
        said = pool.submit.run(f"echo 'not configuration' > .condor/user_config; {run}", "alice")
    assert "/home/alice/.condor/user_config" in said


def test_a_tool_that_stops_early_is_not_taken_for_an_answer():
    class Silent(Tools):
        def attempt(self, tool, *arguments, env=None):
            return ToolOutput(0, "", "")

    with pytest.raises(ToolError, match="evaluated 0 of 1"):
        StatusEngine(Silent()).evaluate([Question("1", Ad(), Ad())], 0)


def test_no_place_for_a_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(ToolError, match="needs a temporary file"):
        StatusEngine(Tools()).parses(["a"])
