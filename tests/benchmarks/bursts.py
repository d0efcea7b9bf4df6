"""What bursts of parallel jobs do to a pool, by where init has run: python -m tests.benchmarks.bursts

Each burst has a new pool, and twenty short jobs of mixed shapes. Every setup gets the same bursts. One is
given up when the pool has stood idle for two minutes. With --job-ends, a burst is that many jobs of eight
nodes, one after the other.
"""

import argparse
import random
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.setups import pool_with
from tests.configure import burst
from tests.lab import image

PATIENCE = 120
COLUMNS = {
    "jobs finished": lambda runs: sum(one.finished for one in runs),
    "stalled": lambda runs: sum(one.longest_idle >= PATIENCE for one in runs),
    "longest idle": lambda runs: round(max(one.longest_idle for one in runs)),
    "longest pause": lambda runs: round(max(one.longest_pause for one in runs)),
    "crashed": lambda runs: sum(one.crashes > 0 for one in runs),
    "second starts": lambda runs: sum(one.second_starts for one in runs),
    "lost claims": lambda runs: sum(one.lost_claims for one in runs),
    "seconds": lambda runs: round(sum(one.seconds for one in runs) / len(runs)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bursts", type=int, default=10)
    parser.add_argument("--at-once", type=int, default=10, help="pools that run side by side")
    parser.add_argument("--job-ends", type=int)
    parser.add_argument("setups", nargs="*", default=["stock", "execute", "cm", "all"], metavar="SETUP")
    options = parser.parse_args()

    def play(setup, seed):
        jobs = burst.alike(options.job_ends) if options.job_ends else burst.mixed(random.Random(seed))
        with pool_with(setup) as pool:
            return burst.play(pool, jobs, PATIENCE, in_turn=bool(options.job_ends))

    print(f"{image.SUITE:<10}", *(f"{name:>14}" for name in COLUMNS))
    with ThreadPoolExecutor(options.at_once) as threads:
        rows = {
            it: [threads.submit(play, it, seed) for seed in range(options.bursts)] for it in options.setups
        }
        for setup, futures in rows.items():
            outcomes = [future.result() for future in futures]
            print(f"{setup:<10}", *(f"{column(outcomes):>14}" for column in COLUMNS.values()), flush=True)


if __name__ == "__main__":
    main()
