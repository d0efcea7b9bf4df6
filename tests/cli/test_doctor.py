"""doctor and explain, as typed."""

import json
import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis.explanations import finding_ids
from condor_dedicated.report.page import Page
from condor_dedicated.report.text import write_report
from condor_dedicated.util.text import host_ranges
from tests.support.corpus import CORPUS, program
from tests.support.snapshots import ad, job, judge, slot, snapshot

pytestmark = pytest.mark.unix

GOLDEN = CORPUS.parent / "reports"


@pytest.mark.parametrize(
    "case", ["overridden", "memory-does-not-pack", "behind-a-bigger-job", "start-refuses"]
)
def test_text_report(case):
    dumps = [
        word
        for path in sorted((CORPUS / case).iterdir())
        if path.suffix != ".sub"
        for word in ("--from", path)
    ]
    assert program("doctor", *dumps).stdout == (GOLDEN / f"{case}.txt").read_text()


@pytest.mark.parametrize(
    ("case", "status"), [("ok-static", 0), ("busy-with-serial", 0), ("desktop-policy", 1), ("unquoted", 2)]
)
@pytest.mark.parametrize("format", ["text", "json"])
def test_exit_status(case, status, format):
    assert program("doctor", "--from", CORPUS / case, "--format", format).returncode == status


def test_ignore_silences_one_finding():
    done = program("doctor", "--from", CORPUS / "desktop-policy", "--ignore", "policy-interrupts-dedicated")
    assert done.returncode == 0
    assert "policy-interrupts" not in done.stdout


def test_jobs_can_be_chosen():
    done = program("doctor", "3.0", "--from", CORPUS / "behind-a-bigger-job", "--format", "json")
    assert [(each["cluster"], each["cause"]) for each in json.loads(done.stdout)["jobs"]] == [
        (3, "fifo-blocked")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["doctor", "--demo", "77"], "no parallel job 77"),
        (["doctor", "--demo", "alice"], "not a job id"),
        (["doctor", "--demo", "--ignore", "job-hold"], "did you mean job-held"),
        (["doctor", "--from", "no-such-file"], "no-such-file"),
        (["doctor", "--name", "a\nb"], "is not a name"),
        (["explain", "../catalogue"], "no finding is called"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    done = program(*arguments)
    assert (done.returncode, done.stdout) == (3, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_without_htcondor_it_cannot_tell(tmp_path):
    done = program("doctor", "--format", "json", env={**os.environ, "PATH": str(tmp_path)})
    report = json.loads(done.stdout)
    assert (done.returncode, report["jobs"], report["findings"]) == (3, [], [])
    assert "HTCondor is not installed" in report["not_checked"][0]["why"]


@pytest.mark.parametrize(
    ("case", "cause"), [("placeholder", "no-dedicated-resources"), ("too-many-nodes", "not-enough-resources")]
)
def test_the_log_alone_gives_what_it_can_and_asks_for_more(case, cause):
    report = json.loads(program("doctor", "--from", CORPUS / case / "SchedLog", "--format", "json").stdout)
    assert [(each["cluster"], each["cause"]) for each in report["jobs"]] == [(1, cause)]
    assert any("condor_status -long" in gap["why"] for gap in report["not_checked"])


def test_explain_lists_every_finding_and_explains_one():
    assert [line.split()[0] for line in program("explain").stdout.splitlines()] == finding_ids()
    assert "UNUSED_CLAIM_TIMEOUT" in program("explain", "Idle-Claims").stdout


def test_names_from_the_pool_stay_text():
    name = "a'b\"; reboot\n[red]\x1b[2J"
    report = judge(
        snapshot(
            [slot(DedicatedScheduler=None)],
            [job(Scheduler=quote(f"DedicatedScheduler@{name}"))],
            schedd=name,
            schedds=(ad(Name=quote(name)),),
        )
    )
    assert shlex.split(report.findings[0].fix.commands[0].run)[2:4] == ["--scheduler", name]
    page = Page()
    write_report(page, report)
    assert "reboot\\n[red]\\x1b[2J" in page.text.plain


@given(st.sets(st.integers(0, 14), min_size=1), st.sampled_from([1, 3]))
def test_a_range_of_hosts_names_exactly_those_hosts(numbers, width):
    text = host_ranges(f"n{number:0{width}}.org" for number in numbers)
    runs = [run.split("-") for run in text.removeprefix("n").removesuffix(".org").strip("[]").split(",")]
    assert {n for run in runs for n in range(int(run[0]), int(run[-1]) + 1)} == numbers
