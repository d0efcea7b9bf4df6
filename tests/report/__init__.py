"""Pools for status to show."""

import random

from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.status import overview
from tests.support.snapshots import job, judge, partitionable, slot, snapshot

SERIAL = dict(State='"Claimed"', Activity='"Busy"', JobUniverse=5)
PARALLEL = {**SERIAL, "JobUniverse": 11}
SPARE = {**PARALLEL, "Activity": '"Idle"'}


def seen(pool, **options):
    return overview(pool, find_engine(Tools()), judge(pool, **options))


def carved(host, cores, *parts, **sources):
    """A partitionable slot and its dynamic slots. Each part is (cores, state)."""
    free = cores - sum(size for size, _ in parts)
    return [
        partitionable(host, **{"Cpus": free, "TotalSlotCpus": cores, **sources}),
        *(slot(host, f"1_{n}", DynamicSlot="true", Cpus=size, **it) for n, (size, it) in enumerate(parts, 1)),
    ]


def large_pool():
    """1,000 hosts: 900 in a cluster under uneven load, 20 drained, and 80 desktops."""
    dice = random.Random(1)
    slots = []
    for number in range(1, 901):
        parallel = 32 if number <= 300 else int(dice.random() * 2) * 16 if number <= 500 else 0
        serial = int(dice.random() * (32 - parallel)) if number <= 800 else 0
        parts = [(parallel, PARALLEL), (serial, SERIAL), (8 * (820 < number <= 830), SPARE)]
        slots += carved(f"node{number}", 32, *(part for part in parts if part[0]))
    slots += [partitionable(f"node{number}", Cpus=32, State='"Drained"') for number in range(901, 921)]
    slots += [partitionable(f"pc{number:03}", DedicatedScheduler=None) for number in range(1, 81)]
    running = [job(cluster, 20, JobStatus=2, RequestCpus=32) for cluster in range(1, 16)]
    idle = [job(cluster, 700, RequestCpus=32, JobPrio=int(cluster == 30)) for cluster in range(16, 41)]
    return snapshot(slots, [*running, *idle, job(41, JobStatus=5)])
