"""doctor beside `condor_q -better-analyze`, on slots advertised into a real collector.

As root: python -m tests.benchmarks.doctor [--partitionable] [--planning] [SLOTS...]

The slots are copies of a real slot's ad, each with its own name, disk and load: 8 static ones to a host, or
one partitionable one. One host in ten is not dedicated. One real startd answers for all hosts.

The two commands take turns, and times are medians of wall time. Memory is the peak, over one more run, of the
proportional set sizes of the command and its children added together, so a shared library counts once.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel

OURS, THEIRS = "condor-dedicated doctor --timeout 300", "condor_q -better-analyze"
RUNS = 15
SHAPES = [
    ("", 16),
    ("request_memory = 500", 64),
    ("request_memory = 900", 8),
    ("request_memory = 2000", 4),
    ("request_cpus = 4", 2),
    ("request_disk = 5GB", 32),
    ('requirements = TARGET.OpSys == "WINDOWS"', 4),
    ("should_transfer_files = if_needed", 8),
    ("requirements = TARGET.Rack < 20", 128),
    ("request_memory = 300", 100_000),
]
# Neither the negotiator nor the schedd is to spend time on these slots while the commands are timed.
_STILL = "".join(
    f"{knob} = 100000\n"
    for knob in (
        *("NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY", "CLASSAD_LIFETIME"),
        *("SCHEDD_INTERVAL", "SCHEDD_MIN_INTERVAL"),
    )
)


def advertise(pool, numbers, each):
    model = "\n".join(pool.status("-long slot1@exec1.lab.test")).strip()
    model = re.sub(
        r"(?m)^(Name|SlotID|Machine|FileSystemDomain|Disk|LoadAvg|KeyboardIdle|Dedicated\w+) = .*\n",
        "",
        model,
    )
    rng = random.Random(1)
    with pool.cm.path("/tmp/slots").open("w") as file:
        for number in numbers:
            host = f"node{number // each:05}.lab.test"
            file.write(
                f'{model}\nName = "slot{number % each + 1}@{host}"\nMachine = "{host}"\n'
                f"SlotID = {number % each + 1}\n"
                f'FileSystemDomain = "{host}"\nDisk = {rng.randrange(10**6, 10**8)}\nRack = {number // 320}\n'
                f"LoadAvg = {rng.random():.2f}\nKeyboardIdle = {rng.randrange(10**5)}\n"
                f"{DEDICATED if number // each % 10 else ''}\n"
            )
    pool.cm.run("condor_advertise -multiple UPDATE_STARTD_AD /tmp/slots > /dev/null", timeout=1800)
    wait_for(lambda: len(pool.status("-af Name")) >= numbers.stop, "the collector to take the slots", 600)


def _kilobytes(pid):
    with suppress(OSError):
        own = re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        return sum(map(int, own)) + sum(_kilobytes(c) for t in tasks for c in t.read_text().split())
    return 0


def seconds(pool, command):
    start = time.perf_counter()
    status = subprocess.run(pool.submit.argv(f"exec {command} > out", "alice")).returncode
    assert status in ((0, 1, 2) if command == OURS else (0,)), pool.submit.run("cat out", "alice")
    return time.perf_counter() - start


def megabytes(pool, command):
    peak = 0
    with subprocess.Popen(pool.submit.argv(f"exec {command} > out", "alice")) as process:
        while process.poll() is None:
            peak = max(peak, _kilobytes(process.pid))
            time.sleep(0.01)
    return peak / 1024


@contextmanager
def pool_with(jobs, slots):
    """The jobs come before the slots: with many slots, the schedd plans for seconds after each submission."""
    with Pool(nodes=1) as pool:
        pool.configure(exec=DEDICATED + slots, cm=_STILL, submit=_STILL).start()
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        for number in range(jobs):
            pool.queue(parallel(*SHAPES[number % len(SHAPES)]))
        yield pool


def compare(pool, slots, jobs):
    """condor_q runs once where it takes a minute, and not at all where it takes several."""
    work = slots * jobs
    runs = {OURS: RUNS, THEIRS: RUNS if work < 10**5 else 1 if work < 2 * 10**6 else 0}
    times = {command: [] for command in runs if runs[command]}
    for turn in range(RUNS):
        for command in times:
            if turn < runs[command]:
                times[command].append(seconds(pool, command))
    cells = (f"{statistics.median(times[c]):10.2f} s {megabytes(pool, c):5.0f} MB" for c in times)
    print(f"{slots:7} {jobs:5}", *cells, flush=True)


def while_planning(layout, slots, each):
    """With the schedd's default timers and 100 jobs that get no slots, one pass follows the other."""
    with Pool(nodes=1, default_timers=True) as pool:
        pool.configure(exec=DEDICATED + layout, cm=_STILL).start()
        for number in range(100):
            extra, nodes = SHAPES[number % len(SHAPES)]
            pool.queue(parallel(f"{extra}\nhold = true", nodes))
        advertise(pool, range(slots), each)
        pool.submit.run("condor_release alice", "alice")
        wait_for(lambda: pool.status("-submitters -const 'IdleJobs > 0' -af Name"), "the first pass", 300)
        for command in ("condor-dedicated doctor --format json", "condor_q -allusers") * 5:
            start = time.perf_counter()
            done = pool.submit.attempt(command, "alice")
            judged = f", exit status {done.returncode}"
            if "doctor" in command:
                verdicts = [job["verdict"] for job in json.loads(done.stdout)["jobs"]]
                judged = f", {len(verdicts)} jobs, {verdicts.count('unknown')} of them unknown"
            print(f"{time.perf_counter() - start:5.1f} s  {command}{judged}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitionable", action="store_true")
    parser.add_argument("--planning", action="store_true")
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 50_000], metavar="SLOTS")
    options = parser.parse_args()
    sizes, (layout, each) = sorted(options.sizes), ("", 1) if options.partitionable else (STATIC, 8)
    if options.planning:
        return while_planning(layout, sizes[0], each)
    print(f"  slots  jobs {'doctor':>21} {'-better-analyze':>21}     (load {os.getloadavg()[0]:.1f})")
    for jobs in (1, 100):
        with pool_with(jobs, layout) as pool:
            compare(pool, len(pool.status("-af Name")), jobs)
            for before, slots in zip([0, *sizes], sizes):
                advertise(pool, range(before, slots), each)
                compare(pool, slots, jobs)
    return None


if __name__ == "__main__":
    main()
