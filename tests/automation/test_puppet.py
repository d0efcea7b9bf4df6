"""The class, under puppet apply on each host, at a site that purges config.d. The tests share one pool."""

import json

import pytest

from tests.automation import site
from tests.lab import image
from tests.lab.host import wait_for
from tests.lab.pool import SCHEDULER

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("puppet")]
UNCHANGED, CHANGED, FAILED = 0, 2, 4
FOLDER = "/etc/condor/config.d"
STRAY = f"{FOLDER}/99-stray.config"


@pytest.fixture(scope="module")
def pool():
    with site.stock_pool(layers=[image.layer("puppet-agent")]) as pool:
        for host in pool.execs:
            own = [f"{FOLDER}/{path.name}" for path in host.path(FOLDER).iterdir()]
            purging = f"file {{ '{FOLDER}': ensure => directory, recurse => true, purge => true }}"
            host.write("/root/purge.pp", f"{purging}\nfile {{ {own}: ensure => file }}\n")
        yield pool


def literal(value):
    return "'" + value.replace("'", r"\'") + "'" if isinstance(value, str) else str(value).lower()


def apply(host, flags="", **more):
    given = {"scheduler": site.SCHEDD, "group": "rack 12", "executable": site.ODD_PROGRAM, **more}
    parameters = "".join(f", {name} => {literal(value)}" for name, value in given.items())
    host.write("/root/class.pp", f"class {{ 'condor_dedicated': timeout => {site.TIMEOUT}{parameters} }}\n")
    options = f"--color=false --detailed-exitcodes --modulepath {site.EXAMPLES}/puppet {flags}"
    return host.attempt(f"cat class.pp purge.pp > site.pp; puppet apply {options} site.pp", timeout=600)


def expect(status, done):
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def would_run(host):
    before = site.state(host)
    output = expect(UNCHANGED, apply(host, "--noop"))
    assert site.state(host) == before
    assert site.WAIVED in output
    return "(noop)" in output


def test_noop_reports_the_change_and_makes_none(pool):
    assert would_run(pool.execs[0])


def test_a_stock_pool_comes_to_run_mpi_and_a_second_run_changes_nothing(pool):
    host = pool.execs[0]
    host.write(STRAY, "# nobody manages this\n")
    for done in pool.each(apply, pool.execs):
        assert site.WAIVED in expect(CHANGED, done)
    assert not host.path(STRAY).exists()
    assert site.advertised(pool, "DedicatedScheduler ParallelSchedulingGroup") == {f"{SCHEDULER} rack 12"}
    site.assert_mpi_runs(pool)

    before = site.state(host)
    expect(UNCHANGED, apply(host))
    assert site.state(host) == before
    assert not would_run(host)


def test_a_value_stays_text(pool):
    site.assert_refused_as_text(pool.execs[0], apply(pool.execs[0], group=site.ODD_NAME))


def test_an_edited_fragment_is_replaced_by_force(pool):
    host = pool.execs[0]
    host.run(f"echo 'KILL = False' >> {site.FRAGMENT}")
    expect(CHANGED, apply(host, force=True))
    assert "KILL = False" not in host.run(f"cat {site.FRAGMENT}")


def test_a_fragment_that_was_only_written_is_applied_by_the_next_run(pool):
    host = pool.execs[1]
    expect(CHANGED, apply(host, group="rack 13", apply=False))
    assert "rack 13" not in site.advertised(pool, "ParallelSchedulingGroup")
    expect(CHANGED, apply(host, group="rack 13"))
    assert "rack 13" in site.advertised(pool, "ParallelSchedulingGroup")


def test_the_settings_of_every_role_are_passed_on(pool):
    host, more = pool.execs[0], dict(keep_start="all", turns=False, timers="keep", reserve_after=0)
    more |= dict(planner=True, max_cores=["*=8"])
    roles = ["execute", "submit", "central-manager"]
    expect(CHANGED, apply(host, role=roles, apply=False, max_time="2:00", **more))
    recorded = host.run(f"sed -n 2p {site.FRAGMENT}")
    assert '"max_time": 120' in recorded
    assert all(f'"{name}": {json.dumps(value)}' in recorded for name, value in more.items())


def test_absent_undoes_it(pool):
    host = pool.execs[0]
    expect(CHANGED, apply(host, ensure="absent"))
    assert not host.path(site.FRAGMENT).exists()
    assert f"{host.name} undefined" in site.advertised(pool, "Machine DedicatedScheduler")


def test_a_settled_host_is_left_alone_while_the_collector_is_down(pool):
    host = pool.execs[1]
    pool.cm.run("condor_off -fast -daemon collector")
    wait_for(lambda: pool.cm.attempt("condor_status -collector").returncode, "the collector to stop")
    before = site.state(host)
    expect(UNCHANGED, apply(host, group="rack 13"))
    assert "Nothing was changed" in expect(FAILED, apply(host, group="rack 14"))
    assert site.state(host) == before
