import pytest

from condor_dedicated.snapshot.model import Origin
from condor_dedicated.snapshot.saved.summary import parse_summary
from tests.snapshot.samples import read_case, read_files, recorded

SUMMARY = recorded("exec1.lab.test.config-summary")


def summary(text, host="exec1.lab.test"):
    return parse_summary(host, f"# from /etc/condor/a\n{text}".split("\n"))


def test_a_setting_knows_its_file():
    config = read_case("overridden").configs[0]
    assert (config.origin, config.value("DedicatedScheduler")) == (
        Origin.DISK,
        '"DedicatedScheduler@old.lab.test"',
    )
    assert config.settings["DEDICATEDSCHEDULER"].file == "/etc/condor/condor_config.local"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A = $(b) $(FULL_HOSTNAME) $(HOSTNAME)\nB = $(C:1)", "1 exec1.lab.test exec1"),
        ("STARTD.A = 1\nA = 2\nMASTER.A = 3", "1"),
        ("A = $(B)\nB = 1\nstartd.B = 2", "2"),
        ("A @=end\n  x &&\n  y\n@end\nB = 1", "x && y"),
        ("A = $(RELEASE_DIR)/bin", None),
        ("A = $ENV(HOME)", None),
        ("A = $(B)\nB = $(A)", None),
        ("A = $(M0)\n" + "".join(f"M{n} = $(M{n + 1})$(M{n + 1})\n" for n in range(40)) + "M40 = x", None),
        ("A = $(M0)\n" + "".join(f"M{n} = $(M{n + 1})\n" for n in range(3000)), None),
    ],
    ids=range(9),
)
def test_macros_expand_where_the_summary_allows(text, value):
    assert summary(text).settings["A"].value == value


def test_a_short_host_name_gives_no_full_one():
    assert summary("A = $(FULL_HOSTNAME)", "exec1").value("A") is None


def test_a_parse_error_is_kept(tmp_path):
    said = "Configuration Error Line 3 while reading config source /etc/condor/config.d/x"
    (config,) = read_files(tmp_path, {"exec1.config-summary": said + "\n"}).configs
    assert (config.host, config.error) == ("exec1", said)


@pytest.mark.parametrize(
    ("name", "host"),
    [
        ("exec1-settings.txt", "exec1.lab.test"),
        ("EXEC1.LAB.TEST", "exec1.lab.test"),
        ("exec12.lab.test.config-summary", "exec12.lab.test"),
        ("down_summary.txt", "down"),
        ("summary.txt", None),
    ],
)
def test_the_host_is_at_the_start_of_the_file_name(tmp_path, name, host):
    snapshot = read_files(tmp_path, {name: SUMMARY, "m": recorded("masters.txt")})
    assert [config.host for config in snapshot.configs] == ([host] if host else [])
    assert [gap.what for gap in snapshot.gaps] == ([] if host else [name])


def test_a_value_that_breaks_off_is_not_taken_for_a_fault(tmp_path):
    snapshot = read_files(tmp_path, {"exec1.summary": SUMMARY[: SUMMARY.index("@submit")]})
    assert snapshot.configs[0].value("DedicatedScheduler") is None
    assert "cut short at line" in snapshot.gaps[0].why
