"""A large pool: slots that are advertised into a real collector.

The slots are copies of a real slot's ad, each with its own name, disk and load: 8 static ones to a host, or
one partitionable one. One host in ten is not dedicated. One real startd answers for all hosts.

As root, `python -m tests.benchmarks.large_pool [--partitionable]` times doctor while the schedd plans.
"""

import argparse
import json
import random
import re
import time
from contextlib import contextmanager

from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel

SLOTS = 10_000
LAYOUTS = {"static": (STATIC, 8), "partitionable": ("", 1)}  # the configuration, and slots to a host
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


@contextmanager
def large_pool(layout, jobs):
    """The jobs come before the slots: with many slots, the schedd plans for seconds after each submission."""
    config, each = LAYOUTS[layout]
    with Pool(nodes=1) as pool:
        pool.configure(exec=DEDICATED + config, cm=_STILL, submit=_STILL).start()
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        for number in range(jobs):
            pool.queue(parallel(*SHAPES[number % len(SHAPES)]))
        advertise(pool, range(SLOTS), each)
        yield pool


def while_planning(config, each):
    """With the schedd's default timers and 100 jobs that get no slots, one pass follows the other."""
    with Pool(nodes=1, default_timers=True) as pool:
        pool.configure(exec=DEDICATED + config, cm=_STILL).start()
        for number in range(100):
            extra, nodes = SHAPES[number % len(SHAPES)]
            pool.queue(parallel(f"{extra}\nhold = true", nodes))
        advertise(pool, range(SLOTS), each)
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
    while_planning(*LAYOUTS["partitionable" if parser.parse_args().partitionable else "static"])


if __name__ == "__main__":
    main()
