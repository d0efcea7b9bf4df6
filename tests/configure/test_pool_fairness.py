"""A default pool after init: partitionable slots and HTCondor's own timers. The tests are one story."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.configure.default_pool import (
    SMALL,
    ask,
    each_release,
    empty_out,
    init_everywhere,
    on,
    slots,
    two_cycles,
)
from tests.configure.on_host import FOLDER, FRAGMENT, QUICK_RESTART, attempt, init
from tests.lab.host import wait_for
from tests.lab.pool import IDLE, RUNNING, SCHEDULER, SITE_CONFIG, Pool, parallel, serial

pytestmark = pytest.mark.pool

DATA = Path(__file__).parents[1] / "data"
BRIEF = f'{SMALL}arguments = 0\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"\n'
FORGED = f'{SMALL}+Scheduler = "{SCHEDULER}"\n'


@pytest.fixture(scope="module", params=each_release("fair"))
def started(request):
    with Pool(nodes=3, suite=request.param, default_timers=True) as pool:
        pool.configure(exec=QUICK_RESTART).start()
        pool.execs[0].write(FRAGMENT, (DATA / "fragments/format-1-opportunistic.config").read_bytes())
        pool.execs[0].run("condor_reconfig")
        yield pool


@pytest.fixture(scope="module")
def quick(started):
    init_everywhere(started)
    return started


@pytest.fixture
def pool(quick):
    yield quick
    empty_out(quick)


def run_to_the_end(pool, nodes, cores, more=""):
    """Well within SCHEDD_INTERVAL and UNUSED_CLAIM_TIMEOUT, and at the first try."""
    job = pool.queue(parallel(f"{BRIEF}request_cpus = {cores}\n{more}", nodes))
    wait_for(lambda: pool.job_status(job) is None, lambda: f"{nodes} x {cores} to end: {slots(pool)}", 150)
    code, starts = wait_for(lambda: history(pool, job), "the history")
    assert (code, starts) == ("0", "1")


def failed_releases(pool):
    """A startd's release that crosses the schedd's deactivation fails."""
    logs = (host.path("/var/log/condor/StartLog").read_text() for host in pool.execs)
    return sum(log.count("Can't connect to schedd") for log in logs)


def releases(pool):
    return pool.submit.path("/var/log/condor/SchedLog").read_text().count("Got RELEASE_CLAIM")


@contextmanager
def configured(host, line):
    host.write(f"{FOLDER}/60-more.config", f"{line}\n")
    host.run("condor_reconfig")
    try:
        yield
    finally:
        host.run(f"rm {FOLDER}/60-more.config; condor_reconfig")


def history(pool, cluster):
    return pool.submit.run(f"condor_history {cluster} -limit 1 -af ExitCode NumShadowStarts").split()


def test_a_released_fragment_is_named_by_doctor_and_upgraded_in_place(started):
    pool, host = started, started.execs[0]
    wait_for(lambda: "opportunistic" in pool.status("-af DedicatedPolicy"), "the old policy")
    (finding,) = [one for one in pool.doctor()["findings"] if one["id"] == "policy-outdated"]
    assert finding["hosts"] == [host.name]
    flags = "--scheduler submit.lab.test --group 'rack 1'"
    assert "Would upgrade it from format 1 to 5" in attempt(host, f"{flags} --check").stdout
    result = init(host, f"{flags} --reconfig")
    assert (result["changed"], result["upgraded_from"], result["applied"]) == (True, 1, "reconfig")
    assert (result["settings"]["group"], result["backup"]) == ("rack 1", None)
    assert result["changes"] == [{"setting": "keep_start", "from": "none", "to": "rules"}]
    assert not init(host, flags)["changed"]
    assert "policy-outdated" not in [one["id"] for one in pool.doctor()["findings"]]


def test_with_init_on_the_execute_nodes_alone_a_job_runs(started):
    started.each(lambda host: init(host, "--reconfig"), started.execs)
    run_to_the_end(started, 6, 1)


def test_the_negotiator_gets_quick_timers_only_if_the_schedd_bears_them(started):
    def found():
        return [it for it in started.doctor()["findings"] if it["id"] == "timers-crash-schedd"]

    crashes = started.suite == "trixie"
    assert init(started.cm, "--reconfig")["settings"]["timers"] == ("keep" if crashes else "quick")
    assert not found()
    assert ("timers-crash-schedd" in attempt(started.cm, "--timers quick --reconfig").stderr) == crashes
    findings = found()
    assert [it["hosts"] for it in findings] == [[started.submit.name]] * crashes
    for finding in findings:
        started.submit.run(finding["fix"]["commands"][0]["run"])
    assert not found()


def test_with_init_on_all_roles_no_claim_is_lost(pool):
    assert pool.cm.run("condor_config_val -negotiator NEGOTIATOR_MIN_INTERVAL").split() == ["1"]
    assert pool.submit.run("condor_config_val -schedd SCHEDD_MIN_INTERVAL").split() == ["1"]
    for nodes, cores in ((12, 1), (3, 4), (12, 1)):
        run_to_the_end(pool, nodes, cores)
    assert releases(pool) == 0


def test_no_startd_ends_a_parallel_claim_that_is_past_the_site_s_worklife(pool):
    host, before = pool.execs[0], releases(pool)
    with configured(host, "CLAIM_WORKLIFE = 0"):
        for _ in range(2):
            run_to_the_end(pool, 2, 1, f"arguments = 2\n{on(host)}")
        assert releases(pool) == before
        empty_out(pool)  # the collector keeps the ad of a slot that ends just after a reconfig


def cross_release_and_deactivation(pool, host):
    """The startd goes on, and finds its starter gone, while the schedd waits to deactivate the claim."""
    job = pool.queue(parallel(SMALL + on(host), nodes=1))
    wait_for(lambda: pool.status("-af Activity").count("Busy") == 1, "the node")
    reaped = "tail -n 5 /var/log/condor/SchedLog | grep -q 'died with signal'"
    host.run("kill -STOP $(pidof condor_startd); kill -KILL $(pidof condor_starter)")
    try:
        pool.submit.run("kill -KILL $(pidof condor_shadow)")
        wait_for(lambda: pool.submit.attempt(reaped).returncode == 0, f"the end of job {job}'s shadow")
    finally:
        host.run("kill -CONT $(pidof condor_startd)")


@pytest.mark.xdist_group("crossing")
def test_doctor_names_an_earlier_fragment_that_stalled_the_schedd():
    with Pool(nodes=1, suite="trixie", default_timers=True) as pool:
        pool.execs[0].write(FRAGMENT, (DATA / "fragments/format-3-execute.config").read_bytes())
        init(pool.start().submit, "--reconfig")
        init(pool.cm, "--reconfig")

        def found():
            return [it for it in pool.doctor()["findings"] if it["id"] == "release-stalls-schedd"]

        def crossed():  # on a busy machine the startd may go on before the schedd has called it
            empty_out(pool)
            before = releases(pool)
            cross_release_and_deactivation(pool, host)
            wait_for(lambda: failed_releases(pool) or releases(pool) > before, "the release")
            return failed_releases(pool)

        host = pool.execs[0]
        assert any(crossed() for _ in range(3))
        (finding,) = wait_for(found, lambda: pool.submit.run("tail -n 30 /var/log/condor/SchedLog"))
        assert "policy-outdated" in [it["id"] for it in pool.doctor()["findings"]]
        for command in finding["fix"]["commands"]:
            assert "keep-start            rules   CHANGED from health" in host.run(command["run"])
        wait_for(lambda: not found(), "the finding to go")


def test_no_serial_job_is_evicted_while_free_cores_would_do(pool):
    pool.queue(
        serial(3, f'{SMALL}requirements = Machine == strcat("exec", $(Process) + 1, ".lab.test")'), "bob"
    )
    wait_for(lambda: pool.status("-af Activity").count("Busy") == 3, "the busy slots")
    pool.wait_running(pool.queue(parallel(SMALL, nodes=6)))
    assert ask(pool, "bob", "JobStatus NumShadowStarts") == [f"{RUNNING} 1"] * 3
    ranks = "-constraint 'Activity == \"Busy\" && JobUniverse == 11' -af 'int(CurrentRank)'"
    wait_for(lambda: pool.status(ranks) == ["10000000000"] * 6, "a rank that no other job beats")


def test_a_closed_host_stays_closed_until_it_is_opened(pool):
    host, closed = pool.execs[2], (DATA / "configs/closed-host.config").read_text()
    host.write(SITE_CONFIG, f"{closed}START = $(START) && KeyboardIdle > 1e9\n")
    try:
        said = attempt(host, "--reconfig").stdout
        assert "START clause kept: Healthy =?= True" in said
        assert "about the keyboard: KeyboardIdle > 1e9" in said
        job = pool.queue(parallel(SMALL + on(host), nodes=1))
        two_cycles(pool)
        assert ask(pool, job, "JobStatus LastRejMatchReason=!=undefined") == [f"{IDLE} true"]
        host.write(f"{FOLDER}/60-open.config", "Healthy = True\nAcceptJobs = True\n")
        host.run("condor_reconfig")
        pool.wait_running(job)
    finally:
        host.write(SITE_CONFIG, QUICK_RESTART)
        init(host, "--reconfig")


def test_a_serial_job_cannot_pass_for_a_parallel_one(pool):
    host = pool.execs[2]
    init(host, "--policy dedicated --reconfig")
    try:
        two_faced = "ifThenElse(isUndefined(TARGET.Cpus), {}, {})"
        jobs = [
            pool.queue(serial(1, FORGED + on(host) + more), "bob")
            for more in (
                "",
                f"+JobUniverse = {two_faced.format(5, 11)}",
                f"+WantParallelScheduling = {two_faced.format('false', 'true')}",
            )
        ]
        assert pool.submit.attempt(f"condor_qedit {jobs[0]} WantParallelScheduling true", "bob").returncode
        honest = pool.queue(serial(1, f"{SMALL}{on(host)}+WantParallelScheduling = True\nmachine_count = 1"))
        pool.wait_running(honest)
        two_cycles(pool)
        assert ask(pool, "bob", "JobStatus") == [str(IDLE)] * 3
    finally:
        init(host, "--reconfig")


def test_init_names_the_queued_jobs_that_a_change_would_block(pool):
    pool.wait_running(pool.queue(parallel(f"{SMALL}request_cpus = 4", nodes=3)))
    shapes = ((3, 4), (1, 4), (2, 1), (4, 4))
    jobs = [pool.queue(parallel(f"{SMALL}request_cpus = {cores}", nodes), "bob") for nodes, cores in shapes]
    assert init(pool.execs[0], "--slots static --check")["blocked_jobs"] == [
        {"cluster": jobs[0], "owner": "bob", "for_good": True},
        {"cluster": jobs[1], "owner": "bob", "for_good": False},
    ]
    said = attempt(pool.execs[0], "--remove --check").stderr
    assert f"warning: queued job {jobs[0]} (bob) could then never start" in said
    assert init(pool.execs[0], "--policy prefer --check")["blocked_jobs"] == []


def test_status_tells_the_order_and_users_can_take_turns(pool):
    whole = f"{SMALL}request_cpus = 4\npriority = 10\n"

    def line():
        done = pool.submit.attempt("condor-dedicated status --format json", "alice")
        return [one["owner"] for one in json.loads(done.stdout)["schedulers"][0]["queue"]][1:]

    def fill():
        first = pool.queue(parallel(whole, nodes=3))
        pool.wait_running(first)
        for _ in range(2):
            pool.queue(parallel(f"{whole}+PreJobPrio1 = 99", nodes=3))
        return first, pool.queue(parallel(SMALL, nodes=2), "bob")

    fill()
    assert line() == ["alice", "alice", "bob"]
    assert "not by fair share" in " ".join(pool.submit.attempt("condor-dedicated status").stdout.split())
    for user in ("bob", "alice"):
        pool.submit.run(f"condor_rm {user}", user)

    assert init(pool.submit, "--turns --reconfig")["verified"]
    first, small = fill()
    wait_for(lambda: "true" not in ask(pool, "", "'PreJobPrio1 < -1e8'"), "the turns")
    assert line() == ["bob", "alice", "alice"]
    assert pool.submit.attempt(f"condor_qedit {small - 1} PreJobPrio1 99", "alice").returncode
    pool.submit.run(f"condor_rm {first}", "alice")
    pool.wait_running(small)


def test_doctor_s_fix_works_under_a_later_slot_layout(pool):
    host = pool.execs[1]
    later = (DATA / "configs/later-slot-layout.config").read_text().replace("example.org", "lab.test")
    host.write(f"{FOLDER}/90-later.config", later)
    host.run(f"rm {FRAGMENT}; condor_restart -daemon startd")
    shape = f"-constraint 'Machine == \"{host.name}\"' -af SlotType Cpus"
    wait_for(lambda: pool.status(shape) == ["Partitionable 2"], "the later layout")
    (finding,) = [one for one in pool.doctor()["findings"] if one["id"] == "rank-ineffective"]
    (command,) = finding["fix"]["commands"]
    host.run(command["run"])
    wait_for(lambda: pool.status(shape) == ["Static 1"] * 4, "static slots")
    findings = {one["id"]: one for one in pool.doctor()["findings"]}
    assert "rank-ineffective" not in findings
    pool.submit.run(findings["claims-time-out"]["fix"]["commands"][0]["run"])
    assert pool.submit.run("condor_config_val -schedd UNUSED_CLAIM_TIMEOUT").split() == ["600"]
    assert "claims-time-out" not in [one["id"] for one in pool.doctor()["findings"]]
    host.run(f"rm {FOLDER}/90-later.config")
    init(host, "--reconfig")
