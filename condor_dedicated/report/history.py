"""history as a table and as JSON. A field is public once it is listed here."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from condor_dedicated.util.text import cell_text, shortened

_FIELDS = (
    "id cluster task kind owner name command state exit_code reason files nodes cores_per_node submitted "
    "started ended tries wait_seconds wall_seconds cpu_seconds peak_memory_mb usage_from folder tasks partial"
)
_RIGHT_ALIGNED = ("EXIT", "NODES", "WAIT", "WALL", "CPU", "MEMORY")


@dataclass(frozen=True)
class HistoryRow:
    """A job, a task or a whole sweep. docs/schemas/history.json describes the fields."""

    id: str
    cluster: int
    task: int | None
    kind: str
    owner: str
    name: str | None
    command: str
    state: str
    reason: str
    submitted: int | None
    folder: str | None
    exit_code: int | None = None
    nodes: int | None = None
    cores_per_node: int | None = None
    started: int | None = None
    ended: int | None = None
    tries: int | None = None
    wait_seconds: int | None = None
    wall_seconds: int | None = None
    cpu_seconds: float | None = None
    peak_memory_mb: int | None = None
    usage_from: str | None = None
    tasks: Mapping[str, int] | None = None
    partial: bool = False
    files: str | None = None


@dataclass(frozen=True)
class JobHistory:
    """The rows, oldest first. `more` is set if older ones are left out; `not_checked` has what and why."""

    rows: tuple[HistoryRow, ...]
    more: bool = False
    not_checked: tuple[tuple[str, str], ...] = ()

    @property
    def exit_status(self) -> int:
        return 3 if self.not_checked else 0


def history_document(history: JobHistory) -> dict[str, object]:
    return {
        "schema": 1,
        "jobs": [{name: getattr(row, name) for name in _FIELDS.split()} for row in history.rows],
        "more": history.more,
        "not_checked": [{"what": what, "why": why} for what, why in history.not_checked],
        "exit_status": history.exit_status,
    }


def history_lines(history: JobHistory, owners: bool, reasons: bool, width: int | None) -> Iterator[str]:
    """Commands are cut to `width`, if there is one. `reasons` adds a line to a job that has one."""
    table = [_cells(row, owners) for row in history.rows]
    widths = {title: max(len(title), *(len(cells[title]) for cells in table)) for title in table[0]}

    def line(cells: Mapping[str, str], last: str) -> str:
        start = "".join(
            (text.rjust if title in _RIGHT_ALIGNED else text.ljust)(widths[title]) + "  "
            for title, text in cells.items()
        )
        return start + (shortened(last, max(20, width - len(start))) if width else last)

    yield line({title: title for title in widths}, "COMMAND")
    for row, cells in zip(history.rows, table):
        task = f"[{row.name}] " if row.kind == "sweep" and row.task is not None else ""
        yield line(cells, cell_text(task + row.command))
        if row.reason and (reasons or row.tasks):
            yield " " * (widths["JOB"] + 2) + cell_text(row.reason)
        if row.files:
            yield " " * (widths["JOB"] + 2) + cell_text(row.files)


def _cells(row: HistoryRow, owners: bool) -> dict[str, str]:
    least = ">" if row.partial else ""
    sampled = ">" if row.usage_from == "htcondor" else least
    cells = {
        "JOB": row.id,
        **({"OWNER": cell_text(row.owner)} if owners else {}),
        "SUBMITTED": row.submitted and time.strftime("%m-%d %H:%M", time.localtime(row.submitted)),
        "STATE": row.state,
        "EXIT": row.exit_code,
        "NODES": row.nodes and (f"{row.nodes}x{row.cores_per_node}" if row.cores_per_node else row.nodes),
        "WAIT": _clock(row.wait_seconds),
        "WALL": _clock(row.wall_seconds, least),
        "CPU": _clock(row.cpu_seconds, sampled),
        "MEMORY": row.peak_memory_mb and f"{sampled}{row.peak_memory_mb}M",
    }
    return {title: "-" if value is None else str(value) for title, value in cells.items()}


def _clock(seconds: float | None, prefix: str = "") -> str | None:
    """In a form that --time takes."""
    if seconds is None:
        return None
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return prefix + (f"{days}-{hour:02}" if days else str(hour)) + f":{minute:02}:{second:02}"
