"""Time limits and the planner, on a default pool with init on every role."""

import json
import random
import re
import time

import pytest

from tests.configure import burst
from tests.configure.default_pool import SMALL, ask, each_release, on, pool_after_init, slots
from tests.configure.on_host import init
from tests.lab.host import wait_for
from tests.lab.pool import IDLE, RUNNING, SITE_CONFIG, parallel, serial

pytestmark = pytest.mark.pool

SITE_RULE = "SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = MaxHosts <= 12\n"
EDITS = ("MaxHosts 1", "DedicatedHoldUntil 0", "PreJobPrio1 9", "CondorDedicatedTimeLimit 1")


def job(pool, nodes, cores, seconds, limit=None, user="alice"):
    more = f"{SMALL}request_cpus = {cores}\narguments = {seconds}\n"
    return pool.queue(parallel(more + (f"allowed_execute_duration = {limit}" if limit else ""), nodes), user)


def in_status(pool, cluster):
    status = json.loads(pool.submit.attempt("condor-dedicated status --format json", "bob").stdout)
    return next(it for it in status["schedulers"][0]["queue"] if it["cluster"] == cluster)


def log(pool):
    return pool.submit.run("cat /var/log/condor/PlannerLog")


def started(pool, cluster, seconds=120):
    def date():
        what = f"{cluster} -af JobCurrentStartDate"
        return re.search(r"\d+", pool.ask_schedd(f"condor_q -all {what}; condor_history {what}"))

    return int(wait_for(date, lambda: f"job {cluster} to start: {slots(pool)}\n{log(pool)}", seconds)[0])


def refusal(pool, text):
    pool.submit.write("/home/alice/refused.sub", text)
    return pool.submit.attempt("condor_submit refused.sub", "alice").stderr


@pytest.mark.parametrize("suite", each_release("limits"))
def test_limits_bind_every_parallel_job_and_the_planner_then_ends_a_mixed_burst(suite):
    with pool_after_init(suite) as pool:
        init(pool.submit, "--max-time 1 --default-time 0:15 --reconfig")
        assert "at most 60 s" in refusal(pool, parallel("allowed_execute_duration = 61"))
        run = "condor-dedicated run -N 1 --mpi none --memory 64"
        assert "at most 60 s" in pool.submit.attempt(f"{run} --time 2 /bin/true", "alice").stderr
        assert pool.submit.attempt(f"{run} /bin/sleep 900", "alice").returncode == 124

        single = pool.queue(serial(1, SMALL + on(pool.execs[2])), "bob")
        endless = job(pool, 2, 3, 900)
        pool.wait_running(endless)
        assert pool.submit.attempt(f"condor_qedit {endless} CondorDedicatedTimeLimit 0", "alice").returncode
        following = job(pool, 2, 3, 1)
        foretold = in_status(pool, following)["expected_start"]
        assert abs(started(pool, following) - foretold) < 30
        assert "the time limit of 15 s is reached" in pool.submit.run("cat job.log", "alice")
        pool.wait_running(single)
        why = in_status(pool, wide := job(pool, 3, 4, 1))["start_unknown_because"]
        assert why == f"job {single} of bob on {pool.execs[2].name} has no known time limit"
        pool.submit.run(f"condor_rm {wide}", "alice")
        pool.submit.run("condor_rm bob", "bob")

        init(pool.submit, "--planner --reconfig")
        outcome = burst.play(pool, burst.mixed(random.Random(0), 6))
        assert (outcome.finished, outcome.crashes, outcome.lost_claims, outcome.second_starts) == (6, 0, 0, 0)
        wait_for(lambda: len(slots(pool)) == 3, lambda: f"the idle claims' end: {slots(pool)}")
        assert outcome.releases_by_startds  # and not only by UNUSED_CLAIM_TIMEOUT


@pytest.mark.parametrize("suite", each_release("planner"))
def test_the_planner_backfills_shares_caps_and_fails_open(suite):
    with pool_after_init(suite) as pool:
        pool.submit.write(SITE_CONFIG, SITE_RULE)
        init(pool.submit, "--planner --max-cores bob=8 --reconfig")
        assert "Small" in refusal(pool, parallel(nodes=13))

        first = job(pool, 2, 4, 900, limit=600)
        pool.wait_running(first)
        wide, long = job(pool, 3, 4, 1, limit=60), job(pool, 1, 1, 1, limit=900)
        assert started(pool, job(pool, 2, 1, 1, limit=60))
        serial_long = pool.queue(serial(1, SMALL), "bob")
        assert started(
            pool, pool.queue(serial(1, f"{SMALL}arguments = 1\nallowed_execute_duration = 60"), "bob")
        )
        assert all(pool.submit.attempt(f"condor_qedit {long} {edit}", "alice").returncode for edit in EDITS)
        pool.submit.run(f"condor_qedit {long} Requirements=true JobPrio=0 AllowedExecuteDuration=1", "alice")
        (verdict,) = pool.doctor(long)["jobs"]
        assert (verdict["verdict"], verdict["reason"]) == (
            "waiting",
            f"the planner holds it back behind job {wide}",
        )
        assert abs(in_status(pool, wide)["expected_start"] - started(pool, first) - 600) < 30

        too_big, bobs = job(pool, 3, 4, 1, user="bob"), job(pool, 2, 4, 1, limit=60, user="bob")
        wait_for(lambda: in_status(pool, bobs)["place"] == 2, lambda: f"bob to go first: {log(pool)}")
        assert pool.doctor(too_big)["jobs"][0]["cause"] == "over-core-cap"
        assert ask(pool, f"{long} {serial_long}", "JobStatus") == [str(IDLE)] * 2
        pool.submit.run(f"condor_rm {too_big} {serial_long}", "bob")
        pool.submit.run(f"condor_rm {first} {long}", "alice")
        assert started(pool, bobs) < started(pool, wide)

        blocker = job(pool, 1, 4, 900)
        pool.wait_running(blocker)
        wide = job(pool, 3, 4, 1)
        wait_for(lambda: set(pool.status("-af DedicatedReservedFor")) == {str(wide)}, "the reservation")
        pool.submit.run("pkill -STOP -f 'planner --lo[g]'")
        hung = time.time()
        small, single = job(pool, 2, 1, 900, user="bob"), pool.queue(serial(1, SMALL), "bob")
        pool.submit.run(f"condor_rm {wide}", "alice")
        assert started(pool, small, 150) < hung + 120
        pool.wait_running(single)

        pool.submit.run("pkill -KILL -f 'planner --lo[g]'")
        wait_for(lambda: set(pool.status("-af DedicatedReservedFor")) == {"undefined"}, "a new planner")
        assert ask(pool, "", "JobStatus NumShadowStarts") == [f"{RUNNING} 1"] * 3
        init(pool.submit, "--reconfig")
        wait_for(lambda: pool.submit.attempt("pgrep -f 'planner --lo[g]'").returncode, "the planner's end")
