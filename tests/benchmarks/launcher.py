"""Times a trivial program on two hosts: python -m tests.benchmarks.launcher [--runs N] [--upstream DIR]

Each figure is the median of seconds on node 0, from the moment when both nodes have started. "Local" is a
plain mpiexec with two ranks, in the same slot. DIR is an HTCondor installation that has openmpiscript,
orted_launcher.sh and get_orted_cmd.sh somewhere below it.
"""

import argparse
import os
import statistics
from pathlib import Path

from tests.launcher.jobs import SPREAD, WAIT_FOR_ALL, Job, running_pool
from tests.launcher.mpis import from_conda

LOCAL = {
    "openmpi": "mpiexec.openmpi --oversubscribe --bind-to none",
    "openmpi4": "/opt/openmpi4/bin/mpiexec --oversubscribe --bind-to none --mca plm_rsh_agent false",
    "mpich": "mpiexec.hydra",
    "mpich3": "/opt/mpich3/bin/mpiexec",
}
# The hosts share one clock, so both nodes can wait for the same second.
STOPWATCH = """\
#!/usr/bin/python3
import os, subprocess, sys, time
os.environ["HOME"] = os.getcwd()
first = os.environ["_CONDOR_PROCNO"] == "0"
if first or sys.argv[1] != "local":
    if sys.argv[1] != "local":
        os.chmod(sys.argv[2], 0o755)
    os.chmod(sys.argv[-1], 0o755)
    ad = dict(line.strip().split(" = ", 1) for line in open(os.environ["_CONDOR_JOB_AD"]) if " = " in line)
    time.sleep(max(0, int(ad["ShadowBday"]) + 3 - time.time()))
    start = time.perf_counter()
    status = subprocess.call(sys.argv[2:])
    print("seconds", time.perf_counter() - start)
    sys.exit(status)
"""


def median(pool, runs, arguments, inputs, environment=""):
    seconds = []
    for _ in range(runs):
        extra = f'{WAIT_FOR_ALL}\n{SPREAD}\ntransfer_output_files = ""\nenvironment = {environment or "A=1"}'
        output = Job(pool, arguments, inputs, extra=extra, launcher="stopwatch").succeed().text("out.0")
        assert "size 2 sum 3" in output, output
        seconds.append(float(output.split()[-1]))
    return statistics.median(seconds)


def install_upstream(pool, folder):
    def content(name):
        return next(folder.rglob(name)).read_bytes()

    pool.submit.write("/home/alice/upstream", content("openmpiscript"), 0o755)
    for host in pool.execs:
        libexec = host.run("condor_config_val LIBEXEC").strip()
        for name in ("orted_launcher.sh", "get_orted_cmd.sh"):
            host.write(f"{libexec}/{name}", content(name), 0o755)


def compare(pool, runs, other):
    """The two take turns, so that both meet the same load."""
    pool.submit.write("/home/alice/launchers/other", other.read_bytes(), 0o755)
    for mpi in LOCAL:
        seconds = {"other": [], "condor_mpirun": []}
        for name in [*seconds] * runs:
            seconds[name].append(median(pool, 1, f"both ./{name} ./{mpi}", [mpi, f"launchers/{name}"]))
        figures = (f"{name} {statistics.median(s):.2f} (least {min(s):.2f})" for name, s in seconds.items())
        print(f"{mpi:<10}{'  '.join(figures)}  load {os.getloadavg()[0]:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--upstream", type=Path, metavar="DIR")
    parser.add_argument("--other", type=Path, metavar="FILE", help="another condor_mpirun, to compare with")
    options = parser.parse_args()
    with running_pool(LOCAL, binds=from_conda("openmpi4", "mpich3")) as pool:
        pool.submit.write("/home/alice/launchers/stopwatch", STOPWATCH, 0o755)
        if options.other:
            compare(pool, options.runs, options.other)
            return
        print(f"{'MPI':<10}{'local':>8}{'launcher':>10}{'over':>8}{'load':>7}   ({os.cpu_count()} cores)")
        ours = {}
        for mpi, mpiexec in LOCAL.items():
            local = median(pool, options.runs, f"local {mpiexec} -n 2 ./{mpi}", [mpi])
            ours[mpi] = median(
                pool, options.runs, f"both ./condor_mpirun ./{mpi}", [mpi, "launchers/condor_mpirun"]
            )
            figures = f"{local:8.2f}{ours[mpi]:10.2f}{ours[mpi] - local:8.2f}{os.getloadavg()[0]:7.1f}"
            print(f"{mpi:<10}{figures}", flush=True)
        if options.upstream:
            install_upstream(pool, options.upstream)
            where = "_CONDOR_OPENMPI_INSTALL_PATH=/opt/openmpi4"
            theirs = median(pool, options.runs, "both ./upstream ./openmpi4", ["openmpi4", "upstream"], where)
            ratio = theirs / ours["openmpi4"]
            load = os.getloadavg()[0]
            print(f"openmpiscript on openmpi4: {theirs:.2f}, {ratio:.1f} times as long, at load {load:.1f}")


if __name__ == "__main__":
    main()
