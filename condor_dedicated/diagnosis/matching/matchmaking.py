"""How each slot and one kind of node answer each other, by HTCondor's own evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question, Value, is_true
from condor_dedicated.classads.logic import branches
from condor_dedicated.classads.syntax import conjuncts, reach, references
from condor_dedicated.diagnosis.matching.packing import ResourceRequest, Sizes
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import BASIC_RESOURCES, Slot, Unavailable

DEFAULT_ROUNDING = {
    "cpus": "quantize(RequestCpus,{1})",
    "memory": "quantize(RequestMemory,{128})",
    "disk": "quantize(RequestDisk,{1024})",
}
# The clauses that condor_submit adds for each request. Packing answers these, not the engine.
_SIZE_CLAUSE = re.compile(
    r"(?:target\.(\w+)|(countmatches\(\s*my\.require(\w+)\s*,\s*target\.available\3\s*\)))"
    r"\s*>=\s*(?:my\.)?request(?:\1|\3)",
    re.IGNORECASE,
)
# What changes by itself. A clause that fails on one of these means "not now", not "never".
_TRANSIENT = re.compile(
    r"(keyboard|console)idle|.*loadavg|cpu(is)?busy.*|clock(min|day)|(my)?currenttime|state|activity|entered.*"
    r"|remote.*|child.*|numdynamicslots|totalslots|total(time|job|claim).*|jobstart|currentrank|timetolive"
    r"|last.*|monitorself.*|.*starttime|slot\d+_.*|draining|retirementtimeremaining|virtualmemory"
    r"|dedicateddrain"
)
_CLOCK = re.compile(r"\b(time|random|formattime)\s*\(", re.IGNORECASE)
_OF_REUSE = {"currentrank", "start"}  # the clause of init's transform. START is judged on the slot's side
_SAME_TEXT = re.compile(r"string\(\[\s*Site =")
_DYNAMIC = {"PartitionableSlot": "undefined", "DynamicSlot": "true", "SlotType": '"Dynamic"'}


@dataclass(frozen=True, eq=False)
class Match:
    """The outcome of matching one kind of node with one kind of slot."""

    request: ResourceRequest
    job_refuses: tuple[str, ...] = ()  # clauses of Requirements that fail for good
    slot_refuses: tuple[str, ...] = ()  # the same, of START and the slot's other Requirements
    delays: tuple[str, ...] = ()  # clauses of either that fail for now
    on_dynamic_slot: bool = False  # the job refuses only the dynamic slot that it would get
    depends_on_leftovers: bool = False  # a clause looks at what is left, so each node changes the answer
    devices: tuple[tuple[str, float], ...] = ()  # how many of a resource have the properties required
    rank: float = 0


@dataclass(frozen=True)
class SlotGroup:
    """Slots that no expression in play can tell apart."""

    slot: Slot
    rounding: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Requirements:
    """A job's ad, with its Requirements taken apart."""

    ad: Ad
    clauses: tuple[str, ...]  # all but those about size
    size_clauses: dict[str, str]
    device_counts: dict[str, str]
    resources: tuple[str, ...]

    @classmethod
    def of(cls, ad: Ad, known_resources: Iterable[str]) -> Requirements:
        clauses, sizes, devices = [], {}, {}
        for clause in conjuncts(ad["Requirements"]):
            if found := _SIZE_CLAUSE.fullmatch(clause):
                resource = (found[1] or found[3]).lower()
                sizes[resource] = clause
                if found[2]:
                    devices[resource] = found[2]
            elif references(clause) != _OF_REUSE:
                clauses.append(clause)
        requested = (name for name in known_resources if f"request{name}" in ad)
        return cls(
            ad, tuple(clauses), sizes, devices, tuple(dict.fromkeys([*BASIC_RESOURCES, *sizes, *requested]))
        )

    @property
    def changing(self) -> set[str]:
        """The attributes in which a dynamic slot differs from its parent."""
        return {*self.resources, *(f"totalslot{r}" for r in self.resources), *map(str.lower, _DYNAMIC)}

    def on_size(self, clause: str) -> bool:
        return bool(reach(clause, self.ad) & self.changing)

    @property
    def expressions(self) -> list[str]:
        """Everything that is evaluated for it, on the job's side."""
        return [*self.clauses, *self.device_counts.values(), *(f"MY.Request{r}" for r in self.resources)]


def match_slots(pool: Pool, node: Requirements, groups: Sequence[SlotGroup]) -> list[Match]:
    """The match with each kind of slot."""
    asked = [list(_questions(node, group)) for group in groups]
    answers = iter(pool.evaluate([question for questions in asked for question in questions]))
    matches = [_match(node, group, answers) for group in groups]
    return _on_dynamic_slots(pool, node, groups, matches)


def _start_clauses(slot: Slot) -> list[tuple[str, str]]:
    """Each clause as it is shown, and the expression that says whether it lets a job pass."""
    # Draining replaces or removes START in the ad, so what it will be afterwards cannot be seen.
    start = () if slot.unavailable is Unavailable.DRAINED else conjuncts(slot.ad.get("Start", "true"))
    return [pair for clause in (*start, *slot.own_clauses) for pair in _through_waiver(clause)]


@lru_cache(maxsize=4096)
def _through_waiver(clause: str) -> tuple[tuple[str, str], ...]:
    """init chooses between the clauses that it kept and the site's whole START. Each is judged alone."""
    choice = branches(clause) if _SAME_TEXT.search(clause) else None
    if choice is None or not _SAME_TEXT.search(choice.condition):
        return ((clause, clause),)
    return (
        *((one, f"!({choice.condition}) || ({one})") for one in conjuncts(choice.then)),
        *((one, f"({choice.condition}) || ({one})") for one in conjuncts(choice.otherwise)),
    )


def _questions(node: Requirements, group: SlotGroup) -> Iterator[Question]:
    """In the order in which `_match` takes the answers."""
    job, slot = node.ad, group.slot.empty
    for expression in (*node.expressions, *(expression for _, expression in group.rounding)):
        yield Question(expression, job, slot)
    for expression in (*(asked for _, asked in _start_clauses(group.slot)), "MY.Rank"):
        yield Question(expression, slot, job)


def _number(value: Value) -> float | None:
    return float(value) if isinstance(value, (int, float)) else None


def _match(node: Requirements, group: SlotGroup, answers: Iterator[Value]) -> Match:
    job, slot = node.ad, group.slot
    unmet = [clause for clause in node.clauses if not is_true(next(answers))]
    devices = tuple((name, _number(next(answers)) or 0) for name in node.device_counts)
    requests = {name: _number(next(answers)) for name in node.resources}
    rounded = {name: _number(next(answers)) for name, _ in group.rounding}
    refused = [clause for clause, _ in _start_clauses(slot) if not is_true(next(answers))]
    rank = _number(next(answers)) or 0

    unmet += [clause for name, clause in node.size_clauses.items() if requests[name] is None]
    sizes = {
        name: size
        for name, size in requests.items()
        if size and size > 0 and (slot.kind.checks_size or name in node.size_clauses)
    }
    if slot.consumption:
        sizes = {name: size for name, size in {**sizes, **rounded}.items() if size and size > 0}
    if slot.partitionable:
        sizes.setdefault("cpus", 1)
    asked: Sizes = tuple(sizes.items())
    request = ResourceRequest(
        asked, tuple((name, max(rounded.get(name) or size, 0) or size) for name, size in asked)
    )

    delays = [clause for clause in (*unmet, *refused) if is_transient(clause, job, slot.empty)]
    if slot.unavailable:  # The Owner state is START's own way to say "not now", unless it judges the job.
        delays += [clause for clause in refused if all(n in slot.ad for n in reach(clause, slot.ad))]
    return Match(
        request=request,
        job_refuses=tuple(clause for clause in unmet if clause not in delays),
        slot_refuses=tuple(clause for clause in refused if clause not in delays),
        delays=tuple(dict.fromkeys(delays)),
        devices=devices,
        rank=rank,
    )


def is_transient(clause: str, job: Ad, slot: Ad) -> bool:
    """Whether the clause reads the clock, the load, the keyboard or the slot's state."""
    names = reach(clause, job, slot)
    texts = [clause, *filter(None, job.sources(names)), *filter(None, slot.sources(names))]
    return any(map(_TRANSIENT.fullmatch, names)) or any(map(_CLOCK.search, texts))


def dynamic_slot(slot: Slot, request: ResourceRequest) -> Ad:
    """The dynamic slot that a node would get."""
    sizes = {name: str(int(dict(request.rounded).get(name, 0))) for name in slot.total}
    totals = {f"TotalSlot{name}": size for name, size in sizes.items()}
    return slot.empty.updated({**sizes, **totals, **_DYNAMIC})


def _on_dynamic_slots(
    pool: Pool, node: Requirements, groups: Sequence[SlotGroup], matches: list[Match]
) -> list[Match]:
    """The scheduler tests Requirements twice: on the partitionable slot, then on the part that it got."""
    changing, sensitive = node.changing, list(filter(node.on_size, node.clauses))
    reads_amounts = any(reach(clause, node.ad) & {*node.resources} for clause in sensitive)
    numbers = [number for number, group in enumerate(groups) if group.slot.partitionable]
    parts = [dynamic_slot(groups[n].slot, matches[n].request) for n in numbers] if sensitive else []
    answers = iter(pool.evaluate([Question(clause, node.ad, part) for part in parts for clause in sensitive]))
    for number in numbers:
        old, slot = matches[number], groups[number].slot
        failed = tuple(clause for clause in sensitive if not is_true(next(answers)))
        starts_by_size = bool(reach("Start", slot.empty) & changing)
        if failed and not old.job_refuses and not old.delays:
            matches[number] = replace(old, job_refuses=failed, on_dynamic_slot=True)
        elif sensitive or starts_by_size:
            # What fails on the whole slot but holds on a part may hold once others have taken their share.
            later = tuple(
                clause for clause in old.job_refuses if clause in sensitive and clause not in failed
            )
            never = tuple(clause for clause in old.job_refuses if clause not in later)
            depends = bool(later) or reads_amounts or starts_by_size
            matches[number] = replace(
                old, job_refuses=never, delays=old.delays + later, depends_on_leftovers=depends
            )
    return matches
