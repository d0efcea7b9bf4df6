"""The one process that the master runs: for init's --planner, --turns and --reserve-after."""

from __future__ import annotations

import faulthandler
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.config.fragment import GATES, MAX_CORES, RESERVE_AFTER, TAKES_TURNS
from condor_dedicated.condor.names import own_schedd
from condor_dedicated.condor.tools import Tools
from condor_dedicated.scheduling.gatekeeper import Gatekeeper
from condor_dedicated.scheduling.order import FairShare, give_turns
from condor_dedicated.scheduling.queue import brief_queue
from condor_dedicated.scheduling.reserve_command import Report, tend_all
from condor_dedicated.snapshot.model import HostConfig, Origin
from condor_dedicated.util.errors import Problem

_HUNG = 300  # seconds. The master restarts a process that has ended, but cannot tell that this one hangs
_LONGEST_PAUSE = 10
_REMEMBERED = 100  # messages
_OF_SCHEDD = ("SCHEDD_NAME", "FULL_HOSTNAME", "SCHEDD_INTERVAL", "UNUSED_CLAIM_TIMEOUT")


def run_planner(tools: Tools, report: Report) -> NoReturn:
    """Passes follow each other closely, but leave the daemons two thirds of the time to themselves."""
    settings = on_disk(tools, [GATES, TAKES_TURNS, RESERVE_AFTER, MAX_CORES, *_OF_SCHEDD], "SCHEDD")
    config = HostConfig(settings["FULL_HOSTNAME"].value or "", Origin.DISK, settings)
    report = _without_repeats(report)
    tasks = list(_tasks(tools, config, report))
    shortest_pause = 0.5 if _is_on(config, GATES) else 5
    while True:
        faulthandler.dump_traceback_later(_HUNG, exit=True)
        began = time.monotonic()
        for task in tasks:
            try:
                task()
            except Problem as problem:
                report(str(problem))
        time.sleep(min(max(2 * (time.monotonic() - began), shortest_pause), _LONGEST_PAUSE))


def _without_repeats(report: Report) -> Report:
    """Each pass meets the same failure, and repeats a change until the collector shows it."""
    said: dict[str, float] = {}

    def once(text: str) -> None:
        now = time.monotonic()
        if text not in said or said[text] < now - 2 * _LONGEST_PAUSE:
            report(text)
        said.pop(text, None)
        said[text] = now
        if len(said) > _REMEMBERED:
            del said[next(iter(said))]

    return once


def _is_on(config: HostConfig, name: str) -> bool:
    return (config.value(name) or "").lower() == "true"


def _tasks(tools: Tools, config: HostConfig, report: Report) -> Iterator[Callable[[], None]]:
    takes_turns = _is_on(config, TAKES_TURNS)
    if takes_turns:
        yield lambda: give_turns(tools)
    if _is_on(config, GATES):
        keeper = Gatekeeper(tools, own_schedd(config.value("SCHEDD_NAME"), config.host), config, report)
        fair_share = FairShare(tools, report)

        def plan() -> None:
            queue = brief_queue(tools, None)
            if not takes_turns and fair_share.rank(queue):
                queue = brief_queue(tools, None)
            keeper.carry_out(queue)

        yield plan
    after = config.value(RESERVE_AFTER) or ""
    if after.isdecimal() and int(after):
        yield lambda: tend_all(tools, None, int(after), report)
