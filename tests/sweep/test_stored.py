"""Folders that released versions wrote, with the logs of real pools. Never change them: add one."""

import io
import shutil
from pathlib import Path

import pytest

from condor_dedicated.condor.event_log import EventLog
from condor_dedicated.jobs.model.status import JobResult
from condor_dedicated.jobs.model.sweep_folder import SweepFolder
from condor_dedicated.sweep.collect import collect
from condor_dedicated.sweep.start import numbers_of
from condor_dedicated.util.errors import Problem

STORED = Path(__file__).parents[1] / "data/sweeps"
TABLES = {
    "serial-format-1": ["n,t,state,exit_code,twice", *(f"{n},a b,succeeded,0,{2 * n}" for n in range(1, 5))],
    "parallel-format-1": [
        "s,state,exit_code,done0,done1",
        *(f"{n},succeeded,0,{n},{n}" for n in range(1, 5)),
    ],
}


@pytest.fixture
def folder(tmp_path):
    return SweepFolder(shutil.copytree(STORED / "serial-format-1", tmp_path / "out"))


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_it_opens_whole(name):
    out, told = io.StringIO(), []
    assert collect(STORED / name, "stdout", out, told.append)
    assert (out.getvalue().splitlines(), told) == (TABLES[name], [])


def test_its_tasks_keep_their_numbers_and_folders(folder):
    definition = folder.definition()
    assert numbers_of([("5", "a b"), ("2", "a b")], definition) == [4, 1]
    assert [folder.has_results(task) for task in definition.tasks] == [True] * 4 + [False]


def test_a_task_that_was_held_has_failed_with_the_reason(folder):
    first = folder.submissions()[0].read_states().statuses
    assert [status.exit_code for status in first.values()] == [0, 3, 0, None]
    assert first[3].result is JobResult.FAILED and "No such file" in first[3].reason


@pytest.mark.parametrize("name", TABLES)
def test_a_log_that_is_read_while_it_grows(tmp_path, name):
    """The parallel tasks were removed and submitted anew after a restart of the schedd."""
    submission = SweepFolder(shutil.copytree(STORED / name, tmp_path / "out")).submissions()[-1]
    path, states = submission.path / "job.log", submission.new_states()
    content, log = path.read_bytes(), EventLog(path)
    with path.open("wb", buffering=0) as file:
        for start in range(0, len(content), 37):
            assert not states.is_over or states.counts[JobResult.COMPLETED] == len(submission.tasks)
            file.write(content[start : start + 37])
            results = {change.status.result for event in log.read() for change in states.take(event)}
            assert results <= {None, JobResult.COMPLETED}
    assert states.is_over


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "a later release"),
        ("]]}", "", "is damaged"),
        ('"n=1', '"../n=1', "is damaged"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(folder, old, new, cause):
    file = folder.own / "sweep.json"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(Problem, match=cause):
        folder.definition()
