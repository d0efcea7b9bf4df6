"""The choice of hosts, and the end of a reservation, on a list of ads."""

import time

import pytest

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.model.jobs import queued_jobs
from condor_dedicated.scheduling import reserve
from condor_dedicated.scheduling.reservation import ReservableHost
from tests.support.corpus import program
from tests.support.snapshots import SCHEDD, job, partitionable

pytestmark = pytest.mark.unix


def host(name, free=0, total=4, **more):
    return partitionable(name).updated({"Cpus": str(free), "TotalSlotCpus": str(total), **more})


def held(cluster=1, seconds=200, **more):
    until = str(int(time.time()) + seconds)
    return {"DedicatedReservedFor": str(cluster), "DedicatedReservedUntil": until, **more}


def wide(cluster=1, nodes=2, cores=4, waited=100, **more):
    since = str(int(time.time()) - waited)
    sources = {"ClusterId": str(cluster), "MaxHosts": str(nodes), "RequestCpus": str(cores), **more}
    return job().updated({**sources, "EnteredCurrentStatus": since, "ServerTime": "undefined"})


@pytest.fixture
def tend(monkeypatch):
    def tend(slots, jobs, after=60):
        done = {}

        def note(verb):
            def record(self, tools, *arguments):
                done[self.name.split(".")[0]] = (verb, *arguments[:1])

            return record

        for verb in ("reserve", "release"):
            monkeypatch.setattr(ReservableHost, verb, note(verb))
        for method in ("attempt", "run"):
            monkeypatch.setattr(Tools, method, lambda *arguments: None)
        monkeypatch.setattr(reserve, "idle_jobs", lambda *_: queued_jobs(jobs, SCHEDD))
        monkeypatch.setattr(reserve, "slots_for", lambda *_: slots)
        hosts = {ad.string("Machine"): ReservableHost(Ad(ad)) for ad in slots}
        reserve.Reserver(Tools(), hosts, print).tend(after)
        return done

    return tend


FOR_1, RELEASE, GIVE_UP = ("reserve", [1]), ("release", False), ("release", True)


@pytest.mark.parametrize("words", ["", "1 --after 5", "1 --cancel --wait", "--after 5 --cancel", "0", "x"])
def test_usage_errors(words):
    done = program("reserve", *words.split())
    assert (done.returncode, done.stdout) == (3, "")


def test_the_emptiest_hosts_are_taken_and_no_more(tend):
    assert tend([host("a"), host("b", 3), host("c", 1)], [wide()]) == {"b": FOR_1, "c": FOR_1}
    assert tend([host("a", 2), host("b", 0, total=8), host("c")], [wide()]) == {"b": FOR_1}


def test_a_job_that_has_not_waited_or_cannot_fit_gets_nothing(tend):
    assert tend([host("a"), host("b")], [wide(waited=10), wide(2, nodes=3)]) == {}


def test_closed_hosts_and_those_that_others_drain_are_left_out(tend):
    slots = [host("a", 4, Start="false"), host("b", 4, Draining="true"), host("c"), host("d")]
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


@pytest.mark.parametrize(
    ("state", "kept"),
    [
        ({"Draining": "true", "DrainReason": '"condor-dedicated reserve"'}, True),
        ({"State": '"Drained"'}, True),
        ({"State": '"Owner"'}, True),
        ({"Draining": "true", "DrainReason": '"repair"'}, False),
        ({"Start": "MY.DedicatedAdmits =!= false && Healthy =?= true"}, False),
    ],
)
def test_a_reserved_host_is_kept_through_its_draining_unless_it_is_closed(tend, state, kept):
    done = tend([host("a", 4, **held(**{"Start": "false", **state})), host("b")], [wide(nodes=1)])
    assert done == ({"a": FOR_1} if kept else {"a": RELEASE, "b": FOR_1})


def test_one_made_by_hand_goes_before_an_older_job_s(tend):
    slots = [host("a", **held(2, DedicatedReservedByHand="true")), host("b")]
    assert tend(slots, [wide(), wide(2, nodes=1, waited=0)]) == {"a": ("reserve", [1, 2])}


def test_hosts_go_back_when_the_job_is_gone_or_leaves_its_room_unused(tend):
    assert tend([host("a", **held()), host("b")], []) == {"a": RELEASE}
    long_ago = str(int(time.time()) - reserve.PATIENCE - 1)
    assert tend([host("a", 4, **held(DedicatedReadySince=long_ago))], [wide(nodes=1)]) == {"a": GIVE_UP}
    assert tend([host("a", 4, DedicatedGaveUpOn="1")], [wide(nodes=1)]) == {}
