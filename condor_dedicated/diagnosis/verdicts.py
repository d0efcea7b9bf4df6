"""One verdict for each job, from the causes in the order in which they need fixing."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from condor_dedicated.diagnosis.causes import daemons, job_ad
from condor_dedicated.diagnosis.causes.cause import Cause, blocked
from condor_dedicated.diagnosis.causes.concurrency import over_limit
from condor_dedicated.diagnosis.causes.fifo import FifoQueue
from condor_dedicated.diagnosis.causes.inconclusive import doubt_about_start, require_whole_ads
from condor_dedicated.diagnosis.causes.resources import Resources, examine
from condor_dedicated.diagnosis.causes.unsatisfiable import never
from condor_dedicated.diagnosis.causes.waiting import not_now
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.funnel import Funnels
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import HELD, IDLE, Job
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.results import Finding, Fix, JobVerdict, Step, Verdict
from condor_dedicated.util.errors import Problem


class Judgement(NamedTuple):
    verdict: JobVerdict
    findings: list[Finding]


class Judge:
    """Jobs must be judged in the order of `pool.jobs`, as each depends on those in front of it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._shapes, self._funnels = AutoClusters(pool), Funnels(pool)
        self._resources: dict[str | None, Resources] = {}
        self._lines: dict[str, tuple[Capacity, FifoQueue]] = {}
        self.no_negotiator = daemons.negotiator_missing(pool)

    def resources(self, schedd: str | None) -> Resources:
        if schedd not in self._resources:
            self._resources[schedd] = examine(self._pool, schedd)
        return self._resources[schedd]

    def judge(self, job: Job) -> Judgement:
        try:
            return self._judge(job)
        except Problem as problem:
            return Judgement(self._verdict(job, Verdict.UNKNOWN, reason=str(problem)), [])

    def _judge(self, job: Job) -> Judgement:
        pool = self._pool
        if job.status is None:
            raise CannotTell("the job's ad has no JobStatus: save it whole, with condor_q -long")
        invalid = job_ad.invalid(pool, job)
        also = [invalid.finding] if invalid else []
        if job.status == HELD:
            return self._because(job, job_ad.held(pool, job), also=also)
        # Release 25 shows a job of the mpi universe as running while its shadow fails, again and again.
        if job.status != IDLE and invalid and not job.ad.integer("NumJobStarts"):
            return self._because(job, invalid)
        if job.status != IDLE:
            return Judgement(self._verdict(job, Verdict.RUNNING), [])
        if job.ad.integer("CurrentHosts") and not invalid:
            return Judgement(self._verdict(job, Verdict.STARTING, reason="it has its slots"), [])

        obstacles = [*self.resources(job.schedd).obstacles, *filter(None, [self.no_negotiator])]
        if obstacles:
            first, *others = (replace(finding, clusters=job.clusters) for finding in obstacles)
            funnel = (
                self._funnels.naming(job.scheduler)
                if job.scheduler and obstacles[0] is not self.no_negotiator
                else ()
            )
            return self._because(job, Cause(Verdict.BLOCKED, first), funnel, [*others, *also])
        if invalid:
            return self._because(job, invalid)
        if pool.snapshot.slots is None and (cause := skipped_in_log(pool, job)):
            return self._because(job, cause)
        return self._by_fit(job)

    def _by_fit(self, job: Job) -> Judgement:
        schedd = require_whole_ads(self._pool, job)
        if schedd not in self._lines:
            capacity = Capacity(self._pool, schedd)
            self._lines[schedd] = capacity, FifoQueue(capacity)
        capacity, line = self._lines[schedd]
        fit = Fit(job, capacity, self._shapes)
        cause = never(fit, self.resources(schedd).faults) or over_limit(fit) or not_now(fit)
        cause = line.join(fit, cause)
        funnel = self._funnels.whole(fit)
        if cause:
            return self._because(job, cause, funnel)
        if doubt := doubt_about_start(fit):
            return Judgement(self._verdict(job, Verdict.UNKNOWN, reason=doubt, funnel=funnel), [])
        reason = "it fits now, and nothing is in its way"
        return Judgement(self._verdict(job, Verdict.STARTING, reason=reason, funnel=funnel), [])

    def _because(
        self, job: Job, cause: Cause, funnel: tuple[Step, ...] = (), also: list[Finding] | None = None
    ) -> Judgement:
        verdict = self._verdict(job, cause.verdict, cause.finding.id, cause.finding.summary, funnel)
        return Judgement(verdict, [cause.finding, *(also or ())])

    def _verdict(
        self,
        job: Job,
        verdict: Verdict,
        cause: str | None = None,
        reason: str = "",
        funnel: tuple[Step, ...] = (),
    ) -> JobVerdict:
        cores = {proc.integer("RequestCpus") for proc in job.procs}
        since = job.ad.integer("EnteredCurrentStatus") if job.status == IDLE and job.cluster else None
        return JobVerdict(
            cluster=job.cluster,
            verdict=verdict,
            cause=cause,
            reason=reason,
            schedd=job.schedd,
            owner=job.ad.string("Owner"),
            nodes=job.nodes,
            cores_per_node=cores.pop() if len(cores) == 1 else None,
            idle_seconds=max(self._pool.snapshot.taken - since, 0) if since else None,
            funnel=funnel,
        )


def skipped_in_log(pool: Pool, job: Job) -> Cause | None:
    """Without the slots' ads, the scheduler's own count of cores is all that there is to go by."""
    if job.cluster not in pool.log.skipped:
        return None
    nodes, cores = pool.log.skipped[job.cluster]
    evidence = [
        f"SchedLog, {pool.log.stamp}: it requests more nodes ({nodes}) than exist in the pool ({cores})"
    ]
    fix = Fix(f"Add dedicated hosts, or use a machine_count of {cores} at most.")
    return blocked(
        job, "not-enough-resources", f"it needs {nodes} nodes, and there are {cores} cores", evidence, fix
    )
