"""Reservations on a default pool, with init on every role."""

import pytest

from condor_dedicated.condor.config.fragment import DRAIN_REASON
from tests.configure.default_pool import (
    SMALL,
    ask,
    each_release,
    empty_out,
    on,
    pool_after_init,
    slots,
    two_cycles,
)
from tests.configure.on_host import init, refusal
from tests.lab.host import wait_for
from tests.lab.pool import IDLE, RUNNING, SITE_CONFIG, parallel, serial

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module", params=each_release("reserve"))
def started(request):
    with pool_after_init(request.param) as pool:
        yield pool


@pytest.fixture
def pool(started):
    yield started
    empty_out(started)


def reserved(pool):
    held = "-constraint 'PartitionableSlot && DedicatedReservedUntil > time()' -af Machine"
    return pool.status(held)


def test_room_is_made_behind_a_stream_of_serial_jobs(pool):
    stream = f"{SMALL}log = stream.log\narguments = $RANDOM_INTEGER(4, 14)\n"
    pool.queue(serial(300, stream), "bob")
    wait_for(lambda: pool.status("-af Activity").count("Busy") >= 10, "a busy pool")
    job = pool.queue(parallel(f"{SMALL}request_cpus = 4", nodes=2))
    assert init(pool.cm, "--reserve-after 5 --reconfig")["applied"] == "reconfig"
    try:
        seen = set()
        wait_for(
            lambda: seen.update(reserved(pool)) or pool.job_status(job) == RUNNING, lambda: slots(pool), 150
        )
        log = pool.cm.run("cat /var/log/condor/PlannerLog")
        assert len(seen) == 2, log
        wait_for(lambda: not reserved(pool), "the hosts to be given back")
        assert "evicted" not in pool.submit.run("cat stream.log", "bob")
        assert f"for job {job}." in log
    finally:
        init(pool.cm, "--reconfig")
        pool.cm.run(f"condor-dedicated reserve {job} --cancel")


def test_a_reservation_by_hand_kills_nothing_and_always_ends(pool):
    hosts = pool.execs
    for host, more in zip(hosts, ("", "max_job_retirement_time = 0", "request_cpus = 3")):
        pool.queue(serial(1, SMALL + on(host) + more), "bob")
    two_cycles(pool)
    wait_for(lambda: pool.status("-af Activity").count("Busy") == 3, "the busy slots")
    job = pool.queue(parallel(f"{SMALL}request_cpus = 4", nodes=2))
    command = f"condor-dedicated reserve {job}"
    assert "ADMINISTRATOR" in pool.submit.attempt(command, "alice").stderr

    assert "Reserved exec[1-2].lab.test" in pool.cm.run(command)
    wait_for(lambda: len(reserved(pool)) == 2, lambda: f"two reserved hosts: {slots(pool)}")
    late = pool.queue(serial(1, SMALL + on(hosts[1])), "bob")
    two_cycles(pool)
    assert pool.job_status(late) == IDLE
    assert "Gave back exec[1-2].lab.test" in pool.cm.run(f"{command} --cancel")
    assert reserved(pool) == []
    pool.wait_running(late)

    # Whoever made it is killed. One host's lease runs out, early. A later pass gives back the other.
    pool.cm.run(f"timeout -s KILL 8 {command} --wait || true")
    assert len(reserved(pool)) == 2
    pool.cm.run(f"echo DedicatedReservedUntil = $(date +%s) | condor_update_machine_ad -name {hosts[1].name}")
    pool.wait_running(pool.queue(serial(1, SMALL + on(hosts[1])), "bob"))
    pool.submit.run(f"condor_rm {job}", "alice")
    wait_for(lambda: pool.cm.run("condor-dedicated reserve --after 999") or not reserved(pool), "a pass")
    wait_for(lambda: not reserved(pool), "the hosts to be given back")

    job = pool.queue(parallel(f"{SMALL}request_cpus = 4", nodes=2))
    pool.cm.run(f"condor-dedicated reserve {job}")
    wait_for(lambda: reserved(pool), "the reservation")
    pool.submit.run(f"condor_rm {job}", "alice")
    wait_for(lambda: not reserved(pool), "it to end with the job")
    assert ask(pool, "bob", "JobStatus NumShadowStarts") == [f"{RUNNING} 1"] * 5

    too_big = pool.queue(parallel(f"{SMALL}request_cpus = 4", nodes=4))
    assert "no room can be made" in pool.cm.attempt(f"condor-dedicated reserve {too_big}").stderr


def test_init_does_not_take_its_fragment_from_a_host_that_an_earlier_release_drains(pool):
    host = pool.execs[0]
    pool.wait_running(pool.queue(serial(1, SMALL + on(host)), "bob"))
    host.write(SITE_CONFIG, "MAXJOBRETIREMENTTIME = 9999\n")
    host.run("condor_reconfig")
    wait_for(lambda: "9999" in host.run("condor_config_val -startd MAXJOBRETIREMENTTIME"), "the reconfig")
    pool.cm.run(f"condor_drain -graceful -resume-on-completion -reason '{DRAIN_REASON}' {host.name}")
    assert "evicts its jobs" in refusal(host, "--remove --reconfig")
    pool.cm.run(f"condor_drain -cancel {host.name}")
