"""Slurm's flags, formats, times and sizes, as its listing commands share them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from condor_dedicated.launcher.shared.scontrol import duration
from condor_dedicated.launcher.shared.slurm_options import read_options
from condor_dedicated.slurm.options import PARTITION
from condor_dedicated.util.dates import date_text
from condor_dedicated.util.text import one_line

_Row = TypeVar("_Row")
DURATION = re.compile("[0-9-]+(:[0-9]{2})+")


class Flags:
    """A command line. `table` is as for `read_options`. Options may follow the other words."""

    def __init__(self, words: Sequence[str], table: str) -> None:
        self._given: list[tuple[str, str]] = []
        self.words: list[str] = []
        rest = list(words)
        while rest:
            given, rest = read_options(rest, table)
            self._given += given
            while rest and not re.match("-.", rest[0]):
                self.words.append(rest.pop(0))
        for cluster in self.listed("clusters"):
            if cluster not in ("all", "-1", PARTITION):
                raise ValueError(f"there is no cluster {cluster[:80]}: this one is {PARTITION}")

    def __contains__(self, name: str) -> bool:
        return name in dict(self._given)

    def get(self, name: str) -> str:
        return dict(self._given).get(name, "")

    def every(self, *names: str) -> list[str]:
        return [value for name, value in self._given if name in names]

    def listed(self, *names: str) -> list[str]:
        return [one for value in self.every(*names) for one in value.split(",") if one]


class Column(NamedTuple):
    """One field of a format, and the text after it. A `width` of 0 is as wide as need be."""

    name: str
    width: int
    is_right: bool
    suffix: str

    def padded(self, text: str) -> str:
        return (text.rjust(self.width) if self.is_right else text.ljust(self.width)) + self.suffix


class Table(Generic[_Row]):
    """The fields of squeue or sinfo. A key has the long name, the letter or `-`, and the header."""

    def __init__(self, fields: Mapping[str, Callable[[_Row], object]]) -> None:
        parts = [(key.split(maxsplit=2), value) for key, value in fields.items()]
        self._values = {name.lower(): value for (name, _, _), value in parts}
        self._headers = {name.lower(): header for (name, _, header), _ in parts}
        self.listed = [name if letter == "-" else f"{name}(%{letter})" for (name, letter, _), _ in parts]
        self._names = {letter: name.lower() for (name, letter, _), _ in parts if letter != "-"}

    def columns(self, short: str, long: str = "") -> list[Column]:
        """From --format, or else from --Format. The first has only the text that starts a line."""
        if long:
            return [Column("", 0, False, ""), *map(self._long_column, filter(None, long.split(",")))]
        prefix, *parts = re.split(r"%(\.?)([0-9]{0,4})(.?)", short)
        columns = [Column("", 0, False, prefix)]
        for dot, width, letter, suffix in zip(*[iter(parts)] * 4):
            if letter == "%":
                columns.append(Column("", 0, False, f"%{suffix}"))
            elif letter not in self._names or (letter == "a" and suffix == "ll"):
                raise ValueError(f"there is no field %{'all' if letter == 'a' else letter} here")
            else:
                columns.append(Column(self._names[letter], int(width or 0), bool(dot), suffix))
        return columns

    def value(self, name: str, row: _Row) -> object:
        return self._values[name](row) if name else ""

    def name_of(self, letter: str) -> str:
        return self.columns(f"%{letter}")[1].name

    def show(self, columns: Sequence[Column], rows: Iterable[_Row], with_header: bool) -> None:
        lines = [[self._headers.get(column.name, "") for column in columns]] if with_header else []
        lines += ([cell(self.value(column.name, row)) for column in columns] for row in rows)
        show("".join(map(_fitted, columns, line)) for line in lines)

    def _long_column(self, text: str) -> Column:
        name, _, layout = text.partition(":")
        if name.lower() not in self._values:
            raise ValueError(f"there is no field {name[:80]} here")
        dot, width, suffix = re.findall(r"(?s)^(\.?)([0-9]{0,4})(.*)", layout)[0]
        return Column(name.lower(), int(width or 0) if ":" in text else 20, bool(dot), suffix)


def _fitted(column: Column, text: str) -> str:
    """A duration is never cut."""
    return column.padded(text[: column.width] if column.width and not DURATION.fullmatch(text) else text)


def show_date(flags: Flags) -> None:
    """The line above the header of --long."""
    if "long" in flags and "noheader" not in flags:
        print(time.strftime("%a %b %d %H:%M:%S %Y"))


def cell(value: object) -> str:
    """A job's name must not start a line of its own."""
    text = str(value)
    return text if text.isprintable() else one_line(text)


def show(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="")


def moment(seconds: float | None, missing: str) -> str:
    """In SLURM_TIME_FORMAT."""
    if seconds is None:
        return missing
    form = os.environ.get("SLURM_TIME_FORMAT", "")
    if form == "relative":
        raise ValueError("SLURM_TIME_FORMAT is `standard` or a format of strftime here, and not `relative`")
    return time.strftime(form, time.localtime(seconds)) if "%" in form else date_text(seconds)


def short_duration(seconds: int | None) -> str:
    """0:05, 1:02:03 or 1-02:03:04. None is no limit."""
    if seconds is None:
        return "UNLIMITED"
    return duration(seconds) if seconds >= 86400 else re.sub("^(00:)?0?", "", duration(seconds))


def limit_text(seconds: int | None) -> str:
    return duration(seconds) if seconds else "UNLIMITED"


def size(mebibytes: int) -> str:
    for unit, factor in (("T", 1 << 20), ("G", 1 << 10)):
        if mebibytes and mebibytes % factor == 0:
            return f"{mebibytes // factor}{unit}"
    return f"{mebibytes}M" if mebibytes else "0"


def usage(name: str, table: str, fields: Iterable[str] = ()) -> int:
    """Answers --help."""
    from textwrap import fill

    options = re.findall(r"([\w-]+)([=?.]?)(\w?)", table)
    flags = (f"{letter and f'-{letter}/'}--{flag}{kind.strip('?.')}" for flag, kind, letter in options)
    print(f"The {name} of condor-dedicated. It takes these as Slurm's does.\n")
    print(fill("Options: " + " ".join(flags), 100, break_on_hyphens=False))
    if fields:
        print("\n" + fill("Fields: " + " ".join(fields), 100))
    return 0
