"""The planner's passes, on a list of ads and a clock that the test moves."""

import time

import pytest

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor import admin
from condor_dedicated.condor.codes import HELD, REMOVED
from condor_dedicated.condor.queries import QueryResult
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.model.jobs import queued_jobs
from condor_dedicated.scheduling import gate, gatekeeper, queue
from condor_dedicated.snapshot.model import Origin
from tests.diagnosis.grid.planner import gated
from tests.support.snapshots import NOW, SCHEDD, config, job, partitionable, slot

pytestmark = pytest.mark.unix

START = "MY.DedicatedAdmits =!= false && MY.DedicatedLetsGo =!= true"


def host(name, *claims):
    """Each claim is a dynamic slot of two cores that the scheduler has made."""
    whole = partitionable(name, Cpus=4 - 2 * len(claims), TotalSlotCpus=4, SlotID=1, Start=START)
    state = dict(
        DynamicSlot="true", Cpus=2, State='"Claimed"', CurrentRank=1e10, EnteredCurrentState=NOW - 50
    )
    return [whole, *(slot(name, f"1_{n}", **state, Activity=f'"{it}"') for n, it in enumerate(claims, 1))]


class Site:
    """`done` has what the last pass did."""

    def __init__(self, monkeypatch):
        self.now, self.slots, self.done = NOW, [*host("a"), *host("b")], []
        self.keeper = gatekeeper.Gatekeeper(Tools(), SCHEDD, config("submit", Origin.DISK), print)
        monkeypatch.setattr(time, "time", lambda: self.now)
        monkeypatch.setattr(gatekeeper, "slots_for", lambda *_: self.slots)
        monkeypatch.setattr(gatekeeper, "whole_ads", lambda tools, schedd, line: list(line))
        monkeypatch.setattr(gatekeeper, "daemon_ads", lambda *_: ())
        monkeypatch.setattr(admin, "reschedule", lambda *_: None)
        monkeypatch.setattr(admin, "update_machine_ad", self._update)
        monkeypatch.setattr(gate, "let_through", lambda _, job: self.done.append(f"open {job.cluster}"))
        monkeypatch.setattr(gate, "set_aside", lambda _, job, __: self.done.append(f"aside {job.cluster}"))
        monkeypatch.setattr(gate, "keep_closed", lambda *_: self.done.append("renew"))

    def _update(self, tools, startd, attributes):
        if "DedicatedLetsGo" in attributes:
            self.done.append(f"end claims on {startd[0]}")

    def step(self, *jobs, after=0):
        self.now, self.done = self.now + after, []
        self.keeper.carry_out(queued_jobs(jobs, SCHEDD))
        return self.done


@pytest.fixture
def site(monkeypatch):
    return Site(monkeypatch)


def test_one_job_is_let_through_at_a_time(site):
    assert site.step(gated(1), gated(2)) == ["open 1", "renew"]
    assert site.step(job(1), gated(2)) == ["renew"]
    assert site.step(gated(2)) == ["open 2", "renew"]


def test_the_gate_of_a_job_that_the_schedd_has_forgotten_is_left_to_open(site, monkeypatch):
    schedd = Ad({"Name": f'"{SCHEDD}"', "DaemonStartTime": str(NOW - 5), "CondorVersion": '"25.14.1"'})
    monkeypatch.setattr(gatekeeper, "daemon_ads", lambda _, kind: (schedd,) if kind == "schedds" else ())
    monkeypatch.setattr(gate, "keep_closed", lambda _, __, but: site.done.append(f"renew but {but}"))
    plain, ours = (gated(cluster).updated({"QDate": str(NOW - 60)}) for cluster in (1, 2))
    ours = ours.updated({"CondorDedicatedRemembered": "true"})
    assert site.step(plain, ours) == ["open 2", "renew but [1, 2]"]


def test_no_gate_is_renewed_while_no_plan_can_be_made(site, monkeypatch):
    def no_collector(*_):
        raise ToolError("no answer")

    monkeypatch.setattr(gatekeeper, "slots_for", no_collector)
    with pytest.raises(ToolError):
        site.step(gated())
    assert site.done == []


def test_a_job_that_does_not_start_gives_way_to_other_users(site):
    others = gated(2, DedicatedHoldUntil=NOW + 999), gated(3, DedicatedHoldUntil=NOW + 999, Owner='"bob"')
    site.step(gated(1), *others)
    assert site.step(job(1), *others, after=500) == ["aside 1", "renew"]
    assert site.step(gated(1, DedicatedSetAsideUntil=site.now + 300), *others) == ["open 3", "renew"]


def test_idle_claims_go_to_a_job_of_their_size_and_are_ended_for_any_other(site):
    site.slots = [*host("a", "Idle"), *host("b", "Idle")]
    assert site.step(gated(1, RequestCpus=2)) == ["open 1", "renew"]
    assert sorted(site.step(gated(2))) == ["end claims on a", "end claims on b", "renew"]
    assert "open 3" not in site.step(gated(3, RequestCpus=2))  # the collector has yet to show their end
    assert "open 3" in site.step(gated(3, RequestCpus=2), after=20)  # a startd may never end them


def test_claims_that_come_free_late_also_get_their_time_to_end(site):
    site.slots = [*host("a", "Idle"), *host("b")]
    waiting = gated(1, RequestCpus=4, DedicatedHoldUntil=NOW + 999)
    assert "end claims on a" in site.step(waiting)
    site.slots = [*host("a"), *host("b", "Idle")]
    assert "end claims on b" in site.step(waiting, after=11)
    assert "open 1" not in site.step(waiting, after=2)  # it could be started on a claim that then ends
    assert "open 1" in site.step(waiting, after=20)


def test_no_claim_is_ended_where_a_parallel_job_could_end_at_that_moment(site):
    site.slots = [*host("a", "Busy", "Idle"), *host("b", "Idle")]
    running = job(9, nodes=1, JobStatus=2, RemoteHosts='"slot1_1@a.lab.test"')
    assert site.step(running) == ["end claims on b", "renew"]


@pytest.mark.parametrize("status", [REMOVED, HELD])
def test_nor_where_a_job_is_on_its_way_out(site, monkeypatch, status):
    site.slots = [*host("a", "Idle"), *host("b")]
    leaving = job(9, nodes=1, JobStatus=status, CurrentHosts=1, RemoteHosts='"slot1_1@a.lab.test"')
    monkeypatch.setattr(queue, "parallel_jobs", lambda *_: QueryResult([leaving], 0, []))
    site.keeper.carry_out(queue.brief_queue(Tools(), SCHEDD))
    assert site.done == ["renew"]


def test_a_host_that_does_not_answer_is_left_alone_for_a_while(site, monkeypatch):
    def update(tools, startd, attributes):
        site.done.append(f"ask {startd[0]}")
        if startd[0] == "a":
            raise ToolError("no answer")

    monkeypatch.setattr(admin, "update_machine_ad", update)
    assert sorted(site.step(gated(RequestCpus=4))) == ["ask a", "ask b", "open 1", "renew"]
    assert site.step(job(RequestCpus=4), after=5) == ["ask b", "renew"]
