"""Fetches of each slot ad only what the diagnosis can come to read. Whole ads are five times the size."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.queries import QueryResult, advertised
from condor_dedicated.snapshot.attributes import (
    EVERYTHING,
    PARTITIONABLE_ATTRIBUTES,
    RESOURCE_ATTRIBUTES,
    Needs,
    referred_to,
)
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.secrets import is_secret

SAMPLE = 100  # whole ads, fetched first to learn what this pool's expressions refer to
_ROUNDS = 3
_MOST_NAMES = 600  # past this, as where each GPU has an attribute of its own, whole ads are quicker
_NAME = re.compile(r"\w+", re.ASCII)


def needed(slots: Sequence[Ad], jobs: Sequence[Ad], needs: Needs) -> set[str]:
    """The slot attributes, in lower case, that the diagnosis reads or that any expression leads to."""
    listed = {"Cpus Memory Disk GPUs", *(slot.string("MachineResources") or "" for slot in slots)}
    resources = {word for names in listed for word in names.split()}
    divided = any(slot.boolean("PartitionableSlot") for slot in slots)
    patterns = (*RESOURCE_ATTRIBUTES, *(PARTITIONABLE_ATTRIBUTES if divided else ()))
    fresh = set(needs.slots.lower().split())
    fresh |= {pattern.format(resource).lower() for resource in resources for pattern in patterns}
    fresh |= referred_to(chain.from_iterable(job.values() for job in jobs))
    names: set[str] = set()
    while fresh:
        names |= fresh
        if len(fresh) > _MOST_NAMES:
            sources = (slot.sources(fresh.intersection(slot)) for slot in slots)
        else:
            sources = (slot.sources(fresh) for slot in slots)
        fresh = referred_to(chain.from_iterable(sources)) - names
    return names


def cut(ads: Iterable[Ad], names: set[str]) -> list[Ad]:
    if EVERYTHING in names:
        return [Ad.adopt({name: it for name, it in ad.items() if not is_secret(name, it)}) for ad in ads]
    return [Ad.adopt({name: ad[name] for name in ad if name in names}) for ad in ads]


def _place(slot: Ad) -> str:
    machine, name = slot.sources(("machine", "name"))
    return f"{machine} {name}"


def sample_of_slots(deadline: Deadline) -> QueryResult:
    return advertised(deadline.tools(), "slots", limit=SAMPLE)


class SlotQuery:
    """The collector's slots, asked for again when they turn out to lack something. Raises ToolError."""

    def __init__(self, deadline: Deadline, needs: Needs, sample: QueryResult | None = None) -> None:
        self._deadline, self._needs = deadline, needs
        self._answer = sample_of_slots(deadline) if sample is None else sample
        self._complete = len(self._answer.ads) < SAMPLE
        self._projection: set[str] | None = None  # None while the ads are whole

    def enough_for(self, jobs: Sequence[Ad]) -> QueryResult:
        names = self._needed(jobs)
        rounds = 0
        while not self._complete or (self._projection is not None and not names <= self._projection):
            rounds += 1
            whole = rounds > _ROUNDS or len(names) > _MOST_NAMES or not all(map(_NAME.fullmatch, names))
            self._projection = None if whole else names
            self._answer = self._all_slots()
            self._complete = True
            names = names | self._needed(jobs)
            self._answer.ads.sort(key=_place)  # several times quicker than condor_status does it
        ads = self._answer.ads if self._projection else cut(self._answer.ads, names)
        return self._answer._replace(ads=ads)

    def _all_slots(self) -> QueryResult:
        """In two halves, by host. A collector answers them side by side, each in a process of its own."""
        hosts = sorted(host for ad in self._answer.ads if (host := ad.string("Machine")))
        lower = f"(Machine < {quote(hosts[len(hosts) // 2] if hosts else '')}) =?= true"
        ask = partial(advertised, self._deadline.tools(), "unsorted slots", self._projection or (), None)
        with ThreadPoolExecutor(2) as threads:
            one, other = threads.map(ask, (lower, f"!({lower})"))
        return QueryResult(
            one.ads + other.ads, one.unreadable + other.unreadable, one.formulas + other.formulas
        )

    def _needed(self, jobs: Sequence[Ad]) -> set[str]:
        kinds = {slot.sources(("machineresources", "partitionableslot")): slot for slot in self._answer.ads}
        return needed([*kinds.values(), *self._answer.formulas], jobs, self._needs)
