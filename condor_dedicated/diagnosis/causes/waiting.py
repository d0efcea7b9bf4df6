"""Why a job that fits the empty pool does not fit it now."""

from __future__ import annotations

import enum
import re
from collections import Counter

from condor_dedicated.classads.syntax import reach
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes import clauses, serial_jobs
from condor_dedicated.diagnosis.causes.lost_hosts import reasons_of
from condor_dedicated.diagnosis.matching.autocluster import matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.merge import merge
from condor_dedicated.diagnosis.model.capacity import Claim
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.slots import Slot, Unavailable, hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, error, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import count, duration, host_ranges, listing

_HOLDERS_SHOWN = 5
_OF_THE_OWNER = re.compile(r"(keyboard|console)idle|(total)?loadavg|cpu(is)?busy.*")
_STATES = {
    Unavailable.DRAINED: "drained",
    Unavailable.MAINTENANCE: "drained for maintenance",
    Unavailable.OFFLINE: "offline",
    Unavailable.OWNER: "in the Owner state",
    Unavailable.SHUTTING_DOWN: "closed by their own Requirements, as in a peaceful shutdown",
    Unavailable.BROKEN: "broken",
    None: "closed to it for the moment",
}


class _Obstacle(enum.Enum):
    """What has to go for a job to fit."""

    LOST_CLAIMS, IDLE_CLAIMS, OTHER_JOBS, CLOSED_SLOTS = range(4)


def _obstacle(fit: Fit) -> _Obstacle:
    capacity = fit.capacity
    if capacity.lost and fit.fits(capacity.with_lost_released, matches_now):
        return _Obstacle.LOST_CLAIMS
    if capacity.idle and fit.fits(capacity.with_idle_released, matches_now):
        return _Obstacle.LOST_CLAIMS if len(capacity.lost) == len(capacity.idle) else _Obstacle.IDLE_CLAIMS
    return _Obstacle.OTHER_JOBS if fit.fits(capacity.empty, matches_now) else _Obstacle.CLOSED_SLOTS


def _shortfall(fit: Fit) -> str:
    shape = fit.tightest(fit.capacity.now, matches_now)
    room, needed = fit.room(shape, fit.capacity.now, matches_now), fit.needs[shape]
    if room < needed:
        return f"there is room for {room} of its {count(needed, 'node')}"
    return "its nodes do not all fit"


def _cores(claims: list[Claim]) -> str:
    return count(sum(claim.cores for claim in claims), "core")


@rule("claims-lost", Stage.FIT_NOW)
def claims_lost(fit: Fit) -> Results:
    if fit.shared(_obstacle) is not _Obstacle.LOST_CLAIMS:
        return
    lost = fit.capacity.lost
    names = listing((claim.name for claim in lost), 3)
    vacate, hosts = fixes.give_back(fit.capacity, lost), hosts_of(claim.slot for claim in lost)
    shortfall = f"These claims hold {_cores(lost)}, and without them {_shortfall(fit)}."
    if fit.capacity.forgotten:
        evidence = [f"{names} went idle before the schedd last started, as after a crash.", shortfall]
        fix = Fix("Vacate those hosts, once they run no job. Or wait for the claims' lease to end.", vacate)
        yield error("the schedd restarted, and forgot the claims that it held", evidence, fix, hosts)
        return
    evidence = [
        f"SchedLog, on every pass: claim id not found for new dynamic slot {names}",
        shortfall,
    ]
    submit = fit.pool.submit_host(fit.capacity.schedd)
    fix = Fix(
        "Vacate those hosts, once they run no job. If it recurs, set NEGOTIATOR_CYCLE_DELAY back to its "
        f"default of 20 s, or use static slots, or upgrade the schedd on {submit.name}.",
        vacate,
    )
    summary = "the schedd holds claims that it has lost track of"
    yield error(summary, evidence, fix, hosts)


@rule("idle-claims", Stage.FIT_NOW, Needs(schedd="UNUSED_CLAIM_TIMEOUT"))
def idle_claims(fit: Fit) -> Results:
    if fit.shared(_obstacle) is not _Obstacle.IDLE_CLAIMS:
        return
    capacity, idle = fit.capacity, fit.capacity.idle
    sizes = Counter(f"{count(c.cores, 'core')} and {c.ad.integer('Memory')} MB" for c in idle)
    evidence = [
        f"The scheduler keeps {count(len(idle), 'idle claim')}, of {listing(sizes, 3)}. "
        "A claim is not resized, and holds one node at most."
    ]
    if capacity.claim_timeout:
        youngest = max(claim.changed for claim in idle)
        left = max(youngest + capacity.claim_timeout - fit.pool.snapshot.taken, 0)
        evidence.append(
            f"The last expires in about {duration(left)}: UNUSED_CLAIM_TIMEOUT is {capacity.claim_timeout} s."
        )
    else:
        evidence.append("They never expire: UNUSED_CLAIM_TIMEOUT is 0.")
    submit = fit.pool.submit_host(capacity.schedd)
    shorter = fixes.init(submit, None, "--role", "submit", "--unused-claim-timeout", "30")
    advice = (
        f"{'Wait, or have' if capacity.claim_timeout else 'Have'} unused claims given back after 30 s. "
        "That also drops the claims that are gathered for a big job, if it waits for longer."
    )
    fix = Fix("Wait.") if 0 < capacity.claim_timeout <= 60 else Fix(advice, (shorter,))
    summary = "leftover claims of another shape hold the cores"
    yield (info if capacity.claim_timeout else warning)(
        summary, evidence, fix, hosts_of(claim.slot for claim in idle)
    )


def _holder(claim: Claim) -> str:
    user = (claim.ad.string("RemoteOwner") or claim.ad.string("RemoteUser") or "").partition("@")[0]
    if claim.job:
        return f"Parallel {claim.job.title} of {claim.job.owner or user}"
    cluster = (claim.ad.string("JobId") or "").partition(".")[0]
    schedd = (claim.ad.string("GlobalJobId") or "").partition("#")[0]
    elsewhere = f" on {schedd}" if schedd and schedd != schedd_of(claim.slot.scheduler or "") else ""
    kind = "Parallel" if claim.parallel else "Serial"
    return f"{kind} job {cluster}{elsewhere} of {user}" if cluster else f"A claim of {user or 'another user'}"


@rule("resources-busy", Stage.FIT_NOW, Needs(slots="CurrentRank RemoteOwner JobId GlobalJobId"))
def resources_busy(fit: Fit) -> Results:
    if fit.shared(_obstacle) is not _Obstacle.OTHER_JOBS:
        return
    shape = fit.tightest(fit.capacity.now, matches_now)
    holders: dict[str, list[Claim]] = {}
    for claim in fit.capacity.claims:
        if not claim.idle and matches_ever(shape.matches[claim.slot.index], claim.slot):
            holders.setdefault(_holder(claim), []).append(claim)
    biggest = sorted(holders, key=lambda holder: -len(holders[holder]))
    evidence = [
        f"{holder} has {_cores(holders[holder])} on {host_ranges(c.slot.host for c in holders[holder])}."
        for holder in biggest[:_HOLDERS_SHOWN]
    ]
    if rest := biggest[_HOLDERS_SHOWN:]:
        evidence.append(
            f"{len(rest)} more have {_cores([claim for holder in rest for claim in holders[holder]])}."
        )
    fix = None
    if outranked := fit.shared(serial_jobs.outranked):
        evidence.append(
            f"RANK prefers this job on {count(len(outranked), 'slot')}; the jobs there go once retired."
        )
    elif fit.capacity.reserved:
        evidence.append(f"Cores are being held: {_reserved_for(fit)}.")
    elif fit.shared(serial_jobs.in_the_way) and not fit.job.serial:
        fix = Fix("Wait. To have serial jobs make way, see condor-dedicated explain resources-busy.")
    yield info(f"other jobs have the slots; {_shortfall(fit)}", evidence, fix, detail=Detail.SLOTS_TAKEN)


@rule("slots-unavailable", Stage.FIT_NOW)
def slots_unavailable(fit: Fit) -> Results:
    if fit.shared(_obstacle) is not _Obstacle.CLOSED_SLOTS:
        return
    shape = fit.tightest(fit.capacity.empty, matches_now)
    pairs = ((slot, shape.matches[slot.index]) for slot in fit.capacity.slots)
    away = [slot for slot, match in pairs if matches_ever(match, slot) and not matches_now(match, slot)]
    states: dict[Unavailable | None, list[Slot]] = {}
    for slot in away:
        states.setdefault(slot.unavailable, []).append(slot)
    evidence = [
        f"{count(len(slots), 'slot')} on {host_ranges(hosts_of(slots))}: {_STATES[state]}."
        for state, slots in states.items()
    ]
    evidence += dict.fromkeys(
        f"Its Requirements: {s.ad['Requirements']}" for s in states.get(Unavailable.BROKEN, ())
    )
    serviced = {slot.host: slot.kind.drained for slot in away if slot.kind.drained}
    evidence += reasons_of(serviced)
    delays = {c: on for c, on in clauses.failing(fit, shape, "delays").items() if "DedicatedDrain" not in c}
    of_start = {clause: slots for clause, slots in delays.items() if clause not in shape.requirements.clauses}
    evidence += [*clauses.show(fit, shape, delays), *clauses.places(fit.pool, of_start)]
    fix = None
    closed = [] if fit.job.serial else _closed_by_the_owner(fit, of_start)
    reserved = [slot.host for slot in away if slot.host in fit.capacity.reserved]
    if serviced:
        fix = Fix("Wait. Once the work on them is done, open them again.", fixes.undrain(fit.pool, serviced))
    elif reserved:
        evidence.append(f"A reservation holds {host_ranges(reserved)}, until that job starts.")
    elif drained := list(map(fit.pool.host, hosts_of(states.get(Unavailable.DRAINED, ())))):
        commands = tuple(fixes.command(host, "condor_drain", "-cancel", host.name) for host in drained)
        fix = Fix(
            "If the draining is no longer wanted, cancel it. The host then takes every job again.", commands
        )
    elif overridden := [one for host in closed if (one := _overridden(fit, host, evidence))]:
        yield merge(overridden)[0]
        return
    elif closed:
        advice = (
            "Wait, or have init waive the owner for parallel jobs, which then start while someone uses the "
            "host. It keeps the site's other rules, and has to run again after each change to START."
        )
        fix = Fix(advice, tuple(fixes.init(host, fit.capacity.schedd) for host in closed))
    summary = f"slots that it needs are {listing(map(_STATES.get, states))}"
    if serviced:
        summary += f" ({reasons_of(serviced)[0]})"
    elif reserved:
        summary = _reserved_for(fit)
    yield info(summary, evidence, fix, hosts_of(away))


def _reserved_for(fit: Fit) -> str:
    hosts, jobs = host_ranges(fit.capacity.reserved), set(fit.capacity.reserved.values())
    if fit.job.cluster in jobs:
        return f"it has a reservation of {hosts}, and starts when the jobs there have ended"
    return f"{hosts} {'is' if len(fit.capacity.reserved) == 1 else 'are'} reserved for job {listing(jobs)}"


def _closed_by_the_owner(fit: Fit, delays: dict[str, list[Slot]]) -> list[Host]:
    slots = (
        slot
        for clause, slots in delays.items()
        if any(map(_OF_THE_OWNER.fullmatch, reach(clause, slots[0].ad)))
        for slot in slots
    )
    return list(map(fit.pool.host, hosts_of(slots)))


def _overridden(fit: Fit, host: Host, evidence: list[str]) -> Finding | None:
    setting = host.setting("START")
    if not (host.has_fragment and setting and fixes.outranks_fragment(host, setting)):
        return None
    return warning(
        f"START in {setting.file} overrides init, and keeps it waiting for the hosts' owners",
        evidence,
        fixes.move_before_fragment(host, setting, fit.capacity.schedd),
        (host.name,),
    )
