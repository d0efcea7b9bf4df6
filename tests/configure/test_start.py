"""Which clauses of the site's START bind parallel jobs."""

import pytest
from condor_dedicated.configure.start import Clause, site_clauses
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated import Problem, render_fragment
from condor_dedicated.condor.config.readers import FileReader
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.render import render
from condor_dedicated.configure.settings import Settings
from condor_dedicated.configure.site import Site

KEPT = [
    "Healthy =?= True",
    "MY.Closed =!= True",
    "NODE_IS_HEALTHY",
    'Machine != "bad.example.org"',
    "TotalDisk > 1000 || MY.Diskless",
    "time() - LastHealthCheck < 600",
]
WAIVED = [
    "False",
    'TARGET.Project == "a"',
    'WantCluster =?= "abc"',
    'Department == "physics"',
    "RequestCpus <= 4 || Healthy",
    "KeyboardIdle > 15 * 60",
    "LoadAvg - CondorLoadAvg < 0.3",
    "ClockMin < 480",
    "time() % 86400 < 3600",
]


def clauses(folder, text):
    (folder / "root").write_text(f"LOCAL_CONFIG_DIR = {folder}/d\n{text}\n")
    return site_clauses(LocalHost(FileReader(folder / "root"), (folder / "d",), None, None))


@given(st.lists(st.sampled_from(KEPT + WAIVED), unique=True, min_size=1))
def test_each_clause_is_judged_alone(tmp_path_factory, chosen):
    found = clauses(tmp_path_factory.getbasetemp(), "START = " + " && ".join(f"({one})" for one in chosen))
    assert [(one.text, not one.about) for one in found] == [(one, one in KEPT) for one in chosen]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("OPEN = True\nSTART = $(OPEN) && KeyboardIdle > 9", ["$(OPEN)"]),
        ("OPEN = False\nSTART = $(OPEN)", ["$(OPEN)"]),
        ("OK = Healthy\nBOTH = ($(OK) && LoadAvg < 1)\nSTART = $(BOTH)", ["$(OK)"]),
        ("START = Healthy\nSTART = ($(START)) && TARGET.A", ["Healthy"]),
        ("EITHER = TARGET.A || Open\nSTART = Healthy && $(EITHER)", []),
        ("Idle = KeyboardIdle > 9\nSTARTD_ATTRS = Idle\nSTART = Idle && Up", ["Up"]),
        ("WantJobs = True\nSTARTD_ATTRS = WantJobs\nSTART = WantJobs", ["WantJobs"]),
        ('STARTD_CRON_JOBLIST = check\nSTART = NodeStatus == "ok"', ['NodeStatus == "ok"']),
        ("START = TRUE", []),
    ],
)
def test_macros_and_slot_attributes(tmp_path, text, kept):
    assert [one.text for one in clauses(tmp_path, text) if not one.about] == kept


@pytest.mark.parametrize(
    ("keep", "site", "start"),
    [
        ("health", Site((Clause("Up", None), Clause("False", "x")), exact=True), "(Up) && True"),
        ("health", Site((Clause("Up", None),), exact=True), "($(START:True)) && True"),
        ("health", Site((Clause("Up", None),)), "(Up) && True"),
        ("health", Site(), "True"),
        ("all", Site(), "($(START:True)) && True"),
        ("none", Site((Clause("Up", None),), exact=True), "True"),
    ],
)
def test_what_the_fragment_keeps(keep, site, start):
    assert f"\nSTART = {start}\n" in render(Settings("s", policy="prefer", keep_start=keep), site).decode()


DESKTOP = "OPEN = True\nSTART = $(OPEN) && Healthy && KeyboardIdle > 9\n"


def test_a_fragment_for_another_host_keeps_the_clauses_in_its_files(run, tmp_path):
    first, second = tmp_path / "10-desk", tmp_path / "20-disk"
    first.write_bytes(DESKTOP.replace("\n", "\r\n").encode())
    second.write_text("use ROLE : Execute\nSTART = $(START) && TotalDisk > 9\n")
    flags = ("--scheduler", "s", "--platform", "unix", "--stdout", "--format", "json")
    result = run(*flags, "--start-from", first, "--start-from", second).json
    assert [one["kept"] for one in result["start"]] == [True, True, False, True]
    assert "\nSTART = ($(OPEN)) && (Healthy) && (TotalDisk > 9) && (" in result["content"]
    assert render_fragment("s", start_from=[first, second]).decode() == result["content"]
    assert "START is not known" not in str(result["notes"])
    assert "--start-from" in str(run(*flags).json["notes"])
    assert run("--scheduler", "s", "--start-from", first).status == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "not a regular file"),
        (b"RANK = 1", "START is not set"),
        (b"OK = $(CPUIdle)\nSTART = $(OK)", "needs a macro"),
        (b"START = Up\nif version > 9\nSTART = Well\nendif", "line 2"),
        (b"START = Up\nuse POLICY : Desktop", "line 2"),
        (b"START = Up\ninclude : more", "line 2"),
        (DESKTOP.encode("utf-16"), "UTF-16"),
        (b"DEDICATED_JOB = False\nSTART = $(DEDICATED_JOB) || Up", "init's own policy"),
    ],
)
def test_files_that_leave_start_in_doubt_are_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "site").write_bytes(content)
    with pytest.raises(Problem, match=message):
        render_fragment("s", start_from=tmp_path / "site")
