"""Picks from SchedLog the lines that bear on parallel jobs."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache

from condor_dedicated.snapshot.model import LogLine
from condor_dedicated.snapshot.secrets import scrubbed

MOST_LINES = 2000
_ZONE_STEP, _FARTHEST_ZONE = 900, 15 * 3600
TAIL_BYTES = 2 << 20

# The stamp varies with DEBUG_TIME_FORMAT, D_SUB_SECOND and D_TIMESTAMP. Tags such as (pid:64) follow it.
_LINE = re.compile(
    r"[\s>]*(?P<stamp>\d{1,4}[-/.]\d\d?(?:[-/.]\d{1,4})?[ T_]\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+][\d:]{4,5})?"
    r"|\(?\d{10}(?:\.\d+)?\)?) +(?:\((?:\w+:|D_)[^ )]*\) *)*(?P<message>.*)"
)
_RELEVANT = re.compile(
    r"Dedicated ?Scheduler|[Dd]edicated (?:resources|job)|requests more nodes|for new dynamic slot"
    r"|has been unused for|scheduling groups|group scheduling|machines in group|Preempted job on"
    r"|is spooling input files|ERROR: Can't (?:get|compute|spawn|request|preempt)|NOT accepted for claim"
    r"|REQUEST_CLAIM|(?:release|deactivate)Claim|Unable to run query|RESCHEDULE|CONDOR_SCHEDD\) STARTING UP"
    r'|DENIED|Failed to start non-blocking update|MAX_JOBS_RUNNING|ERROR "|ERROR: Shadow|Shadow pid \d+ died'
    r"|job_transforms for .* [1-9]\d* applied|Failed to send nonce"
    r"|(?i:(?:can't|cannot|could not|failed|unable) .{0,80}(?:negotiator|collector))"
)


def is_logged(line: str) -> bool:
    return _LINE.match(line) is not None


def parsed(line: str) -> LogLine | None:
    """A line of any daemon's log, without any secret."""
    found = _LINE.match(line)
    return LogLine(found["stamp"], scrubbed(found["message"].rstrip())) if found else None


def relevant(line: str) -> LogLine | None:
    """The line, if it bears on parallel jobs."""
    return parsed(line) if _RELEVANT.search(line) else None


def end_of(path: str) -> str:
    with open(path, "rb") as log:
        log.seek(max(os.path.getsize(path) - TAIL_BYTES, 0))
        return log.read(TAIL_BYTES).decode(errors="replace")


def tail(path: str, wanted: re.Pattern[str] = _RELEVANT) -> tuple[LogLine, ...]:
    """The schedd's time zone need not be ours: it is read off the last stamp and the file's own time."""
    lines, written = end_of(path).split("\n"), os.path.getmtime(path)
    last = next((found for found in map(_LINE.match, reversed(lines)) if found), None)
    kept = tuple(filter(None, map(parsed, filter(wanted.search, lines))))[-MOST_LINES:]
    return dated(kept, last["stamp"], written) if last else kept


def dated(lines: tuple[LogLine, ...], stamp: str, time: float) -> tuple[LogLine, ...]:
    """The lines with their times, given that `stamp` was written at about `time`."""
    then = _seconds(stamp)
    if then is None or abs(time - then) > _FARTHEST_ZONE:
        return lines
    zone = round((time - then) / _ZONE_STEP) * _ZONE_STEP
    return tuple(replace(it, time=at + zone) if (at := _seconds(it.stamp)) else it for it in lines)


@cache
def _seconds(stamp: str) -> int | None:
    """Of HTCondor's default stamp, as if that were in UTC."""
    with suppress(ValueError):
        month, day, year, hour, minute, second = map(int, re.split("[/ :]", stamp.partition(".")[0]))
        return int(datetime(2000 + year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp())
    return None
