"""Which of the site's rules bind parallel jobs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated import Problem, render_fragment
from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.condor.config.readers import FileReader
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.rules import divide
from condor_dedicated.configure.settings import KeepStart
from condor_dedicated.configure.site_config import SiteConfig

HEALTH = [
    "Healthy =?= True",
    "MY.Closed =!= True",
    "NODE_IS_HEALTHY",
    'Machine != "bad.example.org"',
    "TotalDisk > 1000 || MY.Diskless",
    "time() - LastHealthCheck < 600",
]
OTHER_RULES = [
    "False",
    'TARGET.Project == "a"',
    'WantCluster =?= "abc"',
    'Department == "physics"',
    "RequestCpus <= 4 || Healthy",
    "ClockMin < 480",
    "time() % 86400 < 3600",
    'Slot5_State =!= "Claimed"',
    "KeyboardIdle > TARGET.Patience",
]
OWNER = ["KeyboardIdle > 15 * 60", "LoadAvg - CondorLoadAvg < 0.3", "MY.ConsoleIdle > 9", "!CpuIsBusy"]
PARALLEL = {"JobUniverse": "11", "Scheduler": quote("DedicatedScheduler@s")}
AWAY, PRESENT = {"KeyboardIdle": "9999", "LoadAvg": "0"}, {"KeyboardIdle": "0", "LoadAvg": "9"}


def clauses(folder, text, keep="rules"):
    (folder / "site").write_text(f"{text}\n")
    files = [str(folder / "site")]
    return divide(SiteConfig(FileReader(None), files, files), KeepStart(keep)).clauses


def kept(folder, text, keep="rules"):
    return [one.text for one in clauses(folder, text, keep) if not one.why_waived]


def policy(folder, text, later="", **settings):
    """The values of a host's settings, if the site adds `later` once the fragment has been written."""
    site, fragment = folder / "site", folder / "fragment"
    site.write_text(f"START = True\n{text}\n")
    fragment.write_bytes(render_fragment("s", start_from=site, **settings))
    site.write_text(f"START = True\n{text}\n{later}\n")
    found = FileReader(None).values(["START", "PREEMPT", "IS_OWNER"], "STARTD", [str(site), str(fragment)])
    return {name: setting.value for name, setting in found.items()}


def holds(expression, slot, **job):
    question = Question(expression, Ad({"CondorLoadAvg": "0", **slot}), Ad(job))
    return is_true(find_engine(Tools()).evaluate([question], 0)[0])


@pytest.mark.parametrize(("keep", "binding"), [("rules", HEALTH + OTHER_RULES), ("health", HEALTH)])
@given(chosen=st.lists(st.sampled_from(HEALTH + OTHER_RULES + OWNER), unique=True, min_size=1))
def test_each_clause_is_judged_alone(tmp_path_factory, keep, binding, chosen):
    text = "START = " + " && ".join(f"({one})" for one in chosen)
    found = clauses(tmp_path_factory.getbasetemp(), text, keep)
    assert [(one.text, not one.why_waived) for one in found] == [(one, one in binding) for one in chosen]


@pytest.mark.parametrize("keep", ["rules", "health"])
@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("OPEN = True\nSTART = $(OPEN) && KeyboardIdle > 9", ["$(OPEN)"]),
        ("OPEN = False\nSTART = $(OPEN)", ["$(OPEN)"]),
        ("OK = Healthy\nBOTH = ($(OK) && LoadAvg < 1)\nSTART = $(BOTH)", ["$(OK)"]),
        ("START = Healthy\nSTART = ($(START)) && ConsoleIdle > 9", ["Healthy"]),
        ("EITHER = KeyboardIdle > 9 || Open\nSTART = $(EITHER) && Healthy", []),
        ("Idle = KeyboardIdle > 9\nSTARTD_ATTRS = Idle\nSTART = Idle && Up", ["Up"]),
        ("WantJobs = True\nSTARTD_ATTRS = WantJobs\nSTART = WantJobs", ["WantJobs"]),
        ('STARTD_CRON_JOBLIST = check\nSTART = NodeStatus == "ok"', ['NodeStatus == "ok"']),
        ("START = TRUE", []),
    ],
)
def test_macros_and_slot_attributes(tmp_path, keep, text, left):
    assert kept(tmp_path, text, keep) == left


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            'START = (KeyboardIdle > 9 && Owner != "bob") || Owner == "eve"',
            ['(Owner != "bob") || (Owner == "eve")'],
        ),
        ("START = !(KeyboardIdle < 9 || Closed)", ["!(Closed)"]),
        ("START = (KeyboardIdle > 9 && Up) =?= True", ["(Up) =?= True"]),
        ("START = SlotID == 1 ? KeyboardIdle > 9 && Up : False", ["ifThenElse(SlotID == 1, Up, False)"]),
        ("START = ifThenElse(KeyboardIdle > 9, Up, Down)", ["ifThenElse(KeyboardIdle > 9, Up, Down)"]),
        ("WAIT = 60\nSTART = KeyboardIdle > $INT(WAIT)", []),
        ("Open = False\nIdle = KeyboardIdle > 9 && Open\nSTARTD_ATTRS = Idle Open\nSTART = Idle", ["Idle"]),
        ("START = TotalLoadAvg < 64", ["TotalLoadAvg < 64"]),
        ("PREEMPT = TotalLoadAvg > 2 * TotalCpus", ["TotalLoadAvg > 2 * TotalCpus"]),
        ("PREEMPT = KeyboardIdle < 9 || LoadAvg > 2 || MemoryUsage > Memory", ["MemoryUsage > Memory"]),
        ("WANT_HOLD = KeyboardIdle < 9 || DiskUsage > Disk", ["DiskUsage > Disk"]),
        (
            'Usage = ifThenElse(Activity != "Idle", CondorLoadAvg / TotalLoadAvg, 0)\nSTARTD_ATTRS = Usage\n'
            "PREEMPT = Usage > Cpus",
            ["Usage > Cpus"],
        ),
    ],
)
def test_the_owner_is_waived_wherever_that_is_sure_to_help(tmp_path, text, left):
    assert kept(tmp_path, text) == left


def formulas(atoms):
    def grown(inner):
        return st.one_of(
            st.builds("({}) && ({})".format, inner, inner),
            st.builds("({}) || ({})".format, inner, inner),
            st.builds("!({})".format, inner),
            st.builds("({}) =!= True".format, inner),
            st.builds("ifThenElse(TARGET.A, {}, {})".format, inner, inner),
        )

    return st.recursive(st.sampled_from(atoms), grown, max_leaves=6)


@pytest.mark.unix
@given(
    formulas(["KeyboardIdle > 9", "LoadAvg - CondorLoadAvg > 1", "TARGET.A", "B"]),
    st.booleans(),
    st.booleans(),
)
def test_other_jobs_meet_the_whole_policy_and_parallel_jobs_never_the_owner(tmp_path_factory, text, a, b):
    values = policy(tmp_path_factory.getbasetemp(), f"START = {text}\nPREEMPT = {text}")
    job = {"A": str(a), "B": str(b)}
    sites = [holds(text, slot, **job) for slot in (AWAY, PRESENT)]
    for name, helps in (("START", True), ("PREEMPT", False)):
        assert [holds(values[name], slot, **job) for slot in (AWAY, PRESENT)] == sites
        (outcome,) = {holds(values[name], slot, **job, **PARALLEL) for slot in (AWAY, PRESENT)}
        assert outcome == helps or helps not in sites
        if "Idle" not in text and "Load" not in text:
            assert outcome == sites[0]


@pytest.mark.unix
@pytest.mark.parametrize("keep", ["rules", "health"])
@pytest.mark.parametrize("name", ["opportunistic", "prefer", "dedicated"])
@pytest.mark.parametrize(
    "later", ['START = $(START) && Owner =!= "bob"', "START = False", 'IDLE = $(IDLE) && Owner =!= "bob"']
)
def test_a_rule_that_is_added_later_binds_at_once(tmp_path, keep, name, later):
    site = "IDLE = KeyboardIdle > 9\nSTART = $(IDLE)"
    before, after = (policy(tmp_path, site, more, policy=name, keep_start=keep) for more in ("", later))
    assert holds(before["START"], PRESENT, Owner='"bob"', **PARALLEL)
    assert not any(holds(after["START"], slot, Owner='"bob"', **PARALLEL) for slot in (AWAY, PRESENT))


@pytest.mark.unix
def test_a_switch_leaves_the_waiver_in_force(tmp_path):
    site = "OPEN = False\nSTART = $(OPEN) && KeyboardIdle > 9"
    starts = (policy(tmp_path, site, later)["START"] for later in ("", "OPEN = True"))
    assert [holds(start, PRESENT, **PARALLEL) for start in starts] == [False, True]


@pytest.mark.unix
def test_a_later_limit_binds_and_does_not_bring_the_owner_back(tmp_path):
    values = policy(tmp_path, "PREEMPT = MY.KeyboardIdle < 9", "PREEMPT = $(PREEMPT) || Size > 5")
    assert [holds(values["PREEMPT"], PRESENT, Size=size, **PARALLEL) for size in "19"] == [False, True]
    assert holds(values["PREEMPT"], PRESENT, Size="1")


@pytest.mark.unix
@pytest.mark.parametrize(("text", "owned"), [("KeyboardIdle < 9", False), ("True", True)])
def test_is_owner_may_close_a_host_but_not_for_the_owner(tmp_path, text, owned):
    assert holds(policy(tmp_path, f"IS_OWNER = {text}")["IS_OWNER"], PRESENT, **PARALLEL) == owned


DESKTOP = "OPEN = True\nSTART = $(OPEN) && Healthy && KeyboardIdle > 9\nSUSPEND = KeyboardIdle < 9\n"
FLAGS = ("--scheduler", "s", "--platform", "unix", "--stdout", "--format", "json")


def test_a_fragment_for_another_host_keeps_the_clauses_in_its_files(run, tmp_path):
    first, second = tmp_path / "10-desk", tmp_path / "20-disk"
    first.write_bytes(DESKTOP.replace("\n", "\r\n").encode())
    second.write_text("use ROLE : Execute\nSTART = $(START) && TotalDisk > 9\n")
    result = run(*FLAGS, "--start-from", first, "--start-from", second).json
    assert [one["kept"] for one in result["start"]] == [True, True, False, True]
    assert [(one["setting"], one["clause"]) for one in result["waivers"]] == [
        ("START", "KeyboardIdle > 9"),
        ("SUSPEND", "KeyboardIdle < 9"),
    ]
    assert "_KEPT = ($(OPEN)) && (Healthy) && (TotalDisk > 9)\n" in result["content"]
    assert render_fragment("s", start_from=[first, second]).decode() == result["content"]
    assert "is not known" not in str(result["notes"])
    assert run("--scheduler", "s", "--start-from", first).status == 3


def test_a_fragment_for_an_unknown_host_keeps_all_and_says_so(run):
    result = run(*FLAGS).json
    ours = "(isUndefined(MY.DedicatedDrain) || Undefined) && (MY.DedicatedAdmits =!= False)"
    ours += " && (MY.DedicatedLetsGo =!= True)"
    assert f"START = {ours} && ($(START:True))\n" in result["content"]
    assert "PREEMPT =" not in result["content"].replace("MY.PREEMPT", "")
    assert "\nSUSPEND = ($(DEDICATED_JOB) == False) &&" in result["content"]
    assert "all of its START and PREEMPT bind" in str(result["notes"])


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("START = False", "health"),
        ("START = KeyboardIdle > 9\nPREEMPT = True", "health"),
        pytest.param("START = TARGET.JobUniverse == 5", "health", marks=pytest.mark.unix),
        pytest.param("Up = False\nSTARTD_ATTRS = Up\nSTART = Up", "none", marks=pytest.mark.unix),
        ('START = TARGET.Owner == "alice" && Healthy && JobUniverse != 5', None),
    ],
)
def test_a_rule_that_shuts_out_every_parallel_job_is_named_with_the_flag_that_lifts_it(
    run, tmp_path, text, flag
):
    (tmp_path / "site").write_text(f"{text}\n")
    closures = run(*FLAGS, "--start-from", tmp_path / "site").json["closures"]
    assert [f"--keep-start {flag}" in one for one in closures] == [True] * bool(flag)
    assert (
        run(*FLAGS, "--start-from", tmp_path / "site", "--keep-start", flag or "all").json["closures"] == []
    )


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
