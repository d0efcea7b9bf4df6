"""Finds the entries that squeue, sacct, scancel and scontrol are asked about."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import REMOVED
from condor_dedicated.condor.records import LISTED, JobId, JobRecord, Records
from condor_dedicated.condor.tools import Tools
from condor_dedicated.jobs.control.job import Job, jobs_in
from condor_dedicated.jobs.model.status import UNKNOWN, status_of
from condor_dedicated.jobs.model.task_states import Task
from condor_dedicated.slurm.commands.entry import Entry, Trace
from condor_dedicated.slurm.options import read_array

RECORDS = Records(Tools(timeout=60), None)
MIN_JOB_AGE = 300  # seconds for which squeue and scontrol still know a job that has ended


@dataclass(frozen=True)
class Selection:
    """Which jobs. A part that is empty selects all."""

    ids: Set[JobId] = frozenset()
    users: Collection[str] = ()
    names: Collection[str] = ()
    accounts: Collection[str] = ()

    def entries(self, ended_since: float | None, with_usage: bool = False) -> list[Entry]:
        """Those in the queue, and those that have left it since that time. The oldest comes first."""
        found = RECORDS.queued(self._constraint({name.cluster for name in self.ids}))
        gone = {name.cluster for name in self.ids} - {record.cluster for record in found}
        if ended_since is not None and (gone or not self.ids):
            found = [*self._past(gone, ended_since)[::-1], *found]
        jobs = sorted(jobs_in(found, RECORDS), key=lambda job: job.id.cluster)
        entries = (entry for job in jobs for entry in _entries(job, ended_since is not None, with_usage))
        return list(filter(self.has, entries))

    def has(self, entry: Entry) -> bool:
        """The users are left to the query."""
        return (
            (not self.ids or any(name in self.ids for name in entry.names))
            and (not self.names or entry.name in self.names)
            and (not self.accounts or entry.options.get("account") in self.accounts)
        )

    def _constraint(self, clusters: Collection[int]) -> str:
        numbers = "{" + ", ".join(map(str, clusters)) + "}"
        which = f"member(ClusterId, {numbers}) || (({LISTED}) && member(DAGManJobId ?: 0, {numbers}))"
        whose = f" && member(Owner, {{{', '.join(map(quote, self.users))}}})" if self.users else ""
        return f"({which if clusters else LISTED}){whose}"

    def _past(self, clusters: Collection[int], since: float) -> list[JobRecord]:
        """A DAG's own ad stands for its tasks, which its log has."""
        owner = next(iter(self.users)) if len(self.users) == 1 else None
        if not clusters:
            return RECORDS.past_since(owner, f"{self._constraint(())} && DAGManJobId =?= undefined", since)
        named = f"member(ClusterId, {{{', '.join(map(str, clusters))}}}) && ProcId == 0"
        found = RECORDS.past_since(owner, named, since, "-limit", str(len(clusters)))
        return [record for record in found if not self.users or record.owner in self.users]


def job_ids(texts: Iterable[str]) -> list[JobId]:
    """From lists of `12`, `12_3` and `12_[1-4,7]`. A step, such as `12.batch`, stands for its job."""
    names = []
    for text in re.findall(r"(?:\[[^][]*\]|[^,\s])+", ",".join(texts)):
        found = re.fullmatch(r"([0-9]{1,9})(?:_([0-9]{1,9}|\[.+\])|_\*)?(?:\.\w+)?", text)
        if not found:
            raise ValueError(f"Invalid job id: {text[:80]}")
        tasks: Sequence[Task] = read_array(found[2].strip("[]")).numbers if found[2] else [None]
        names += [JobId(int(found[1]), task) for task in tasks]
    return names


def users_in(text: str) -> list[str]:
    """By name or by number."""
    import pwd

    try:
        return [pwd.getpwuid(int(one)).pw_name if one.isdecimal() else one for one in text.split(",") if one]
    except (KeyError, OverflowError):
        raise ValueError(f"Invalid user: {text[:80]}") from None


def merged(entries: Iterable[Entry]) -> Iterator[Entry]:
    """With the tasks of an array that wait alike as one entry."""
    for _, of_job in groupby(entries, lambda entry: entry.number):
        waiting: dict[str, list[Entry]] = {}
        for entry in of_job:
            if entry.is_pending and entry.task is not None:
                waiting.setdefault(entry.reason, []).append(entry)
            else:
                yield entry
        for alike in waiting.values():
            tasks = [entry.task or 0 for entry in alike]
            yield replace(alike[0], tasks=tasks) if len(alike) > 1 or not alike[0].cluster else alike[0]


def _entries(job: Job, with_ended: bool, with_usage: bool) -> list[Entry]:
    """Tasks that have ended come from the job's log, or from the history where that is not to be had."""
    if not job.record.is_dagman and not job.record.has_procs:
        firsts = (record for (_, proc), record in sorted(job.tries.items()) if not proc)
        last = {record.id.task: record for record in firsts}
        return [Entry(own, task, status_of(own), own, cluster=own.cluster) for task, own in last.items()]
    traces, statuses, whole = _traces(job), job.recorded_tasks(), Entry(job.record, None, UNKNOWN)
    has_unnamed = None in statuses and whole.is_array
    lacks_log = has_unnamed or not job.record.is_ours or (job.record.has_ended and not traces)
    if with_usage or (with_ended and lacks_log):
        job.recall()
        statuses = job.recorded_tasks()
    waiting = set(job.folder.waiting_tasks())
    is_throttled = 0 < whole.number_of("throttle") <= sum(not one.has_ended for one in job.tries.values())
    entries = []
    for task, status in sorted(statuses.items(), key=lambda pair: pair[0] or 0):
        own = job.record_of(task)
        if task is None and has_unnamed and job.tries and not job.record.ad.integer("DAG_NodesReady"):
            continue
        if own and own.has_ended and status.result:
            status = status_of(own)  # which tells the program's exit code from the launcher's
        elif status == UNKNOWN and job.record.status == REMOVED:
            status = status_of(job.record)
        entry = Entry(job.record, task, status, own, traces.get(task), job.states.clusters.get(task))
        if own is None:
            why = "JobArrayTaskLimit" if is_throttled else "Priority"
            entry.why_unqueued = "Dependency" if task in waiting else why
        entries.append(entry)
    if entries:
        entries[-1].is_last = True
    return entries


def _traces(job: Job) -> dict[Task, Trace]:
    traces: dict[Task, Trace] = {}
    for change in job.read():
        if change.event and change.event.starts_node:
            trace = traces.setdefault(change.task, Trace())
            if job.states.starts[change.task] > trace.runs:
                trace.starts, trace.runs = [], job.states.starts[change.task]
            trace.starts.insert(len(trace.starts) if change.event.node else 0, change.event)
        elif change.event and change.status.result:
            traces.setdefault(change.task, Trace()).end = change.event
    return traces
