"""How the launcher's cost grows with the nodes: python -m tests.benchmarks.nodes [--runs N]

It needs no root. The nodes are processes of this machine, with fake starters and a stand-in for mpiexec. Each
has one rank that writes one file. A figure is the median of CPU seconds, of all the processes together.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import pytest

from tests.support.fake_starter import FakeStarters


def cpu_seconds(nodes):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        job, before = FakeStarters(Path(folder), monkeypatch), os.times()
        status = job.run("--mpi=mpich", "sh", "-c", "mkdir a; echo > a/$PMI_RANK", nodes=nodes)
        after = os.times()
        assert (status, len(job.results())) == (0, nodes), job.chirp.events
        job.close()
    return sum(after[:2]) - sum(before[:2]), sum(after[:4]) - sum(before[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    print(f"{'nodes':>6}{'node 0':>9}{'all':>8}{'a node':>9}{'load':>7}   ({os.cpu_count()} cores)")
    for nodes in (2, 8, 32, 128):
        head, total = map(statistics.median, zip(*(cpu_seconds(nodes) for _ in range(runs))))
        print(f"{nodes:6}{head:9.2f}{total:8.2f}{total / nodes:9.3f}{os.getloadavg()[0]:7.1f}", flush=True)


if __name__ == "__main__":
    main()
