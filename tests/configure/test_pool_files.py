"""init against HTCondor's own reading of the configuration. No daemon runs, as when the pool is down."""

import itertools
import json
from pathlib import Path

import pytest

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, Special
from condor_dedicated.condor.bindings import BindingsEngine
from tests.configure.on_host import FOLDER, FRAGMENT, LOCAL, PATIENT, attempt, files, init, refusal
from tests.lab.pool import DEDICATED, SCHEDULER, SITE_CONFIG, Pool

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("init-files")]

NAME = "--scheduler submit.lab.test"
TIMERS = ("SCHEDD_INTERVAL", "SCHEDD_MIN_INTERVAL", "NEGOTIATOR_CYCLE_DELAY", "NEGOTIATOR_MIN_INTERVAL")
KILLER = '#!/bin/sh\n[ -z "$CONDOR_CONFIG" ] || kill -9 $PPID\nexec /usr/bin/condor_config_val "$@"\n'
LATER = f"{FOLDER}/90-later.config"


@pytest.fixture(scope="module")
def hosts():
    with Pool(nodes=1, default_timers=True) as pool:
        pool.execs[0].run("cp -a /etc/condor /etc/condor.stock")
        yield pool


@pytest.fixture
def host(hosts):
    yield hosts.execs[0]
    hosts.execs[0].run("rm -r /etc/condor; cp -a /etc/condor.stock /etc/condor")


def value(host, name):
    return host.run(f"condor_config_val -subsystem STARTD {name}").strip()


def test_with_the_pool_down_it_needs_the_name_and_says_what_it_could_not_verify(host):
    message = refusal(host)
    assert "cannot ask the collector" in message
    assert "knows no" not in message
    result = init(host, NAME)
    assert (result["changed"], result["needs"], result["verified"]) == (True, "reconfig", False)
    assert [entry["what"] for entry in result["not_verified"]] == [
        "that submit.lab.test is the schedd's exact name"
    ]
    assert not init(host, "--scheduler submit")["changed"]


@pytest.mark.parametrize(
    "site",
    [
        f"DedicatedScheduler = {SCHEDULER}\nSTART = Scheduler =!= $(DedicatedScheduler)\n",
        f"DedicatedScheduler = \u201c{SCHEDULER}\u201d\nSTART =\nRANK =\nSUSPEND =\n",
        'DedicatedScheduler = "DedicatedScheduler@cm"\r\nuse POLICY : Hold_If_Memory_Exceeded\r\n',
    ],
    ids=["unquoted", "curly-and-empty", "wrong-and-crlf"],
)
def test_an_earlier_file_s_mistakes_are_overridden(host, site):
    host.write(SITE_CONFIG, site)
    assert init(host, NAME)["overrides"] == []
    assert value(host, "DedicatedScheduler") == f'"{SCHEDULER}"'


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (SITE_CONFIG, "RANK = (Memory * 10) +", "would stop the startd: RANK = (Memory * 10) +"),
        (SITE_CONFIG, "SUSPEND = $(NOT_SET)", "macro that is empty"),
        (SITE_CONFIG, "KILL = False # never", "would stop the startd: KILL"),
        (LOCAL, "SUSPEND = (", "would stop the startd: SUSPEND"),
        (LOCAL, 'DedicatedScheduler = "DedicatedScheduler@cm"', '= "DedicatedScheduler@cm"'),
        (LOCAL, "DedicatedScheduler =", "overrides the fragment with DedicatedScheduler ="),
        (SITE_CONFIG, 'STARTD.DedicatedScheduler = "x"', 'with STARTD.DedicatedScheduler = "x"'),
        (LATER, "STARTD.NUM_SLOTS_TYPE_2 = 1", "NUM_SLOTS_TYPE_2 = 1"),
    ],
)
def test_what_would_break_or_defeat_it_is_refused_by_file_and_line(host, file, text, words):
    host.write(file, f"# one\n# two\n{text}\n")
    message = refusal(host, f"{NAME} --slots static")
    assert f"{file}, line 3 " in message
    assert words in message


def test_a_policy_that_replaces_a_broken_expression_is_not_removed_again(host):
    host.write(SITE_CONFIG, "RANK = 1 +\n")
    assert init(host, f"{NAME} --policy prefer")["changed"]
    assert f"{SITE_CONFIG}, line 1" in refusal(host, "--remove")


def test_other_overrides_are_named_by_file_and_line(host):
    host.write(SITE_CONFIG, "STARTD.RANK = 3\nSLOT_TYPE_1_START = False\n")
    host.write(LATER, f"{DEDICATED}STARTD_ATTRS = $(STARTD_ATTRS) Rack\nCLAIM_WORKLIFE = 60\n")
    host.write(LOCAL, "\nSTART = False\n")
    promised, result = init(host, f"{NAME} --check"), init(host, NAME)
    assert promised == result
    assert {(one["name"], one["place"]) for one in result["overrides"]} == {
        ("STARTD.RANK", f"{SITE_CONFIG}, line 1"),
        ("SLOT_TYPE_1_START", f"{SITE_CONFIG}, line 2"),
        ("CLAIM_WORKLIFE", f"{LATER}, line 3"),
        ("START", f"{LOCAL}, line 2"),
    }
    assert f"warning: {LOCAL}, line 2 overrides the fragment with START = False" in attempt(host, NAME).stderr


def test_an_owner_s_clause_that_is_out_of_the_fragment_s_reach_is_named(host):
    host.write(LATER, "PREEMPT = KeyboardIdle < 60\n")
    assert [one["name"] for one in init(host, f"{NAME} --slots static")["overrides"]] == ["PREEMPT"]


def test_a_broken_configuration_is_named(host):
    host.write(SITE_CONFIG, "A = 1\nthis is no setting\n")
    assert f"Line 2 while reading config source {SITE_CONFIG}" in refusal(host, NAME)


def test_a_fragment_that_htcondor_cannot_read_is_replaced_by_force(host):
    init(host, NAME)
    spoilt = host.path(FRAGMENT).read_text().encode("utf-16")
    host.write(FRAGMENT, spoilt)
    assert "has been edited" in refusal(host, NAME)
    backup = init(host, f"{NAME} --force")["backup"]
    assert host.path(backup).read_bytes() == spoilt
    assert not backup.startswith(FOLDER)
    assert value(host, "DedicatedScheduler") == f'"{SCHEDULER}"'


def test_a_folder_that_htcondor_would_not_read_is_refused(host):
    host.run("echo 'LOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ^80-' >> /etc/condor/condor_config")
    for flags in (NAME, f"{NAME} --check"):
        assert "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP" in refusal(host, flags)
    host.run("sed -i '$c LOCAL_CONFIG_DIR = /etc/condor/my files' /etc/condor/condor_config")
    assert "has a space" in refusal(host, f"{NAME} --role execute")


def test_configuration_from_a_command_and_a_missing_folder(host):
    host.write("/etc/condor/make", "#!/bin/sh\necho 'SUSPEND = True'\n", 0o755)
    host.run("""printf '%s\\n' 'LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/make |' \
        'LOCAL_CONFIG_DIR = $(LOCAL_CONFIG_DIR) $(CONFIG_ROOT)/site/d' >> /etc/condor/condor_config""")
    promised = init(host, f"{NAME} --check")
    assert [one["name"] for one in promised["overrides"]] == ["SUSPEND"]
    host.run(f"umask 077; condor-dedicated init {PATIENT} {NAME}")
    assert promised["path"] == "/etc/condor/site/d/80-dedicated.config"
    assert host.run("condor_config_val DedicatedPolicy", "alice").strip() == '"opportunistic"'


def test_an_ordinary_user_can_check_but_not_write(host):
    assert attempt(host, f"{NAME} --check --detailed-exitcodes", "alice").returncode == 2
    assert "as root" in refusal(host, NAME, "alice")


def test_a_full_disk_changes_nothing(host):
    init(host, NAME)
    host.run(f"""cp -a {FOLDER} /tmp/kept; mount -t tmpfs -o size=64k,mode=755 tmpfs {FOLDER}
        mv /tmp/kept/* {FOLDER}; rmdir /tmp/kept; cat /dev/zero > {FOLDER}/.filler || true""")
    try:
        assert "No space left on device" in refusal(host, f"{NAME} --policy prefer")
    finally:
        host.run(f"umount {FOLDER}")


def test_killed_at_each_step_it_leaves_the_old_or_the_new(host):
    host.write("/tmp/killed_init.py", Path(__file__).with_name("killed_init.py").read_text())
    # With this, HTCondor would read any stray file, even one whose name starts with a dot.
    host.run("echo 'LOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ^nothing$' >> /etc/condor/condor_config")
    old = b'DedicatedPolicy = "old"\n'
    init(host, NAME)
    new = host.path(FRAGMENT).read_bytes()
    host.write(FRAGMENT, old)
    sources, seen = host.run("condor_config_val -config"), set()
    for step in itertools.count():
        host.run(f"rm -rf /etc/condor/condor-dedicated-backups {FOLDER}/.condor*")
        host.write(FRAGMENT, old)
        done = host.attempt(
            "PYTHONPATH=/opt/checkout:/opt/dependencies "
            f"python3 /tmp/killed_init.py {step} init {PATIENT} {NAME} --force"
        )
        if done.returncode == 0:
            break
        assert done.returncode in (-9, 137), done.stderr
        content = host.path(FRAGMENT).read_bytes()
        seen.add(content)
        assert host.run("condor_config_val -config") == sources
        assert value(host, "DedicatedPolicy") == {old: '"old"', new: '"opportunistic"'}[content]
        assert content == old or old in [kept for name, kept in files(host).items() if "backups" in name]
    assert seen == {old, new}


def test_the_next_run_clears_up_after_a_killed_one(host):
    init(host, NAME)
    clean = files(host)
    host.run(f"mkdir {FOLDER}/.condor-dedicated-staging; touch {FOLDER}/.condor-dedicated-staging/new")
    assert not init(host, NAME)["changed"]
    assert files(host) == clean

    # Killed while HTCondor reads the draft in the temporary folder.
    host.write("/usr/local/bin/condor_config_val", KILLER, 0o755)
    try:
        assert attempt(host, NAME).returncode in (-9, 137)
    finally:
        host.run("rm /usr/local/bin/condor_config_val")
    assert list(host.path("/tmp").glob("condor-dedicated-*"))
    init(host, NAME)
    assert not list(host.path("/tmp").glob("condor-dedicated-*"))


@pytest.mark.parametrize(("site", "values"), [("", ["2", "1", "4", "1"]), ("{} = 5\n", ["5"] * 4)])
def test_the_site_s_own_timers_win(host, site, values):
    host.write(SITE_CONFIG, "".join(site.format(name) for name in TIMERS))
    assert init(host, "--role submit,central-manager --timers quick")["overrides"] == []
    assert [value(host, name) for name in TIMERS] == values
    host.write(SITE_CONFIG, "".join(f"{name} = 3 * 10\n" for name in TIMERS))  # with no further init
    assert [value(host, name) for name in TIMERS] == ["3 * 10"] * 4


@pytest.mark.parametrize(("site", "seconds"), [("", 1200), ("CLAIM_WORKLIFE = 60", 60)])
def test_other_claims_keep_the_site_s_worklife(host, site, seconds):
    host.write(SITE_CONFIG, f"{site}\n")
    init(host, NAME)
    slots = [
        {"DSlotId": "1", "CurrentRank": "1e10"},
        {"DSlotId": "1", "CurrentRank": "0"},
        {"CurrentRank": "1e10"},
    ]
    questions = [Question(value(host, "CLAIM_WORKLIFE"), Ad(slot), Ad()) for slot in slots]
    assert BindingsEngine().evaluate(questions, 0) == [-1, seconds, -1]


def test_a_later_list_that_drops_the_periodic_command_is_named(host):
    host.write(LATER, "DAEMON_LIST = MASTER NEGOTIATOR\n")
    assert [one["name"] for one in init(host, "--reserve-after 60")["overrides"]] == ["DAEMON_LIST"]
    host.write(LATER, "DAEMON_LIST = MASTER\n")
    assert "has no STARTD, SCHEDD or NEGOTIATOR" in refusal(host)


@pytest.mark.parametrize("policy", ["opportunistic", "prefer", "dedicated"])
@pytest.mark.parametrize(
    ("keep", "sick", "at_work"),
    [("rules", False, True), ("health", False, True), ("all", False, False), ("none", True, True)],
)
def test_keep_start(host, policy, keep, sick, at_work):
    host.write(SITE_CONFIG, "use POLICY : Desktop\nSTART = $(START) && Healthy =?= True\n")
    init(host, f"{NAME} --policy {policy} --keep-start {keep}")
    job, start = Ad({"Scheduler": quote(SCHEDULER), "JobUniverse": "11"}), value(host, "START")
    slots = [Ad({"KeyboardIdle": "0", "Healthy": healthy}) for healthy in ("false", "true")]
    assert BindingsEngine().evaluate([Question(start, slot, job) for slot in slots], 0) == [sick, at_work]


def test_a_fragment_from_a_host_s_dump_is_the_one_that_init_writes_there(host):
    host.write(SITE_CONFIG, "use POLICY : Desktop\nOPEN = True\nSTART = $(START) && $(OPEN) && Healthy\n")
    host.run("condor_config_val -dump > /tmp/dump")
    rendered = init(host, f"{NAME} --stdout --start-from /tmp/dump")["content"]
    init(host, NAME)
    assert "DEDICATED_START_KEPT = ($(OPEN)) && (Healthy)\n" in rendered
    assert rendered == host.path(FRAGMENT).read_text()


def test_a_health_check_that_is_added_after_init_binds_too(host):
    init(host, NAME)
    host.write(SITE_CONFIG, "START = Healthy =?= True\n")
    job = Ad({"Scheduler": quote(SCHEDULER), "JobUniverse": "11"})
    assert BindingsEngine().evaluate([Question(value(host, "START"), Ad(), job)], 0) == [False]


def test_twenty_at_once_write_once_and_htcondor_can_read_throughout(host):
    before = files(host)
    host.run(
        f"""
        mkdir /tmp/twenty; cd /tmp/twenty
        (until [ -e stop ]; do condor_config_val START >/dev/null 2>>unreadable; sleep 0.05; done) &
        for n in $(seq 20); do
            condor-dedicated init {PATIENT} {NAME} --format json > $n.json & copies="$copies $!"
        done
        for copy in $copies; do wait $copy || touch failed; done
        touch stop; wait""",
        timeout=600,
    )
    folder = host.path("/tmp/twenty")
    assert not (folder / "failed").exists()
    assert (folder / "unreadable").read_text() == ""
    assert sorted(json.loads(path.read_text())["changed"] for path in folder.glob("*.json")) == [
        False
    ] * 19 + [True]
    assert set(files(host)) - set(before) == {"config.d/80-dedicated.config"}


@pytest.mark.parametrize(
    ("site", "start", "rank"),
    [
        ("", True, 0),
        ("START =\nRANK =\nPREEMPT =\nSUSPEND =\nWANT_SUSPEND =\n", True, 0),
        ('START = False\nRANK = TARGET.Owner == "bob" || False\nPREEMPT = True\nSUSPEND = 1\n', False, True),
        (
            "START = Unset\nRANK = Unset\nPREEMPT = Unset\nWANT_SUSPEND = Unset\n",
            Special.UNDEFINED,
            Special.UNDEFINED,
        ),
        ('START = "a" > 1\nRANK = "a" * 2\nPREEMPT = "a" > 1\n', Special.ERROR, Special.ERROR),
    ],
    ids=["unset", "empty", "hostile", "undefined", "error"],
)
def test_opportunistic_changes_the_answers_for_parallel_jobs_alone(host, site, start, rank):
    host.write(SITE_CONFIG, site)
    # The schedd ignores letter case, so the policy must too.
    init(host, "--scheduler SUBMIT.lab.test --keep-start none")
    expressions = host.run("condor_config_val START RANK PREEMPT SUSPEND WANT_SUSPEND IS_OWNER").splitlines()

    def answers(universe="11", **job):
        ad = Ad({"JobUniverse": universe, **{name: quote(text) for name, text in job.items()}})
        return BindingsEngine().evaluate([Question(text, Ad(), ad) for text in expressions], 0)

    assert answers(Scheduler=SCHEDULER) == [True, 1e10, False, False, False, False]
    assert answers("5", Owner="bob", Scheduler=SCHEDULER)[:2] == [start, rank]
    assert answers(Owner="bob")[:2] == [start, rank]
    assert answers(Owner="bob", Scheduler="DedicatedScheduler@other")[:2] == [start, rank]


def test_an_override_of_several_lines_is_named_with_its_prefix(host):
    host.write(LATER, "STARTD.START @=end\n  Cpus > $(NUM_CPUS) &&\n  Memory > 0\n@end\n")
    (override,) = init(host, NAME)["overrides"]
    assert (override["name"], override["value"]) == ("STARTD.START", "Cpus > $(NUM_CPUS) && Memory > 0")
