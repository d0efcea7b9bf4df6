"""The one process that the master runs: for init's --planner, --turns and --reserve-after."""

from __future__ import annotations

import faulthandler
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.config.fragment import GATES, MAX_CORES, RESERVE_AFTER, TAKES_TURNS, parse_caps
from condor_dedicated.condor.names import own_schedd
from condor_dedicated.condor.tools import Tools
from condor_dedicated.scheduling.gatekeeper import Gatekeeper, Schedd
from condor_dedicated.scheduling.order import FairShare, give_turns
from condor_dedicated.scheduling.queue import brief_queue
from condor_dedicated.scheduling.reserve_command import Report, tend_all
from condor_dedicated.util.errors import Problem

_HUNG = 300  # seconds. The master restarts a process that has ended, but cannot tell that this one hangs
_LONGEST_PAUSE = 10
_REMEMBERED = 100  # messages
_OF_SCHEDD = ("SCHEDD_NAME", "FULL_HOSTNAME", "SCHEDD_INTERVAL", "UNUSED_CLAIM_TIMEOUT")


def run_planner(tools: Tools, report: Report) -> NoReturn:
    """Passes follow each other closely, but leave the daemons two thirds of the time to themselves."""
    settings = on_disk(tools, [GATES, TAKES_TURNS, RESERVE_AFTER, MAX_CORES, *_OF_SCHEDD], "SCHEDD")
    values = {name: setting.value or "" for name, setting in settings.items()}
    report = _without_repeats(report)
    tasks = list(_tasks(tools, values, report))
    shortest_pause = 0.5 if _is_on(values, GATES) else 5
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


def _is_on(values: dict[str, str], name: str) -> bool:
    return values.get(name, "").lower() == "true"


def _seconds(values: dict[str, str], name: str, default: int) -> int:
    return int(values[name]) if values.get(name, "").isdecimal() else default


def _tasks(tools: Tools, values: dict[str, str], report: Report) -> Iterator[Callable[[], None]]:
    takes_turns = _is_on(values, TAKES_TURNS)
    if takes_turns:
        yield lambda: give_turns(tools)
    if _is_on(values, GATES):
        schedd = Schedd(
            own_schedd(values.get("SCHEDD_NAME"), values["FULL_HOSTNAME"]),
            _seconds(values, "SCHEDD_INTERVAL", 300),
            _seconds(values, "UNUSED_CLAIM_TIMEOUT", 600),
            parse_caps(values.get(MAX_CORES, "").split()),
        )
        keeper, fair_share = Gatekeeper(tools, schedd, report), FairShare(tools, report)

        def plan() -> None:
            queue = brief_queue(tools, None)
            keeper.keep_gates(queue)
            if not takes_turns and fair_share.rank(queue):
                queue = brief_queue(tools, None)
            keeper.carry_out(queue)

        yield plan
    if after := _seconds(values, RESERVE_AFTER, 0):
        yield lambda: tend_all(tools, None, after, report)
