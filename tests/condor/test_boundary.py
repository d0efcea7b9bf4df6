"""Only condor/ runs HTCondor's tools."""

import ast
from pathlib import Path

import pytest

import condor_dedicated

PACKAGE = Path(condor_dedicated.__file__).parent
# The launcher runs on a node, without the rest of the package.
EXEMPT = ("condor", "launcher")
STARTERS = ("run", "attempt", "stream", "Popen", "call", "check_call", "check_output", "system")


def runs_a_tool(call):
    """A method of Tools, or any other start of a process whose first argument names a tool."""
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.args):
        return False
    on_tools = "tools" in ast.unparse(call.func.value).lower()
    names_a_tool = "'condor_" in ast.unparse(call.args[0])
    return call.func.attr in STARTERS and (on_tools or names_a_tool)


def calls_in(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if runs_a_tool(node)]


@pytest.mark.parametrize(
    "source",
    [
        "self._tools.run(*words)",
        "Tools().attempt(tool)",
        "it.run('condor_q')",
        "subprocess.run(['condor_q'])",
    ],
)
def test_a_call_is_noticed(source):
    assert calls_in(source)


def test_nothing_outside_condor_runs_a_tool():
    paths = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in EXEMPT]
    assert paths
    assert [f"{path}:{line}" for path in paths for line in calls_in(path.read_text("utf-8"))] == []
