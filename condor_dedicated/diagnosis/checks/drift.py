"""Hosts that have moved away from what init wrote, or from each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Optional

from condor_dedicated.condor.config.fragment import FILE_NAME, Policy
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.site_policy import has_earlier_format
from condor_dedicated.diagnosis.model.slots import Slot, Unavailable, hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import count, host_ranges, listing, shortened

Policies = Mapping[Slot, Optional[str]]  # one slot for each host


@rule("fragment-edited", Stage.ADVICE)
def fragment_edited(pool: Pool, jobs: Sequence[Job]) -> Results:
    for host in pool.configured_hosts:
        for file in host.files:
            if file.read and "edited" in file.faults:
                yield warning(
                    "a file that init wrote has been edited since",
                    (f"{file.path} no longer matches the checksum in its first line.",),
                    _restore(pool, host, file.path),
                    (host.name,),
                )


def _restore(pool: Pool, host: Host, path: str) -> Fix:
    if fixes.path_on(host, path).name != FILE_NAME:
        return Fix(
            f"init looks after {FILE_NAME} only, yet HTCondor reads this copy too. "
            "Move it out of the folder, or render it again with init --output."
        )
    served = (name for name in pool.schedds if any(slot.serves(scheduler_of(name)) for slot in host.slots))
    advice = "Move what you want to keep into a file of your own, then let init write its file again."
    command = fixes.init(host, next(served, pool.schedd if host.slots else None), "--force")
    return Fix(f"{advice} It keeps a backup.", (command,))


@rule("policy-outdated", Stage.ADVICE, Needs(slots="DedicatedPolicy"))
def policy_outdated(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd, slots in pool.slots_by_schedd.items():
        if hosts := hosts_of(slot for slot in slots if has_earlier_format(slot)):
            commands = tuple(fixes.init(pool.host(name), schedd) for name in hosts)
            advice = (
                "Run init again, there and on the submit host. It keeps the settings that you chose. "
                "The site's rules then bind parallel jobs, also those that run now."
            )
            yield info(
                "hosts have the policy of an earlier release of init",
                ("Its defaults lift the site's rules, evict jobs, and can stall the schedd.",),
                Fix(advice, commands),
                hosts,
            )


@rule("policy-drift", Stage.ADVICE, Needs(slots="DedicatedPolicy"))
def policy_drift(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd, slots in pool.slots_by_schedd.items():
        hosts: dict[str, Slot] = {}
        for slot in slots:
            if slot.unavailable is not Unavailable.OFFLINE:  # its ad is as old as its last day at work
                hosts.setdefault(slot.host.lower(), slot)
        policies = {slot: (slot.kind.policy or "").lower() or None for slot in hosts.values()}
        if len(set(policies.values())) > 1:
            if "slots" in pool.snapshot.partial:
                raise CannotTell("part of the slots could not be read")
            yield from _drifted(pool, schedd, policies)


def _drifted(pool: Pool, schedd: str, policies: Policies) -> Results:
    """Hosts of one kind set their own standard. One that is alone of its kind is held to the pool's."""
    kinds: dict[tuple[str | None, str | None], dict[Slot, str | None]] = {}
    for slot, policy in policies.items():
        kinds.setdefault((slot.kind.opsys, slot.group), {})[slot] = policy
    strays: dict[Slot, str | None] = {}
    for kind in kinds.values():
        if sum(policy is not None for policy in kind.values()) > 1:
            yield from _compared(pool, schedd, kind, kind)
        else:
            strays.update(kind)
    yield from _compared(pool, schedd, strays, policies)


def _compared(pool: Pool, schedd: str, suspects: Policies, peers: Policies) -> Results:
    tally = Counter(policy for policy in peers.values() if policy)
    most = max(tally.values())
    leaders = sorted(policy for policy, number in tally.items() if number == most)
    odd = [slot for slot, policy in suspects.items() if [policy] != leaders]
    if not odd:
        return
    hosts = sorted(slot.host for slot in odd)
    if len(leaders) > 1:
        summary = "dedicated hosts differ in their policy, and none is the most common"
        command = "condor-dedicated init --amend --policy POLICY --reconfig"
        fix = Fix(f"Choose one, and on the other hosts run: {command}.")
    else:
        summary = f"dedicated hosts differ from the usual policy, {shortened(leaders[0], 40)}"
        fix = Fix("Give these hosts the configuration of the others.")
        if leaders[0] in [policy.value for policy in Policy]:
            commands = tuple(fixes.init(pool.host(name), schedd, "--policy", leaders[0]) for name in hosts)
            fix = Fix("Unless it is meant, give them that policy.", commands)
    yield warning(summary, _census(peers), fix, hosts)


def _census(policies: Policies) -> tuple[str, ...]:
    hosts: dict[str | None, list[str]] = {}
    for slot, policy in policies.items():
        hosts.setdefault(policy, []).append(slot.host)
    ranked = sorted(hosts, key=lambda policy: (policy is None, -len(hosts[policy]), policy or ""))
    lines = [
        f"{shortened(policy or 'No DedicatedPolicy, so not set up by init', 60)}: "
        f"{count(len(hosts[policy]), 'host')}, {host_ranges(hosts[policy])}"
        for policy in ranked[:5]
    ]
    rest = [shortened(policy or "none", 40) for policy in ranked[5:]]
    return (*lines, *([f"Also {listing(rest)}"] if rest else []))
