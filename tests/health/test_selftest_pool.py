"""selftest, on a real pool that is first stock and then dedicated."""

import json

import pytest

from tests.lab.pool import STATIC, Pool
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool


def selftest(workdir, *words):
    done = workdir.run("--format", "json", *words, command="selftest")
    report = json.loads(done.stdout)
    assert (report["exit_status"], report["passed"]) == (done.returncode, done.returncode == 0)
    assert (workdir.queue(), workdir.files(), workdir.sh("find /tmp -name 'condor-dedicated-*'")) == (
        [],
        [],
        "",
    )
    return report, [stage["status"] for stage in report["stages"]]


def test_selftest_fails_with_a_diagnosis_until_the_pool_is_right():
    with Pool() as pool:
        workdir = WorkDir(pool.configure(exec=STATIC).start())
        report, statuses = selftest(workdir)
        assert (report["exit_status"], statuses) == (2, ["failed", *["skipped"] * 5])
        assert report["diagnosis"]["jobs"][0]["cause"] == "no-dedicated-resources"

        pool.each(lambda host: host.run("condor-dedicated init --reconfig --timeout 90"), pool.execs)
        report, statuses = selftest(workdir)
        assert (statuses, report["diagnosis"]) == (["passed"] * 6, None), report
        assert "across 2 hosts" in report["stages"][3]["summary"]

        # Each execute host still reaches the submit host, but not the other.
        pool.execs[0].run(f"ip route add prohibit {pool.execs[1].address}")
        done = workdir.run("--node-timeout", "10", command="selftest")
        stages = [line.split()[:2] for line in done.stdout.splitlines()]
        assert (done.returncode, workdir.queue()) == (2, []), done.stdout
        assert ["passed", "nodes-started"] in stages
        assert ["failed", "network"] in stages, done.stdout
