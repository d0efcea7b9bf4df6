"""The Python API. A name, field or parameter here may gain company, but may not go or change."""

import dataclasses
import json
import re
import subprocess
import sys

import pytest

import condor_dedicated
from condor_dedicated import Problem, Verdict, api, diagnose, render_fragment, report_as_dict
from tests.contracts import SCHEMAS
from tests.support.corpus import CORPUS, program

pytestmark = pytest.mark.unix

FUNCTIONS = ("diagnose", "report_as_dict", "render_fragment")
FIELDS = {
    "Report": "jobs findings not_checked slots conclusive",
    "JobVerdict": "cluster verdict cause reason schedd owner nodes cores_per_node idle_seconds funnel",
    "Finding": "id severity summary evidence hosts clusters fix",
    "Fix": "text commands",
    "Command": "host run user",
    "Step": "label count unit note",
    "SlotCount": "scheduler slots cores",
    "Gap": "what why",
}
VALUES = {"Severity": "error warning info", "Verdict": "blocked held unknown waiting starting running"}


def test_the_names():
    assert set(api.__all__) == set(condor_dedicated.__all__) == {*FUNCTIONS, *FIELDS, *VALUES, "Problem"}
    assert all(getattr(condor_dedicated, name) is getattr(api, name) for name in api.__all__)
    assert set(api.__all__) <= set(dir(condor_dedicated))
    assert not hasattr(condor_dedicated, "Source")


def test_the_fields_and_values():
    for name, fields in FIELDS.items():
        assert set(fields.split()) <= {field.name for field in dataclasses.fields(getattr(api, name))}
    for name, values in VALUES.items():
        assert {(it.name, it.value) for it in getattr(api, name)} >= {(v.upper(), v) for v in values.split()}


def test_the_program_starts_without_loading_it():
    code = "import sys, condor_dedicated.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"condor_dedicated.api", "condor_dedicated.workflow", "rich"} & set(loaded.split())


def test_diagnose_says_what_doctor_says():
    case = CORPUS / "behind-a-bigger-job"
    report = diagnose(saved=case, jobs=[3], ignore="schedd-may-crash")
    assert [(job.verdict, job.cause) for job in report.jobs] == [(Verdict.WAITING, "fifo-blocked")]
    done = program("doctor", 3, "--from", case, "--ignore", "schedd-may-crash", "--format", "json")
    assert (report_as_dict(report), report.exit_status) == (json.loads(done.stdout), done.returncode)
    assert diagnose(saved=case.iterdir()).jobs == diagnose(saved=str(case)).jobs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"saved": []}, "names no file"),
        ({"saved": CORPUS / "absent"}, "absent"),
        ({"jobs": [99]}, "no parallel job 99"),
        ({"jobs": ["1"]}, "integers"),
        ({"ignore": ["polcy-drift"]}, "did you mean policy-drift"),
        ({"timeout": float("nan")}, "timeout"),
        ({"name": "-x"}, "not a name"),
    ],
)
def test_diagnose_refuses(arguments, message):
    with pytest.raises(Problem, match=message):
        diagnose(**{"saved": CORPUS / "held", **arguments})


def test_render_fragment_gives_what_init_gives(tmp_path):
    flags = "--scheduler submit.example.org --policy prefer --slots static --group a --platform windows"
    assert program("init", *flags.split(), "--output", tmp_path / "it").returncode == 0
    chosen = {"policy": "prefer", "slots": "static", "group": "a", "platform": "windows"}
    assert render_fragment("submit.example.org", **chosen) == (tmp_path / "it").read_bytes()
    assert b"\nUNUSED_CLAIM_TIMEOUT = 60\n" in render_fragment(roles=["submit"], unused_claim_timeout=60)


@pytest.mark.parametrize(
    "arguments", [{"scheduler": None}, {"scheduler": 'a"\nSTART = True'}, {"policy": "x"}, {"roles": []}]
)
def test_render_fragment_refuses(arguments):
    with pytest.raises(Problem):
        render_fragment(**{"scheduler": "submit.example.org", **arguments})


def test_the_example_in_the_manual(tmp_path, monkeypatch, capsys):
    page = (SCHEMAS.parent / "interfaces.md").read_text(encoding="utf-8")
    (tmp_path / "pool.json").write_bytes((CORPUS.parent / "snapshots" / "version-1.json").read_bytes())
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "running" in capsys.readouterr().out
    assert b'DedicatedPolicy = "prefer"' in (tmp_path / "80-dedicated.config").read_bytes()
