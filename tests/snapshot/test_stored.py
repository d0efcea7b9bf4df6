import json
import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.snapshot.model import Gap, Origin, Snapshot
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.snapshot.saved.snapshot_file import from_text, to_text
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import save_text
from tests.snapshot.samples import CASES, DATA, ad, read_case, read_files, recorded

VERSION_1 = DATA / "snapshots" / "version-1.json"
TEXT = VERSION_1.read_bytes().decode()


def test_version_1_stays_readable():
    snapshot = read_snapshot([str(VERSION_1)])
    assert (snapshot.schedd, snapshot.taken) == ("submit.lab.test", 1798230698)
    assert (len(snapshot.slots), snapshot.jobs[0].integer("MaxHosts")) == (5, 2)
    disk = snapshot.configs[0]
    assert (disk.origin, disk.value("DAEMON_LIST"), disk.files[0].read) == (
        Origin.DISK,
        "MASTER SCHEDD",
        True,
    )
    assert any(line.message.startswith("Found 0 potential") for line in snapshot.log)


@pytest.mark.parametrize("case", CASES)
def test_saving_loses_nothing(tmp_path, case):
    snapshot = read_case(case)
    assert read_files(tmp_path, {"saved": to_text(snapshot)}) == snapshot


@given(st.text(), st.sampled_from([None, ()]))
def test_any_text_survives_and_unknown_stays_apart_from_empty(text, slots):
    snapshot = Snapshot(slots=slots, jobs=(ad(A=text),), gaps=(Gap(text, text),), partial=frozenset({"jobs"}))
    assert from_text(to_text(snapshot), "x") == snapshot


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"$ cat pool.json\n{TEXT}$ ",
        json.dumps({**json.loads(TEXT), "added later": 1}, sort_keys=True),
    ],
    ids=["utf-16", "prompts", "rewritten"],
)
def test_it_survives_the_journey(tmp_path, content):
    assert read_files(tmp_path, {"x": content}) == read_snapshot([str(VERSION_1)])


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(Problem, match=r"version 2.*upgrade"):
        read_files(tmp_path, {"x": TEXT.replace('"schema": 1', '"schema": 2')})


def test_a_cut_is_reported_by_name_and_line(tmp_path):
    with pytest.raises(Problem, match=r"pool\.json is damaged or cut short at line 10"):
        read_files(tmp_path, {"pool.json": TEXT[:400]})


@given(st.data(), st.sampled_from([None, True, -1, 1.5, "x", [], [1], {}, {"a": 1}, [{}]]))
def test_a_wrong_type_anywhere_never_gives_a_traceback(data, wrong):
    node = document = json.loads(TEXT)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], (dict, list)) and node[key] and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = wrong
    with suppress(Problem):
        snapshot = from_text(json.dumps(document), "x")
        assert from_text(to_text(snapshot), "x") == snapshot


def test_other_files_fill_in_what_a_snapshot_lacks(tmp_path):
    saved = Snapshot(slots=(), gaps=(Gap("jobs", "no answer"),))
    files = {"saved": to_text(saved), "j": recorded("jobs.txt"), "s": recorded("slots.txt")}
    snapshot = read_files(tmp_path, {**files, "exec1.summary": recorded("exec1.lab.test.config-summary")})
    assert (snapshot.slots, len(snapshot.jobs), len(snapshot.configs)) == ((), 1, 1)
    assert [gap.what for gap in snapshot.gaps] == ["slots in the other files"]


def test_two_snapshots_are_not_mixed(tmp_path):
    with pytest.raises(Problem, match="a and b are two snapshots"):
        read_files(tmp_path, {"a": TEXT, "b": to_text(Snapshot())})


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "pool.json"
    save_text(str(path), "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Problem, match="No space"):
        save_text(str(path), "new")
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["pool.json"])
