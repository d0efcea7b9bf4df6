"""Slurm's commands, with a fake schedd and clock. test_like_slurm.py holds their formats against Slurm's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.cli.slurm import run
from condor_dedicated.condor.records import JobId
from condor_dedicated.launcher.shared.hostlist import number_ranges
from condor_dedicated.slurm.commands import listing, sacct, scancel, sinfo, squeue
from condor_dedicated.slurm.commands.hosts import Node
from condor_dedicated.slurm.commands.srun import allocation_for
from tests.jobs.test_attach import BATCH
from tests.jobs.test_cancel import obeys
from tests.jobs.test_tasks import array, batch_script  # noqa: F401

pytestmark = pytest.mark.unix


@pytest.fixture
def slurm(schedd, capsysbinary, monkeypatch):
    """Runs one of the commands, and returns its exit status, stdout and stderr."""
    for module in (sacct, scancel, squeue):
        monkeypatch.setattr(module, "user_name", lambda: "alice")

    def slurm(line, *words):
        name, *first = line.split()
        return run(name, [*first, *words]), *(text.decode() for text in capsysbinary.readouterr())

    return slurm


def wait(schedd, seconds):
    for _ in range(seconds):
        schedd.sleep(1)


def test_each_task_of_an_array_has_its_state_also_without_a_history(schedd, array, slurm):  # noqa: F811
    array(batch_script(3), batch_script(0, 900), None, never=3)
    wait(schedd, 20)
    schedd.rotate_history()
    lines = slurm("sacct -nP -j 7 -o JobID,State,ExitCode,NodeList")[1].splitlines()
    waiting = [f"7_{tasks}|PENDING|0:0|None assigned" for tasks in ("2", "[3-5]")]
    assert lines == ["7_0|FAILED|3:0|a", "7_1|RUNNING|0:0|a", *waiting]
    assert slurm("squeue -h -o", "%i %t %r")[1] == "7_2 PD Resources\n7_[3-5] PD Priority\n7_1 R None\n"
    assert slurm("squeue -hr -j 7_[1,4] -o %i")[1] == "7_4\n7_1\n"
    assert slurm("squeue -h -j 9 -o %i")[1] == "7_1\n"  # by its SLURM_JOB_ID


@pytest.mark.parametrize("line", ["squeue", "squeue -j 7", "sacct -j 7"])
def test_a_look_at_the_queue_is_one_query(schedd, array, slurm, line):  # noqa: F811
    array(batch_script(0), batch_script(0, 900))
    wait(schedd, 20)
    assert ("7_1" in slurm(line)[1], [call[0] for call in schedd.calls]) == (True, ["condor_q"])


@pytest.mark.parametrize(
    ("line", "named"),
    {
        "squeue --start": "--start",
        "squeue -o %Q": "%Q",
        "squeue -O JobID,PriorityLong": "PriorityLong",
        "squeue -t SLEEPING": "SLEEPING",
        "squeue -j seven": "seven",
        "squeue -M other": "other",
        "sacct -o JobID,MaxDiskRead": "MaxDiskRead",
        "sacct -S someday": "someday",
        "scancel": "No job identification",
        "scancel --user=": "No job identification",
        "scancel --user=,": "No job identification",
        "scancel --me --state=": "Invalid job state",
        "scancel 7.0": "7.0 is a step",
        "scancel -s LOUD 7": "LOUD",
        "scontrol update job=7": "update",
        "srun -N2": "No command",
    }.items(),
)
def test_what_is_lacking_is_an_error_that_names_it(schedd, slurm, line, named):
    schedd.add(**BATCH)
    status, out, err = slurm(line)
    assert (status, out, named in err, schedd.removals) == (1, "", True, []), err


def test_sacct_takes_all_for_every_field_and_not_for_the_start_of_alloccpus(schedd, slurm):
    schedd.add(**BATCH)
    names, values = (line.split("|") for line in slurm("sacct -P -j 7 -o all")[1].splitlines())
    assert {"AllocCPUS", "State", "WorkDir"} <= set(names)
    assert dict(zip(names, values))["JobID"] == "7"


def test_the_long_form_of_sinfo(slurm, monkeypatch):
    node = Node("exec1", "drained", "new disk", 4, 0, 0, 4096, "avx2", "(null)")
    monkeypatch.setattr(sinfo, "nodes", lambda: [node])
    _, header, line = map(str.split, slurm("sinfo -Nl")[1].splitlines())
    assert header == ["NODELIST", "NODES", "PARTITION", "STATE", "CPUS", "MEMORY", "AVAIL_FE", "REASON"]
    assert line == ["exec1", "1", "htcondor*", "drained", "4", "4096", "avx2", "new", "disk"]


def test_a_name_stays_text_and_on_its_line(schedd, command, slurm):
    assert command("batch", "-J", "a b\n8|R\x1b[2J", "--wrap=true")[0] == 0
    assert slurm("squeue -h -o %j")[1] == "a b\\n8|R\\x1b[2J\n"


def test_scancel_with_a_filter_takes_only_ones_own_listed_jobs(schedd, slurm):
    schedd.add(**BATCH, JobBatchName="a")
    schedd.add(**BATCH, JobBatchName="b")
    schedd.add(**BATCH, JobBatchName="a", Owner="bob")
    schedd.add(JobBatchName="a", JobUniverse=5, CondorDedicatedRun=None)
    assert (slurm("scancel -n a"), schedd.removals) == ((0, "", ""), [7])
    assert (slurm("scancel --me"), schedd.removals) == ((0, "", ""), [7, 8])
    assert slurm("scancel 7 99") == (0, "", "")
    assert slurm("scancel 9")[0] == 1


@pytest.mark.parametrize(
    ("words", "left"),
    [("7", ""), ("7_0", "7_1 7_2"), ("8", "7_1 7_2"), ("7_[1-2]", "7_0"), ("-t PD 7", "7_0")],
)
def test_scancel_spares_the_tasks_that_were_not_named(schedd, array, slurm, words, left):  # noqa: F811
    array(obeys, None, never=1)
    wait(schedd, 8)
    assert slurm(f"scancel {words}") == (0, "", "")
    assert sorted(slurm("squeue -hr -o %i")[1].split()) == left.split()


@pytest.mark.parametrize("line", ["scancel", "scancel --me"])
@pytest.mark.parametrize("word", ["", " ", ","])
def test_scancel_of_an_empty_variable_cancels_nothing(schedd, slurm, line, word):
    schedd.add(**BATCH)
    status, _, err = slurm(line, word)
    assert (status, "Invalid job id" in err, schedd.removals) == (1, True, [])


def test_durations_are_sorted_by_their_length(schedd, slurm):
    for minutes in (90, 0, 5, 2880, 45):
        schedd.add(**BATCH, CondorDedicatedTimeLimit=60 * minutes)
    assert slurm("squeue -h -S l -o %l")[1].split() == ["5:00", "45:00", "1:30:00", "2-00:00:00", "UNLIMITED"]


def test_a_job_is_held_and_released(schedd, command, slurm):
    assert command("batch", "--hold", "--wrap=true")[0] == 0
    for line, reason in (("release 7", "Resources"), ("hold 7", "JobHeldUser")):
        assert (slurm(f"scontrol {line}")[0], slurm("squeue -ho %r")[1]) == (0, f"{reason}\n")


def test_a_hold_for_a_fault_gives_its_reason(schedd, slurm):
    schedd.add(**BATCH).hold("no such file")
    assert slurm("squeue -ho %R")[1] == "(no such file)\n"


def test_a_cancelled_job_whose_log_cannot_be_read_is_cancelled(schedd, slurm):
    schedd.add(**BATCH, JobUniverse=7, Owner="bob", UserLog="absent/job.log").abort("cancelled")
    assert slurm("sacct -nP -j 7 -o JobID,State")[1].startswith("7|CANCELLED")


def test_srun_outside_a_job_shares_its_options_out():
    words = allocation_for(["-N2", "-t5", "-l", "./prog", "-n"])
    job, step = "alloc --quiet --job-name=prog --nodes=2 --time=5", "srun --nodes=2 --label ./prog -n"
    assert words == f"{job} -- {step}".split()


@given(st.sets(st.integers(0, 300), min_size=1))
def test_the_id_of_several_tasks_is_read_as_it_is_shown(tasks):
    shown = f"12_[{number_ranges(map(str, sorted(tasks)))}%3]"
    assert listing.job_ids([f"5,{shown}"]) == [JobId(5), *(JobId(12, task) for task in sorted(tasks))]


@given(st.text("%.:,-_[]19ijTx \n", max_size=12))
def test_any_text_is_a_format_and_an_id_or_a_value_error(text):
    for read in (squeue._TABLE.columns, lambda text: squeue._TABLE.columns("", text), listing.job_ids):
        try:
            assert isinstance(read(text), list)
        except ValueError as error:
            assert str(error)


def test_the_written_commands_run_whatever_the_callers_python_settings(tmp_path, command):
    (tmp_path / "condor_dedicated.py").write_text("raise SystemExit(9)")
    paths = json.loads(command("wrappers", "--slurm", "--format=json", str(tmp_path / "bin"))[1])["paths"]
    assert len(paths) == 8
    for path in paths:
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONHOME": "/none"}
        assert subprocess.check_output([path, "--version"], env=environment) == b"slurm 24.11.0\n"


def test_within_a_job_its_own_command_runs(tmp_path, command):
    assert command("wrappers", "--slurm", str(tmp_path / "first"))[0] == 0
    (tmp_path / "srun").symlink_to("/bin/echo")
    job = {"SLURM_CLUSTER_NAME": "htcondor", "BASH_ENV": str(tmp_path / "bash_env")}
    assert subprocess.check_output([tmp_path / "first/srun", "-N2", "prog"], env=job) == b"-N2 prog\n"


def test_a_real_command_of_slurm_is_not_replaced(tmp_path, command):
    (tmp_path / "squeue").symlink_to(sys.executable)
    status, _, err = command("wrappers", "--slurm", str(tmp_path))
    assert (status, "another program" in err, list(tmp_path.iterdir())) == (
        1,
        True,
        [Path(tmp_path, "squeue")],
    )
