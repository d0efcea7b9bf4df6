"""Gathers the tasks' results into one table."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from condor_dedicated.jobs.model.sweep_folder import SweepFolder
from condor_dedicated.sweep.progress import cut_off_warning
from condor_dedicated.sweep.states import TaskState, read_logs, statuses
from condor_dedicated.sweep.template import Template
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import encoding_of
from condor_dedicated.util.text import count, listing, printable

_MOST_COLUMNS = 1000
_MOST_CHARACTERS = 32767  # of a line, and of a cell in Excel
_LAST_LINE = "result"
_ASSIGNMENT = re.compile(r"([^\W\d][^=,;:]{0,63}?)\s*=(?!=)\s*(.*)")
_NUMBER = re.compile(r"[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def collect(folder: Path, file: str, out: TextIO, tell: Callable[[str], None]) -> bool:
    """Write one row of CSV a task. Returns whether every task that succeeded has `file`."""
    sweep = SweepFolder(folder)
    definition, logs = sweep.definition(), read_logs(sweep)
    tasks, name = definition.tasks, Template(file, definition.parameters)
    found = statuses(tasks, logs)
    columns: dict[str, str] = {}
    results, missing = [], []
    for task, status in zip(tasks, found):
        values: dict[str, str] = {}
        if status.state in (TaskState.SUCCEEDED, TaskState.FAILED):
            path = sweep.path / task.name / name.fill(task.values)
            try:
                values = {columns.setdefault(key, key): value for key, value in _values(path).items()}
            except OSError as error:
                missing += [f"{path}: {error.strerror}"] * (status.state is TaskState.SUCCEEDED)
            if len(columns) > _MOST_COLUMNS:
                raise Problem(
                    f"with {path}, the results have more than {_MOST_COLUMNS} names, which is the limit"
                )
        results.append(values)
    header = list(definition.parameters)
    for prefix, wanted in [
        ("task.", "state"),
        ("task.", "exit_code"),
        *(("result.", key) for key in columns),
    ]:
        while wanted in header:
            wanted = prefix + wanted
        header.append(wanted)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, header))
    for task, status, values in zip(tasks, found, results):
        code = "" if status.exit_code is None else str(status.exit_code)
        writer.writerow(
            map(_cell, [*task.values, status.state.value, code, *(values.get(c, "") for c in columns)])
        )
    others = Counter(status.state.value for status in found if status.state is not TaskState.SUCCEEDED)
    if others:
        states = listing(f"{number} {state}" for state, number in others.items())
        tell(f"warning: not all of {count(len(tasks), 'task')} have succeeded: {states}")
    if logs and (warning := cut_off_warning(logs[-1], tasks)):
        tell(warning)
    if missing:
        tell(f"cannot read the result of {count(len(missing), 'task')} that succeeded, such as {missing[0]}")
    return not missing


def _values(path: Path) -> dict[str, str]:
    """The `name = value` lines, of which the last with a name counts, or else the last line."""
    values: dict[str, str] = {}
    last = ""
    for line in filter(None, map(str.strip, _lines(path))):
        last = line
        if "=" in line and len(values) <= _MOST_COLUMNS and (found := _ASSIGNMENT.fullmatch(line)):
            values[found[1]] = found[2]
    return values or ({_LAST_LINE: last} if last else {})


def _lines(path: Path) -> Iterator[str]:
    with open(path, "rb") as file:
        text = io.TextIOWrapper(file, encoding_of(file.peek(4)[:4]), "replace")
        while line := text.readline(_MOST_CHARACTERS + 1):
            if len(line) > _MOST_CHARACTERS:
                raise OSError(0, f"a line is longer than {_MOST_CHARACTERS} characters")
            yield line


def _cell(text: str) -> str:
    """A spreadsheet would take it for a formula, unless it starts with an apostrophe."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" * is_formula + printable(text)
