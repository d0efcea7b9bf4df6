"""Reads a job's event log while HTCondor writes it."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

WAKE_REASON = "for a moment, so that the schedd looks at it"  # of a hold that is no event in a job's life

_END = re.compile(rb"\n\.\.\.\r?\n")
_HEAD = re.compile(rb"[\s.]*([0-9]{3}) \(([0-9]+)\.(-?[0-9]+)\.(-?[0-9]+)\) (\S+ \S+) ?")
_EXIT = re.compile(r"\((return value|signal) (-?[0-9]+)\)")
_BLOCK = 1 << 20


class EventType(enum.IntEnum):
    """The events that we read, by HTCondor's names and numbers."""

    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    HELD = 12
    RELEASED = 13
    NODE_EXECUTE = 14
    NODE_TERMINATED = 15
    REMOTE_ERROR = 21
    RECONNECT_FAILED = 24
    CLUSTER_REMOVED = 36
    FACTORY_PAUSED = 37
    FACTORY_RESUMED = 38


_TYPES = {b"%03d" % kind: kind for kind in EventType}


class JobEvent(NamedTuple):
    """One event of the log. `text` is all that follows its time."""

    type: EventType
    cluster: int
    proc: int = 0
    node: int = 0
    time: str = ""
    text: str = ""

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].strip().rstrip(".")

    @property
    def reason(self) -> str:
        """The line below the title, if there is one."""
        return self.text.partition("\n")[2].partition("\n")[0].strip()

    @property
    def starts_node(self) -> bool:
        """A serial job is its own node 0. A parallel job's EXECUTE follows its nodes', and names no host."""
        return self.type is EventType.NODE_EXECUTE or (self.type is EventType.EXECUTE and "<" in self.text)

    @property
    def hold_codes(self) -> tuple[int, int] | None:
        """HoldReasonCode and HoldReasonSubCode."""
        found = re.search(r"(?m)^\s*Code ([1-9][0-9]{0,2}) Subcode (-?[0-9]+)\s*$", self.text)
        return (int(found[1]), int(found[2])) if found else None

    @property
    def is_fault(self) -> bool:
        """A serial job is held for such an error. A parallel one is started again, and meets it again."""
        return self.type is EventType.REMOTE_ERROR and self.hold_codes is not None

    @property
    def host(self) -> str:
        """Where a node started. Older releases give the address only."""
        found = re.search(r"SlotName: \S*@(\S+)", self.text)
        found = found or re.search(r"<(?:.*alias=)?([^&?>]+)", self.text)
        return found[1] if found else "an unknown host"

    @property
    def dag_node(self) -> str | None:
        """In the SUBMIT event of a job that DAGMan submitted."""
        found = re.search(r'DAG(?: Node: |NodeName = ")(\w+)', self.text)
        return found[1] if found else None

    @property
    def exit_code(self) -> int | None:
        """As a shell gives it: 128 + N for signal N."""
        found = _EXIT.search(self.text)
        return int(found[2]) + (128 if found[1] == "signal" else 0) if found else None


class EventLog:
    """A reader of one log file, which remembers how far it has read. A log that cannot be read is empty."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path, self._offset = path, offset

    def read(self) -> Iterator[JobEvent]:
        """The events that have been written whole since the last call. Take them all."""
        for block in self._blocks():
            head = _HEAD.match(block)
            if head and head[1] in _TYPES:
                time, text = head[5].decode(errors="replace"), block[head.end() :].decode(errors="replace")
                event = JobEvent(_TYPES[head[1]], int(head[2]), int(head[3]), int(head[4]), time, text)
                if event.type is not EventType.HELD or not event.reason.startswith(WAKE_REASON):
                    yield event

    def _blocks(self) -> Iterator[bytes]:
        with suppress(OSError):
            if not self._path.is_file():  # a pipe would block
                return
            with self._path.open("rb") as file:
                file.seek(self._offset)
                rest = b""
                while content := file.read(_BLOCK):
                    *whole, rest = _END.split(rest[-_BLOCK:] + content)
                    self._offset = file.tell() - len(rest)
                    yield from whole
