"""usage on real daemons. One set of jobs runs once, and each test asks about it afterwards."""

import time
from types import SimpleNamespace

import pytest

from tests.configure.default_pool import SMALL, ask, each_release, on
from tests.contracts import conforming
from tests.lab.host import wait_for
from tests.lab.pool import CALM, DEDICATED, Pool, parallel, serial

pytestmark = pytest.mark.pool

UNEVEN = "SLOT_TYPE_1 = cpus=3\nNUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1_PARTITIONABLE = False\n"
UNEVEN += "SLOT_TYPE_2 = cpus=1\nNUM_SLOTS_TYPE_2 = 1\n"
A_FILE_FOR_EACH_JOB = "MAX_HISTORY_LOG = 1000\nMAX_HISTORY_ROTATIONS = 20\n"
CORES = {"<none>": 8, "dynamic": 2, "static": 4, "evicted": 2}  # by group, each of which has one job


def core_seconds(pool, words=""):
    """By name, and the whole document."""
    document = conforming("usage", pool.submit.run(f"condor-dedicated usage --format json {words}", "bob"))
    assert not any(row["estimated_core_hours"] for row in document["rows"])
    return {row["name"]: round(row["core_hours"] * 3600) for row in document["rows"]}, document


def date(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def remove(pool, cluster):
    pool.ask_schedd(f"condor_rm {cluster}", ask(pool, cluster, "Owner")[0])
    wait_for(lambda: pool.job_status(cluster) is None, f"job {cluster} to leave")
    time.sleep(1)  # rotated files are named by the second


@pytest.fixture(scope="module", params=each_release("usage"))
def played(request):
    with Pool(nodes=4, suite=request.param) as pool:
        pool.configure(exec=DEDICATED, cm=CALM, submit=A_FILE_FOR_EACH_JOB)
        pool.configure(exec4=DEDICATED + UNEVEN).start()
        shared, static = (SMALL + on(host) for host in pool.execs[2:])
        remove(pool, pool.queue(serial(extra="hold = true")))
        local = pool.queue(serial(extra="universe = local"))
        evicted = pool.queue(serial(extra=f"{shared}request_cpus = 2\naccounting_group = evicted"), "bob")
        pool.wait_running(uneven := pool.queue(parallel(f"{static}accounting_group = static"), "bob"))
        pool.wait_running(evicted)
        time.sleep(2)
        pool.ask_schedd(f"condor_hold {evicted}", "bob")
        wait_for(lambda: ask(pool, evicted, "ShadowBday") == ["undefined"], "the shadow to exit")
        pool.ask_schedd(f"condor_release {evicted}", "bob")
        pool.wait_running(plain := pool.queue(parallel(f"{shared}accounting_group = dynamic")))
        batch = "condor-dedicated batch --timeout 90 --parsable -N2 --exclusive --wrap 'sleep 900'"
        pool.wait_running(whole := int(pool.submit.run(f"mkdir work; cd work; {batch}", "alice")))
        pool.wait_running(evicted)
        since = int(time.time()) + 1
        time.sleep(4)
        period = f"--since {date(since)} --until {date(since + 2)}"
        running, _ = core_seconds(pool, f"--by group {period}")
        for cluster in (local, evicted, uneven, plain, whole):
            remove(pool, cluster)
        yield SimpleNamespace(pool=pool, period=period, running=running)


def test_every_node_counts_while_the_jobs_run_and_after_they_were_removed(played):
    ended, document = core_seconds(played.pool, f"--by group {played.period}")
    assert played.running == ended == {group: 2 * cores for group, cores in CORES.items()}
    assert document["history_covers_period"]


@pytest.mark.parametrize("where", ["", "--name submit.lab.test"])
def test_by_user_from_rotated_files(played, where):
    assert len(played.pool.submit.run("ls $(condor_config_val HISTORY).*").split()) >= 4
    assert core_seconds(played.pool, f"{played.period} {where}")[0] == {"alice": 20, "bob": 12}


def test_all_on_record_agrees_with_htcondors_wall_time(played):
    fields = """'AcctGroup ?: "<none>"' RemoteWallClockTime NumShadowStarts"""
    lines = played.pool.submit.run(f"condor_history -constraint LastRemoteHost=!=undefined -af {fields}")
    walls = {group: (float(wall), int(runs)) for group, wall, runs in map(str.split, lines.splitlines())}
    used, document = core_seconds(played.pool, "--by group")
    assert walls["evicted"][1] == 2
    assert used == {
        group: pytest.approx(cores * walls[group][0], abs=cores) for group, cores in CORES.items()
    }
    assert (document["history_covers_period"], bool(document["history_begins"])) == (False, True)


def test_history_since_knows_the_cores_of_whole_hosts(played):
    def shapes(since):
        line = f"condor-dedicated history --format json --since {since}"
        jobs = conforming("history", played.pool.submit.run(line, "alice"))["jobs"]
        return [(job["nodes"], job["cores_per_node"]) for job in jobs]

    assert (shapes("now-1hour"), shapes("now")) == ([(2, 1), (2, 4)], [])


def test_a_long_history_is_read_only_as_far_as_needed(played):
    """condor_history is cut off, which is no failure."""
    old = "".join(f'Owner = "old"\nEnteredCurrentStatus = {n}\n*** ProcId = 0\n' for n in range(1, 20_000))
    oldest = played.pool.submit.run("condor_config_val HISTORY").strip() + ".20000101T000000"
    played.pool.submit.write(oldest, old)
    try:
        for where in ("", "--name submit.lab.test"):
            assert core_seconds(played.pool, f"{played.period} {where}")[0] == {"alice": 20, "bob": 12}
    finally:
        played.pool.submit.path(oldest).unlink()
