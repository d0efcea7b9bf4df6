"""Copies of the job's folder on several nodes, with a fake chirp server."""

import errno
import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from condor_dedicated.launcher.batch import mirror
from condor_dedicated.launcher.files import exchange
from condor_dedicated.launcher.node.failure import Failure
from tests.launcher.files.nodes import Site, put, texts

pytestmark = pytest.mark.unix
GIVEN = {"data/input": "input\n", "log": "first\n"}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, GIVEN)
    yield site
    site.server.close()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_copy_has_modes_times_and_links_and_pushes_nothing_by_itself(site):
    real = site.real
    (real / "log").chmod(0o750)
    os.utime(real / "log", (1000, 1000))
    (real / "near").symlink_to("data/input")
    (real / "whole").symlink_to(real / "data")
    (real / "dangling").symlink_to("nothing")
    (real / ".condor-dedicated").mkdir()
    node = site.node()
    top = node.top
    assert (mode(top / "log"), (top / "log").stat().st_mtime) == (0o750, 1000)
    assert [os.readlink(top / name) for name in ("near", "whole")] == ["data/input", str(top / "data")]
    assert (sorted(os.listdir(top)), node.push()) == (["dangling", "data", "log", "near", "whole"], {})


def test_small_files_that_are_older_than_the_job_take_one_request_each(site):
    small = {f"many/a {number}": str(number) for number in range(300)}
    others = {"empty": "", "many/a 1 large": "x" * 100_000, "forbidden": "secret", "gone": "soon"}
    for name, text in {**small, **others}.items():
        put(site.real / name, text)
    opened = []

    def before(request, arguments):
        name = os.path.basename(arguments[0])
        if request == "open":
            opened.append(name)
        if request in ("open", "getfile") and name in ("forbidden", "gone"):
            raise OSError(errno.EACCES if name == "forbidden" else errno.ENOENT, name)

    site.server.before = before
    node = site.node(began=time.time() + 5)
    assert texts(node.top) == {**GIVEN, **small, "empty": "", "many/a 1 large": "x" * 100_000}
    assert (sorted(opened), node.push()) == (["a 1 large", "empty", "forbidden", "gone"], {})
    opened.clear()
    assert texts(site.node(began=0).top) == texts(node.top)
    assert len(opened) == len({**GIVEN, **small, **others})


@pytest.mark.parametrize("request_", ["lstat", "getfile"])
def test_a_shadow_that_goes_away_does_not_pass_for_missing_files(site, request_):
    def before(request, arguments):
        if request == request_ and arguments[0].endswith("input"):
            raise OSError(errno.ETIMEDOUT, "gone")

    site.server.before = before
    with pytest.raises(OSError, match="the submit host does not answer"):
        site.node(began=time.time() + 5)


def test_new_changed_and_removed_files_reach_the_submit_host_and_other_nodes(site):
    one, other = site.node(), site.node()
    shutil.rmtree(one.top / "data")
    (one.top / "log").unlink()
    wanted = {"data": "now a file", "new/deep/a b": "new", "log/now": "in a folder", "n" * 255: "long"}
    for name, text in wanted.items():
        put(one.top / name, text)
    other.pull(one.push())
    assert texts(site.real) == texts(other.top) == wanted
    put(other.top / ("n" * 255), "again")
    assert (one.push(), len(other.push()), one.notes, other.notes) == ({}, 1, [], [])
    assert texts(site.real) == {**wanted, "n" * 255: "again"}


def test_modes_come_back_and_so_does_a_copy_that_kept_size_and_time(site):
    node = site.node()
    before = (node.top / "log").stat()
    put(node.top / "log", "other\n")
    os.utime(node.top / "log", ns=(before.st_atime_ns, before.st_mtime_ns))
    put(node.top / "private/closed", "x")
    for name, bits in {"private/closed": 0, "private": 0o700, "data/input": 0o666, "data": 0o750}.items():
        (node.top / name).chmod(bits)
    node.push()
    assert [mode(site.real / name) for name in ("private/closed", "private")] == [0, 0o700]
    assert [mode(site.real / name) for name in ("data/input", "data")] == [0o666, 0o750]
    assert (site.real / "log").read_text() == "other\n"


@pytest.mark.parametrize(
    ("name", "written", "differs"),
    [
        ("new", ["a", "b"], True),
        ("log", ["a", "b"], True),
        ("log", ["first\n0", "first\n7"], True),
        ("log", ["first\n\0\0cd", "first\nab"], True),
        ("new", ["ok\n", "ok\n"], False),
        ("log", ["first\nok\n", "first\nok\n"], False),
    ],
)
def test_two_writers_versions_are_both_kept_and_never_joined(site, name, written, differs):
    nodes = [site.node(), site.node()]
    for node, text in zip(nodes, written):
        put(node.top / name, text)
        node.push()
    assert texts(site.real) == {**GIVEN, name: written[0], f"{name}.1": written[1]}
    assert (nodes[0].notes, list(nodes[1].clashes.values())) == ([], [differs])
    assert nodes[1].notes[0].endswith(f"this one's is {site.real}/{name}.1")
    put(nodes[1].top / name, "later")
    nodes[1].push()
    assert texts(site.real) == {**GIVEN, name: written[0], f"{name}.1": "later"}


@pytest.mark.parametrize(("name", "text"), [("new", "\0same\n"), ("new", ""), ("log", "written anew\n")])
def test_the_same_bytes_are_kept_once_where_they_cannot_be_added_lines(site, name, text):
    for node in [site.node(), site.node()]:
        put(node.top / name, text)
        node.push()
    assert (texts(site.real), node.notes) == ({**GIVEN, name: text}, [])


def test_jobs_that_end_at_the_same_moment_lose_nothing(site):
    nodes = [site.node() for _ in range(12)]
    for number, node in enumerate(nodes):
        put(node.top / "log", f"log {number}")
        put(node.top / "new", f"new {number}")
    with ThreadPoolExecutor(len(nodes)) as threads:
        list(threads.map(lambda node: node.push(), nodes))
    wanted = ["input\n", *(f"{name} {number}" for name in ("log", "new") for number in range(12))]
    assert sorted(texts(site.real).values()) == sorted(wanted)


def test_a_node_gets_its_own_jobs_version_of_a_name_that_another_job_has_taken(site):
    one, other = site.node(), site.node()
    put(site.real / "new", "another job's")
    put(one.top / "new", "ours")
    other.pull(one.push())
    assert (other.top / "new").read_text() == "ours"


def test_a_file_that_has_changed_on_the_submit_host_is_not_removed(site):
    node = site.node()
    put(site.real / "data/input", "INPUT\n")
    shutil.rmtree(node.top / "data")
    node.push()
    assert (texts(site.real)["data/input"], "is not removed" in node.notes[0]) == ("INPUT\n", True)


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EDQUOT])
def test_on_a_full_disk_what_fits_arrives_and_nothing_is_removed_or_replaced(site, error):
    def before(request, arguments):
        if request == "write" and len(arguments[1]) > 1000:
            raise OSError(error, "full")

    node, site.server.before = site.node(), before
    put(node.top / "big", "x" * 2000)
    put(node.top / "log", "second\n")
    (node.top / "data").rename(node.top / "moved")
    with pytest.raises(OSError, match=r"big: write: .*(space|quota)"):
        node.push()
    assert texts(site.real) == {**GIVEN, "log.1": "second\n", "moved/input": "input\n"}


def test_with_an_output_folder_the_source_stays_and_an_earlier_result_is_kept(site):
    out = site.real.with_name("own") / "out"
    for run in ("one", "two"):
        node = site.node(target=out, began=time.time() + 1)
        put(node.top / "log", run)
        (node.top / "data/input").unlink()
        node.push()
    assert (texts(out), texts(site.real)) == ({"log": "two", "log.~1~": "one"}, GIVEN)
    assert node.notes == [f"{out}/log was there before the job, and is kept as {out}/log.~1~"]


def test_what_is_ignored_or_a_credential_is_not_copied_unless_it_is_sent(site):
    for name in ("big/a", "big/wanted", ".kube/config", ".netrc"):
        put(site.real / name, "x")
    fields = {"ignored": ["big/", "/log"], "credentials": [".kube", ".netrc"]}
    sent = [str(site.real / name) for name in ("big/wanted", ".kube")]
    assert sorted(texts(site.node(**fields).top)) == ["data/input"]
    assert sorted(texts(site.node(send=sent, **fields).top)) == [".kube/config", "big/wanted", "data/input"]
    assert ".netrc" in texts(site.node(shared_account=False, **fields).top)


def test_a_write_through_a_link_or_to_a_sent_folder_reaches_the_real_file(site, monkeypatch):
    monkeypatch.setattr(mirror.Mirror, "_has_own", lambda *_, **__: False)
    far, case, unsent = (site.folder / name for name in ("far/file", "case", "unsent"))
    for path in (far, case / "in", unsent / "in"):
        put(path, "old")
    (site.real / "link").symlink_to(far)
    (site.real / "lost").symlink_to(unsent)
    node = site.node(send=[str(case)], links={str(far): str(far)})
    for name in ("link", "../case/in", "../beside/new"):
        put(node.top / name, "new")
    node.push()
    assert (far.read_text(), texts(case), (site.real / "link").is_symlink()) == ("new", {"in": "new"}, True)
    assert texts(site.real / "strays") == {f"{str(site.folder)[1:]}/beside/new": "new"}
    assert node.files.dangling == [f"{site.real}/lost is a link to {unsent}"]


def test_a_venv_names_the_copy_on_a_node_and_the_real_folder_at_home(site):
    put(site.real / "env/pyvenv.cfg", "")
    put(site.real / "env/bin/activate", f"PATH={site.real}/env/bin")
    node = site.node()
    assert (node.top / "env/bin/activate").read_text() == f"PATH={node.top}/env/bin"
    put(node.top / "env/bin/tool", f"#!{node.top}/env/bin/python")
    assert [path.rpartition("/")[2] for path in node.push()] == ["tool"]
    assert (site.real / "env/bin/tool").read_text() == f"#!{site.real}/env/bin/python"


def test_a_venv_that_one_node_makes_works_on_another(site):
    one, other = site.node(), site.node()
    put(one.top / "env/pyvenv.cfg", "")
    put(one.top / "env/bin/activate", f"PATH={one.top}/env/bin")
    other.pull(one.push())
    assert (other.top / "env/bin/activate").read_text() == f"PATH={other.top}/env/bin"


def test_a_folder_that_becomes_a_venv_later_counts_as_one(site):
    one, other = site.node(), site.node()
    put(one.top / "env/bin/plain", "x")
    other.pull(one.push())
    put(one.top / "env/pyvenv.cfg", "")
    put(one.top / "env/bin/activate", f"PATH={one.top}/env/bin")
    other.pull(one.push())
    assert (site.real / "env/bin/activate").read_text() == f"PATH={site.real}/env/bin"
    assert (other.top / "env/bin/activate").read_text() == f"PATH={other.top}/env/bin"


def test_while_a_step_runs_nothing_is_removed_and_a_second_writer_still_clashes(site, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_MIDWAY", 20)
    one, other = site.node(), site.node()
    put(one.top / "large", "first\n" * 9)
    put(one.top / "log", "")
    put(one.top / "progress", "1")
    (one.top / "data/input").unlink()
    other.pull(one.push(midway=True), midway=True)
    assert texts(site.real) == texts(other.top) == {**GIVEN, "progress": "1"}
    put(other.top / "progress", "2")
    assert other.push(midway=True) == {}
    other.push()
    assert list(other.clashes.values()) == [True]


def test_a_file_that_is_refused_while_a_step_runs_waits_for_its_end(site):
    def before(request, arguments):
        if request == "write" and arguments[1] == b"big":
            raise OSError(errno.ENOSPC, "full")

    node, site.server.before = site.node(), before
    for name, text in {"a\nb": "x", "log": "x", "new": "x", "big": "big"}.items():
        put(node.top / name, text)
    assert list(node.push(midway=True).values()) == ["new"]
    for name in ("a\nb", "big"):
        (node.top / name).unlink()
    node.push()
    assert (texts(site.real), node.notes) == ({**GIVEN, "log": "x", "new": "x"}, [])


def test_a_folder_past_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(mirror, "MOST_FILES", 2)
    with pytest.raises(Failure, match="copies no more than"):
        site.node()
