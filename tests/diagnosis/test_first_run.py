"""From a stock pool and an idle job to a running one, with doctor and bare init."""

import json

import pytest

from tests.lab.host import wait_for
from tests.lab.pool import CALM, IDLE, Pool, parallel

pytestmark = pytest.mark.pool
PATIENT = "--timeout 60"


def causes(report):
    return [finding["id"] for finding in report["findings"] if finding["severity"] != "info"]


def test_a_stock_pool_goes_from_idle_to_running():
    with Pool() as pool:
        pool.configure(cm=CALM).start()
        for host in ("submit", "exec1"):
            report = pool.doctor(PATIENT, host)
            assert (report["exit"], report["jobs"], causes(report)) == (2, [], ["no-dedicated-resources"])

        cluster = pool.queue(parallel())
        log = "grep 'Found 0 potential dedicated resources' /var/log/condor/SchedLog"
        wait_for(lambda: pool.submit.attempt(log).stdout, "the scheduler to find nothing")
        report = pool.doctor(PATIENT)
        assert [(job["verdict"], job["cause"]) for job in report["jobs"]] == [
            ("blocked", "no-dedicated-resources")
        ]
        assert report["findings"][0]["hosts"] == [host.name for host in pool.execs]
        assert pool.job_status(cluster) == IDLE

        init = f"condor-dedicated init --reconfig --format json {PATIENT}"
        assert all(json.loads(host.run(init))["changed"] for host in pool.execs)
        pool.wait_running(cluster)
        wait_for(lambda: pool.doctor(PATIENT)["jobs"][0]["verdict"] != "starting", "its nodes to start")

        assert not any(json.loads(host.run(init))["changed"] for host in pool.execs)
        for host in ("submit", "exec1"):
            report = pool.doctor(PATIENT, host)
            assert (report["exit"], causes(report), report["not_checked"]) == (0, [], [])
            assert report["jobs"][0]["verdict"] == "running"
