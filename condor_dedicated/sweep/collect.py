"""Gathers the tasks' results into one table."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from condor_dedicated.jobs.model.status import JobResult, JobStatus
from condor_dedicated.jobs.model.sweep_folder import SweepFolder
from condor_dedicated.jobs.model.task_states import is_by_policy
from condor_dedicated.sweep.outcomes import Outcomes
from condor_dedicated.sweep.template import Template
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import encoding_of
from condor_dedicated.util.text import count, listing, printable

_MOST_COLUMNS = 1000
_MOST_CHARACTERS = 32767  # of a line, and of a cell in Excel
_LAST_LINE = "result"
_ASSIGNMENT = re.compile(r"([^\W\d][^=,;:]{0,63}?)\s*=(?!=)\s*(.*)")
# Also as C prints hexadecimal floats and NaNs, as Windows's C did, and as Fortran prints 1.5D+03 and 1.5-100.
_NUMBER = re.compile(
    r"(?i)[-+](?:(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[edq][-+]?[0-9]+)?|[0-9]*\.[0-9]+[-+][0-9]{3}"
    r"|0x[0-9a-f.]+p[-+]?[0-9]+|inf(?:inity)?|nan(?:\((?:ind|snan)\))?|1\.#(?:inf|ind|qnan)0*)"
)


def collect(
    folder: Path, file: str, out: TextIO, tell: Callable[[str], None], wanted: Sequence[str] = ()
) -> bool:
    """Write one row of CSV a task, with all its results or those `wanted`. Returns whether all were there."""
    sweep = SweepFolder(folder)
    definition, outcomes = sweep.definition(), Outcomes(sweep)
    tasks, name = definition.tasks, Template(file, definition.parameters)
    statuses = outcomes.statuses(definition)
    states = [_state(status) for status in statuses]
    names: dict[str, str] = {}
    results, missing = [], []
    for task, state in zip(tasks, states):
        values: dict[str, str] = {}
        if state in ("succeeded", "failed"):
            path = sweep.path / task.name / name.fill(task.values)
            try:
                values = {names.setdefault(key, key): value for key, value in _values(path, wanted).items()}
            except OSError as error:
                if state == "succeeded":
                    missing.append(f"{path}: {error.strerror}")
            if len(names) > _MOST_COLUMNS:
                raise Problem(f"with {path}, the results have more than {_MOST_COLUMNS} names; give --column")
        results.append(values)
    columns, writer = list(dict.fromkeys(wanted or names)), csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, _header(definition.parameters, columns)))
    for task, state, status, values in zip(tasks, states, statuses, results):
        code = "" if status.exit_code is None else str(status.exit_code)
        writer.writerow(map(_cell, [*task.values, state, code, *(values.get(key, "") for key in columns)]))
    if others := Counter(state for state in states if state != "succeeded"):
        said = listing(f"{number} {state}" for state, number in others.items())
        tell(f"warning: not all of {count(len(tasks), 'task')} have succeeded: {said}")
    if warning := outcomes.warning(definition):
        tell(warning)
    if missing:
        tell(f"cannot read the result of {count(len(missing), 'task')} that succeeded, such as {missing[0]}")
    if absent := [key for key in columns if key not in names and "succeeded" in states]:
        tell(f"warning: no task has a result called {listing(absent)}")
    return not missing and not absent


def _state(status: JobStatus) -> str:
    """The table has fewer words than `history`. Its exit codes tell a time limit and a lost node apart."""
    if status.result is None:
        return status.state.value
    if status.result is JobResult.COMPLETED:
        return "succeeded"
    has_failed = status.result in (JobResult.FAILED, JobResult.TIMEOUT, JobResult.NODE_LOST)
    return "failed" if has_failed or is_by_policy(status.reason) else "cancelled"


def _header(parameters: Sequence[str], results: Sequence[str]) -> list[str]:
    """A name that is taken gets a prefix."""
    header = list(parameters)
    for prefix, name in [("task.", "state"), ("task.", "exit_code"), *(("result.", key) for key in results)]:
        while name in header:
            name = prefix + name
        header.append(name)
    return header


def _values(path: Path, wanted: Sequence[str]) -> dict[str, str]:
    """The `name = value` lines, of which the last with a name counts, or else the last line."""
    values: dict[str, str] = {}
    last = ""
    for line in filter(None, map(str.strip, _lines(path))):
        last = line
        found = _ASSIGNMENT.fullmatch(line) if "=" in line and len(values) <= _MOST_COLUMNS else None
        if found and (not wanted or found[1] in wanted):
            values[found[1]] = found[2]
    return values or ({_LAST_LINE: last} if last and (not wanted or _LAST_LINE in wanted) else {})


def _lines(path: Path) -> Iterator[str]:
    with open(path, "rb") as file:
        text = io.TextIOWrapper(file, encoding_of(file.peek(4)[:4]), "replace")
        while line := text.readline(_MOST_CHARACTERS + 1):
            if len(line) > _MOST_CHARACTERS:
                raise OSError(0, f"a line is longer than {_MOST_CHARACTERS} characters")
            yield line


def _cell(text: str) -> str:
    """A spreadsheet would take it for a formula, unless it starts with an apostrophe."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text.strip())
    return printable(f"'{text}" if is_formula else text)
