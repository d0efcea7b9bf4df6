"""Lists what scripts can depend on, one fact a line.

`python tests/contracts/surface.py CHECKOUT`, with a release's Python, prints that release's list.
"""

import dataclasses
import enum
import inspect
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import typer
from typer.testing import CliRunner

import condor_dedicated
from condor_dedicated import api
from condor_dedicated.cli.main import app

CORPUS = Path(__file__).parents[1] / "data" / "corpus"
CASES = ("behind-a-bigger-job", "held", "no-startd", "overridden", "unquoted/SchedLog")
MPIS = re.compile(r"\b(?:openmpi|mpich2?|lam|msmpi)\b")
LITERAL = re.compile(r"Literal\[.*?\]")
INIT = ("init", "--scheduler", "submit.example.org")


def printed(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def choices(parameter, context):
    """From the help, as Typer's releases keep them in different places."""
    usage, text = parameter.get_help_record(context) or ("", "")
    listed = re.search(r"[a-z-]+(?:\|[a-z-]+)+", usage)
    return MPIS.findall(text) if "--mpi" in parameter.opts else listed[0].split("|") if listed else []


def commands():
    program = typer.main.get_command(app)
    for name, command in {"(global)": program, **program.commands}.items():
        yield f"command {name}"
        for it in command.params:
            repeats = it.multiple or it.nargs == -1
            if it.param_type_name == "argument":
                flags = [f"argument {[p for p in command.params if not p.opts[0].startswith('-')].index(it)}"]
            else:
                flags = [*it.opts, *it.secondary_opts]
            for flag in flags:
                facts = ["is a switch" if getattr(it, "is_flag", False) else "takes a value"]
                facts += ["repeats"] * repeats + ["is optional"] * (not it.required)
                facts += [f"takes {choice}" for choice in choices(it, typer.Context(command))]
                facts += [f"reads {it.envvar}"] if it.envvar else []
                yield from (f"command {name} {flag} {fact}" for fact in facts)


def launcher(folder):
    def launch(*words):
        command = [folder / "unix" / "condor_mpirun", *words]
        return subprocess.run(command, capture_output=True, text=True)

    for platform in ("unix", "windows"):
        printed("wrappers", folder / platform, "--platform", platform)
        yield from (f"launcher file {platform} {path.name}" for path in (folder / platform).iterdir())
    usage = launch("--help").stdout
    for flag, value in re.findall(r"^  (--[\w-]+) (\S*)", usage, re.MULTILINE):
        yield f"launcher {flag} {'takes a value' if value else 'is a switch'}"
    names = MPIS.findall(re.search("--mpi .*", usage)[0])
    yield from (f"launcher --mpi takes {name}" for name in names)
    yield from (f"launcher exits {code}" for code in re.findall(r"\b12\d\b", usage))
    yield f"launcher exits {launch('--no-such-option').returncode} on a wrong option"
    for path in folder.glob("*/condor_mpirun*"):
        if b"CONDOR_MPIRUN_PYTHON" in path.read_bytes():
            yield f"launcher {path.name} reads CONDOR_MPIRUN_PYTHON"


def launcher_variables(checkout, folder):
    """Most of them show only inside a job, so this asks the launcher's parser."""
    (folder / "words").write_text('["true"]')
    values = dict.fromkeys(("PREFIX", "SETUP", "NETWORK", "MPIEXEC_OPTION", "PROBE", "TIMEOUT"), "1")
    values |= {"RANKS_PER_NODE": "7", "THREADS_PER_RANK": "7", "MPI": "lam", "PORTS": "5000-5001"}
    for name, value in {**values, "ARGUMENTS_FILE": str(folder / "words")}.items():
        words = [] if name in ("PROBE", "ARGUMENTS_FILE") else ["false"]
        variable = {f"CONDOR_MPIRUN_{name}": value}
        code = "from condor_dedicated.launcher.node.options import parse as p\n"
        code += f"assert p({words}, {variable}) != p(['false'], {{}})"
        if subprocess.run([sys.executable, "-c", code], cwd=checkout).returncode == 0:
            yield f"launcher reads CONDOR_MPIRUN_{name}"


def described(node, root, path):
    if "$ref" in node:
        yield from described(root["$defs"][node["$ref"].rpartition("/")[2]], root, path)
    kinds = node.get("type", [])
    yield from (f"{path} may be {kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds))
    values = [*node.get("enum", ()), *([node["const"]] if "const" in node else [])]
    yield from (f"{path} may be {json.dumps(value)}" for value in values)
    yield from (f"{path}.{name} is always there" for name in node.get("required", ()))
    inner = [(f".{name}", it) for name, it in node.get("properties", {}).items()]
    inner += [("", it) for key in ("anyOf", "oneOf", "allOf") for it in node.get(key, ())]
    inner += [("[]", node.get("items")), (".*", node.get("additionalProperties"))]
    for step, it in inner:
        yield from described(it, root, path + step) if isinstance(it, dict) else ()


def schemas(checkout):
    for path in (checkout / "docs" / "schemas").glob("*.json"):
        root = json.loads(path.read_text(encoding="utf-8"))
        yield from described(root, root, f"schema {path.stem} ")


def fields(value, path):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}"
            yield from fields(item, f"{path}.{name}")


def documents(folder):
    """A schema could keep a field that the program no longer prints."""
    runs = [(name, "--from", CORPUS / case) for name in ("doctor", "status") for case in CASES]
    runs += [("explain",), ("explain", "nonsense"), ("wrappers", folder / "json")]
    runs += [(*INIT, "--stdout", "--port-range", "50000-50100"), (*INIT, "--output", folder / "fragment")]
    for run in runs:
        yield from fields(json.loads(printed(*run, "--format", "json")), f"json {run[0]} ")
    yield from (
        f"finding {it['id']}" for it in json.loads(printed("explain", "--format", "json"))["findings"]
    )


def monitoring():
    for case in CASES:
        text = printed("doctor", "--from", CORPUS / case, "--format", "prometheus")
        for name, labels in re.findall(r"^(\w+)(\S*) ", text, re.MULTILINE):
            if re.search("(?:id|cause)=", labels):  # their values may change as diagnoses improve
                labels = re.sub('=".*?"', "", labels)
            yield f"prometheus {name}{labels}"
    data = printed("doctor", "--demo", "--format", "nagios").partition("|")[2]
    for place, label in enumerate(re.findall(r"(\w+)=", data), 1):
        yield f"nagios {label} is number {place}"


def python():
    for module in (condor_dedicated, api):
        yield from (f"import {module.__name__}.{name}" for name in module.__all__ if hasattr(module, name))
    yield from ["import condor_dedicated.__version__"] * hasattr(condor_dedicated, "__version__")
    for name in api.__all__:
        it = getattr(api, name)
        if inspect.isfunction(it):
            signature = inspect.signature(it)
            yield f"api {name} returns {signature.return_annotation}"
            for place, one in enumerate(signature.parameters.values()):
                where = "by name" if one.kind is one.KEYWORD_ONLY else f"at {place}"
                yield f"api {name} takes {where} {LITERAL.sub('Literal', str(one))}"
                for choice in re.findall("'(.*?)'", "".join(LITERAL.findall(str(one)))):
                    yield f"api {name} takes {choice} for {one.name}"
        elif issubclass(it, enum.Enum):
            yield from (f"api {name}.{member.name} is {member.value!r}" for member in it)
        elif dataclasses.is_dataclass(it):
            yield from [f"api {name} is frozen"] * it.__dataclass_params__.frozen
            public = {*dir(it), *(field.name for field in dataclasses.fields(it))}
            yield from (f"api {name}.{member}" for member in public if not member.startswith("_"))
        if inspect.isclass(it):
            yield from (
                f"api {name} is a {base.__name__}" for base in (str, Exception) if issubclass(it, base)
            )


def surface(checkout):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = {*commands(), *launcher(folder), *launcher_variables(checkout, folder), *python()}
        return {*lines, *schemas(checkout), *documents(folder), *monitoring()}


if __name__ == "__main__":
    print(*sorted(surface(Path(sys.argv[1]))), sep="\n")
