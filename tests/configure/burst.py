"""Submits a burst of parallel jobs from ordinary submit files, and watches what it does to the pool."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

MIXED = [(2, 1), (3, 1), (8, 1), (2, 2), (3, 2), (1, 4), (2, 4), (3, 4)]  # nodes, and cores a node
# Node 0 ends the job while the others wait to be killed, as is HTCondor's default.
_PROGRAM = '#!/bin/sh\nif [ "$_CONDOR_PROCNO" = 0 ]; then sleep "$1"; else exec sleep 600; fi\n'
_SUBMIT = """universe = parallel
executable = lead.sh
arguments = {seconds}
machine_count = {nodes}
request_cpus = {cores}
log = {log}
queue
"""


@dataclass
class Outcome:
    """Times are in seconds."""

    finished: int = 0
    seconds: float = 0
    longest_idle: float = 0  # with no node running, while jobs waited
    longest_pause: float = 0  # of the schedd, as condor_q saw it
    crashes: int = 0
    second_starts: int = 0
    lost_claims: int = 0
    releases_by_startds: int = 0  # each can cross a call of the schedd's, and stall both daemons


def play(pool, jobs, patience=120, in_turn=False):
    """`jobs` has a pause before each submission, nodes, cores and seconds.

    With `in_turn`, each is submitted only once the one before has ended. It ends when all have finished,
    or the pool has stood idle for `patience`.
    """
    pool.submit.write("/home/alice/lead.sh", _PROGRAM, 0o755)
    log = f"burst-{time.time_ns()}.log"
    pool.submit.run(f"touch {log}", "alice")
    events, sched_log = pool.submit.path(f"/home/alice/{log}"), pool.submit.path("/var/log/condor/SchedLog")
    skipped, outcome = sched_log.stat().st_size, Outcome()
    with ThreadPoolExecutor(1) as thread:
        submitting = thread.submit(_submit, pool, jobs, log, patience if in_turn else None)
        start = busy = time.monotonic()
        while outcome.finished < len(jobs) and outcome.longest_idle < patience:
            asked = time.monotonic()
            pool.submit.attempt("condor_q -allusers -totals")
            now = time.monotonic()
            if any(any(host.path(f"/srv/{host.short}").glob("dir_*")) for host in pool.execs):
                busy = now
            outcome.longest_pause = max(outcome.longest_pause, now - asked)
            outcome.longest_idle = max(outcome.longest_idle, now - busy)
            outcome.finished = len(set(re.findall(r"^005 \((\d+)", events.read_text(), re.MULTILINE)))
            outcome.seconds = now - start
            time.sleep(1)
        submitting.result()
    said = sched_log.read_bytes()[skipped:].decode()
    starts = re.findall(r"Starting add_shadow_birthdate\((\d+)", said)
    outcome.second_starts = len(starts) - len(set(starts))
    outcome.crashes = said.count("STARTING UP")
    outcome.lost_claims = len(_lost_claims(said))
    outcome.releases_by_startds = said.count("Got RELEASE_CLAIM")
    return outcome


def _lost_claims(log):
    """The slots that the schedd did not know, but for those that it had just given back."""
    released, lost = {}, set()
    pattern = r"^(\S+ \S+) .*(?:Resource (\S+) has been unused|not found for new dynamic slot (\S+))"
    for stamp, given_back, unknown in re.findall(pattern, log, re.MULTILINE):
        when = time.mktime(time.strptime(stamp, "%m/%d/%y %H:%M:%S"))
        if given_back:
            released[given_back] = when
        elif when > released.get(unknown, 0) + 10:
            lost.add(unknown)
    return lost


def _submit(pool, jobs, log, longest_wait):
    for pause, nodes, cores, seconds in jobs:
        time.sleep(pause)
        pool.submit.write(
            "/home/alice/burst.sub", _SUBMIT.format(nodes=nodes, cores=cores, seconds=seconds, log=log)
        )
        while pool.submit.attempt("condor_submit burst.sub", "alice").returncode:  # the schedd has crashed
            time.sleep(1)
        if longest_wait:
            wait = f"condor_wait -wait {longest_wait} {log}"
            if pool.submit.attempt(wait, "alice", longest_wait + 60).returncode:
                return


def alike(number):
    """Jobs of eight nodes, four of which share a host."""
    return [(0, 8, 1, 2)] * number


def mixed(chance, number=20):
    """Short jobs of mixed shapes, up to 2.5 s apart."""
    return [(chance.uniform(0, 2.5), *chance.choice(MIXED), chance.randint(1, 8)) for _ in range(number)]
