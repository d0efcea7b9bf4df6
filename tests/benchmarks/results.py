"""Seconds for results to come back, beside HTCondor's own transfer: python -m tests.benchmarks.results

A time runs from the program's last command until its job has ended, and is the least of three.
"""

import time

from tests.benchmarks.setups import pool_with
from tests.lab import image
from tests.lab.pool import parallel

RESULTS = {
    "1 file": "echo x > f",
    "2,000 files of 4 KiB": "head -c 8000K /dev/zero | split -b 4K",
    "1 file of 500 MiB": "head -c 500M /dev/zero > f",
}
PLAIN = parallel("executable = prog\nshould_transfer_files = yes\nrequest_disk = 1G\nlog = log", nodes=1)
WAYS = {
    "HTCondor": "condor_submit ../plain.sub; until grep -q 'Job terminated' log; do sleep 0.05; done",
    "run": "condor-dedicated run -N 1 --mpi none --disk 1G ./prog",
    "batch": "condor-dedicated batch --wait --mem 128 --tmp 900 prog",
}


def seconds(pool, script, command):
    pool.submit.write("/home/alice/prog", f"#!/bin/sh\n{script}\ndate +%s.%N > done\n", 0o755)
    pool.submit.run(f"rm -rf job; mkdir job; cd job; cp ../prog .; {command}", "alice", 600)
    return time.time() - float(pool.submit.path("/home/alice/job/done").read_text())


def main():
    print(f"{image.SUITE:<22}", *(f"{way:>9}" for way in WAYS))
    with pool_with("all") as pool:
        pool.submit.write("/home/alice/plain.sub", PLAIN)
        for name, script in RESULTS.items():
            times = (min(seconds(pool, script, command) for _ in range(3)) for command in WAYS.values())
            print(f"{name:<22}", *(f"{one:9.1f}" for one in times), flush=True)


if __name__ == "__main__":
    main()
