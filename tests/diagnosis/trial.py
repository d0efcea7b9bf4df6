"""Random jobs over random slot layouts: doctor's verdict beside what the real scheduler then does.

As root: python -m tests.diagnosis.trial [LAYOUTS [JOBS_EACH [SEED [STALLS]]]]

Each job is judged from its submit file, submitted, watched, judged again if it is still idle, and removed.
Now and then a job is left running, so that later ones meet a busy pool and leftover claims.

Each of the STALLS is one job on a pool of its own, which may have a fault, a stream of serial jobs, and
HTCondor's default timers. It is judged again and again, beside the processes that really run.
"""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.diagnosis.stalls import ceiling, signal
from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, SCHEDULER, STATIC, Pool, parallel, serial

# Cycles far enough apart for 23.9 to keep track of its claims on partitionable slots.
CYCLE = 6
_MANAGER = f"NEGOTIATOR_INTERVAL = {CYCLE}\nNEGOTIATOR_CYCLE_DELAY = {CYCLE}\nSOLVER_LIMIT = 3\n"
_ASK = "--timeout 60"


@dataclass(frozen=True)
class Outcome:
    layout: str
    job: str
    verdicts: tuple
    ran: bool

    @property
    def wrong(self):
        verdicts = [verdict for verdict, _ in self.verdicts]
        return "blocked" in verdicts if self.ran else verdicts[-1] in ("starting", "running")


def random_host(rng):
    cores, memory = rng.choice([2, 4, 6]), rng.choice([2000, 4096, 6000])
    lines = [f"NUM_CPUS = {cores}", f"MEMORY = {memory}", "UPDATE_INTERVAL = 2"]
    lines += rng.choice(
        [
            [],
            [],
            ["use feature:StaticSlots"],
            ["SLOT_TYPE_1 = cpus=2", f"NUM_SLOTS_TYPE_1 = {cores // 2}", "SLOT_TYPE_1_PARTITIONABLE = False"],
            ["SLOT_TYPE_1 = 50%", "NUM_SLOTS_TYPE_1 = 2", "SLOT_TYPE_1_PARTITIONABLE = True"],
        ]
    )
    lines += [f"MACHINE_RESOURCE_Fpgas = {rng.choice([0, 6])}", f"Rack = {rng.randint(1, 2)}"]
    lines += [
        f'ParallelSchedulingGroup = "g{rng.randint(1, 2)}"',
        "STARTD_ATTRS = Rack ParallelSchedulingGroup",
    ]
    lines += rng.choice([[], [], ['START = TARGET.Project =!= "x"']])
    return "\n".join([*lines, DEDICATED if rng.random() < 0.85 else ""])


def random_job(rng):
    lines = [f"request_cpus = {rng.choice([1, 1, 1, 2, 2, 3])}"]
    lines += [f"request_memory = {rng.choice([100, 100, 500, 660, 1000, 1360, 2000, 3000])}"]
    extras = [
        "request_fpgas = 2",
        "requirements = TARGET.Rack == 1",
        '+Project = "x"',
        "+WantParallelSchedulingGroups = True",
        "concurrency_limits = solver",
    ]
    return parallel(
        "\n".join(lines + [e for e in extras if rng.random() < 0.15]), rng.choice([1, 2, 2, 3, 4, 5, 7])
    )


def _verdict(pool, arguments):
    (job,) = pool.doctor(f"{arguments} {_ASK}")["jobs"]
    return job["verdict"], job["cause"]


def _has_run(pool, cluster):
    """By the job's log. On a leftover claim that START then refuses, a job shows as running for a second."""
    return f"\n014 ({cluster:03}." in pool.submit.path("/home/alice/job.log").read_text()


def _runs_before_the_pool_settles(pool, cluster, cycles):
    """Watches until the job runs, or no slot has changed for that many negotiation cycles."""
    last, quiet = None, set()

    def settled():
        nonlocal last
        slots = pool.status("-af Name State Activity Cpus")
        if slots != last:
            last = slots
            quiet.clear()
        quiet.update(pool.status("-negotiator -af LastNegotiationCycleEnd0"))
        return _has_run(pool, cluster) or len(quiet) > cycles

    wait_for(settled, "the pool to settle", 400)
    return _has_run(pool, cluster)


def _wait_until_at_rest(pool, emptied):
    """Until the collector shows what the startds have, and only jobs in the queue are on them."""
    shown = "-af Name State Activity Cpus JobId"

    def at_rest():
        queued = {
            "undefined",
            *pool.submit.attempt("""condor_q -allusers -format '%d.0 ' ClusterId""").stdout.split(),
        }
        direct = sorted(line for host in pool.execs for line in pool.status(f"-direct {host.name} {shown}"))
        rows = [line.split() for line in direct]
        states = {"Unclaimed"} if emptied else {"Unclaimed", "Claimed"}
        if emptied and any(row[1] == "Claimed" for row in rows):
            pool.each(lambda host: host.attempt("condor_vacate -fast"), pool.execs)
        calm = all(row[1] in states and (row[2] == "Idle" or row[4] in queued) for row in rows)
        return calm and direct == sorted(pool.status(shown))

    wait_for(at_rest, lambda: f"the pool to come to rest: {pool.status(shown)}", 200)


def try_layout(seed, jobs):
    rng = random.Random(seed)
    hosts = {f"exec{number}": random_host(rng) for number in (1, 2, 3)}
    outcomes = []
    with Pool(nodes=3) as pool:
        pool.configure(cm=_MANAGER, **hosts).start()
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        _wait_until_at_rest(pool, True)
        for _ in range(jobs):
            text = random_job(rng)
            pool.submit.write("/home/alice/job.sub", text)
            verdicts = [_verdict(pool, "--submit-file job.sub")]
            cluster = pool.queue(text)
            ran = _runs_before_the_pool_settles(pool, cluster, 5 if verdicts[0][0] == "starting" else 3)
            if not ran:
                verdicts.append(_verdict(pool, cluster))
                ran = _has_run(pool, cluster)
            outcomes.append(Outcome("\n--\n".join(hosts.values()), text, tuple(verdicts), ran))
            keep, empty = rng.random() < 0.5, rng.random() < 0.6
            if empty or not (ran and keep):
                pool.submit.attempt(f"condor_rm {'alice' if empty else cluster}", "alice")
                wait_for(lambda cluster=cluster: pool.job_status(cluster) is None, "the job to leave")
            _wait_until_at_rest(pool, empty)
    return outcomes


def _setting(host, line):
    return host, f"echo '{line}' > /etc/condor/config.d/70-fault.config; condor_reconfig"


# doctor has no rule for the last three.
FAULTS = [
    ceiling(SCHEDULER, 0),
    ceiling(SCHEDULER, 2),
    ("cm", signal("STOP", "NEGOTIATOR")),
    ("exec1", signal("STOP", "STARTD")),
    ("exec2", "pkill -KILL condor_"),
    ("exec1", "ip route add blackhole 192.0.2.11"),
    ("exec2", "mount --bind -o ro /srv/exec2 /srv/exec2"),
    _setting("exec1", "USER_JOB_WRAPPER = /missing"),
    _setting("cm", 'NEGOTIATOR_SLOT_CONSTRAINT = Machine != "exec1.lab.test"'),
    _setting("cm", "NEGOTIATOR_SUBMITTER_CONSTRAINT = false"),
    _setting("submit", "MAX_JOBS_RUNNING = 0"),
    _setting("cm", "NEGOTIATOR_MAX_TIME_PER_SUBMITTER = 0"),
    _setting("cm", "NEGOTIATOR_MAX_TIME_PER_CYCLE = 0"),
    _setting("cm", "COLLECTOR_HOST_FOR_NEGOTIATOR = 127.0.0.1:9"),
]
_STAYS = 10  # seconds for which all of a job's processes must live, for it to have run


def _processes(pool):
    found = (
        host.attempt("pgrep -f '[s]leep.* 901$|[c]ondor_exec.* 901$'").stdout.split() for host in pool.execs
    )
    return sorted((number, pid) for number, pids in enumerate(found) for pid in pids)


def _watch(pool, cluster, nodes, seconds):
    """The verdicts until the job has run, or its time is up and it is not called starting or running."""
    end, verdicts, since = time.monotonic() + seconds, [], {}

    def ran():
        running = tuple(_processes(pool))
        return (
            len(running) == nodes and time.monotonic() - since.setdefault(running, time.monotonic()) > _STAYS
        )

    def over():
        verdicts.append(_verdict(pool, cluster))
        late = time.monotonic() - end
        return ran() or (late > 0 and (verdicts[-1][0] not in ("starting", "running") or late > 2 * seconds))

    wait_for(over, "the end of the watch", 10 * seconds, longest_pause=seconds / 10)
    return verdicts, len(_processes(pool)) == nodes and ran()


def try_stall(seed, default_timers=None):
    rng = random.Random(seed)
    slots, nodes, fault = (
        rng.choice(["", "", STATIC]),
        rng.choice([2, 5, 6]),
        rng.choice([None, None, *FAULTS]),
    )
    default, load = rng.random() < 0.4 if default_timers is None else default_timers, rng.random() < 0.4
    text = parallel("arguments = 901\nrequest_memory = 100", nodes)
    with Pool(default_timers=default) as pool:
        pool.configure(exec=DEDICATED + slots, cm="" if default else _MANAGER).start()
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        if load:
            pool.queue(serial(60, "arguments = $RANDOM_INTEGER(5, 15)\nconcurrency_limits = solver"), "bob")
        if fault:
            pool.hosts[fault[0]].run(fault[1])
        verdicts, ran = _watch(pool, pool.queue(text), nodes, 180 if default else 45)
    layout = f"{fault}, default timers: {default}, serial load: {load}\n{slots}"
    return Outcome(layout, text, tuple(verdicts), ran)


def main(layouts=12, jobs=10, seed=1, stalls=24):
    with ThreadPoolExecutor(6) as threads:
        runs = threads.map(lambda number: try_layout(f"{seed}/{number}", jobs), range(layouts))
        outcomes = [outcome for run in runs for outcome in run]
        outcomes += threads.map(lambda number: try_stall(f"{seed}/{number}"), range(stalls))
    tally = Counter(
        (" then ".join(f"{v} {c or ''}".strip() for v, c in dict.fromkeys(o.verdicts)), o.ran)
        for o in outcomes
    )
    for (verdicts, ran), number in sorted(tally.items()):
        print(f"{number:4}  {'ran' if ran else 'did not run':12} {verdicts}")
    wrong = [outcome for outcome in outcomes if outcome.wrong]
    for outcome in wrong:
        print(f"\nWRONG: {outcome.verdicts}, ran={outcome.ran}\n{outcome.job}\n{outcome.layout}")
    print(f"{len(wrong)} wrong of {len(outcomes)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
