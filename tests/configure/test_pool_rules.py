"""A serial and a parallel job meet each kind of site rule, on a default pool after a bare init."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.configure.default_pool import SMALL, ask, each_release, init_everywhere, on
from tests.configure.on_host import FOLDER, attempt, init, refusal
from tests.lab.host import wait_for
from tests.lab.pool import HELD, IDLE, RUNNING, SITE_CONFIG, Pool, parallel, serial

pytestmark = pytest.mark.pool

CONFIGS = Path(__file__).parents[1] / "data/configs"
PROMPT = (
    "UPDATE_INTERVAL = 3\n"  # or a free slot learns of the owner and of its neighbours every five minutes
)
# The owner is a file's access time. The load of the machine that runs the tests is not the owner's.
OWNER = f"""{PROMPT}CONSOLE_DEVICES = shm/keyboard
SLOTS_CONNECTED_TO_KEYBOARD = 100
SLOTS_CONNECTED_TO_CONSOLE = 100
BackgroundLoad = 1000
HighLoad = 1000
"""
DESKTOP = f"""{OWNER}START = KeyboardIdle > 15 * 60 && LoadAvg - CondorLoadAvg <= $(BackgroundLoad)
PREEMPT = KeyboardIdle < 60 || LoadAvg - CondorLoadAvg >= $(HighLoad)
IS_OWNER = START =?= False
"""
HOG = "#!/usr/bin/python3\nimport time\nheld = b'x' * (200 << 20)\ntime.sleep(900)\n"
SITES = {
    "stock": OWNER,
    "banning": f'{DESKTOP}START = $(START) && Owner =!= "bob"\n',
    "private": 'START = TARGET.Owner == "alice"\n',
    "closed": "START = False\n",
    "overlapping": PROMPT + (CONFIGS / "overlapping-slots.config").read_text(),
    "guarded": (CONFIGS / "memory-guard.config").read_text(),
    # On 23.9 a new dynamic slot has KeyboardIdle = -1, and so takes no serial job, with or without init.
    "desktop": f"{DESKTOP}use FEATURE : StaticSlots\n",
}


@pytest.fixture(scope="module", params=each_release("rules"))
def started(request):
    with Pool(nodes=len(SITES), suite=request.param, default_timers=True) as pool:
        pool.sites = dict(zip(SITES, pool.execs))
        for name, host in pool.sites.items():
            host.write(SITE_CONFIG, SITES[name])
            set_owner(host, present=False)
        pool.reports = dict(zip(SITES, init_everywhere(pool.start())))
        yield pool


@pytest.fixture
def pool(started):
    yield started
    for user in ("alice", "bob"):
        started.submit.attempt(f"condor_rm {user}", user)
    wait_for(lambda: not ask(started, "", "ClusterId"), "an empty queue")


def set_owner(host, present):
    when = time.time() + (86400 if present else -86400)
    host.write("/dev/shm/keyboard", "")
    os.utime(host.path("/dev/shm/keyboard"), (when, when))


@contextmanager
def owner_at(pool, host):
    def noticed(present):
        set_owner(host, present)
        seen = f"-constraint 'Name == \"slot1@{host.name}\"' -af 'KeyboardIdle < 60'"
        wait_for(lambda: pool.status(seen) == [str(present).lower()], "the startd to notice")

    noticed(True)
    try:
        yield
    finally:
        noticed(False)


@contextmanager
def added(pool, host, name, text, sign=None):
    """A file that the site adds after init. `sign` is a word that it puts into the slots' START."""

    def shown():
        return (
            sign.lower() in str(pool.status(f"-constraint 'Machine == \"{host.name}\"' -af:r Start")).lower()
        )

    host.write(f"{FOLDER}/{name}", text)
    host.run("condor_reconfig")
    try:
        wait_for(lambda: not sign or shown(), "the new START")
        yield f"{FOLDER}/{name}"
    finally:
        host.run(f"rm -f {FOLDER}/{name}; condor_reconfig")
        wait_for(lambda: not (sign and shown()), "the old START")


def both(pool, host, user="alice", more=""):
    """The clusters of a serial and a parallel job."""
    lines = f"{SMALL}{on(host)}{more}"
    return pool.queue(serial(1, lines), user), pool.queue(parallel(lines, nodes=1), user)


def wait_refused(pool, *jobs):
    for job in jobs:
        wait_for(lambda job=job: ask(pool, job, "LastRejMatchTime") != ["undefined"], f"job {job}'s refusal")
        assert ask(pool, job, "JobStatus NumJobStarts") == [f"{IDLE} 0"]


def stops(host, since=0):
    """How often the startd has stopped a job by PREEMPT."""
    return host.path("/var/log/condor/StartLog").read_text().count("State change: PREEMPT is TRUE") - since


def finding(pool, id):
    def found():
        return [one for one in pool.doctor()["findings"] if one["id"] == id]

    return wait_for(found, lambda: f"{id} in {pool.doctor()}")[0]


def test_init_waives_the_owner_alone_and_says_where_nothing_can_run(started):
    waived = {name: [it["setting"] for it in report["waivers"]] for name, report in started.reports.items()}
    of_a_desktop = ["START", "START", "PREEMPT", "PREEMPT"]
    assert {name: one for name, one in waived.items() if one} == dict.fromkeys(
        ("banning", "desktop"), of_a_desktop
    )
    assert [name for name, report in started.reports.items() if report["closures"]] == ["closed"]
    assert "--keep-start health" in attempt(started.sites["closed"], "--check").stderr
    assert "PREEMPT clause kept: $(OVER_ITS_MEMORY)" in attempt(started.sites["guarded"], "--check").stdout


@pytest.mark.parametrize("site", ["banning", "private", "closed"])
def test_start_refuses_both_kinds_of_job(pool, site):
    wait_refused(pool, *both(pool, pool.sites[site], "bob"))
    evidence = " ".join(finding(pool, "start-rejects-job")["evidence"])
    assert f"{SITE_CONFIG}, line {SITES[site].count(chr(10))}" in evidence
    assert "KeyboardIdle" not in evidence


def test_whom_start_admits_runs_though_the_owner_is_there(pool):
    with owner_at(pool, pool.sites["banning"]):
        waits, runs = both(pool, pool.sites["banning"])
        pool.wait_running(runs)
        wait_refused(pool, waits)
    for job in both(pool, pool.sites["private"]):
        pool.wait_running(job)


def test_a_job_is_not_given_the_claims_of_a_host_that_refuses_it(pool):
    host = pool.sites["private"]
    admitted = pool.queue(parallel(f"{SMALL}{on(host)}arguments = 1", nodes=2))
    wait_for(lambda: pool.job_status(admitted) is None, "the admitted job's end")
    refused = pool.queue(parallel(SMALL + on(host), nodes=2), "bob")
    wait_refused(pool, refused)
    assert ask(pool, refused, "NumShadowStarts") in (["undefined"], ["0"])


def test_no_job_starts_on_slots_that_overlap_a_busy_one(pool):
    host = pool.sites["overlapping"]
    whole = pool.queue(serial(1, f"{SMALL}{on(host)}+RequiresWholeMachine = True"))
    seen = f"-constraint 'Machine == \"{host.name}\"' -af Slot5_State"
    wait_for(lambda: pool.status(seen) == ["Claimed"] * 5, "the small slots to know")
    jobs = both(pool, host)
    wait_refused(pool, *jobs)
    pool.submit.run(f"condor_rm {whole}", "alice")
    pool.wait_running(jobs[1])


def test_a_memory_guard_stops_both_kinds_of_job(pool):
    host = pool.sites["guarded"]
    pool.submit.write("/home/alice/hog", HOG, 0o755)
    jobs = both(pool, host, more="executable = hog")
    wait_for(lambda: pool.job_status(jobs[0]) == HELD, "the serial job's hold")
    log = host.path("/var/log/condor/StartLog")
    wait_for(lambda: log.read_text().count("WANT_HOLD is TRUE") >= 2, "the parallel node's")


def test_on_a_desktop_a_later_limit_binds_and_the_owner_still_evicts_no_parallel_job(pool):
    host = pool.sites["desktop"]
    evicted, spared = both(pool, host)
    for job in (evicted, spared):
        pool.wait_running(job)
    limit = "TOO_LONG = (time() - JobStart > SecondsAllowed) =?= True\nuse POLICY : PREEMPT_IF(TOO_LONG)\n"
    with added(pool, host, "60-limit.config", limit), owner_at(pool, host):
        wait_for(lambda: pool.job_status(evicted) == IDLE, "the serial job's eviction")
        before = stops(host)
        pool.queue(parallel(f"{SMALL}{on(host)}+SecondsAllowed = 2", nodes=1))
        wait_for(lambda: stops(host, before), "the limit")
        assert ask(pool, spared, "JobStatus NumShadowStarts") == [f"{RUNNING} 1"]


def test_a_limit_on_run_time_stops_both_kinds_of_job(pool):
    host = pool.sites["stock"]
    with added(pool, host, "60-limit.config", "use POLICY : HOLD_IF_RUNTIME_EXCEEDS(2)\n"):
        jobs = both(pool, host)
        wait_for(lambda: pool.job_status(jobs[0]) == HELD, "the serial job's hold")
        wait_for(lambda: stops(host) >= 2, "the parallel node's end")


@pytest.mark.parametrize("site", ["stock", "desktop"])
def test_a_rule_that_is_added_later_binds_at_once_and_doctor_names_its_file(pool, site):
    host, text = pool.sites[site], (CONFIGS / "clause-in-the-sites-file.config").read_text()
    host.run("condor_vacate")  # a claim that is left over would be tried first
    with added(pool, host, "60-health.config", text, "TARGET_OF_REPAIRS") as path, owner_at(pool, host):
        wait_refused(pool, *both(pool, host))
        evidence = " ".join(finding(pool, "start-rejects-job")["evidence"])
        assert f"START is set in {path}, line 1" in evidence
        assert "80-dedicated" not in evidence


def test_doctor_tells_apart_the_files_that_add_to_start(pool):
    host = pool.sites["private"]
    with added(pool, host, "60-disk.config", "START = $(START) && TotalDisk > 1\n", "TotalDisk"):
        init(host, "--reconfig")
        pool.queue(parallel(SMALL + on(host), nodes=1), "bob")
        evidence = " ".join(finding(pool, "start-rejects-job")["evidence"])
        assert f"{SITE_CONFIG}, line 1" in evidence
        assert "60-disk" not in evidence
    init(host, "--reconfig")


def test_doctor_s_fix_moves_a_template_from_behind_the_fragment(pool):
    host = pool.sites["stock"]
    text = (CONFIGS / "template-in-a-later-file.config").read_text() + "BackgroundLoad = -1\n"
    template = "DESKTOP_IDLE" if pool.suite == "forky" else "DESKTOP"  # 23.9 lacks the first
    host.run("condor_vacate")
    with added(
        pool, host, "90-desktop.config", text.replace("DESKTOP_IDLE()", template), "KeyboardIdle"
    ) as path:
        job = pool.queue(parallel(SMALL + on(host), nodes=1))
        found = finding(pool, "slots-unavailable")
        assert f"START in {path} overrides init" in found["summary"]
        assert f"use POLICY:{template}" in found["fix"]["text"]
        try:
            for command in found["fix"]["commands"]:
                host.run(command["run"])
            pool.wait_running(job)
        finally:
            host.run(f"rm -f {FOLDER}/79-desktop.config")
            init(host, "--reconfig")


def test_remove_names_the_jobs_that_it_would_expose(pool):
    desktop, stock = pool.sites["banning"], pool.sites["private"]
    exposed = pool.queue(parallel(SMALL + on(desktop), nodes=1))
    for job in (exposed, pool.queue(parallel(SMALL + on(stock), nodes=1))):
        pool.wait_running(job)
    busy = "-constraint 'Activity == \"Busy\"' -af Machine"
    wait_for(lambda: sorted(pool.status(busy)) == [desktop.name, stock.name], "the nodes")
    assert init(stock, "--remove --check")["exposed_jobs"] == []
    assert f"PREEMPT could then evict running job {exposed} (alice)" in refusal(desktop, "--remove")
    assert init(desktop, "--remove --force --check")["exposed_jobs"] == [
        {"cluster": exposed, "owner": "alice", "settings": ["PREEMPT"]}
    ]


def test_doctor_names_a_periodic_rule_that_misses_parallel_jobs_and_its_advice_works(pool):
    wrong = "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - ShadowBday > 1\nPERIODIC_EXPR_INTERVAL = 2\n"
    right = wrong.replace("JobStatus == 2", "(JobStatus == 2 || (JobUniverse == 11 && CurrentHosts > 0))")
    with added(pool, pool.submit, "60-limit.config", wrong) as path:
        assert f"Set in {path}, line 1" in finding(pool, "periodic-rule-misses")["evidence"]
        held, passes = both(pool, pool.sites["private"])
        wait_for(lambda: pool.job_status(held) == HELD, "the serial job's hold")
        wait_for(lambda: ask(pool, passes, "'time() - ShadowBday > 8'") == ["true"], "several evaluations")
        assert pool.job_status(passes) == RUNNING
    with added(pool, pool.submit, "60-limit.config", right):
        job = pool.queue(parallel(SMALL + on(pool.sites["private"]), nodes=1))
        wait_for(lambda: pool.job_status(job) == HELD, "the parallel job's hold")
        assert "periodic-rule-misses" not in [one["id"] for one in pool.doctor()["findings"]]
