"""batch, from a script to its submit file, with a fake schedd."""

import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.jobs.model.spec import After, Condition, Tasks
from condor_dedicated.jobs.submit import sending
from condor_dedicated.slurm.options import read_array, read_dependency
from condor_dedicated.slurm.script import read_script
from condor_dedicated.util.errors import Problem
from tests.support.fake_schedd import report

pytestmark = pytest.mark.unix
CLEAN = '#!/bin/bash\n\n#SBATCH -N 2 --job-name="é f"  # why\n# words\n#SBATCH --mem 2G\nsrun ./prog\n'


@pytest.fixture
def batch(schedd, command):
    """Submits a script with these directives. Returns the exit status, stderr, and the job or None."""

    def batch(directives, *flags):
        Path("job.sh").write_text(f"#!/bin/sh\n#SBATCH {directives}\nsrun ./prog\n")
        status, out, err = command("batch", *flags, "job.sh", "-n", "a b")
        job = schedd.jobs[-1] if schedd.jobs else None
        assert out == (f"{job.cluster}\n" if job else "")
        if job:
            job.batch = json.loads((Path(job.settings["log"]).parent / "condor_mpirun.batch").read_text())
        return status, err, job

    return batch


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"\n \n{CLEAN}".encode(),
    ],
)
def test_a_script_is_read_however_it_was_saved(saved):
    script = read_script("job.sh", io.BytesIO(saved))
    assert script.content == CLEAN.encode()
    assert script.options == (("nodes", "2"), ("job-name", "é f"), ("mem", "2G"))


@pytest.mark.parametrize(
    "text, why",
    {
        "$ cat job.sh\n#!/bin/sh": "starts with '\\$ cat job.sh'",
        "": "is empty",
        "#!/bin/sh\n#SBATCH \u2013N 2": "line 2: .* typographic",
        "#!/bin/sh\n#SBATCH -J \u201ca\u201d": "typographic",
        "#!/bin/sh\n#SBATCH --nodes = 2": "'2' is no option",
        "#!/bin/sh\n#SBATCH --NODES=2": "no option --NODES",
        "#!/bin/sh\n#SBATCH -J 'a": "no closing quotation",
        "#!/bin/sh\n#SBATCH hetjob": "heterogeneous",
    }.items(),
)
def test_a_script_that_cannot_be_read_gets_the_cause(text, why):
    with pytest.raises(Problem, match=why):
        read_script("job.sh", io.BytesIO(text.encode()))


def test_lines_that_slurm_ignores_too_are_named():
    text = b"#!/bin/sh\n#sbatch -N 2\n##SBATCH -N 3\n# seff it\nused=$(sstat 7)\n#SBATCH -N 4\n"
    script = read_script("job.sh", io.BytesIO(text))
    assert script.options == ()
    assert [warning[:20] for warning in script.warnings] == [
        "line 2 of job.sh set",
        "line 6 of job.sh set",
        "job.sh calls sstat, ",
    ]


@given(st.binary(max_size=40), st.text(max_size=30))
def test_any_bytes_are_a_script_or_a_problem(start, line):
    for content in (start, b"#!/bin/sh\n#SBATCH " + line.encode() + start):
        try:
            assert read_script("job.sh", io.BytesIO(content)).content.startswith(b"#!")
        except Problem as problem:
            assert "job.sh" in str(problem)


@given(st.sets(st.integers(0, 500), min_size=1), st.integers(0, 9))
def test_an_array_has_each_index_once(tasks, most):
    text = ",".join(f"{task}-{task}:3,{task}" for task in tasks) + f"%{most}"
    assert read_array(text) == Tasks(tuple(sorted(tasks)), most)


def test_dependencies():
    conditions = (Condition("afterok", 1), Condition("afterok", 2, 5), Condition("afterany", 3))
    assert read_dependency("afterok:1:2_5,3,singleton") == (After(conditions), True)
    either = After((Condition("after", 1, minutes=10), Condition("afternotok", 2)), either=True)
    assert read_dependency("after:1+10?afternotok:2_*") == (either, False)


@pytest.mark.parametrize(
    "directives, settings, tasks",
    [
        ("-n 6", {"machine_count": "1", "request_cpus": "6"}, [6]),
        (
            "-N 1 -n 2 -c 3 --mem-per-cpu=1G",
            {"request_cpus": "6", "request_memory": "1024 * RequestCpus"},
            [2],
        ),
        ("-n 5 --ntasks-per-node 2 --mem=2GB", {"request_cpus": "2", "request_memory": "2048MB"}, [2, 2, 1]),
        ("-n 2 --gpus-per-task=1 --cpus-per-gpu 4", {"request_gpus": "2", "request_cpus": "8"}, [2]),
        ("--gres=gpu:a100:2", {"require_gpus": 'regexp("a100", DeviceName, "i")', "request_gpus": "2"}, [1]),
        ("-N 2 -G 4 -A a.b", {"request_gpus": "2", "accounting_group": "a.b"}, [1, 1]),
        ("--ntasks-per-gpu=2 -G 2 --tres-per-task=cpu=3", {"request_gpus": "2", "request_cpus": "12"}, [4]),
    ],
)
def test_directives_become_requests(batch, directives, settings, tasks):
    status, err, job = batch(directives)
    assert (status, err, job.batch["tasks"]) == (0, "", tasks)
    assert {name: job.settings.get(name) for name in settings} == settings


def test_flags_win_and_the_rest_is_the_scripts(batch):
    *_, job = batch(
        "-N 4 -t 1 -J a --mem-per-cpu 1", "-N2", "--time=1-0", "--mem", "9", "--signal", "B:USR1@9"
    )
    assert (job.settings["machine_count"], job.settings["request_memory"]) == ("2", "9MB")
    assert {"--time=24:00:00", "--signal=USR1@9"} < set(job.arguments) and job.batch["signal_script"]
    assert job.settings["+CondorDedicatedTimeLimit"] == "86400"
    assert (job.arguments[-2:], job.settings["description"]) == (["-n", "a b"], "job.sh -n 'a b'")


def test_sbatch_variables_win_over_the_script_and_flags_over_those(batch, monkeypatch):
    given = {
        "SBATCH_TIMELIMIT": "2",
        "SBATCH_MEM_PER_NODE": "1G",
        "SBATCH_JOB_NAME": "b",
        "SBATCH_WAIT": "no",
    }
    for name, value in {**given, "SBATCH_PARTITION": "long", "SRUN_CPUS_PER_TASK": "2"}.items():
        monkeypatch.setenv(name, value)
    status, err, job = batch("-t 1 --mem-per-cpu 1 -J a --cluster=x", "-J", "c")
    found = [job.settings[name] for name in ("+CondorDedicatedTimeLimit", "request_memory", "batch_name")]
    assert (status, found, "--clusters and --partition ignored" in err) == (0, ["120", "1024MB", "c"], True)
    assert own_file(job, "environment")["SRUN_CPUS_PER_TASK"] == "2"


HOST = {"TotalCpus": 8, "TotalMemory": 16384, "TotalDisk": 1000000, "TotalGPUs": 2, "Cpus": 1}
WHOLE = {
    "SlotType": '"Partitionable"',
    "TotalSlotCpus": 8,
    "TotalSlotMemory": 16384,
    "TotalSlotDisk": 1000000,
}
SMALL = {"TotalSlotCpus": 2, "TotalSlotMemory": 128, "TotalSlotDisk": 10}


@pytest.mark.parametrize(
    "directives, slot, amounts",
    [
        ("-c2", WHOLE, [2, 4096, 0, 0]),
        ("-c2", {**SMALL, "SlotType": '"Dynamic"'}, [2, 3072, 0, 0]),
        ("-c2", {**SMALL, "SlotType": '"Static"'}, [2, 128, 0, 0]),
        ("-N2 --mem=0", WHOLE, [1, 16384, 550000, 0]),
        ("--exclusive --mem-per-cpu=1G", WHOLE, [8, 8192, 0, 2]),
        ("--exclusive=user", WHOLE, [1, 2048, 0, 0]),
    ],
)
def test_what_a_job_takes_of_a_slot(batch, directives, slot, amounts):
    import classad2

    settings, names = batch(directives)[2].settings, ("cpus", "memory", "disk", "gpus")
    requests = "".join(f"Request{name} = {settings.get(f'request_{name}', 0)};" for name in names)
    target = "".join(f"{name} = {value};" for name, value in {**HOST, **slot}.items())
    ad = classad2.ClassAd(f"[DiskUsage = 0; Slot = [{target}]; {requests.replace('TARGET.', 'Slot.')}]")
    assert [ad.eval(f"Request{name}") for name in names] == amounts


def own_file(job, name):
    return json.loads((Path(job.settings["log"]).parent / f"condor_mpirun.{name}").read_text())


def test_the_environment_is_in_no_job_ad(batch, monkeypatch):
    monkeypatch.setenv("MESH", "s")
    monkeypatch.setenv("SLURM_NTASKS", "9")
    *_, job = batch("", "--export=ALL,A='1,2'")
    variables = own_file(job, "environment")
    assert (variables["MESH"], variables["A"], "SLURM_NTASKS" in variables) == ("s", "1,2", False)
    assert "environment" not in job.settings


def test_a_credential_is_held_back_unless_the_job_names_it(batch, monkeypatch):
    held = {"API_TOKEN": "abcd", "PGPASSWORD": "abcd", "DB": "postgres://me:abcd@db/x"}
    sent = {"N_PASS": "3", "TOKENIZERS": "abcd", "A_KEY": "abcd", "B_KEY": "abcd", "C_KEY": "abcd"}
    for name, value in {**held, **sent}.items():
        monkeypatch.setenv(name, value)
    for name, text in {
        ".netrc": "",
        "a.key": "-----BEGIN EC PRIVATE KEY-----",
        "b.key": "*NODE",
        ".env": "",
    }.items():
        Path(name).write_text(text)
    _, err, job = batch("\n. ./.env; echo $C_KEY", "--export=ALL,A_KEY", "--env", "B_KEY")
    assert (
        own_file(job, "credentials").items() >= held.items(),
        sent.items() <= own_file(job, "environment").items(),
    ) == (True, True)
    assert own_file(job, "environment").keys().isdisjoint(held)
    assert "credentials: API_TOKEN, DB, PGPASSWORD, .netrc and a.key." in err
    assert job.batch["send"] == [os.path.abspath(".env")]


def test_an_environment_called_env_and_its_libraries_are_no_credentials(batch):
    library = Path(".env/lib/python3.11/site-packages/cloud/credentials")
    library.mkdir(parents=True)
    (library / "token.json").write_text("https://user:password@example.org")
    assert batch("")[:2] == (0, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_batchignore_is_read_however_it_was_saved(batch, monkeypatch, encoding):
    monkeypatch.setattr(sending, "MOST_BYTES", 500)
    Path("big").write_text("x" * 500)
    Path(".batchignore").write_bytes("big\r\n\r\n*.o\r\n".encode(encoding))
    assert batch("")[2].batch["ignored"] == ["big", "*.o"]


def test_a_job_reaches_its_folder_what_is_sent_and_what_links_lead_to(batch, tmp_path):
    for name in ("job", "a,b", "linked", "other"):
        Path(name).mkdir()
    os.chdir("job")
    Path("link").symlink_to("../linked")
    *_, job = batch("", "--send", "../a,b")
    reach = job.settings["+LimitDirectoryAccess"].strip('"').split(",")
    assert [path for path in reach if str(tmp_path) in path] == [
        f"{tmp_path}/{end}" for end in ("a*", "job/", "linked/")
    ]
    assert (job.batch["send"], list(job.batch["links"])) == ([f"{tmp_path}/a,b"], [f"{tmp_path}/linked"])


def test_what_changes_no_result_is_a_warning(batch):
    status, err, _ = batch("-p long --mail-type=END --mail-user a@b")
    assert (status, "--partition ignored" in err, "--mail-type and --mail-user ignored" in err) == (
        0,
        True,
        True,
    )


@pytest.mark.parametrize(
    "directives, why",
    {
        "-C skylake*2": "--constraint=skylake*2 cannot be honoured",
        "--begin=soon": "--begin: 'soon' is not a date",
        "--gres=tmp:100": "only gpu is known",
        "-d afterburstbuffer:5": "cannot be honoured",
        "-a 0-999999999": "at most 10000 tasks",
        "-N2 -n 5 --ntasks-per-node 2": "do not fit",
        "--mem=lots": "is not a size",
        "-t soon": "--time: give MINUTES",
        "-D missing": "there is no folder",
        "-A '$(x)'": "cannot be the name",
    }.items(),
)
def test_what_could_change_the_result_is_refused_and_leaves_nothing(batch, directives, why):
    status, err, job = batch(directives)
    assert (status, why in err, job, os.listdir()) == (125, True, None, ["job.sh"]), err


def test_tasks_get_the_fewest_nodes_that_can_start(batch, schedd):
    verdicts = {8: Verdict.BLOCKED, 4: Verdict.WAITING, 2: Verdict.STARTING}
    schedd.preview = lambda text: report(
        next(v for n, v in verdicts.items() if f"request_cpus = {n}" in text)
    )
    assert batch("-n 8")[2].batch["tasks"] == [2] * 4


def test_tasks_get_a_slot_each_where_the_pool_cannot_be_seen(batch, schedd):
    """As after a collector's restart. One slot of twelve cores might never exist."""
    looks = []
    schedd.preview = lambda text: looks.append(text) or report(Verdict.UNKNOWN, "the collector has restarted")
    _, err, job = batch("-n 3 -c 4")
    assert (job.settings["machine_count"], job.settings["request_cpus"], len(looks)) == ("3", "4", 1)
    assert "could not tell whether this job can start" in err


def test_nodes_share_hosts_only_where_they_must_and_that_is_said(batch, schedd):
    schedd.preview = lambda text: report(Verdict.BLOCKED if "SlotID" in text else Verdict.STARTING)
    _, err, job = batch("-N 3")
    assert (job.settings["request_cpus"], "some may share one" in err) == ("1", True)


def test_a_job_that_can_never_start_is_not_submitted(batch, schedd):
    schedd.preview = lambda text: report(Verdict.BLOCKED)
    assert (batch("-N 3")[::2], os.listdir()) == ((125, None), ["job.sh"])


def test_a_large_folder_needs_a_shared_file_system(batch, monkeypatch):
    monkeypatch.setattr(sending, "MOST_BYTES", 10)
    status, err, _ = batch("", "--write", "job.sub")
    assert (status, "give --shared-fs" in err) == (125, True)
    assert batch("", "--shared-fs")[:2] == (0, "")
