"""Real installations, run away from the checkout: the oldest of everything, and the newest."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from condor_dedicated import __version__

pytestmark = [pytest.mark.network, pytest.mark.xdist_group("packaging")]

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDERS = ("condor_dedicated", "config_templates", "wrappers")
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def attempt(*command, cwd=None, **env):
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command, cwd=cwd, env={**kept, **env}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def run(*command, cwd=None):
    done = attempt(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working files, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in FOLDERS:
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore", ".gitattributes"):
        shutil.copy(CHECKOUT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@lab.test", "-c", "commit.gpgsign=false")
    for step in ("init", "add .", "commit --no-verify -m Test"):
        run(*git, *step.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def python39(folder):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in filter(None, [shutil.which("python3.9"), *pyenv.glob("versions/3.9*/bin/python")]):
        if attempt(python, "--version").stdout.startswith("Python 3.9."):  # pyenv's shim may refuse to run
            return python
    if not shutil.which("micromamba"):
        pytest.skip("there is no Python 3.9, nor micromamba to install one")
    run("micromamba", "create", "--yes", "--prefix", folder, "--channel", "conda-forge", "python=3.9")
    return folder / "bin/python"


def floors(wheel):
    """Each dependency, held to the oldest release series that the wheel allows."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(f"condor_dedicated-{__version__}.dist-info/METADATA").decode()
    found = re.findall(r"^Requires-Dist: ([\w-]+)>=([\d.]+)(.*)$", metadata, re.MULTILINE)
    return [f"{name}=={version}.*{marker}" for name, version, marker in found if "extra ==" not in marker]


@pytest.fixture(scope="module", params=["oldest from a wheel", "newest from git"])
def installed(request, repository, tmp_path_factory):
    """Runs a program of a new virtual environment."""
    folder = tmp_path_factory.mktemp("installed")
    if request.param == "newest from git":
        python, wanted = sys.executable, [f"git+{repository.as_uri()}"]
    else:
        wheel = request.getfixturevalue("wheel")
        python, wanted = python39(folder / "python"), [wheel, *floors(wheel)]
        assert any(pin.startswith("typer==") for pin in wanted[1:])
    programs = folder / "venv/bin"
    run(python, "-m", "venv", programs.parent)  # with its own pip, as the newest refuses Python 3.9
    run(programs / "python", *PIP[1:], "install", *wanted)

    def program(*arguments, name="condor-dedicated", **env):
        return attempt(programs / name, *arguments, cwd=folder, **env)

    return program


def test_the_wheel_holds_every_file_inside_the_package(wheel, repository):
    files = {path.relative_to(repository) for name in FOLDERS for path in (repository / name).rglob("*")}
    expected = {
        str(path if path.parts[0] == "condor_dedicated" else "condor_dedicated" / path)
        for path in files
        if (repository / path).is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert {name.split("/")[1] for name in expected} >= {"config_templates", "wrappers"}


def test_version(installed):
    expected = (0, f"condor-dedicated {__version__}\n")
    for done in (installed("--version"), installed("-m", "condor_dedicated", "--version", name="python")):
        assert (done.returncode, done.stdout) == expected


def test_every_module_imports(installed):
    code = (
        "import condor_dedicated as package, importlib, pkgutil\n"
        "for module in pkgutil.walk_packages(package.__path__, 'condor_dedicated.'):\n"
        "    if not module.name.endswith('__main__'): importlib.import_module(module.name)\n"
        "print(package.__file__)"
    )
    done = installed("-c", code, name="python")
    assert "site-packages" in done.stdout, done.stderr


def test_every_command_has_help(installed):
    commands = re.findall(r"^  ([a-z]+)  ", installed("--help").stdout.split("Commands:")[1], re.MULTILINE)
    assert {"init", "doctor"} <= set(commands)
    for command in commands:
        done = installed(command, "--help")
        assert done.stdout.startswith(f"Usage: condor-dedicated {command}"), done.stderr


def test_help_imports_nothing_slow(installed):
    imported = set(re.findall(r"\| +(\w+)$", installed("--help", PYTHONPROFILEIMPORTTIME="1").stderr, re.M))
    assert "typer" in imported
    assert not imported & {"htcondor2", "classad2", "pefile"}


def test_the_demo(installed):
    text, document = installed("doctor", "--demo"), installed("doctor", "--demo", "--format", "json")
    assert (text.returncode, document.returncode) == (2, 2), text.stderr
    cause = json.loads(document.stdout)["jobs"][0]["cause"]
    assert cause in text.stdout


def test_the_bindings_evaluate(installed):
    code = (
        "from condor_dedicated.classads.ad import Ad\n"
        "from condor_dedicated.classads.engine import Question\n"
        "from condor_dedicated.condor.bindings import BindingsEngine\n"
        "my, target = Ad({'a': '1', 'c': '+'}), Ad({'b': '2'})\n"
        "questions = [Question(text, my, target) for text in ('MY.a + b', 'c', 'd')]\n"
        "print(*BindingsEngine().evaluate(questions, 0))"
    )
    pytest.importorskip("classad2", reason="HTCondor has no bindings for this platform")
    done = installed("-c", code, name="python")
    assert (done.stdout, done.stderr) == ("3 Special.ERROR Special.UNDEFINED\n", "")


def test_the_templates_are_found(installed):
    done = installed("init", "--stdout", "--role", "execute", "--scheduler", "submit.lab.test")
    assert '"DedicatedScheduler@submit.lab.test"' in done.stdout, done.stderr


@pytest.mark.parametrize(
    "arguments", ["--no-such-flag", "no-such-command", "doctor --format nonsense", "init --scheduler"]
)
def test_a_usage_error_exits_3(installed, arguments):
    done = installed(*arguments.split())
    assert (done.returncode, done.stdout) == (3, "")
    assert "Error: " in done.stderr


def test_completion_works_in_bash(installed):
    session = """
        PATH=$(dirname "$0"):$PATH
        script=$(condor-dedicated --show-completion) && eval "$script"
        complete=$(complete -p condor-dedicated | sed 's/.*-F //; s/ .*//')
        tab() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $complete "$1"; echo "${COMPREPLY[@]}"; }
        tab condor-dedicated doc
        tab condor-dedicated init --sche
    """
    code = "import subprocess, sys; subprocess.run(['bash', '-c', sys.argv[1], sys.executable])"
    done = installed("-c", code, session, name="python")
    assert done.stdout.split() == ["doctor", "--scheduler"], done.stderr
