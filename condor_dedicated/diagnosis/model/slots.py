"""Slots as places for nodes: a partitionable slot and its dynamic slots are one."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from condor_dedicated.classads.ad import Ad, unquote
from condor_dedicated.classads.syntax import conjuncts, references
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis.matching.packing import Amounts

BASIC_RESOURCES = ("cpus", "memory", "disk")
_SLOT_NUMBER = re.compile(r"[0-9]+")


class Unavailable(enum.Enum):
    """The reason why a slot takes no job, or not every job, for the time being."""

    DRAINED, OFFLINE, OWNER, SHUTTING_DOWN, BROKEN = range(5)


@dataclass(eq=False)  # not frozen only because that triples the time to make 50,000
class Slot:
    """A static or partitionable slot. `empty` and `total` are what it is without its dynamic `parts`."""

    index: int
    ad: Ad
    name: str
    host: str
    scheduler: str | None
    group: str | None
    partitionable: bool
    parts: tuple[Ad, ...]
    empty: Ad
    total: Amounts
    free: Amounts
    unavailable: Unavailable | None
    own_clauses: tuple[str, ...]  # what its Requirements ask beyond START and room, such as Healthy
    consumption: tuple[str, ...]  # the resources of which a consumption policy says how much a node takes

    def serves(self, scheduler: str) -> bool:
        return self.scheduler is not None and self.scheduler.lower() == scheduler.lower()

    @property
    def withdrawn(self) -> bool:
        """Whether it is closed to every job. In the Owner state, a slot still takes one that passes START."""
        return self.unavailable not in (None, Unavailable.OWNER)

    @property
    def claims(self) -> tuple[Ad, ...]:
        """The ads of whatever is claimed here."""
        if self.partitionable:
            return self.parts
        return (self.ad,) if self.ad.string("State") in ("Claimed", "Matched", "Preempting") else ()


@cache
def _beyond_start(requirements: str) -> tuple[str, ...]:
    usual = {"start", "withinresourcelimits"}
    return tuple(
        c for c in conjuncts(requirements) if references(c) and c.lower().removeprefix("my.") not in usual
    )


def hosts_of(slots: Iterable[Slot]) -> tuple[str, ...]:
    return tuple(sorted({slot.host for slot in slots}))


def amounts(ad: Ad, prefix: str = "") -> dict[str, float]:
    names = _resources(ad.string("MachineResources"), prefix)
    return {name: n for name, n in zip(names, ad.numbers(names.values())) if n is not None}


@cache
def _resources(listed: str | None, prefix: str) -> dict[str, str]:
    """Each resource, and the attribute that has its amount."""
    names = (*BASIC_RESOURCES, *(listed or "gpus").lower().replace(",", " ").split())
    return {name: prefix + name for name in names if name != "swap"}


def build_slots(ads: Iterable[Ad], computed_schedulers: Mapping[str, str]) -> list[Slot]:
    """`computed_schedulers` gives, by slot name, a DedicatedScheduler that is not a plain string."""
    named = {ad.string("Name") or str(number): ad for number, ad in enumerate(ads)}
    parents = {name: _family(name) for name, ad in named.items() if ad.boolean("PartitionableSlot")}
    parts: dict[tuple[str, str], list[Ad]] = {family: [] for family in parents.values()}
    wholes = []
    for name, ad in named.items():
        if parts and ad.boolean("DynamicSlot") and (family := _family(name)) in parts:
            parts[family].append(ad)
        else:
            wholes.append((name, ad))

    slots = []
    for index, (name, ad) in enumerate(wholes):
        partitionable = name in parents
        own = tuple(parts[parents[name]]) if partitionable else ()
        free = amounts(ad)
        total = _total(ad, free, own) if partitionable else free
        slots.append(
            Slot(
                index=index,
                ad=ad,
                name=name,
                host=ad.string("Machine") or host_of(name),
                scheduler=ad.string("DedicatedScheduler") or computed_schedulers.get(name),
                group=ad.string("ParallelSchedulingGroup"),
                partitionable=partitionable,
                parts=own,
                empty=ad if total == free else _emptied(ad, total, own),
                total=total,
                free=free,
                unavailable=_unavailability(ad),
                own_clauses=_beyond_start(ad.get("requirements", "true")),
                consumption=tuple(n for n in total if f"consumption{n}" in ad)
                if partitionable and "consumptioncpus" in ad
                else (),
            )
        )
    return slots


def _family(name: str) -> tuple[str, str]:
    """What slot1@host and slot1_7@host have in common."""
    slot, _, startd = name.partition("@")
    number = _SLOT_NUMBER.search(slot)
    return (number[0] if number else slot, startd)


def _total(ad: Ad, free: Amounts, parts: Sequence[Ad]) -> Amounts:
    # The slot's own totals are preferred: the collector may still list a dynamic slot that is gone.
    stated = amounts(ad, "totalslot")
    return {
        name: max(left, stated[name]) if name in stated else left + sum(p.number(name) or 0 for p in parts)
        for name, left in free.items()
    }


def _emptied(ad: Ad, total: Amounts, parts: Sequence[Ad]) -> Ad:
    changes = {name: str(int(amount)) for name, amount in total.items()}
    for listing in (f"available{n}" for n in total if n not in BASIC_RESOURCES and f"available{n}" in ad):
        devices: dict[str, str] = {}
        for holder in (ad, *parts):
            devices.update((d, holder[d]) for d in sorted(references(holder.get(listing, ""))) if d in holder)
        changes.update(devices)
        changes[listing] = "{" + ", ".join(devices) + "}"
    return ad.updated(changes)


def _unavailability(ad: Ad) -> Unavailable | None:
    return _unavailable(*ad.sources(("state", "draining", "offline", "requirements")))


@cache
def _unavailable(*sources: str | None) -> Unavailable | None:
    state, draining, offline, requirements = ((source or "").lower() for source in sources)
    if state == '"drained"' or draining == "true":
        return Unavailable.DRAINED
    if offline == "true":
        return Unavailable.OFFLINE
    if unquote(requirements) is not None:  # the reason
        return Unavailable.BROKEN
    if requirements == "false" and state in ('"unclaimed"', '"owner"'):
        return Unavailable.SHUTTING_DOWN
    return Unavailable.OWNER if state == '"owner"' else None


def heeds_reservations(slot: Ad) -> bool:
    return "dedicatedadmits" in references(slot.get("Start", ""))
