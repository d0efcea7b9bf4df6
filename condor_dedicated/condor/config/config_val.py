"""Asks `condor_config_val` for settings, with the place where each was made."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from condor_dedicated.condor.config.syntax import Setting
from condor_dedicated.condor.tools import ToolError, Tools

_ENTRY = re.compile(
    r"^(?P<name>[\w.]+) (?:= ?(?P<value>.*)|@=(?P<tag>\w+)\n(?P<block>(?:.*\n)*?)@(?P=tag))\n"
    r"(?P<notes>(?: #.*\n)*)",
    re.MULTILINE,
)
_PLACE = re.compile(
    r"^ # at: (?P<file>.*?)(?:, line (?P<line>\d+)(?:, use (?P<template>.*?)(?:\+\d+)?)?)?$", re.MULTILINE
)
_MORE = "\n #   "  # before each line of a value that has several
_RAW = re.compile(rf"^ # raw: (?:{_MORE})?(?P<name>[\w.]+) = ?(?P<raw>.*(?:{_MORE}.*)*)$", re.MULTILINE)


class ConfigBroken(ToolError):
    """The error for a configuration that HTCondor cannot parse."""


class NoConnection(ToolError):
    """The error for a daemon at whose address nothing listens, or that has no route."""


def on_disk(
    tools: Tools, names: Sequence[str], daemon: str = "STARTD", env: Mapping[str, str] | None = None
) -> dict[str, Setting]:
    """What this host's files would give `daemon` now, by name in upper case. Unset names are left out."""
    output = tools.attempt(
        "condor_config_val", "-subsystem", daemon, "-verbose", "SUBSYSTEM", *names, env=env
    )
    settings = _parse(output.out, names)
    if "SUBSYSTEM" not in settings:  # always set, so its absence tells a failure from unset names
        raise ConfigBroken(f"HTCondor cannot read its configuration: {output.complaint}")
    return settings


def in_daemon(tools: Tools, address: str, daemon: str, names: Sequence[str]) -> dict[str, Setting]:
    """What the running `daemon` at `address` (its MyAddress) loaded, in the same form."""
    output = tools.attempt(
        "condor_config_val", "-address", address, f"-{daemon.lower()}", "-verbose", "SUBSYSTEM", *names
    )
    settings = _parse(output.out, names)
    # Each name is a request of its own, and one that fails is also reported as "Not defined".
    failure = re.search(r"^Can't .*", output.err, re.MULTILINE)
    if failure or "SUBSYSTEM" not in settings:
        error = NoConnection if "Can't connect" in output.err else ToolError
        raise error(f"condor_config_val: {failure[0] if failure else output.complaint}")
    return settings


def _parse(text: str, names: Sequence[str]) -> dict[str, Setting]:
    asked = {name.upper(): name for name in names}  # a daemon answers in upper case
    settings = {}
    for entry in _ENTRY.finditer(text):
        value = (entry["value"] if entry["tag"] is None else " ".join(entry["block"].split())).strip()
        place, raw = _PLACE.search(entry["notes"]), _RAW.search(entry["notes"])
        file = place["file"] if place and place["file"] not in ("<Default>", "<Detected>") else None
        name = entry["name"].upper()  # it gains a prefix where a daemon has its own value
        written = raw["name"] if raw else entry["name"]
        key = name if name in asked or "." not in name else name.partition(".")[2]
        settings[key] = Setting(
            name=asked.get(written.upper(), written),
            value=value,
            raw=raw["raw"].replace(_MORE, " ").strip() if raw else value,
            file=file,
            line=int(place["line"]) if place and place["line"] else None,
            template=place["template"] if place else None,
        )
    return settings
