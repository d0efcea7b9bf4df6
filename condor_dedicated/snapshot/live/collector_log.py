"""Picks from CollectorLog the hosts that have left the pool, and those that it does not let in."""

from __future__ import annotations

import os
import re
import socket
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from condor_dedicated.condor.queries import daemon_log
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.snapshot import schedlog
from condor_dedicated.snapshot.model import LogLine, Snapshot
from condor_dedicated.util.files import gathered

_MOST_LINES, _MOST_LOOKUPS = 200, 16
_ABOUT_A_HOST = re.compile(
    r'\*\*\*\* Remov[^"\n]*"< slot1@(?P<left>[^\s,>]+)'
    r"|(?:required authentication of|PERMISSION DENIED to \S+ from host(?=.*ADVERTISE_STARTD)) "
    r"(?P<refused>[\da-fA-F.:]+)"
)


def with_collector_log(tools: Tools, snapshot: Snapshot) -> Snapshot:
    """Only an administrator gets a daemon's log. Another user's try would be logged as a refusal."""
    manager = next(filter(None, (ad.string("Machine") for ad in snapshot.collectors or ())), None)
    if manager is None or (hasattr(os, "geteuid") and os.geteuid()):
        return snapshot
    try:
        text = daemon_log(tools, manager, "COLLECTOR")
    except ToolError:
        return snapshot
    last: dict[str, LogLine] = {}
    refusals: Counter[str] = Counter()
    for found in _ABOUT_A_HOST.finditer(text):
        whole = text[text.rfind("\n", 0, found.start()) + 1 : text.find("\n", found.end())]
        if line := schedlog.parsed(whole):
            refusals[found["refused"]] += 1
            # A daemon tries again and again, where a user with no token tries once.
            if found["left"] or refusals[found["refused"]] > 1:
                last[found["left"] or found["refused"]] = line
    addresses = [address for address in last if address in refusals][-_MOST_LOOKUPS:]
    for address, name in gathered((_named(it) for it in addresses), tools.timeout / 5):
        message = last[address].message.replace(address, f"<{address}:0?alias={name}>", 1)
        last[address] = replace(last[address], message=message)
    newest = schedlog.parsed(text.rstrip().rpartition("\n")[2])
    lines = tuple(last.values())[-_MOST_LINES:]
    return replace(
        snapshot, collector_log=schedlog.dated(lines, newest.stamp, snapshot.taken) if newest else lines
    )


def _named(address: str) -> tuple[str, str]:
    with suppress(OSError):
        return address, socket.gethostbyaddr(address)[0]
    return address, address
