"""What the dedicated scheduler's log says about its latest passes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from condor_dedicated.snapshot.model import LogLine

_FOUND = re.compile(r"found (\d{1,9}) potential dedicated resources", re.IGNORECASE)
_SKIPPED = re.compile(
    r"skipping job (\d{1,9})\.\d+ because it requests more nodes \((\d{1,9})\) .* pool \((\d{1,9})\)",
    re.IGNORECASE,
)
_LOST = re.compile(r"(?:claim id|match rec) not found for new dynamic slot (\S+)", re.IGNORECASE)
_SCHEDULER = re.compile(r"adding submitter DedicatedScheduler@(\S+)", re.IGNORECASE)
_NO_NEGOTIATOR = re.compile(r"can't find address for negotiator", re.IGNORECASE)


@dataclass(frozen=True)
class SchedLog:
    """The dedicated scheduler's latest passes, as its log tells them."""

    found: int | None = None  # the resources that the latest pass found
    stamp: str = ""  # when that was
    schedd: str | None = None
    skipped: dict[int, tuple[int, int]] = field(default_factory=dict)  # cluster: nodes asked, cores there are
    lost: frozenset[str] = frozenset()  # slots that pass after pass did not recognise
    no_negotiator: bool = False


def read_log(lines: Sequence[LogLine]) -> SchedLog:
    starts = [(number, found) for number, line in enumerate(lines) if (found := _FOUND.search(line.message))]
    if not starts:
        return SchedLog()
    bounds = [number for number, _ in starts[-3:]] + [len(lines)]
    passes = ["\n".join(line.message for line in lines[a:b]) for a, b in zip(bounds, bounds[1:])]
    schedds = _SCHEDULER.findall("\n".join(line.message for line in lines))
    lost = [frozenset(_LOST.findall(text)) for text in passes[-2:]]
    return SchedLog(
        found=int(starts[-1][1][1]),
        stamp=lines[starts[-1][0]].stamp,
        schedd=schedds[-1] if schedds else None,
        skipped={int(c): (int(nodes), int(cores)) for c, nodes, cores in _SKIPPED.findall(passes[-1])},
        lost=lost[0] & lost[1] if len(lost) == 2 else frozenset(),
        no_negotiator=any(map(_NO_NEGOTIATOR.search, passes)),
    )
