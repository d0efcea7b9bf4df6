"""Reads a job's event log while HTCondor writes it."""

from __future__ import annotations

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.util.files import decode

WAKE_REASON = "for a moment, so that the schedd looks at it"  # of a hold that is no event in a job's life

_END = re.compile(rb"^\.\.\.\r?\n", re.MULTILINE)
_HEAD = re.compile(r"([0-9]{3}) \(([0-9]+)\.[0-9]+\.([0-9]+)\) \S+ \S+ ?(.*)")
_EXIT = re.compile(r"\((return value|signal) (-?[0-9]+)\)")


class EventType(enum.IntEnum):
    """The events that matter to a parallel job, by HTCondor's names and numbers."""

    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    HELD = 12
    NODE_EXECUTE = 14
    NODE_TERMINATED = 15
    REMOTE_ERROR = 21
    RECONNECT_FAILED = 24


@dataclass(frozen=True)
class JobEvent:
    """One event of the log. `title` is the rest of its first line, and `lines` are those below it."""

    type: EventType
    cluster: int
    node: int = 0
    title: str = ""
    lines: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        return (self.lines[0] if self.lines and self.type is not EventType.EVICTED else self.title).rstrip(
            "."
        )

    @property
    def starts_node(self) -> bool:
        """A serial job is its own node 0. A parallel job's EXECUTE follows its nodes', and names no host."""
        return self.type is EventType.NODE_EXECUTE or (self.type is EventType.EXECUTE and "<" in self.title)

    @property
    def has_hold_code(self) -> bool:
        return any(re.fullmatch(r"Code [1-9][0-9]{0,2} Subcode -?[0-9]+", line) for line in self.lines)

    @property
    def host(self) -> str:
        """Where a node started. Older releases give the address only."""
        text = "\n".join([self.title, *self.lines])
        found = re.search(r"SlotName: \S*@(\S+)", text) or re.search(r"<(?:.*alias=)?([^&?>]+)", text)
        return found[1] if found else "an unknown host"

    @property
    def exit_code(self) -> int | None:
        """As a shell gives it: 128 + N for signal N."""
        found = _EXIT.search("\n".join(self.lines))
        return int(found[2]) + (128 if found[1] == "signal" else 0) if found else None


class EventLog:
    """A reader of one log file, which remembers how far it has read."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def read(self) -> list[JobEvent]:
        """The events that have been written whole since the last call."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                content = file.read()
        except FileNotFoundError:
            return []
        *whole, rest = _END.split(content)
        self._offset += len(content) - len(rest)
        return [event for block in whole if (event := _event(decode(block)))]


def last_try(events: Sequence[JobEvent]) -> tuple[Sequence[JobEvent], int]:
    """Of one job's events, those of its last try, and the number of tries before. A hold ends a try."""
    start, nodes = 0, set[int]()
    for index, event in enumerate(events):
        if event.starts_node:
            if not nodes or event.node in nodes:
                start, nodes = index, set()
            nodes.add(event.node)
        elif event.type is EventType.HELD:
            start, nodes = index + 1, set()
        elif event.type in (EventType.EVICTED, EventType.SHADOW_EXCEPTION, EventType.RECONNECT_FAILED):
            nodes = set()
    return events[start:], sum(event.type is EventType.EXECUTE for event in events[:start])


def _event(block: str) -> JobEvent | None:
    first, *lines = (line.strip() for line in block.strip().split("\n"))
    head = _HEAD.match(first)
    if head is None or int(head[1]) not in set(EventType):
        return None
    if int(head[1]) == EventType.HELD and lines and lines[0].startswith(WAKE_REASON):
        return None
    return JobEvent(EventType(int(head[1])), int(head[2]), int(head[3]), head[4], tuple(lines))
