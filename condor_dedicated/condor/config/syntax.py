"""HTCondor's configuration language: assignments, macros and lists."""

# ruff: noqa: UP045  # a snapshot file is read by Setting's annotations, also under Python 3.9
from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Optional

LONGEST_VALUE = 1 << 20
DEEPEST = 50  # macros within macros, and files within files
MACRO = re.compile(r"\$(?P<env>ENV)?\((?P<name>[\w.]+)(?::(?P<default>[^()]*))?\)")

_ASSIGNMENT = re.compile(r"([\w.]+)\s*=(?![?!]?=)(.*)")  # but not a comparison
_BLOCK = re.compile(r"([\w.]+)\s*@=(\w+)")
_FUNCTION = re.compile(r"\$\w*\(")


@dataclass(frozen=True)
class Setting:
    """One configuration value, and where it was set. `name` may carry a prefix: `STARTD.RANK`.

    `value` has its macros expanded, and is None where they could not be. `file` is None for a default.
    """

    name: str
    value: Optional[str]
    raw: str
    file: Optional[str] = None
    line: Optional[int] = None
    template: Optional[str] = None  # such as POLICY:DESKTOP, where that line is a `use`

    @property
    def place(self) -> str:
        if self.file is None:
            return "HTCondor's defaults"
        return self.file if self.line is None else f"{self.file}, line {self.line}"


def split_list(value: str | None) -> list[str]:
    """The names in a list such as DAEMON_LIST, in upper case."""
    return (value or "").upper().replace(",", " ").split()


def split_paths(value: str | None) -> list[str]:
    """The paths in a list such as LOCAL_CONFIG_DIR. A space separates only before an absolute path."""
    parts = re.split(r",|\s(?=[/\\]|[A-Za-z]:[/\\])", value or "")
    return [part.strip() for part in parts if part.strip()]


def is_literal(text: str) -> bool:
    """Whether a configuration file would leave it as it is."""
    return text.isprintable() and "$" not in text


def statements(lines: Iterable[str], continued: bool = True) -> Iterator[tuple[int, str]]:
    """Each statement or comment on one line, with its line number. An `@=` block becomes an assignment.

    `continued` joins a line that ends in a backslash to the next, as in a file but not in a tool's output.
    """
    numbered, start = enumerate(map(str.strip, lines), 1), ""
    for number, line in numbered:
        if line.startswith("#"):
            yield number, line
        elif continued and line.endswith("\\"):
            start += line[:-1]
        else:
            line, start = start + line, ""
            if block := _BLOCK.fullmatch(line):
                line = f"{block[1]} = {_block_body(numbered, block[2])}"
            yield number, line


def _block_body(numbered: Iterator[tuple[int, str]], tag: str) -> str:
    """Takes the lines up to and including `@tag`."""
    return " ".join(takewhile(lambda line: line != f"@{tag}", (line for _, line in numbered)))


def assignment(statement: str, file: str | None = None, line: int | None = None) -> Setting | None:
    """The setting, not yet expanded, if `statement` is `NAME = value`."""
    found = _ASSIGNMENT.fullmatch(statement.strip())
    return Setting(found[1], None, found[2].strip(), file, line) if found else None


class Macros:
    """An expander of the macros in `settings`, which are keyed in upper case.

    With `complete` they are all of this host's, so any other macro is empty and $ENV is ours. Without it,
    a value that needs either is None. So is one that refers to itself or grows past the limits.
    """

    def __init__(self, settings: Mapping[str, Setting], complete: bool) -> None:
        self._settings, self._complete = settings, complete
        self._values: dict[str, str | None] = {}

    def value(self, name: str, depth: int = 0) -> str | None:
        if name not in self._values:
            self._values[name] = None  # what a macro that refers to itself will find
            self._values[name] = self.expand(self._settings[name].raw, depth + 1)
        return self._values[name]

    def expand(self, raw: str, depth: int = 0) -> str | None:
        if not MACRO.search(raw):
            return None if not self._complete and _FUNCTION.search(raw) else raw.strip()
        text, at = "", 0
        for macro in MACRO.finditer(raw):
            part = self._replacement(macro, depth) if depth < DEEPEST else None
            if part is None or len(text) + len(part) > LONGEST_VALUE:
                return None
            text += raw[at : macro.start()] + part
            at = macro.end()
        return self.expand(text + raw[at:], depth + 1)  # macros nest, as in $(A:$(B))

    def _replacement(self, macro: re.Match[str], depth: int) -> str | None:
        name, default = macro["name"], macro["default"]
        if macro["env"]:
            return (os.environ.get(name) or default or "") if self._complete else None
        setting = self._settings.get(name.upper())
        if setting and setting.raw:
            return self.value(name.upper(), depth)
        return (default or "") if setting or self._complete else default
