"""Slot policy that can hurt a parallel job, or that does not help it as meant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, Value, is_true
from condor_dedicated.classads.syntax import partition, reach, references
from condor_dedicated.condor.config.fragment import LETS_GO
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.site_policy import is_inits, where_set
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import host_ranges, shortened

_KNOBS = ("WANT_SUSPEND", "SUSPEND", "PREEMPT")
_MONTH = 30 * 86400
_SERIAL = Ad({"JobUniverse": "5", "Owner": '"someone"', "ImageSize": "1024", "MemoryUsage": "1"})
_QUIET = {
    **dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), str(_MONTH)),
    **dict.fromkeys(("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg"), "1.0"),
    **dict.fromkeys(("CpuBusyTime", "CpuBusyValue"), "0"),
    **dict.fromkeys(("CpuBusy", "CpuIsBusy"), "false"),
}
_A_WHILE = 900  # longer than a desktop's policy waits, and shorter than a limit on run time


class _Event(NamedTuple):
    """Something ordinary that may make a policy act on a well-behaved node."""

    when: str
    age: int
    changes: Mapping[str, str] = {}  # to a quiet slot; they are the owner's doing


_EVENTS = (
    _Event("once it has run for long enough", _A_WHILE),
    _Event("when someone uses the keyboard", _A_WHILE, dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), "0")),
    _Event(
        "when other work loads the machine",
        _A_WHILE,
        {
            **dict.fromkeys(("LoadAvg", "TotalLoadAvg", "CpuBusyTime"), "1000"),
            **dict.fromkeys(("CpuBusy", "CpuIsBusy"), "true"),
            "CpuBusyValue": "1",
        },
    ),
    _Event("once it has run for long enough", _MONTH),
)


def _parallel(schedd: str) -> Ad:
    return _SERIAL.updated({"JobUniverse": "11", "Scheduler": quote(scheduler_of(schedd))})


@rule("policy-interrupts-dedicated", Stage.ADVICE, Needs(startd=" ".join(_KNOBS)))
def policy_interrupts(pool: Pool, jobs: Sequence[Job]) -> Results:
    cases: list[tuple[Host, str]] = []
    questions, unseen = [], []
    for schedd, slots in pool.slots_by_schedd.items():
        for host in map(pool.host, hosts_of(slots)):
            knobs = _KNOBS if host.configs else ()  # most hosts of a large pool are not asked
            policy = {knob: value for knob in knobs if (value := host.loaded_value(knob, "false"))}
            if len(policy) < len(_KNOBS):  # each may refer to the others
                unseen.append(host.name)
                continue
            cases.append((host, schedd))
            for event in _EVENTS:
                slot, job = _running(host.slots[0].ad.updated(policy), schedd, event, pool.snapshot.taken)
                questions += [Question(f"MY.{knob}", slot, job) for knob in _KNOBS]
    answers = iter(pool.evaluate(questions))
    for host, schedd in cases:
        acts = [(event, knob) for event in _EVENTS if (knob := _acting_knob(*islice(answers, len(_KNOBS))))]
        if acts:
            yield _interrupts(host, schedd, *acts[0])
    if unseen:
        yield Gap("policy-interrupts-dedicated", f"the policy of {host_ranges(unseen)} is not known in full")


def _running(slot: Ad, schedd: str, event: _Event, now: int) -> tuple[Ad, Ad]:
    """The slot and its parallel job at that event."""
    since = str(now - event.age)
    busy = {"State": '"Claimed"', "Activity": '"Busy"', "TotalJobRunTime": str(event.age)}
    times = dict.fromkeys(("JobStart", "EnteredCurrentState", "EnteredCurrentActivity"), since)
    job = _parallel(schedd).updated({"JobCurrentStartDate": since, "JobStartDate": since})
    return slot.updated({**busy, **times, **_QUIET, **event.changes}), job


def _acting_knob(want_suspend: Value, suspend: Value, preempt: Value) -> str | None:
    """A startd looks at one or the other for a busy slot."""
    if is_true(want_suspend):
        return "SUSPEND" if is_true(suspend) else None
    return "PREEMPT" if is_true(preempt) else None


def _interrupts(host: Host, schedd: str, event: _Event, knob: str) -> Finding:
    assert host.loaded
    setting = host.loaded.settings[knob]
    sites = host.loaded.settings.get(f"MASTER.{knob}", setting) if is_inits(setting) else setting
    summary = f"the slots {knob.lower()} a parallel job's node {event.when}, which ends the whole job"
    evidence = (f"{knob} = {shortened(sites.value or '')}", where_set(host, knob) or "")
    if knob == "PREEMPT" and not event.changes:
        advice = "That is the site's rule. To spare parallel jobs, run init with --keep-start health."
        return info(summary, evidence, Fix(advice), (host.name,))
    fix = Fix("Exempt parallel jobs. Other jobs keep this policy.", (fixes.init(host, schedd),))
    if fixes.outranks_fragment(host, setting):
        fix = fixes.move_before_fragment(host, setting, schedd)
    return warning(summary, evidence, fix, (host.name,))


@rule("rank-ineffective", Stage.ADVICE, Needs(slots="DedicatedPolicy"))
def rank_ineffective(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd, its_slots in pool.slots_by_schedd.items():
        # Under these two policies of init, nobody has asked for serial jobs to be evicted.
        slots = [s for s in its_slots if references(s.kind.rank) and s.kind.policy in (None, "prefer")]
        groups = [
            [slots[index] for index in group]
            for group in partition([slot.ad for slot in slots], ("rank", "partitionableslot"))
            if "scheduler" in reach("Rank", slots[group[0]].ad)
        ]
        asked = (("MY.Rank", _parallel(schedd)), ("MY.Rank", _SERIAL), ("MY.Start", _SERIAL))
        answers = iter(
            pool.evaluate([Question(text, group[0].ad, job) for group in groups for text, job in asked])
        )
        for group in groups:
            ours, theirs, admitted = (next(answers) for _ in asked)
            ours, theirs = (value if isinstance(value, (int, float)) else 0 for value in (ours, theirs))
            if admitted is False and _admits_only_parallel(group[0]):
                continue
            if ours <= theirs:
                summary = "RANK does not prefer parallel jobs, though it names the scheduler"
                effect = f"It comes to {ours:g} for a parallel job and {theirs:g} for any other."
                yield _ineffective(pool, group, schedd, summary, effect)
            elif group[0].partitionable:
                summary = "RANK makes no room for a parallel job on a partitionable slot"
                effect = "Parallel jobs wait until serial ones end by themselves."
                yield _ineffective(pool, group, schedd, summary, effect)


def _admits_only_parallel(slot: Slot) -> bool:
    ours = {"start", "dedicatedscheduler", "dedicatedadmits", "dedicateddrain", "saveddedicateddrain"}
    ours |= reach(LETS_GO, slot.ad)
    return reach("Start", slot.ad) - ours <= {"scheduler", "jobuniverse", "wantparallelscheduling"}


def _ineffective(pool: Pool, slots: list[Slot], schedd: str, summary: str, effect: str) -> Finding:
    rank = slots[0].ad["Rank"]
    evidence = [f"RANK = {shortened(rank)}", effect]
    if '" *' in rank:
        evidence.append(
            "* binds tighter than =?=, so the name is multiplied, and the comparison is always false."
        )
    hosts, static = hosts_of(slots), ("--slots", "static") if slots[0].partitionable else ()
    advice = "To have serial jobs make way for parallel ones" + (
        ", which takes static slots and a restart:" if static else ":"
    )
    commands = tuple(fixes.init(pool.host(name), schedd, "--policy", "prefer", *static) for name in hosts)
    return warning(summary, evidence, Fix(advice, commands), hosts)
