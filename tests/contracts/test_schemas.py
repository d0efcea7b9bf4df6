"""Real output against docs/schemas. The real pool's is in tests/report/test_monitoring_pool.py."""

import json

import pytest
import typer
from jsonschema import Draft202012Validator, ValidationError
from typer.testing import CliRunner

from condor_dedicated.cli.main import app
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.snapshot.saved.snapshot_file import to_text
from tests.contracts import SCHEMAS, conforming, schema
from tests.support.corpus import CORPUS

NAMES = sorted(path.stem for path in SCHEMAS.glob("*.json"))
DATA = CORPUS.parent
CASES = "behind-a-bigger-job desktop-policy held no-startd overridden quoted-machine-count wrong-opsys"
ELSEWHERE = ("init", "--scheduler", "submit.example.org")


def printed(name, *arguments, status=0):
    done = CliRunner().invoke(app, [*map(str, arguments), "--format", "json"], catch_exceptions=False)
    document = conforming(name, done.stdout)
    assert done.exit_code == document.get("exit_status", status)
    return document


@pytest.mark.parametrize("name", NAMES)
def test_a_schema_is_valid_and_open_to_added_fields(name):
    nodes = []
    Draft202012Validator.check_schema(schema(name, lambda node: nodes.append(node) or node))
    assert not [node for node in nodes if node.get("additionalProperties") is False]


def test_every_command_with_a_format_has_a_schema():
    commands = typer.main.get_command(app).commands
    with_format = {name for name, it in commands.items() if any("--format" in p.opts for p in it.params)}
    assert {*with_format, "snapshot", "error"} == set(NAMES)


@pytest.mark.parametrize("case", CASES.split())
def test_doctor_and_status_on_a_recording(case):
    assert printed("doctor", "doctor", "--from", CORPUS / case)["jobs"]
    assert printed("status", "status", "--from", CORPUS / case)["schedulers"][0]["queue"]


@pytest.mark.parametrize("command", ["doctor", "status"])
@pytest.mark.parametrize("path", ["ok-static/slots.txt", "ok-static/jobs.txt", "unquoted/SchedLog", "absent"])
def test_doctor_and_status_on_too_little(command, path):
    assert printed(command, command, "--from", CORPUS / path)["not_checked"]


def test_init(tmp_path):
    file = tmp_path / "80-dedicated.config"
    assert printed("init", *ELSEWHERE, "--stdout", "--port-range", "50000-50100")["firewall"]
    assert printed("init", *ELSEWHERE, "--output", file, "--role", "execute,submit", "--no-fifo")["changed"]
    assert printed("init", *ELSEWHERE, "--output", file, "--policy", "prefer", "--diff")["changes"]
    assert printed("init", *ELSEWHERE, "--output", file, "--remove")["settings"] is None


def test_explain():
    assert len(printed("explain", "explain")["findings"]) > 20
    assert len(printed("explain", "explain", "policy-drift")["findings"]) == 1


def test_wrappers(tmp_path):
    assert printed("wrappers", "wrappers", tmp_path)["paths"]


def test_the_error_document(tmp_path):
    theirs = tmp_path / "theirs"
    theirs.write_text("START = True\n")
    assert "no finding" in printed("error", "explain", "nonsense", status=3)["error"]
    assert "not written by init" in printed("error", *ELSEWHERE, "--output", theirs, status=1)["error"]
    assert printed("error", "wrappers", theirs, status=1)["error"]


@pytest.mark.parametrize("case", ["busy-with-parallel", "manual-rank-kills-startd", "held/jobs.txt"])
def test_a_snapshot(case):
    assert conforming("snapshot", to_text(read_snapshot([str(CORPUS / case)])))["jobs"]


def test_the_kept_version_1_snapshot_conforms_and_is_diagnosed():
    kept = DATA / "snapshots" / "version-1.json"
    assert conforming("snapshot", kept.read_bytes())["schema"] == 1
    assert printed("doctor", "doctor", "--from", kept)["jobs"][0]["verdict"] == "running"


def test_the_schemas_catch_a_broken_promise():
    report = printed("doctor", "doctor", "--demo")
    Draft202012Validator(schema("doctor")).validate({**report, "added_later": 1})
    for broken in ({"jobs": [{**report["jobs"][0], "verdict": "stuck"}]}, {"findings": [{}]}, {"new": 1}):
        with pytest.raises(ValidationError):
            conforming("doctor", json.dumps({**report, **broken}))
