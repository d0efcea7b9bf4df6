"""The end of a parallel job, which the shadow brings too early for output and too late for a lost host."""

import os
import re
import time
from contextlib import suppress
from typing import Set

from .chirp import Chirp
from .job import JobContext
from .log import log
from .processes import polling

_REMOVE_AFTER = 20  # seconds; the shadow then acts within its PERIODIC_EXPR_INTERVAL


def waits_for_all(job: JobContext) -> bool:
    return job.attribute("ParallelShutdownPolicy") == "WAIT_FOR_ALL"


def has_output(job: JobContext) -> bool:
    """Whether HTCondor may have something to send back from this node."""
    named = job.attribute("TransferOutput")
    with suppress(OSError):
        entries = [entry for entry in os.scandir(job.sandbox) if entry.is_file() and entry.name[0] != "."]
        return bool(named) or any(e.stat().st_size and e.stat().st_mtime >= job.began for e in entries)
    return True


class OutputTransfers:
    """The nodes that still send output back, as the job's log shows. Make this before any node may exit.

    Unless the job says WAIT_FOR_ALL, node 0's exit cuts their transfers short, so it waits for them.
    """

    def __init__(self, job: JobContext, nodes: Set[int]) -> None:
        self._job, self._nodes = job, set() if waits_for_all(job) else set(nodes)
        self._log, self._offset = job.attribute("UserLog"), -1
        if self._nodes and self._log and job.attribute("UserLogUseXML").lower() != "true":
            with suppress(OSError), Chirp(job.sandbox) as chirp:
                self._offset = chirp.size(self._log)

    def wait(self, seconds: float) -> None:
        cluster = int(self._job.attribute("ClusterId"))
        event = re.compile(rb"(?m)^015 \(0*%d\.[0-9.]+\) .*Node ([0-9]+) " % cluster)
        with suppress(OSError):
            for _ in polling(seconds if self._nodes and self._offset >= 0 else 0, 0.02, 1.2):
                with Chirp(self._job.sandbox) as chirp:
                    text = chirp.read(self._log, 2**20, self._offset) or b""
                self._nodes.difference_update(map(int, event.findall(text)))
                self._offset += text.rfind(b"\n") + 1
                if not self._nodes or b"EventTypeNumber" in text:  # the second: a log in XML or JSON
                    break
        if self._nodes:
            cure = '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
            log(f"the output of {self._job.name(*sorted(self._nodes))} may be cut short; submit with {cure}")


def schedule_removal(job: JobContext) -> None:
    """The shadow waits for a silent host until the job's lease ends, 40 minutes, and keeps every slot.

    Only removal ends that wait; a hold waits too. The rule names this run, so it does nothing to another.
    """
    this_run = f"ShadowBday =?= {job.expression('ShadowBday')}"
    due = f"{this_run} && time() > {int(time.time()) + _REMOVE_AFTER} && TransferringOutput =!= true"
    with suppress(OSError), Chirp(job.sandbox, 5) as chirp:
        chirp.set("PeriodicRemove", f"ifThenElse({due}, true, {job.expression('PeriodicRemove')})")
