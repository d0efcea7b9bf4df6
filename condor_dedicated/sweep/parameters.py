"""The values that --each lists, and their combinations with a table's rows."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext

from condor_dedicated.jobs.model.spec import InvalidOption
from condor_dedicated.jobs.model.sweep_folder import Values
from condor_dedicated.util.text import shortened

MOST_TASKS = 200_000
MOST_PARALLEL_TASKS = 10_000

_NUMBER = r"(-?[0-9]{1,30}(?:\.[0-9]{1,30})?)"
_RANGE = re.compile(rf"{_NUMBER} *\.\. *{_NUMBER}(?: *\.\. *{_NUMBER})?")
_MEANT_AS_RANGE = re.compile(r"\{?[-+.]*[0-9][-+.0-9eE ]*\.\.[-+.0-9eE ]*\}?")


@dataclass(frozen=True)
class Parameters:
    """Names, and rows with one value for each name. No two rows are equal."""

    names: tuple[str, ...]
    rows: Sequence[Values]


def read_each(text: str) -> Parameters:
    """From NAME=VALUE,VALUE,... where a value may be FIRST..LAST or FIRST..LAST..STEP."""
    name, equals, listed = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"[^\W\d][\w-]*", name):
        raise InvalidOption(f"{shortened(text)!r} is not like seed=1..100 or t=1.5,2.5", "--each")
    values: dict[str, None] = {}
    for item in map(str.strip, listed.split(",")):
        if not item:
            raise InvalidOption(f"{name} has an empty value", "--each")
        for value in _expanded(item, MOST_TASKS - len(values)):
            if value in values:
                raise InvalidOption(f"{name} has the value {shortened(value)} twice", "--each")
            values[value] = None
    return Parameters((name,), [(value,) for value in values])


def combined(parts: Sequence[Parameters], parallel: bool) -> Parameters:
    """Every combination. The last part changes fastest."""
    names = [name for part in parts for name in part.names]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidOption(f"two parameters are called {twice[0]}")
    number = math.prod(len(part.rows) for part in parts)
    most = MOST_PARALLEL_TASKS if parallel else MOST_TASKS
    if number > most:
        raise InvalidOption(too_many(number, most))
    return Parameters(tuple(names), [sum(row, ()) for row in itertools.product(*(p.rows for p in parts))])


def too_many(number: int, most: int = MOST_TASKS) -> str:
    kind = "a sweep" if most == MOST_TASKS else "a sweep with -N"
    return f"{number:,} tasks are more than the {most:,} that {kind} can have; give each task more to do"


def _expanded(item: str, room: int) -> Iterator[str]:
    found = _RANGE.fullmatch(item)
    if not found and not _MEANT_AS_RANGE.fullmatch(item):
        yield item
        return
    if not found or not Decimal(found[3] or 1) or (not found[3] and "." in found[1] + found[2]):
        raise InvalidOption(f"{shortened(item)} is no range like 1..100, 0..50..5 or 0.5..2..0.25", "--each")
    with localcontext(Context(prec=100)):
        first, last, step = Decimal(found[1]), Decimal(found[2]), abs(Decimal(found[3] or 1))
        number = int(abs(last - first) / step) + 1
        if number > room:
            raise InvalidOption(too_many(MOST_TASKS - room + number), "--each")
        step = step if last >= first else -step
        numbers = [first + step * index for index in range(number)]
    padded = any(re.match("-?0[0-9]", end) for end in (found[1], found[2]))
    width = f"0{max(len(found[1]), len(found[2]))}" if padded else ""
    yield from (f"{value:{width}f}" for value in numbers)
