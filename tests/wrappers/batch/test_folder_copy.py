"""Copies of the job's folder on several nodes, with a fake chirp server."""

import os
import shutil

import pytest

from tests.support.fake_chirp import FakeChirp
from wrappers.batch import folder_copy
from wrappers.batch.folder_copy import FolderCopy
from wrappers.chirp import Chirp
from wrappers.failure import Failure

pytestmark = pytest.mark.unix


@pytest.fixture
def real(tmp_path):
    (tmp_path / "iwd/data").mkdir(parents=True)
    (tmp_path / "iwd/data/input").write_text("input\n")
    (tmp_path / "iwd/log").write_text("first\n")
    return tmp_path / "iwd"


@pytest.fixture
def copy(real, tmp_path):
    server, made = FakeChirp(tmp_path), []
    (tmp_path / ".chirp.config").write_text(server.config)

    def copy(script="", target=real):
        top = tmp_path / f"node{len(made)}"
        made.append(FolderCopy(str(top), str(real), str(target), lambda: Chirp(str(tmp_path)), script))
        made[-1].fetch(lambda: None)
        return made[-1], top

    yield copy
    server.close()


def files(top):
    return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_copy_has_modes_times_and_links_and_pushes_nothing_by_itself(real, copy):
    (real / "log").chmod(0o750)
    os.utime(real / "log", (1000, 1000))
    (real / "near").symlink_to("data/input")
    (real / "whole").symlink_to(real / "data")
    (real / "dangling").symlink_to("nothing")
    (real / ".condor-dedicated").mkdir()
    (real / ".ssh").mkdir()
    node, top = copy()
    assert ((top / "log").stat().st_mode & 0o777, (top / "log").stat().st_mtime) == (0o750, 1000)
    assert [os.readlink(top / name) for name in ("near", "whole")] == ["data/input", str(top / "data")]
    assert (sorted(os.listdir(top)), node.push()) == (["dangling", "data", "log", "near", "whole"], [])


@pytest.mark.parametrize("knows_paths", [True, False])
def test_new_changed_and_removed_files_reach_the_submit_host_and_other_nodes(real, copy, knows_paths):
    (one, top), (other, other_top) = copy(), copy()
    shutil.rmtree(top / "data")
    (top / "data").write_text("now a file")
    (top / "new/deep").mkdir(parents=True)
    (top / "new/deep/a b").write_text("new")
    (top / "log").write_text("other\n")
    paths = one.push()
    other.pull(paths if knows_paths else None)
    assert files(real) == files(other_top) == {"data": "now a file", "new/deep/a b": "new", "log": "other\n"}
    assert (one.push(), other.push(), one.clashes) == ([], [], [])


@pytest.mark.parametrize(
    "name, script", [("log", ""), ("new", 'echo x >> "$DIR/new"'), ("new", "a | tee -a new")]
)
def test_what_several_nodes_append_is_all_kept(real, copy, name, script):
    nodes, before = [copy(script) for _ in range(3)], files(real).get(name, "")
    for _ in range(2):
        for node, top in nodes:
            append(top / name, "same\n")
            node.push()
    nodes[0][0].pull([name])
    assert files(real)[name] == files(nodes[0][1])[name] == before + "same\n" * 6


@pytest.mark.parametrize(
    "name, texts, kept",
    [
        ("new", ["a", "b"], {"new": "a", "new.1": "b"}),
        ("new", ["a", "a"], {"new": "a"}),
        ("log", ["a", "b"], {"log": "a", "log.1": "b"}),
        ("log", ["first\n\0\0cd", "first\nab"], {"log": "first\n\0\0cd", "log.1": "first\nab"}),
    ],
)
def test_no_node_overwrites_what_another_has_written(real, copy, name, texts, kept):
    nodes = [copy() for _ in texts]
    for (node, top), text in zip(nodes, texts):
        (top / name).write_text(text)
        node.push()
    assert {path: text for path, text in files(real).items() if path.startswith(name)} == kept
    assert len(nodes[1][0].clashes) == len(kept) - 1


def test_a_file_that_has_changed_on_the_submit_host_is_not_removed(real, copy):
    node, top = copy()
    append(real / "data/input", "more\n")
    shutil.rmtree(top / "data")
    node.push()
    assert files(real)["data/input"] == "input\nmore\n"


def test_with_an_output_folder_the_source_stays_as_it_is(real, copy):
    before = files(real)
    (real.parent / "out").mkdir()
    for _ in range(2):
        node, top = copy(target=real.parent / "out")
        append(top / "log", "second\n")
        (top / "data/input").unlink()
        (top / "data/result").write_text("result")
        node.push()
    assert files(real.parent / "out") == {"log": "first\nsecond\n", "data/result": "result"}
    assert (files(real), node.clashes) == (before, [])


def test_a_folder_past_the_limit_is_refused(copy, monkeypatch):
    monkeypatch.setattr(folder_copy, "MOST_FILES", 2)
    with pytest.raises(Failure, match="copies no folder of more than"):
        copy()
