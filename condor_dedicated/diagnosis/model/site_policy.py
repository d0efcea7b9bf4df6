"""Tells the site's own policy from init's, in a host's settings and in its slot ads."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath

from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.fragment import FILE_NAME, START_PLACES
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.slots import Slot, Unavailable

# By how START or RANK knows a parallel job, and then a busy slot. Every snapshot holds those two.
_FORMAT_1 = re.compile(r'\(\(TARGET\.Scheduler == "[^"]*"\) (=\?=|is) true\)', re.IGNORECASE)
_FORMATS_2_AND_3 = re.compile(r'\(MY\.Activity != "Idle"\) (=!=|isnt) true', re.IGNORECASE)


def is_inits(setting: Setting) -> bool:
    return PureWindowsPath(setting.file or "").name == FILE_NAME  # which takes either separator


def has_earlier_format(slot: Slot) -> bool:
    if slot.kind.policy is None or slot.unavailable is Unavailable.OFFLINE:
        return False
    return bool(_FORMAT_1.search(slot.kind.start + slot.kind.rank)) or ends_claims(slot)


def ends_claims(slot: Slot) -> bool:
    """Whether its fragment has the startd end a claim as soon as its parallel job has ended."""
    return slot.kind.policy is not None and bool(_FORMATS_2_AND_3.search(slot.kind.rank))


def makes_way(slot: Slot) -> bool:
    """Whether init's policy has a parallel job evict a serial one here."""
    return not slot.partitionable and (slot.kind.policy != "opportunistic" or has_earlier_format(slot))


def where_set(host: Host, name: str, clause: str = "") -> str | None:
    """A sentence on where the site sets `name`, or that `clause` of it. It never points into the fragment."""
    settings = host.loaded.settings if host.loaded else {}
    if name not in settings:
        return None
    read = references(clause)
    listed = settings[START_PLACES].raw.split("; ") if name == "START" and START_PLACES in settings else []
    entries = (re.fullmatch(r"(.*, line \d+):([\w ]*)", entry) for entry in listed)
    places = [it[1] for it in entries if it and (read <= set(it[2].split()) if read else not it[2])]
    if places:
        return f"When init ran, that clause of {name} was in {' or '.join(places)}"
    if not is_inits(settings[name]):
        return _set_in(name, settings[name])
    earlier = settings.get(f"MASTER.{name}")  # which may be from before the site's last change
    if earlier and earlier.file and not is_inits(earlier) and read <= references(earlier.value or ""):
        return _set_in(name, earlier)
    return f"That {name} is the site's own, from a file that HTCondor reads before init's"


def _set_in(name: str, setting: Setting) -> str:
    template = f", by use {setting.template}" if setting.template else ""
    return f"{name} is set in {setting.place}{template}"
