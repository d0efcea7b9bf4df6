"""Times squeue and sacct beside Debian's Slurm: python -m tests.benchmarks.polling [TASKS]

The large queue is a held array. For the one that has ended, its log gets a copy of a real task's events for
each task. Each figure is the median of five, from command to exit.
"""

import re
import statistics
import sys
import time

from tests.configure.default_pool import init_everywhere
from tests.lab import slurm
from tests.lab.pool import Pool

COMMANDS = ("squeue -h -r -t all -j {} -o '%i %T'", "sacct -o JobID,State,NodeList --parsable2 -j {}")
OURS = "PATH=/opt/commands:$PATH; "


def timed(pool, line, lines):
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        output = pool.submit.run(line, "alice")
        seconds.append(time.perf_counter() - start)
        assert len(output.splitlines()) >= lines, output
    return f"{statistics.median(seconds):.2f} s"


def submit(pool, options, before=OURS):
    return int(pool.submit.run(f"{before}sbatch --parsable {options} --wrap true", "alice"))


def log_of(pool, job):
    return pool.submit.path(pool.submit.run(f"condor_q {job} -af UserLog", "alice").strip())


def pretend_ended(pool, job, tasks):
    sample = submit(pool, "-H -a 0")
    log = log_of(pool, sample)
    pool.submit.run(f"{OURS}scontrol release {sample}; condor-dedicated attach {sample}", "alice")
    events = "".join(
        f"{one}...\n" for one in log.read_text().split("...\n") if one and int(one[5:8]) != sample
    )
    with log_of(pool, job).open("a") as file:
        for task in range(tasks):
            own = re.sub(r"(?m)^([0-9]{3} \()[0-9]+", rf"\g<1>{1000 + task}", events)
            file.write(own.replace("task0", f"task{task}"))


def main(tasks):
    with Pool(2, [slurm.layer()], default_timers=True) as pool:
        init_everywhere(pool.start())
        slurm.start(pool, accounting=True)
        pool.submit.run("condor-dedicated wrappers --slurm /opt/commands")
        for size in (3, tasks):
            ours, theirs = (submit(pool, f"-H -a 0-{size - 1}", before) for before in (OURS, ""))
            for command in COMMANDS:
                times = timed(pool, OURS + command.format(ours), 1), timed(pool, command.format(theirs), 0)
                print(f"{size} tasks that wait, {command.split()[0]}: {times[0]}; Slurm's {times[1]}")
        pretend_ended(pool, ours, tasks)
        print(f"{tasks} tasks that have ended, sacct: {timed(pool, OURS + COMMANDS[1].format(ours), tasks)}")
        print(f"{tasks} tasks that have ended, squeue: {timed(pool, OURS + COMMANDS[0].format(ours), 0)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
