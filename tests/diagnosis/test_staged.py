"""Each fault is staged on real daemons. The job stays put, and starts once doctor's fix has been typed."""

import json

import pytest

from tests.diagnosis.staged import GOOD, STAGED
from tests.lab.host import wait_for
from tests.lab.pool import RUNNING, Pool, parallel

pytestmark = pytest.mark.pool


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
    pool.start(case.startds)
    for text, runs in case.earlier_jobs:
        cluster = pool.queue(text)
        if runs:
            pool.wait_running(cluster)
    perform(pool, case.before_job)
    return pool.queue(case.job)


def diagnosis(pool, case, cluster):
    """The finding behind the expected verdict. The collector takes a moment to learn of a fault."""
    reports = []

    def expected():
        reports.append(pool.doctor(f"{cluster} --timeout 60", case.asked_on))
        if [(job["verdict"], job["cause"]) for job in reports[-1]["jobs"]] != [(case.verdict, case.cause)]:
            return None
        findings = [finding for finding in reports[-1]["findings"] if finding["id"] == case.cause]
        texts = [(f, [f["summary"], *f["evidence"], (f["fix"] or {}).get("text", "")]) for f in findings]
        return next((finding for finding, lines in texts if case.says in "\n".join(lines)), None)

    finding = wait_for(expected, lambda: f"{case.cause}, not\n{json.dumps(reports[-1], indent=1)}", 60)
    assert reports[-1]["exit"] == 2 or case.verdict != "blocked"
    return finding


@pytest.mark.parametrize("name", STAGED)
def test_the_printed_fix_starts_the_job(name):
    case = STAGED[name]
    with Pool() as pool:
        cluster = stage(pool, case)
        diagnosis(pool, case, cluster)
        wait_for(lambda: len(pool.status("-claimed -af Name")) >= case.claims, "the scheduler's claims")
        wait_for_passes(pool, 3)
        assert pool.job_status(cluster) != RUNNING
        fix = diagnosis(pool, case, cluster)["fix"]

        perform(pool, case.by_hand)
        for command in fix["commands"] if fix else ():
            pool.hosts[command["host"].partition(".")[0]].run(command["run"], command["user"] or "root")
        pool.wait_running(pool.queue(case.resubmitted) if case.resubmitted else cluster)


def test_a_job_that_fails_on_every_start_is_noticed():
    """HTCondor requeues it without end, where a serial job would be held."""
    with Pool() as pool:
        pool.configure(exec=GOOD).start()
        pool.queue(parallel("transfer_input_files = missing\nskip_filechecks = true"))

        def noticed():
            return {f["id"] for f in pool.doctor("--timeout 60")["findings"]} & {
                "job-keeps-restarting",
                "job-held",
            }

        assert wait_for(noticed, "doctor to notice", 180)
