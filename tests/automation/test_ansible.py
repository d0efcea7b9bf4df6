"""The role, under ansible-playbook on each host. The tests follow one pool from stock and back."""

import json
import re

import pytest

from tests.automation import site
from tests.lab import image
from tests.lab.pool import SCHEDULER

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("ansible")]
SETTINGS = {"scheduler": site.SCHEDD, "group": "rack 12"}
SUBMIT = {"role": ["submit"], "unused_claim_timeout": 0, "fifo": False, "turns": False, "timers": "keep"}


@pytest.fixture(scope="module")
def pool():
    with site.stock_pool(layers=[image.layer("ansible-core")]) as pool:
        yield pool


def attempt(host, flags="", settings=SETTINGS, **more):
    variables = {"settings": settings, "executable": site.ODD_PROGRAM, "timeout": site.TIMEOUT, **more}
    host.write("/root/vars.json", json.dumps({f"condor_dedicated_{k}": v for k, v in variables.items()}))
    host.write(
        "/root/hosts",
        "[condor_execute]\nlocalhost ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n",
    )
    playbook = f"{site.EXAMPLES}/ansible/site.yml"
    return host.attempt(
        f"ANSIBLE_GATHERING=explicit ansible-playbook -i hosts -e @vars.json {flags} {playbook}", timeout=600
    )


def play(host, *args, **more):
    """The number of changed tasks, and the output."""
    done = attempt(host, *args, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"changed=(\d+)", done.stdout)[1]), done.stdout


def warnings(done):
    return " ".join(done.stderr.split())


def test_check_mode_shows_the_change_and_makes_none(pool):
    host = pool.execs[0]
    before = site.state(host)
    changed, output = play(host, "--check --diff")
    assert changed == 2
    assert f'+DedicatedScheduler = "{SCHEDULER}"' in output
    assert site.state(host) == before
    assert site.WAIVED in warnings(attempt(host, "--check"))


def test_a_stock_pool_comes_to_run_mpi_and_a_second_run_changes_nothing(pool):
    for changed, output in pool.each(lambda host: play(host, "--diff"), pool.execs):
        assert changed == 2
        assert output.count(f'+DedicatedScheduler = "{SCHEDULER}"') == 1
        assert re.search(r"Ask doctor.*\nok:", output)
    assert site.advertised(pool, "ParallelSchedulingGroup") == {"rack 12"}
    site.assert_mpi_runs(pool)

    host = pool.execs[0]
    before = site.state(host)
    assert play(host)[0] == 0
    assert site.state(host) == before


def test_a_value_stays_text(pool):
    site.assert_refused_as_text(pool.execs[0], attempt(pool.execs[0], settings={"group": site.ODD_NAME}))


def test_a_fragment_that_was_only_written_is_applied_by_the_next_run(pool):
    loaded = "condor_config_val -schedd UNUSED_CLAIM_TIMEOUT DEDICATED_SCHEDULER_USE_FIFO"
    assert play(pool.submit, settings=SUBMIT, apply=False)[0] == 1
    assert pool.submit.attempt(loaded).stdout.split() != ["0", "False"]
    assert play(pool.submit, settings=SUBMIT)[0] == 2
    assert pool.submit.run(loaded).split() == ["0", "False"]


def test_absent_undoes_it_and_doctor_fails_a_play_that_leaves_no_resource(pool):
    assert [changed for changed, _ in pool.each(lambda h: play(h, state="absent"), pool.execs)] == [2, 2]
    assert not any(host.path(site.FRAGMENT).exists() for host in pool.execs)

    pool.queue("universe = parallel\nexecutable = /bin/true\nmachine_count = 2\nqueue\n")
    done = attempt(pool.submit, settings=SUBMIT, wait=3)
    assert re.search(r"Ask doctor(?s:.*)fatal:.*no-dedicated-resources", done.stdout), done.stdout
