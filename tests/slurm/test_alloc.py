"""alloc, from its options to its job, with a fake schedd."""

import json
import os
from pathlib import Path

import pytest

from condor_dedicated.jobs.submit.folder import ALLOC_COMMANDS, own_variables
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.slurm.alloc import edits
from condor_dedicated.util.errors import Problem

pytestmark = pytest.mark.unix


def fails_to_start(job):
    job.batch = json.loads((job.folder / "condor_mpirun.batch").read_text())
    job.start("exec1")
    job.write("condor_mpirun: no room\n", "err")
    yield 1
    job.end(125)


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_it_takes_sallocs_options_and_tells_why_a_job_gave_no_nodes(schedd, command, monkeypatch, dashes):
    monkeypatch.setenv("SALLOC_GPUS_PER_NODE", "1")
    monkeypatch.setenv("SBATCH_ARRAY_INX", "1-4")
    schedd.scripts.append(fails_to_start)
    status, out, err = command("alloc", "-QN2", "-c3", *dashes, "make", "-j", "4")
    (job,) = schedd.jobs
    assert [job.settings[name] for name in ("machine_count", "request_cpus", "request_gpus")] == [
        "2",
        "3",
        "1",
    ]
    assert (job.batch["name"], job.batch["is_interactive"]) == ("make", True)
    assert (status, out, err.splitlines()[0]) == (125, "", "condor_mpirun: no room")
    assert os.listdir() == []


def test_with_immediate_a_job_that_waits_is_removed(schedd, command):
    schedd.scripts.append(lambda job: iter(()))
    status, _, err = command("alloc", "-I", "true")
    assert (status, "did not start in" in err, schedd.queue(), os.listdir()) == (125, True, [], [])


@pytest.mark.parametrize(
    "words, why",
    {
        "--array=1-2": "that is for `condor-dedicated batch`",
        "--dependency=afterok:1": "that is for `condor-dedicated batch`",
        "-o out": "give it to srun",
        "-Isoon": "--immediate needs a whole number",
        "./missing": "there is no file ./missing",
    }.items(),
)
def test_what_cannot_be_honoured_is_not_submitted(schedd, command, words, why):
    status, _, err = command("alloc", *words.split())
    assert (status, why in err, schedd.jobs) == (125, True, [])


def test_a_job_from_the_shell_of_an_allocation_does_not_get_its_srun():
    folder = f"/tmp/{ALLOC_COMMANDS}1"
    variables = {"PATH": f"/a:{folder}:/b", "BASH_ENV": f"{folder}/bash_env", "A": "1"}
    assert own_variables(variables) == {"PATH": "/a:/b", "A": "1"}


def test_a_result_is_no_edit_and_too_many_edits_are_refused(tmp_path, monkeypatch):
    watched = edits.Edits(BatchJob("job", *[str(tmp_path)] * 3, "", ""))
    for name in ("result", "edit"):
        (tmp_path / name).write_text("x")
    os.utime(tmp_path / "result", (1, 1))
    watched.arrived({str(path)[1:]: path.name for path in tmp_path.iterdir()})
    monkeypatch.setattr(edits, "MOST_FILES", 0)
    with pytest.raises(Problem, match="the most that nodes get"):
        watched.look(False, pytest.fail)
    assert [Path(path).name for path in watched.take(midway=False)] == ["edit"]
