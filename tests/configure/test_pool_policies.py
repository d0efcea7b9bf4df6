"""Each policy on real daemons, stock and on top of `use POLICY : Desktop`. The tests are one story."""

import os
import re
import time

import pytest

from tests.configure.on_host import init
from tests.lab.host import wait_for
from tests.lab.pool import HELD, IDLE, RUNNING, SITE_CONFIG, STATIC, Pool, parallel, serial

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("init-policies")]

STOCK = f"NUM_CPUS = 2\n{STATIC}POLLING_INTERVAL = 1\n"
DESKTOP = f"""{STOCK}
use POLICY : Desktop
# The owner is a file's access time. The load of the machine that runs the tests is not the owner's.
CONSOLE_DEVICES = shm/keyboard
BackgroundLoad = 1000
HighLoad = 1000
MaxSuspendTime = 2
# Greater than any constant that a sum could rely on, and undefined for parallel jobs.
RANK = TARGET.QDate + TARGET.Bonus
"""
SMALL = "request_memory = 64\n"
CASES = [(policy, site) for policy in ("opportunistic", "prefer", "dedicated") for site in (STOCK, DESKTOP)]
OWNED = ("opportunistic", DESKTOP)


class Story:
    def __init__(self, pool):
        self.pool = pool
        self.hosts = dict(zip(CASES, pool.execs))
        self.serial, self.parallel = {}, None

    def owner(self, present):
        when = time.time() + (86400 if present else -86400)
        for host in self.pool.execs:
            host.write("/dev/shm/keyboard", "")
            os.utime(host.path("/dev/shm/keyboard"), (when, when))

    def only_on(self, case):
        return f'requirements = Machine == "{self.hosts[case].name}"\n{SMALL}'

    def statuses(self, cluster):
        return sorted(map(int, self.pool.ask_schedd(f"condor_q -allusers {cluster} -af JobStatus").split()))

    def wait(self, cluster, *wanted):
        wait_for(lambda: self.statuses(cluster) == list(wanted), f"job {cluster} to be {wanted}", 240)

    def log(self, case):
        return self.hosts[case].run("cat /var/log/condor/StartLog")


@pytest.fixture(scope="module")
def configured():
    with Pool(nodes=len(CASES)) as pool:
        story = Story(pool)
        story.owner(present=False)
        for (_, site), host in story.hosts.items():
            host.write(SITE_CONFIG, site)
        pool.start()
        results = pool.each(lambda case: init(story.hosts[case], f"--policy {case[0]} --reconfig"), CASES)
        assert [result["verified"] for result in results] == [True] * len(CASES)
        yield story


@pytest.fixture(scope="module")
def with_serial_jobs(configured):
    story = configured
    # The dedicated hosts' jobs go first, so the negotiator has turned them down by the time the others run.
    for case in reversed(CASES):
        story.serial[case] = story.pool.queue(serial(2, story.only_on(case) + "+Bonus = 5"))
    for case in CASES:
        if case[0] != "dedicated":
            story.wait(story.serial[case], RUNNING, RUNNING)
    return story


@pytest.fixture(scope="module")
def with_a_parallel_job(with_serial_jobs):
    story = with_serial_jobs
    # One job with a node on each host: the schedd of 23.9 crashes when several arrive in quick succession.
    story.parallel = story.pool.queue(parallel(f"{SMALL}requirements = SlotID == 1", len(CASES)), "bob")
    refused = f"condor_q -allusers {story.parallel} -af LastRejMatchTime"
    claimed = "-constraint 'SlotID == 1 && CurrentRank > 8e9' -af Name"
    wait_for(lambda: len(story.pool.status(claimed)) == 4, "the slots that it may take", 240)
    wait_for(lambda: "undefined" not in story.pool.ask_schedd(refused), "the refusal of the others")
    story.left = {case: story.statuses(story.serial[case]) for case in CASES}
    for case in CASES[:2]:  # its owner gives up the job that opportunistic does not evict
        job = story.pool.status(f"-direct {story.hosts[case].name} -constraint 'SlotID == 1' -af JobId")[0]
        story.pool.submit.run(f"condor_hold {job}", "alice")
    story.wait(story.parallel, RUNNING)
    return story


@pytest.fixture(scope="module")
def with_the_owner_back(with_a_parallel_job):
    story = with_a_parallel_job
    story.owner(present=True)
    story.wait(story.serial[OWNED], IDLE, HELD)
    for case in CASES:
        if case[1] == DESKTOP:
            seen = f"-constraint 'Machine == \"{story.hosts[case].name}\" && KeyboardIdle < 60' -af Name"
            wait_for(lambda seen=seen: len(story.pool.status(seen)) == 2, "the owner to be noticed")
    return story


def test_only_the_dedicated_policy_turns_serial_jobs_away(with_serial_jobs):
    story = with_serial_jobs
    for case in CASES:
        assert story.statuses(story.serial[case]) == [IDLE if case[0] == "dedicated" else RUNNING] * 2


def test_opportunistic_keeps_the_rank_that_the_site_gives_serial_jobs(with_serial_jobs):
    story = with_serial_jobs
    queued = story.pool.ask_schedd(f"condor_q -allusers {story.serial[OWNED]}.0 -af QDate")
    ranks = f"-constraint 'Machine == \"{story.hosts[OWNED].name}\"' -af 'int(CurrentRank)'"
    wait_for(lambda: story.pool.status(ranks) == [str(int(queued) + 5)] * 2, "the site's rank")


def test_only_prefer_takes_a_static_slot_from_a_serial_job(with_a_parallel_job):
    story = with_a_parallel_job
    left = {"opportunistic": [RUNNING, RUNNING], "prefer": [IDLE, RUNNING], "dedicated": [IDLE, IDLE]}
    assert story.left == {case: left[case[0]] for case in CASES}
    assert story.statuses(story.parallel) == [RUNNING]


def test_the_owner_stops_serial_jobs_under_opportunistic_alone(with_the_owner_back):
    story = with_the_owner_back
    for case in CASES:
        stopped = set(re.findall(r"(slot\d): .*\b(SUSPEND|PREEMPT) is TRUE", story.log(case)))
        assert stopped == ({("slot2", "SUSPEND"), ("slot2", "PREEMPT")} if case == OWNED else set())
    assert story.statuses(story.serial["prefer", DESKTOP]) == [IDLE, RUNNING]


def test_a_parallel_job_starts_while_the_owner_is_there(with_the_owner_back):
    story = with_the_owner_back
    desktops = " || ".join(f'Machine == "{story.hosts[case].name}"' for case in CASES if case[1] == DESKTOP)
    story.wait(story.pool.queue(parallel(f"{SMALL}requirements = {desktops}", nodes=3), "bob"), RUNNING)


def test_the_parallel_job_was_never_interrupted(with_the_owner_back):
    story = with_the_owner_back
    history = story.pool.ask_schedd(f"condor_q -allusers {story.parallel} -af JobStatus NumShadowStarts")
    assert history.split() == [str(RUNNING), "1"]
    assert story.pool.status("-constraint 'SlotID == 1' -af Activity JobUniverse") == ["Busy 11"] * len(CASES)
