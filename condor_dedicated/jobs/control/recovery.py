"""The part of the recovery policy that HTCondor cannot carry out: removing stranded jobs, and submitting."""

from __future__ import annotations

import math
import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import IDLE, PARALLEL_UNIVERSE, RUNNING
from condor_dedicated.condor.queue import Schedd, restart_forgets
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.condor.wake import announce_submission
from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.model.recovery import MOST_RESUBMISSIONS
from condor_dedicated.jobs.model.status import NEVER_STARTED, Removal, removed
from condor_dedicated.jobs.model.task_states import Change
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.interrupts import uninterruptible
from condor_dedicated.util.text import host_ranges
from condor_dedicated.workflow import SnapshotSource

# In seconds
_LOST_GRACE = 10  # for the other nodes to end, once one has reported a lost node
_RECONNECT_GRACE = 70  # a schedd that restarts tries at once, and again after a minute
_LONGEST_AFTER_RESTART = 300
_SUBMIT_TRIES = 3
_DISCONNECTED = (
    "is disconnected, as its schedd has restarted. Unless every node is reached again, it will run anew"
)


class Recovery:
    """The mender of one job. Of several, only the one that has the lock on the job's folder acts."""

    def __init__(self, job: Job, source: SnapshotSource, tell: Callable[[str], None]) -> None:
        self._job, self._source, self._tell = job, source, tell
        self._since: dict[tuple[int, str], float] = {}  # when a cluster was first seen with a symptom
        self._avoided: list[str] = []
        self._refusals = 0
        self.disconnected: list[int] = []

    def may_act(self) -> bool:
        return self._job.record.is_ours and self._job.record.is_own and self._job.lock.take()

    def mend(self) -> Iterator[Change]:
        """After a query of the queue. A job that has left it for good is settled."""
        job = self._job
        parallel = [one for one in job.queued if one.ad.integer("JobUniverse") == PARALLEL_UNIVERSE]
        schedd = job.handle.schedd_of(parallel[0].ad) if parallel else None
        self.disconnected = []
        for record in parallel:
            why = (schedd and self._why_stranded(record, schedd)) or self._why_lost(record)
            if why and self.may_act():
                with uninterruptible():  # a signal must not come between removing and submitting
                    run = job.states.runs.get(record.id.task)
                    if run and why.startswith(Removal.LOST_HOST):
                        self._avoided += run.silent_hosts
                    job.handle.force_remove(record.cluster, why, self._tell)
                    yield from job.states.update(record.id.task, removed(why, bool(run)))
                    yield from self._resubmit()
                return
            if why:
                self._tell(f"job {record.id} is stuck for now: {why}")
        yield from self._resubmit()

    def _lasts(self, record: JobRecord, symptom: str) -> float:
        """Seconds since this run of the job was first seen with the symptom."""
        now = time.monotonic()
        return now - self._since.setdefault((record.cluster, f"{symptom} {record.ad.get('ShadowBday')}"), now)

    def _why_lost(self, record: JobRecord) -> str | None:
        """HTCondor waits for every node. The launcher's own rule ends that wait only some minutes later."""
        run = self._job.states.runs.get(record.id.task)
        if not (run and run.has_lost_node and run.silent_hosts and self._job.is_resubmitted_by_us):
            return None
        if self._lasts(record, "lost") < _LOST_GRACE or record.ad.boolean("TransferringOutput"):
            return None
        return f"{Removal.LOST_HOST} {host_ranges(run.silent_hosts)}"

    def _why_stranded(self, record: JobRecord, schedd: Schedd) -> str | None:
        """Neither the log nor the job's ad shows that the schedd has restarted."""
        ad, run = record.ad, self._job.states.runs.get(record.id.task)
        if record.status == IDLE and restart_forgets(ad, schedd.release, schedd.started):
            when = Removal.DROPPED if "JobStartDate" in ad else NEVER_STARTED
            return f"{when}: the schedd has restarted, and would never schedule it"
        if record.status != RUNNING or (ad.integer("JobCurrentStartDate") or math.inf) >= schedd.started:
            return None
        self.disconnected.append(record.cluster)
        self._tell(f"job {record.id} {_DISCONNECTED}")
        if schedd.awaits(ad):
            is_overdue = self._lasts(record, "awaited") > _RECONNECT_GRACE
            is_lost = is_overdue and self._job.handle.has_lost_slots(ad)
            return f"{Removal.DROPPED}: it lost its slots when the schedd restarted" if is_lost else None
        # The new shadow often reaches node 0 alone.
        is_split = run and run.ended and run.silent_hosts and not ad.boolean("TransferringOutput")
        if is_split and self._lasts(record, "split") > _RECONNECT_GRACE:
            return f"{Removal.DROPPED}: it lost some nodes when the schedd restarted"
        return None

    def _resubmit(self) -> Iterator[Change]:
        job, states = self._job, self._job.states
        if job.is_resubmitted_by_us and states.undecided and self.may_act():
            yield from job.read()  # the lock's last holder may have submitted it
            end, retries = states.undecided.get(None), job.spec.limits.retries
            if end and end.reason.startswith(Removal.LOST_HOST):
                is_due = states.starts[None] <= retries
            else:
                is_due = bool(end) and states.submissions[None] <= MOST_RESUBMISSIONS + retries
            if end and is_due and job.folder.submit_file.exists():
                self._tell(f"job {job.name_of(None)}: {end.reason}; submitting it again")
                return self._submit(max(0, retries - states.starts[None]))
        yield from job.settle()

    def _submit(self, retries: int) -> None:
        """After a failure, the next query shows whether the schedd took the job all the same."""
        job, here = self._job, os.getcwd()
        job.handle.await_departure()
        os.chdir(job.record.iwd)  # the submit file's paths start there
        try:
            self._write(retries)
            job.states.queued(None, cluster := job.handle.submit(job.folder.submit_file, is_parallel=True))
        except ToolError as error:
            self._refusals += 1
            if self._refusals < _SUBMIT_TRIES:
                raise
            line = f"cd {shlex.quote(os.getcwd())}; condor_submit {shlex.quote(str(job.folder.submit_file))}"
            raise Problem(f"could not submit job {job.id} again ({error}). To do so: {line}") from None
        finally:
            os.chdir(here)
        self._tell(f"submitted job {cluster}")
        announce_submission(job.handle)

    def _write(self, retries: int) -> None:
        """The collector lists a silent host for long yet. Avoid it, if the job can do without it.

        A job with no stored JobSpec is submitted as it was.
        """
        folder = self._job.folder.relative_to(self._job.record.iwd)
        if stored := folder.spec():
            spec = stored.updated(retries=retries)
            others = (f"TARGET.Machine != {quote(host)}" for host in self._avoided)
            folder.write_job(spec.updated(requirements=(*spec.resources.requirements, *others)))
            if self._avoided:
                report = doctor.before_submitting(self._source, folder.submit_file)
                if doctor.verdict_of(report).verdict is Verdict.BLOCKED:
                    folder.write_job(spec)


def mend_after_restart(job: Job, source: SnapshotSource, tell: Callable[[str], None]) -> None:
    """For DAGMan to call before it goes on: some schedds crash if a job comes while another reconnects."""
    recovery, deadline = Recovery(job, source, tell), time.monotonic() + _LONGEST_AFTER_RESTART
    while time.monotonic() < deadline:
        time.sleep(10)  # at first, the collector may still have the ad of the schedd's last run
        with suppress(ToolError):
            list(job.query())
            if not list(recovery.mend()) and not recovery.disconnected:
                return
