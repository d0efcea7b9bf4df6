"""A dump of some hosts, slots or attributes is known for what it is, and blocks no job."""

import json
import re
from xml.sax.saxutils import escape

import pytest

from condor_dedicated import Problem, Verdict, diagnose
from tests.snapshot.samples import DATA, read_files, recorded

SLOTS, JOBS = recorded("slots.txt"), recorded("jobs.txt")
SENT = DATA / "sent"


def ads_with(pattern, text=SLOTS):
    return "".join(f"{ad}\n\n" for ad in text.split("\n\n") if re.search(pattern, ad, re.MULTILINE))


@pytest.mark.unix
@pytest.mark.parametrize(
    ("case", "why"), [("few-attributes", "-attributes"), ("one-host-pasted", "condor_status -long exec1")]
)
def test_part_of_a_pool_blocks_no_job(case, why):
    report = diagnose(saved=SENT / case)
    assert ([job.verdict for job in report.jobs], report.exit_status) == ([Verdict.UNKNOWN], 3)
    assert why in report.not_checked[0].why
    assert {finding.id for finding in report.findings} <= {"policy-outdated"}  # true of the one host


def test_a_bare_line_of_the_log_is_diagnosed():
    report = diagnose(saved=SENT / "bare-log-line")
    assert [finding.id for finding in report.findings] == ["no-dedicated-resources"]
    assert "condor_status -long" in report.not_checked[0].why


@pytest.mark.parametrize(
    "text",
    [
        'All it says is "Found 0 potential\n> dedicated resources". Why?',
        "/var/log/condor/SchedLog:12/25/26 17:12:04 Found 0 potential dedicated resources in 0 seconds\n",
    ],
)
def test_a_line_of_the_log_in_other_words(tmp_path, text):
    (line,) = read_files(tmp_path, {"mail": text}).log
    assert line.message == "Found 0 potential dedicated resources"


@pytest.mark.parametrize(
    "command",
    [
        "[al@submit ~]$ condor_status exec1 -l",
        "$ condor_status -long $(hostname)",
        "$ condor_status \u2013long \u2013constraint 'Cpus>0'",
        "$ condor_status -pool cm -json slot1@exec1 > s.json",
        "$ condor_status -long -compact",
        "$ condor_status -long -avail",
        "$ condor_status -long -gpus",
        "$ condor_status -long -attributes Name,State",
        "$ condor_status -af:ln Name State",
        "$ condor_status -long | head -n 2000",
        "PS C:\\> condor_status.exe -long | Select-String exec1",
        "condor_status -long exec1",
    ],
)
def test_a_command_that_selects(tmp_path, command):
    assert read_files(tmp_path, {"p": f"{command}\n{SLOTS}"}).partial == {"slots"}


@pytest.mark.parametrize(
    "command",
    [
        "$ condor_status -pool cm.example.org -l -sort Name",
        "$ condor_status -long 2>&1 | tee slots.txt",
        "$ condor_status -long > slots.txt; cat slots.txt",
        "$ condor_status -long # all of them",
        "condor_status -long gives this:",
        "$ condor_status -avail exec1\nName OpSys\n$ cat slots.txt",
        f"$ condor_status -long exec1\n{ads_with('@exec1')}$ condor_status -long",
    ],
    ids=range(7),
)
def test_a_command_that_asks_for_all(tmp_path, command):
    assert not read_files(tmp_path, {"p": f"{command}\n{SLOTS}"}).partial


def test_of_jobs_only_a_choice_of_attributes_counts(tmp_path):
    assert not read_files(tmp_path, {"p": f"$ condor_q -long 1 -constraint true\n{JOBS}"}).partial
    assert read_files(tmp_path, {"p": f"$ condor_q -long -attributes A\n{JOBS}"}).partial == {"jobs"}
    few = "".join(re.findall(r"^(?:ClusterId|JobStatus|JobUniverse|MaxHosts|Requirements) .*\n", JOBS, re.M))
    assert read_files(tmp_path, {"p": f"{few}\n"}).partial == {"jobs"}


@pytest.mark.parametrize(
    "files",
    [
        {"s": ads_with('^Name = "slot1@')},
        {"s": ads_with("^PartitionableSlot = true", recorded("slots.txt", "ok-packed"))},
        {"s": ads_with("^DynamicSlot = true", recorded("slots.txt", "ok-packed"))},
        {"exec1-slots.txt": ads_with("^Name = .*@exec1")},
    ],
    ids=["one slot a host", "compact", "dynamic only", "file's name"],
)
def test_slots_that_are_missing_with_no_command_to_show_it(tmp_path, files):
    assert read_files(tmp_path, files).partial == {"slots"}


@pytest.mark.parametrize("end", ["Args = ", "Args =\n", 'AccountingGroup = "a"\nArgs = ', 'Args = "9"'])
def test_a_file_that_ends_in_the_first_lines_of_an_ad_is_cut(tmp_path, end):
    snapshot = read_files(tmp_path, {"j": JOBS.replace("Args =", "Arguments =") + end})
    assert snapshot.partial == {"jobs"}
    assert "cut short at line" in snapshot.gaps[0].why
    with pytest.raises(Problem, match="cut short"):
        read_files(tmp_path, {"j": end})


@pytest.mark.unix
@pytest.mark.parametrize(
    ("name", "source", "why"),
    [
        ("RequestMemory", 'real("INF")', "memory comes to inf"),
        ("RequestCpus", 'real("NaN")', "cpus comes to nan"),
        ("RequestMemory", "(" * 200 + "1" + ")" * 200, "nested"),
        ("Requirements", "!" * 2000 + "true", "nested"),
        ("Requirements", "||".join(["false"] * 200_000), "too big"),
    ],
    ids=range(5),
)
def test_one_odd_job_is_unknown_and_the_rest_are_judged(tmp_path, name, source, why):
    case = "behind-a-bigger-job"
    before, mark, after = recorded("jobs.txt", case).partition("\nClusterId = 3\n")
    after = re.sub(rf"(?m)^{name} = .*", lambda _: f"{name} = {source}", after, count=1)
    (tmp_path / "jobs.txt").write_text(before + mark + after)
    report = diagnose(saved=[tmp_path / "jobs.txt", DATA / "corpus" / case / "slots.txt"])
    assert [job.verdict for job in report.jobs] == [Verdict.RUNNING, Verdict.WAITING, Verdict.UNKNOWN]
    assert why in report.jobs[2].reason


@pytest.mark.unix
@pytest.mark.parametrize("depth", [200, 5000])
@pytest.mark.parametrize("form", ["json", "xml"])
def test_one_deeply_nested_ad_spoils_no_other(tmp_path, form, depth):
    """Job 2 needs its nested value, and job 3 only has one."""
    ads = [dict(ad) for ad in read_files(tmp_path, {"jobs.txt": recorded("jobs.txt", "too-many-nodes")}).jobs]
    jobs = [
        {**ads[0], "clusterid": str(n), name: "DEEP"} for n, name in ((2, "requestmemory"), (3, "unused"))
    ]
    if form == "json":
        text = json.dumps([{name: f"/Expr({it})/" for name, it in ad.items()} for ad in (*jobs, *ads)])
        text = text.replace('"/Expr(DEEP)/"', '["]\\"",{"a":' * depth + "1" + "}]" * depth)
    else:
        rows = (
            "".join(f'<a n="{n}"><e>{escape(it)}</e></a>' for n, it in ad.items()) for ad in (*jobs, *ads)
        )
        text = "<classads>" + "".join(f"<c>{row}</c>" for row in rows) + "</classads>"
        text = text.replace("<e>DEEP</e>", '<l><c><a n="a">' * depth + "<i>1</i>" + "</a></c></l>" * depth)
    (tmp_path / "jobs.txt").write_text(text)
    report = diagnose(saved=[tmp_path / "jobs.txt", DATA / "corpus" / "too-many-nodes" / "slots.txt"])
    assert [job.verdict for job in report.jobs] == [Verdict.BLOCKED, Verdict.UNKNOWN, Verdict.BLOCKED]
    assert "nested" in report.jobs[1].reason


@pytest.mark.unix
@pytest.mark.parametrize(
    ("case", "witness", "sign"),
    [
        ("busy-with-parallel", "masters.txt", "a master reports a startd on exec2"),
        ("busy-with-parallel", "SchedLog", "SchedLog counts"),
        ("busy-with-parallel", "jobs.txt", "a job runs on exec2"),
        ("too-many-nodes", "negotiators.txt", "the negotiator counts"),
    ],
)
def test_hosts_that_another_daemon_knows_of_are_missed(tmp_path, case, witness, sign):
    for name in ("jobs.txt", witness):
        (tmp_path / name).write_text(re.sub(r"(?m)^MaxHosts = .*", "MaxHosts = 6", recorded(name, case)))
    (tmp_path / "slots.txt").write_text(ads_with('^Machine = "exec1', recorded("slots.txt", case)))
    job = diagnose(saved=tmp_path).jobs[-1]
    assert job.verdict is Verdict.UNKNOWN and sign in job.reason
