"""A rough reading of the configuration, for a host where condor_config_val cannot be run yet.

It follows assignments, macros, `include` and `use ROLE`. It skips conditional blocks and other templates, so
what it finds is never reported as verified.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.util.errors import Problem

_MACRO = re.compile(r"\$(ENV)?\(([\w.]+)(?::([^()]*))?\)")
_SKIPPED = re.compile(r"[.#].*|.*(~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))")
_DAEMONS = {"execute": "STARTD", "submit": "SCHEDD", "personal": "STARTD SCHEDD", "mini": "STARTD SCHEDD"}
_DEEPEST = 20
_LONGEST = 1 << 20


def folders_in(value: str) -> list[str]:
    """The paths in a list. A space separates two only before the start of an absolute path."""
    return [path for path in re.split(r"\s*,\s*|\s+(?=[/\\]|[A-Za-z]:[/\\])", value.strip()) if path]


class PlainReader:
    exact = False

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._sources = [str(root)] if root else []
        folders = self._listed("LOCAL_CONFIG_DIR")
        self._add_folders(folders)
        self._sources += [file for file in self._listed("LOCAL_CONFIG_FILE") if os.path.isfile(file)]
        if (later := self._listed("LOCAL_CONFIG_DIR")) != folders:
            self._add_folders(later)
        self.basics = self.values(["LOCAL_CONFIG_DIR", "DAEMON_LIST"], "MASTER", self._others())

    def sources(self) -> list[str]:
        return list(self._sources)

    def values(
        self, names: Sequence[str], daemon: str, sources: Sequence[str] | None = None
    ) -> Mapping[str, Setting]:
        table = self._table(sources)
        found = {name: table.get(f"{daemon}.{name}") or table.get(name) for name in map(str.upper, names)}
        expanded = {name: replace(one, value=_expand(one.raw, table)) for name, one in found.items() if one}
        return {name: setting for name, setting in expanded.items() if setting.value}

    def places(self, pattern: str, sources: Sequence[str] | None = None) -> Mapping[str, str]:
        table = self._table(sources)
        return {name: one.place for name, one in table.items() if re.fullmatch(pattern, name, re.IGNORECASE)}

    def _others(self) -> list[str]:
        """Without the fragment, which may be the unreadable file that init is about to replace."""
        return [source for source in self._sources if os.path.basename(source) != FILE_NAME]

    def _listed(self, name: str) -> list[str]:
        setting = self.values([name], "MASTER", self._others()).get(name)
        return folders_in(setting.value or "") if setting else []

    def _add_folders(self, folders: list[str]) -> None:
        for folder in filter(os.path.isdir, folders):
            names = sorted(name for name in os.listdir(folder) if not _SKIPPED.fullmatch(name))
            self._sources += filter(os.path.isfile, (os.path.join(folder, name) for name in names))

    def _table(self, sources: Sequence[str] | None) -> dict[str, Setting]:
        table: dict[str, Setting] = {}
        if self._root:
            _assign(table, "CONFIG_ROOT", str(self._root.parent), None, None)
            _assign(table, "LOCAL_DIR", "$(RELEASE_DIR)", None, None)
        for source in self._sources if sources is None else sources:
            _read(table, source, 0)
        return table


def _read(table: dict[str, Setting], file: str, depth: int) -> None:
    if depth > _DEEPEST:
        raise Problem(f"HTCondor cannot read its configuration: {file} includes itself")
    for number, line in _statements(file):
        if found := re.fullmatch(r"([\w.]+)\s*=(.*)", line):
            _assign(table, found[1], found[2].strip(), file, number)
        elif found := re.fullmatch(r"(?i)use\s+role\s*:(.*)", line):
            daemons = " ".join(daemon for role, daemon in _DAEMONS.items() if role in found[1].lower())
            _assign(table, "DAEMON_LIST", f"$(DAEMON_LIST:MASTER) {daemons}", file, number)
        elif found := re.fullmatch(r"(?i)include\s*(?:ifexist\s*)?:(.*)", line):
            included = _expand(found[1], table)
            if os.path.isfile(included):
                _read(table, included, depth + 1)


def _statements(file: str) -> Iterator[tuple[int, str]]:
    content = Path(file).read_bytes()
    if content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise Problem(f"HTCondor cannot read {file}, which starts with a byte-order mark. Save it as ASCII")
    statement, block_end, conditions = "", None, 0
    for number, line in enumerate(map(str.strip, content.decode(errors="replace").split("\n")), 1):
        if block_end:
            block_end = None if line == block_end else block_end
        elif line.startswith("#"):
            continue
        elif line.endswith("\\"):
            statement += line[:-1]
        else:
            line, statement = statement + line, ""
            if block := re.fullmatch(r"([\w.]+)\s*@=(\w+)", line):
                line, block_end = f"{block[1]} = {block[0]}", f"@{block[2]}"
            conditions += bool(re.match(r"(?i)if\s+[^=]", line)) - (line.lower() == "endif")
            if not conditions:
                yield number, line


def _assign(table: dict[str, Setting], name: str, raw: str, file: str | None, line: int | None) -> None:
    """A reference to the name itself means its earlier value."""
    earlier = table[name.upper()].raw if name.upper() in table else ""
    raw = _MACRO.sub(lambda m: (earlier or m[3] or "") if m[2].upper() == name.upper() else m[0], raw)
    table[name.upper()] = Setting(name, None, _bounded(raw.strip()), file, line)


def _expand(raw: str, table: Mapping[str, Setting]) -> str:
    def value(macro: re.Match[str]) -> str:
        setting = table.get(macro[2].upper())
        return (os.environ.get(macro[2]) if macro[1] else setting and setting.raw) or macro[3] or ""

    for _ in range(_DEEPEST):
        raw = _bounded(_MACRO.sub(value, raw))
    return raw.strip()


def _bounded(text: str) -> str:
    if len(text) > _LONGEST:
        raise Problem(f"a value in the configuration grows past 1 MiB: {text[:60]}...")
    return text
