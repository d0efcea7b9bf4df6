"""The one registry of causes and checks. A rule is a generator of findings, under `@rule`."""

from __future__ import annotations

import enum
import importlib
import logging
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar, Union

from condor_dedicated.diagnosis.merge import gravity
from condor_dedicated.diagnosis.results import Finding
from condor_dedicated.snapshot.attributes import BASIC, Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

Results = Iterator[Union[Finding, Gap]]
_Function = TypeVar("_Function", bound=Callable[..., Results])


class Stage(enum.Enum):
    """The point of a diagnosis at which a rule runs. It decides what the rule is given."""

    JOB = enum.auto()  # (pool, job): the job's own ad
    HOSTS = enum.auto()  # (pool, schedd): faults of single hosts, as warnings
    RESOURCES = enum.auto()  # (pool, schedd): what leaves the scheduler without slots
    NEGOTIATOR = enum.auto()  # (pool): what leaves every scheduler without matches
    FIT_EMPTY = enum.auto()  # (fit): it does not fit the empty pool
    LIMITS = enum.auto()  # (fit): it fits the empty pool
    FIT_NOW = enum.auto()  # (fit): it does not fit now; asked once for jobs of the same needs
    GATE = enum.auto()  # (fit, the plan, its cause if it had the queue to itself): the planner holds it
    FIFO = enum.auto()  # (fit, the job in front, that job's cause)
    PLANNED = enum.auto()  # (fit, progress): it fits the empty pool. So for the next three
    ADVERTISED = enum.auto()
    MATCHED = enum.auto()
    CLAIMED = enum.auto()
    STARTED = enum.auto()  # (capacity, job): it is idle or shown as running
    REMARKS = enum.auto()  # (fit, its cause): what lies behind a cause
    POOL = enum.auto()  # (pool, its outages, the jobs that wait): checks, unless single jobs are asked about
    ADVICE = enum.auto()  # (pool, jobs): checks, which change no verdict
    JOB_ADVICE = enum.auto()  # (pool, job, the slots by platform): the same, for each job


class Rule(NamedTuple):
    """A registered cause or check."""

    id: str
    stage: Stage
    needs: Needs
    function: Callable[..., Results]


_REGISTERED: list[Rule] = []


def rule(id: str, stage: Stage, needs: Needs | None = None) -> Callable[[_Function], _Function]:
    """The function's findings get this `id`. For what it cannot see it yields a Gap, or raises CannotTell."""

    def register(function: _Function) -> _Function:
        _REGISTERED.append(Rule(id, stage, needs or Needs(), function))
        return function

    return register


@cache
def all_rules() -> list[Rule]:
    """Those of every module in causes/ and checks/, by module and then as written."""
    for folder in ("causes", "checks"):
        for module in pkgutil.iter_modules([str(Path(__file__).parent / folder)]):
            importlib.import_module(f"{__package__}.{folder}.{module.name}")
    return sorted(_REGISTERED, key=lambda one: one.function.__module__)


def all_needs() -> Needs:
    return BASIC.joined(*(one.needs for one in all_rules()))


def complaint(error: Exception) -> str:
    """Why something could not be judged. Any error but a Problem is our own fault."""
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    logging.getLogger(__name__).debug("a rule failed", exc_info=error)
    return f"a rule failed, which is a bug in condor-dedicated: {error!r}; --verbose shows where"


class RuleRunner:
    """The rules that one snapshot has the evidence for. `gaps` gathers what they could not check."""

    def __init__(self, asked: Needs | None) -> None:
        self.gaps: dict[Gap, None] = {}
        self._stages: dict[Stage, list[Rule]] = {stage: [] for stage in Stage}
        self._skipped: dict[Stage, list[str]] = {}
        for one in all_rules():
            if asked is None or asked.covers(one.needs):
                self._stages[one.stage].append(one)
            else:
                self._skipped.setdefault(one.stage, []).append(one.id)

    def findings(self, stage: Stage, *subject: object, doubts: list[str] | None = None) -> list[Finding]:
        """A rule that fails is listed in `gaps`, and in any `doubts`. The others still run."""
        if skipped := self._skipped.get(stage):
            why = "the snapshot was taken by an earlier release, which did not collect what this takes"
            self.gaps[Gap(listing(dict.fromkeys(skipped), len(skipped)), why)] = None
        findings = []
        for one in self._stages[stage]:
            try:
                for result in one.function(*subject):
                    if isinstance(result, Gap):
                        self.gaps[result] = None
                    else:
                        findings.append(replace(result, id=one.id))
            except Exception as error:
                gap = Gap(one.id, complaint(error))
                self.gaps[gap] = None
                if doubts is not None:
                    doubts.append(gap.why)
        return findings

    def cause(self, stage: Stage, *subject: object) -> Finding:
        """The gravest finding, at a stage where some rule must have one. Raises Problem if none has."""
        doubts: list[str] = []
        if findings := self.findings(stage, *subject, doubts=doubts):
            return min(findings, key=gravity)
        raise Problem(doubts[0] if doubts else "it does not fit, and no rule can say why")
