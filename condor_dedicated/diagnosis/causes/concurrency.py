"""Concurrency limits, which count each node of a parallel job."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.jobs import nodes_of
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, error, info
from condor_dedicated.snapshot.attributes import Needs

_LIMIT = re.compile(r"([\w.]+)(?::([0-9]{1,9}(?:\.[0-9]*)?))?")
_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]*)?")
_HTCONDOR_DEFAULT = 2308032
# A rejection older than this many seconds may be from before the limit was raised.
_RECENT = 600
_SETTLED = 5
_NEEDS = Needs(slots="ConcurrencyLimits", jobs="ConcurrencyLimits LastRejMatchReason")


class _Limit(NamedTuple):
    """A limit's size, and how that is known."""

    size: float
    source: str


class _Use(NamedTuple):
    """How much of one limit a job needs, its scheduler holds idle, and others hold."""

    name: str
    need: float
    own: float
    others: float
    limit: _Limit | None
    rejection: str | None


def _weights(ads: Iterable[tuple[Ad, int]]) -> Counter[str]:
    weights: dict[str, float] = {}
    for ad, times in ads:
        for name, weight in _LIMIT.findall((ad.string("ConcurrencyLimits") or "").lower()):
            weights[name] = weights.get(name, 0) + times * float(weight or 1)
    return Counter(weights)


def _limit(pool: Pool, name: str) -> _Limit | None:
    config = pool.negotiator_config
    if config is None:
        return None
    family = [f"CONCURRENCY_LIMIT_DEFAULT_{name.partition('.')[0]}"] if "." in name else []
    for knob in map(str.upper, (f"{name}_LIMIT", *family, "CONCURRENCY_LIMIT_DEFAULT")):
        if value := config.value(knob):
            source = f"{knob} = {value}, set on {config.host} in {config.settings[knob].place}"
            return _Limit(float(value), source) if _NUMBER.fullmatch(value) else None
    # A dotted name's own setting cannot be told from a prefixed one, so its absence proves nothing.
    return None if family else _Limit(_HTCONDOR_DEFAULT, "HTCondor's default")


def _uses(fit: Fit) -> Iterator[_Use]:
    job, pool = fit.job, fit.pool
    needed = _weights((proc, nodes_of(proc)) for proc in job.procs)
    if not needed:
        return
    idle = {claim.name for claim in fit.capacity.idle}
    claims = [ad for slot in pool.slots for ad in slot.claims]
    own = _weights((ad, 1) for ad in claims if ad.string("Name") in idle)
    others = _weights((ad, 1) for ad in claims if ad.string("Name") not in idle)
    for name, need in needed.items():
        yield _Use(name, need, own[name], others[name], _limit(pool, name), _rejection(fit, name))


@rule("concurrency-limit", Stage.LIMITS, _NEEDS)
def concurrency_limit(fit: Fit) -> Results:
    for name, need, own, others, limit, rejection in _uses(fit):
        if limit and need > limit.size:
            if not rejection and _fewest_matches(fit) * _lightest(fit, name) <= limit.size:
                raise CannotTell(
                    f"its nodes exceed the concurrency limit {name}, but the schedd may get round that "
                    "by taking several nodes from one partitionable slot"
                )
            yield _never(fit, name, need, limit)
        elif limit is None and rejection and not others and own < need:
            yield _never(fit, name, need, _Limit(own, rejection))


@rule("resources-busy", Stage.LIMITS, _NEEDS)
def limit_used_up(fit: Fit) -> Results:
    evidence = []
    for name, need, _, others, limit, rejection in _uses(fit):
        if others and (others + need > limit.size if limit else rejection):
            evidence.append(f"Other jobs use {others:g} of {name}, and this one needs {need:g}.")
            evidence.append(limit.source if limit else rejection or "")
    if evidence:
        yield info("other jobs use up a concurrency limit", evidence)


def _fewest_matches(fit: Fit) -> int:
    """The negotiator charges a limit for each slot that it matches, however often that is then divided."""
    rooms = []
    for offer in fit.capacity.empty.items:
        room = sum(shape.room_in(offer, matches_ever) for shape in fit.needs)
        rooms.append(room if offer.divisible else min(room, 1))
    totals = accumulate(sorted(rooms, reverse=True))
    return next((number for number, total in enumerate(totals, 1) if total >= fit.job.nodes), fit.job.nodes)


def _lightest(fit: Fit, name: str) -> float:
    return min(_weights([(proc, 1)])[name] for proc in fit.job.procs)


def _rejection(fit: Fit, name: str) -> str | None:
    """The negotiator's word, if it is recent, and later than the claims that the job has been gathering."""
    gathered = max((claim.changed for claim in fit.capacity.idle), default=0)
    for proc in fit.job.procs:
        reason = (proc.string("LastRejMatchReason") or "").strip()
        when = proc.integer("LastRejMatchTime") or 0
        recent = when >= gathered + _SETTLED and fit.pool.snapshot.taken - when < _RECENT
        if recent and re.search(rf"concurrency limit ({re.escape(name)} )?reached", reason, re.IGNORECASE):
            return f'The negotiator says "{reason}".'
    return None


def _never(fit: Fit, name: str, need: float, limit: _Limit) -> Finding:
    job = fit.job
    nodes = int(limit.size // (need / job.nodes)) if len(job.procs) == 1 else 0
    advice = f"Raise {name.upper()}_LIMIT to {need:g} on the central manager, and run condor_reconfig there"
    fix = Fix(f"{advice}.")
    if nodes:
        edit = fixes.edit_job(fit.pool, job, MinHosts=nodes, MaxHosts=nodes)
        fix = Fix(
            f"{advice}; or use {fixes.asking_for(job, 'nodes', nodes)}, which leaves it fewer ranks.", edit
        )
    summary = f"its nodes together need {need:g} of the concurrency limit {name}, which is lower"
    return error(summary, [limit.source, "Each node counts against the limit."], fix)
