"""Results come back, and none takes the place of another. With fake starters."""

import os
import tarfile
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.run.results import settle
from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST

pytestmark = pytest.mark.unix
each_side = pytest.mark.parametrize("here", [0, 1], ids=["head", "worker"])


def shell(job, script, *options, **more):
    return job.run("--mpi=none", *options, "sh", "-ec", script, **more)


@each_side
@pytest.mark.parametrize("to", ["", "out/new/"])
def test_files_and_folders_of_every_node_come_back_also_after_a_failure(job, here, to):
    job.inputs = {"in/kept": "input", "in/changed": "input", "kept": "input"}
    script = """mkdir -p a/b empty .cache/x; echo $RANK > a/b/$RANK; echo same | tee same > a/same
        echo $RANK | tee differs > a/differs; [ $RANK = 0 ] || { echo new > in/changed; exit 3; }"""
    assert shell(job, script, *([f"--output-dir={to}"] if to else []), here=here) == 3
    wanted = {"a/b/0": "0", "a/b/1": "1", "same": "same", "a/same": "same", "in/changed": "new"}
    wanted |= {"differs": "0", "differs.node1": "1", "a/differs": "0", "a/differs.node1": "1"}
    assert job.results() == {to + name: text for name, text in wanted.items()}
    assert sorted(path.name for path in (job.iwd / to).iterdir() if path.is_dir()) == ["a", "empty", "in"]
    told = [line for line in job.chirp.events if "different content" in line]
    assert [line.rpartition(" ")[2] for line in told] == ["differs.node1", "a/differs.node1"]


@pytest.mark.parametrize(("flags", "status"), [((), FAILED), (("--allow-clash",), 0)])
def test_nodes_that_write_different_bytes_to_one_name_fail_the_job(job, flags, status):
    assert shell(job, "echo $RANK > one", *flags) == status
    assert job.results() == {"one": "0", "one.node1": "1"}
    assert "see also one.node1" in job.chirp.attributes["ChirpMpiFiles"]


def test_only_a_file_that_the_job_was_given_is_replaced(job):
    job.ad["ShadowBday"] = int(time.time()) + 9
    job.inputs = {"given": "old", "from-elsewhere": "other", "only-linked": "x"}
    for name in ("given", "from-elsewhere", "earlier"):
        (job.iwd / name).write_text("old")
    assert shell(job, "echo new | tee given from-elsewhere earlier; ln only-linked l; rm l", nodes=1) == 0
    kept = {"from-elsewhere.~1~": "old", "earlier.~1~": "old"}
    assert job.results() == {**dict.fromkeys(("given", "from-elsewhere", "earlier"), "new"), **kept}


def test_a_windows_submit_host_gets_results_and_checkpoints_by_the_calls_that_it_answers(job):
    job.chirp.is_windows, job.ad["CondorPlatform"] = True, "$CondorPlatform: x86_64_Windows10 $"
    job.inputs = {"given": "old"}
    (job.iwd / "given").write_text("old")
    script = """echo x >> state; echo round; [ "$(wc -l < state)" = 3 ] || exit 85
    echo new > given; mkdir -p deep; echo $RANK > deep/$RANK"""
    assert (shell(job, script, "--checkpoint=state"), job.chirp.unanswered) == (0, [])
    assert job.results() == {"given": "new", "state": "x\nx\nx", "deep/0": "0", "deep/1": "1"}
    assert not list(job.folder.glob("spool/*checkpoint*"))


def test_what_a_windows_submit_host_cannot_hold_comes_in_an_archive(job):
    job.chirp.is_windows, job.ad["CondorPlatform"] = True, "$CondorPlatform: x86_64_Windows10 $"
    assert (shell(job, "echo x > plain; ln -s plain link; touch 12:00", nodes=1), job.chirp.unanswered) == (
        FAILED,
        [],
    )
    with tarfile.open(job.iwd / "condor_mpirun.results.7.0.tar") as tar:
        assert (sorted(tar.getnames()), (job.iwd / "plain").read_text()) == (["12:00", "link"], "x\n")


def test_nothing_lands_outside_the_output_folder(job):
    outside = job.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    (job.iwd / "linked").symlink_to(outside)
    (job.iwd / "top").symlink_to(outside / "file")
    script = f"""mkdir linked; echo $RANK > linked/file; echo x > top
        if [ $RANK = 0 ]; then ln -s {outside} out; else mkdir out; echo x > out/file; fi"""
    assert shell(job, script, "--allow-clash") == 0
    results = job.results()
    assert [path.read_text() for path in outside.iterdir()] == ["mine"]
    assert (results["top.1"], results["out/file"]) == ("x", "x")
    assert sorted(text for name, text in results.items() if name.startswith("linked.")) == ["0", "1"]
    assert any("something else is called linked" in line for line in job.chirp.events)
    assert any(f"without what it leads to: {outside}" in line for line in job.chirp.events)


def test_a_name_that_chirp_cannot_say_comes_in_an_archive_and_fails_the_job(job):
    assert shell(job, "echo x > 'a\nb'; echo y > plain", nodes=1) == FAILED
    assert sorted(job.results()) == ["condor_mpirun.results.7.0.tar", "plain"]
    with tarfile.open(job.iwd / "condor_mpirun.results.7.0.tar") as archive:
        assert archive.extractfile("a\nb").read() == b"x\n"


def test_a_link_within_the_job_and_a_mode_are_kept(job):
    assert shell(job, "mkdir a; echo x > a/prog; chmod 755 a/prog; ln -s $PWD/a latest", nodes=1) == 0
    assert (os.readlink(job.iwd / "latest"), os.access(job.iwd / "a/prog", os.X_OK)) == ("a", True)


def test_without_chirp_results_come_as_an_archive_and_the_job_fails(job, capfd):
    job.chirp.config = ""
    assert shell(job, "mkdir a; echo x | tee top > a/f", nodes=1) == FAILED
    assert "the starter offers no chirp" in capfd.readouterr().err
    assert list(job.results()) == ["condor_mpirun.results.7.0.tar"]


def test_a_spooled_jobs_results_are_left_to_htcondor(job):
    job.ad["SUBMIT_Iwd"] = "/elsewhere"
    assert (shell(job, "mkdir a; echo x | tee top > a/f", nodes=1), os.listdir(job.iwd)) == (0, [])
    assert sorted(job.results()) == ["condor_mpirun.results.7.0.tar", "top"]


def test_the_submit_files_own_list_and_remaps_are_kept_to(job):
    job.ad |= {"TransferOutput": "only0, both, each", "TransferOutputRemaps": "each = each.N"}
    script = "mkdir other; echo $RANK | tee both each > other/f; [ $RANK = 1 ] || mkdir only0"
    assert shell(job, script, "--allow-clash") == 0
    assert sorted(os.listdir(job.iwd)) == ["both.node0", "both.node1"]
    assert {"only0", "both", "each"} <= set(os.listdir(job.sandbox(1)))


@pytest.mark.parametrize(
    ("retries", "wanted"), [(0, {"a/f": "old", "a/f.node1": "1", "1": "1"}), (1, {"a/f": "old"})]
)
def test_without_node_0_a_node_overwrites_nothing_and_before_a_retry_sends_nothing(job, retries, wanted):
    (job.iwd / "a").mkdir()
    (job.iwd / "a/f").write_text("old")
    job.once("1", 1, lambda: job.others[0].kill())
    script = "[ $RANK = 1 ] || exit 0; mkdir a; echo 1 > a/f; echo 1 > .1; mv .1 1; sleep 900"
    assert shell(job, script, f"--retries={retries}", here=1) == NODE_LOST
    assert job.results() == wanted


def test_memory_does_not_grow_with_a_files_size(job):
    tracemalloc.start()
    try:
        assert shell(job, "mkdir a; head -c 60M /dev/zero > a/big; echo $RANK >> a/big", "--allow-clash") == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [path.stat().st_size for path in (job.iwd / "a").iterdir()] == [60 * 2**20 + 2] * 2
    assert peak < 20 * 2**20


def test_a_node_gives_up_an_output_file_that_is_also_node_0s(job, capfd):
    job.ad |= {"OriginalOut": "job.out", "OriginalErr": "err.1"}
    job.chirp.attributes |= {"Out": '"job.out"', "Err": '"err.0"'}
    assert job.run("--mpi=mpich", "sh", "-c", "echo from $PMI_RANK") == 0
    assert sorted(capfd.readouterr().out.splitlines()) == ["from 0", "from 1"]
    assert [path.name for path in job.sandbox(1).glob("_condor_*")] == ["_condor_stderr"]


NAMES = st.sampled_from(["a", "a.node1", "a.node1_", "b", "a.node2"])


@given(st.lists(st.dictionaries(NAMES, st.sampled_from(["x", "y", "z", "/"])), max_size=4), st.booleans())
def test_every_version_of_every_file_gets_a_name_of_its_own(nodes, rename_all):
    owners = {}
    for node, files in enumerate(nodes):
        for name, content in files.items():
            owners.setdefault(name + "/" * (content == "/"), []).append(node)
    names, _ = settle(owners, dict(enumerate(nodes)), rename_all)
    made = [(node, *file) for node, files in enumerate(nodes) for file in files.items() if file[1] != "/"]
    sent = [(names.get(node, {}).get(name, name), name, content) for node, name, content in made]
    targets = [target for target, _, _ in sent if target]
    assert len(targets) == len({target for target in targets if f"{target}/" not in owners})
    assert sorted(one[1:] for one in sent if one[0]) == sorted({one[1:] for one in made})
