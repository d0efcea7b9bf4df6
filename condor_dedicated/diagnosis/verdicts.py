"""One verdict for each job, from the causes in the order in which they need fixing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from condor_dedicated.diagnosis.causes.fifo import FifoQueue
from condor_dedicated.diagnosis.causes.inconclusive import (
    doubt_about_start,
    require_parallel,
    require_whole_ads,
)
from condor_dedicated.diagnosis.causes.resources import Resources, examine
from condor_dedicated.diagnosis.causes.unsatisfiable import host_to_blame
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters, matches_ever, matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.funnel import Funnels
from condor_dedicated.diagnosis.merge import gravity
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import HELD, IDLE, Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.partial import require_sound_evidence
from condor_dedicated.diagnosis.registry import RuleRunner, Stage, complaint
from condor_dedicated.diagnosis.results import Finding, JobVerdict, Severity, Step, Verdict


class Judgement(NamedTuple):
    """A job's verdict, and the findings behind it."""

    verdict: JobVerdict
    findings: Sequence[Finding] = ()


class Judge:
    """The giver of verdicts. Jobs must come in the order of `pool.jobs`: each depends on those in front."""

    def __init__(self, pool: Pool, rules: RuleRunner) -> None:
        self._pool, self._rules = pool, rules
        self._shapes, self._funnels = AutoClusters(pool), Funnels(pool)
        self._resources: dict[str | None, Resources] = {}
        self._queues: dict[str, FifoQueue] = {}
        self._doubts: list[str] = []  # from rules that could not tell, about the job in hand
        self.no_negotiator = rules.findings(Stage.NEGOTIATOR, pool)

    def resources(self, schedd: str | None) -> Resources:
        if schedd not in self._resources:
            self._resources[schedd] = examine(self._pool, schedd, self._rules)
        return self._resources[schedd]

    def judge(self, job: Job) -> Judgement:
        self._doubts.clear()
        try:
            judgement = self._judge(job)
            if not self._doubts or judgement.verdict.verdict not in (Verdict.WAITING, Verdict.STARTING):
                return judgement
        except Exception as error:
            self._doubts.append(complaint(error))
        return self._without_cause(job, Verdict.UNKNOWN, self._doubts[0])

    def _judge(self, job: Job) -> Judgement:
        require_parallel(job)
        own = self._rules.findings(Stage.JOB, self._pool, job, doubts=self._doubts)
        # Release 25 shows a job of the mpi universe as running while its shadow fails, again and again.
        if job.status == HELD or (job.status != IDLE and own and not job.ad.integer("NumJobStarts")):
            return self._because(job, own)
        if job.status != IDLE:
            return self._without_cause(job, Verdict.RUNNING)
        if job.ad.integer("CurrentHosts") and not own:
            return self._without_cause(job, Verdict.STARTING, "it has its slots")
        obstacles = self.resources(job.schedd).obstacles
        if causes := [*obstacles, *self.no_negotiator, *own]:
            funnel = self._funnels.naming(job.scheduler) if job.scheduler and obstacles else ()
            return self._because(job, causes, funnel)
        return self._by_fit(job)

    def _by_fit(self, job: Job) -> Judgement:
        require_sound_evidence(self._pool, job)
        schedd = require_whole_ads(self._pool, job)
        if schedd not in self._queues:
            capacity = Capacity(self._pool, schedd, self.resources(schedd).faults)
            self._queues[schedd] = FifoQueue(capacity, self._rules)
        queue = self._queues[schedd]
        fit = Fit(job, queue.capacity, self._shapes)
        cause = queue.join(fit, self._alone(fit))
        funnel = self._funnels.whole(fit)
        if cause:
            return self._because(job, [cause], funnel)
        if doubt := doubt_about_start(fit):
            return self._without_cause(job, Verdict.UNKNOWN, doubt, funnel)
        return self._without_cause(job, Verdict.STARTING, "it fits now, and nothing is in its way", funnel)

    def _alone(self, fit: Fit) -> Finding | None:
        """The job's cause, if it had the queue to itself."""
        if not fit.fits(fit.capacity.empty, matches_ever):
            return host_to_blame(fit) or self._rules.cause(Stage.FIT_EMPTY, fit)
        if limits := self._rules.findings(Stage.LIMITS, fit, doubts=self._doubts):
            return min(limits, key=gravity)
        return None if fit.fits(fit.capacity.now, matches_now) else fit.shared(self._not_now)

    def _not_now(self, fit: Fit) -> Finding:
        return self._rules.cause(Stage.FIT_NOW, fit)

    def _because(self, job: Job, causes: Sequence[Finding], funnel: tuple[Step, ...] = ()) -> Judgement:
        """The first cause is the one to fix first."""
        first = causes[0]
        kind = Verdict.BLOCKED if first.severity is Severity.ERROR else Verdict.WAITING
        plain = self._without_cause(job, Verdict.HELD if job.status == HELD else kind, first.summary, funnel)
        findings = [replace(cause, clusters=job.clusters) for cause in causes]
        return Judgement(replace(plain.verdict, cause=first.id), findings)

    def _without_cause(
        self, job: Job, verdict: Verdict, reason: str = "", funnel: tuple[Step, ...] = ()
    ) -> Judgement:
        cores = {proc.integer("RequestCpus") for proc in job.procs}
        since = job.ad.integer("EnteredCurrentStatus") if job.status == IDLE and job.cluster else None
        return Judgement(
            JobVerdict(
                cluster=job.cluster,
                verdict=verdict,
                reason=reason,
                schedd=job.schedd,
                owner=job.ad.string("Owner"),
                nodes=job.nodes,
                cores_per_node=cores.pop() if len(cores) == 1 else None,
                idle_seconds=max(self._pool.snapshot.taken - since, 0) if since else None,
                funnel=funnel,
            )
        )
