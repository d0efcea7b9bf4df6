"""A sweep's folder: one folder a task, and `.sweep`, which records the tasks and each submission of some.

This is a stored format. Later releases must read it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from condor_dedicated.condor.event_log import EventLog
from condor_dedicated.jobs.model.recovery import RETRIES_IN_SWEEP, runs_again
from condor_dedicated.jobs.model.spec import Limits
from condor_dedicated.jobs.model.task_states import TasksAre, TaskStates
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem, write_atomically
from condor_dedicated.util.lock import FolderLock

Values = tuple[str, ...]
Digests = Mapping[str, list[str]]  # by path: a digest of its files' sizes and times, and one of their bytes
FORMAT = 1
OWN_FOLDER = ".sweep"
STDOUT, STDERR = "stdout", "stderr"


class SweepTask(NamedTuple):
    """One row of values. `name` is that of its folder."""

    name: str
    values: Values


@dataclass
class SweepDefinition:
    """What sweep.json holds. Tasks are only ever added, so a task's number is its position."""

    parameters: Sequence[str]
    command: Sequence[str]
    environment: dict[str, str]
    tasks: list[SweepTask] = field(default_factory=list)
    inputs: Digests = field(default_factory=dict)
    common_inputs: Sequence[str] | None = None  # the paths of those of all tasks. None if not recorded


@dataclass(frozen=True)
class SweepSubmission:
    """The tasks that one command queued, by number. Its files are in the folder `path`."""

    path: Path
    tasks: Sequence[int]
    skipped: int  # those that the command also asked for, which had succeeded before
    parallel: bool
    checkpoint: bool
    host: str
    cluster: int | None = None

    @classmethod
    def load(cls, path: Path) -> SweepSubmission:
        with _reading(path / "submission.json") as stored:
            return cls(path, **stored)

    def new_states(self) -> TaskStates:
        """In the order of `tasks`. A serial task goes by its proc, and a parallel one by its number."""
        if not self.parallel:
            return TaskStates(self.cluster, range(len(self.tasks)), TasksAre.PROCS)
        limits = Limits(retries=RETRIES_IN_SWEEP)
        return TaskStates(self.cluster, self.tasks, TasksAre.NODES, lambda end: runs_again(end, limits, True))

    def read_states(self) -> TaskStates:
        states = self.new_states()
        for event in EventLog(self.path / "job.log").read():
            states.take(event)
        return states

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "path"}
        write_atomically(self.path / "submission.json", json.dumps(fields).encode())


class SweepFolder:
    """The output folder of a sweep."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.own = self.path / OWN_FOLDER
        self._file = self.own / "sweep.json"

    def definition(self) -> SweepDefinition:
        if not self._file.exists():
            raise Problem(f"{self.path} holds no sweep: it has no {OWN_FOLDER}/sweep.json")
        with _reading(self._file) as stored:
            if stored["format"] > FORMAT:
                raise Problem(f"a later release of condor-dedicated wrote {self.path}; use that one")
            tasks = [SweepTask(row[0], tuple(row[1:])) for row in stored["tasks"]]
            if any(name in ("", ".", "..") or "/" in name or "\\" in name for name, _ in tasks):
                raise ValueError("a task's name is a path")
            inputs = stored.get("inputs", {}), stored.get("common_inputs")
            return SweepDefinition(
                stored["parameters"], stored["command"], stored["environment"], tasks, *inputs
            )

    def save(self, definition: SweepDefinition) -> None:
        rows = [(task.name, *task.values) for task in definition.tasks]
        write_atomically(
            self._file, json.dumps({"format": FORMAT, **vars(definition), "tasks": rows}).encode()
        )

    def submissions(self) -> list[SweepSubmission]:
        """The oldest first."""
        paths = (self.own / str(number) for number in self._numbers())
        return [SweepSubmission.load(path) for path in paths if (path / "submission.json").exists()]

    def next_submission(self) -> Path:
        return self.own / str(max(self._numbers(), default=0) + 1)

    def has_results(self, task: SweepTask) -> bool:
        """Whether a task's results are still there."""
        return os.path.exists(f"{self.path}/{task.name}/{STDOUT}")

    def make_empty(self, tasks: Sequence[SweepTask], aside: Path) -> int:
        """Give each task an empty folder. Returns how many had files, which are now in `aside`."""
        moved = 0
        for task in tasks:
            path = f"{self.path}/{task.name}"
            try:
                os.mkdir(path)
            except FileExistsError:
                if not os.path.isdir(path) or os.listdir(path):
                    aside.mkdir(parents=True, exist_ok=True)
                    os.rename(path, aside / task.name)
                    os.mkdir(path)
                    moved += 1
        return moved

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps out a second command that would queue the same tasks."""
        with as_problem(f"cannot put results into {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            self.own.mkdir(0o700, exist_ok=True)  # it holds the arguments and variables
        lock = FolderLock(self.own)
        if not lock.take():
            raise Problem(f"another command is queueing tasks in {self.path}")
        try:
            yield
        finally:
            lock.release()

    def _numbers(self) -> list[int]:
        return sorted(int(name) for name in os.listdir(self.own) if name.isascii() and name.isdigit())


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        yield json.loads(path.read_bytes())
    except (ValueError, LookupError, TypeError) as error:
        raise Problem(f"{path} is damaged: {error}") from None
