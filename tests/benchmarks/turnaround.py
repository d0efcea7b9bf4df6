"""Seconds from command to exit for a trivial MPI program: `run` beside Slurm's `srun`, on the same hosts.

As root: python -m tests.benchmarks.turnaround [--rounds N] [SETUP...]

Each job is started as soon as the one before has ended. The rows `true` are a plain submit file with
/bin/true, and so the scheduling alone. With `all`, it also times a job of whole hosts behind a
stream of serial jobs, under --reserve-after. Without init on the submit host another shape would
wait 10 minutes for the claims of the one before, so the other setups repeat one shape.
"""

import argparse
import os
import statistics
import time

from tests.benchmarks.setups import pool_with
from tests.configure.on_host import init
from tests.lab import image, slurm
from tests.lab.host import wait_for
from tests.lab.pool import parallel, serial

SHAPES = [(2, 1), (3, 4), (12, 1), (3, 2)]  # nodes, and cores a node
AFTER, LONGEST = 30, 40
PROGRAM = """\
#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""
TRUE = parallel(
    "executable = /bin/true\nrequest_cpus = $(cores)\nrequest_memory = 64\nlog = true.log\n"
    '+ParallelShutdownPolicy = "WAIT_FOR_ALL"',
    nodes="$(nodes)",
)
SUBMIT = """rm -f true.log; condor_submit nodes={} cores={} true.sub
until grep -q 'Job terminated' true.log; do sleep 0.1; done"""


def seconds(pool, command):
    start = time.perf_counter()
    pool.submit.run(command, "alice", timeout=1500)
    return time.perf_counter() - start


def table(pool, name, command, rounds, shapes=SHAPES):
    """Every shape twice in a row, after one job that is not timed."""
    seconds(pool, command(*shapes[-1]))
    times = {shape: ([], []) for shape in shapes}
    for shape in shapes * rounds:
        for column in times[shape]:
            column.append(seconds(pool, command(*shape)))
    for (nodes, cores), columns in times.items():
        cells = (f"{statistics.median(one):8.1f} {max(one):6.1f}" for one in columns)
        print(f"{name:<16}{nodes:3} x {cores}", *cells, f"{os.getloadavg()[0]:6.1f}", flush=True)


def behind_serial_jobs(pool):
    init(pool.cm, f"--reserve-after {AFTER} --reconfig")
    pool.queue(serial(300, f"request_memory = 64\narguments = $RANDOM_INTEGER(10, {LONGEST})"), "bob")
    wait_for(lambda: pool.status("-af Activity").count("Busy") == 12, "a busy pool")
    start = time.perf_counter()
    pool.wait_running(pool.queue(parallel("request_memory = 64\nrequest_cpus = 4", nodes=2)), 900)
    evicted = pool.submit.run("cat job.log", "bob").count("evicted")
    waited = time.perf_counter() - start
    print(
        f"2 x 4 behind jobs of up to {LONGEST} s, --reserve-after {AFTER}: {waited:.0f} s, {evicted} evicted"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("setups", nargs="*", default=["all", "execute"], metavar="manual|execute|all")
    options = parser.parse_args()
    print(f"{image.SUITE:<23} {'another shape':>15} {'the same shape':>15}   load    (median, longest)")
    for setup in options.setups:
        with pool_with(setup, layers=[slurm.layer()]) as pool:
            pool.submit.write("/home/alice/barrier.c", PROGRAM)
            pool.submit.run("mpicc.openmpi barrier.c -o barrier", "alice")
            ours = "condor-dedicated run -N {} -c {} --ranks-per-node 1 ./barrier".format
            shapes = SHAPES if setup == "all" else SHAPES[:1]
            table(pool, f"run, {setup}", ours, options.rounds, shapes)
            pool.submit.write("/home/alice/true.sub", TRUE)
            table(pool, f"true, {setup}", SUBMIT.format, options.rounds, shapes)
            if setup == "all":
                slurm.start(pool)
                program = pool.submit.path("/home/alice/barrier").read_bytes()
                for host in pool.execs:
                    host.write("/home/alice/barrier", program, 0o755)
                mpi = "pmix" if slurm.has_pmix(pool) else "none"
                theirs = f"srun --mpi={mpi} -m cyclic -n {{}} -c {{}} ./barrier".format
                table(pool, f"srun, {mpi}", theirs, options.rounds)
                behind_serial_jobs(pool)


if __name__ == "__main__":
    main()
