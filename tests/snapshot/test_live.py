"""Collection from real daemons. The tests share one pool, and each leaves it as it found it."""

import json
import shlex
import time
from contextlib import contextmanager

import pytest

from condor_dedicated.classads.ad import Ad
from condor_dedicated.snapshot.live.projection import SAMPLE
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.snapshot.saved.snapshot_file import from_text
from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, SITE_CONFIG, STATIC, Pool, parallel

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("snapshot")]

EXEC = f"""{DEDICATED}{STATIC}
MACHINE_RESOURCE_Tokens = 4
Welcome = TARGET.Project =?= Favourite
Favourite = "fusion"
Shelf = 7
Unrelated = 1
STARTD_ATTRS = Welcome Favourite Shelf Unrelated
STARTD.START = Welcome
"""
JOB = """
+Project = "fusion"
+Note = "hunter2"
arguments = 900.0042
environment = "KEY=hunter2"
requirements = Shelf > 1
concurrency_limits = lic.big:2
"""
COLLECTED = ("slots", "schedds", "submitters", "negotiators", "masters")


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        pool.configure(exec1=EXEC, exec2="DedicatedScheduler = bare@word\n", cm="lic.big_LIMIT = 9\n").start()
        pool.wait_running(pool.queue(parallel(JOB)))
        wait_for(lambda: len(pool.status("-master -af Name")) == 4, "the masters")
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        yield pool


def attempt(host, arguments="", timeout=120):
    return host.attempt(f"condor-dedicated snapshot -o - --timeout {timeout} {arguments}", "bob")


def take(host, arguments="", timeout=120):
    done = attempt(host, arguments, timeout)
    assert done.stdout, done.stderr
    return from_text(done.stdout, "output")


def config(snapshot, host, origin):
    (found,) = (it for it in snapshot.configs if (it.host, it.origin) == (host.name, origin))
    return found


def python(host, program):
    prologue = (
        "import sys; sys.path[:0] = ['/opt/checkout']; from condor_dedicated.condor.tools import Tools\n"
    )
    return host.attempt(f"python3 -c {shlex.quote(prologue + program)}", "bob")


@contextmanager
def stopped(host, daemon):
    pid = host.run(f"pidof condor_{daemon}").strip()
    host.run(f"kill -STOP {pid}")
    try:
        yield
    finally:
        host.run(f"kill -CONT {pid}")


@contextmanager
def extra_file(host, content, mode=0o644):
    path = "/etc/condor/config.d/70-extra.config"
    host.write(path, content, mode)
    try:
        yield path
    finally:
        host.path(path).unlink()


def test_from_the_submit_host_as_another_user(pool):
    snapshot = take(pool.submit)
    exec1, exec2 = pool.execs
    assert (snapshot.schedd, snapshot.gaps, snapshot.partial) == (pool.submit.name, (), set())
    assert abs(snapshot.taken - time.time()) < 300
    slot = next(slot for slot in snapshot.slots if slot.string("Machine") == exec1.name)
    assert {"welcome", "favourite", "shelf", "totalslottokens"} <= set(slot)
    assert "Unrelated" not in slot
    assert [(job.string("Owner"), job.string("Project")) for job in snapshot.jobs] == [("alice", "fusion")]
    unquoted = config(snapshot, exec2, Origin.STARTD).settings["DEDICATEDSCHEDULER"]
    assert (unquoted.value, unquoted.file, unquoted.line) == ("bare@word", SITE_CONFIG, 1)
    assert config(snapshot, exec1, Origin.STARTD).value("START") == "Welcome"
    assert "COLLECTOR" in config(snapshot, pool.cm, Origin.MASTER).value("DAEMON_LIST")
    assert config(snapshot, pool.cm, Origin.NEGOTIATOR).value("lic.big_LIMIT") == "9"
    assert config(snapshot, pool.submit, Origin.SCHEDD).value("UNUSED_CLAIM_TIMEOUT") == "600"
    assert any("potential dedicated resources" in line.message for line in snapshot.log)


def test_from_an_execute_node_a_file_not_yet_applied_shows(pool):
    exec2 = pool.execs[1]
    with extra_file(exec2, DEDICATED) as path:
        snapshot = take(exec2)
    disk = config(snapshot, exec2, Origin.DISK)
    assert (snapshot.schedd, len(snapshot.jobs), snapshot.log) == (pool.submit.name, 1, None)
    assert disk.settings["DEDICATEDSCHEDULER"].file == path
    assert [file.path for file in disk.files if file.scheduler_lines] == [SITE_CONFIG, path]
    assert config(snapshot, exec2, Origin.STARTD).value("DedicatedScheduler") == "bare@word"


def test_a_schedd_by_its_short_name_and_by_a_wrong_one(pool):
    assert take(pool.cm, "-name submit -pool cm.lab.test").schedd == pool.submit.name
    done = attempt(pool.submit, "--name nowhere")
    assert (done.returncode, done.stdout) == (3, "")
    assert "knows no schedd nowhere. It knows submit.lab.test" in done.stderr


def test_the_file_holds_no_secret_and_reads_back_equal(pool):
    pool.submit.run("condor-dedicated snapshot -o pool.json --timeout 120", "bob")
    text = pool.submit.run("cat pool.json", "bob").lower()
    assert not any(secret in text for secret in ("hunter2", "900.0042", "claimid"))
    done = python(
        pool.submit,
        "from condor_dedicated.snapshot.saved import snapshot_file as stored\n"
        "from condor_dedicated.workflow import SnapshotSource\n"
        "live = SnapshotSource(timeout=120).snapshot()\n"
        "print(stored.from_text(stored.to_text(live), 'x') == live)",
    )
    assert done.stdout == "True\n", done.stderr


def test_anonymized_it_holds_no_name(pool):
    text = attempt(pool.submit, "--anonymize").stdout
    assert len(from_text(text, "output").jobs) == 1
    assert not any(name in text for name in ("alice", "lab.test", "exec1", "192.0.2."))


def test_a_stopped_collector_is_not_an_empty_pool(pool):
    with stopped(pool.cm, "collector"):
        snapshot = take(pool.submit, timeout=10)
    assert [getattr(snapshot, kind) for kind in COLLECTED] == [None] * 5
    assert {gap.what for gap in snapshot.gaps if "no answer within" in gap.why} == set(COLLECTED)
    assert (snapshot.schedd, len(snapshot.jobs)) == (pool.submit.name, 1)


def test_a_dead_collector_fails_the_command(pool):
    done = attempt(pool.execs[0], "--pool cm.lab.test:1", timeout=5)
    snapshot = from_text(done.stdout, "output")
    assert (done.returncode, snapshot.slots, snapshot.jobs) == (3, None, None)


def test_stopped_daemons_cost_only_their_own_answers(pool):
    exec2 = pool.execs[1]
    with stopped(pool.submit, "schedd"), stopped(exec2, "startd"):
        snapshot = take(pool.submit, timeout=20)
    assert (snapshot.jobs, len(snapshot.slots), snapshot.schedd) == (None, 5, pool.submit.name)
    assert "jobs" in [gap.what for gap in snapshot.gaps]
    assert any("startd" in gap.what and exec2.name in gap.what for gap in snapshot.gaps)


def test_a_file_that_this_user_cannot_read_is_named(pool):
    with extra_file(pool.execs[0], "A = 1\n", 0o600) as path:
        snapshot = take(pool.execs[0])
    assert {file.path: file.faults for file in snapshot.configs[0].files}[path] == ("not-world-readable",)
    assert any(path in gap.what for gap in snapshot.gaps)


def test_a_broken_configuration_still_lists_its_files(pool):
    with extra_file(pool.execs[0], "A = 1\n".encode("utf-8-sig")) as path:
        snapshot = take(pool.execs[0])
    (disk,) = snapshot.configs
    assert path in disk.error
    assert {file.path: file.faults for file in disk.files if file.faults} == {path: ("bom",)}
    assert SITE_CONFIG in [file.path for file in disk.files]
    assert (snapshot.slots, {gap.what for gap in snapshot.gaps}) == (None, {*COLLECTED, "jobs"})


def test_without_permission_to_read_the_log_or_write_the_file(pool):
    pool.submit.run("chmod 600 /var/log/condor/SchedLog")
    snapshot = take(pool.submit)
    pool.submit.run("chmod 644 /var/log/condor/SchedLog")
    assert (snapshot.log, [gap.what for gap in snapshot.gaps]) == (None, ["SchedLog"])
    done = pool.submit.attempt("condor-dedicated snapshot -o /etc/pool.json --timeout 120", "bob")
    assert (done.returncode, "cannot write /etc/pool.json: Permission denied" in done.stderr) == (3, True)


def test_a_collector_that_refuses_is_not_an_empty_pool(pool):
    exec2 = pool.execs[1]

    def apply(refused):
        pool.cm.run("kill -HUP $(pidof condor_collector)")
        wait_for(
            lambda: bool(exec2.attempt("condor_status -schedd", "bob").returncode) == refused, "the collector"
        )

    rule = f"DENY_READ = */{exec2.address}\n"
    with extra_file(pool.cm, rule):
        apply(refused=True)
        snapshot = take(exec2)
    apply(refused=False)
    assert [getattr(snapshot, kind) for kind in COLLECTED] == [None] * 5
    assert {gap.what for gap in snapshot.gaps} == {*COLLECTED, "jobs"}


def test_without_htcondor(pool):
    done = pool.submit.attempt("PATH=/nowhere /usr/local/bin/condor-dedicated snapshot -o x.json", "bob")
    assert (done.returncode, "HTCondor is not installed" in done.stderr) == (3, True)


def test_a_large_pool_comes_by_projection_that_misses_no_reference(pool):
    def slot(number):
        return (
            f'MyType = "Machine"\nName = "slot{number}@many"\nMachine = "many"\nOffline = true\n'
            f'MyAddress = "<{pool.cm.address}:1>"\nStart = Own{number}\nOwn{number} = Deep\n'
            "Deep = 1\nShelf = 2\nUnrelated = 1\n\n"
        )

    total = SAMPLE + 50
    pool.cm.write("/root/ads", "".join(map(slot, range(total))))
    pool.cm.run("condor_advertise -multiple UPDATE_STARTD_AD ads")
    try:
        wait_for(lambda: pool.status("-af Machine").count("many") == total, "the advertised slots")
        taken = take(pool.submit)
    finally:
        pool.cm.write(
            "/root/ads", 'MyType = "Query"\nTargetType = "Machine"\nRequirements = Machine == "many"\n'
        )
        pool.cm.run("condor_advertise INVALIDATE_STARTD_ADS ads")
        wait_for(lambda: "many" not in pool.status("-af Machine"), "the advertised slots to go")
    many = [slot for slot in taken.slots if slot.string("Machine") == "many"]
    assert len(many) == total
    assert {config.host for config in taken.configs if config.origin is Origin.STARTD} == {
        host.name for host in pool.execs
    }
    assert all(slot["Start"] in slot and {"deep", "shelf"} <= set(slot) for slot in many)
    assert not any("Unrelated" in slot for slot in many)


def dry_run(pool, content):
    pool.submit.run("rm -rf dry; mkdir dry", "bob")
    pool.submit.write("/home/bob/dry/a=b.sub", content)
    done = python(
        pool.submit,
        "import json, os; os.chdir('dry'); from condor_dedicated.condor.submit_file import dry_run\n"
        "print(json.dumps([dict(ad) for ad in dry_run(Tools(timeout=120), 'a=b.sub')]))",
    )
    assert pool.submit.run("ls -A dry", "bob") == "a=b.sub\n"
    return (
        [Ad(sources) for sources in json.loads(done.stdout)] if done.stdout else done.stderr.splitlines()[-1]
    )


def test_a_dry_run_gives_a_whole_ad_for_each_proc(pool):
    text = parallel("output = out\nmax_materialize = 1\nrequest_cpus = $(c)").replace(
        "queue", "queue c in 1,3"
    )
    procs = dry_run(pool, text)
    assert [proc.sources(("procid", "requestcpus", "maxhosts", "owner")) for proc in procs] == [
        ("0", "1", "2", '"bob"'),
        ("1", "3", "2", '"bob"'),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dry_run_copes_with_windows_editors(pool, encoding):
    (proc,) = dry_run(pool, parallel().replace("\n", "\r\n").encode(encoding))
    assert (proc.integer("MaxHosts"), proc.string("SubmitFileEncoding") or "utf-8") == (2, encoding)


def test_a_dry_run_tells_of_unused_lines_and_refusals(pool):
    (proc,) = dry_run(pool, parallel("universe = vanilla"))
    assert proc.string("SubmitUnusedCommands") == "machine_count"
    refusal = dry_run(pool, parallel("executable = absent"))
    assert "Problem: condor_submit refuses a=b.sub: ERROR:" in refusal
    assert "absent" in refusal
