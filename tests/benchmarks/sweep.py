"""Queues 100,000 serial tasks on each release: python -m tests.benchmarks.sweep"""

from tests.lab import image
from tests.lab.pool import Pool

MEASURE = """
import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(f"{time.monotonic() - start:.1f} s, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")
"""
SCHEDD = "grep VmHWM /proc/$(pgrep -o condor_schedd)/status"

if __name__ == "__main__":
    for suite in image.SUITES:
        with Pool(1, suite=suite, default_timers=True) as pool:
            pool.start().submit.write("/home/alice/measure.py", MEASURE)
            for what, words in (
                ("queue", "--each a=1..1000 --each b=1..100 --output-dir out -- sleep {a}{b}0"),
                ("collect", "--collect out"),
            ):
                said = pool.submit.run(f"python3 measure.py condor-dedicated sweep {words}", "alice")
                print(suite, what, said.strip())
            print(suite, "schedd", *pool.submit.run(SCHEDD).split()[1:])
