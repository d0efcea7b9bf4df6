"""Slots as places for nodes: a partitionable slot and its dynamic slots are one."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from condor_dedicated.classads.ad import Ad, unquote
from condor_dedicated.classads.syntax import conjuncts, references
from condor_dedicated.condor.config.fragment import ADMITS, DRAIN, SAVED_DRAIN
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis.matching.packing import Amounts

BASIC_RESOURCES = ("cpus", "memory", "disk")
_SLOT_NUMBER = re.compile(r"[0-9]+")
_KEEPS_FREE = re.compile(r"MY\.(\w+) - ")
_OF_KIND = (
    *(
        "partitionableslot",
        "dynamicslot",
        "dedicatedscheduler",
        "parallelschedulinggroup",
        "machineresources",
    ),
    *("state", "draining", "offline", "requirements", "consumptioncpus"),
    *("opsys", "dedicatedpolicy", "start", "rank", "withinresourcelimits"),
    *(DRAIN.lower(), SAVED_DRAIN.lower(), "hasfiletransfer", "dedicatedreservedfor"),
)


class Unavailable(enum.Enum):
    """The reason why a slot takes no job, or not every job, for the time being."""

    DRAINED, OFFLINE, OWNER, SHUTTING_DOWN, BROKEN = range(5)
    MAINTENANCE = 5  # by our `drain`, where DRAINED is by condor_drain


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
    total: Amounts
    free: Amounts
    unavailable: Unavailable | None
    own_clauses: tuple[str, ...]  # what its Requirements ask beyond START and room, such as Healthy
    consumption: tuple[str, ...]  # the resources of which a consumption policy says how much a node takes
    kind: SlotKind

    @cached_property
    def empty(self) -> Ad:
        return self.ad if self.total == self.free else _emptied(self.ad, self.total, self.parts)

    @property
    def cores(self) -> int:
        return max(int(self.total.get("cpus", 0)), 0)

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
        return (self.ad,) if self.kind.claimed else ()


@cache
def _beyond_start(requirements: str) -> tuple[str, ...]:
    usual = {"start", "withinresourcelimits"}
    return tuple(
        c for c in conjuncts(requirements) if references(c) and c.lower().removeprefix("my.") not in usual
    )


def hosts_of(slots: Iterable[Slot]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys([slot.host for slot in slots])))


def amounts(ad: Ad) -> dict[str, float]:
    names = _resources(ad.string("MachineResources"))
    return _amounts(names, ad.numbers(names))


def _amounts(names: Iterable[str], numbers: Iterable[float | None]) -> dict[str, float]:
    return {name: number for name, number in zip(names, numbers) if number is not None}


@cache
def _resources(listed: str | None) -> tuple[str, ...]:
    names = (*BASIC_RESOURCES, *(listed or "gpus").lower().replace(",", " ").split())
    return tuple(name for name in dict.fromkeys(names) if name != "swap")


class SlotKind:
    """What slots have in common that agree on _OF_KIND. A pool has many slots, and few kinds."""

    def __init__(self, ad: Ad) -> None:
        self.partitionable, self.dynamic = bool(ad.boolean("PartitionableSlot")), ad.boolean("DynamicSlot")
        self.scheduler, self.group = ad.string("DedicatedScheduler"), ad.string("ParallelSchedulingGroup")
        self.opsys, self.policy = ad.string("OpSys"), ad.string("DedicatedPolicy")
        self.windows = (self.opsys or "").upper().startswith("WIN")
        self.start, self.rank = ad.get("Start", "true"), ad.get("Rank", "0")
        self.drained, self.has_starter = drain_reason(ad), "HasFileTransfer" in ad
        self.claimed = ad.string("State") in ("Claimed", "Matched", "Preempting")
        self.reserved_for = ad.integer("DedicatedReservedFor")
        self.unavailable = _unavailability(ad)
        self.own_clauses = _beyond_start(ad.get("Requirements", "true"))
        self.checks_size = self.partitionable or "WithinResourceLimits" in ad
        self.hides_start = not ("Start" in ad or self.unavailable or ad.boolean("Requirements") is False)
        self.consumes = self.partitionable and "ConsumptionCpus" in ad
        self._resources = _resources(ad.string("MachineResources"))
        self._totals = tuple(f"totalslot{name}" for name in self._resources)
        self._but_disk = tuple(name for name in (*self._resources, *self._totals) if name != "disk")
        self._sizes: dict[object, tuple[dict[str, float], dict[str, float]]] = {}

    def amounts(self, ad: Ad) -> tuple[Amounts, Amounts]:
        """What a slot has free, and the totals that it states. Only free disk is read anew for each slot."""
        key = ad.sources(self._but_disk)
        disk = ad.number("disk")
        if key not in self._sizes or disk is None:
            free, stated = (
                _amounts(self._resources, ad.numbers(it)) for it in (self._resources, self._totals)
            )
            if disk is None:
                return free, stated
            self._sizes[key] = free, stated
        free, stated = self._sizes[key]
        return {**free, "disk": disk}, stated


def build_slots(ads: Sequence[Ad], computed_schedulers: Mapping[str, str]) -> list[Slot]:
    """`computed_schedulers` gives, by slot name, a DedicatedScheduler that is not a plain string."""
    kinds: dict[object, SlotKind] = {}
    named = {}
    for number, ad in enumerate(ads):
        kind = kinds.get(key := ad.sources(_OF_KIND)) or kinds.setdefault(key, SlotKind(ad))
        free, stated = kind.amounts(ad)
        named[ad.string("Name") or str(number)] = ad, kind, ad.string("Machine"), free, stated

    parts: dict[tuple[str, str], list[Ad]] = {}
    if any(kind.dynamic for kind in kinds.values()):
        parts = {_family(name): [] for name, (_, kind, *_) in named.items() if kind.partitionable}
        for name, (ad, kind, *_) in list(named.items()):
            if kind.dynamic and (family := _family(name)) in parts:
                parts[family].append(ad)
                del named[name]

    slots = []
    for index, (name, (ad, kind, host, free, stated)) in enumerate(named.items()):
        own = tuple(parts[_family(name)]) if kind.partitionable and parts else ()
        total = _total(stated, free, own) if kind.partitionable else free
        if kind.partitionable and ADMITS in ad:
            ad = _admitting_as_now(ad, free)
        slots.append(
            Slot(  # by position, which is twice as quick
                index,
                ad,
                name,
                host or host_of(name),
                kind.scheduler or computed_schedulers.get(name),
                kind.group,
                kind.partitionable,
                own,
                total,
                free,
                kind.unavailable,
                kind.own_clauses,
                tuple(n for n in total if f"consumption{n}" in ad) if kind.consumes else (),
                kind,
            )
        )
    return slots


def _admitting_as_now(slot: Ad, free: Amounts) -> Ad:
    """A reservation goes by what is free at present, also where the slot is judged as if it were empty."""
    text = _KEEPS_FREE.sub(lambda found: f"{free.get(found[1].lower(), 0):.0f} - ", slot[ADMITS])
    return slot.updated({ADMITS: text.replace("MY.DynamicSlot", "false")})


def _family(name: str) -> tuple[str, str]:
    """What slot1@host and slot1_7@host have in common."""
    slot, _, startd = name.partition("@")
    number = _SLOT_NUMBER.search(slot)
    return (number[0] if number else slot, startd)


def _total(stated: Amounts, free: Amounts, parts: Sequence[Ad]) -> Amounts:
    # The slot's own totals are preferred: the collector may still list a dynamic slot that is gone.
    total = dict(free)
    for name, left in free.items():
        if name not in stated:
            total[name] += sum(part.number(name) or 0 for part in parts)
        elif stated[name] > left:
            total[name] = stated[name]
    return total


def _emptied(ad: Ad, total: Amounts, parts: Sequence[Ad]) -> Ad:
    changes = {name: str(int(amount)) for name, amount in total.items()}
    for listing in [f"available{n}" for n in total if n not in BASIC_RESOURCES and f"available{n}" in ad]:
        devices: dict[str, str] = {}
        for holder in (ad, *parts):
            devices.update((d, holder[d]) for d in sorted(references(holder.get(listing, ""))) if d in holder)
        changes.update(devices)
        changes[listing] = "{" + ", ".join(devices) + "}"
    return ad.updated(changes)


def _unavailability(ad: Ad) -> Unavailable | None:
    sources = ad.sources(("state", "draining", "offline", "requirements"))
    state, draining, offline, requirements = ((source or "").lower() for source in sources)
    if state == '"drained"' or draining == "true":
        return Unavailable.DRAINED
    if drain_reason(ad):
        return Unavailable.MAINTENANCE
    if offline == "true":
        return Unavailable.OFFLINE
    if unquote(requirements) is not None:  # the reason
        return Unavailable.BROKEN
    if requirements == "false" and state in ('"unclaimed"', '"owner"'):
        return Unavailable.SHUTTING_DOWN
    return Unavailable.OWNER if state == '"owner"' else None


def drain_reason(slot: Ad) -> str | None:
    """From a startd's start until the next `drain`, the attribute refers to its saved copy."""
    return slot.string(SAVED_DRAIN if slot.get(DRAIN) == SAVED_DRAIN else DRAIN)


def heeds_reservations(slot: Ad) -> bool:
    return "dedicatedadmits" in references(slot.get("Start", ""))
