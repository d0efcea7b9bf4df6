"""The command on a host without HTCondor's tools."""

from dataclasses import replace
from pathlib import Path

import pytest

from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.fragment import FILE_NAME, Policy
from condor_dedicated.condor.config.locations import USUAL_FOLDER
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure import host as host_module
from condor_dedicated.configure import pool_survey, site
from condor_dedicated.configure.render import render, settings_in
from condor_dedicated.configure.settings import Role, Settings, SlotLayout
from condor_dedicated.configure.site import Site
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

SUBMIT = "submit.example.org"
NAME = ("--scheduler", SUBMIT)
FRAGMENTS = Path(__file__).parents[1] / "data/fragments"
JSON = ("--format", "json")
OTHER_PLATFORM = next(platform for platform in Platform if platform is not THIS_PLATFORM)


@pytest.fixture
def condor(tmp_path):
    """A configuration as the Windows installer leaves it: LOCAL_CONFIG_DIR is set, but does not exist."""
    folder = tmp_path / "condor"
    folder.mkdir()
    (folder / "condor_config").write_bytes(
        f"RELEASE_DIR = {folder}\r\n"
        "LOCAL_CONFIG_FILE = $(LOCAL_DIR)/condor_config.local\r\n"
        "LOCAL_CONFIG_DIR = $(LOCAL_DIR)/config\r\n"
        "DAEMON_LIST = MASTER \\\r\n  STARTD\r\n".encode()
    )
    return folder


@pytest.fixture
def fragment(condor):
    return condor / "config" / FILE_NAME


def test_stdout_gives_the_fragment_s_bytes_alone(run):
    done = run(*NAME, "--stdout", "--platform", "windows", "--port-range", "50000-50100")
    assert done.status == 0
    assert done.out.encode() == render(Settings(SUBMIT, platform=Platform.WINDOWS))
    assert "netsh advfirewall firewall add rule" in done.err
    assert "localport=50000-50100" in done.err
    assert "--slots" in done.err


def test_amend_keeps_what_no_flag_names(run, fragment):
    run(*NAME, "--policy", "prefer", "--slots", "static", "--group", "rack1")
    assert not run(*NAME, "--amend", *JSON).json["changed"]
    fragment.write_bytes(fragment.read_bytes() + b"START = False\n")
    assert run(*NAME, "--amend", "--force", "--policy", "dedicated").status == 0
    kept = settings_in(fragment.read_bytes())
    assert (kept.scheduler, kept.policy, kept.slots, kept.group) == (
        SUBMIT,
        Policy.DEDICATED,
        SlotLayout.STATIC,
        "rack1",
    )


def test_amend_keeps_the_platform_of_a_fragment_for_another_host(run, tmp_path):
    file = tmp_path / "other.config"
    assert run(*NAME, "--platform", OTHER_PLATFORM.value, "--output", str(file)).status == 0
    assert run(*NAME, "--amend", "--policy", "prefer", "--output", str(file)).status == 0
    kept = settings_in(file.read_bytes())
    assert (kept.platform, kept.policy) == (OTHER_PLATFORM, Policy.PREFER)


def test_the_caps_go_with_the_planner(run, tmp_path):
    file = tmp_path / "submit.config"
    flags = ("--role", "submit", "--output", str(file))
    assert run(*flags, "--planner", "--max-cores", "bob=8", "--max-time", "60").status == 0
    assert run(*flags, "--amend", "--no-planner").status == 0
    kept = settings_in(file.read_bytes())
    assert (kept.planner, kept.max_cores, kept.max_time) == (False, (), 3600)


def test_a_released_fragment_is_upgraded_with_its_settings(run, condor, fragment):
    (condor / "condor_config.local").write_text("DAEMON_LIST = MASTER STARTD SCHEDD\n")
    fragment.parent.mkdir()
    fragment.write_bytes((FRAGMENTS / "format-1.config").read_bytes())
    before = settings_in(fragment.read_bytes())
    result = run("--amend", "--scheduler", before.scheduler, *JSON).json
    assert (result["changed"], result["upgraded_from"], result["backup"]) == (True, 1, None)
    assert settings_in(fragment.read_bytes()) == replace(before, platform=THIS_PLATFORM)
    assert {one["setting"] for one in result["changes"]} - {"platform"} == {"keep_start", "timers"}
    again = run("--amend", "--scheduler", before.scheduler, *JSON).json
    assert (again["changed"], again["upgraded_from"]) == (False, None)


@pytest.mark.parametrize("number", [2, 3])
def test_an_upgrade_keeps_what_was_chosen_but_not_quick_timers_for_an_unseen_pool(
    run, condor, fragment, monkeypatch, number
):
    monkeypatch.setattr(site, "this_program", lambda: site.Site.program)  # it need not be installed
    (condor / "condor_config.local").write_text("DAEMON_LIST = MASTER STARTD SCHEDD NEGOTIATOR\n")
    fragment.parent.mkdir()
    fragment.write_bytes((FRAGMENTS / f"format-{number}.config").read_bytes())
    flags = ("--amend", "--scheduler", "submit.example.org")
    assert f"from format {number} to 5." in run(*flags, "--check").out
    result = run(*flags, *JSON).json
    assert (result["changed"], result["upgraded_from"], result["backup"]) == (True, number, None)
    changes = {one["setting"]: one["to"] for one in result["changes"] if one["setting"] != "platform"}
    assert changes == {"timers": "schedd"}
    assert not run(*flags, *JSON).json["changed"]


def test_format_4_is_upgraded_with_no_change_of_settings(run, condor, fragment):
    (condor / "condor_config.local").write_text("DAEMON_LIST = MASTER STARTD SCHEDD NEGOTIATOR\n")
    fragment.parent.mkdir()
    fragment.write_bytes((FRAGMENTS / "format-4.config").read_bytes())
    flags = ("--amend", "--scheduler", "submit.example.org")
    assert "from format 4 to 5. Hosts can be drained" in run(*flags, "--check").out
    result = run(*flags, *JSON).json
    assert (result["changed"], result["upgraded_from"], result["backup"]) == (True, 4, None)
    assert [one for one in result["changes"] if one["setting"] != "platform"] == []


def test_amend_moves_an_earlier_default_to_rules_and_keeps_a_later_choice(run, fragment):
    fragment.parent.mkdir()
    fragment.write_bytes((FRAGMENTS / "format-3-execute.config").read_bytes())
    assert "rules   CHANGED from health" in run(*NAME, "--amend").out
    run(*NAME, "--keep-start", "health")
    assert run(*NAME, "--amend", *JSON).json["settings"]["keep_start"] == "health"


def pool_of(patch, release="25.14.1", hosts=1, static=False, intervals=(300, 5)):
    """Has HTCondor's tools show hosts of 64 cores, and a schedd with these two timers."""
    slots = f"64\ttrue\t{str(static).lower()}\n" * hosts
    schedd = f"{SUBMIT}\t<192.0.2.1:9618>\t$CondorVersion: {release} $\n"
    patch.setattr(Tools, "run", lambda *words: schedd if "-schedd" in words else slots)
    loaded = dict(zip(("SCHEDD_INTERVAL", "SCHEDD_MIN_INTERVAL"), map(str, intervals)))
    patch.setattr(pool_survey, "in_daemon", lambda *_: {k: Setting(k, v, v) for k, v in loaded.items()})


@pytest.mark.parametrize(("flags", "timers"), [((), "keep"), (("--timers", "quick"), "quick")])
def test_a_large_pool_keeps_its_timers_unless_told_and_also_during_an_outage(
    run, fragment, monkeypatch, flags, timers
):
    with monkeypatch.context() as patch:
        pool_of(patch, hosts=200)
        assert run("--role", "central-manager", *flags, *JSON).json["settings"]["timers"] == timers
    assert not run("--role", "central-manager", *JSON).json["changed"]


@pytest.mark.parametrize(
    ("role", "pool", "timers"),
    [
        ("central-manager", dict(release="23.9.6"), "keep"),
        ("central-manager", dict(release="23.9.6", intervals=(10, 1)), "keep"),
        ("central-manager", dict(release="23.9.6", intervals=(2, 1)), "quick"),
        ("central-manager", dict(release="24.0.8"), "quick"),
        ("central-manager", None, "keep"),
        ("submit,central-manager", dict(release="23.9.6"), "schedd"),
        ("submit", dict(release="23.9.6"), "quick"),
    ],
)
def test_the_negotiator_is_quick_only_where_every_schedd_is_known_to_bear_it(
    run, fragment, monkeypatch, role, pool, timers
):
    if pool:
        pool_of(monkeypatch, **pool)
    result = run("--role", role, *JSON).json
    assert result["settings"]["timers"] == timers
    assert (b"NEGOTIATOR" in fragment.read_bytes()) == (role == "central-manager" and timers == "quick")
    assert any("negotiator's timers stay" in note for note in result["notes"]) == (timers != "quick")


@pytest.mark.parametrize(("static", "site_sets", "short"), [(0, 0, True), (1, 0, False), (0, 1, False)])
def test_claims_are_given_back_soon_only_where_no_job_gathers_them_slowly(
    run, condor, fragment, monkeypatch, static, site_sets, short
):
    with (condor / "condor_config").open("a") as root:
        root.write("UNUSED_CLAIM_TIMEOUT = 600\n" * site_sets)
    with monkeypatch.context() as patch:
        pool_of(patch, static=bool(static))
        run("--role", "submit")
    assert (b"UNUSED_CLAIM_TIMEOUT = 30" in fragment.read_bytes()) == short
    assert not run("--role", "submit", *JSON).json["changed"]  # while the collector is down


@pytest.mark.parametrize(("release", "short"), [(None, False), ((10, 0, 9), False), ((23, 0, 0), True)])
def test_a_pool_that_is_not_seen_is_taken_to_have_the_default_slots_of_this_hosts_release(release, short):
    content = render(Settings(roles=("submit",)), Site(release=release))
    assert (b"UNUSED_CLAIM_TIMEOUT = 30" in content) == short


@pytest.mark.parametrize(("release", "seconds"), [("23.9", 2), ("24.12", 10)])
def test_a_schedd_that_crashes_on_a_stale_count_counts_often(run, release, seconds):
    assert (
        f"SCHEDD_INTERVAL = {seconds}" in run("--role", "submit", "--stdout", "--condor-version", release).out
    )


def test_json_is_one_document(run):
    result = run(*NAME, "--stdout", "--platform", "unix", "--port-range", "5000-5010", *JSON).json
    assert result["content"].encode() == render(Settings(SUBMIT))
    assert result["firewall"]["ufw"] == ["ufw allow 5000:5010/tcp"]
    assert (result["schema"], result["path"], result["verified"]) == (1, None, False)


@pytest.mark.parametrize(
    ("ports", "opened"), [("50000-50000", "50000"), (" 5000:5010 ", "5000:5010"), ("1-1023", "1:1023")]
)
def test_every_released_form_of_a_port_range_is_taken(run, ports, opened):
    result = run(*NAME, "--stdout", "--platform", "unix", "--port-range", ports, *JSON).json
    assert result["firewall"]["ufw"] == [f"ufw allow {opened}/tcp"]


def test_output_writes_once_and_guards_other_files(run, tmp_path):
    file = tmp_path / "out.config"
    file.touch()
    assert [run(*NAME, "--output", file, "--detailed-exitcodes").status for _ in range(2)] == [2, 0]
    file.write_bytes(b"mine")
    assert (run(*NAME, "--output", file).status, file.read_bytes()) == (1, b"mine")
    assert run(*NAME, "--output", file, "--force").status == 0
    assert [kept.read_bytes() for kept in (tmp_path / "home").glob("*/*")] == [b"mine"]
    assert "cannot update" in run(*NAME, "--output", tmp_path / "missing/out.config").err


def test_it_installs_before_htcondor_does_and_says_what_it_could_not_verify(run, fragment):
    promised = run(*NAME, "--check", *JSON).json
    assert not fragment.parent.exists()
    result = run(*NAME, *JSON).json
    assert result == promised
    assert (result["changed"], result["path"], result["verified"]) == (True, str(fragment), False)
    assert len(result["not_verified"]) == 2
    assert fragment.read_bytes() == render(Settings(SUBMIT, platform=THIS_PLATFORM))
    assert [path.name for path in fragment.parent.iterdir()] == [FILE_NAME]
    again = run(*NAME, "--check", *JSON).json
    assert (again["changed"], again["needs"]) == (False, "nothing")


def test_with_no_configuration_at_all_it_uses_the_usual_folder(run, monkeypatch, tmp_path):
    monkeypatch.setattr(host_module, "root_config", lambda: None)
    monkeypatch.setitem(USUAL_FOLDER, THIS_PLATFORM, str(tmp_path / "etc/condor/config.d"))
    bare = run()
    assert (bare.status, "HTCondor is not installed" in bare.err) == (1, True)
    assert not (tmp_path / "etc").exists()
    assert run(*NAME).status == 0
    assert (tmp_path / "etc/condor/config.d" / FILE_NAME).exists()


def test_a_wrong_condor_config_is_named(run):
    done = run(*NAME, *JSON)
    assert done.status == 1
    assert "CONDOR_CONFIG" in done.json["error"]


def test_reconfig_without_htcondor_changes_nothing(run, fragment):
    assert run(*NAME, "--reconfig").status == 1
    assert not fragment.parent.exists()


def test_changed_settings_are_spelt_out(run, fragment):
    run(*NAME, "--policy", "dedicated", "--slots", "static", "--group", "a")
    written = fragment.read_bytes()
    shown = run(*NAME, "--group", "b", "--diff", "--detailed-exitcodes")
    assert (shown.status, fragment.read_bytes()) == (2, written)
    for words in (
        '+ParallelSchedulingGroup = "b"',
        "opportunistic   CHANGED from dedicated",
        "needs a restart",
    ):
        assert words in shown.out
    assert {"setting": "slots", "from": "static", "to": "keep"} in run(*NAME, *JSON).json["changes"]


def test_settings_come_from_the_environment_and_flags_win(run, fragment, monkeypatch):
    given = {
        "SCHEDULER": SUBMIT,
        "ROLE": "execute,submit",
        "POLICY": "Prefer",
        "SLOTS": "static",
        "GROUP": "rack 1",
        "UNUSED_CLAIM_TIMEOUT": "60",
        "FIFO": "false",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"CONDOR_DEDICATED_{name}", value)
    assert run("--slots", "keep").status == 0
    assert settings_in(fragment.read_bytes()) == Settings(
        SUBMIT, ("execute", "submit"), Policy.PREFER, SlotLayout.KEEP, "rack 1", 60, False, THIS_PLATFORM
    )


def test_a_flag_of_another_role_is_not_dropped_silently(run, fragment):
    assert (
        "Ignored without the submit role: --unused-claim-timeout"
        in run(*NAME, "--unused-claim-timeout", 5).err
    )


@pytest.mark.parametrize("flags", [NAME, ("--remove",)])
@pytest.mark.parametrize(("start", "words"), [(b"", "not written by init"), (None, "has been edited")])
def test_another_s_work_needs_force_and_is_kept(run, condor, fragment, flags, start, words):
    run(*NAME)
    content = (fragment.read_bytes() if start is None else start) + b"START = False\n"
    fragment.write_bytes(content)
    for more in ((), ("--check",)):
        refused = run(*flags, *more)
        assert (refused.status, words in refused.err, fragment.read_bytes()) == (1, True, content)
    backup = run(*flags, "--force", *JSON).json["backup"]
    assert [(str(kept), kept.read_bytes()) for kept in condor.glob("*backups/*")] == [(backup, content)]
    assert fragment.exists() == (flags == NAME)


def test_remove_is_idempotent(run, fragment):
    assert run("--remove", "--detailed-exitcodes").status == 0
    assert not fragment.parent.exists()
    run(*NAME)
    assert [run("--remove", "--detailed-exitcodes").status for _ in range(2)] == [2, 0]
    assert list(fragment.parent.iterdir()) == []


@pytest.mark.parametrize("flags", [("--remove",), ("--remove", "--role", "execute")])
def test_remove_opens_a_drained_host_only_by_force(run, condor, fragment, flags):
    with (condor / "condor_config").open("a") as root:
        root.write("SPOOL = $(RELEASE_DIR)\nHOSTNAME = exec1\n")
    run(*NAME, "--role", "execute,submit")
    saved = condor / "dedicated_drain.exec1"
    saved.write_bytes(b'DedicatedDrain = "bad DIMM"\r\n')
    assert run(*NAME, "--role", "execute,submit", "--group", "a").status == 0
    assert run("--remove", "--role", "submit", "--check").status == 0
    written = fragment.read_bytes()
    refused = run(*flags)
    assert (refused.status, "drained (bad DIMM)" in refused.err, fragment.read_bytes()) == (1, True, written)
    forced = run(*flags, "--force", "--check")
    assert (forced.status, "drained (bad DIMM)" in forced.err) == (0, True)

    saved.write_bytes(saved.read_bytes() + b"DedicatedDrain = undefined\r\n")
    opened = run(*flags)
    assert (opened.status, "drained" in opened.err) == (0, False)


def test_overrides_in_the_local_file_are_noticed_without_the_tools(run, condor, fragment):
    local = condor / "condor_config.local"
    local.write_bytes(b'# mine\r\ndedicatedscheduler = "DedicatedScheduler@cm"\r\n')
    refused = run(*NAME)
    assert (refused.status, "condor_config.local, line 2" in refused.err) == (1, True)
    assert not fragment.parent.exists()
    assert run(*NAME, "--force", *JSON).json["overrides"][0]["value"] == '"DedicatedScheduler@cm"'

    local.write_bytes(b"STARTD_ATTRS = Rack\nif false\n  RANK = 1\nendif\nSTART @=end\nSUSPEND = 1\n@end\n")
    assert [one["name"] for one in run(*NAME, *JSON).json["overrides"]] == ["STARTD_ATTRS", "START"]

    for encoding in ("utf-8-sig", "utf-16", "utf-16-le"):
        local.write_bytes("START = True\n".encode(encoding))
        assert "byte-order mark or UTF-16" in run(*NAME).err


def test_a_space_in_the_folder_is_written_to_with_a_warning(run, condor):
    (condor / "condor_config").write_text("LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/my config\nuse ROLE : Submit\n")
    done = run()
    assert (done.status, "has a space" in done.err) == (0, True)
    assert settings_in((condor / "my config" / FILE_NAME).read_bytes()).roles == (Role.SUBMIT,)


@pytest.mark.parametrize(
    "flags",
    [
        ("--scheduler", 'a"b'),
        ("--scheduler", "a\nSTART = False"),
        ("--scheduler", "DedicatedScheduler@"),
        ("--scheduler", ""),
        (*NAME, "--group", "$(HOSTNAME)"),
        (*NAME, "--role", "manager"),
        (*NAME, "--reserve-after", "-1"),
        (*NAME, "--max-time", "2h"),
        (*NAME, "--planner", "--max-cores", "alice"),
        (*NAME, "--keep-start", "some"),
        (*NAME, "--unused-claim-timeout", "-1"),
        (*NAME, "--condor-version", "new"),
        (*NAME, "--port-range", "9-1"),
        (*NAME, "--port-range", "1-70000"),
        (*NAME, "--wait", "nan"),
        (*NAME, "--platform", OTHER_PLATFORM.value),
        (*NAME, "--stdout", "--remove"),
        (*NAME, "--stdout", "--reconfig"),
    ],
)
def test_usage_errors(run, fragment, flags):
    done = run(*flags)
    assert (done.status, done.out) == (3, "")
    assert not fragment.parent.exists()
