"""A clause of Requirements or START that rules slots out, with the values on both sides."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, Special, Value
from condor_dedicated.classads.syntax import conjuncts, mentions, reach
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.matchmaking import dynamic_slot
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.site_policy import where_set
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.results import Finding, Fix, error
from condor_dedicated.util.text import count, listing, shortened

_NEGOTIATORS_OWN = ("submitteruser", "submittergroup", "submitternegotiating", "submitterautoregroup")
_NOT_SETTABLE = ("scheduler", "true", "false", "undefined")
_ASKS_FOR = re.compile(
    r'(?P<scope>target\.)?(?P<name>\w+)(?:\s*(?:==|=\?=|is)\s*(?P<value>"[^"\\]*"|true|\d+))?', re.I
)
_SLOTS_SHOWN, _CLAUSES_SHOWN, _NAMES_SHOWN = 20, 3, 6


def failing(fit: Fit, shape: AutoCluster, field: str) -> dict[str, list[Slot]]:
    """Each clause in that field of Match, with the slots where it fails. The most telling comes first."""
    slots: dict[str, list[Slot]] = {}
    for slot in fit.capacity.slots:
        for clause in getattr(shape.matches[slot.index], field):
            slots.setdefault(clause, []).append(slot)
    return dict(sorted(slots.items(), key=lambda item: -len(item[1])))


def show(fit: Fit, shape: AutoCluster, failures: dict[str, list[Slot]]) -> Iterator[str]:
    for clause, slots in list(failures.items())[:_CLAUSES_SHOWN]:
        of_job = clause in shape.requirements.clauses or clause in shape.requirements.size_clauses.values()
        where = f"{len(slots)} of {count(len(fit.capacity.slots), 'slot')}"
        theirs = "The slot's Requirements" if clause in slots[0].own_clauses else "START"
        yield f"{'Requirements' if of_job else theirs} fails on {where} at: {shortened(clause)}"
        pairs = ((slot, shape.matches[slot.index]) for slot in slots[:_SLOTS_SHOWN])
        ads = [dynamic_slot(slot, m.request) if m.on_dynamic_slot else slot.empty for slot, m in pairs]
        yield from _values(fit.pool, clause, shape.requirements.ad, ads, of_job)


def _values(pool: Pool, clause: str, job: Ad, slots: list[Ad], of_job: bool) -> Iterator[str]:
    own = job if of_job else slots[0]
    for scope, name in mentions(clause)[:_NAMES_SHOWN]:
        is_own = scope == "my" or (not scope and name in own)
        if is_own == of_job:
            whose, questions = "the job's", [Question(f"MY.{name}", job, slots[0])]
        else:
            whose, questions = "the slots'", [Question(f"MY.{name}", slot, job) for slot in slots]
        values = Counter(map(_written, pool.evaluate(questions)))
        yield f"  {whose} {name} is {listing((value for value, _ in values.most_common()), 3)}"


def places(pool: Pool, failures: dict[str, list[Slot]]) -> list[str]:
    """Where the sites' files have those of these clauses that are START's."""
    found = (
        where_set(pool.host(name), "START", clause)
        for clause, slots in list(failures.items())[:_CLAUSES_SHOWN]
        for name in hosts_of(slot for slot in slots if clause in slot.kind.start)
    )
    return list(dict.fromkeys(filter(None, found)))[:_CLAUSES_SHOWN]


def _written(value: Value) -> str:
    if isinstance(value, Special):
        return value.value
    return shortened(quote(value), 80) if isinstance(value, str) else str(value).lower()


def _remaining(fit: Fit, shape: AutoCluster) -> list[str]:
    room = fit.room(shape, fit.capacity.empty, matches_ever)
    return [f"The other slots hold {room} of the {count(fit.needs[shape], 'node')} needed."] if room else []


def requirements_refuse(fit: Fit, shape: AutoCluster) -> Finding:
    failures = fit.shared(failing, shape, "job_refuses")
    evidence = [*show(fit, shape, failures), *_remaining(fit, shape)]
    first, slots = next(iter(failures.items()))
    # A clause that fails everywhere is enough to explain it, and the others may be wanted.
    everywhere = [clause for clause, on in failures.items() if len(on) == len(fit.capacity.slots)]
    dropped = everywhere or list(failures)
    kept = " && ".join(f"({c})" for c in conjuncts(shape.requirements.ad["Requirements"]) if c not in dropped)
    edits = fixes.edit_shape(fit, shape, Requirements=kept or "true")
    fix = Fix("Change the job's requirements, if it can do without that clause.", edits)
    if "filesystemdomain" in first.lower():
        fix = Fix(
            "Submit it again with should_transfer_files = yes. If these hosts do share their files with the "
            "submit host, give all of them the same FILESYSTEM_DOMAIN instead."
        )
    elif shape.matches[slots[0].index].on_dynamic_slot:
        evidence.append(
            "That is the dynamic slot that a node would get, which is only as big as it requests."
        )
        fix = Fix("Use request_cpus, request_memory or request_disk in place of that clause.", fix.commands)
    summary = f"its Requirements rule out slots that it needs: {shortened(first, 80)}"
    return error(summary, evidence, fix)


def start_refuses(fit: Fit, shape: AutoCluster) -> Finding:
    failures = fit.shared(failing, shape, "slot_refuses")
    evidence = [*show(fit, shape, failures), *_remaining(fit, shape)]
    first, slots = next(iter(failures.items()))
    if slots[0].scheduler != fit.capacity.scheduler and "=?=" in first and "scheduler" in first.lower():
        evidence.append("The names differ in letter case. The scheduler overlooks that, but =?= does not.")
    names = hosts_of(slot for slots in failures.values() for slot in slots)
    hosts = list(map(fit.pool.host, names))
    evidence += places(fit.pool, failures)
    if late := sorted(name for name in reach(first, slots[0].empty) if name.startswith(_NEGOTIATORS_OWN)):
        evidence.append(f"Only the negotiator knows {listing(late)}, so the startd then refuses the claim.")
    whose = "the slots' Requirements refuse" if first in slots[0].own_clauses else "START refuses"
    fix = _pass_start(fit, shape, failures, hosts)
    return error(f"{whose} it: {shortened(first, 80)}", evidence, fix, names)


def _pass_start(fit: Fit, shape: AutoCluster, failures: dict[str, list[Slot]], hosts: list[Host]) -> Fix:
    """What the job's owner can do comes first. The site's rules are lifted only if it says so."""
    job, (first, slots) = shape.requirements.ad, next(iter(failures.items()))
    wanted = [_wanted_of_job(clause, job, on[0].empty) for clause, on in failures.items()]
    if all(wanted):
        values = dict(filter(None, wanted))
        lines = listing(f"+{name} = {value}" for name, value in values.items())
        edits = fixes.edit_shape(fit, shape, **values)
        return Fix(f"If the job is meant to run on these hosts, add {lines} to its submit file.", edits)
    read = reach(first, slots[0].empty)
    if first in slots[0].own_clauses or (read and all(name in slots[0].empty for name in read)):
        return Fix("These hosts are closed to every job. Have their administrator mend what closed them.")
    if fit.job.serial:
        return Fix("Change the job so that it passes that clause, or ask these hosts' administrator.")
    starts = [(host, setting) for host in hosts if (setting := host.setting("START"))]
    lifted = "the clauses of START that are no health checks, and all of PREEMPT"
    advice = f"If the site agrees, let every parallel job pass {lifted}. Other jobs are judged as before."
    if later := {setting.file or "" for host, setting in starts if fixes.outranks_fragment(host, setting)}:
        advice += (
            f" First move START out of {listing(sorted(later))}, where it overrides init, "
            "into 50-site.config."
        )
    elif all(host.has_fragment for host in hosts) and "scheduler" not in read:
        return Fix(
            "That is the site's rule, which init has kept. Change the job, or the site's START. "
            f"With init --amend --keep-start health, parallel jobs would pass {lifted}."
        )
    return Fix(
        advice, tuple(fixes.init(host, fit.capacity.schedd, "--keep-start", "health") for host in hosts)
    )


def _wanted_of_job(clause: str, job: Ad, slot: Ad) -> tuple[str, str] | None:
    """The attribute and value that a clause asks for, where it is the job's to set."""
    found = _ASKS_FOR.fullmatch(clause)
    if found is None or found["name"] in slot or found["name"] in job:
        return None
    name = found["name"]
    own = name.lower().startswith(_NEGOTIATORS_OWN) or name.lower() in _NOT_SETTABLE
    return None if own or not (found["scope"] or found["value"]) else (name, found["value"] or "true")
