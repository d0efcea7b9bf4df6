"""Divides the site's policy into the rules that bind parallel jobs, and what is waived for them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from condor_dedicated.classads.logic import joined, without
from condor_dedicated.classads.syntax import conjuncts, disjuncts, references
from condor_dedicated.condor.config.syntax import MACRO
from condor_dedicated.configure.settings import KeepStart
from condor_dedicated.configure.site_config import SiteConfig
from condor_dedicated.configure.subjects import Subjects

LIMITS = ("PREEMPT", "WANT_HOLD", "IS_OWNER")  # where START admits a job by being true, these end one
# Whatever --keep-start says. With each, the values that do nothing, and why it is waived.
_ALWAYS_WAIVED = {
    "SUSPEND": (("false",), "suspending one node would end the whole job"),
    "RANK": (("0", "0.0"), "a parallel job never loses its slot to another job"),
    "CLAIM_WORKLIFE": (("1200", "-1"), "a startd that ends a parallel job's claim can stall the schedd"),
}
_TESTS_FOR_UNDEFINED = re.compile(r"=[?!]=|\bis(nt)?\b|\bis\w+\s*\(|\?\s*:", re.IGNORECASE)


class Clause(NamedTuple):
    """A part of one of the site's settings. Macros that do not matter here are left unexpanded."""

    setting: str
    text: str
    why_waived: str | None = None  # None if it is kept


@dataclass(frozen=True)
class Division:
    """What becomes of one setting. By default all of it binds.

    `kept` is what binds instead. If there is a `found`, that holds only while the site's text is that.
    `owner_names` are given where making these attributes undefined lifts the waived clauses and no other.
    """

    clauses: tuple[Clause, ...] = ()
    kept: str | None = None
    found: str | None = None
    owner_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rules:
    """The division of START and of each of LIMITS, and the settings that never bind."""

    divisions: Mapping[str, Division]
    replaced: tuple[Clause, ...] = ()

    @property
    def clauses(self) -> list[Clause]:
        return [*(clause for one in self.divisions.values() for clause in one.clauses), *self.replaced]


def divide(config: SiteConfig | None, keep: KeepStart) -> Rules:
    """Divide the site's policy as `keep` says. `config` is None for a host whose files are not known."""
    divisions = dict.fromkeys(("START", *LIMITS), Division())
    if config and keep is KeepStart.RULES:
        subjects = Subjects(config)
        divisions = {name: _without_the_owner(config, subjects, name) for name in divisions}
    elif config and keep is KeepStart.HEALTH:
        divisions["START"] = _health_alone(config, Subjects(config))
    elif config and keep is KeepStart.ALL:
        divisions["START"] = Division(tuple(Clause("START", text) for text in _parts(config, "START")))
    if keep is not KeepStart.RULES:
        lifts_start = keep is KeepStart.NONE or (keep is KeepStart.HEALTH and config is None)
        for name in ("PREEMPT", "IS_OWNER", *(["START"] if lifts_start else [])):
            why = f"--keep-start is {keep.value}"
            clauses = tuple(Clause(name, text, why) for text in _parts(config, name)) if config else ()
            divisions[name] = Division(clauses, kept=str(name == "START"))
    return Rules(divisions, tuple(_replaced(config)) if config else ())


def _parts(config: SiteConfig, name: str, raw: str | None = None) -> list[str]:
    """The clauses that each must hold for START, or that each suffice for a limit."""
    split, neutral = (conjuncts, "true") if name == "START" else (disjuncts, "false")
    parts = split(config.raw(name) if raw is None else raw)
    return [part for part in dict.fromkeys(parts) if part.lower() not in ("", neutral)]


def _without_the_owner(config: SiteConfig, subjects: Subjects, name: str) -> Division:
    found = config.opened(config.raw(name), lambda value: bool(subjects.owner_names(value)))
    clauses: dict[Clause, None] = {}

    def is_waived(text: str) -> bool:
        if about := subjects.of_the_owner(config.expanded(text), name):
            clauses[Clause(name, text, f"it is about {about}")] = None
        return about is not None

    parts = _parts(config, name, found)
    for part in parts:
        left = without(part, is_waived, wanted=name == "START")
        clauses.update(dict.fromkeys(Clause(name, text) for text in _parts(config, name, left)))
    kept = [clause.text for clause in clauses if not clause.why_waived]
    waived = [clause.text for clause in clauses if clause.why_waived]
    if not waived:
        return Division(tuple(clauses))
    names = set().union(*(subjects.owner_names(config.expanded(text)) for text in waived))
    readers = (text for text in map(config.expanded, parts) if names & references(text))
    apart = not any(map(_TESTS_FOR_UNDEFINED.search, readers)) and not any(
        names & references(config.expanded(text)) for text in kept
    )
    whole = joined(kept, "&&" if name == "START" else "||")
    return Division(tuple(clauses), whole, found, tuple(sorted(names)) if apart else ())


def _health_alone(config: SiteConfig, subjects: Subjects) -> Division:
    def has_waived_part(value: str) -> bool:
        return any(subjects.beyond_health(part, switch=True) for part in conjuncts(value))

    found = config.opened(config.raw("START"), has_waived_part)
    clauses = []
    for text in _parts(config, "START", found):
        about = subjects.beyond_health(config.expanded(text), switch=bool(MACRO.search(text)))
        clauses.append(Clause("START", text, about and f"it is about {about}"))
    kept = [clause.text for clause in clauses if not clause.why_waived]
    if len(kept) == len(clauses):
        return Division(tuple(clauses))
    return Division(tuple(clauses), joined(kept, "&&"), found)


def _replaced(config: SiteConfig) -> Iterator[Clause]:
    for name, (idle, why) in _ALWAYS_WAIVED.items():
        if config.raw(name).lower() not in ("", *idle):
            yield Clause(name, config.raw(name), why)
