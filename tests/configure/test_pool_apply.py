"""--reconfig, --slots, --group and --remove on real daemons. The submit host has both roles."""

import pytest

from tests.configure.on_host import FRAGMENT, QUICK_RESTART, attempt, files, init, refusal
from tests.lab.host import wait_for
from tests.lab.pool import RUNNING, SCHEDULER, SITE_CONFIG, Pool, parallel, serial

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("init-apply")]

BOTH = f"{QUICK_RESTART}use role:execute\nSCHEDD_NAME = mpi\n"
NAMED = SCHEDULER.replace("@", "@mpi@")


@pytest.fixture(scope="module")
def started():
    with Pool(nodes=1) as pool:
        yield pool.configure(exec=QUICK_RESTART, submit=BOTH).start(startds=2)


@pytest.fixture
def pool(started):
    yield started
    started.submit.attempt("condor_rm -all", "alice")
    for host, site in ((started.execs[0], QUICK_RESTART), (started.submit, BOTH)):
        host.write(SITE_CONFIG, site)
        if host.path(FRAGMENT).exists():
            init(host, "--remove --force --reconfig")
        else:
            host.run("condor_reconfig")


def slots(pool, host, attributes):
    return pool.status(f"-constraint 'Machine == \"{host.name}\" && DynamicSlot =!= True' -af {attributes}")


def test_bare_init_then_reconfig_then_no_change_then_remove(pool):
    host = pool.execs[0]
    host.write(SITE_CONFIG, f"{QUICK_RESTART}UPDATE_INTERVAL = 300\n")  # the default, longer than init waits
    stock = files(host)
    promised, first = init(host, "--check"), init(host)
    assert promised == first
    assert (first["changed"], first["path"], first["needs"], first["verified"]) == (
        True,
        FRAGMENT,
        "reconfig",
        True,
    )
    assert "--slots" in first["notes"][0]
    assert slots(pool, host, "DedicatedScheduler") == ["undefined"]

    applied = init(host, "--reconfig")
    assert (applied["changed"], applied["applied"], applied["needs"]) == (False, "reconfig", "nothing")
    assert slots(pool, host, "DedicatedScheduler DedicatedPolicy") == [f"{NAMED} opportunistic"]

    written = host.path(FRAGMENT).stat().st_mtime_ns
    again = attempt(host, "--reconfig --detailed-exitcodes")
    assert (again.returncode, again.stdout.split(":")[0]) == (0, "No change")
    assert "Applied" not in again.stdout
    assert host.path(FRAGMENT).stat().st_mtime_ns == written

    assert init(host, "--remove --reconfig")["changed"]
    assert files(host) == stock
    assert slots(pool, host, "DedicatedScheduler DedicatedPolicy") == ["undefined undefined"]


def test_remove_does_not_open_a_drained_host(pool):
    host = pool.execs[0]
    init(host, "--reconfig")
    pool.cm.run(f"condor-dedicated drain {host.name} --reason 'bad DIMM'")
    try:
        assert "drained (bad DIMM)" in refusal(host, "--remove --reconfig")
        # As if the startd were down: only the copy on disk tells.
        host.write(SITE_CONFIG, f"{QUICK_RESTART}STARTD_ADDRESS_FILE = /nowhere\n")
        assert "drained (bad DIMM)" in refusal(host, "--remove")
        # As if the reason had not been saved: only the startd tells.
        host.write(SITE_CONFIG, f"{QUICK_RESTART}SPOOL = /nowhere\n")
        assert "drained (bad DIMM)" in refusal(host, "--remove")
    finally:
        host.write(SITE_CONFIG, QUICK_RESTART)
        pool.cm.run(f"condor-dedicated drain {host.name} --cancel")
    assert init(host, "--remove --reconfig")["changed"]


def test_the_scheduler_is_resolved_and_a_near_match_is_refused(pool):
    host = pool.execs[0]
    assert init(host, "--check --scheduler SUBMIT")["settings"]["scheduler"] == "mpi@submit.lab.test"
    assert "Did you mean mpi@submit.lab.test?" in refusal(host, "--scheduler sumbit")
    forced = init(host, "--check --scheduler sumbit --force")
    assert (forced["settings"]["scheduler"], forced["verified"]) == ("sumbit", False)
    assert init(pool.cm, "--check")["settings"]["roles"] == ["central-manager"]
    assert "DAEMON_LIST has no STARTD" in refusal(pool.cm, "--role execute --reconfig")


def test_a_host_with_both_roles(pool):
    host = pool.submit
    assert init(host, "--policy prefer --reconfig")["settings"]["roles"] == ["execute", "submit"]
    result = init(host, "--role submit --unused-claim-timeout 60 --no-fifo --reconfig")
    assert (result["applied"], result["verified"]) == ("reconfig", True)
    loaded = host.run("condor_config_val -schedd UNUSED_CLAIM_TIMEOUT DEDICATED_SCHEDULER_USE_FIFO")
    assert loaded.split() == ["60", "False"]
    assert slots(pool, host, "DedicatedScheduler DedicatedPolicy") == [f"{NAMED} prefer"]

    assert init(host, "--remove --role submit --reconfig")["settings"]["roles"] == ["execute"]
    assert host.run("condor_config_val -schedd UNUSED_CLAIM_TIMEOUT").split() == ["600"]


def test_a_new_layout_waits_for_running_jobs_and_groups_work(pool):
    host = pool.execs[0]
    here = f'requirements = Machine == "{host.name}"'
    job = pool.queue(serial(1, here))
    pool.wait_running(job)
    wait_for(lambda: "Busy" in pool.status("-af Activity"), "the job's slot")
    # The site's own layout must not add to ours.
    host.write(SITE_CONFIG, f"{QUICK_RESTART}use feature:PartitionableSlot(2)\n")

    flags = "--slots static --group 'rack 1' --reconfig"
    held_back = init(host, flags)
    assert (held_back["applied"], held_back["needs"]) == ("reconfig", "restart")
    assert "1 running job" in held_back["notes"][-1]
    assert init(host, flags)["needs"] == "restart"
    history = pool.submit.run(f"condor_q -allusers {job} -af JobStatus NumShadowStarts")
    assert history.split() == [str(RUNNING), "1"]

    pool.submit.run(f"condor_rm {job}", "alice")
    wait_for(lambda: set(pool.status("-af Activity")) == {"Idle"}, "the job to end")
    done = init(host, flags)
    assert (done["changed"], done["applied"], done["needs"]) == (False, "restart", "nothing")
    assert slots(pool, host, "SlotType Cpus ParallelSchedulingGroup") == ["Static 1 rack 1"] * 4
    job = pool.queue(parallel("+WantParallelSchedulingGroups = True", nodes=4))
    pool.wait_running(job)

    # Claims that no job uses do not hold a restart back.
    pool.submit.run(f"condor_rm {job}", "alice")
    wait_for(lambda: slots(pool, host, "State Activity") == ["Claimed Idle"] * 4, "idle claims")
    said = attempt(host, "--slots whole-machine --reconfig").stdout
    assert "whole-machine   CHANGED from static" in said
    assert "none   CHANGED from rack 1" in said
    wait_for(lambda: slots(pool, host, "SlotType Cpus") == ["Static 4"], "one slot")

    assert init(host, "--remove --reconfig")["applied"] == "restart"
    assert slots(pool, host, "SlotType Cpus") == ["Partitionable 4"]


def test_a_site_expression_of_several_lines_is_applied_once(pool):
    host = pool.execs[0]
    host.write(SITE_CONFIG, f"{QUICK_RESTART}START @=end\n  Cpus > 0 &&\n  Memory > 0\n@end\n")
    assert init(host, "--reconfig")["applied"] == "reconfig"
    assert init(host, "--check")["needs"] == "nothing"
    # Each reading gives this one another value, which is no reason to wait.
    host.write(SITE_CONFIG, "START @=end\n  Cpus > 0 &&\n  $RANDOM_INTEGER(1, 999999) > 0\n@end\n")
    assert init(host, "--reconfig")["applied"] == "reconfig"


@pytest.mark.parametrize("daemon", ["startd", "collector"])
def test_a_stopped_daemon_fails_reconfig_and_nothing_changes(pool, daemon):
    host = pool.execs[0]
    victim = pool.cm if daemon == "collector" else host
    process = victim.run(f"condor_config_val -{daemon} PID").strip()
    victim.run(f"kill -STOP {process}")
    try:
        message = refusal(host, "--reconfig --scheduler submit.lab.test --timeout 6")
    finally:
        victim.run(f"kill -CONT {process}")
    assert "gave no answer within 6 s" in message
    assert "knows no" not in message


def test_a_change_that_the_collector_never_shows_is_undone(pool):
    host = pool.execs[0]
    host.write(SITE_CONFIG, f"{QUICK_RESTART}STARTD.COLLECTOR_HOST = cm.lab.test:9\n")
    assert "the collector does not show" in refusal(host, "--reconfig --wait 3")
    asked = (
        'condor_status -direct "$(head -1 $(condor_config_val STARTD_ADDRESS_FILE))" -af DedicatedScheduler'
    )
    wait_for(lambda: host.run(asked).split() == ["undefined"], "the startd to go back")
