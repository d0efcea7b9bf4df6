"""Nodes that lag behind the others of their job, or have left it. HTCondor shows such a job as running."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.timers import SLACK
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Command, Fix, Node, NodeState, Verdict, error, info, warning
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.util.text import duration, host_ranges, listing, plural

_BEHIND_OTHERS = 30  # seconds for which a node may lag behind the last of its job's that got on
_ALL_SLOW = 120  # and for which all of them may take
_SLOWEST_LINK = 1  # MB/s
_BEFORE_THE_PROGRAM = (NodeState.CLAIMED, NodeState.HAS_INPUT)
_QUEUES = {"input": ("Upload", "MAX_CONCURRENT_UPLOADS"), "output": ("Download", "MAX_CONCURRENT_DOWNLOADS")}


def _in_state(capacity: Capacity, job: Job, *states: NodeState) -> list[Node]:
    return [node for node in capacity.nodes(job) if node.state in states]


def _named(nodes: Sequence[Node]) -> str:
    numbers = listing((node.number for node in nodes), 4)
    return f"{plural('node', len(nodes))} {numbers} on {host_ranges(node.host for node in nodes)}"


def _hosts(nodes: Sequence[Node]) -> list[str]:
    return sorted({node.host for node in nodes})


def _stood_still(capacity: Capacity, job: Job) -> int:
    """Seconds since the last thing that any node is known to have done."""
    times = (job.ad.integer("ShadowBday"), *(node.since for node in capacity.nodes(job)))
    return capacity.pool.snapshot.taken - max(time or 0 for time in times)


def _starter_logs(pool: Pool, job: Job, nodes: Sequence[Node]) -> tuple[Command, ...]:
    firsts = {node.host: node.slot.partition("@")[0] for node in reversed(nodes)}
    submit = pool.submit_host(job.schedd)
    return tuple(
        fixes.command(submit, "condor_fetchlog", it, f"STARTER.{firsts[it]}") for it in sorted(firsts)
    )


@rule("transfer-queue", Stage.STARTED)
def transfer_queue(capacity: Capacity, job: Job) -> Results:
    if job.status != RUNNING or not job.ad.boolean("TransferQueued"):
        return
    pool, schedd = capacity.pool, capacity.schedd_ad
    what = "output" if job.ad.boolean("TransferringOutput") else "input"
    way, setting = _QUEUES[what]
    used, most = (schedd.integer(f"TransferQueue{it}{way}ing") for it in ("Num", "Max"))
    evidence = [f"Places taken: {used} of {most} ({setting})."] if most else []
    holders = [
        ad
        for ad in pool.snapshot.jobs or ()
        if ad.boolean(f"Transferring{what}") and not ad.boolean("TransferQueued")
    ]
    holders.sort(key=lambda ad: ad.integer("ShadowBday") or 0)
    for ad in holders[:3]:
        since = duration(pool.snapshot.taken - (ad.integer("ShadowBday") or pool.snapshot.taken))
        evidence.append(
            f"Job {ad.integer('ClusterId')} of {ad.string('Owner')} has a place, for "
            f"{host_of(ad.string('RemoteHost') or 'a host')}. It started {since} ago."
        )
    advice = f"Wait. If one slow host keeps the places, drain it and vacate its jobs; or raise {setting}."
    long = _stood_still(capacity, job) > _ALL_SLOW
    yield (warning if long else info)(
        f"its {what} waits in the schedd's transfer queue", evidence, Fix(advice)
    )


@rule("slow-transfer", Stage.STARTED)
def slow_transfer(capacity: Capacity, job: Job) -> Results:
    slow = _in_state(capacity, job, NodeState.RECEIVING, NodeState.SENDING)
    if not slow or job.ad.boolean("TransferQueued"):
        return
    waited, others = _stood_still(capacity, job), job.nodes - len(slow)
    advice = (
        "Wait, or look at the link and the scratch disk there, and at any plug-in that fetches a URL. "
        "condor-dedicated selftest --all measures each host's link."
    )
    if slow[0].state is NodeState.SENDING:
        if others and waited > _BEHIND_OTHERS and len(_in_state(capacity, job, NodeState.ENDED)) == others:
            evidence = [f"The other nodes had ended, and sent theirs, {duration(waited)} ago."]
            yield warning(
                f"the output of {_named(slow)} is still on its way", evidence, Fix(advice), _hosts(slow)
            )
        return
    megabytes = job.ad.integer("TransferInputSizeMB") or 0
    # Nodes share the submit host's link, so one may well take as long again as the first ones did.
    taken_by_others = capacity.pool.snapshot.taken - waited - (job.ad.integer("ShadowBday") or 0)
    patience = (
        _BEHIND_OTHERS + taken_by_others if others else _ALL_SLOW + megabytes * job.nodes / _SLOWEST_LINK
    )
    if waited > patience:
        evidence = [f"Each node gets about {megabytes} MB."]
        evidence += [f"The other nodes had theirs {duration(waited)} ago."] if others else []
        yield warning(f"its input has yet to reach {_named(slow)}", evidence, Fix(advice), _hosts(slow))


@rule("node-not-started", Stage.STARTED)
def node_not_started(capacity: Capacity, job: Job) -> Results:
    pool, late = capacity.pool, _in_state(capacity, job, *_BEFORE_THE_PROGRAM)
    begun = _in_state(capacity, job, NodeState.RUNNING, NodeState.ENDED)
    waited = _stood_still(capacity, job)
    if not late or _is_deferred(pool, job) or waited < (_BEHIND_OTHERS if begun else _ALL_SLOW):
        return
    got = "They have their input" if late[0].state is NodeState.HAS_INPUT else "No input is on its way"
    evidence = [f"{got}, and no node has got any further for {duration(waited)}."]
    hooks = [
        f"On {host}, the hook {hook.name} = {hook.value} runs before a job: {hook.place}"
        for host in _hosts(late)
        if (config := pool.host(host).config(Origin.STARTER))
        for hook in config.settings.values()
    ]
    suspect = (
        "See what that hook waits for" if hooks else "See what the starter waits for, such as a dead mount"
    )
    advice = f"{suspect}. The nodes then go on by themselves. Meanwhile drain the host. Its log:"
    fix = Fix(advice, _starter_logs(pool, job, late))
    yield error(f"its program has not begun on {_named(late)}", [*evidence, *hooks[:4]], fix, _hosts(late))


def _is_deferred(pool: Pool, job: Job) -> bool:
    return (
        "DeferralTime" in job.ad and (job.ad.integer("DeferralTime") or 2**62) + SLACK > pool.snapshot.taken
    )


@rule("node-ended", Stage.STARTED)
def node_ended(capacity: Capacity, job: Job) -> Results:
    """HTCondor ends a parallel job with node 0, or with the last node. Any other leaves it in silence."""
    pool = capacity.pool
    if not _in_state(capacity, job, NodeState.RUNNING) or capacity.is_reconnecting(job):
        return
    if gone := _in_state(capacity, job, NodeState.EVICTED, NodeState.SUSPENDED):
        how = "suspended" if gone[0].state is NodeState.SUSPENDED else "evicted"
        evidence = [
            "condor_drain, condor_vacate and a slot's policy do that. StartLog on that host says which."
        ]
        # condor_vacate_job does nothing once node 0 is gone, and a quick hold and release removes the job.
        advice = "Unless it can do without them, remove the job and submit it again. Its work so far is lost."
        fix = Fix(advice, fixes.on_job(pool, job, "condor_rm"))
        yield error(
            f"it is shown as running, but the startd has {how} {_named(gone)}", evidence, fix, _hosts(gone)
        )
    failed = [node for node in _in_state(capacity, job, NodeState.ENDED) if node.exit_code]
    # Our launcher ends all nodes once one fails, but node 0 may take long over the results.
    if failed and not job.is_ours and _stood_still(capacity, job) > SLACK:
        codes = listing(sorted({node.exit_code or 0 for node in failed}))
        advice = (
            "Read those nodes' error output. If only that host fails, look at its USER_JOB_WRAPPER and its "
            "software, and drain it. The other nodes probably wait in vain, so remove the job."
        )
        evidence = [f"The others have gone on for {duration(_stood_still(capacity, job))} since."]
        summary = f"it is shown as running, but {_named(failed)} exited with {codes}"
        yield error(summary, evidence, Fix(advice), _hosts(failed))


def how_far(capacity: Capacity, job: Job) -> tuple[Verdict, str]:
    """For a job that is shown as running, and of which no rule complains. Raises CannotTell."""
    born, now = job.ad.integer("ShadowBday"), capacity.pool.snapshot.taken
    if job.status != RUNNING or not born:
        return Verdict.RUNNING, ""
    if job.has_executed or len(_in_state(capacity, job, NodeState.RUNNING)) == job.nodes > 0:
        if ended := _in_state(capacity, job, NodeState.ENDED):
            return Verdict.RUNNING, f"the program has ended on {_named(ended)}"
        return Verdict.RUNNING, "its output is on its way" if job.ad.boolean("TransferringOutput") else ""
    age = duration(max(now - born, 0))
    if _is_deferred(capacity.pool, job):
        return Verdict.STARTING, "its nodes wait for its deferral_time"
    if job.ad.boolean("TransferringInput") or job.ad.boolean("TransferQueued"):
        return Verdict.STARTING, f"its input has been on its way for {age}"
    if late := _in_state(capacity, job, *_BEFORE_THE_PROGRAM):
        return (
            Verdict.STARTING,
            f"its shadow started {age} ago, and the program has not yet begun on {_named(late)}",
        )
    if now - born > _ALL_SLOW:
        raise CannotTell(
            f"its shadow started {age} ago, and nothing shows that all its nodes have begun. "
            "Next, look at the job's log, at ShadowLog, and at StarterLog on its hosts"
        )
    return Verdict.STARTING, f"its shadow started {age} ago, and is starting the nodes"
