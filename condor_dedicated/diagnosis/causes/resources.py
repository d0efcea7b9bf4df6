"""Whether a scheduler has any resources, and if not, why: "Found 0 potential dedicated resources"."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.diagnosis.causes import daemons
from condor_dedicated.diagnosis.causes.scheduler_name import KNOB, repair, where
from condor_dedicated.diagnosis.merge import merge
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, RuleRunner, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, Severity, error
from condor_dedicated.util.text import count, host_ranges


class Resources(NamedTuple):
    """What is wrong with a scheduler's hosts. `obstacles` leave it no slot; `faults` are single hosts'."""

    obstacles: list[Finding]
    faults: list[Finding]


def examine(pool: Pool, schedd: str | None, rules: RuleRunner) -> Resources:
    found = rules.findings(Stage.HOSTS, pool, schedd)
    broken = merge(f for f in found if f.id == "config-error")
    explained = {host for finding in broken for host in finding.hosts}
    stopped = merge(f for f in found if f.id == "startd-down" and f.hosts[0] not in explained)
    misnamed = merge(f for f in found if f.id not in ("config-error", "startd-down"))
    # A host that has slots is past its configuration error, and one with another role has no slots to lose.
    fatal = [finding for finding in broken if any(_has_lost_its_slots(pool, name) for name in finding.hosts)]

    if daemons.has_no_slots(pool):
        return Resources(_as_errors(fatal) or rules.findings(Stage.RESOURCES, pool, schedd), broken)
    if not _finds_nothing(pool, schedd):
        return Resources([], [*broken, *misnamed, *stopped])
    mistakes = sorted(misnamed, key=lambda f: (f.detail is Detail.OTHER_SCHEDD, -len(f.hosts)))
    on_execute_hosts = [f for f in broken if f not in fatal and any(pool.host(h).slots for h in f.hosts)]
    obstacles = (
        [*fatal, *mistakes] or on_execute_hosts or merge(rules.findings(Stage.RESOURCES, pool, schedd))
    )
    return Resources(_as_errors(obstacles), [*broken, *stopped])


def _has_lost_its_slots(pool: Pool, name: str) -> bool:
    host = pool.host(name)
    other_role = host is pool.central_manager or any(host is pool.submit_host(s) for s in pool.schedds)
    return not host.slots and (host.should_run("STARTD") or not (other_role or host.master))


def _as_errors(findings: list[Finding]) -> list[Finding]:
    return [replace(finding, severity=Severity.ERROR) for finding in findings]


def _finds_nothing(pool: Pool, schedd: str | None) -> bool:
    if not pool.is_whole("slots"):
        return (
            pool.log.found == 0 and schedd in (None, pool.log.schedd or schedd) and not _served(pool, schedd)
        )
    computed = pool.engine is None and any("(" in slot.ad.get(KNOB, "") for slot in pool.slots)
    return not computed and not _served(pool, schedd) and not pool.lacks_hosts


def _served(pool: Pool, schedd: str | None) -> bool:
    if schedds := [schedd] if schedd else pool.schedds:
        return any(pool.slots_of(scheduler_of(name)) for name in schedds)
    return any(pool.by_scheduler)


@rule("no-dedicated-resources", Stage.RESOURCES)
def no_dedicated_resources(pool: Pool, schedd: str | None) -> Results:
    if daemons.has_no_slots(pool):
        return
    hosts = [host for host in pool.hosts.values() if host.should_run("STARTD")]
    misplaced = [host for host in pool.hosts.values() if host.value(KNOB) and not host.should_run("STARTD")]
    if not pool.is_whole("slots"):
        summary = "no slot names this scheduler"
        evidence = [
            f"SchedLog: {pool.log.stamp} Found 0 potential dedicated resources",
            "Whether the name is missing or wrong takes the slots' ads to tell: condor_status -long",
        ]
    else:
        summary = "no slot names a dedicated scheduler"
        evidence = [f"The pool has {count(len(pool.slots), 'slot')}, and none advertises {KNOB}."]
    if misplaced:
        evidence.append(
            f"{KNOB} is set on {host_ranges(host.name for host in misplaced)}, which runs no startd. "
            "It counts only on the execute nodes."
        )
    advice = "Make the execute nodes dedicated resources. Their other jobs run as before."
    for host in hosts:
        yield error(
            summary, [*evidence, *where(host)], Fix(advice, repair(host, schedd).commands), [host.name]
        )
    if not hosts:
        advice = "On each execute node, as its administrator, run: condor-dedicated init --reconfig"
        yield error(summary, evidence, Fix(advice))
