"""Nodes that no slot can tell apart are one autocluster, or shape, and are matched with the pool once."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat

from condor_dedicated.classads.ad import Ad, alike, quote
from condor_dedicated.classads.comparisons import without_comparisons
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.classads.syntax import partition, reach, references
from condor_dedicated.classads.tokens import is_plain
from condor_dedicated.diagnosis.matching.matchmaking import (
    DEFAULT_ROUNDING,
    Match,
    Requirements,
    SlotGroup,
    match_slots,
)
from condor_dedicated.diagnosis.matching.packing import Amounts, ResourceRequest
from condor_dedicated.diagnosis.model.capacity import Offer, Offers
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.slots import Slot

# Says whether a node may go to a slot, size apart. Of the slot it reads only what an OfferKind has in common.
SlotFilter = Callable[[Match, Slot], bool]
_Groups = tuple[list[SlotGroup], list[int]]
_OF_ONE_HOST = {"machine", "name", "filesystemdomain"}
_MANY = 100  # groups of slots
Rounding = tuple[tuple[str, str], ...]


def matches_ever(match: Match, slot: Slot) -> bool:
    return not match.job_refuses and not match.slot_refuses


def matches_now(match: Match, slot: Slot) -> bool:
    # What a busy static slot says about load or state is the doing of the job on it.
    delayed = match.delays and (slot.partitionable or not slot.claims)
    return matches_ever(match, slot) and not slot.withdrawn and not delayed


def ignoring_start(match: Match, slot: Slot) -> bool:
    return not match.job_refuses


def ignoring_requirements(match: Match, slot: Slot) -> bool:
    return not match.slot_refuses


def ignoring_both(match: Match, slot: Slot) -> bool:
    return True


class AutoCluster:
    """Nodes that no slot can tell apart. `matches` has one entry for each slot of the pool."""

    def __init__(self, requirements: Requirements, matches: Sequence[Match], reads: Sequence[str]) -> None:
        self.requirements, self.matches = requirements, matches
        self.reads = reads  # the job's attributes that matchmaking looks at
        self._limits = (requirements.ad.string("ConcurrencyLimits") or "").lower()
        self._sizes: dict[Offers, list[tuple[Match, Slot, int, int]]] = {}
        self._rooms: dict[tuple[Offers, SlotFilter], Counter[str | None]] = {}

    def request(self, offer: Offer, accepts: SlotFilter) -> ResourceRequest | None:
        """What a node takes in `offer`, or None where it may not go."""
        match = self.matches[offer.slot.index]
        if (
            offer.claim is not None
            and (offer.claim.string("ConcurrencyLimits") or "").lower() != self._limits
        ):
            return None  # a claim is reused only under the limits that it was made with
        return match.request if accepts(match, offer.slot) else None

    def usable(self, slot: Slot, amounts: Amounts) -> Amounts:
        """`amounts` without the devices that may lack the properties required."""
        devices = self.matches[slot.index].devices
        if not devices:
            return amounts
        unfit = {name: max(slot.total.get(name, 0) - fitting, 0) for name, fitting in devices}
        return {name: max(amount - unfit.get(name, 0), 0) for name, amount in amounts.items()}

    def room_in(self, offer: Offer, accepts: SlotFilter) -> int:
        request = self.request(offer, accepts)
        return 0 if request is None else request.room(self.usable(offer.slot, offer.amounts), offer.divisible)

    def tally(self, offers: Offers) -> Counter[Match]:
        """How many of the offers have each match."""
        return Counter(map(self.matches.__getitem__, chain.from_iterable(it.indexes for it in offers.kinds)))

    def examples(self, offers: Offers) -> Iterator[tuple[Offer, int]]:
        """Offers that stand for all, each with the number that it stands for."""
        for kind in offers.kinds:
            matches = list(map(self.matches.__getitem__, kind.indexes))
            # Free disk differs on every slot, but where there is enough for each core it decides nothing.
            enough = max(math.inf if match.devices else match.request.disk for match in set(matches))
            short = bisect_left(kind.disks, enough)
            yield from zip(kind.offers[:short], repeat(1))
            examples = dict(zip(matches[short:], kind.offers[short:]))
            for match, number in Counter(matches[short:]).items():
                yield examples[match], number

    def _sizable(self, offers: Offers) -> list[tuple[Match, Slot, int, int]]:
        """The offers that are big enough: the nodes that one holds, and how many there are like it."""
        if offers not in self._sizes:
            self._sizes[offers] = [
                (self.matches[offer.slot.index], offer.slot, nodes, number)
                for offer, number in self.examples(offers)
                if (nodes := self.room_in(offer, ignoring_both))
            ]
        return self._sizes[offers]

    def offers_with_room(self, offers: Offers, accepts: SlotFilter) -> int:
        return sum(number for match, slot, _, number in self._sizable(offers) if accepts(match, slot))

    def room(self, offers: Offers, accepts: SlotFilter) -> Counter[str | None]:
        """Nodes that fit, by scheduling group."""
        if (offers, accepts) not in self._rooms:
            room: Counter[str | None] = Counter()
            for match, slot, nodes, number in self._sizable(offers):
                if accepts(match, slot):
                    room[slot.group] += nodes * number
            self._rooms[offers, accepts] = room
        return self._rooms[offers, accepts]


class AutoClusters:
    """The autoclusters of one pool, each made when it is first asked for."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._shapes: dict[object, AutoCluster] = {}
        self._groups: dict[frozenset[str], _Groups] = {}

    def of(self, job: Job, proc: Ad) -> AutoCluster:
        if "Requirements" not in proc:
            raise CannotTell("the job's ad has no Requirements: save it whole, with condor_q -long")
        # The scheduler sets both itself; the second pins a job to whichever group it tried last.
        ad = proc
        if not job.serial:
            ad = proc.updated({"Scheduler": quote(job.scheduler or ""), "Matched_PSG": "true"})
        node = Requirements.of(ad, self._resources)
        asked = "{" + ", ".join([*node.expressions, *self._asked_by_slots]) + "}"
        seen = sorted(reach(asked, ad) | {"requirements", "concurrencylimits"})
        key = (*seen, *ad.sources(seen))
        if key not in self._shapes:
            groups, numbers = self._groups_by_name(asked, ad)
            if len(groups) > _MANY:
                groups, numbers = self._regrouped(node, groups, numbers)
            matches = match_slots(self._pool, node, groups)
            self._shapes[key] = AutoCluster(node, list(map(matches.__getitem__, numbers)), seen)
        return self._shapes[key]

    @cached_property
    def _resources(self) -> list[str]:
        return sorted(set().union(*(slot.total for slot in self._pool.slots)))

    @cached_property
    def _ads(self) -> list[Ad]:
        """The slots as if empty, but for the amounts of their resources, which few expressions read."""
        for slot in self._pool.slots:
            if slot.scheduler and (slot.kind.hides_start or "cpus" not in slot.total):
                raise CannotTell(f"the ad of {slot.name} lacks Start or Cpus; condor_status -long has them")
        return [slot.empty if slot.parts else slot.ad for slot in self._pool.slots]

    @cached_property
    def _asked_by_slots(self) -> list[str]:
        """Every name that some slot's policy looks up."""
        kinds = {slot.kind for slot in self._pool.slots}
        texts = {text for kind in kinds for text in (kind.start, kind.rank, *kind.own_clauses)}
        followed = {"start", "rank"}
        names = followed.union(*map(references, texts))
        while unfollowed := sorted(names - followed):
            followed.update(unfollowed)
            sources = {source for row in alike(self._ads, unfollowed) for source in row}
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
            host.name.lower(): tuple(
                (resource, config.value(f"MODIFY_REQUEST_EXPR_REQUEST{resource}") or default)
                for resource, default in DEFAULT_ROUNDING.items()
            )
            for host in self._pool.configured_hosts
            if host.slots and (config := host.loaded)
        }
        usual = Counter(known.values()).most_common(1)[0][0] if known else tuple(DEFAULT_ROUNDING.items())
        roundings: list[Rounding] = []
        for slot in self._pool.slots:
            if slot.consumption:
                roundings.append(tuple((name, f"TARGET.Consumption{name}") for name in slot.consumption))
            else:
                roundings.append(known.get(slot.host.lower(), usual) if slot.partitionable else ())
        return roundings

    @cached_property
    def _kinds(self) -> list[int]:
        """For each slot, a number for how it takes a node, whatever the job's expressions say."""
        kinds: dict[object, int] = {}
        return [
            kinds.setdefault(
                (slot.partitionable, slot.kind.checks_size, slot.unavailable, rounding, slot.own_clauses),
                len(kinds),
            )
            for slot, rounding in zip(self._pool.slots, self._rounding)
        ]

    def _groups_by_name(self, asked: str, job: Ad) -> _Groups:
        """Where a host's name is only compared, all names that equal nothing in the job behave alike.

        That is so in most jobs, as condor_submit has them compare FileSystemDomain.
        """
        rest, compared = without_comparisons(asked, job, _OF_ONE_HOST)
        groups, numbers = self._groups_for(rest, job)
        for name, texts in compared.items():
            places: dict[object, int] = {}
            coarse, groups, numbers = groups, [], list(numbers)
            for index, ad in enumerate(self._ads):
                (source,) = ad.sources((name,))
                value: object = source
                if source and not is_plain(source):
                    value = index  # it may come to anything
                elif source and source[0] == '"' and source[1:-1].lower() not in texts:
                    value = "any other string"
                if (key := (numbers[index], value)) not in places:
                    places[key] = len(groups)
                    groups.append(replace(coarse[numbers[index]], slot=self._pool.slots[index]))
                numbers[index] = places[key]
        return groups, numbers

    def _regrouped(self, node: Requirements, groups: list[SlotGroup], numbers: list[int]) -> _Groups:
        """A clause on a host's name tells all hosts apart, though it has only two values."""
        named = [c for c in node.clauses if reach(c, node.ad) & _OF_ONE_HOST and not node.on_size(c)]
        rest = [text for text in (*node.expressions, *self._asked_by_slots) if text not in named]
        _, coarse = self._groups_for("{" + ", ".join(rest) + "}", node.ad)
        values = iter(
            self._pool.evaluate([Question(c, node.ad, it.slot.empty) for it in groups for c in named])
        )
        keys = [(coarse[it.slot.index], *(is_true(next(values)) for _ in named)) for it in groups]
        merged = dict(zip(reversed(keys), reversed(groups)))
        places = {key: place for place, key in enumerate(merged)}
        return list(merged.values()), [places[keys[number]] for number in numbers]

    def _groups_for(self, asked: str, job: Ad) -> _Groups:
        """The kinds of slot that the expression `asked` can tell apart, and each slot's place among them."""
        names = reach(asked, job)
        if names not in self._groups:
            groups: list[SlotGroup] = []
            numbers, kinds = [0] * len(self._ads), self._kinds
            for group in self._partition(asked, job):
                seen: dict[int, int] = {}
                for index in group:
                    if (kind := kinds[index]) not in seen:
                        slot, seen[kind] = self._pool.slots[index], len(groups)
                        groups.append(SlotGroup(slot, self._rounding[index]))
                    numbers[index] = seen[kind]
            self._groups[names] = groups, numbers
        return self._groups[names]

    def _partition(self, asked: str, job: Ad) -> list[list[int]]:
        asking = [job.updated({"_asked": asked})]
        amounts = {*self._resources, *(f"available{name}" for name in self._resources)}
        if amounts.isdisjoint(reach(asked, job)):
            groups = partition(self._ads, ["_asked"], asking)
            if amounts.isdisjoint(reach(asked, job, *(self._ads[group[0]] for group in groups))):
                return groups
        return partition([slot.empty for slot in self._pool.slots], ["_asked"], asking)
