"""The account of each node of a job that is shown as running: its slot, and how far it has come."""

from __future__ import annotations

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Node, NodeState
from condor_dedicated.snapshot.model import NodeEvent, NodeStep

_FIRST_REPORT = 10  # seconds within which a starter tells its startd of the program
_COLLECTOR_LAG = 30  # seconds for which a job's slots may still be shown as before its start


def account(pool: Pool, job: Job) -> list[Node]:
    """The logs are believed before the slots' ads, and those before the job's own."""
    logged: dict[int, dict[NodeStep, NodeEvent]] = {}
    for event in pool.snapshot.node_events:
        if event.cluster == job.cluster:
            logged.setdefault(event.node, {})[event.step] = event
    has_log = any(NodeStep.BEGAN in steps for steps in logged.values())
    return [
        _node(pool, job, number, name, logged.get(number, {}), has_log)
        for number, name in enumerate(job.slot_names)
    ]


def _node(
    pool: Pool, job: Job, number: int, name: str, logged: dict[NodeStep, NodeEvent], has_log: bool
) -> Node:
    slot, born = pool.slot_ads.get(name), job.ad.integer("ShadowBday") or 0
    host = (slot and slot.string("Machine")) or host_of(name)

    def node(state: NodeState, since: int | None, exit_code: int | None = None) -> Node:
        # A log's times are in a zone that need not be ours.
        known = since if since and born <= since <= pool.snapshot.taken else None
        return Node(number, name, host, state, known, exit_code)

    if ended := logged.get(NodeStep.ENDED):
        return node(NodeState.ENDED, ended.time, ended.exit_code)
    changed = slot and slot.integer("EnteredCurrentActivity")
    if job.has_executed and _has_lost_its_job(pool, name, slot, born):
        # A node that ends by itself is logged, and leaves its slot claimed.
        by_itself = not has_log and slot is not None and slot.string("State") == "Claimed"
        return node(NodeState.ENDED if by_itself else NodeState.EVICTED, changed or None)
    if slot and slot.string("Activity") == "Suspended":
        return node(NodeState.SUSPENDED, changed or None)
    began = logged.get(NodeStep.BEGAN)
    if began or job.has_executed or (slot and _shows_a_program(slot)):
        sends = job.ad.boolean("TransferringOutput") and slot and slot.integer("NumPids") == 0
        return node(NodeState.SENDING if sends else NodeState.RUNNING, began.time if began else None)
    if got := logged.get(NodeStep.GOT_INPUT):
        return node(NodeState.HAS_INPUT, got.time)
    if job.ad.boolean("TransferringInput") or job.ad.boolean("TransferQueued"):
        return node(NodeState.RECEIVING, born)
    reported = slot and (slot.integer("MyCurrentTime") or 0) > (changed or 0) + _FIRST_REPORT
    return node(NodeState.CLAIMED if has_log or reported else NodeState.UNKNOWN, born)


def _shows_a_program(slot: Ad) -> bool:
    return slot.string("Activity") != "Idle" and ("JobPid" in slot or "ResidentSetSize" in slot)


def _has_lost_its_job(pool: Pool, name: str, slot: Ad | None, born: int) -> bool:
    """A dynamic slot goes with its claim. For a host that has no slot at all, see `node-lost`."""
    if pool.snapshot.taken < born + _COLLECTOR_LAG:
        return False
    if slot is None:
        return host_of(name).lower() in pool.by_startd and pool.has_all_slots
    idle = slot.string("Activity") == "Idle" or slot.string("State") == "Drained"
    return idle and (slot.integer("EnteredCurrentActivity") or 0) >= born
