"""Times usage beside condor_history on a large history file: python -m tests.benchmarks.usage [ADS]

The file has copies of a real job's ad, a minute apart, of 50 users. Each figure is the median of three.
"""

import re
import statistics
import sys
import time

from condor_dedicated.scheduling.usage import FIELDS
from tests.lab.pool import DEDICATED, Pool
from tests.support.workdir import WorkDir

COMMANDS = {
    "condor_history, same attributes": f"condor_history -long -attributes {FIELDS}",
    "usage": "condor-dedicated usage",
    "usage of one day": "condor-dedicated usage --since now-1day",
}
# It prints the largest resident memory of the command's processes, in KiB.
MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def fill(path, ad, count):
    now = int(time.time())
    parts = re.split(r"(?<= = )([0-9]{10})\b", re.sub(r"\bClusterId = 1\b", "ClusterId = @CLUSTER@", ad))
    with path.open("w") as file:
        for number in range(1, count + 1):
            shift = 60 * (count - number)
            text = "".join(str(min(int(it), now) - shift) if n % 2 else it for n, it in enumerate(parts))
            text = text.replace("@CLUSTER@", str(number)).replace("#1.0#", f"#{number}.0#")
            file.write(text.replace("alice", f"user{number % 50}"))


def main(count):
    with Pool() as pool:
        workdir = WorkDir(pool.configure(exec=DEDICATED).start())
        assert workdir.run("-N2", "--mpi=none", "true").returncode == 0
        path = pool.submit.path(workdir.sh("condor_config_val HISTORY").strip())
        fill(path, path.read_text(), count)
        print(f"{count} ads, {path.stat().st_size >> 20} MiB")
        for name, line in COMMANDS.items():
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                kib = int(workdir.sh(f"python3 -c '{MEASURED}' {line}"))
                seconds.append(time.perf_counter() - start)
            print(f"{name}: {statistics.median(seconds):.1f} s, {kib >> 10} MiB", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
