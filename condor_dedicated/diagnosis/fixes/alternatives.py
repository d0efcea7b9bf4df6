"""What would run instead: fewer nodes, smaller ones, or more dedicated hosts."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from condor_dedicated.classads.syntax import references
from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.matchmaking import Match
from condor_dedicated.diagnosis.matching.packing import ResourceRequest, Sizes
from condor_dedicated.diagnosis.model.capacity import emptied
from condor_dedicated.diagnosis.model.slots import Slot

_UNITS = {"cpus": "cores", "memory": "MB of memory", "disk": "KB of disk", "gpus": "GPUs"}
# Sizes that a startd with default settings does not round up.
_STEPS = {"memory": 128, "disk": 1024}


def amount(resource: str, size: float) -> str:
    return f"{size:.0f} {'core' if (resource, size) == ('cpus', 1) else _UNITS.get(resource, resource)}"


class Smaller(NamedTuple):
    """A request with which a job would fit."""

    resource: str
    size: int
    room: int  # the nodes that then fit

    @property
    def attribute(self) -> str:
        return "RequestGPUs" if self.resource == "gpus" else f"Request{self.resource.capitalize()}"


def smaller_node(fit: Fit, shape: AutoCluster) -> Smaller | None:
    """The largest single request with which all nodes fit. Only for a job of one shape."""
    if len(fit.needs) > 1 or fit.capacity.consuming:
        return None
    sizes: Counter[tuple[ResourceRequest, Sizes, bool, str | None]] = Counter()
    nodes, grouped = fit.job.cores, fit.job.needs_group
    for (slot, *_), number in shape.examples(fit.capacity.empty):
        if matches_ever(match := shape.matches[slot.index], slot):
            has = shape.usable(slot, slot.total)
            capped = tuple(
                (name, min(has.get(name, 0), size * nodes)) for name, size in match.request.rounded
            )
            sizes[match.request, capped, slot.partitionable, slot.group if grouped else ""] += number

    def room_for(resource: str, size: int) -> int:
        room: Counter[str | None] = Counter()
        for (request, has, divisible, group), slots in sizes.items():
            asked, rounded = ({**dict(old), resource: size} for old in (request.asked, request.rounded))
            smaller = ResourceRequest(tuple(asked.items()), tuple(rounded.items()))
            room[group] += slots * smaller.room(dict(has), divisible)
        return max((nodes for group, nodes in room.items() if group is not None), default=0)

    for resource, asked in next(iter(sizes))[0].asked if sizes else ():
        if "target." in shape.requirements.ad.get(f"Request{resource}", "").lower():
            continue  # a request that follows the slot is there to place the nodes
        step = _STEPS.get(resource, 1)
        low, high = 0, int(asked // step)
        while low < high:
            middle = (low + high + 1) // 2
            fits = room_for(resource, middle * step) >= fit.job.nodes
            low, high = (middle, high) if fits else (low, middle - 1)
        if 0 < low * step < asked:
            return Smaller(resource, low * step, room_for(resource, low * step))
    return None


def hosts_to_add(fit: Fit, among: tuple[str, ...] = ()) -> list[str]:
    """Few hosts with which the job would fit, `among` these or else those that name no scheduler."""
    named = [slot for host in among for slot in fit.pool.host(host).slots]
    candidates = named if among else fit.pool.by_scheduler.get(None, [])

    def if_dedicated(match: Match, slot: Slot) -> bool:
        # init keeps the site's START, but mends a clause that goes by the scheduler's name.
        mended = not slot.serves(fit.capacity.scheduler)
        return not match.job_refuses and all(
            mended and "scheduler" in references(it) for it in match.slot_refuses
        )

    by_host: dict[str, list[Slot]] = {}
    room: Counter[str] = Counter()
    for offer in emptied(candidates).items:
        if nodes := sum(shape.room_in(offer, if_dedicated) for shape in fit.needs):
            by_host.setdefault(offer.slot.host, []).append(offer.slot)
            room[offer.slot.host] += nodes
    hosts = sorted(room, key=lambda host: (-room[host], host))

    def enough(number: int) -> bool:
        added = [slot for host in hosts[:number] for slot in by_host[host]]
        return fit.fits(emptied([*fit.capacity.slots, *added]), if_dedicated)

    if len(fit.needs) == 1 and not fit.job.needs_group:
        missing = fit.job.nodes - fit.room(next(iter(fit.needs)), fit.capacity.empty, matches_ever)
        totals = accumulate(room[host] for host in hosts)
        return next((hosts[:number] for number, total in enumerate(totals, 1) if total >= missing), [])
    if not hosts or not enough(len(hosts)):
        return []
    low, high = 1, len(hosts)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle + 1, high)
    return hosts[:low]
