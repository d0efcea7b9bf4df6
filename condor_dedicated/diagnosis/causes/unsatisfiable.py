"""Why a job would not fit even if its scheduler's slots were empty."""

from __future__ import annotations

import enum
from dataclasses import replace

from condor_dedicated.condor.codes import IDLE
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes import clauses
from condor_dedicated.diagnosis.causes.scheduler_name import KNOB, repair
from condor_dedicated.diagnosis.fixes.alternatives import Smaller, amount, hosts_to_add, smaller_node
from condor_dedicated.diagnosis.matching.autocluster import (
    AutoCluster,
    ignoring_both,
    ignoring_requirements,
    ignoring_start,
    matches_ever,
)
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, Severity, error
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import count, host_ranges, listing, shortened


class _Misfit(enum.Enum):
    """What keeps a job from the empty pool."""

    GROUP, REQUIREMENTS, START, SIZE, NUMBER = range(5)


def _misfit(fit: Fit) -> _Misfit:
    empty = fit.capacity.empty
    if fit.job.needs_group and fit.fits(empty, matches_ever, grouped=False):
        return _Misfit.GROUP
    shape = _tightest(fit)
    matches = shape.tally(empty)
    if not fit.room(shape, empty, matches_ever, grouped=False):
        if all(match.job_refuses for match in matches):
            return _Misfit.REQUIREMENTS
        if fit.room(shape, empty, ignoring_start, grouped=False):
            return _Misfit.START
        return _Misfit.REQUIREMENTS if fit.room(shape, empty, ignoring_both, grouped=False) else _Misfit.SIZE
    if any(match.slot_refuses for match in matches) and fit.fits(empty, ignoring_start):
        return _Misfit.START
    job_refuses = any(match.job_refuses for match in matches)
    if job_refuses and (fit.fits(empty, ignoring_requirements) or fit.fits(empty, ignoring_both)):
        return _Misfit.REQUIREMENTS
    return _Misfit.NUMBER


def _tightest(fit: Fit) -> AutoCluster:
    return fit.tightest(fit.capacity.empty, matches_ever)


@rule("job-requirements", Stage.FIT_EMPTY)
def job_requirements(fit: Fit) -> Results:
    if fit.shared(_misfit) is _Misfit.REQUIREMENTS:
        yield clauses.requirements_refuse(fit, _tightest(fit))


@rule("start-rejects-job", Stage.FIT_EMPTY, Needs(startd="START"))
def start_rejects_job(fit: Fit) -> Results:
    if fit.shared(_misfit) is _Misfit.START:
        yield clauses.start_refuses(fit, _tightest(fit))


def host_to_blame(fit: Fit) -> Finding | None:
    """A single host's fault is the job's cause where it took slots that the job needs."""
    for fault in fit.capacity.faults:
        hosts = list(map(fit.pool.host, fault.hosts))
        if fault.id == "config-error":
            # What such a host would offer is unknown, so it is blamed only where numbers are what lacks.
            lost = any(not h.slots and h.should_run("STARTD") and h.setting(KNOB) for h in hosts)
            decisive = lost and all(fit.room(shape, fit.capacity.empty, matches_ever) for shape in fit.needs)
            # Release 25 carries on after a START that it cannot parse, and refuses every job.
            closed = fault.detail is Detail.START and any(
                shape.matches[slot.index].slot_refuses
                for shape in fit.needs
                for h in hosts
                for slot in h.slots
            )
            decisive = decisive or (closed and fit.fits(fit.capacity.empty, ignoring_start))
        else:
            decisive = fault.detail is not Detail.OTHER_SCHEDD and bool(fit.shared(hosts_to_add, fault.hosts))
        if decisive:
            return replace(fault, severity=Severity.ERROR)
    return None


def _undedicated_hosts(fit: Fit) -> tuple[list[str], Fix | None]:
    names = [] if fit.job.serial else fit.shared(hosts_to_add)
    if not names:
        return [], None
    commands = tuple(c for name in names for c in repair(fit.pool.host(name), fit.capacity.schedd).commands)
    advice = f"Making {host_ranges(names)} dedicated is enough. Their other jobs run as before."
    return names, Fix(advice, commands)


def _shrink(fit: Fit, shape: AutoCluster, smaller: Smaller) -> Fix:
    edit = fixes.edit_shape(fit, shape, **{smaller.attribute: smaller.size})
    carved = [claim for claim in fit.capacity.idle if claim.slot.partitionable]
    request = fixes.asking_for(fit.job, smaller.resource, smaller.size)
    advice = f"The job fits with {request}"
    then = ", once the idle claims of the old size expire or are given back" if edit and carved else ""
    effect = " If that is enough for it:" if edit else ""
    if smaller.resource == "cpus" and not fit.job.serial:
        nodes, cores = fit.job.nodes, fit.job.cores
        if cores % smaller.size == 0 and len(fit.job.procs) == 1 and smaller.room >= cores // smaller.size:
            more = cores // smaller.size
            wider = fixes.asking_for(fit.job, "nodes", more)
            advice = f"The job keeps its {cores} cores, and fits, with {wider} and {request}"
            edit = fixes.edit_shape(fit, shape, RequestCpus=smaller.size, MinHosts=more, MaxHosts=more)
        else:
            effect = f" It then has {nodes * smaller.size} cores, and so ranks, in place of {cores}.{effect}"
    return Fix(f"{advice}{then}.{effect}", edit and edit + fixes.give_back(fit.capacity, carved))


def _oversize(fit: Fit, shape: AutoCluster) -> tuple[str, list[str]]:
    slots = [slot for slot in fit.capacity.slots if not shape.matches[slot.index].job_refuses]
    asked = dict(shape.matches[slots[0].index].request.asked)
    most = {name: max(shape.usable(slot, slot.total).get(name, 0) for slot in slots) for name in asked}
    short = [name for name in asked if asked[name] > most[name]]
    if short:
        summary = (
            f"one node needs {listing(amount(name, asked[name]) for name in short)}, and no slot has that"
        )
        evidence = [f"The most that an empty slot has is {amount(name, most[name])}." for name in short]
    else:
        summary = "no single slot has all that one node needs"
        evidence = [f"One node needs {listing(amount(name, size) for name, size in asked.items())}."]
    devices = shape.requirements.device_counts
    evidence += [f"Only devices count that pass: {devices[name]}" for name in short if name in devices]
    if "cpus" in short and not any(slot.partitionable for slot in slots):
        evidence.append(
            "These slots are static, and a node cannot span two; init --slots whole-machine joins them."
        )
    return summary, evidence


@rule("request-exceeds-slot", Stage.FIT_EMPTY)
def request_exceeds_slot(fit: Fit) -> Results:
    if fit.shared(_misfit) is not _Misfit.SIZE:
        return
    shape = _tightest(fit)
    summary, evidence = fit.shared(_oversize, shape)
    hosts, fix = _undedicated_hosts(fit)
    if not fix and (smaller := fit.shared(smaller_node, shape)):
        fix = _shrink(fit, shape, smaller)
    fix = fix or Fix("Request less for each node, or add a dedicated host that is big enough.")
    yield error(summary, evidence, fix, hosts)


def _hidden_costs(fit: Fit, shape: AutoCluster) -> list[str]:
    """Why fewer nodes fit than the slots' sizes and the job's requests suggest."""
    slots = {shape.matches[slot.index]: slot for slot in fit.capacity.slots}
    lines = []
    for match, slot in slots.items():
        asked, rounded = (dict(sizes).get("memory") for sizes in (match.request.asked, match.request.rounded))
        if asked and rounded and rounded > asked:
            lines.append(f"The startd rounds its {asked:.0f} MB of memory up to {rounded:.0f}.")
        lines += [
            f"Of the {amount(name, slot.total[name])} on {slot.host}, {fitting:.0f} pass: "
            f"{shortened(shape.requirements.ad.get(f'Require{name}', ''))}"
            for name, fitting in match.devices
            if 0 <= fitting < slot.total.get(name, 0)
        ]
    if disk := max((dict(match.request.asked).get("disk", 0) for match in slots), default=0):
        full = {slot.host for slot in fit.capacity.slots if slot.total.get("disk", disk) < disk}
        lines += [f"There is too little space on the scratch disk of {host_ranges(full)}."] if full else []
    return list(dict.fromkeys(lines))[:3]


@rule("not-enough-resources", Stage.FIT_EMPTY)
def not_enough_resources(fit: Fit) -> Results:
    if fit.shared(_misfit) is not _Misfit.NUMBER:
        return
    shape = _tightest(fit)
    job, room = fit.job, fit.room(shape, fit.capacity.empty, matches_ever, grouped=False)
    smaller = fit.shared(smaller_node, shape)
    if len(fit.needs) > 1:
        summary = f"its {job.nodes} nodes do not fit together, even on the empty pool"
        evidence = [
            f"Proc {listing(fit.procs[each])} needs {count(nodes, 'node')}; "
            f"by itself, {fit.room(each, fit.capacity.empty, matches_ever, grouped=False)} would fit."
            for each, nodes in fit.needs.items()
        ]
    else:
        summary = f"it needs {job.nodes} nodes, and the empty pool holds {room}"
        other = f", or {job.nodes} with {fixes.asking_for(job, *smaller[:2])}" if smaller else ""
        evidence = [f"{count(room, 'node')} of this shape {'fits' if room == 1 else 'fit'}{other}."]
        if not any(slot.partitionable for slot in fit.capacity.slots):
            evidence.append("The slots are static, so each holds one node.")
        evidence += fit.shared(_hidden_costs, shape)

    hosts, fix = _undedicated_hosts(fit)
    if not fix and smaller:
        fix = _shrink(fit, shape, smaller)
    fewer = fit.room(shape, fit.capacity.empty, matches_ever)
    if not fix and len(job.procs) == 1 and fewer:
        left = job.cores * fewer // job.nodes
        advice = (
            f"Add dedicated hosts, or use {fixes.asking_for(job, 'nodes', fewer)}. "
            f"It then has {count(left, 'core')}, and so ranks, in place of {job.cores}."
        )
        fix = Fix(advice, fixes.edit_shape(fit, shape, MinHosts=fewer, MaxHosts=fewer))
    fix = fix or Fix("Ask for fewer or smaller nodes, or add dedicated hosts.")
    yield error(summary, evidence, fix, hosts)


@rule("not-enough-resources", Stage.JOB)
def skipped_in_log(pool: Pool, job: Job) -> Results:
    """Without the slots' ads, the scheduler's own count of cores is all that there is to go by."""
    nodes, cores = pool.log.skipped.get(job.cluster or 0, (0, 0))
    if cores and pool.snapshot.slots is None and job.status == IDLE:
        said = (
            f"SchedLog, {pool.log.stamp}: it requests more nodes ({nodes}) than exist in the pool ({cores})"
        )
        fix = Fix(f"Add dedicated hosts, or use {fixes.asking_for(job, 'nodes', cores)} at most.")
        yield error(f"it needs {nodes} nodes, and there are {cores} cores", [said], fix)


@rule("scheduling-group", Stage.FIT_EMPTY)
def scheduling_group(fit: Fit) -> Results:
    if fit.shared(_misfit) is not _Misfit.GROUP:
        return
    room = _tightest(fit).room(fit.capacity.empty, matches_ever)
    if rooms := [(group, nodes) for group, nodes in room.most_common() if group is not None]:
        summary = f"it wants its {fit.job.nodes} nodes in one scheduling group, and none holds them"
        evidence = [f"Nodes that fit, by group: {listing(f'{nodes} in {group}' for group, nodes in rooms)}."]
    else:
        summary = "it wants a scheduling group, and no slot is in one"
        evidence = ["No slot advertises ParallelSchedulingGroup. It must be set, and listed in STARTD_ATTRS."]
    # A group that the scheduler once tried stays pinned in the job's Requirements, through Matched_PSG.
    unpinned = {"Matched_PSG": "true"} if "Matched_PSG" in fit.job.ad else {}
    fix = Fix(
        "Put enough hosts in one group, with condor-dedicated init --group NAME, or let the job span groups.",
        fixes.edit_job(fit.pool, fit.job, None, WantParallelSchedulingGroups="false", **unpinned),
    )
    yield error(summary, evidence, fix)
