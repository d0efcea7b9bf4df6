"""Plays a queue of parallel jobs through the planner's own function, with no daemon and no delay."""

import heapq
import random
import statistics
import time
from collections import Counter
from functools import cache
from typing import NamedTuple

from condor_dedicated.diagnosis.matching.packing import ResourceRequest
from condor_dedicated.diagnosis.planning.plan import plan
from condor_dedicated.diagnosis.planning.timeline import Need, Room, Running, Waiting, less
from condor_dedicated.scheduling.order import places

CORES, USERS, PASS = 16, 20, 600  # of a host; seconds between passes


class Workload(NamedTuple):
    """Jobs come at random, with `load` times the work that the hosts can do."""

    hosts: int
    jobs: int
    load: float = 1.0
    seed: int = 1


class Outcome(NamedTuple):
    use: float  # of the cores, until the last job has started
    mean_wait: float
    longest_wait: float
    slowest_pass: float


@cache
def _requests(cores, hosts):
    sizes = (("cpus", cores),)
    return [ResourceRequest(sizes, sizes)] * hosts


def waiting(name, nodes, cores, limit, hosts, **more):
    return Waiting(name, [Need(_requests(cores, hosts), nodes)], nodes * cores, limit, **more)


def jobs_of(workload):
    """Each with its user, arrival and run time. Small jobs are common, and the widest takes half the pool."""
    chance, jobs = random.Random(workload.seed), []
    for number in range(workload.jobs):
        nodes = int((workload.hosts / 2) ** chance.random() ** 2)
        limit = chance.choice((600, 1800, 3600, 4 * 3600, 12 * 3600))
        job = waiting(str(number), nodes, chance.choice((1, 4, CORES, CORES)), limit, workload.hosts)
        jobs.append(
            (job, str(int(USERS * chance.random() ** 2)), chance.random(), limit * chance.uniform(0.2, 1))
        )
    span = sum(job.cores * lasts for job, *_, lasts in jobs) / (workload.hosts * CORES * workload.load)
    return sorted(((job, user, at * span, lasts) for job, user, at, lasts in jobs), key=lambda it: it[2])


def simulate(workload, planner, passes=None):
    """With `planner`, there is backfill and the user who has used least is first. Otherwise it is FIFO."""
    coming, total = jobs_of(workload)[::-1], {"cpus": CORES}
    rooms, line, running, ends = [Room(total, total)] * workload.hosts, {}, {}, []
    usage, waits, slowest, now = Counter(), [], 0, 0

    def move(placement, sign):
        for index, taken in placement.items():
            rooms[index] = Room(total, less(rooms[index].free, {"cpus": sign * taken["cpus"]}))

    while (coming or line) and now != (passes or -1) * PASS:
        now += PASS
        while ends and ends[0][0] <= now:
            move(running.pop(heapq.heappop(ends)[1]).placement, -1)
        while coming and coming[-1][2] <= now:
            job, *facts = coming.pop()
            line[job] = facts
        is_cut_short = True  # a plan has its limits, and the planner makes the next at once
        while is_cut_short:
            began = time.process_time()
            place = places((user for user, *_ in line.values()), usage if planner else {})
            starts = plan(
                rooms, running.values(), sorted(line, key=lambda it: place[line[it][0]]), now, planner
            )
            slowest = max(slowest, time.process_time() - began)
            for job, placement in ((it.job, it.placement) for it in starts if it.time == now):
                user, arrival, lasts = line.pop(job)
                running[job.name] = Running(job.name, now + job.limit, placement)
                heapq.heappush(ends, (now + lasts, job.name, job.cores))
                move(placement, 1)
                usage[user] += job.cores * lasts
                waits.append(now - arrival)
            is_cut_short = bool(starts) and starts[-1].time == now
    used = sum(usage.values()) - sum(max(end - now, 0) * cores for end, _, cores in ends)
    return Outcome(used / (now * workload.hosts * CORES), statistics.mean(waits), max(waits), slowest)
