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
    """`setup` says where init runs: on the `execute` nodes, also on the `cm`, or on `all` roles.

    With `stock` the nodes only name the scheduler, and `manual` is the policy in HTCondor's manual.
    `planner` is `all` with init --planner. `cm` and `submit` are init's flags.
    """
    if setup == "planner":
        setup, submit = "all", f"--planner {submit}"
    by_hand = {"stock": DEDICATED, "manual": MANUAL}
    with Pool(nodes=nodes, default_timers=True, **more) as pool:
        pool.configure(exec=by_hand.get(setup, "")).start()
        if setup not in by_hand:
            pool.each(lambda host: init(host, "--reconfig"), pool.execs)
        if setup == "all":
            init(pool.submit, f"--reconfig {submit}")
        if setup in ("all", "cm"):
            init(pool.cm, f"--reconfig {cm}")
        yield pool
