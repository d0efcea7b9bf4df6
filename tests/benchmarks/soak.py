"""Random jobs under the planner while daemons are killed: python -m tests.benchmarks.soak [VICTIM...]

Every job must end exactly once, or it exits 1. The jobs come from `batch` and from plain submit files, with
nobody attached. Plain parallel jobs that a restarted schedd forgets, as on a stock pool, are counted apart.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter

from tests.benchmarks.setups import pool_with
from tests.configure.burst import MIXED
from tests.lab import image
from tests.lab.pool import parallel, serial

PLANNER = "-f 'planner --lo[g]'"
VICTIMS = {
    "planner": ("submit", f"pkill -KILL {PLANNER}"),
    "hung-planner": (
        "submit",
        f"pkill -STOP {PLANNER}; (sleep 100; pkill -CONT {PLANNER}) >/dev/null 2>&1 &",
    ),
    "negotiator": ("cm", "pkill -KILL -x condor_negotiat"),
    "collector": ("cm", "pkill -KILL -x condor_collecto"),
    "schedd": ("submit", "pkill -KILL -x condor_schedd"),
}
KINDS = ("serial", "parallel", "batch")
AFTERWARDS = 720  # seconds: a startd may take two update intervals to find a new collector


def submit(pool, chance, kinds):
    """Returns the cluster, or None while the schedd is down."""
    seconds, (nodes, cores) = chance.randint(1, 20), chance.choice(MIXED)
    more = f"request_memory = 64\narguments = {seconds}\nallowed_execute_duration = 600\n"
    kind, user = chance.choice(kinds), chance.choice(("alice", "bob"))
    if kind == "batch":
        options = f"-n {nodes} -c {cores} --mem-per-cpu 16 -t 10 --parsable"
        line = f"cd $(mktemp -d -p ~); condor-dedicated batch {options} --wrap 'srun sleep {seconds}'"
    else:
        text = serial(1, more) if kind == "serial" else parallel(f"{more}request_cpus = {cores}", nodes)
        pool.submit.write(f"/home/{user}/job.sub", text)
        line = "condor_submit -terse job.sub"
    done = pool.submit.attempt(line, user)
    return None if done.returncode else int(done.stdout.split(".")[0])


def left(pool):
    """The causes of the jobs that are still in the queue."""
    return {job["cluster"]: job["cause"] for job in pool.doctor("--timeout 30")["jobs"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--jobs", type=str.split, default=KINDS, metavar=f"'{' '.join(KINDS)}'")
    parser.add_argument("victims", nargs="*", default=list(VICTIMS), metavar="|".join(VICTIMS))
    options, chance, jobs, kills = parser.parse_args(), random.Random(1), set(), Counter()
    with pool_with("planner") as pool:
        end, next_kill = time.monotonic() + 60 * options.minutes, time.monotonic() + 60
        while time.monotonic() < end:
            jobs.add(submit(pool, chance, options.jobs))
            time.sleep(chance.uniform(5, 40))
            if next_kill < time.monotonic() < end:
                victim = options.victims[sum(kills.values()) % len(options.victims)]
                pool.hosts[VICTIMS[victim][0]].attempt(VICTIMS[victim][1])
                kills[victim] += 1
                next_kill = time.monotonic() + chance.uniform(90, 210)
        while time.monotonic() < end + AFTERWARDS and set(left(pool).values()) - {"job-forgotten"}:
            time.sleep(10)
        time.sleep(30)  # for the last serial job
        causes = left(pool)
        events = pool.submit.run("find /home -name job.log -exec cat {} +")
        ends = Counter(map(int, re.findall(r"^005 \((\d+)", events, re.M)))
        log = pool.submit.run("cat /var/log/condor/PlannerLog")
    jobs -= {None}
    forgotten = {job for job in jobs if causes.get(job) == "job-forgotten"}
    wrong = {job: (ends[job], causes.get(job)) for job in sorted(jobs - forgotten) if ends[job] != 1}
    print(f"{image.SUITE}: {len(jobs)} jobs, and kills of {dict(kills)}")
    print(f"{len(jobs - forgotten) - len(wrong)} ended once, and the schedd forgot {len(forgotten)}")
    if wrong:
        sys.exit(f"{log}\nEnds and doctor's cause of the others: {wrong}")


if __name__ == "__main__":
    main()
