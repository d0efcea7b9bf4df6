"""usage as a table and as JSON. docs/schemas/usage.json describes the fields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from condor_dedicated.util.dates import date_text
from condor_dedicated.util.text import cell_text


class UsageRow(NamedTuple):
    """What a user or a group has used. The estimated core-hours are among the others."""

    name: str
    jobs: int = 0
    core_hours: float = 0
    estimated_core_hours: float = 0

    def plus(self, other: UsageRow) -> UsageRow:
        estimated = self.estimated_core_hours + other.estimated_core_hours
        return UsageRow(self.name, self.jobs + other.jobs, self.core_hours + other.core_hours, estimated)


@dataclass(frozen=True)
class Usage:
    """The rows, largest first. `history_reaches` is the end of the oldest job that was read."""

    since: float | None
    until: float
    by: str
    rows: tuple[UsageRow, ...]
    history_reaches: int | None
    not_checked: tuple[tuple[str, str], ...] = ()

    @property
    def history_covers_period(self) -> bool:
        return self.history_reaches is not None and self.history_reaches < (self.since or 0)

    @property
    def total(self) -> UsageRow:
        return reduce(UsageRow.plus, self.rows, UsageRow("total"))

    @property
    def exit_status(self) -> int:
        return 3 if self.not_checked else 0


def usage_document(usage: Usage) -> dict[str, object]:
    return {
        "schema": 1,
        "since": usage.since,
        "until": usage.until,
        "by": usage.by,
        "rows": [
            {
                "name": row.name,
                "jobs": row.jobs,
                "core_hours": round(row.core_hours, 6),
                "estimated_core_hours": round(row.estimated_core_hours, 6),
            }
            for row in usage.rows
        ],
        "history_covers_period": usage.history_covers_period,
        "history_begins": None if usage.history_covers_period else usage.history_reaches,
        "not_checked": [{"what": what, "why": why} for what, why in usage.not_checked],
        "exit_status": usage.exit_status,
    }


def usage_lines(usage: Usage) -> Iterator[str]:
    """The caveats are among them, so that they stay with a table that is saved or mailed."""
    since = "" if usage.since is None else f" from {date_text(usage.since)}"
    period, total = f"{since} up to {date_text(usage.until)}", usage.total
    if usage.rows:
        yield f"Allocated core-hours{period}"
        table = [[usage.by.upper(), "JOBS", "CORE-HOURS", "SHARE", "ESTIMATED"]]
        table += [_cells(row, total) for row in (*usage.rows, total)]
        widths = [max(map(len, column)) for column in zip(*table)][: 5 if total.estimated_core_hours else 4]
        for name, *numbers in table:
            yield "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
    else:
        yield f"Found no allocated core-hours{period}."
    if total.estimated_core_hours:
        yield "ESTIMATED is the part for which HTCondor has not recorded a node's cores, or a run's time."
    for what, why in usage.not_checked:
        yield f"Incomplete: could not read {what}: {why}"
    if usage.history_reaches is None and "the history" not in dict(usage.not_checked):
        yield "The history has no job that tells how far back it reaches. Some may be missing here."
    elif usage.history_reaches is not None and not usage.history_covers_period:
        begins = date_text(usage.history_reaches)
        yield f"The history reaches back only to {begins}. Any job that ended earlier is missing here."


def _cells(row: UsageRow, total: UsageRow) -> list[str]:
    share = f"{row.core_hours / total.core_hours:.0%}"
    return [
        cell_text(row.name),
        str(row.jobs),
        _hours(row.core_hours),
        share,
        _hours(row.estimated_core_hours),
    ]


def _hours(hours: float) -> str:
    return "<0.01" if 0 < hours < 0.005 else f"{hours:.2f}"
