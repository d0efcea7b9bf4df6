"""The choice of hosts, and the end of a reservation, on a list of ads."""

import time

import pytest

from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.jobs import queued_jobs
from condor_dedicated.diagnosis.model.slots import build_slots
from condor_dedicated.scheduling import reserve
from condor_dedicated.scheduling.reservation import Hold, Hosts, ReservableHost, admits
from tests.support.corpus import program
from tests.support.snapshots import NOW, SCHEDD, SCHEDULER, ad, job, partitionable, slot

pytestmark = pytest.mark.unix


def host(name, free=0, total=4, **more):
    """Its other cores have serial jobs with no limit."""
    sources = {"SlotID": 1, "Start": "MY.DedicatedAdmits =!= false", **more}
    busy = dict(DynamicSlot="true", State='"Claimed"', Activity='"Busy"', JobUniverse=5, Cpus=total - free)
    whole = partitionable(name, Cpus=free, TotalSlotCpus=total, **sources)
    return [whole, slot(name, "1_1", **busy)] if free < total else [whole]


def held(cluster=1, seconds=200, **more):
    until = str(int(time.time()) + seconds)
    return {"DedicatedReservedFor": str(cluster), "DedicatedReservedUntil": until, **more}


def wide(cluster=1, nodes=2, cores=4, waited=100, **more):
    since = str(int(time.time()) - waited)
    sources = {"ClusterId": str(cluster), "MaxHosts": str(nodes), "RequestCpus": str(cores), **more}
    return job().updated({**sources, "EnteredCurrentStatus": since, "ServerTime": "undefined"})


@pytest.fixture
def tend(monkeypatch):
    def tend(hosts, jobs, after=60, refilling=False):
        slots, done = [one for host in hosts for one in host], {}

        def note(verb, detail):
            def record(self, tools, *arguments):
                done[self.name.split(".")[0]] = (verb, detail(*arguments))

            monkeypatch.setattr(ReservableHost, verb, record)

        note("reserve", lambda holds, *_: list(holds[0].clusters))
        note("release", bool)
        note("renew", lambda: True)
        monkeypatch.setattr(Tools, "attempt", lambda *arguments: None)
        monkeypatch.setattr(reserve, "brief_queue", lambda *_: queued_jobs(jobs, SCHEDD))
        monkeypatch.setattr(reserve, "whole_ads", lambda tools, schedd, line: line)
        monkeypatch.setattr(reserve, "slots_for", lambda *_: slots)
        monkeypatch.setattr(reserve, "collector_is_refilling", lambda _: refilling)
        reserve.Reserver(Hosts(Tools(), (host[0] for host in hosts), print)).tend(after)
        return done

    return tend


FOR_1, RELEASE, GIVE_UP = ("reserve", [1]), ("release", False), ("release", True)


@pytest.mark.parametrize("words", ["", "1 --after 5", "1 --cancel --wait", "--after 5 --cancel", "0", "x"])
def test_usage_errors(words):
    done = program("reserve", *words.split())
    assert (done.returncode, done.stdout) == (3, "")


def test_the_emptiest_hosts_are_taken_and_no_more(tend):
    assert tend([host("a"), host("b", 3), host("c", 1)], [wide()]) == {"b": FOR_1, "c": FOR_1}
    assert tend([host("a", 1), host("b", 6, total=8), host("c")], [wide()]) == {"b": FOR_1}


def test_a_job_that_has_not_waited_or_cannot_fit_gets_nothing(tend):
    assert tend([host("a"), host("b")], [wide(waited=10), wide(2, nodes=3)]) == {}


def test_closed_hosts_and_those_that_others_drain_are_left_out(tend):
    slots = [
        host("a", 4, Start="MY.DedicatedAdmits =!= false && false"),
        host("b", 4, Draining="true"),
        host("c"),
        host("d"),
    ]
    assert tend(slots, [wide()]) == {"c": FOR_1, "d": FOR_1}


def test_a_job_of_one_group_gets_hosts_of_one_group(tend):
    slots = [
        host(name, free, ParallelSchedulingGroup=f'"{name[0]}"')
        for name, free in (("a", 3), ("b1", 2), ("b2", 1))
    ]
    assert tend(slots, [wide(WantParallelSchedulingGroups="true")]) == {"b1": FOR_1, "b2": FOR_1}


@pytest.mark.parametrize("after", [None, 60])
def test_a_cancel_that_only_one_host_shows_so_far_is_not_undone(tend, after):
    slots = [host("a", DedicatedGaveUpOn="1"), host("b", **held(DedicatedReservedByHand="true"))]
    assert tend(slots, [wide()], after) == {"b": RELEASE}


def test_reserved_hosts_stay_so_and_admit_the_jobs_in_front(tend):
    slots = [host("a", **held(2)), host("b", 3)]
    assert tend(slots, [wide(waited=0), wide(2, nodes=1)]) == {"a": ("reserve", [1, 2])}


def test_a_reserved_host_that_is_closed_is_exchanged_for_another(tend):
    closed = host("a", 4, **held(Start="MY.DedicatedAdmits =!= false && Healthy =?= true"))
    assert tend([closed, host("b")], [wide(nodes=1)]) == {"a": RELEASE, "b": FOR_1}


def test_a_reservation_outlasts_a_collector_that_has_yet_to_hear_from_its_other_host(tend):
    assert tend([host("a", **held())], [wide()], refilling=True) == {"a": ("renew", True)}
    assert tend([host("a", **held())], [wide()]) == {"a": RELEASE}


def test_the_claims_that_the_job_has_gathered_count_as_its_room(tend):
    whole, part = host("a", 0, **held())
    gathered = part.updated({"Activity": '"Idle"', "JobUniverse": "undefined", "CurrentRank": "1e10"})
    limited = {"AllowedExecuteDuration": "60", "JobStart": str(int(time.time()))}
    other = [one.updated(limited) for one in host("b")]
    assert tend([[whole, gathered], other], [wide(nodes=1)]) == {"a": FOR_1}


def test_the_hosts_of_a_scheduler_with_a_planner_are_left_to_it(tend):
    assert (
        tend([host("a", **held(7)), host("b")], [wide(DedicatedHoldUntil=str(int(time.time()) + 60))]) == {}
    )


def test_one_made_by_hand_goes_before_an_older_job_s(tend):
    slots = [host("a", **held(2, DedicatedReservedByHand="true")), host("b")]
    assert tend(slots, [wide(), wide(2, nodes=1, waited=0)]) == {"a": ("reserve", [1, 2])}


def test_hosts_go_back_when_the_job_is_gone_or_leaves_its_room_unused(tend):
    assert tend([host("a", **held()), host("b")], []) == {"a": RELEASE}
    long_ago = str(int(time.time()) - reserve.PATIENCE - 1)
    assert tend([host("a", 4, **held(DedicatedReadySince=long_ago))], [wide(nodes=1)]) == {"a": GIVE_UP}
    assert tend([host("a", 4, DedicatedGaveUpOn="1")], [wide(nodes=1)]) == {}


@pytest.mark.parametrize(
    ("asking", "state", "admitted"),
    [
        (dict(ClusterId=1, Scheduler=SCHEDULER, RequestCpus=3), {}, True),
        (dict(ClusterId=1, RequestCpus=3), {}, False),  # a serial job of another schedd
        (dict(ClusterId=2, Scheduler=SCHEDULER, RequestCpus=1), {}, True),
        (dict(ClusterId=2, Scheduler=SCHEDULER, RequestCpus=2), {}, False),  # it would delay job 1
        (dict(RequestCpus=1), {}, False),
        (dict(RequestCpus=1), dict(Cpus=4), True),
        (dict(RequestCpus=1, RequestMemory=4000), dict(Cpus=4), False),
        (dict(RequestCpus=3, AllowedExecuteDuration=100), {}, True),
        (dict(RequestCpus=3, AllowedExecuteDuration=101), {}, False),
        (dict(RequestCpus=3, AllowedExecuteDuration=9, CondorDedicatedTimeLimit=0), {}, False),
        (dict(RequestCpus=3), dict(DedicatedReservedUntil=NOW), True),
        (dict(RequestCpus=3), dict(SlotID=2), True),
        (dict(ClusterId=None), {}, True),  # false would have the startd end its idle claims
    ],
)
def test_whom_a_reserved_host_admits(asking, state, admitted):
    host = partitionable(**{"SlotID": 1, "Cpus": 3, "DedicatedReservedUntil": NOW + 90, **state})
    (held,) = build_slots([partitionable(SlotID=1)], {})
    holds = [
        Hold([1], NOW + 100, {held: {"cpus": 2, "memory": 256}}),
        Hold([2], NOW + 500, {held: {"cpus": 1}}),
    ]
    (answer,) = find_engine(Tools()).evaluate(
        [Question(admits(holds), host, ad({"ClusterId": 50}, **asking))], NOW
    )
    assert is_true(answer) == admitted
