"""Reads the output of `condor_config_val -summary`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from condor_dedicated.condor.config import Setting
from condor_dedicated.snapshot.attributes import SCHEDD_SETTINGS
from condor_dedicated.snapshot.model import HostConfig, Origin

LONGEST_VALUE = 100_000
DEEPEST_MACRO = 50

COMPLAINT = re.compile(
    r"Configuration Error|(?:Config source )?Error \".*\", Line \d|ERROR: Can't read config"
)
_SOURCE = re.compile(r"# from (.*)")
_SETTING = re.compile(r"([\w.]+) *(?:= *(.*)|@=(\w+))")
_MACRO = re.compile(r"\$\(([\w.]+)(?::([^()]*))?\)")
_FUNCTION = re.compile(r"\$\w*\(")
# The defaults that slot policies are built from. They are the same in 23.9 and 25.14.
_DEFAULTS = {
    "MINUTE": "60",
    "HOUR": "3600",
    "BACKGROUNDLOAD": "0.3",
    "HIGHLOAD": "0.5",
    "STARTIDLETIME": "900",
    "CONTINUEIDLETIME": "300",
    "MAXSUSPENDTIME": "600",
    "MAXVACATETIME": "600",
    "ACTIVITYTIMER": "(time() - EnteredCurrentActivity)",
    "STATETIMER": "(time() - EnteredCurrentState)",
    "SMALLJOB": "(TARGET.ImageSize < 15360)",
    "ISVANILLA": "(TARGET.JobUniverse == 5)",
    "ISMPI": "(TARGET.JobUniverse == 8)",
}
_WORDS = re.compile(
    r"(?:^|[-_. ])(?:condor_config_val|config|conf|summary|txt|out|log|dump)(?=$|[-_. ])", re.I
)


def host_in_name(file_name: str, hosts: Iterable[str]) -> str | None:
    """The one of `hosts` that a file's name starts with, in full or without its domain."""
    name = file_name.lower()
    matches = [
        (len(start), host)
        for host in hosts
        for start in (host.lower(), host.lower().partition(".")[0])
        if name.startswith(start) and not name[len(start) : len(start) + 1].isalnum()
    ]
    return max(matches)[1] if matches else None


def bare_name(file_name: str) -> str:
    """The file's name up to the first word that describes the file and not a host."""
    return _WORDS.split(file_name)[0]


def parse_summary(host: str, lines: Sequence[str]) -> HostConfig:
    if complaints := [line.strip() for line in lines if COMPLAINT.match(line.strip())]:
        return HostConfig(host, Origin.DISK, error=" ".join(complaints))
    written = {setting.name.upper(): setting for setting in _settings(lines)}
    settings = {name: setting for name, setting in written.items() if "." not in name}
    for full_name, setting in written.items():
        prefix, _, name = full_name.partition(".")
        if prefix == ("SCHEDD" if name in SCHEDD_SETTINGS else "STARTD"):
            settings[name] = setting
    macros = _Macros(host, {name: setting.raw for name, setting in settings.items()})
    return HostConfig(
        host, Origin.DISK, {name: replace(it, value=macros.value(name)) for name, it in settings.items()}
    )


def _settings(lines: Sequence[str]) -> Iterator[Setting]:
    file = None
    rest = (line.strip() for line in lines)
    for line in rest:
        if source := _SOURCE.fullmatch(line):
            file = source[1]
        elif setting := _SETTING.fullmatch(line):
            name, raw, tag = setting.groups()
            if tag:
                raw = " ".join(iter(lambda: next(rest, f"@{tag}"), f"@{tag}"))  # noqa: B023
            yield Setting(name, None, raw, file)


class _Macros:
    """A summary leaves out HTCondor's defaults, so a value that needs one not listed here is None."""

    def __init__(self, host: str, raws: dict[str, str]) -> None:
        names = {"HOSTNAME": host.partition(".")[0], **({"FULL_HOSTNAME": host} if "." in host else {})}
        self._raws = {**_DEFAULTS, **names, **raws}
        self._values: dict[str, str | None] = {}

    def value(self, name: str, depth: int = 0) -> str | None:
        if name not in self._values and name in self._raws and depth < DEEPEST_MACRO:
            self._values[name] = None  # what a macro that refers to itself will find
            self._values[name] = self._expanded(self._raws[name], depth + 1)
        return self._values.get(name)

    def _expanded(self, raw: str, depth: int) -> str | None:
        value, at = "", 0
        for macro in _MACRO.finditer(raw):
            name = macro[1].upper()
            part = self.value(name, depth) if name in self._raws else macro[2]
            if part is None or len(value) > LONGEST_VALUE:
                return None
            value += raw[at : macro.start()] + part
            at = macro.end()
        value += raw[at:]
        return None if _FUNCTION.search(value) else value.strip()
