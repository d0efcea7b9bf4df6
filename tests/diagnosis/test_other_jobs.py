"""Serial jobs, vanilla ones that want parallel scheduling, and jobs that have ended."""

import pytest

from condor_dedicated import diagnose
from condor_dedicated.snapshot.model import Origin
from tests.lab.host import wait_for
from tests.lab.image import SUITES
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel, serial
from tests.support.corpus import CORPUS
from tests.support.snapshots import NOW, ad, config, job, judge, slot, snapshot

pytestmark = pytest.mark.unix


def vanilla(**sources):
    return job(nodes=1, JobUniverse=5, Scheduler=None, **sources)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("want-parallel-scheduling", ("blocked", "not-enough-resources")),
        ("shutting-down", ("waiting", "slots-unavailable")),
        ("other-hosts-are-free", ("starting", None)),
    ],
)
def test_recorded_case(case, expected):
    last = diagnose(saved=CORPUS.parent / "cases" / case).jobs[-1]
    assert (last.verdict.value, last.cause) == expected


def test_a_serial_job_is_judged_only_when_named_and_against_all_slots():
    pool = snapshot([slot(DedicatedScheduler=None)], [vanilla()])
    assert judge(pool).jobs == ()
    report = judge(pool, clusters=[1])
    assert (report.jobs[0].verdict.value, report.jobs[0].stage, report.exit_status) == (
        "starting",
        "matched",
        0,
    )


def test_a_serial_job_that_may_flock_is_not_blocked():
    for configs, expected in (
        ([], "blocked"),
        ([config("submit", Origin.SCHEDD, FLOCK_TO="cm2")], "unknown"),
    ):
        report = judge(snapshot(jobs=[vanilla(RequestMemory=9999)], configs=configs), clusters=[1])
        assert report.jobs[0].verdict.value == expected


@pytest.mark.parametrize(("never", "verdict"), [("false", "waiting"), ("true", "blocked")])
def test_a_job_that_waits_for_a_dependency_says_so(never, verdict):
    waits = job(JobUniverse=7, Scheduler=None, CondorDedicatedWaits="true", CondorDedicatedNever=never)
    (found,) = judge(snapshot(jobs=[waits]), clusters=[1]).jobs
    assert (found.verdict.value, "--dependency" in found.reason) == (verdict, True)


def test_a_dagman_job_runs_without_a_slot_and_brings_its_nodes():
    dagman = job(1, 1, JobUniverse=7, JobStatus=2, Scheduler=None, ShadowBday=NOW - 600)
    pool = snapshot(jobs=[dagman, job(2, nodes=9, DAGManJobId=1), job(3, nodes=9)])
    report = judge(pool, clusters=[1])
    assert [(it.cluster, it.verdict.value) for it in report.jobs] == [(1, "running"), (2, "blocked")]
    assert report.exit_status == 2


def test_a_signal_is_an_exit_code_as_a_shell_gives_it():
    killed = job(JobStatus=4, ExitBySignal="true", ExitSignal=9)
    assert judge(snapshot(history=(killed,)), clusters=[1]).jobs[0].exit_code == 137


@pytest.mark.pool
@pytest.mark.parametrize("suite", SUITES)
def test_on_real_daemons(suite):
    with Pool(nodes=1, suite=suite) as pool:
        pool.configure(exec=DEDICATED + STATIC).start()

        def asked(arguments, host="submit"):
            (verdict,) = pool.doctor(f"{arguments} --timeout 60", host)["jobs"]
            return verdict

        pool.submit.write("/home/alice/fails", "#!/bin/sh\nexit 7\n", 0o755)
        failed = pool.queue(parallel("executable = fails"))
        wait_for(lambda: pool.job_status(failed) is None, "the job to end")
        for host in ("submit", "exec1"):
            assert (asked(failed, host)["verdict"], asked(failed, host)["exit_code"]) == ("ended", 7)

        big = pool.queue(serial(3, "request_memory = 5000"))
        for arguments in (big, "--submit-file job.sub"):
            assert asked(arguments)["cause"] == "request-exceeds-slot" and asked(arguments)["funnel"]
        assert pool.doctor("--timeout 60")["jobs"] == []
        pool.submit.run(f"condor_rm {big}", "alice")
        assert "via condor_rm (by user alice), before it ever started" in asked(big)["reason"]
        assert pool.submit.attempt("condor-dedicated doctor 99", "alice").returncode == 3

        wanting = pool.queue(serial(1, "+WantParallelScheduling = true\n+MaxHosts = 9\n+MinHosts = 9"))
        assert [(it["cluster"], it["cause"]) for it in pool.doctor("--timeout 60")["jobs"]] == [
            (wanting, "not-enough-resources")
        ]


def test_a_serial_job_in_a_pool_without_slots_is_told_so():
    (found,) = judge(snapshot([], [vanilla()], masters=(ad(Machine='"cm.lab.test"'),)), clusters=[1]).jobs
    assert (found.verdict.value, found.reason) == ("unknown", "the pool has no slot at all")


def test_like_jobs_of_two_schedds_each_get_the_funnel_of_their_own_slots():
    other = '"DedicatedScheduler@other.lab.test"'
    slots = [slot("exec1"), slot("exec2"), slot("exec3", DedicatedScheduler=other)]
    report = judge(snapshot(slots, [job(1, nodes=1), job(2, nodes=1, Scheduler=other)]))
    counts = {it.cluster: {step.label: step.count for step in it.funnel} for it in report.jobs}
    assert [counts[cluster]["that accept the job"] for cluster in (1, 2)] == [2, 1]
