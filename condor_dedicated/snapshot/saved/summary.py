"""Reads the output of `condor_config_val -summary`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from condor_dedicated.condor.config.syntax import Macros, Setting, assignment, statements
from condor_dedicated.snapshot.model import HostConfig, Origin

COMPLAINT = re.compile(
    r"Configuration Error|(?:Config source )?Error \".*\", Line \d|ERROR: Can't read config"
)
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
    settings = {name: setting for name, setting in written.items() if not name.startswith("STARTD.")}
    settings |= {name.removeprefix("STARTD."): it for name, it in written.items() if name not in settings}
    # A summary leaves out HTCondor's defaults, so a value that needs one that is not listed here is None.
    known = {
        **_DEFAULTS,
        "HOSTNAME": host.partition(".")[0],
        **({"FULL_HOSTNAME": host} if "." in host else {}),
    }
    macros = Macros({name: Setting(name, raw, raw) for name, raw in known.items()} | settings, complete=False)
    return HostConfig(
        host, Origin.DISK, {name: replace(it, value=macros.value(name)) for name, it in settings.items()}
    )


def _settings(lines: Sequence[str]) -> Iterator[Setting]:
    file = None
    for _, line in statements(lines, continued=False):
        if line.startswith("# from "):
            file = line.removeprefix("# from ")
        elif setting := assignment(line, file):
            yield setting
