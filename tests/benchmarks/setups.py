"""The configurations that benchmarks compare, each on partitionable slots with HTCondor's own timers."""

from contextlib import contextmanager

from tests.configure.on_host import init
from tests.lab.pool import DEDICATED, Pool

# The manual's policy for a host that runs any job but prefers parallel ones.
MANUAL = f"""{DEDICATED}STARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler
START = True
SUSPEND = False
CONTINUE = True
PREEMPT = False
WANT_SUSPEND = False
RANK = Scheduler =?= $(DedicatedScheduler)
"""


@contextmanager
def pool_with(setup, cm="", submit="", nodes=3, **more):
    """`setup` says where init runs: `execute`, `all`, nowhere (`manual`), or on the other roles (`kept`).

    `cm` and `submit` are its flags.
    """
    by_hand = setup in ("manual", "kept")
    with Pool(nodes=nodes, default_timers=True, **more) as pool:
        pool.configure(exec=MANUAL if by_hand else "").start()
        if not by_hand:
            pool.each(lambda host: init(host, "--reconfig"), pool.execs)
        if setup in ("all", "kept"):
            init(pool.submit, f"--reconfig {submit}")
            init(pool.cm, f"--reconfig {cm}")
        yield pool
