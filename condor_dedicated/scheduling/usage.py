"""Adds up the core-hours in a schedd's queue and history. It changes nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.records import JobRecord, Records, noting_failure
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.model.jobs import group_of
from condor_dedicated.report.usage import Usage, UsageRow
from condor_dedicated.scheduling import usage_runs
from condor_dedicated.scheduling.usage_runs import SLOT_FIELDS, FindSlot, runs_of

NO_GROUP = "<none>"  # as condor_userprio has it
FIELDS = f"{usage_runs.FIELDS},GlobalJobId,JobUniverse,Owner,AcctGroup,AcctGroupUser,AccountingGroup"
_TAKE_NO_SLOT = (7, 9, 12)  # the scheduler, grid and local universes
_QUEUE, _HISTORY, _SLOTS = "the queue", "the history", "the slots"
_SLOTS_TIMEOUT = 30


def core_hours(
    since: float, until: float, by: str = "user", tools: Tools | None = None, schedd: str | None = None
) -> Mapping[str, float]:
    """By `user` or `group`, on this host's schedd unless one is named.

    It raises ToolError if the queue or the history cannot be read. A history that is too short is no error.
    """
    usage = read_usage(Records(tools or Tools(timeout=60), schedd), since, until, by)
    for what, why in usage.not_checked:
        if what != _SLOTS:
            raise ToolError(f"could not read {what}: {why}")
    return {row.name: row.core_hours for row in usage.rows}


def read_usage(records: Records, since: float | None, until: float, by: str) -> Usage:
    """With no `since`, all that is on record. What cannot be read is left out, and named."""
    if by not in ("user", "group"):
        raise ValueError(f"usage is by user or group, not by {by!r}")
    slots, gaps = _Slots(records.tools), dict[str, str]()
    add_up = partial(Tally.of, since=since or 0, until=until, by=by, find_slot=slots.find)
    queued, past = list[JobRecord](), Tally()
    with noting_failure(_QUEUE, gaps):
        queued = records.queued("JobCurrentStartDate =!= undefined", fields=FIELDS)
    present = add_up(queued)
    seen = {job.ad.string("GlobalJobId") for job in queued} - {None}  # some may have left meanwhile
    with noting_failure(_HISTORY, gaps):
        past = records.fold_past(
            lambda jobs: add_up(job for job in jobs if job.ad.string("GlobalJobId") not in seen),
            since or 0,
            fields=FIELDS,
        )
    if slots.error:
        gaps[_SLOTS] = slots.error
    for row in present.rows.values():
        past.add(row)
    rows = sorted(past.rows.values(), key=lambda row: (-row.core_hours, row.name))
    return Usage(since, until, by, tuple(rows), past.reaches, tuple(gaps.items()))


@dataclass
class Tally:
    """Core-hours by name. `reaches` is when the last job that was added had left the queue."""

    rows: dict[str, UsageRow] = field(default_factory=dict)
    reaches: int | None = None

    @classmethod
    def of(cls, jobs: Iterable[JobRecord], since: float, until: float, by: str, find_slot: FindSlot) -> Tally:
        tally, now = cls(), time.time()
        for job in jobs:
            tally.reaches = job.left_queue or tally.reaches
            if job.ad.integer("JobUniverse") in _TAKE_NO_SLOT:
                continue
            parts = [run.core_seconds(since, until) for run in runs_of(job, find_slot, now)]
            if seconds := sum(whole for whole, _ in parts):
                name = job.owner if by == "user" else group_of(job.ad) or NO_GROUP
                tally.add(UsageRow(name, 1, seconds / 3600, sum(estimated for _, estimated in parts) / 3600))
        return tally

    def add(self, row: UsageRow) -> None:
        self.rows[row.name] = row.plus(self.rows[row.name]) if row.name in self.rows else row


class _Slots:
    """The pool's slots. The collector is asked once, and only if a job's own ad does not tell its cores."""

    def __init__(self, tools: Tools) -> None:
        self._tools, self.error = Tools(tools.pool, min(tools.timeout, _SLOTS_TIMEOUT)), ""

    def find(self, name: str) -> Ad | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str | None, Ad]:
        try:
            return {ad.string("Name"): ad for ad in advertised(self._tools, "slots", SLOT_FIELDS).ads}
        except ToolError as error:
            self.error = str(error)
            return {}
