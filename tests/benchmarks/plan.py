"""The plan on a simulated pool, beside plain FIFO: python -m tests.benchmarks.plan"""

import argparse

from tests.scheduling.simulator import Workload, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--load", type=float, default=0.9)
    options = parser.parse_args()
    workload = Workload(options.hosts, options.jobs, options.load)
    at_once = simulate(workload._replace(load=1e9), True, passes=20)
    print(f"With all jobs waiting at once, the slowest of 20 passes takes {at_once.slowest_pass:.2f} CPU s.")
    print("         cores in use   mean wait   longest wait   slowest pass", flush=True)
    for name, planner in (("planner", True), ("FIFO", False)):
        use, mean, longest, slowest = simulate(workload, planner)
        print(
            f"{name:<8}{use:13.0%}{mean / 3600:10.1f} h{longest / 3600:13.1f} h{slowest:13.2f} s", flush=True
        )


if __name__ == "__main__":
    main()
