"""Times history on a large history file: python -m tests.benchmarks.history [ADS]

The file has copies of a real job's ad. Each figure is the median of three, from command to exit.
"""

import re
import statistics
import sys
import time

from tests.lab.pool import DEDICATED, Pool
from tests.support.workdir import WorkDir

SERIAL = {"JobUniverse = 11": "JobUniverse = 5", "CondorDedicatedRun": "Other"}
# What makes the later ads differ from alice's 30 runs, which are the oldest, and the arguments.
CASES = {
    "her runs alone": ({}, ""),
    "behind another user's jobs": ({"alice": "bob"}, ""),
    "behind her own serial jobs": (SERIAL, ""),
    "the oldest job, by its number": ({}, "1"),
}


def fill(path, ad, count, changes):
    later = ad
    for old, new in changes.items():
        later = later.replace(old, new)
    with path.open("w") as file:
        for cluster in range(1, count + 1):
            file.write((ad if cluster <= 30 else later).replace("@CLUSTER@", str(cluster)))


def main(count):
    with Pool() as pool:
        workdir = WorkDir(pool.configure(exec=DEDICATED).start())
        assert workdir.run("-N2", "--mpi=none", "true").returncode == 0
        real = pool.submit.path(workdir.sh("condor_config_val HISTORY").strip()).read_text()
        ad, path = re.sub(r"\bClusterId = 1\b", "ClusterId = @CLUSTER@", real), pool.submit.path("/var/big")
        for name, (changes, words) in CASES.items():
            fill(path, ad, count, changes)
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                workdir.sh(f"_CONDOR_HISTORY=/var/big condor-dedicated history {words}")
                seconds.append(time.perf_counter() - start)
            print(f"{count} ads, {path.stat().st_size >> 20} MiB, {name}: {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
