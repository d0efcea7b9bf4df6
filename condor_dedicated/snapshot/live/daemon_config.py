"""Asks this host's files, and running daemons, for their configuration."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, alike
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.config.config_val import ConfigBroken, in_daemon, on_disk
from condor_dedicated.condor.config.fragment import START_PLACES
from condor_dedicated.condor.config.locations import EXCLUSION
from condor_dedicated.condor.names import own_schedd, scheduler_of
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.live.config_files import config_files
from condor_dedicated.snapshot.model import HostConfig, Origin

MOST_HOSTS = 16  # startds that are asked, and as many masters
_LARGE, _MOST_ALIKE = 1000, 3  # of so many hosts, only a few are asked whose ads show nothing new
_MOST_LIMITS = 100
_POLICY = ("dedicatedscheduler", "start", "rank", "dedicatedpolicy", "opsys")
CHOICE_ATTRIBUTES = ("machine", "myaddress", "offline", "lastheardfrom", *_POLICY)  # to choose hosts by
_LISTS = {  # of settings that name others
    "JOB_TRANSFORM_NAMES": ["JOB_TRANSFORM_{}"],
    "SUBMIT_REQUIREMENT_NAMES": [f"SUBMIT_REQUIREMENT_{{}}{end}" for end in ("", "_REASON", "_IS_WARNING")],
    **{f"SYSTEM_PERIODIC_{it}_NAMES": [f"SYSTEM_PERIODIC_{it}_{{}}"] for it in ("HOLD", "REMOVE", "VACATE")},
}
_OF_STARTD = ("STARTD.DedicatedScheduler", "STARTD.START", "STARTD.RANK")


@dataclass(frozen=True)
class ThisHost:
    """The host that a snapshot is taken on."""

    config: HostConfig
    schedd: str | None = None  # the name that its own schedd should have, if it is to run one
    remote_schedd: str | None = None  # SCHEDD_HOST, where condor_q turns by default
    schedd_log: str | None = None
    shadow_log: str | None = None


class Daemon(NamedTuple):
    """A daemon to ask, and the settings to ask it for."""

    host: str
    origin: Origin
    address: str
    names: tuple[str, ...]
    master: str | None = None  # the address of a startd's master, where init has run
    heard: int | None = None  # when the collector last had its ad


def this_host(tools: Tools, needs: Needs) -> ThisHost:
    try:
        with ThreadPoolExecutor(1) as thread:
            names = [*needs.schedd.split(), "SCHEDD_LOG", "SCHEDD_HOST", "SHADOW_LOG"]
            of_schedd = thread.submit(on_disk, tools, names, "SCHEDD")
            settings = on_disk(tools, [*needs.host_settings, "FULL_HOSTNAME", EXCLUSION]) | of_schedd.result()
    except ConfigBroken as error:
        broken = HostConfig(socket.gethostname(), Origin.DISK, error=str(error).partition(": ")[2])
        return ThisHost(replace(broken, files=config_files(broken)))
    everything = HostConfig("", Origin.DISK, settings)
    host = everything.value("FULL_HOSTNAME") or socket.gethostname()
    wanted = {name.upper() for name in (*needs.host_settings, *needs.schedd.split())}
    kept = {name: setting for name, setting in settings.items() if name in wanted}
    runs_schedd = "SCHEDD" in split_list(everything.value("DAEMON_LIST"))
    return ThisHost(
        HostConfig(host, Origin.DISK, kept, config_files(everything)),
        schedd=own_schedd(everything.value("SCHEDD_NAME"), host) if runs_schedd else None,
        remote_schedd=everything.value("SCHEDD_HOST"),
        schedd_log=everything.value("SCHEDD_LOG"),
        shadow_log=everything.value("SHADOW_LOG"),
    )


def view(tools: Tools, daemon: Daemon) -> HostConfig:
    settings = in_daemon(tools, daemon.address, daemon.origin.value, daemon.names)
    listed = [
        pattern.format(name)
        for names, patterns in _LISTS.items()
        if names in settings and settings[names].file
        for name in split_list(settings[names].value)[:_MOST_LIMITS]
        for pattern in patterns
    ]
    if listed:
        settings |= in_daemon(tools, daemon.address, daemon.origin.value, listed)
    del settings["SUBSYSTEM"]
    for name in map(str.upper, _OF_STARTD):
        if (own := settings.pop(name, None)) and own.file:
            settings[name.partition(".")[2]] = own
    if daemon.master and "START" in settings and not _has_no_rules(settings):
        with suppress(ToolError):
            settings |= _places_of_the_site(tools, daemon.address, daemon.master)
    return HostConfig(daemon.host, daemon.origin, settings)


def _has_no_rules(settings: Mapping[str, Setting]) -> bool:
    preempt = settings.get("PREEMPT")
    return settings["START"].raw.lower().endswith("(true)") and not (preempt and preempt.file)


def _places_of_the_site(tools: Tools, startd: str, master: str) -> dict[str, Setting]:
    """To a startd, START and PREEMPT are set in the fragment. Its master has read past those lines."""
    names = ("START", "PREEMPT")
    of_master = in_daemon(tools, master, "master", names)
    found = {f"MASTER.{name}": of_master[name] for name in names if name in of_master}
    listed = in_daemon(tools, startd, "startd", [START_PLACES]).get(START_PLACES)
    return found | ({START_PLACES: listed} if listed else {})


def daemons_of(ads: Sequence[Ad], origin: Origin, names: Sequence[str]) -> list[Daemon]:
    return [
        Daemon(host, origin, address, tuple(names), heard=ad.integer("LastHeardFrom"))
        for ad in ads
        if (host := ad.string("Machine")) and (address := ad.string("MyAddress") or "").startswith("<")
    ]


def startds(
    slots: Sequence[Ad], schedds: Sequence[str], needs: Needs, masters: Sequence[Ad] = ()
) -> tuple[list[Daemon], int]:
    """The startds to ask, and how many there are.

    A large pool is sampled: one host for each policy, and more of those that look faulty,
    since one ad can have several causes.
    """
    online = [slot for slot in slots if not ("offline" in slot and slot.boolean("Offline"))]
    names = alike(online, ["machine"])
    hosts = [online[names[name][0]] for name in sorted(names, key=lambda name: name[0] or "")]
    policies = [[hosts[index] for index in group] for group in alike(hosts, _POLICY).values()]
    right = {scheduler_of(schedd).lower() for schedd in schedds}
    faulty: list[list[Ad]] = []
    sound: list[list[Ad]] = []
    for group in policies:
        (sound if (group[0].string("DedicatedScheduler") or "").lower() in right else faulty).append(group)
    faulty.sort(key=lambda group: "DedicatedScheduler" not in group[0])
    half = MOST_HOSTS // 2  # a pool with many faulty policies must not crowd out its dedicated hosts
    chosen = [group[0] for group in (*faulty[:half], *sound[:half], *faulty[half:], *sound[half:])]
    rest = [group[1:] for group in (faulty if len(hosts) > MOST_HOSTS else faulty + sound)]
    others = [slot for slot in chain.from_iterable(zip_longest(*map(_spread, rest))) if slot]
    chosen += others[: MOST_HOSTS if len(hosts) <= _LARGE else _MOST_ALIKE]
    addresses = {master.string("Machine"): master.string("MyAddress") for master in masters}
    return [one for slot in chosen[:MOST_HOSTS] for one in _startd(slot, needs, addresses)], len(hosts)


def _spread(slots: list[Ad]) -> list[Ad]:
    """From all over the list, since neighbours in name tend to be configured alike."""
    turns = min(len(slots), MOST_HOSTS)
    return [slots[turn * len(slots) // turns] for turn in range(turns)]


def _startd(slot: Ad, needs: Needs, masters: Mapping[str | None, str | None]) -> list[Daemon]:
    windows = (slot.string("OpSys") or "WINDOWS").upper().startswith("WIN")
    daemons = daemons_of([slot], Origin.STARTD, needs.host_settings if windows else needs.startd.split())
    if "DedicatedPolicy" not in slot:
        return daemons
    return [one._replace(master=masters.get(one.host)) for one in daemons]


def idle_masters(masters: Sequence[Ad], slots: Sequence[Ad], needs: Needs) -> tuple[list[Daemon], int]:
    """The masters to ask, of hosts that have no slot, and how many there are."""
    busy = {(slot.string("Machine") or "").lower() for slot in slots}
    idle = [master for master in masters if (master.string("Machine") or "").lower() not in busy]
    idle.sort(key=lambda master: "STARTD_StartTime" not in master)
    return daemons_of(idle[:MOST_HOSTS], Origin.MASTER, (*needs.host_settings, *_OF_STARTD)), len(idle)


def negotiator_daemons(negotiators: Sequence[Ad], jobs: Sequence[Ad], needs: Needs) -> list[Daemon]:
    """They are also asked for the concurrency limits that jobs name."""
    texts = (job.string("ConcurrencyLimits") or "" for job in jobs)
    limits = {limit.upper() for text in texts for limit in re.findall(r"(?:^|[\s,])([A-Za-z_][\w.]*)", text)}
    names = [*needs.negotiator.split(), *(["CONCURRENCY_LIMIT_DEFAULT"] if limits else [])]
    for limit in sorted(limits)[:_MOST_LIMITS]:
        names.append(f"{limit}_LIMIT")
        if "." in limit:
            names.append(f"CONCURRENCY_LIMIT_DEFAULT_{limit.partition('.')[0]}")
    return daemons_of(negotiators[:MOST_HOSTS], Origin.NEGOTIATOR, names) if names else []
