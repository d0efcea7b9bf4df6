"""Lists this host's configuration files, with what is wrong with each as a file."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from condor_dedicated.condor.config.fragment import Provenance, provenance
from condor_dedicated.condor.config.locations import EXCLUSION, files_in, root_config
from condor_dedicated.condor.config.syntax import Setting, assignment, split_paths
from condor_dedicated.programs.files import start_of
from condor_dedicated.snapshot.model import ConfigFile, HostConfig
from condor_dedicated.snapshot.saved.summary import parse_summary
from condor_dedicated.util.files import decode, encoding_of

_MOST_BYTES = 4 << 20  # read of one file

_CULPRIT = re.compile(r"config source (?!Error)(.+)$")


def config_files(config: HostConfig) -> tuple[ConfigFile, ...]:
    """The files of LOCAL_CONFIG_DIR and LOCAL_CONFIG_FILE, in the order that HTCondor reads them."""
    culprit = _CULPRIT.search(config.error or "")
    if config.error:
        config = _root_config(config.host)
    paths: dict[str, bool] = {}
    for folder in split_paths(config.value("LOCAL_CONFIG_DIR")):
        with suppress(OSError):
            paths |= files_in(folder, config.value(EXCLUSION))
    for path in [*split_paths(config.value("LOCAL_CONFIG_FILE")), *([culprit[1]] if culprit else [])]:
        paths[path] = True
    return tuple(_examined(path, read) for path, read in paths.items() if os.path.isfile(path))


def _root_config(host: str) -> HostConfig:
    """The main file alone. HTCondor tells nothing, not even where its files are, while one is broken."""
    root = root_config()
    content = start_of(str(root), _MOST_BYTES) if root else None
    return parse_summary(host, _lines(content or b""))


def _lines(content: bytes) -> list[str]:
    return decode(content).replace("\r\n", "\n").split("\n")


def _examined(path: str, read: bool) -> ConfigFile:
    content = start_of(path, _MOST_BYTES) or b""
    lines = _lines(content)
    faults = {
        "bom": encoding_of(content) == "utf-8-sig",
        "utf-16": encoding_of(content).startswith("utf-16"),
        "trailing-backslash": _swallows_a_setting(lines),
        "not-world-readable": os.name == "posix" and not os.stat(path).st_mode & stat.S_IROTH,
        "edited": provenance(content) is Provenance.EDITED,
    }
    present = tuple(fault for fault, found in faults.items() if found)
    return ConfigFile(path, read, tuple(_scheduler_lines(path, lines)), present)


def _scheduler_lines(path: str, lines: list[str]) -> Iterator[Setting]:
    for number, line in enumerate(lines, 1):
        found = assignment(line, path, number)
        if found and found.name.rpartition(".")[2].lower() == "dedicatedscheduler":
            yield replace(found, value=None if "$" in found.raw else found.raw)


def _swallows_a_setting(lines: list[str]) -> bool:
    """A backslash may continue a value on purpose, and inside `[ ]` or quotes even onto `name = value`."""
    value = ""
    for line in lines:
        if line.lstrip().startswith("#"):
            continue
        enclosed = value.count("[") > value.count("]") or value.count('"') % 2
        if value and not enclosed and assignment(line) and not value.rstrip("\\ ").endswith("="):
            return True
        value = value + line.rstrip() if line.rstrip().endswith("\\") else ""
    return False
