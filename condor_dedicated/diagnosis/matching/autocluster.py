"""Nodes that no slot can tell apart are one shape, and a shape is matched with the pool once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.syntax import partition, reach, references
from condor_dedicated.classads.tokens import is_plain
from condor_dedicated.diagnosis.matching.matchmaking import DEFAULT_ROUNDING, Kind, Node, Terms, negotiate
from condor_dedicated.diagnosis.matching.packing import Amounts, Demand
from condor_dedicated.diagnosis.model.capacity import Layout, Space
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.slots import Slot

# Says whether a node may go to a slot, size apart.
Rule = Callable[[Terms, Slot], bool]
Rounding = tuple[tuple[str, str], ...]


def ever(terms: Terms, slot: Slot) -> bool:
    return not terms.job_refuses and not terms.slot_refuses


def at_present(terms: Terms, slot: Slot) -> bool:
    # What a busy static slot says about load or state is the doing of the job on it.
    delayed = terms.delays and (slot.partitionable or not slot.claims)
    return ever(terms, slot) and not slot.withdrawn and not delayed


def despite_start(terms: Terms, slot: Slot) -> bool:
    return not terms.job_refuses


def despite_requirements(terms: Terms, slot: Slot) -> bool:
    return not terms.slot_refuses


def despite_both(terms: Terms, slot: Slot) -> bool:
    return True


class Shape:
    """`terms` has one entry for each slot of the pool."""

    def __init__(self, node: Node, terms: Sequence[Terms]) -> None:
        self.node, self.terms = node, terms
        self._limits = (node.ad.string("ConcurrencyLimits") or "").lower()
        self._sizes: dict[Layout, list[tuple[Terms, Slot, int]]] = {}
        self._rooms: dict[tuple[Layout, Rule], Counter[str | None]] = {}

    def demand(self, space: Space, rule: Rule) -> Demand | None:
        """What a node takes in `space`, or None where it may not go."""
        terms = self.terms[space.slot.index]
        if (
            space.claim is not None
            and (space.claim.string("ConcurrencyLimits") or "").lower() != self._limits
        ):
            return None  # a claim is reused only under the limits that it was made with
        return terms.demand if rule(terms, space.slot) else None

    def usable(self, slot: Slot, amounts: Amounts) -> Amounts:
        """`amounts` without the devices that may lack the properties required."""
        devices = self.terms[slot.index].devices
        if not devices:
            return amounts
        unfit = {name: max(slot.total.get(name, 0) - fitting, 0) for name, fitting in devices}
        return {name: max(amount - unfit.get(name, 0), 0) for name, amount in amounts.items()}

    def room_in(self, space: Space, rule: Rule) -> int:
        demand = self.demand(space, rule)
        return 0 if demand is None else demand.room(self.usable(space.slot, space.amounts), space.divisible)

    def _sizable(self, layout: Layout) -> list[tuple[Terms, Slot, int]]:
        """The spaces that are big enough, each with the nodes that it holds."""
        if layout not in self._sizes:
            rooms = ((space.slot, self.room_in(space, despite_both)) for space in layout.spaces)
            self._sizes[layout] = [(self.terms[slot.index], slot, nodes) for slot, nodes in rooms if nodes]
        return self._sizes[layout]

    def spaces_with_room(self, layout: Layout, rule: Rule) -> int:
        return sum(rule(terms, slot) for terms, slot, _ in self._sizable(layout))

    def room(self, layout: Layout, rule: Rule) -> Counter[str | None]:
        """Nodes that fit, by scheduling group."""
        if (layout, rule) not in self._rooms:
            room: Counter[str | None] = Counter()
            for terms, slot, nodes in self._sizable(layout):
                if rule(terms, slot):
                    room[slot.group] += nodes
            self._rooms[layout, rule] = room
        return self._rooms[layout, rule]


class Shapes:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._shapes: dict[object, Shape] = {}
        self._kinds: dict[frozenset[str], tuple[list[Kind], list[int]]] = {}

    def of(self, job: Job, proc: Ad) -> Shape:
        if "Requirements" not in proc:
            raise CannotTell("the job's ad has no Requirements: save it whole, with condor_q -long")
        # The scheduler sets both itself; the second pins a job to whichever group it tried last.
        ad = proc.updated({"Scheduler": quote(job.scheduler or ""), "Matched_PSG": "true"})
        node = Node.of(ad, self._resources)
        asked = "{" + ", ".join([*node.expressions, *self._asked_by_slots]) + "}"
        seen = sorted(reach(asked, ad) | {"requirements", "concurrencylimits"})
        key = (*seen, *ad.sources(seen))
        if key not in self._shapes:
            kinds, numbers = self._kinds_for(asked, ad)
            terms = negotiate(self._pool, node, kinds)
            self._shapes[key] = Shape(node, [terms[number] for number in numbers])
        return self._shapes[key]

    @cached_property
    def _resources(self) -> list[str]:
        return sorted({name for slot in self._pool.slots for name in slot.total})

    @cached_property
    def _ads(self) -> list[Ad]:
        for slot in self._pool.slots:
            closed = slot.absence or slot.ad.boolean("Requirements") is False
            if slot.scheduler and ("cpus" not in slot.total or not (closed or "start" in slot.ad)):
                raise CannotTell(f"the ad of {slot.name} lacks Start or Cpus; condor_status -long has them")
        return [slot.empty for slot in self._pool.slots]

    @cached_property
    def _asked_by_slots(self) -> list[str]:
        """Every name that some slot's policy looks up."""
        names = {"start", "rank"}
        followed: set[str] = set()
        while unfollowed := sorted(names - followed):
            followed.update(unfollowed)
            sources = {source for row in {ad.sources(unfollowed) for ad in self._ads} for source in row}
            names = names.union(
                *(references(source) for source in sources if source and not is_plain(source))
            )
        for rounding in set(self._rounding):
            names = names.union(*(references(expression) for _, expression in rounding))
        return sorted(names)

    @cached_property
    def _rounding(self) -> list[Rounding]:
        """For each slot. A host that was not asked is taken to round as most of the others do."""
        known = {
            name: tuple(
                (resource, config.value(f"MODIFY_REQUEST_EXPR_REQUEST{resource}") or default)
                for resource, default in DEFAULT_ROUNDING.items()
            )
            for name, host in self._pool.hosts.items()
            if host.slots and (config := host.loaded)
        }
        usual = Counter(known.values()).most_common(1)[0][0] if known else tuple(DEFAULT_ROUNDING.items())
        return [known.get(s.host.lower(), usual) if s.partitionable else () for s in self._pool.slots]

    def _kinds_for(self, asked: str, job: Ad) -> tuple[list[Kind], list[int]]:
        """The kinds of slot that the expression `asked` can tell apart, and each slot's place among them."""
        names = reach(asked, job)
        if names not in self._kinds:
            kinds: list[Kind] = []
            numbers = [0] * len(self._ads)
            for group in partition(self._ads, ["_asked"], [job.updated({"_asked": asked})]):
                seen: dict[object, int] = {}
                for index in group:
                    slot, rounding = self._pool.slots[index], self._rounding[index]
                    checks_size = slot.partitionable or "withinresourcelimits" in slot.ad
                    key = (slot.partitionable, checks_size, slot.absence, rounding)
                    if key not in seen:
                        seen[key] = len(kinds)
                        kinds.append(Kind(slot, checks_size, rounding))
                    numbers[index] = seen[key]
            self._kinds[names] = kinds, numbers
        return self._kinds[names]
