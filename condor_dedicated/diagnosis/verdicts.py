"""One verdict for each job, from the causes in the order in which they need fixing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import NamedTuple

from condor_dedicated.condor.codes import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from condor_dedicated.condor.names import NEVER, WAITS, host_of
from condor_dedicated.diagnosis.causes.fifo import FifoQueue
from condor_dedicated.diagnosis.causes.inconclusive import (
    doubt_about_start,
    require_all_hosts,
    require_last_start_gone,
    require_slot_job,
    require_sound_evidence,
    require_whole_ads,
)
from condor_dedicated.diagnosis.causes.lost_hosts import LostHosts
from condor_dedicated.diagnosis.causes.nodes import how_far
from condor_dedicated.diagnosis.causes.resources import Resources, examine
from condor_dedicated.diagnosis.causes.rewritten import require_untransformed
from condor_dedicated.diagnosis.causes.unsatisfiable import host_to_blame
from condor_dedicated.diagnosis.ended import exit_code, how_it_ended
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters, matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.funnel import funnel_by_name, whole_funnel
from condor_dedicated.diagnosis.merge import gravity
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job, is_forgotten, time_limit
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.planning.expected import planners_forecast, schedulers_forecast, with_start
from condor_dedicated.diagnosis.planning.forecast import Forecast
from condor_dedicated.diagnosis.progress import WAY, Progress, follow, outlook, stall
from condor_dedicated.diagnosis.registry import RuleRunner, Stage, complaint
from condor_dedicated.diagnosis.results import Detail, Finding, JobVerdict, NodeState, Severity, Step, Verdict
from condor_dedicated.snapshot.model import Gap

_NO_SLOTS = ("no-execute-nodes", "no-dedicated-resources")


class Judgement(NamedTuple):
    """A job's verdict, and the findings behind it."""

    verdict: JobVerdict
    findings: Sequence[Finding] = ()


class Judge:
    """The giver of verdicts. Jobs must come in the order of `pool.jobs`: each depends on those in front."""

    def __init__(self, pool: Pool, rules: RuleRunner) -> None:
        self._pool, self._rules = pool, rules
        self._shapes = AutoClusters(pool)
        self._resources: dict[str | None, Resources] = {}
        self._queues: dict[tuple[str, bool], FifoQueue] = {}
        self._stalled: dict[str | None, Job] = {}
        self._doubts: list[str] = []  # from rules that could not tell, about the job in hand
        self.no_negotiator = rules.findings(Stage.NEGOTIATOR, pool)

    def resources(self, schedd: str | None) -> Resources:
        if schedd not in self._resources:
            self._resources[schedd] = examine(self._pool, schedd, self._rules)
        return self._resources[schedd]

    @cached_property
    def _lost_hosts(self) -> LostHosts:
        return LostHosts(self._pool)

    def judge(self, job: Job) -> Judgement:
        """A rule that could not tell leaves the job unknown, unless another is sure that it will not run."""
        self._doubts.clear()
        judgement = Judgement(self._verdict(job, Verdict.UNKNOWN))
        try:
            judgement = self._judge(job)
        except Exception as error:
            self._doubts.append(complaint(error))
        if not self._doubts or judgement.verdict.verdict in (Verdict.BLOCKED, Verdict.HELD):
            return judgement
        return Judgement(
            replace(judgement.verdict, verdict=Verdict.UNKNOWN, cause=None, reason=self._doubts[0])
        )

    def _findings(self, stage: Stage, *subject: object) -> list[Finding]:
        return self._rules.findings(stage, *subject, doubts=self._doubts)

    def _judge(self, job: Job) -> Judgement:
        if job.status in (REMOVED, COMPLETED):
            verdict = self._verdict(job, Verdict.ENDED, how_it_ended(self._pool, job))
            return Judgement(replace(verdict, exit_code=exit_code(job)))
        if job.status == IDLE and job.ad.boolean(NEVER):
            return Judgement(self._verdict(job, Verdict.BLOCKED, "its --dependency can never be met"))
        if job.status == IDLE and job.ad.boolean(WAITS):
            return Judgement(
                self._verdict(job, Verdict.WAITING, "its --dependency or --begin is yet to be met")
            )
        require_slot_job(job)
        own = self._findings(Stage.JOB, self._pool, job)
        # Release 25 shows a job of the mpi universe as running while its shadow fails, again and again.
        if job.status == HELD or (job.status != IDLE and own and not job.ad.integer("NumJobStarts")):
            return self._because(job, own)
        if job.status != IDLE:
            return self._shown_running(job)
        if job.serial:
            return self._because(job, own) if own else self._by_fit(replace(job, procs=job.procs[:1]))
        allocated = bool(job.ad.integer("CurrentHosts"))
        obstacles = [] if allocated else self.resources(job.schedd).obstacles
        if obstacles and obstacles[0].id in _NO_SLOTS:
            obstacles = [self._lost_hosts.blamed(job, obstacles[0]), *obstacles[1:]]
        if causes := [*obstacles, *([] if allocated else self.no_negotiator), *own]:
            funnel = funnel_by_name(self._pool, job.scheduler) if job.scheduler and obstacles else ()
            return self._because(job, causes, funnel, None if obstacles or own else Stage.MATCHED)
        return self._by_fit(job)

    def _queue(self, job: Job, schedd: str) -> FifoQueue:
        if (schedd, job.serial) not in self._queues:
            faults = [] if job.serial else self.resources(schedd).faults
            capacity = Capacity(self._pool, schedd, faults, job.serial)
            self._queues[schedd, job.serial] = FifoQueue(capacity, self._rules)
        return self._queues[schedd, job.serial]

    def _shown_running(self, job: Job) -> Judgement:
        if not job.needs_slots:
            return Judgement(self._verdict(job, Verdict.RUNNING, "it needs no slot of this pool"))
        capacity = self._queue(job, job.schedd or "").capacity
        if not job.serial and (causes := self._findings(Stage.STARTED, capacity, job)):
            judgement = self._because(job, sorted(causes, key=gravity), stage=Stage.STARTED)
        elif self._doubts:
            judgement = Judgement(self._verdict(job, Verdict.UNKNOWN, stage=Stage.STARTED))
        else:
            verdict, reason = how_far(capacity, job)
            stage = Stage.STARTED if verdict is Verdict.STARTING else None
            judgement = Judgement(self._verdict(job, verdict, reason, stage=stage))
        nodes = tuple(capacity.nodes(job))
        if all(node.state in (NodeState.RUNNING, NodeState.UNKNOWN) for node in nodes):
            return judgement
        return judgement._replace(verdict=replace(judgement.verdict, node_account=nodes))

    def _by_fit(self, job: Job) -> Judgement:
        require_sound_evidence(self._pool, job)
        queue = self._queue(job, require_whole_ads(self._pool, job))
        fit = Fit(job, queue.capacity, self._shapes)
        require_untransformed(fit)
        funnel, ever = whole_funnel(fit), fit.fits(fit.capacity.empty, matches_ever)
        if ever and is_forgotten(job, fit.capacity.schedd_ad):  # it has no place in the line
            causes = sorted(self._findings(Stage.PLANNED, fit, follow(fit)), key=gravity)
            return self._because(job, causes, funnel, Stage.PLANNED)
        cause = self._alone(fit) if ever else self._misfit(fit)
        if job.is_gated(self._pool.snapshot.taken):
            if ever and not (cause and cause.severity is Severity.ERROR):
                return self._because(job, self._behind_the_gate(fit, cause), funnel)
        elif not job.serial and not job.ad.integer("CurrentHosts"):
            cause = queue.join(fit, cause)
        if cause and (cause.severity is Severity.ERROR or not ever):
            return self._because(job, [cause, *self._rules.findings(Stage.REMARKS, fit, cause)], funnel)
        progress = follow(fit)
        stops, stage = self._on_the_way(fit, progress, waits=cause is not None)
        if stops:
            queue.causes[job] = stops[0]
            return self._because(job, stops, funnel, stage)
        if cause:
            require_last_start_gone(fit)
            return self._because(job, [cause, *self._rules.findings(Stage.REMARKS, fit, cause)], funnel)
        if doubt := self._doubt(fit, progress):
            return Judgement(self._verdict(job, Verdict.UNKNOWN, doubt, funnel, stage))
        reason = outlook(progress, self._pool.snapshot.taken)
        return Judgement(self._verdict(job, Verdict.STARTING, reason, funnel, stage))

    def _behind_the_gate(self, fit: Fit, alone: Finding | None) -> list[Finding]:
        """The scheduler does not see the job, so it leaves no traces to follow."""
        causes = self._findings(Stage.GATE, fit, self._plan(fit.capacity), alone)
        return sorted(causes, key=gravity)[:1] or [*filter(None, [alone])]

    def _plan(self, capacity: Capacity) -> Forecast | None:
        return capacity.once(planners_forecast, lambda: planners_forecast(capacity, self._shapes))

    def with_starts(self, verdicts: Mapping[Job, JobVerdict]) -> dict[Job, JobVerdict]:
        """The verdicts of jobs in the order of their lines, each with its expected start."""
        forecasts: dict[str | None, Forecast] = {}
        for (schedd, serial), queue in self._queues.items():
            line = {job: it for job, it in verdicts.items() if job.schedd == schedd and not job.serial}
            # A job that has reached a stage has its room, and waits for something that no plan knows.
            if not serial and any(it.verdict is Verdict.WAITING and not it.stage for it in line.values()):
                capacity = queue.capacity
                try:
                    forecasts[schedd] = self._plan(capacity) or schedulers_forecast(
                        capacity, self._shapes, line
                    )
                except Exception as error:  # as for a rule
                    self._rules.gaps[Gap("expected starts", complaint(error))] = None
        now = self._pool.snapshot.taken
        return {job: with_start(it, job, forecasts.get(job.schedd), now) for job, it in verdicts.items()}

    def _misfit(self, fit: Fit) -> Finding:
        if fit.job.serial and (pools := fit.capacity.setting("FLOCK_TO")):
            raise CannotTell(f"no slot of this pool fits it, but its schedd flocks to {pools}")
        require_all_hosts(self._pool)
        if not self._pool.slots:  # only a serial job comes this far without any
            raise CannotTell("the pool has no slot at all")
        if fault := host_to_blame(fit):
            return fault
        cause = replace(self._rules.cause(Stage.FIT_EMPTY, fit), detail=Detail.MISFIT)
        return self._lost_hosts.blamed(fit.job, cause)

    def _alone(self, fit: Fit) -> Finding | None:
        """The cause for a job that fits the empty pool, if it had the queue to itself."""
        if fit.job.ad.integer("CurrentHosts"):
            return None
        if limits := self._findings(Stage.LIMITS, fit):
            return min(limits, key=gravity)
        return None if fit.now else fit.shared(self._not_now)

    def _not_now(self, fit: Fit) -> Finding:
        return self._rules.cause(Stage.FIT_NOW, fit)

    def _on_the_way(self, fit: Fit, progress: Progress, waits: bool) -> tuple[list[Finding], Stage]:
        """What stops a job that fits, and at which stage. Of one that `waits` anyway, only errors count."""
        if fit.job.serial:
            return [], progress.stage
        progress = progress._replace(overdue=progress.overdue and not waits)
        found: list[tuple[Finding, Stage]] = []
        doubts = [] if waits else self._doubts
        for stage in WAY:
            subject = (fit.capacity, fit.job) if stage is Stage.STARTED else (fit, progress)
            doubted_before_start = bool(doubts)  # as it stands for the last stage
            found += [(finding, stage) for finding in self._rules.findings(stage, *subject, doubts=doubts)]
        if errors := [(finding, stage) for finding, stage in found if finding.severity is Severity.ERROR]:
            stage = errors[0][1] if waits else max(errors[0][1], progress.stage, key=WAY.index)
            return [finding for finding, _ in errors], stage
        # A job whose starts fail is queued again each time, so its traces are those of an earlier stage.
        stage = Stage.STARTED if doubts and not doubted_before_start else progress.stage
        return [] if waits else [finding for finding, _ in found], stage

    def _doubt(self, fit: Fit, progress: Progress) -> str | None:
        """For a job that fits now and has no cause: why it cannot be called starting all the same."""
        job = fit.job
        if progress.overdue:
            self._stalled.setdefault(job.schedd, job)
            return stall(fit, progress)
        if job.cluster is None and not job.serial and job.schedd in self._stalled:
            return f"it fits now, but so does {self._stalled[job.schedd].title}, which has stalled"
        if job.serial and self.no_negotiator:
            return f"it fits now, but {self.no_negotiator[0].summary}"
        return None if job.ad.integer("CurrentHosts") else doubt_about_start(fit)

    def _because(
        self, job: Job, causes: Sequence[Finding], funnel: tuple[Step, ...] = (), stage: Stage | None = None
    ) -> Judgement:
        """The first cause is the one to fix first."""
        first = causes[0]
        kind = Verdict.BLOCKED if first.severity is Severity.ERROR else Verdict.WAITING
        verdict = self._verdict(
            job, Verdict.HELD if job.status == HELD else kind, first.summary, funnel, stage
        )
        findings = [replace(cause, clusters=job.clusters) for cause in causes]
        return Judgement(replace(verdict, cause=first.id), findings)

    def _verdict(
        self,
        job: Job,
        verdict: Verdict,
        reason: str = "",
        funnel: tuple[Step, ...] = (),
        stage: Stage | None = None,
    ) -> JobVerdict:
        cores = {proc.integer("RequestCpus") for proc in job.procs}
        since = job.entered if job.status == IDLE and job.cluster else None
        born = job.ad.integer("ShadowBday") if job.status == RUNNING else None
        return JobVerdict(
            cluster=job.cluster,
            verdict=verdict,
            reason=reason,
            schedd=job.schedd,
            owner=job.owner,
            nodes=job.nodes,
            cores_per_node=cores.pop() if len(cores) == 1 else None,
            idle_seconds=max(self._pool.snapshot.taken - since, 0) if since else None,
            funnel=funnel,
            stage=stage.name.lower() if stage else None,
            name=job.ad.string("JobBatchName") or PureWindowsPath(job.ad.string("Cmd") or "").name or None,
            hosts=tuple(dict.fromkeys(map(host_of, job.slot_names))),
            run_seconds=max(self._pool.snapshot.taken - born, 0) if born else None,
            time_limit=time_limit(job.ad),
        )
