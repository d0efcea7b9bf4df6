"""What init's quick timers cost a large pool's daemons: python -m tests.benchmarks.timers [SLOTS...]

The slots are copies of a real one's ad, as in the benchmark of doctor. Their START refuses every job, so
a parallel job asks for slots throughout: the worst case. A serial job is also submitted every few seconds.
"""

import argparse
import os
import time

from tests.benchmarks.large_pool import advertise
from tests.configure.on_host import init
from tests.lab import image
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel, serial

SECONDS = 60


def cpu_seconds(pool):
    """With the children that the collector forks for large queries."""
    daemons = ((pool.cm, "negotiator"), (pool.cm, "collector"), (pool.submit, "schedd"))
    stats = (
        host.run(f"cat /proc/$(pgrep -of condor_{name[:-1]}[{name[-1]}])/stat") for host, name in daemons
    )
    return [sum(map(int, stat.split()[13:17])) / os.sysconf("SC_CLK_TCK") for stat in stats]


def measure(pool, label):
    cycles = "grep -hc 'Started Negotiation Cycle' /var/log/condor/NegotiatorLog"
    start, before, first, slowest = time.monotonic(), cpu_seconds(pool), int(pool.cm.run(cycles)), 0
    while time.monotonic() < start + SECONDS:
        asked = time.monotonic()
        pool.queue(serial(1, "requirements = TARGET.Rack < 0"), "bob")
        slowest = max(slowest, time.monotonic() - asked)
        time.sleep(3)
    elapsed = time.monotonic() - start
    shares = (f"{(after - was) / elapsed:10.0%}" for was, after in zip(before, cpu_seconds(pool)))
    rate = (int(pool.cm.run(cycles)) - first) * 60 / elapsed
    print(label, f"{rate:10.0f}", *shares, f"{slowest:12.1f} s {os.getloadavg()[0]:5.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[2000, 10_000], metavar="SLOTS")
    sizes = sorted(parser.parse_args().sizes)
    print(f"{image.SUITE}\n slots timers cycles/min negotiator  collector     schedd slowest submit  load")
    with Pool(nodes=1, default_timers=True) as pool:
        pool.configure(
            exec=f"{DEDICATED}{STATIC}START = TARGET.Invited =?= True\n",
            cm="CLASSAD_LIFETIME = 100000\nMAX_NEGOTIATOR_LOG = 0\n",
        ).start()
        pool.queue(parallel(nodes=16))
        for before, slots in zip([0, *sizes], sizes):
            advertise(pool, range(before, slots), 8)
            for timers in ("quick", "keep"):
                for host in (pool.cm, pool.submit):
                    init(host, f"--timers {timers} --reconfig")
                measure(pool, f"{slots:6} {timers:6}")


if __name__ == "__main__":
    main()
