"""How each slot and one kind of node answer each other, by HTCondor's own evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question, Value, is_true
from condor_dedicated.classads.syntax import conjuncts, reach
from condor_dedicated.diagnosis.matching.packing import Demand, Sizes
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import BASIC_RESOURCES, Slot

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
_PASSING = re.compile(
    r"(keyboard|console)idle|.*loadavg|cpu(is)?busy.*|clock(min|day)|(my)?currenttime|state|activity|entered.*"
    r"|remote.*|child.*|numdynamicslots|totalslots|total(time|job|claim).*|jobstart|currentrank|timetolive"
    r"|last.*|monitorself.*|.*starttime|slot\d+_.*|draining|retirementtimeremaining|virtualmemory"
)
_CLOCK = re.compile(r"\b(time|random|formattime)\s*\(", re.IGNORECASE)
_CARVED = {"PartitionableSlot": "undefined", "DynamicSlot": "true", "SlotType": '"Dynamic"'}


@dataclass(frozen=True, eq=False)
class Terms:
    demand: Demand
    job_refuses: tuple[str, ...] = ()  # clauses of Requirements that fail for good
    slot_refuses: tuple[str, ...] = ()  # the same, of START
    delays: tuple[str, ...] = ()  # clauses of either that fail for now
    once_carved: bool = False  # the job refuses only the dynamic slot that it would get
    shifting: bool = False  # a clause looks at what is left, so each node changes the answer
    devices: tuple[tuple[str, float], ...] = ()  # how many of a resource have the properties required
    rank: float = 0


@dataclass(frozen=True)
class Kind:
    """Slots that no expression in play can tell apart."""

    slot: Slot
    checks_size: bool
    rounding: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Node:
    """A job's ad, with its Requirements taken apart."""

    ad: Ad
    clauses: tuple[str, ...]  # all but those about size
    size_clauses: dict[str, str]
    device_counts: dict[str, str]
    resources: tuple[str, ...]

    @classmethod
    def of(cls, ad: Ad, known_resources: Iterable[str]) -> Node:
        clauses, sizes, devices = [], {}, {}
        for clause in conjuncts(ad["Requirements"]):
            if found := _SIZE_CLAUSE.fullmatch(clause):
                resource = (found[1] or found[3]).lower()
                sizes[resource] = clause
                if found[2]:
                    devices[resource] = found[2]
            else:
                clauses.append(clause)
        requested = (name for name in known_resources if f"request{name}" in ad)
        return cls(
            ad, tuple(clauses), sizes, devices, tuple(dict.fromkeys([*BASIC_RESOURCES, *sizes, *requested]))
        )

    @property
    def expressions(self) -> list[str]:
        """Everything that is evaluated for it, on the job's side."""
        return [*self.clauses, *self.device_counts.values(), *(f"MY.Request{r}" for r in self.resources)]


def negotiate(pool: Pool, node: Node, kinds: Sequence[Kind]) -> list[Terms]:
    """The terms for each kind of slot."""
    asked = [list(_questions(node, kind)) for kind in kinds]
    answers = iter(pool.evaluate([question for questions in asked for question in questions]))
    terms = [_terms(node, kind, answers) for kind in kinds]
    return _with_carving(pool, node, kinds, terms)


def _start_clauses(slot: Slot) -> tuple[str, ...]:
    # Draining replaces or removes START in the ad, so what it will be afterwards cannot be seen.
    return () if slot.absence == "drained" else conjuncts(slot.ad.get("Start", "true"))


def _questions(node: Node, kind: Kind) -> Iterator[Question]:
    """In the order in which `_terms` takes the answers."""
    job, slot = node.ad, kind.slot.empty
    for expression in (*node.expressions, *(expression for _, expression in kind.rounding)):
        yield Question(expression, job, slot)
    for expression in (*_start_clauses(kind.slot), "MY.Rank"):
        yield Question(expression, slot, job)


def _number(value: Value) -> float | None:
    return float(value) if isinstance(value, (int, float)) else None


def _terms(node: Node, kind: Kind, answers: Iterator[Value]) -> Terms:
    job, slot = node.ad, kind.slot
    unmet = [clause for clause in node.clauses if not is_true(next(answers))]
    devices = tuple((name, _number(next(answers)) or 0) for name in node.device_counts)
    requests = {name: _number(next(answers)) for name in node.resources}
    rounded = {name: _number(next(answers)) for name, _ in kind.rounding}
    refused = [clause for clause in _start_clauses(slot) if not is_true(next(answers))]
    rank = _number(next(answers)) or 0

    unmet += [clause for name, clause in node.size_clauses.items() if requests[name] is None]
    sizes = {
        name: size
        for name, size in requests.items()
        if size and size > 0 and (kind.checks_size or name in node.size_clauses)
    }
    if slot.partitionable:
        sizes.setdefault("cpus", 1)
    asked: Sizes = tuple(sizes.items())
    demand = Demand(asked, tuple((name, max(rounded.get(name) or size, 0) or size) for name, size in asked))

    delays = [clause for clause in (*unmet, *refused) if _passes(clause, job, slot.empty)]
    if slot.absence:  # The Owner state is START's own way to say "not now", unless it judges the job.
        delays += [clause for clause in refused if all(n in slot.ad for n in reach(clause, slot.ad))]
    return Terms(
        demand=demand,
        job_refuses=tuple(clause for clause in unmet if clause not in delays),
        slot_refuses=tuple(clause for clause in refused if clause not in delays),
        delays=tuple(dict.fromkeys(delays)),
        devices=devices,
        rank=rank,
    )


def _passes(clause: str, job: Ad, slot: Ad) -> bool:
    """Whether the clause's value can change with nobody's doing."""
    names = reach(clause, job, slot)
    texts = [clause, *filter(None, job.sources(names)), *filter(None, slot.sources(names))]
    return any(map(_PASSING.fullmatch, names)) or any(map(_CLOCK.search, texts))


def carved(slot: Slot, demand: Demand) -> Ad:
    """The dynamic slot that a node would get."""
    sizes = {name: str(int(dict(demand.rounded).get(name, 0))) for name in slot.total}
    totals = {f"TotalSlot{name}": size for name, size in sizes.items()}
    return slot.empty.updated({**sizes, **totals, **_CARVED})


def _with_carving(pool: Pool, node: Node, kinds: Sequence[Kind], terms: list[Terms]) -> list[Terms]:
    """The scheduler tests Requirements twice: on the partitionable slot, then on the part that it got."""
    changing = {*node.resources, *(f"totalslot{r}" for r in node.resources), *map(str.lower, _CARVED)}
    sensitive = [clause for clause in node.clauses if reach(clause, node.ad) & changing]
    numbers = [number for number, kind in enumerate(kinds) if kind.slot.partitionable]
    parts = [carved(kinds[n].slot, terms[n].demand) for n in numbers] if sensitive else []
    answers = iter(pool.evaluate([Question(clause, node.ad, part) for part in parts for clause in sensitive]))
    for number in numbers:
        old, slot = terms[number], kinds[number].slot
        failed = tuple(clause for clause in sensitive if not is_true(next(answers)))
        if failed and not old.job_refuses and not old.delays:
            terms[number] = replace(old, job_refuses=failed, once_carved=True)
        elif sensitive or reach("Start", slot.empty) & changing:
            # What fails on the whole slot but holds on a part may hold once others have taken their share.
            later = tuple(
                clause for clause in old.job_refuses if clause in sensitive and clause not in failed
            )
            never = tuple(clause for clause in old.job_refuses if clause not in later)
            terms[number] = replace(old, job_refuses=never, delays=old.delays + later, shifting=True)
    return terms
