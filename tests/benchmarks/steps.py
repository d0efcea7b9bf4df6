"""Seconds for a step of a trivial MPI program on two hosts, beside Slurm's srun and a local mpiexec.

One script runs under alloc, batch, salloc and sbatch. It edits a file, and times a step and then a plain
mpiexec with two ranks. Our nodes work on copies of the folder. Slurm's have the program already.
"""

import statistics
from typing import NamedTuple

from tests.benchmarks.turnaround import PROGRAM
from tests.lab.slurm import has_pmix

FILES = (0, 10_000)
SCRIPT = """\
#!/bin/bash
set -e
TIMEFORMAT=%R
for round in $(seq 0 $1); do
    echo $round > input
    time srun ./barrier
    time env -i HOME=/tmp PATH=/usr/bin mpiexec.openmpi --oversubscribe --bind-to none -n 2 ./barrier
done
"""
FILL = "for d in $(seq {}); do mkdir $d; for n in $(seq 100); do echo $n > $d/$n; done; done"


class StepTimes(NamedTuple):
    """Medians. `local` took turns with `ours`."""

    command: str  # alloc or batch
    files: int  # further ones in the folder
    ours: float
    local: float
    slurm: float  # 0 where it cannot start an MPI program


def medians(text, rounds):
    """Of the steps and of the local runs, without the first of each."""
    seconds = [float(line) for line in text.splitlines() if line.replace(".", "").isdigit()]
    assert len(seconds) == 2 * rounds + 2, text
    return statistics.median(seconds[2::2]), statistics.median(seconds[3::2])


def step_times(pool, rounds=9):
    """Yields StepTimes. The pool has init on all roles and `slurm.layer()`, and `slurm.start` has run."""
    hosts, shape = [pool.submit, *pool.execs], "-N2 -n2 -w exec1,exec2"
    for files in FILES:
        folder = f"/home/alice/steps{files}"
        for host in hosts:
            host.run(f"mkdir {folder}", "alice")
            host.write(f"{folder}/barrier.c", PROGRAM)
            host.write(f"{folder}/job.sh", SCRIPT, 0o755)
            host.run(f"cd {folder}; mpicc.openmpi barrier.c -o barrier", "alice")
        pool.submit.run(f"cd {folder}; {FILL.format(files // 100)}", "alice")

        def run(line, host=pool.submit, folder=folder):
            return host.run(f"cd {folder}; {line}", "alice", timeout=900)

        job = f"{shape} ./job.sh {rounds}"
        ours = run(f"condor-dedicated alloc {job} 2>&1")
        theirs = medians(run(f"salloc {job} 2>&1"), rounds)[0] if has_pmix(pool) else 0
        yield StepTimes("alloc", files, *medians(ours, rounds), theirs)
        run(f"condor-dedicated batch --wait -o out {job}")
        ours = run("cat out")
        if has_pmix(pool):
            run(f"sbatch --wait -o out {job}")
            theirs = medians(run("cat out", pool.execs[0]), rounds)[0]
        yield StepTimes("batch", files, *medians(ours, rounds), theirs)
