"""sacct. It has a line for each job or task, as with -X, and none for steps."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence

from condor_dedicated.condor.records import user_name
from condor_dedicated.jobs.model.status import JobResult
from condor_dedicated.launcher.shared.scontrol import duration
from condor_dedicated.slurm.commands.entry import Entry, Field, option, states_in
from condor_dedicated.slurm.commands.formats import Column, Flags, cell, limit_text, moment, show, size, usage
from condor_dedicated.slurm.commands.listing import Selection, job_ids, merged, users_in
from condor_dedicated.slurm.options import PARTITION
from condor_dedicated.util.dates import parse_date

_OPTIONS = """
    accounts=A allclusters.L allocations.X allusers.a array brief.b clusters=M delimiter= duplicates.D
    endtime=E fields= format=o help.h helpformat.e jobs=j local name= noheader.n parsable.p parsable2.P
    partition=r starttime=S state=s uid= user=u
"""
_DEFAULT, _BRIEF = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode", "JobID,State,ExitCode"


def _state(entry: Entry) -> str:
    return f"CANCELLED by {entry.uid}" if entry.status.result is JobResult.CANCELLED else entry.state


def _allocated(entry: Entry) -> int:
    return entry.cpus if entry.started else 0


def _memory(entry: Entry) -> str:
    return size(entry.number_of("memory") * entry.nodes + entry.number_of("memory-per-cpu") * entry.cpus)


def _tres(entry: Entry) -> str:
    gpus, memory = entry.number_of("gpus") * entry.nodes, _memory(entry)
    amounts = {"cpu": entry.cpus, "gres/gpu": gpus, "mem": memory, "node": entry.nodes}
    return ",".join(f"{name}={amount}" for name, amount in amounts.items() if str(amount) != "0")


def _used(entry: Entry) -> tuple[int, int]:
    """CPU seconds, and the MiB of the largest process. They are known once it has ended."""
    from condor_dedicated.jobs.control.accounting import usage_of

    cpu, memory, _ = usage_of(entry.own) if entry.own else (None, None, None)
    return round(cpu or 0), memory or 0


# Each with its width, which is negative for a text that starts at the left. The start of a name will do.
_FIELDS: dict[str, Field] = {
    "Account 10": option("account", ""),
    "AllocCPUS 10": _allocated,
    "AllocNodes 10": lambda entry: entry.nodes if entry.started else 0,
    "AllocTRES 10": lambda entry: _tres(entry) if entry.started else "",
    "Cluster 10": lambda entry: PARTITION,
    "Comment 14": option("comment", ""),
    "Constraints 19": option("constraint", ""),
    "CPUTime 10": lambda entry: duration(entry.elapsed * entry.cpus),
    "CPUTimeRAW 10": lambda entry: entry.elapsed * entry.cpus,
    "Elapsed 10": lambda entry: duration(entry.elapsed),
    "ElapsedRaw 10": lambda entry: entry.elapsed,
    "End 19": lambda entry: moment(entry.ended, "Unknown"),
    "ExitCode 8": lambda entry: entry.exit_code,
    "JobID -12": lambda entry: entry.id,
    "JobIDRaw -12": lambda entry: entry.number if entry.is_last else entry.raw_id,  # so the array has a line
    "JobName 10": lambda entry: entry.name,
    "MaxRSS 10": lambda entry: f"{_used(entry)[1] << 10}K" if _used(entry)[1] else "",
    "NCPUS 10": lambda entry: entry.cpus,
    "NNodes 8": lambda entry: entry.nodes,
    "NodeList 15": lambda entry: entry.node_list or "None assigned",
    "Partition 10": option("partition", PARTITION),
    "QOS 10": option("qos", ""),
    "Reason 22": lambda entry: entry.reason if entry.is_pending else "None",
    "ReqCPUS 8": lambda entry: entry.cpus,
    "ReqMem 10": _memory,
    "ReqNodes 8": lambda entry: entry.number_of("nodes") or entry.nodes,
    "ReqTRES 10": _tres,
    "Restarts 8": lambda entry: entry.restarts,
    "Start 19": lambda entry: moment(entry.started, "None" if entry.status.result else "Unknown"),
    "State 10": _state,
    "Submit 19": lambda entry: moment(entry.submitted, "Unknown"),
    "Timelimit 10": lambda entry: limit_text(entry.limit),
    "TimelimitRaw 12": lambda entry: -(-entry.limit // 60) if entry.limit else "UNLIMITED",
    "TotalCPU 10": lambda entry: duration(_used(entry)[0]),
    "UID 6": lambda entry: entry.uid,
    "User 9": lambda entry: entry.user,
    "WCKey 10": option("wckey", ""),
    "WorkDir 20": lambda entry: entry.folder,
}
_VALUES = {key.split()[0]: value for key, value in _FIELDS.items()}
_WIDTHS = dict(key.split() for key in _FIELDS)


def main(words: Sequence[str]) -> int:
    flags = Flags(words, _OPTIONS)
    if "help" in flags or "helpformat" in flags:
        return usage("sacct", _OPTIONS, _VALUES)
    if flags.words:
        raise ValueError(f"Unknown arguments: {' '.join(flags.words)}")
    default = _BRIEF if "brief" in flags else os.environ.get("SACCT_FORMAT") or _DEFAULT
    asked = flags.listed("format", "fields") or default.split(",")
    columns = [_column(name) for text in asked for name in (_VALUES if text.upper() == "ALL" else [text])]
    entries = _selected(flags, any(column.name in ("MaxRSS", "TotalCPU") for column in columns))
    rows = [] if "noheader" in flags else [[column.name for column in columns]]
    for entry in entries if "array" in flags else merged(entries):
        rows.append([cell(_VALUES[column.name](entry)) for column in columns])
    if "parsable" in flags or "parsable2" in flags:
        delimiter = flags.get("delimiter") or "|"
        show(delimiter.join(row) + ("" if "parsable2" in flags else delimiter) for row in rows)
        return 0
    if "noheader" not in flags:
        rows.insert(1, ["-" * column.width for column in columns])
    show("".join(map(_fitted, columns, row)) for row in rows)
    return 0


def _column(text: str) -> Column:
    start, _, width = text.strip().partition("%")
    names = [name for name in _VALUES if name.lower().startswith(start.lower())]
    if not start or not names or not re.fullmatch("(-?[0-9]{1,4})?", width):
        raise ValueError(f'Invalid field requested: "{text[:80]}"')
    number = int(width or _WIDTHS[names[0]])
    return Column(names[0], abs(number), number > 0, " ")


def _fitted(column: Column, text: str) -> str:
    if len(text) > column.width > 0:
        text = text[: column.width - 1] + "+"
    return column.padded(text)


def _selected(flags: Flags, with_usage: bool) -> list[Entry]:
    """Without -j, one's own jobs since midnight, or with -s those that are in that state now."""
    ids, now = job_ids(flags.every("jobs")), time.time()
    users = users_in(",".join(flags.every("user", "uid")))
    if not (users or ids or "allusers" in flags or os.geteuid() == 0):
        users = [user_name()]
    start = flags.get("starttime") or ("" if ids else "now" if "state" in flags else "today")
    since = parse_date(start, now) if start else 0
    until = parse_date(flags.get("endtime"), now) if "endtime" in flags else float("inf")
    states, partitions = states_in(flags.get("state") or "all"), flags.listed("partition")
    selection = Selection(set(ids), users, flags.listed("name"), flags.listed("accounts"))
    return [
        entry
        for entry in selection.entries(since, with_usage)
        if entry.state in states and (entry.submitted or 0) <= until
        if (entry.ended or since) >= since and entry.is_in(partitions)
    ]
