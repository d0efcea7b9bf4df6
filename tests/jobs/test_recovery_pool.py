"""A job outlasts its hosts and its schedd, on partitionable slots."""

from pathlib import Path

import pytest

from tests.configure.default_pool import init_everywhere
from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, SITE_CONFIG, Pool, parallel
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
STEPS = Path(__file__).parents[1].joinpath("support/steps.sh").read_text()
SHAPE = ("-N", "2", "-c", "3", "--ranks-per-node", "1", "--mpi", "none")


@pytest.mark.xdist_group("recovery-host")
def test_a_detached_job_that_checkpoints_outlasts_a_host():
    with Pool(nodes=3, suite="forky", default_timers=True) as pool:
        pool.configure(exec=DEDICATED).start()
        pool.each(lambda host: host.run("touch /etc/stall"), pool.execs)
        workdir = WorkDir(pool)
        workdir.write("steps", STEPS)
        options = ("--checkpoint", "state", "--node-timeout", "20", "-e", "STALL=/etc/stall", "--detach")
        assert workdir.run(*SHAPE, *options, "./steps").returncode == 0
        (own,) = workdir.path.glob("condor-dedicated-*")

        def stalled():
            return [host for host in pool.execs if host.attempt("find /srv -name stalled").stdout]

        wait_for(lambda: len(stalled()) == 2, (own / "job.log").read_text, 240)
        lost = stalled()[0]
        pool.each(lambda host: host.run("rm /etc/stall"), pool.execs)
        lost.run("ip link set eth0 down")  # a host without power closes no connection
        lost.halt()
        # Not condor_q, as the schedd may stall while it calls the lost host.
        wait_for(lambda: "Job terminated" in (own / "job.log").read_text(), (own / "job.log").read_text, 500)
        assert (own / "out.0").read_text() == "step 1\nstep 2\nstep 3\nstep 4\nsum 10\nsum 10\n"
        assert workdir.files() == [own.name, "state", "steps"]
        assert workdir.sh("ls state; cat state/*").split() == ["step", "sum.0", "sum.1", "4", "10", "10"]
        assert not list(own.glob("*checkpoint*"))


@pytest.mark.xdist_group("recovery-schedd")
def test_run_follows_its_job_through_a_restart_of_the_schedd():
    with Pool(suite="forky", default_timers=True) as pool:
        pool.configure(exec=DEDICATED).start()
        pool.each(lambda host: host.run("touch /etc/stall"), pool.execs)
        run = WorkDir(pool).start(
            *SHAPE, "sh", "-c", "if [ -e /etc/stall ]; then echo first; sleep 900; fi; echo ran"
        )
        run.until("out", "first\nfirst\n")
        pool.each(lambda host: host.run("rm /etc/stall"), pool.execs)
        pool.submit.run("condor_restart -fast -schedd")
        assert run.wait() == 0, run.text("err")
        assert run.text("out") == "first\nfirst\nran\nran\n"
        assert "is disconnected" in run.text("err") or "will start again" in run.text("err")


@pytest.mark.xdist_group("recovery-remembered")
def test_a_detached_job_that_waits_outlasts_a_restart_of_a_schedd_that_forgets_plain_ones():
    with Pool(suite="forky", default_timers=True) as pool:
        init_everywhere(pool.start())
        workdir = WorkDir(pool)
        workdir.write("job.sh", "#!/bin/sh\necho ran\n")
        plain = pool.queue(parallel("hold = true"))
        job = workdir.run("--hold", "--parsable", "-o", "out", "job.sh", command="batch").stdout.strip()
        assert pool.ask_schedd(f"condor_q -allusers {job} -af:r JobUniverse").strip() == "11"
        started = pool.status("-schedd -af DaemonStartTime")
        wait_for(
            lambda: pool.ask_schedd("condor_q -allusers -af 'time() > QDate'").split() == ["true"] * 2, "time"
        )
        pool.submit.run("condor_restart -fast -schedd")
        wait_for(lambda: pool.status("-schedd -af DaemonStartTime") not in (started, []), "the restart")
        pool.submit.run("condor_release -all", "alice")
        wait_for(lambda: pool.ask_schedd(f"condor_history {job} -af ExitCode").strip() == "0", "its end")
        assert workdir.sh("cat out") == "ran\n"
        assert pool.doctor(plain)["jobs"][0]["cause"] == "job-forgotten"


@pytest.mark.xdist_group("recovery-late-slot")
def test_a_job_whose_slot_the_collector_shows_late_does_not_wait_for_schedd_interval():
    """25.14 ignores condor_reschedule, so there only init on the submit host helps."""
    with Pool(nodes=1, suite="trixie", default_timers=True) as pool:
        pool.configure(exec=DEDICATED, cm='COLLECTOR_REQUIREMENTS = SlotType =!= "Dynamic"\n').start()
        workdir = WorkDir(pool)
        job = workdir.run("-N", "1", "-c", "3", "--mpi", "none", "--detach", "echo", "up").stdout.strip()
        wait_for(lambda: pool.status("-af Cpus") == ["1"], "the claim")

        def passes():
            return pool.submit.path("/var/log/condor/SchedLog").read_text().count("potential dedicated")

        def shown():
            pool.execs[0].run("condor_reconfig -startd")
            return pool.status("-claimed -af Name")

        before = passes()
        pool.submit.run("condor_reschedule")
        wait_for(lambda: passes() > before, "a pass that finds no room")
        pool.cm.write(SITE_CONFIG, "")
        pool.cm.run("condor_reconfig -collector")
        wait_for(shown, "the dynamic slot")
        attach = workdir.start(job, command="attach")
        wait_for(lambda: attach.text("out") == "up\n" * 3, lambda: attach.text("err"))
        assert attach.wait() == 0


@pytest.mark.xdist_group("recovery-used-claim")
def test_a_job_gets_the_claim_of_one_that_used_more_memory_than_its_slot_had():
    """The default request_memory of 23.9 names MemoryUsage, which an idle claim keeps from its last job."""
    sampled = "STARTER_UPDATE_INTERVAL = 1\nPROCD_MAX_SNAPSHOT_INTERVAL = 1\n"
    with Pool(nodes=1, suite="trixie", default_timers=True) as pool:
        pool.configure(exec=f"{DEDICATED}{sampled}MEMORY = 256\n").start()  # the job's share is 128
        workdir, shape = WorkDir(pool), ("-N", "1", "-c", "3", "--ranks-per-node", "1", "--mpi", "none")
        hold = "import time; held = b'x' * (200 << 20); time.sleep(900)"
        job = workdir.run(*shape, "--detach", "python3", "-c", hold).stdout.strip()
        over = "-af 'MemoryUsage > Memory'"
        wait_for(lambda: "true" in pool.status(f"-direct {pool.execs[0].name} {over}"), "a sample", 240)
        workdir.run(job, command="cancel")
        wait_for(
            lambda: "true" in pool.status(f"-constraint 'Activity == \"Idle\"' {over}"), "the idle claim"
        )
        done = workdir.run(*shape, "--max-wait", "90", "echo", "ran")
        assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr
