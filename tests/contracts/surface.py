"""Lists what scripts can depend on, one fact a line. `python tests/contracts/surface.py` prints the list.

Of these facts, those that a release's manual shows are its promise, and go into released.txt.
"""

import dataclasses
import enum
import inspect
import json
import re
import subprocess
import tempfile
from pathlib import Path

import typer
from typer.testing import CliRunner

import condor_dedicated
from condor_dedicated import api
from condor_dedicated.cli.main import app
from condor_dedicated.launcher.node.options import parse

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "tests" / "data" / "corpus"
CASES = ("behind-a-bigger-job", "held", "no-startd", "overridden", "unquoted/SchedLog")
MPIS = re.compile(r"\b(?:openmpi|mpich2?|lam|msmpi)\b")
INIT = ("init", "--scheduler", "submit.example.org")


def printed(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def choices(parameter, context):
    """From the help, as Typer's releases keep them in different places."""
    usage, text = parameter.get_help_record(context) or ("", "")
    listed = re.search(r"[a-z-]+(?:\|[a-z-]+)+", usage)
    return MPIS.findall(text) if "--mpi" in parameter.opts else listed[0].split("|") if listed else []


def facts_of(parameter, context):
    if getattr(parameter, "is_flag", False):
        yield "is a switch"
    else:
        yield "needs a value" if parameter.required else "takes a value"
    if parameter.multiple or parameter.nargs == -1:
        yield "repeats"
    if parameter.envvar:
        yield f"reads {parameter.envvar}"
    yield from (f"takes {choice}" for choice in choices(parameter, context))


def commands():
    program = typer.main.get_command(app)
    for name, command in {"(global)": program, **program.commands}.items():
        yield f"command {name}"
        arguments = [it for it in command.params if it.param_type_name == "argument"]
        for it in command.params:
            flags = [f"argument {arguments.index(it)}"] if it in arguments else [*it.opts, *it.secondary_opts]
            if not getattr(it, "hidden", False):
                facts = list(facts_of(it, typer.Context(command)))
                yield from (f"command {name} {flag} {fact}" for flag in flags for fact in facts)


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


def launcher_variables(folder):
    """Most of them show only inside a job, so this asks the launcher's parser."""
    (folder / "words").write_text('["true"]')
    values = dict.fromkeys(("PREFIX", "SETUP", "NETWORK", "MPIEXEC_OPTION", "PROBE", "TIMEOUT"), "1")
    values |= {"RANKS_PER_NODE": "7", "THREADS_PER_RANK": "7", "MPI": "lam", "PORTS": "5000-5001"}
    for name, value in {**values, "ARGUMENTS_FILE": str(folder / "words")}.items():
        words = [] if name in ("PROBE", "ARGUMENTS_FILE") else ["false"]
        if parse(words, {f"CONDOR_MPIRUN_{name}": value}) != parse(["false"], {}):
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


def schemas():
    for path in (ROOT / "docs" / "schemas").glob("*.json"):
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
    """The fields that are printed. A schema could keep an optional one that no longer is."""
    runs = [(name, "--from", CORPUS / case) for name in ("doctor", "status") for case in CASES]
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
    for name in api.__all__:
        it = getattr(api, name)
        if getattr(condor_dedicated, name, None) is it:
            yield f"api {name} is in both modules"
        if inspect.isfunction(it):
            for place, one in enumerate(inspect.signature(it).parameters.values()):
                where = "by name" if one.kind is one.KEYWORD_ONLY else f"at {place}"
                yield f"api {name} {'needs' if one.default is one.empty else 'takes'} {one.name} {where}"
                if one.name == "platform":
                    yield f"api {name} defaults to {one.default}"
        elif issubclass(it, enum.Enum):
            yield from (f"api {name} may be {member.value!r}" for member in it if isinstance(member, str))
        elif issubclass(it, Exception):
            yield f"api {name} is an exception"
        elif it.__dataclass_params__.frozen:
            members = {*dir(it), *(field.name for field in dataclasses.fields(it))}
            yield from (f"api {name}.{member} is frozen" for member in members if not member.startswith("_"))


def surface():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = {*commands(), *launcher(folder), *launcher_variables(folder), *python()}
        return {*lines, *schemas(), *documents(folder), *monitoring()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
