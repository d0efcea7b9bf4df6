import itertools
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.config.fragment import FORMAT, Policy, Provenance, provenance, with_checksum
from condor_dedicated.configure.render import render, settings_in
from condor_dedicated.configure.settings import KeepStart, Role, Settings, SlotLayout
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import Platform

PLAIN = Settings("submit.example.org")
EVERY = [
    Settings("mpi@submit.example.org", tuple(Role), policy, slots, "rack 1", 0, False, platform)
    for policy, slots, platform in itertools.product(Policy, SlotLayout, Platform)
]


def statements(settings):
    return [line for line in render(settings).decode().splitlines() if line and not line.startswith("#")]


def test_a_format_1_fragment_is_still_read():
    stored = (Path(__file__).parents[1] / "data/fragments/format-1.config").read_bytes()
    assert provenance(stored) is Provenance.INTACT
    assert settings_in(stored) == Settings(
        "mpi@submit.example.org", ("execute", "submit"), Policy.PREFER, SlotLayout.STATIC, "rack 1", 60, False
    )


@pytest.mark.parametrize("number", [2, 3])
def test_a_fragment_of_a_later_format_is_still_read(number):
    stored = (Path(__file__).parents[1] / f"data/fragments/format-{number}.config").read_bytes()
    assert provenance(stored) is Provenance.INTACT
    assert settings_in(stored) == Settings(
        "submit.example.org",
        tuple(Role),
        keep_start=KeepStart.ALL,
        timers="quick",
        turns=True,
        reserve_after=600,
    )


@pytest.mark.parametrize("settings", EVERY)
def test_every_fragment_is_plain_and_holds_its_settings(settings):
    content = render(settings)
    assert settings_in(content) == settings
    assert content.isascii()
    assert not re.search(rb"\\\s*$", content, re.MULTILINE)  # would swallow the next line
    if settings.platform is Platform.WINDOWS:
        assert content.count(b"\n") == content.count(b"\r\n")
        assert rb"C:\condor\config" in content
        assert b"/etc" not in content
    else:
        assert b"\r" not in content
    names = [line.split(" = ")[0].strip() for line in statements(settings) if " = " in line]
    names = [name for name in names if name != "STARTD_ATTRS"]  # a list, which each line adds to
    assert len(names) == len(set(names))
    assert "KILL" not in names


def test_equal_settings_give_equal_bytes_however_they_are_spelt():
    spelt = Settings(
        "dedicatedscheduler@submit.example.org", ("execute", "execute"), "opportunistic", fifo=True
    )
    assert render(spelt) == render(PLAIN) == render(Settings(PLAIN.scheduler, condor_version=(23, 9)))


def test_what_a_host_cannot_use_is_left_out():
    static = "\n".join(statements(Settings("s", slots="static")))
    assert not re.search("PREEMPT|RETIREMENT", static)


def test_the_submit_role_keeps_the_site_s_values_unless_told():
    assert not re.search("UNUSED_CLAIM|FIFO", "\n".join(statements(Settings(roles=(Role.SUBMIT,)))))
    assert statements(Settings(roles=(Role.SUBMIT,), unused_claim_timeout=0, fifo=False, timers="keep"))[
        :2
    ] == [
        "UNUSED_CLAIM_TIMEOUT = 0",
        "DEDICATED_SCHEDULER_USE_FIFO = False",
    ]


def test_timers_and_periodic_commands_come_only_when_asked_for():
    plain = "\n".join(statements(Settings("s", tuple(Role), timers="keep")))
    assert not re.search("INTERVAL|DELAY|DAEMON_LIST|PERIOD", plain)
    full = Settings("s", tuple(Role), turns=True, reserve_after=600, keep_start="all")
    full = replace(full, planner=True, max_cores=("*=8", "Physics=4"), max_time=600, default_time=60)
    assert settings_in(render(full)) == full
    lines = statements(full)
    assert lines.count("DAEMON_LIST = $(DAEMON_LIST) DEDICATED_PLANNER") == 1
    assert {"DEDICATED_RESERVE_AFTER = 600", "DEDICATED_MAX_CORES = *=8 physics=4"} <= set(lines)
    assert "DAEMON_LIST" not in "".join(statements(Settings(roles=(Role.SUBMIT,), max_time=600)))


def test_an_old_release_gets_only_syntax_that_it_knows():
    old = "\n".join(statements(Settings(PLAIN.scheduler, tuple(Role), group="a", condor_version=(7, 8))))
    assert "STARTD_EXPRS = $(STARTD_EXPRS) DedicatedScheduler" in old
    assert "SUSPEND = ($(DEDICATED_JOB) == False) && ($(SUSPEND))" in old
    assert not re.search(r"STARTD_ATTRS|\$\(\w+:|\$\((RANK|IS_OWNER)|ifThenElse|@=|\nif ", old)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda content: content.replace(b"\n", b"\r\n"), Provenance.INTACT),
        (lambda content: b"\n" + content.rstrip(), Provenance.INTACT),
        (lambda content: content + b"START = False\n", Provenance.EDITED),
        (lambda content: b"# mine\n" + content, Provenance.EDITED),
        (lambda content: b"\xef\xbb\xbf" + content, Provenance.EDITED),
        (lambda content: content.decode().encode("utf-16"), Provenance.EDITED),
        (lambda content: content.split(b"\n", 1)[1], Provenance.FOREIGN),
        (lambda content: b"", Provenance.FOREIGN),
    ],
)
def test_provenance(change, expected):
    assert provenance(change(render(PLAIN))) is expected


@given(st.data())
def test_no_changed_character_goes_unnoticed(data):
    content = render(PLAIN)
    at = data.draw(st.integers(0, len(content) - 1))
    assert provenance(content[:at] + b"?" + content[at + 1 :]) is not Provenance.INTACT or content[at] == ord(
        "?"
    )


def test_a_later_release_s_fragment_is_intact_though_its_settings_are_unknown():
    content = with_checksum('# settings: {"novelty": 1}\n').replace(f"format {FORMAT}", "format 99").encode()
    assert (provenance(content), settings_in(content)) == (Provenance.INTACT, None)


@given(
    st.text(st.sampled_from('ab1.@-_ "\\$(){}#\n\r\0\u201c'), max_size=6),
    st.sampled_from(["scheduler", "group"]),
)
def test_a_name_is_refused_or_stays_text(name, field):
    try:
        settings = Settings(**{"scheduler": "s", "group": "g", field: name})
    except Problem:
        return
    assert not set(name) & set('"\\$\n\r\0')
    assert len(statements(settings)) == len(statements(Settings("s", group="g")))
    assert f'{name}"' in "".join(statements(settings))


@pytest.mark.parametrize(
    "fields",
    [
        {"scheduler": None},
        {"roles": ()},
        {"policy": "greedy"},
        {"unused_claim_timeout": -1},
        {"unused_claim_timeout": "1\nSTART = False"},
        {"fifo": "yes"},
        {"keep_start": "some"},
        {"reserve_after": "1\nSTART = False"},
        {"planner": True, "max_cores": ("$(X)=1",)},
        {"planner": True, "max_cores": ("a=1\nSTART = False",)},
        {"max_cores": ("a=1",)},
        {"max_time": 60, "default_time": 61},
        {"max_time": "60"},
        {"roles": ["submit"], "turns": True, "condor_version": (8, 0)},
        {"condor_version": (6, 6)},
    ],
)
def test_impossible_settings_are_refused(fields):
    with pytest.raises(Problem):
        Settings(**{"scheduler": "submit.example.org", **fields})
