"""Hosts whose slots the pool lacks, or cannot use, and why."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, Unavailable, drain_reason
from condor_dedicated.diagnosis.model.timers import SLACK
from condor_dedicated.snapshot.model import Failure, Origin
from condor_dedicated.util.text import duration, shortened

_NO_DISK = 1024  # KB: the least that a startd gives a job
_STILL_TRYING = 900  # seconds: a daemon that is refused tries again with each update
_LEFT = re.compile(r'Remov.*"< slot1@([^\s,>]+)')
_REFUSED = re.compile(r"(?:authentication of|from host) <(?P<address>.+?):0\?alias=(?P<name>[^>]+)>")


class Why(enum.Enum):
    """What is the matter with a host. The value completes its name."""

    GONE = "has left the pool"
    SILENT = "does not answer"
    STARTD_DOWN = "runs no startd"
    REFUSED = "is refused by the collector"
    BROKEN = "is broken"


class Outage(NamedTuple):
    """One host that is out of use. `last_ad` is that of its first slot, where the collector has kept it."""

    host: str
    why: Why
    evidence: str
    dedicated: bool  # whether it is known to be
    last_ad: Ad | None = None


def outages(pool: Pool) -> list[Outage]:
    """One for each host: the most telling reason, with the ad that any other source has."""
    found: dict[str, Outage] = {}
    for it in (*_broken(pool), *_silent(pool), *_refused(pool), *_down(pool), *_absent(pool), *_left(pool)):
        first = found.setdefault(it.host.lower(), it)
        if it.last_ad and not first.last_ad:
            found[it.host.lower()] = first._replace(dedicated=True, last_ad=it.last_ad)
    return sorted(found.values(), key=lambda outage: outage.host)


def _broken(pool: Pool) -> Iterator[Outage]:
    # A startd learns what its starter can do by running it. An old snapshot lacks that everywhere.
    with_starter = "slots" not in pool.snapshot.partial and any(it.kind.has_starter for it in pool.slots)
    for slot in pool.slots:
        if slot.scheduler and (fault := _fault(slot, with_starter)):
            yield Outage(slot.host, Why.BROKEN, f"{slot.name} {fault}", True)


def _fault(slot: Slot, with_starter: bool) -> str | None:
    if slot.unavailable is Unavailable.BROKEN:
        reason = " ".join((slot.ad.string("Requirements") or "").split())
        full = " Its scratch disk has no space." if re.search(r"Available:.* Disk: 0\b", reason) else ""
        return f'says "{shortened(reason)}".{full}'
    if slot.total.get("disk", _NO_DISK) < _NO_DISK:
        return "has no space on its scratch disk, EXECUTE."
    if with_starter and not slot.kind.has_starter:
        return "cannot transfer files, as its startd could not run condor_starter."
    return None


def _silent(pool: Pool) -> Iterator[Outage]:
    """One sign could be a busy host, or the asker's own firewall. Two are an outage."""
    for it in pool.snapshot.silent:
        unheard = pool.snapshot.taken - (it.heard or pool.snapshot.taken)
        dedicated = any(slot.scheduler for slot in pool.host(it.host).slots)
        if it.origin is Origin.STARTD and dedicated:
            if unheard > pool.update_interval + SLACK:
                evidence = (
                    f"Its startd does not answer, and last reached the collector {duration(unheard)} ago."
                )
                yield Outage(it.host, Why.SILENT, evidence, True)
            elif pool.silent_startds.get(it.host.lower()) is Failure.NO_CONNECTION:
                yield Outage(it.host, Why.SILENT, "Nothing listens at the address in its startd's ad.", True)


def _down(pool: Pool) -> Iterator[Outage]:
    for host in pool.hosts.values():
        if not host.slots and host.runs("STARTD") is False:
            dedicated = bool(host.value("DedicatedScheduler"))
            if dedicated or not host.written:
                yield Outage(host.name, Why.STARTD_DOWN, "Its master runs, and reports no startd.", dedicated)


def _refused(pool: Pool) -> Iterator[Outage]:
    """A user's tool on a host of the pool leaves the same line as a daemon that cannot authenticate."""
    for line in pool.snapshot.collector_log:
        found = _REFUSED.search(line.message)
        if found and (line.time or pool.snapshot.taken) > pool.snapshot.taken - _STILL_TRYING:
            host, of_startd = pool.host(found["name"]), "ADVERTISE_STARTD" in line.message
            known = any(
                f"<{found['address']}:" in (it.string("MyAddress") or "")
                for it in pool.snapshot.masters or ()
            )
            if not host.slots and (of_startd or not known):
                said = line.message.replace(f"<{found['address']}:0?alias={found['name']}>", found["address"])
                yield Outage(host.name, Why.REFUSED, f"CollectorLog: {shortened(said, 160)}", of_startd)


def _absent(pool: Pool) -> Iterator[Outage]:
    for ad in pool.snapshot.absent or ():
        host = ad.string("Machine") or host_of(ad.string("Name") or "")
        if not pool.host(host).slots:
            ago = duration(max(pool.snapshot.taken - (ad.integer("LastHeardFrom") or 0), 0))
            drained = f" It is drained: {reason}" if (reason := drain_reason(ad)) else ""
            yield Outage(host, Why.GONE, f"The collector has had no slot of it for {ago}.{drained}", True, ad)


def _left(pool: Pool) -> Iterator[Outage]:
    for job in pool.jobs:
        for name in filter(None, (job.ad.string("AllRemoteHosts") or "").split(",")):
            if pool.has_all_slots and host_of(name).lower() not in pool.by_startd:
                yield Outage(host_of(name), Why.GONE, f"{job.title.capitalize()} has run there.", True)
    for line in pool.snapshot.collector_log:
        if (found := _LEFT.search(line.message)) and host_of(found[1]).lower() not in pool.by_startd:
            evidence = f"CollectorLog, {line.stamp}: its slots were removed."
            yield Outage(host_of(found[1]), Why.GONE, evidence, False)
