"""usage, with a fake schedd. The ads have what those of 23.9 and 25.14 had."""

import copy
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.condor.tools import ToolError, ToolMissing, ToolOutput, ToolTimeout
from condor_dedicated.scheduling.usage import Tally, core_hours
from condor_dedicated.util.dates import date_text, parse_date
from tests.contracts import conforming
from tests.support.job_fixtures import command, schedd  # noqa: F401

# ruff: noqa: F811
T, HOUR = 1_700_000_000, 3600
EXPRESSION = "whole host"  # no number, as an expression is none


def at(hours):
    return T + round(hours * HOUR)


def ran(*runs, cores=1, **more):
    """The ad of a serial job after these runs: each a start and an end in hours, and maybe other cores."""
    ad = {"JobUniverse": 5, "JobStatus": 4, "LastJobStatus": 2, "RequestCpus": cores, "MinHosts": 1}
    ad |= {"RemoteWallClockTime": 0, "CumulativeSlotTime": 0, "JobStartDate": at(runs[0][0])}
    for start, end, *other in runs:
        seconds, given_cores = at(end) - at(start), other[0] if other else cores
        ad |= {"JobLastStartDate": ad.get("JobCurrentStartDate"), "JobCurrentStartDate": at(start)}
        ad |= {"EnteredCurrentStatus": at(end), "LastRemoteWallClockTime": seconds}
        ad |= {"MachineAttrCpus0": given_cores, "MachineAttrSlotWeight0": given_cores}
        ad["RemoteWallClockTime"] += seconds
        ad["CumulativeSlotTime"] += seconds * given_cores
    return ad | more


def on(*slots):
    return {"JobUniverse": 11, "MinHosts": len(slots), "RemoteHosts": ",".join(slots)}


def unbooked(start, **more):
    return {"JobCurrentStartDate": at(start), "ShadowBday": at(start), **more}


def add(schedd, ad):
    job = schedd.add(**ad, GlobalJobId=f"submit#{len(schedd.jobs)}")
    job.queued = ad["JobStatus"] not in (3, 4)
    return job


@pytest.fixture
def usage(schedd, command):
    def usage(*words, status=0):
        got, out, _ = command("usage", "--format", "json", *words)
        document = conforming("usage", out)
        assert got == document["exit_status"] == status
        assert {call[0] for call in schedd.calls} <= {"condor_q", "condor_history", "condor_status"}
        return document

    return usage


def hours(document):
    return {row["name"]: (row["core_hours"], row["estimated_core_hours"]) for row in document["rows"]}


def between(since, until):
    return "--since", date_text(at(since)), "--until", date_text(at(until))


AGAIN = {"JobLastStartDate": at(0), "JobStatus": 2, "ServerTime": at(5)}
CASES = {
    "serial": (ran((0, 2), cores=3), 6, 0),
    "a larger slot": (ran((0, 1), cores=4, RequestCpus=1), 4, 0),
    "no MachineAttrCpus0": (ran((0, 1), MachineAttrCpus0=None, CpusProvisioned=2), 2, 0),
    "no record of its slot": (ran((0, 1), cores=2, MachineAttrCpus0=None), 2, 2),
    "evicted": (ran((0, 1), (3, 4), (7, 9), cores=2), 8, 0),
    "evicted from a larger slot": (ran((0, 1, 8), (3, 4)), 9, 0),
    "the site's SlotWeight": (ran((0, 1), (3, 4), MachineAttrSlotWeight0=7), 2, 1),
    "held": (ran((0, 1), JobStatus=5), 1, 0),
    "held, then removed": (ran((0, 1), JobStatus=3, LastJobStatus=5, EnteredCurrentStatus=at(9)), 1, 0),
    "running again": (ran((0, 1), **unbooked(3, **AGAIN)), 3, 0),
    "suspended": (ran((0, 0), **unbooked(0, JobStatus=7, ServerTime=at(2))), 2, 0),
    "removed by force": (ran((0, 1), **unbooked(3, JobStatus=3, EnteredCurrentStatus=at(5))), 3, 0),
    "across a schedd's restart": (ran((0, 1), EnteredCurrentStatus=at(4)), 4, 0),
    "the same, and held": (ran((0, 1), LastVacateTime=at(4), JobStatus=3, LastJobStatus=5), 4, 0),
    "dynamic slots": (ran((0, 1), cores=2, **on("slot1_1@a", "slot1_2@a", "slot1_1@b")), 6, 0),
    "static slots": (ran((0, 1), **on("slot1@s", "slot2@s")), 4, 0),
    "static and dynamic": (ran((0, 1), cores=3, RequestCpus=1, **on("slot2@s", "slot1_1@b")), 4, 0),
    "a slot that is gone": (ran((0, 1), **on("slot1@s", "slot1@gone")), 2, 1),
    "slots that have changed": (ran((0, 1), cores=2, **on("slot1@s", "slot2@s")), 4, 2),
    "a larger idle claim": (ran((0, 1), cores=4, RequestCpus=1, **on("slot1_1@a", "slot1_1@b")), 8, 4),
    "a larger idle claim, running": (
        ran((0, 0), **unbooked(0, JobStatus=2, ServerTime=at(1)), **on("slot1_1@a", "slot1_1@b")),
        6,
        0,
    ),
    "an expression": (ran((0, 1), cores=4, RequestCpus=EXPRESSION, **on("slot1_1@a", "slot1_1@b")), 8, 4),
    "--exclusive": (
        ran(
            (0, 1), cores=4, RequestCpus=EXPRESSION, CondorDedicatedBatch=True, **on("slot1_1@a", "slot1_1@b")
        ),
        20,
        0,
    ),
    "several procs": (
        ran(
            (0, 1),
            cores=2,
            TotalSubmitProcs=2,
            AllRemoteHosts="slot1_1@a,slot1_1@b,slot2@s",
            **on("slot1_1@a"),
        ),
        7,
        2,
    ),
    "a parallel job's earlier run": (ran((0, 1, 3), (2, 3), **on("slot1_1@a", "slot1_2@a")), 8, 3),
}


@pytest.mark.parametrize(("ad", "total", "estimated"), CASES.values(), ids=CASES)
def test_a_jobs_core_hours(schedd, usage, ad, total, estimated):
    schedd.slots = [
        {"Name": "slot1@s", "Cpus": 1},
        {"Name": "slot2@s", "Cpus": 3},
        {"Name": "slot1@b", "Cpus": 11, "TotalCpus": 16},
        {"Name": "slot1_1@b", "Cpus": 5, "TotalCpus": 16, "JobId": "7.0"},
    ]
    add(schedd, ad)
    assert hours(usage()) == {"alice": (total, estimated)}


def test_what_took_no_slot_does_not_count(schedd, usage):
    for universe in (7, 9, 12):
        add(schedd, ran((0, 1), JobUniverse=universe))
    add(schedd, {"JobStatus": 3})
    add(schedd, {"JobStatus": 2, "ProcId": 1, "TotalSubmitProcs": 2, **on("slot1_1@a")})
    assert usage()["rows"] == []
    assert not schedd.called("condor_status")


def test_only_the_part_in_the_period_counts(schedd, usage):
    add(schedd, ran((0, 2), (6, 10), cores=2))
    add(schedd, ran((0, 1), (2, 3), (8, 9), Owner="bob"))
    assert hours(usage(*between(1, 7))) == {"alice": (4, 0), "bob": (1.5, 1.5)}
    assert hours(usage(*between(0, 8))) == {"alice": (8, 0), "bob": (2, 0)}
    assert hours(usage(*between(10, 11))) == {}


@given(
    st.lists(st.lists(st.integers(0, 99), min_size=2, max_size=8, unique=True).map(sorted), max_size=5),
    st.lists(st.integers(-5, 105), min_size=3, max_size=3).map(sorted),
    st.integers(1, 64),
)
def test_adjoining_periods_add_up_and_nothing_is_lost(times, edges, cores):
    runs = [list(zip(own[::2], own[1::2])) for own in times]
    ads = [{name: str(value) for name, value in ran(*own, cores=cores).items()} for own in runs]

    def used(since, until):
        tally = Tally.of((JobRecord(Ad(ad)) for ad in ads), at(since), at(until), "user", {}.get)
        return sum(row.core_hours for row in tally.rows.values())

    first, middle, last = edges
    assert used(first, middle) + used(middle, last) == pytest.approx(used(first, last))
    assert used(0, 99) == pytest.approx(cores * sum(end - start for own in runs for start, end in own))


@pytest.mark.parametrize(
    ("ad", "group"),
    [
        ({}, "<none>"),
        ({"AcctGroup": "phys.hep", "AccountingGroup": "phys.hep.a.b", "AcctGroupUser": "a.b"}, "phys.hep"),
        ({"AccountingGroup": "zed", "AcctGroupUser": "zed"}, "<none>"),
        ({"AccountingGroup": "chem.zed"}, "chem"),
        ({"AccountingGroup": "chem.a.b", "Owner": "a.b"}, "chem"),
        ({"AccountingGroup": "chem"}, "chem"),
    ],
)
def test_by_group(schedd, usage, ad, group):
    add(schedd, ran((0, 1), **ad))
    assert list(hours(usage("--by", "group"))) == list(core_hours(0, at(1), "group")) == [group]


def test_a_job_that_leaves_the_queue_meanwhile_counts_once(schedd, usage):
    job = add(schedd, ran((0, 1)))
    add(schedd, ran((0, 1))).queued = True
    schedd.jobs[1].ad = job.ad
    assert hours(usage()) == {"alice": (1, 0)}


def test_it_says_how_far_the_history_reaches(schedd, usage, command):
    def reach(since):
        document = usage(*between(since, 9))
        return document["history_covers_period"], document["history_begins"]

    assert (reach(0), "no job that tells" in command("usage")[1]) == ((False, None), True)
    add(schedd, ran((-9, -8), LeaveJobInQueue=True))
    add(schedd, ran((0, 2)))
    add(schedd, ran((-9, -8), JobStatus=5))
    assert (reach(1), reach(3)) == ((False, at(2)), (True, None))
    assert f"reaches back only to {date_text(at(2))}" in command("usage", *between(1, 9))[1]
    assert "reaches back" not in command("usage", *between(3, 9))[1]


def test_it_stops_well_before_the_period_but_not_at_jobs_that_were_kept_in_the_queue(schedd, usage):
    def many(number, ad):
        for _ in range(number):
            schedd.jobs.append(job := copy.copy(schedd.jobs[0]))
            job.ad, job.queued = ad, False

    add(schedd, ran((0, 1), Owner="never read"))
    many(1100, ran((-9, -8)))
    add(schedd, ran((0, 1)))
    many(1100, ran((-9, -8), LeaveJobInQueue=True))
    many(5, ran((-9, -8)))
    document = usage(*between(0, 1))
    assert (hours(document), document["history_covers_period"]) == ({"alice": (1, 0)}, True)


@pytest.mark.parametrize(
    "fault", [ToolOutput(1, "", "No history"), ToolOutput(0, "", "Failed to connect"), ToolTimeout("late")]
)
@pytest.mark.parametrize(("tool", "what", "left"), [("q", "queue", "bob"), ("history", "history", "alice")])
def test_what_cannot_be_read_is_said(schedd, usage, command, fault, tool, what, left):
    add(schedd, ran((0, 1), JobStatus=5))
    add(schedd, ran((0, 1), Owner="bob"))
    schedd.faults[f"condor_{tool}"] = fault
    document = usage(status=3)
    assert (list(hours(document)), document["not_checked"][0]["what"]) == ([left], f"the {what}")
    assert f"could not read the {what}" in command("usage")[1]
    with pytest.raises(ToolError, match=what):
        core_hours(0, at(1))


def test_without_the_collector_static_slots_are_an_estimate(schedd, usage):
    for _ in range(2):
        add(schedd, ran((0, 1), **on("slot1@s", "slot2@s")))
    schedd.faults["condor_status"] = ToolOutput(1, "", "Failed to connect")
    assert (hours(usage(status=3)), schedd.called("condor_status")) == ({"alice": (4, 2)}, 1)
    assert core_hours(0, at(1)) == {"alice": 4}


def test_without_htcondor(schedd, command):
    schedd.faults["condor_q"] = ToolMissing("condor_q is not on PATH")
    status, out, _ = command("usage", "--format", "json")
    assert (status, "not on PATH" in conforming("error", out)["error"]) == (1, True)


def test_the_table(schedd, command):
    add(schedd, ran((-2, -1)))
    add(schedd, ran((0, 1), cores=3, Owner="[b]\x9b2J\tob"))
    add(schedd, ran((0, 9)))
    assert command("usage", *between(0, 9))[1].splitlines() == [
        f"Allocated core-hours from {date_text(at(0))} up to {date_text(at(9))}",
        "USER           JOBS  CORE-HOURS  SHARE",
        "alice             1        9.00    75%",
        r"[b]\x9b2J\tob     1        3.00    25%",
        "total             2       12.00   100%",
    ]
    add(schedd, ran((0, 0.001), MachineAttrCpus0=None))
    lines = command("usage", *between(0, 9))[1].splitlines()
    assert (lines[1].split()[-1], lines[2].split()[-1], lines[-1].split()[0]) == (
        "ESTIMATED",
        "<0.01",
        "ESTIMATED",
    )


NOW = datetime(2027, 1, 3, 12, 30)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2027-01-01", "2027-01-01T00:00"),
        ("2027-01-01T08:00", "2027-01-01T08:00"),
        ("2027-1-1 8:00:05", "2027-01-01T08:00:05"),
        ("2027-01-01T08:00Z", "2027-01-01T08:00+00:00"),
        ("12/31/26-08:00", "2026-12-31T08:00"),
        ("08:15", "2027-01-03T08:15"),
        ("Today", "2027-01-03T00:00"),
        ("yesterday", "2027-01-02T00:00"),
        ("now", "2027-01-03T12:30"),
        ("now-7days", "2026-12-27T12:30"),
        ("now-1week", "2026-12-27T12:30"),
        ("now-2h", "2027-01-03T10:30"),
        ("now-60", "2027-01-03T12:29"),
    ],
)
def test_dates(text, meant):
    assert parse_date(text, NOW.timestamp()) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize(
    "text", ["", "last week", "2027-02-30", "25:00", "now-1month", "now-999999999999weeks", "0001-01-01", "7"]
)
def test_a_bad_date(schedd, command, text):
    status, out, err = command("usage", "--since", text)
    assert (bool(status), out, schedd.calls) == (True, "", [])
    assert f"--since: {text!r} is not a date such as 2027-01-31" in err


def test_a_period_is_not_empty_and_ends_now_at_the_latest(usage, command):
    assert "is in the future" in command("usage", "--since", "now+1day")[2]
    assert "is not after --since" in command("usage", "--since", "today", "--until", "today")[2]
    assert usage("--until", "now+1day")["until"] <= time.time()
