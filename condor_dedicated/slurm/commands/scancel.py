"""scancel"""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from condor_dedicated.condor.records import JobId, user_name
from condor_dedicated.jobs.control.cancel import cancel, withdraw
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.steer import send_signal
from condor_dedicated.jobs.model.status import Removal
from condor_dedicated.slurm.commands.entry import Entry, states_in
from condor_dedicated.slurm.commands.formats import Flags, cell, usage
from condor_dedicated.slurm.commands.listing import RECORDS, Selection, job_ids, users_in
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import uninterruptible

_OPTIONS = """
    account=A batch.b clusters=M ctld full.f help hurry.H jobname= me name=n partition=p quiet.Q signal=s
    state=t user=u verbose.v
"""
_FILTERS = ("account", "jobname", "name", "partition", "state", "user")
_MOST_AT_ONCE = 16


def main(words: Sequence[str]) -> int:
    """As in Slurm, a job that has ended or is unknown is no error."""
    flags = Flags(words, _OPTIONS)
    if "help" in flags:
        return usage("scancel", _OPTIONS)
    if steps := [word for word in flags.words if "." in word]:
        raise ValueError(f"{steps[0][:80]} is a step, which only its own srun can end; name its job")
    if not all(job_ids([word]) for word in flags.words):  # `scancel "$unset"` must not select every job
        raise ValueError("Invalid job id: it is empty")
    if not (flags.words or "me" in flags or any(flags.get(name).strip(",") for name in _FILTERS)):
        raise ValueError("No job identification provided")
    name, entries = _signal_name(flags.get("signal") or "KILL"), _selected(flags)
    jobs = [job for job, entry in entries.items() if name != "SIGKILL" or not _withdraw(job, entry)]
    # It goes on to the end, as an array that is half cancelled stays held.
    with uninterruptible(), ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        errors = list(filter(None, pool.map(lambda job: _end(job, name, flags), jobs)))
    for error in errors:
        print(f"scancel: error: {cell(error)}", file=sys.stderr)
    return 1 if errors else 0


def _signal_name(text: str) -> str:
    with suppress(KeyError, ValueError):
        name = "SIG" + text.upper().removeprefix("SIG")
        return (signal.Signals(int(text)) if text.isdecimal() else signal.Signals[name]).name
    raise ValueError(f"Unknown job signal: {text[:80]}")


def _selected(flags: Flags) -> dict[JobId, Entry]:
    """A filter with no user and no id takes only one's own jobs."""
    named = set(job_ids(flags.words))
    users = [user_name()] if "me" in flags else users_in(flags.get("user"))
    whole_jobs = Selection({JobId(name.cluster) for name in named}, users or ([] if named else [user_name()]))
    wanted = Selection(named, users, flags.every("name", "jobname"), flags.every("account"))
    states = states_in(flags.get("state") if "state" in flags else "all")
    partitions = flags.every("partition")

    def is_chosen(entry: Entry) -> bool:
        return wanted.has(entry) and entry.state in states and entry.is_in(partitions)

    unfinished = [entry for entry in whole_jobs.entries(None) if not entry.status.result]
    spared = {entry.number for entry in unfinished if not is_chosen(entry)}
    chosen = {}
    for entry in filter(is_chosen, unfinished):
        is_whole = entry.number not in spared and (not named or JobId(entry.number) in named)
        if is_whole or entry.task is not None or not entry.is_array:
            chosen[JobId(entry.number, None if is_whole else entry.task)] = entry
    return chosen


def _withdraw(name: JobId, entry: Entry) -> bool:
    """Cancel it if it is a task that is yet to be queued, which needs no call to the schedd."""
    return name.task is not None and not entry.own and withdraw(Job(entry.head, RECORDS, name.task))


def _end(name: JobId, signal_name: str, flags: Flags) -> str:
    """Returns what went wrong."""
    said: list[str] = []
    try:
        job = Job.find(name, RECORDS)
        if signal_name != "SIGKILL":
            to_script = "batch" in flags or "full" in flags
            send_signal(job, signal_name, to_script, "batch" not in flags)
        elif job.record.is_ours:
            cancel(job, said.append)
        else:
            job.handle.remove(Removal.CANCELLED, said.append)
    except (Problem, OSError) as error:
        with suppress(Problem, OSError):
            if Job.find(name, RECORDS).status().result:
                return ""
        return f"Kill job error on job id {name}: {error}"
    for line in said:
        if "verbose" in flags or ("did not come back" in line and "quiet" not in flags):
            print(f"scancel: {cell(line)}", file=sys.stderr)
    return ""
