"""Each feature beside what a user would pick instead: as root, python -m tests.benchmarks.speed [GROUP...]

It prints the table in docs/figures.md. The two commands of a row take turns on one pool, so that a change in
the machine's load meets both. To add rows, write a generator of Row and list it in GROUPS.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.util.text import count
from tests.benchmarks.large_pool import LAYOUTS, SLOTS, large_pool
from tests.benchmarks.setups import pool_with
from tests.benchmarks.steps import step_times
from tests.benchmarks.turnaround import PROGRAM
from tests.lab import image, slurm
from tests.lab.host import wait_for

PLAIN = """\
universe = parallel
should_transfer_files = yes
request_memory = 1G
log = log
output = out.$(Node)
+ParallelShutdownPolicy = "WAIT_FOR_ALL"
queue
"""
LINE = "step 1234567 energy -1.2345678901e+03 temperature 300.12345 pressure 1.01325000"  # 80 bytes in all
DOCTOR = "condor-dedicated doctor --timeout 300"


class Row(NamedTuple):
    """One line of the table. Times are medians, in seconds."""

    work: str
    ours: float
    beside: str = ""
    theirs: float = 0
    note: str = ""

    def __str__(self):
        pair = [f"{self.theirs:.2f} s", f"{self.ours / self.theirs:.2f}"] if self.beside else ["", ""]
        return f"| {' | '.join([self.work, f'{self.ours:.2f} s', self.beside, *pair, self.note])} |"


def seconds(pool, command, clock=time.perf_counter):
    start = clock()
    pool.submit.run(command, "alice", timeout=1800)
    return clock() - start


def in_turns(pool, commands, runs, before=lambda: None, clock=time.perf_counter):
    """The median time of each command. `before` is called before each run, and is not timed."""
    times = [[] for _ in commands]
    for _ in range(runs):
        for column, command in zip(times, commands):
            before()
            column.append(seconds(pool, command, clock))
    return [statistics.median(column) for column in times]


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def megabytes(pool, command):
    """The peak, over one more run, of the proportional set sizes of a command and its children."""
    peak = 0
    with subprocess.Popen(pool.submit.argv(f"exec 2> err; {command}", "alice")) as process:
        while process.poll() is None:
            peak = max(peak, _kilobytes(process.pid))
            time.sleep(0.01)
    return f"{peak / 1024:.0f} MB"


def _kilobytes(pid):
    with suppress(OSError):
        own = re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        return sum(map(int, own)) + sum(_kilobytes(c) for t in tasks for c in t.read_text().split())
    return 0


def plain(pool, settings):
    """The command that submits a plain parallel job, and waits for its end."""
    pool.submit.write("/home/alice/plain.sub", PLAIN)
    end = "until grep -q 'Job terminated' log; do sleep 0.05; done; grep -q 'return value 0' log"
    return f"rm -f log; condor_submit ~/plain.sub {settings}; {end}"


def await_cold(pool):
    wait_for(lambda: set(pool.status("-af State")) == {"Unclaimed"}, "the idle claims to end", 180)


def steps(rounds=15):
    with pool_with("all", nodes=2, layers=[slurm.layer()]) as pool:
        slurm.start(pool)
        for times in step_times(pool, rounds):
            work = f"A step in `{times.command}`" + (f", {times.files:,} files" if times.files else "")
            beside = "Slurm's `srun`" if times.slurm else ""
            yield Row(work, times.ours, beside, times.slurm, f"{times.ours - times.local:.2f} s over local")


def cold(runs=5):
    with pool_with("all") as pool:
        pool.submit.write("/home/alice/barrier.c", PROGRAM)
        pool.submit.run("mpicc.openmpi barrier.c -o barrier", "alice")
        for nodes in (2, 3):
            true = plain(pool, f"machine_count={nodes} executable=/bin/true")
            commands = f"condor-dedicated run -N {nodes} ./barrier", true
            ours, theirs = in_turns(pool, commands, runs, lambda: await_cold(pool))
            yield Row(f"`run`, cold, {nodes} nodes", ours, "A plain job of `/bin/true`", theirs)


def output(runs=3):
    with pool_with("all") as pool:
        pool.submit.write("/home/alice/talk", f"#!/bin/sh\nyes '{LINE}' | head -c $1\n", 0o755)
        for nodes, mpi, what in ((1, "none", "one process"), (2, "openmpi", "Open MPI on 2 nodes")):
            size = 10**9 // nodes
            run = (
                f"condor-dedicated run -N {nodes} --mpi {mpi} --memory 1G --disk 2G ./talk {{}} > out".format
            )
            commands = (
                f"{run(size)}; test $(stat -c %s out) = {10**9}",
                plain(pool, f"machine_count={nodes} executable=talk arguments={size} request_disk=2G"),
            )
            seconds(pool, run(1))  # which leaves claims that both can use
            ours, theirs = in_turns(pool, commands, runs, lambda: pool.submit.run("rm -f out out.?", "alice"))
            memory = f"{megabytes(pool, run(size))}; for 10 MB, {megabytes(pool, run(size // 100))}"
            yield Row(f"`run`, 1 GB of output, {what}", ours, "A plain job's output file", theirs, memory)


def folder(runs=3):
    with pool_with("all") as pool:
        fill = "mkdir -p job/data/$n; head -c 400K /dev/urandom | split -b 4K - job/data/$n/"
        pool.submit.run(f"for n in $(seq 100); do {fill}; done", "alice")
        pool.submit.write(
            "/home/alice/job/count", "#!/bin/sh\ntest $(find data -type f | wc -l) = 10000\n", 0o755
        )
        for nodes in (1, 3):
            commands = (
                f"condor-dedicated batch --wait -N {nodes} count",
                plain(pool, f"machine_count={nodes} executable=count transfer_input_files=data"),
            )
            ours, theirs = in_turns(
                pool, [f"cd job; {it}" for it in commands], runs, lambda: await_cold(pool)
            )
            yield Row(f"`batch -N {nodes}`, 10,000 files of 4 KiB", ours, "`transfer_input_files`", theirs)


def doctor():
    commands = f"{DOCTOR} > out || [ $? -le 2 ]", "condor_q -better-analyze > out"
    for jobs, runs in ((1, 15), (100, 3)):
        for layout in LAYOUTS:
            with large_pool(layout, jobs) as pool:
                ours, theirs = in_turns(pool, commands, runs)
                memory = " beside ".join(megabytes(pool, command) for command in commands)
                work = f"doctor, {count(jobs, 'job')}, {SLOTS:,} {layout} slots"
                yield Row(work, ours, "`-better-analyze`", theirs, memory)


def dumps(runs=3):
    with large_pool("partitionable", 1000) as pool:
        for form in ("long", "json", "xml"):
            tools = [
                "condor_status",
                "condor_status -schedd",
                "condor_status -negotiator",
                "condor_q -allusers",
            ]
            saving = (f"{tool} -{form} > {form}/{number}" for number, tool in enumerate(tools))
            pool.submit.run(f"mkdir {form}; {'; '.join(saving)}", "alice")
        pool.submit.run("condor-dedicated snapshot --timeout 300 -o snapshot", "alice")
        for form in ("long", "json", "xml", "snapshot"):
            names = "doctor", "status"
            commands = [f"condor-dedicated {name} --from {form} > out || [ $? -le 2 ]" for name in names]
            times = in_turns(pool, commands, runs, clock=cpu_of_children)
            source = "a snapshot" if form == "snapshot" else f"`-{form}`"
            for name, command, cpu in zip(names, commands, times):
                yield Row(f"{name} from {source}", cpu, note=f"CPU time; {megabytes(pool, command)}")


GROUPS = {group.__name__: group for group in (steps, cold, output, folder, doctor, dumps)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="|".join(GROUPS))
    names = parser.parse_args().groups or GROUPS
    if unknown := set(names) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    print("| Work | Ours | Beside | Theirs | Ratio | Notes |\n|---|--:|---|--:|--:|---|")
    for name in names:
        for row in GROUPS[name]():
            print(row, flush=True)
    print(f"\n{image.SUITE}, with a load of {os.getloadavg()[2]:.1f}")


if __name__ == "__main__":
    main()
