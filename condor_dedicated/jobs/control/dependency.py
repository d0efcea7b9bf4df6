"""Judges whether a job that waits for others, or for a time, may start."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.codes import COMPLETED, REMOVED
from condor_dedicated.condor.records import JobId, JobRecord, Records, user_name
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.spec import After, Condition
from condor_dedicated.jobs.model.status import JobResult, JobState, JobStatus, Removal
from condor_dedicated.util.errors import Problem


def own_and_queued(constraint: str) -> str:
    has_not_ended = f"JobStatus =!= {REMOVED} && JobStatus =!= {COMPLETED}"
    return f"Owner == {quote(user_name())} && {has_not_ended} && ({constraint})"


def with_ads(after: After, records: Records, singleton: str | None = None) -> After:
    """With each job's ad, which outlasts the history's. A job or a task that nobody knows is a Problem.

    `singleton` is a JobBatchName: every queued job of this user's that has it must end first.
    """
    conditions, ads = list(after.conditions), dict[str, dict[str, str]]()
    if singleton is not None:
        namesakes = own_and_queued(f"JobBatchName == {quote(singleton)} && DAGManJobId =?= undefined")
        conditions += [Condition("afterany", cluster) for cluster in records.handle(namesakes).clusters()]
    for index, condition in enumerate(conditions):
        job = Job.find(JobId(condition.cluster, condition.task), records)
        conditions[index] = condition._replace(cluster=job.id.cluster, task=job.id.task)
        ads[str(job.id.cluster)] = dict(job.record.ad)
    return replace(after, conditions=conditions, ads=ads)


class Dependencies:
    """The judge. It keeps the jobs that conditions name, and so reads each log only once."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._jobs: dict[JobId, Job] = {}
        self._begun: dict[JobId, float] = {}

    def keep_only(self, clusters: Collection[int]) -> None:
        self._jobs = {name: job for name, job in self._jobs.items() if name.cluster in clusters}

    def is_met(self, after: After, queued: Collection[int] = ()) -> bool:
        """False while it may yet be, and a Problem if it never may. `queued` has jobs that have not ended.

        `aftercorr` is left to `corresponding`.
        """
        conditions = [one for one in after.conditions if one.kind != "aftercorr"]
        failures, met = [], 0
        for one in conditions:
            if one.kind != "after" and one.task is None and one.cluster in queued:
                continue
            job = self._job(JobId(one.cluster, one.task), after)
            status = job.status()
            if one.kind == "after":
                met += self._has_begun(job, status, one.minutes)
            elif status.result and _suits(one.kind, status.result):
                met += 1
            elif status.result:
                failures.append(_never(one.kind, job.id, status))
        if failures and (not after.either or len(failures) == len(conditions)):
            raise Problem(failures[0])
        return (met > 0 if after.either else met == len(conditions)) and time.time() >= after.begin

    def corresponding(self, after: After, tasks: Collection[int]) -> Iterator[tuple[int, str]]:
        """The tasks whose `aftercorr` is settled, each with why it never runs, or nothing if it may.

        For a task that the other job lacks, that whole job counts.
        """
        others = [self._job(JobId(one.cluster), after) for one in after.conditions if one.kind == "aftercorr"]
        known = [(job.id, job.status(), job.tasks()) for job in others]
        for task in tasks:
            ends = {
                name._replace(task=task) if task in of_tasks else name: of_tasks.get(task, whole)
                for name, whole, of_tasks in known
            }
            failed = [name for name, end in ends.items() if end.result not in (None, JobResult.COMPLETED)]
            if failed:
                yield task, _never("aftercorr", failed[0], ends[failed[0]])
            elif all(end.result for end in ends.values()):
                yield task, ""

    def _has_begun(self, job: Job, status: JobStatus, minutes: int) -> bool:
        """Whether it began `minutes` ago or more. If no ad has the time, count from when it was seen."""
        starts = job.states.starts
        has_started = bool(starts) if job.id.task is None else job.id.task in starts
        if not has_started and status.state not in (JobState.RUNNING, JobState.ENDED):
            return False
        record = job.record_of(job.id.task)
        began = (record and record.ad.integer("JobStartDate")) or self._begun.setdefault(job.id, time.time())
        return not minutes or time.time() >= began + 60 * minutes

    def _job(self, name: JobId, after: After) -> Job:
        if name not in self._jobs:
            ad = after.ads.get(str(name.cluster))
            self._jobs[name] = (
                Job(JobRecord(Ad(ad)), self._records, name.task) if ad else Job.find(name, self._records)
            )
        return self._jobs[name]


def _suits(kind: str, result: JobResult) -> bool:
    """An end that nothing has recorded is neither a success nor a failure."""
    if kind == "afterany":
        return True
    return result is not JobResult.UNKNOWN and (kind == "afterok") == (result is JobResult.COMPLETED)


def _never(kind: str, name: JobId, status: JobStatus) -> str:
    return f"{Removal.DEPENDENCY} {kind}:{name}, and job {name} {status.phrase}"
