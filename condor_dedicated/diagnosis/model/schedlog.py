"""What the dedicated scheduler's log says about its latest passes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from condor_dedicated.snapshot.model import LogLine, Snapshot
from condor_dedicated.snapshot.schedlog import dated

CLAIM_FAILED = re.compile(
    r"(?:REQUEST_CLAIM to startd|NOT accepted for claim) \S*@(?P<host>\S+) .*for Dedicated"
)
GIVEN_BACK = re.compile(r"has been unused for")
_RELEASED = re.compile(r"Resource (\S+) has been unused for")
_FOUND = re.compile(r"found (\d{1,9}) potential dedicated resources", re.IGNORECASE)
_SKIPPED = re.compile(
    r"skipping job (\d{1,9})\.\d+ because it requests more nodes \((\d{1,9})\) .* pool \((\d{1,9})\)",
    re.IGNORECASE,
)
_LOST = re.compile(r"(?:claim id|match rec) not found for new dynamic slot (\S+)", re.IGNORECASE)
_SCHEDULER = re.compile(r"adding submitter DedicatedScheduler@(\S+)", re.IGNORECASE)
_NO_NEGOTIATOR = re.compile(r"can't find address for negotiator", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"error|warning|fail|denied|unable|can't|cannot|couldn't|not accepted|died|abnormal", re.I
)
_ROUTINE = re.compile(r"adding submitter|negotiating for (submitter|owner)|deallocMatchRec|send nonce", re.I)
_ADDRESS = re.compile(r"<([^:>?]+):[^>]*>")
_SAME_MOMENT = 60
_AD_LAG = 10


@dataclass(frozen=True)
class SchedLog:
    """The dedicated scheduler's latest passes, as its log tells them."""

    entries: Sequence[LogLine] = ()
    found: int | None = None  # the resources that the latest pass found
    time: int = 0  # of that pass, or 0
    stamp: str = ""
    schedd: str | None = None
    skipped: dict[int, tuple[int, int]] = field(default_factory=dict)  # cluster: nodes asked, cores there are
    lost: frozenset[str] = frozenset()  # slots that pass after pass did not recognise
    no_negotiator: bool = False
    _matching: dict[re.Pattern[str], list[LogLine]] = field(default_factory=dict)

    def lines(self, pattern: re.Pattern[str], since: int) -> list[str]:
        if pattern not in self._matching:
            self._matching[pattern] = [line for line in self.entries if pattern.search(line.message)]
        return [
            _ADDRESS.sub(r"<\1>", it.message) for it in self._matching[pattern] if (it.time or 0) >= since
        ]

    def matches(self, pattern: re.Pattern[str], since: int) -> list[re.Match[str]]:
        return [found for line in self.lines(pattern, since) if (found := pattern.search(line))]

    def last_words(self, since: int) -> str | None:
        """Its last complaint, or else the last thing that it did."""
        lines = (line for line in reversed(self.entries) if (line.time or since) >= since)
        other = next((line.message for line in lines if not _ROUTINE.search(line.message)), None)
        return next((it for it in reversed(self.lines(_COMPLAINT, since)) if not _ROUTINE.search(it)), other)


def read_log(snapshot: Snapshot) -> SchedLog:
    lines = _with_times(snapshot)
    starts = [(number, found) for number, line in enumerate(lines) if (found := _FOUND.search(line.message))]
    if not starts:
        return SchedLog(lines)
    bounds = [number for number, _ in starts[-3:]] + [len(lines)]
    passes = ["\n".join(line.message for line in lines[a:b]) for a, b in zip(bounds, bounds[1:])]
    schedds = _SCHEDULER.findall("\n".join(line.message for line in lines))
    lost = [frozenset(_LOST.findall(text)) for text in passes[-2:]]
    # For a moment, the collector still lists the slot of a claim that the schedd has given back.
    recent = (line for line in lines if line.time and line.time >= (lines[starts[-1][0]].time or 0) - _AD_LAG)
    released = {name for line in recent for name in _RELEASED.findall(line.message)}
    return SchedLog(
        entries=lines,
        found=int(starts[-1][1][1]),
        time=lines[starts[-1][0]].time or 0,
        stamp=lines[starts[-1][0]].stamp,
        schedd=schedds[-1] if schedds else None,
        skipped={int(c): (int(nodes), int(cores)) for c, nodes, cores in _SKIPPED.findall(passes[-1])},
        lost=(lost[0] & lost[1]) - released if len(lost) == 2 else frozenset(),
        no_negotiator=any(map(_NO_NEGOTIATOR.search, passes)),
    )


def _with_times(snapshot: Snapshot) -> Sequence[LogLine]:
    """A pasted log is in an unknown time zone. It shows where the log ends about when the ads were saved."""
    lines = snapshot.log or ()
    if not lines or lines[-1].time:
        return lines
    timed = dated(lines, lines[-1].stamp, snapshot.taken)
    return timed if abs((timed[-1].time or 0) - snapshot.taken) < _SAME_MOMENT else lines
