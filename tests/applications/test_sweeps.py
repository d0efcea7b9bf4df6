"""Sweeps that need Apptainer, a shared folder or many minutes, all with HTCondor's own timers."""

import tempfile
from pathlib import Path

import pytest

from tests.lab import image
from tests.lab.pool import DEDICATED, Pool
from tests.launcher.mpis import from_conda, needs_conda
from tests.support.teaching_lab import outlasts_its_hosts
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool


def test_hosts_come_and_go_in_a_pool_of_release_25_that_init_has_configured():
    with Pool(3, suite="forky", default_timers=True) as pool:
        pool.start()
        pool.each(lambda host: host.run("condor-dedicated init --reconfig"), pool.hosts.values())
        print(f"running elsewhere {outlasts_its_hosts(pool):.0f} s after the power cut")


@pytest.fixture(scope="module")
def pool():
    """Jobs run as their owner, and every host has /shared."""
    needs_conda()
    with tempfile.TemporaryDirectory(dir=image.CACHE) as shared:
        Path(shared).chmod(0o777)
        binds = {**from_conda("apptainer"), "/opt/image": image.base("forky"), "/shared": shared}
        with Pool(suite="forky", default_timers=True, binds=binds) as pool:
            pool.each(lambda host: host.run("mount -o remount,rw,bind /shared"), pool.hosts.values())
            domain = "UID_DOMAIN = lab.test\n"
            yield pool.configure(exec=DEDICATED + domain, submit=domain, cm=domain).start()


@pytest.fixture(params=[(), ("-N", "2", "--mpi", "none")], ids=["serial", "parallel"])
def sweep(request, pool):
    """Runs a sweep of one task with x = 5, and returns its exit code and the lines of its stdout."""
    workdir = WorkDir(pool)
    workdir.write("apptainer.sh", "PATH=/opt/apptainer/bin:$PATH\n")

    def sweep(*words, before=""):
        options = ("--each", "x=5", "--output-dir", "out", "--wait", *request.param)
        done = workdir.run(*options, *words, command="sweep", before=before)
        print(done.stderr, workdir.sh(f"{before} true; cat out/x=5/stderr"))
        return done.returncode, set(workdir.sh(f"{before} true; cat out/x=5/stdout").splitlines())

    return sweep


def test_a_container_with_a_checkpoint(sweep):
    options = ("--setup", "apptainer.sh", "--container", "/opt/image", "--no-transfer", "--checkpoint", "s")
    script = "[ -e s ] || { echo {x} >s; exit 85; }; echo $APPTAINER_CONTAINER $(cat s)"
    assert sweep(*options, "sh", "-c", script) == (0, {"/opt/image 5"})


def test_a_shared_file_system(sweep, request):
    folder = f"/shared/{request.node.callspec.id}"
    before = f"mkdir -p {folder}; cd {folder}; echo here >seen; MINE=mine"
    assert sweep("--shared-fs", "sh", "-c", "echo {x} $MINE $(cat seen)", before=before) == (
        0,
        {"5 mine here"},
    )


@pytest.mark.parametrize("options", [(), ("--setup", "apptainer.sh")])
def test_a_signal_and_the_time_limit(sweep, options):
    script = "trap 'echo warned {x}' USR1; while :; do sleep 1; done"
    assert sweep(*options, "-t", "0:15", "--signal", "USR1@5", "sh", "-c", script) == (124, {"warned 5"})
