"""Each fault is staged on real daemons. The job stays put, and starts once doctor's fix has been typed."""

import json

import pytest

from tests.diagnosis.node_stalls import NODE_STALLS
from tests.diagnosis.staged import STAGED
from tests.diagnosis.stalls import STALLS
from tests.lab.host import wait_for
from tests.lab.pool import RUNNING, Pool

pytestmark = pytest.mark.pool

ALL_STALLS = {**STALLS, **NODE_STALLS}


def perform(pool, steps):
    """Each step is `host` or `user@host`, and a script."""
    for where, script in steps:
        user, _, name = where.rpartition("@")
        for host in pool.named(name):
            host.run(script, user or "root")


def wait_for_passes(pool, more):
    """Until the schedd has gone through its queue `more` times."""

    def updates():
        return int(next(iter(pool.status("-schedd -af UpdateSequenceNumber")), 0))

    enough = updates() + more
    wait_for(lambda: updates() >= enough, "the schedd's next passes")


def stage(pool, case):
    pool.configure(**case.config)
    perform(pool, case.before_start)
    pool.start(case.startds, case.schedds)
    for text, runs in case.earlier_jobs:
        cluster = pool.queue(text)
        if runs:
            pool.wait_running(cluster)
    perform(pool, case.before_job)
    cluster = pool.queue(case.job)
    perform(pool, case.after_job)
    return cluster


def gist(report):
    jobs = [(job["verdict"], job["cause"], job["stage"]) for job in report["jobs"]]
    return jobs, [finding["id"] for finding in report["findings"]]


def diagnosis(pool, case, cluster):
    """The report with the expected verdict. The collector takes a moment to learn of a fault."""
    reports = []

    def expected():
        reports.append(report := pool.doctor(f"{cluster} --timeout 15", case.asked_on, case.asker))
        texts = [[f["summary"], *f["evidence"], (f["fix"] or {}).get("text", "")] for f in report["findings"]]
        verdict, cause, stage = next(iter(gist(report)[0]), (None,) * 3)
        right = (verdict, cause) == (case.verdict, case.cause) and case.stage in (None, stage)
        return right and any(case.says in "\n".join(lines) for lines in texts)

    wait_for(expected, lambda: f"{case.cause}, not\n{json.dumps(reports[-1], indent=1)}", 120)
    assert reports[-1]["exit"] == 2 or case.verdict != "blocked"
    assert not [gap for gap in reports[-1]["not_checked"] if "bug" in gap["why"]]
    return reports[-1]


def mend(pool, case, cluster, report):
    fix = next(
        finding["fix"] for finding in report["findings"] if finding["id"] == (case.fix_of or case.cause)
    )
    perform(pool, case.by_hand)
    for command in fix["commands"] if fix else ():
        pool.hosts[command["host"].partition(".")[0]].run(command["run"], command["user"] or "root")
    return pool.queue(case.resubmitted) if case.resubmitted else cluster


@pytest.mark.parametrize("name", STAGED)
def test_the_printed_fix_starts_the_job(name):
    case = STAGED[name]
    with Pool(suite=case.suite) as pool:
        cluster = stage(pool, case)
        diagnosis(pool, case, cluster)
        wait_for(lambda: len(pool.status("-claimed -af Name")) >= case.claims, "the scheduler's claims")
        wait_for_passes(pool, 3)
        assert pool.job_status(cluster) != RUNNING
        pool.wait_running(mend(pool, case, cluster, diagnosis(pool, case, cluster)))


@pytest.mark.parametrize("name", ALL_STALLS)
def test_a_stall_is_named_live_and_in_a_snapshot_and_its_fix_makes_the_job_run(name):
    case = ALL_STALLS[name]
    with Pool(suite=case.suite) as pool:
        cluster = stage(pool, case)
        diagnosis(pool, case, cluster)
        if case.stage is None:
            wait_for_passes(pool, 3)
        report = diagnosis(pool, case, cluster)

        def saved():
            pool.submit.run("condor-dedicated snapshot --anonymize --timeout 15 -o pool.json", case.asker)
            return gist(pool.doctor(f"{cluster} --from pool.json", user=case.asker))

        wait_for(
            lambda: (it := saved()) == gist(report) or it == gist(diagnosis(pool, case, cluster)),
            lambda: f"{gist(report)}, not {saved()}",
        )
        cluster = mend(pool, case, cluster, report)

        def verdict():
            return next(iter(pool.doctor(f"{cluster} --timeout 60")["jobs"]), {"verdict": None})

        pool.wait_running(cluster, 180)
        wait_for(
            lambda: verdict()["verdict"] == "running", lambda: f"it to stay running, not {verdict()}", 180
        )


def test_a_job_that_has_recovered_is_running_with_no_finding():
    case = STALLS["execute-read-only-forky"]
    with Pool(suite=case.suite) as pool:
        cluster = stage(pool, case)
        wait_for(
            lambda: int(pool.ask_schedd("condor_q -all -af 'NumShadowStarts ?: 0'")) > 4, "failed starts"
        )
        perform(pool, case.by_hand)
        wait_for(lambda: gist(pool.doctor(cluster))[0] == [("running", None, None)], "it to run")
        assert pool.doctor(cluster)["findings"] == []
