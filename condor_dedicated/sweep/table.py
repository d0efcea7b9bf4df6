"""Reads a table of cases as a spreadsheet saves it. What could be read in two ways is refused."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from condor_dedicated.jobs.model.sweep_folder import Values
from condor_dedicated.sweep.parameters import MOST_TASKS, Parameters
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode, read_limited
from condor_dedicated.util.text import count, listing, shortened

_MOST_BYTES = 64 << 20
_HEAD = 50  # rows among which the header is
_DELIMITERS = "\t;,|"
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([,.'\u2019 \xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:[.,][0-9]+)?")
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
# What a spreadsheet writes in place of a value that it has lost or could not compute.
_LOST = re.compile(r"#(?:N/A|(?:REF|VALUE|DIV/0|NUM|NULL)!|NAME\?|##+)|[0-9]\.[0-9]{5}E\+1[1-9]")
# Numbers as people and accountants write them: a typographic minus or digits, (3.5) and 3.5-
_TYPESET = re.compile(r"[-\u2212\u2013\uff0d]?\d+(?:[.,\uff0e]\d+)?|\([0-9][0-9.,]*\)|[0-9][0-9.,]*-")
_UNIT = re.compile(r"-?|\[.*\]|\(.*\)")
_SUMMARY = re.compile(r"(?i)(?:grand |sub)?totals?:?")
_AS_IT_IS = "If it is meant so, give --verbatim"


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(
    path: str, wanted: Sequence[str] = (), decimal_comma: bool = False, verbatim: bool = False
) -> Parameters:
    """`wanted` are the columns that the command asks for, by which the header is told from a title."""
    content = read_limited(path, _MOST_BYTES, "a table")
    try:
        text = _text(content)
        delimiter, header, headed = _layout(text, wanted)
        if not headed:
            raise Problem(_no_header(header, wanted))
        _check_title(text, delimiter, header, wanted)
        rows = (row for row in _rows(text, delimiter, verbatim) if row.line > header.line)
        return _parameters(header, rows, wanted, decimal_comma, verbatim)
    except Problem as problem:
        raise Problem(f"cannot use the table {path}: {problem}") from None


def _text(content: bytes) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Problem("it is a workbook or an archive. Save the sheet as CSV UTF-8")
    text = decode(content)
    if found := re.search("[\ufffd\0]", text):
        line = text.count("\n", 0, found.start()) + 1
        raise Problem(f"line {line} is not UTF-8 text. Save the table as CSV UTF-8")
    return text.rstrip("\x1a")


def _rows(text: str, delimiter: str, verbatim: bool = False) -> Iterator[_Row]:
    """Those that are not empty."""
    file = io.StringIO(text, newline=None)
    reader, line = csv.reader(file, delimiter=delimiter, skipinitialspace=not verbatim), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                if reader.line_num > line and not verbatim and any("\n" in c.strip() for c in cells):
                    raise Problem(f"a quote in line {line} is not closed in that line. {_AS_IT_IS}")
                yield _Row(line, cells if verbatim else [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise Problem(f"line {line}: {error}") from None


def _layout(text: str, wanted: Sequence[str]) -> tuple[str, _Row, bool]:
    """The delimiter, the likeliest header, and whether that has all wanted columns."""
    asked, candidates = {name.casefold() for name in wanted}, []
    for delimiter in _DELIMITERS:
        head: list[_Row] = []
        with suppress(Problem):
            for row in itertools.islice(_rows(text[: 2**20], delimiter, verbatim=True), _HEAD):
                if not re.fullmatch("sep=.?", delimiter.join(row.cells).rstrip(delimiter)):
                    head.append(_Row(row.line, [cell.strip(' \t\n\xa0"') for cell in row.cells]))
        widths = [sum(map(bool, row.cells)) for row in head]
        for index, row in enumerate(head):
            found = len(asked & {cell.casefold() for cell in row.cells})
            below = widths[index + 1 : index + 4]
            as_wide = bool(below) and widths[index] >= max(below) > 1
            is_text = not any(_PLAIN_NUMBER.fullmatch(cell) for cell in row.cells)
            rank = (found, is_text, as_wide, widths[index] if found or as_wide else 0, -row.line)
            candidates.append(((*rank, delimiter == ","), delimiter, row))
    if not candidates:
        raise Problem("it is empty")
    best, delimiter, header = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, header, best[0] == len(asked) and bool(asked or best[1])


def _check_title(text: str, delimiter: str, header: _Row, wanted: Sequence[str]) -> None:
    """What stands above the header is left out, so none of it may be a task."""
    head = list(itertools.islice(_rows(text[: 2**20], delimiter, verbatim=True), 2 * _HEAD))
    below = [[cell.strip() for cell in row.cells] for row in head if row.line > header.line]
    numeric = [all(map(_is_number, column)) for column in zip(*below)]
    width, asked = sum(map(bool, header.cells)), {name.casefold() for name in wanted}
    for line, cells in (row for row in head if row.line < header.line):
        words = [word.strip(' "').casefold() for cell in cells for word in re.split(f"[{_DELIMITERS}]", cell)]
        filled = [cell.strip() for cell in cells if cell.strip()]
        if re.fullmatch("sep=.?", "".join(filled)):
            continue
        fits = len(filled) == width and all(_is_number(cell) for cell, must in zip(cells, numeric) if must)
        stands_out = any(numeric) or " " in filled[0] or line + 1 < header.line
        is_title = width == 1 and not _is_number(filled[0]) and stands_out
        if (fits and not is_title) or sum(map(_is_number, words)) > 1 or (asked and asked.issubset(words)):
            raise Problem(
                f"line {line} looks like a part of a table, but the header is in line {header.line}. "
                "Keep one header, above all rows"
            )


def _is_number(cell: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(cell.strip()) or _DECIMAL_COMMA.fullmatch(cell.strip()))


def _no_header(row: _Row, wanted: Sequence[str]) -> str:
    cells = [cell for cell in row.cells if cell]
    missing = [name for name in wanted if name.casefold() not in map(str.casefold, cells)]
    what = f"no column is called {listing(missing)}" if missing else "no line names the columns"
    return f"{what}; line {row.line} has {shortened(listing(map(repr, cells), 10))}"


def _parameters(
    header: _Row, rows: Iterator[_Row], wanted: Sequence[str], decimal_comma: bool, verbatim: bool
) -> Parameters:
    spelling = {name.casefold(): name for name in wanted if name not in header.cells}
    columns = [index for index, cell in enumerate(header.cells) if cell]
    names = tuple(spelling.get(header.cells[i].casefold(), header.cells[i]) for i in columns)
    if len(set(names)) < len(names):
        twice = next(name for index, name in enumerate(names) if name in names[:index])
        raise Problem(f"line {header.line} has two columns called {shortened(twice)}")
    lines: dict[Values, int] = {}
    for line, cells in rows:
        if len(cells) <= columns[-1]:
            raise Problem(
                f"line {line} has {count(len(cells), 'cell')}, and the header in line {header.line} has "
                f"{columns[-1] + 1}: {shortened(listing(map(repr, cells)))}"
            )
        values = tuple([cells[index] for index in columns])
        if sum(map(bool, values)) < sum(map(bool, cells)):
            stray = next(cell for index, cell in enumerate(cells) if cell and index not in columns)
            raise Problem(
                f"line {line} has {shortened(stray)!r} in a column with no name in line {header.line}"
            )
        if not verbatim and (doubt := _doubt(names, values, decimal_comma)):
            raise Problem(f"line {line} {doubt}. {_AS_IT_IS}")
        if decimal_comma:
            values = tuple(v.replace(",", ".") if _DECIMAL_COMMA.fullmatch(v) else v for v in values)
        if lines.setdefault(values, line) != line:
            raise Problem(f"lines {lines[values]} and {line} are the same task; add a column that differs")
        if len(lines) > MOST_TASKS:
            raise Problem(f"it has more rows than the {MOST_TASKS:,} tasks that a sweep can have")
    if not lines:
        raise Problem(f"it has no row below its header in line {header.line}")
    first, *others = itertools.islice(lines, _HEAD)
    if not verbatim and _has_units(first, others):
        raise Problem(f"line {lines[first]} looks like units or a second header, not a task. {_AS_IT_IS}")
    return Parameters(names, list(lines))


def _doubt(names: Sequence[str], values: Values, decimal_comma: bool) -> str | None:
    """Why a row may not be the task that it seems to be."""
    if all(value.casefold() == name.casefold() for name, value in zip(names, values)):
        return "repeats the header"
    is_lone = sum(map(bool, values)) == 1 < len(values) - 1
    if is_lone or values[0].startswith("```") or (len(values) > 1 and _SUMMARY.fullmatch(values[0])):
        return f"looks like a note or a sum, not a task: {shortened(next(filter(None, values)))!r}"
    for name, value in zip(names, values):
        if advice := _misread(value, decimal_comma):
            return f"has {value} for {name}{advice}"
    return None


def _misread(value: str, decimal_comma: bool) -> str | None:
    if _LOST.fullmatch(value):
        return ", as a spreadsheet writes for a value that it has lost"
    grouped = _GROUPED.fullmatch(value)
    if _PLAIN_NUMBER.fullmatch(value) and not (grouped and decimal_comma):
        return None
    if _DECIMAL_COMMA.fullmatch(value):
        other = ", or if that comma separates thousands, save the table without" if grouped else ""
        advice = f". To pass it as {value.replace(',', '.')}, give --decimal-comma{other}"
        return None if decimal_comma else advice
    if grouped:
        return ", which few programs read. Save the table with no thousands separators"
    return ", which few programs read. Write it like -1.5" if _TYPESET.fullmatch(value) else None


def _has_units(first: Values, others: Sequence[Values]) -> bool:
    """Whether the first row has no number, although a column has nothing else below it."""
    numeric = any(all(map(_PLAIN_NUMBER.fullmatch, column)) for column in zip(*others))
    if not numeric or any(map(_PLAIN_NUMBER.fullmatch, first)):
        return False
    return all(map(_UNIT.fullmatch, first)) or (all(first[1:]) and len(first) > 1 and len(others) > 1)
