"""Times both engines on a recorded job and slot, multiplied: python -m tests.benchmarks.engines [SLOTS]"""

import sys
import time
from pathlib import Path

from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.syntax import partition
from condor_dedicated.condor.bindings import BindingsEngine
from condor_dedicated.condor.status_engine import TOOL, StatusEngine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.snapshot.saved.read import read_snapshot

SHAPES = 10


def timed(what, action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    print(f"{time.perf_counter() - start:7.2f} s  {what}")


def main(size=10_000):
    recorded = read_snapshot([str(Path(__file__).parents[1] / "data/corpus/too-many-nodes")])
    jobs = [recorded.jobs[0].updated({"RequestMemory": str(100 + n)}) for n in range(SHAPES)]
    alike = [recorded.slots[0].updated({"Name": f'"slot1@exec{n}"'}) for n in range(size)]
    unlike = [slot.updated({"Disk": str(10**6 + n)}) for n, slot in enumerate(alike)]
    engines = [BindingsEngine(), *([StatusEngine(Tools())] if Tools().find(TOOL) else [])]
    for kind, slots in (("alike", alike), ("each with its own Disk", unlike)):
        print(f"{size} slots, {kind}, and {SHAPES} job shapes")
        timed("partition", partition, slots, ["requirements"], jobs)
        questions = [Question("Requirements", job, slot) for job in jobs for slot in slots]
        for engine in engines:
            timed(type(engine).__name__, engine.evaluate, questions, recorded.taken)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
