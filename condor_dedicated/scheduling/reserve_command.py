"""The ways to run `reserve`: by hand, to cancel, and as a periodic pass."""

from __future__ import annotations

import itertools
import logging
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler

from condor_dedicated.condor.config.locations import this_program
from condor_dedicated.condor.names import host_of, matching_schedds
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.scheduling.queue import collector_is_refilling
from condor_dedicated.scheduling.reservation import LAG, LEASE, Hosts, reservable_slots
from condor_dedicated.scheduling.reserve import REFILLING, Reserver
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

Report = Callable[[str], None]
_PERIOD = 5


@contextmanager
def logged(path: str | None, say: Report) -> Iterator[Report]:
    """A reporter that also writes to the file at `path`, as it does a failure."""
    if path is None:
        yield say
        return
    logger = logging.Logger("planner")
    handler = RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%m/%d/%y %H:%M:%S"))
    logger.addHandler(handler)

    def report(text: str) -> None:
        say(text)
        logger.info("%s", text)

    try:
        yield report
    except Problem as problem:
        logger.error("%s", problem)
        raise


def _reservers(tools: Tools, schedd: str | None, report: Report) -> list[Reserver]:
    every = (Hosts(tools, slots, report) for slots in reservable_slots(tools).values())
    found = {one.schedd: one for one in (Reserver(hosts) for hosts in every if hosts.all)}
    names = matching_schedds(schedd, {name: host_of(name) for name in found}) if schedd else found
    return [found[name] for name in names]


def _only(tools: Tools, schedd: str | None, report: Report) -> Reserver:
    reservers = _reservers(tools, schedd, report)
    if not reservers and collector_is_refilling(tools):
        raise Problem(REFILLING)
    if not reservers:
        raise Problem(
            f"no host{f' of {schedd}' if schedd else ''} can be reserved. That takes init on the host"
        )
    if len(reservers) > 1:
        raise Problem(f"hosts serve {listing(one.schedd for one in reservers)}. Choose one with --name")
    return reservers[0]


def tend_all(tools: Tools, schedd: str | None, after: int, report: Report) -> None:
    failures = []
    for reserver in _reservers(tools, schedd, report):
        try:
            reserver.tend(after)
        except Problem as problem:  # one schedd that is down must not stop the others
            failures.append(f"{reserver.schedd}: {problem}")
    if failures:
        raise Problem("; ".join(failures))


def reserve(tools: Tools, schedd: str | None, cluster: int, wait: bool, report: Report) -> None:
    reserver = _only(tools, schedd, report)
    program = "" if wait else this_program()  # which may fail, so before any host is reserved
    if not reserver.by_hand(cluster):
        report(f"Job {cluster} fits the static slots, which need no reservation.")
    elif wait:
        follow(tools, reserver.schedd, cluster, report)
    else:
        where = ["--name", reserver.schedd, *tools.pool_arguments, "--timeout", str(tools.timeout)]
        command = [program, "reserve", str(cluster), "--follow", *where]
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        report(f"They are given back when it starts or goes away. To undo: reserve {cluster} --cancel")


def follow(tools: Tools, schedd: str | None, cluster: int, report: Report) -> None:
    """Renew a reservation made by hand until it has ended. If this process dies, it lapses."""
    seen, renewed = False, time.monotonic()
    while time.monotonic() < renewed + LEASE:
        time.sleep(_PERIOD)
        with suppress(ToolError):
            reserver = next(iter(_reservers(tools, schedd, report)), None)
            shown = reserver and reserver.hosts.by_hand
            if reserver and shown == cluster:
                if not reserver.tend(None):
                    return
                seen, renewed = True, time.monotonic()
            elif collector_is_refilling(tools):
                seen, renewed = False, time.monotonic()
            elif seen or shown or not (reserver and reserver.tend(None, cluster)):
                return
    raise Problem(f"the pool has not answered for {LEASE} s, so the reservation has lapsed")


def cancel(tools: Tools, schedd: str | None, cluster: int, report: Report) -> None:
    """Give the job's hosts back, and wait until the collector shows it."""
    deadline, found = time.monotonic() + tools.timeout, False
    for look in itertools.count():
        reserver = _only(tools, schedd, report if not found else lambda text: None)
        if held := reserver.hosts.held_for(cluster):
            found = True
            reserver.hosts.release(held, cluster)
        elif look:
            break
        if time.monotonic() > deadline:
            raise Problem(f"the collector still shows hosts that are reserved for job {cluster}")
        time.sleep(LAG)
    if not found:
        report(f"No host is reserved for job {cluster}.")
