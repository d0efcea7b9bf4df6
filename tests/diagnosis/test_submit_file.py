"""doctor --submit-file, with the real condor_submit and a live pool."""

import pytest

from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel, serial

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("submit-file")]
INVALID = ("blocked", "invalid-job")


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        pool.configure(exec=f'{DEDICATED}{STATIC}START = TARGET.Owner == "alice"\n').start()
        wait_for(lambda: len(pool.status("-af Name")) == 8 and pool.status("-negotiator -af Name"), "all ads")
        yield pool


def judged(pool, content, user="alice"):
    pool.submit.write(f"/home/{user}/job.sub", content)
    report = pool.doctor("--submit-file job.sub --timeout 60", user=user)
    assert pool.submit.run("condor_q -allusers -af ClusterId; ls", user) == "job.sub\n"
    return report


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (parallel(), ("starting", None)),
        (parallel().replace("\n", "\r\n").replace("universe", "Universe"), ("starting", None)),
        (parallel(nodes=9), ("blocked", "not-enough-resources")),
        (parallel("request_cpus = 2"), ("blocked", "request-exceeds-slot")),
        (parallel("request_gpus = 1"), ("blocked", "request-exceeds-slot")),
        (parallel("should_transfer_files = no"), ("blocked", "job-requirements")),
        (parallel("universe = mpi"), INVALID),
        (parallel('machine_count = "2"'), INVALID),
        (serial(1, "machine_count = 2"), INVALID),
        (parallel().encode("utf-16"), INVALID),
        (serial(), ("starting", None)),
    ],
    ids=range(11),
)
def test_verdict(pool, content, expected):
    (job,) = judged(pool, content)["jobs"]
    assert (job["cluster"], job["verdict"], job["cause"]) == (None, *expected)


def test_the_job_is_judged_as_its_submitters(pool):
    assert judged(pool, parallel(), "bob")["jobs"][0]["cause"] == "start-rejects-job"


@pytest.mark.parametrize(
    ("lines", "warnings"),
    [
        ("output = out", {"output-collision", "output-may-truncate"}),
        ('executable = condor_mpirun\noutput = out\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"', set()),
        ("output = /tmp/out.$(Node)", {"output-may-truncate"}),
        ('output = out.$(Node)\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"', set()),
        ("container_image = docker://debian", {"container-ignored"}),
        ("executable = /usr/bin/mpirun", {"mpirun-as-executable"}),
    ],
)
def test_warnings(pool, lines, warnings):
    findings = judged(pool, parallel(lines))["findings"]
    assert {finding["id"] for finding in findings if finding["severity"] == "warning"} == warnings
