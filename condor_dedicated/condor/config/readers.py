"""Reads this host's configuration, as it is or as it would be with other files in it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Optional, Protocol

from condor_dedicated.condor.config.config_val import ConfigBroken, on_disk
from condor_dedicated.condor.config.fragment import FILE_NAME, UNLESS_MASTER
from condor_dedicated.condor.config.locations import EXCLUSION, files_in
from condor_dedicated.condor.config.syntax import (
    DEEPEST,
    LONGEST_VALUE,
    MACRO,
    Macros,
    Setting,
    assignment,
    split_paths,
    statements,
)
from condor_dedicated.condor.tools import Tools
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode, encoding_of

Sources = Optional[Sequence[str]]

_PLACED = re.compile(r"^([\w.]+) @?=.*?^ # at: ([^\n]*?)(?:, use [^\n]*)?$", re.MULTILINE | re.DOTALL)
# HTCondor learns these from the root file's own path, or only after it has read that file.
_KNOWN_AFTER_ROOT = ("CONFIG_ROOT", "HOSTNAME", "FULL_HOSTNAME")
_DAEMONS = {"execute": "STARTD", "submit": "SCHEDD", "manager": "NEGOTIATOR"}
_DAEMONS |= dict.fromkeys(("personal", "mini"), "STARTD SCHEDD NEGOTIATOR")


class ConfigReader(Protocol):
    """A reader of this host's configuration. `sources`, where given, are read in place of its own files."""

    exact: bool  # whether HTCondor itself does the reading
    basics: dict[str, Setting]  # at least LOCAL_CONFIG_DIR, DAEMON_LIST and CONDOR_VERSION, where known
    sources: list[str]  # the host's files in the order of reading, from the root file on

    def values(self, names: Sequence[str], daemon: str, sources: Sources = None) -> Mapping[str, Setting]:
        """The settings that have a value, by name in upper case."""

    def places(self, pattern: str, sources: Sources = None) -> Mapping[str, str]:
        """Where each name that matches was last set, even to nothing. Names are in upper case."""


class ConfigValReader:
    """A reader that asks condor_config_val. `root` serves to get past a fragment that HTCondor refuses."""

    exact = True

    def __init__(self, tools: Tools, root: Path | None) -> None:
        self._tools = tools
        try:
            self._survey(None)
        except ConfigBroken as error:
            if root is None or FILE_NAME not in str(error):
                raise
            with _root_file(
                f"CONFIG_ROOT = {root.parent}",
                f"include : {root}",
                f"{EXCLUSION} = $({EXCLUSION})|^{FILE_NAME}$",
            ) as env:
                self._survey(env)
            self.sources[0] = str(root)
            del self.basics[EXCLUSION]

    def _survey(self, env: Mapping[str, str] | None) -> None:
        names = [*_KNOWN_AFTER_ROOT, "LOCAL_CONFIG_DIR", "DAEMON_LIST", "CONDOR_VERSION", EXCLUSION]
        self.basics = on_disk(self._tools, names, "MASTER", env)
        listed = self._tools.run("condor_config_val", "-config", env=env)
        sources = (line.strip() for line in listed.splitlines() if line.startswith("\t"))
        # The list also names optional files that do not exist.
        self.sources = [source for source in sources if source.endswith("|") or Path(source).is_file()]

    def values(self, names: Sequence[str], daemon: str, sources: Sources = None) -> Mapping[str, Setting]:
        with self._reading(sources) as env:
            return on_disk(self._tools, names, daemon, env)

    def places(self, pattern: str, sources: Sources = None) -> Mapping[str, str]:
        with self._reading(sources) as env:
            dump = self._tools.run("condor_config_val", "-dump", "-verbose", f"^({pattern})$", env=env)
        return {name.upper(): place for name, place in _PLACED.findall(dump) if place != "<Default>"}

    @contextmanager
    def _reading(self, sources: Sources) -> Iterator[Mapping[str, str] | None]:
        if sources is None:
            yield None
            return
        with _root_file(
            *(f"{name} = {self.basics[name].value}" for name in _KNOWN_AFTER_ROOT if name in self.basics),
            *(f"include : {source}" for source in sources),
            "LOCAL_CONFIG_DIR =",
            "LOCAL_CONFIG_FILE =",
        ) as env:
            yield env


@contextmanager
def scratch_file(name: str, content: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"condor-dedicated-{os.getpid()}-") as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        yield path


def clear_scratch_files() -> None:
    """Remove those of killed runs. Where a process cannot be looked up, they go after a day."""
    for folder in Path(tempfile.gettempdir()).glob("condor-dedicated-*-*"):
        if found := re.fullmatch(r"condor-dedicated-(\d+)-\w{8}", folder.name):
            with suppress(OSError):
                ended = os.path.isdir("/proc/self") and not os.path.isdir(f"/proc/{found[1]}")
                if ended or folder.lstat().st_mtime < time.time() - 86400:
                    shutil.rmtree(folder)


@contextmanager
def _root_file(*lines: str) -> Iterator[Mapping[str, str]]:
    with scratch_file("condor_config", "".join(f"{line}\n" for line in lines).encode()) as path:
        yield {"CONDOR_CONFIG": str(path)}


class FileReader:
    """A rough reader, for a host where condor_config_val cannot be run yet.

    It follows assignments, macros, `include` and `use ROLE`. It skips conditional blocks and other templates,
    so what it finds is never reported as verified.
    """

    exact = False

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self.sources = [str(root)] if root else []
        folders = self._listed("LOCAL_CONFIG_DIR")
        self._add_folders(folders)
        self.sources += filter(os.path.isfile, self._listed("LOCAL_CONFIG_FILE"))
        if (later := self._listed("LOCAL_CONFIG_DIR")) != folders:
            self._add_folders(later)
        self.basics = self._without_fragment("LOCAL_CONFIG_DIR", "DAEMON_LIST")

    def values(self, names: Sequence[str], daemon: str, sources: Sources = None) -> dict[str, Setting]:
        table = self._table(sources)
        found = {name: table.get(f"{daemon}.{name}") or table.get(name) for name in map(str.upper, names)}
        expanded = {name: replace(one, value=_expand(one.raw, table)) for name, one in found.items() if one}
        return {name: setting for name, setting in expanded.items() if setting.value}

    def places(self, pattern: str, sources: Sources = None) -> Mapping[str, str]:
        table = self._table(sources)
        return {name: one.place for name, one in table.items() if re.fullmatch(pattern, name, re.IGNORECASE)}

    def _without_fragment(self, *names: str) -> dict[str, Setting]:
        """The fragment may be the unreadable file that init is about to replace."""
        return self.values(names, "MASTER", [one for one in self.sources if Path(one).name != FILE_NAME])

    def _listed(self, name: str) -> list[str]:
        setting = self._without_fragment(name).get(name)
        return split_paths(setting.value if setting else None)

    def _add_folders(self, folders: list[str]) -> None:
        self.sources += [file for folder in folders for file, read in files_in(folder).items() if read]

    def _table(self, sources: Sources) -> dict[str, Setting]:
        known = {"CONFIG_ROOT": str(self._root.parent), "LOCAL_DIR": "$(RELEASE_DIR)"} if self._root else {}
        table = {name: Setting(name, None, raw) for name, raw in known.items()}
        for source in self.sources if sources is None else sources:
            _read(table, source, 0)
        return table


def _read(table: dict[str, Setting], file: str, depth: int) -> None:
    if depth > DEEPEST:
        raise Problem(f"HTCondor cannot read its configuration: {file} includes itself")
    content = Path(file).read_bytes()
    if encoding_of(content) != "utf-8":
        raise Problem(f"HTCondor cannot read {file}, with its byte-order mark or UTF-16. Save it as ASCII")
    skipping: list[bool] = []  # for each open `if`
    for number, line in statements(decode(content).split("\n")):
        if re.match(r"(?i)if\s+[^=]", line):
            skipping.append(line != UNLESS_MASTER)
        elif line.lower() == "endif":
            del skipping[-1:]
        if any(skipping):
            continue
        if found := re.fullmatch(r"(?i)use\s+role\s*:(.*)", line):
            daemons = " ".join(daemon for role, daemon in _DAEMONS.items() if role in found[1].lower())
            line = f"DAEMON_LIST = $(DAEMON_LIST:MASTER) {daemons}"
        if setting := assignment(line, file, number):
            _assign(table, setting)
        elif found := re.fullmatch(r"(?i)include\s*(?:ifexist\s*)?:(.*)", line):
            included = _expand(found[1], table)
            if os.path.isfile(included):
                _read(table, included, depth + 1)


def _assign(table: dict[str, Setting], setting: Setting) -> None:
    """A reference to the name itself means its earlier value."""
    name = setting.name.upper()
    earlier = table[name].raw if name in table else ""
    raw = MACRO.sub(
        lambda m: (earlier or m["default"] or "") if m["name"].upper() == name else m[0], setting.raw
    )
    if len(raw) > LONGEST_VALUE:
        raise Problem(f"a value in the configuration grows past 1 MiB: {raw[:60]}...")
    table[name] = replace(setting, raw=raw.strip())


def _expand(raw: str, table: Mapping[str, Setting]) -> str:
    value = Macros(table, complete=True).expand(raw)
    if value is None:
        raise Problem(f"a value in the configuration refers to itself, or grows past 1 MiB: {raw[:60]}")
    return value
