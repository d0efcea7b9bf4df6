"""What three parallel jobs, submitted up to 2.5 s apart, do to the schedd: python -m tests.benchmarks.bursts

init runs on the execute nodes, and on the hosts that are named. After a crash the pool is replaced.
"""

import argparse
import random
import time
from collections import Counter

from tests.configure.default_pool import SMALL, ask, empty_out, slots
from tests.configure.on_host import init
from tests.lab import image
from tests.lab.host import wait_for
from tests.lab.pool import RUNNING, Pool, parallel


def burst(pool, chance):
    sizes = chance.choices((2, 3, 3), k=3)
    try:
        for nodes in sizes:
            time.sleep(chance.uniform(0, 2.5))
            pool.queue(parallel(SMALL, nodes))
        wait_for(lambda: ask(pool, "", "JobStatus") == [str(RUNNING)] * len(sizes), "the jobs to run")
        wait_for(lambda: pool.status("-af Activity").count("Busy") == sum(sizes), "the slot ads")
        spare = len(slots(pool)) > len(pool.execs) + sum(sizes)
        empty_out(pool)
    except AssertionError:
        if "Caught signal" not in pool.submit.path("/var/log/condor/SchedLog").read_text():
            raise
        return "crashed"
    return "claims to spare" if spare else "clean"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bursts", type=int, default=25)
    parser.add_argument("--cycle-delay", type=int, help="the site's NEGOTIATOR_CYCLE_DELAY")
    parser.add_argument("hosts", nargs="*", metavar="cm|submit")
    options, chance, ends = parser.parse_args(), random.Random(0), []
    site = f"NEGOTIATOR_CYCLE_DELAY = {options.cycle_delay}\n" if options.cycle_delay else ""
    while len(ends) < options.bursts:
        with Pool(nodes=3, default_timers=True) as pool:
            hosts = [*pool.execs, *(pool.hosts[name] for name in options.hosts)]
            pool.configure(cm=site).start().each(lambda host: init(host, "--reconfig"), hosts)
            ends.append(burst(pool, chance))
            while len(ends) < options.bursts and ends[-1] != "crashed":
                ends.append(burst(pool, chance))
    print(image.SUITE, *options.hosts, site.strip(), dict(Counter(ends)))


if __name__ == "__main__":
    main()
