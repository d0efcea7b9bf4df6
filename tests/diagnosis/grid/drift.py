from condor_dedicated.snapshot.model import ConfigFile, Origin
from tests.diagnosis.grid import Case
from tests.support.snapshots import config, slot, snapshot

FRAGMENT = "/etc/condor/config.d/80-dedicated.config"


def with_file(path=FRAGMENT, read=True, faults=("edited",), slots=None):
    disk = config(origin=Origin.DISK, files=[ConfigFile(path, read, (), faults)])
    return lambda: snapshot(slots, configs=[disk])


def hosts(*policies, first=1, **sources):
    return [
        slot(f"exec{number}", DedicatedPolicy=policy and f'"{policy}"', **sources)
        for number, policy in enumerate(policies, first)
    ]


def pool(*policies, odd=(), **sources):
    """`sources` set the `odd` hosts apart."""
    return lambda: snapshot([*hosts(*policies), *hosts(*odd, first=len(policies) + 1, **sources)])


def rank(more):
    return f'ifThenElse(((TARGET.Scheduler == "DedicatedScheduler@s"{more}) =?= true),1e10,0)'


UNIVERSE = " && TARGET.JobUniverse == 11"
FORMAT_3 = 'ifThenElse((MY.Activity != "Idle") =!= true,1e10,9e9)'
TWO = ("prefer", "prefer")
CASES = [
    Case("fragment-edited", with_file(), with_file(faults=())),
    Case("fragment-edited", with_file(FRAGMENT + ".bak"), with_file(FRAGMENT + "~", read=False)),
    Case("policy-outdated", pool(odd=TWO, Rank=rank("")), pool(odd=TWO, Rank=rank(UNIVERSE))),
    Case("policy-outdated", pool(odd=TWO, Rank=rank("")), pool(odd=[None], Rank=rank(""))),
    Case("policy-outdated", pool(odd=TWO, Rank=FORMAT_3), pool(odd=[None], Rank=FORMAT_3)),
    Case("policy-drift", pool(*TWO, "dedicated"), pool(*TWO, "Prefer")),
    Case("policy-drift", pool(*TWO, None), pool(None, None, None)),
    Case(
        "policy-drift",
        pool(*TWO, odd=["dedicated"], ParallelSchedulingGroup='"gpu"'),
        pool(*TWO, odd=["dedicated"] * 2, ParallelSchedulingGroup='"gpu"'),
    ),
    Case(
        "policy-drift",
        pool(*TWO, odd=[None] * 2, OpSys='"WINDOWS"'),
        pool(*TWO, odd=["opportunistic"] * 2, OpSys='"WINDOWS"'),
    ),
    Case("policy-drift", pool("prefer", "dedicated"), pool("prefer", odd=["dedicated"], Offline="true")),
    Case("policy-drift", pool(*TWO, odd=[None]), pool(*TWO, odd=[None], DedicatedScheduler=None)),
]
