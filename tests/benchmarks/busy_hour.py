"""A busy hour in ten minutes, on three hosts of four cores: python -m tests.benchmarks.busy_hour [SETUP...]

bob keeps the queue full of serial jobs. alice and bob each submit parallel jobs of mixed shapes, at seeded
times. Only the jobs are compressed: HTCondor's timers are not, so they weigh six times what they would.
The figures come from the jobs' event logs. A job that has not started by the end counts with its wait so far.

Each job's time limit is 2 s more than it runs, unless --no-limits is given. A few seconds after each parallel
job's submission, status foretells its start, and the last column is the worst miss.
"""

import argparse
import json
import random
import re
import time
from datetime import datetime, timezone

from tests.benchmarks.setups import pool_with
from tests.lab import image
from tests.lab.pool import parallel, serial

SECONDS, CORES = 600, 12
SHAPES = [(2, 1), (2, 4), (4, 1), (3, 2), (3, 4), (6, 1), (1, 4), (2, 2)]
SETUPS = {
    "manual": dict(setup="manual"),
    "init": dict(setup="all"),
    "init-reserve": dict(setup="all", cm="--reserve-after 30", submit="--turns"),
    "planner": dict(setup="planner"),
}
_EVENT = re.compile(r"^(\d{3}) \((\d+)\.(\d+)\.(\d+)\) (\S+ \S+) ", re.MULTILINE)
SUBMIT, EXECUTE, EVICTED, TERMINATED = "000", "001", "004", "005"


def play(pool, with_limits):
    """The cores of each parallel job, and its foretold start, by cluster."""

    def lasting(seconds):
        limit = f"limit = {seconds} + 2\nallowed_execute_duration = $INT(limit)\n" if with_limits else ""
        return f"request_memory = 64\narguments = {seconds}\n{limit}"

    rng, start, cores, foretold = random.Random(1), time.monotonic(), {}, {}
    lengths = "\n".join(str(rng.randint(20, 60)) for _ in range(300))
    pool.queue(serial("n from (\n" + lengths + "\n)", lasting("$(n)")), "bob")
    for number, (nodes, each) in enumerate(SHAPES):
        time.sleep(max(0, start + 30 + 55 * number + rng.randint(0, 20) - time.monotonic()))
        more = f"{lasting(rng.randint(20, 40))}request_cpus = {each}"
        cluster = pool.queue(parallel(more, nodes), ("alice", "bob")[number % 2])
        cores[cluster] = nodes * each
        time.sleep(3)
        status = json.loads(pool.submit.attempt("condor-dedicated status --format json").stdout)
        queue = status["schedulers"][0]["queue"] or ()
        foretold[cluster] = next((job["expected_start"] for job in queue if job["cluster"] == cluster), None)
    time.sleep(max(0, start + SECONDS - time.monotonic()))
    return cores, foretold


def figures(log, cores, foretold, end):
    submitted, waits, running, used, evictions = {}, {}, {}, 0, 0
    for code, cluster, proc, _, stamp in _EVENT.findall(log):
        job, size = (int(cluster), proc), cores.get(int(cluster), 1)
        when = datetime.fromisoformat(stamp).replace(tzinfo=timezone.utc).timestamp()
        if code == SUBMIT:
            submitted[job] = when
        elif code == EXECUTE:
            running[job] = when
            waits.setdefault(job, when - submitted[job])
        elif code in (EVICTED, TERMINATED) and job in running:
            began = running.pop(job)
            used += (when - began) * size * (code == TERMINATED)  # an evicted run is lost
            evictions += code == EVICTED
    used += sum((end - began) * cores.get(cluster, 1) for (cluster, _), began in running.items())
    ours = [job for job in submitted if job[0] in cores]
    longest = max(waits.get(job, end - submitted[job]) for job in ours)
    started = sum(job in waits for job in ours)
    misses = [
        abs(submitted[job] + waits[job] - foretold[job[0]])
        for job in ours
        if job in waits and foretold[job[0]]
    ]
    miss = f"{max(misses):.0f} s, of {len(misses)}" if misses else "none"
    use = used / SECONDS / CORES
    return f"{started:6} of {len(ours)} {longest:12.0f} s {evictions:10} {use:13.0%} {miss:>15}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-limits", action="store_true")
    parser.add_argument("setups", nargs="*", default=list(SETUPS), metavar="|".join(SETUPS))
    options = parser.parse_args()
    print(f"{image.SUITE:<14}    started   longest wait  evictions  cores in use      worst miss")
    for name in options.setups:
        with pool_with(**SETUPS[name]) as pool:
            played = play(pool, not options.no_limits)
            log = pool.submit.run("cat /home/*/job.log")
            print(f"{name:<14}{figures(log, *played, time.time())}", flush=True)


if __name__ == "__main__":
    main()
