"""Faults of one node, one transfer or one host."""

from condor_dedicated.snapshot.model import NodeEvent, NodeStep
from tests.diagnosis.grid import Case
from tests.support.snapshots import NOW, job, partitionable, slot
from tests.support.traces import LONG_AGO, old_slot, traced

BUSY = dict(State='"Claimed"', Activity='"Busy"', JobUniverse=11)


def began(node, ago):
    return NodeEvent(1, node, NodeStep.BEGAN, NOW - ago)


def ended(node, ago, code):
    return NodeEvent(1, node, NodeStep.ENDED, NOW - ago, code)


def shown_running(*events, age=100, second=(), others=(), **sources):
    """Job 1 has had a slot on each of two hosts for `age` seconds."""
    hosts = '"slot1@exec1.lab.test,slot1@exec2.lab.test"'
    running = job(
        JobStatus=2, RemoteHosts=hosts, ShadowBday=NOW - age, JobCurrentStartDate=NOW - age, **sources
    )
    slots = [slot("exec1", **BUSY), slot("exec2", **{**BUSY, **dict(second)})]
    return lambda: traced([running, *others], slots, node_events=events)


def executing(*events, **sources):
    return shown_running(
        began(0, 99), began(1, 99), *events, JobCurrentStartExecutingDate=NOW - 99, **sources
    )


def with_slots(*slots, jobs=(), **fields):
    return lambda: traced(jobs, [old_slot(HasFileTransfer="true"), *slots], **fields)


def gone(host="exec2", **sources):
    return (partitionable(host, Absent="true", LastHeardFrom=LONG_AGO, TotalCpus=4, **sources),)


def reserving(busy):
    def host(name):
        free = partitionable(name, Cpus=4 - busy, TotalSlotCpus=4, DedicatedReservedFor=1, Draining="true")
        return free, slot(name, "1_1", DynamicSlot="true", Cpus=busy, **{**BUSY, "JobUniverse": 5})

    return lambda: traced([job(RequestCpus=4)], [*host("exec1"), *host("exec2")])


CASES = [
    Case("node-not-started", shown_running(began(0, 90)), shown_running(began(0, 10))),
    Case(
        "node-not-started",
        shown_running(began(0, 90)),
        shown_running(began(0, 90), DeferralTime=NOW + 60),
    ),
    Case("node-ended", executing(ended(1, 60, 3)), executing(ended(1, 60, 0))),
    Case("node-ended", executing(second=dict(Activity='"Idle"', State='"Drained"')), executing()),
    Case(
        "slow-transfer",
        shown_running(began(0, 95), TransferringInput="true"),
        shown_running(began(0, 40), TransferringInput="true"),
    ),
    Case(
        "slow-transfer",
        executing(ended(0, 60, 0), second=dict(NumPids=0), TransferringOutput="true"),
        executing(ended(0, 5, 0), second=dict(NumPids=0), TransferringOutput="true"),
    ),
    Case(
        "transfer-queue",
        shown_running(TransferQueued="true", TransferringInput="true", age=200),
        shown_running(TransferringInput="true"),
    ),
    Case("host-missing", with_slots(absent=gone()), with_slots(absent=gone("exec1"))),
    Case(
        "host-broken",
        with_slots(slot("exec2", HasFileTransfer="true", Disk=0)),
        with_slots(slot("exec2", HasFileTransfer="true")),
    ),
    Case(
        "host-drained",
        lambda: traced([], [slot(DedicatedDrain="SavedDedicatedDrain", SavedDedicatedDrain='"fan"')]),
        lambda: traced([], [slot(DedicatedDrain="undefined", SavedDedicatedDrain='"fan"')]),
    ),
    Case("cores-idle", reserving(busy=1), reserving(busy=3)),
]
