"""Proves that parallel jobs work: one job probes the nodes, and a second runs an allreduce on them."""

from __future__ import annotations

import time
from collections.abc import Iterator

from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.health.allreduce import allreduce_job, printed_sums, unbuilt_nodes, why_wrong
from condor_dedicated.health.job import (
    CapturedJob,
    Tell,
    new_submission,
    one_of,
    probe_job,
    root_hint,
    run_job,
)
from condor_dedicated.health.probe import (
    FAILED,
    PASSED,
    SKIPPED,
    STAGES,
    UNKNOWN,
    ProbeReport,
    StageResult,
    probed_stages,
    read_probe,
)
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count, duration, host_ranges
from condor_dedicated.workflow import SnapshotSource


class SelfTest:
    """One run of the self-test. `spec` says how many nodes to use, and how to launch on them."""

    def __init__(self, spec: JobSpec, source: SnapshotSource, tell: Tell) -> None:
        self._mpi, self._source, self._tell = spec.launch.mpi and spec.launch.mpi.lower(), source, tell
        self._spec = probe_job(spec, tell)
        self.diagnosis: Report | None = None

    def stages(self) -> Iterator[StageResult]:
        """Every stage, as soon as it is known. After a failure, `diagnosis` has doctor's report."""
        done: list[StageResult] = []
        try:
            for result in self._stages():
                done.append(result)
                yield result
                if result.status in (FAILED, UNKNOWN):
                    break
        except Problem as problem:
            done.append(StageResult(STAGES[len(done)], UNKNOWN, str(problem), root_hint()))
            yield done[-1]
        if done[-1].status in (FAILED, UNKNOWN) and self.diagnosis is None:
            self.diagnosis = doctor.about(self._source)
        for id in STAGES[len(done) :]:
            yield StageResult(id, SKIPPED, "not reached")

    def _stages(self) -> Iterator[StageResult]:
        began = time.monotonic()
        with new_submission(self._source, self._tell) as submission:
            report = self._prepare_probe(submission)
            verdict = doctor.verdict_of(report)
            ran = None if verdict.verdict is Verdict.BLOCKED else self._run(submission)
        if ran is None:
            self.diagnosis = report
            yield StageResult("scheduled", FAILED, f"the job could never start: {verdict.reason}")
            return
        hosts, nodes = ran.hosts, self._spec.resources.nodes
        if not (ran.was_scheduled or ran.is_held):
            yield self._never_started("scheduled", ran)
            return
        took = duration(time.monotonic() - began)
        yield StageResult("scheduled", PASSED, f"job {ran.number} got its slots, within {took}")

        probe = read_probe(ran.out)
        if probe is None or len(hosts) < nodes:
            what = f"{len(hosts)} of {nodes} started" if len(hosts) < nodes else "the launcher gave no report"
            yield StageResult("nodes-started", FAILED, what, (ran.reason, *ran.complaints))
            return
        yield StageResult("nodes-started", PASSED, f"{count(nodes, 'node')} on {host_ranges(hosts.values())}")
        yield from probed_stages(probe, self._mpi)
        yield self._allreduce(probe, sorted(set(hosts.values())))

    def _prepare_probe(self, submission: Submission) -> Report:
        """Write the probe with a host for each node if that can start now, as it proves more."""
        for one_per_host in (True, False) if self._spec.resources.nodes > 1 else (False,):
            self._spec = self._spec.updated(one_per_host=one_per_host)
            report = submission.prepare(self._spec)
            if doctor.verdict_of(report).verdict not in (Verdict.BLOCKED, Verdict.WAITING):
                break
        return report

    def _run(self, submission: Submission) -> CapturedJob:
        ran = run_job(submission, self._tell)
        self.diagnosis = ran.diagnosis
        return ran

    def _never_started(self, id: str, ran: CapturedJob) -> StageResult:
        """A job that only has to wait its turn shows no fault."""
        if ran.diagnosis is None:
            return StageResult(id, UNKNOWN, ran.reason)
        if doctor.verdict_of(ran.diagnosis).verdict in (Verdict.BLOCKED, Verdict.HELD):
            return StageResult(id, FAILED, ran.reason)
        return StageResult(id, UNKNOWN, ran.reason, ("A longer --max-wait gives it more time.",))

    def _allreduce(self, probe: ProbeReport, hosts: list[str]) -> StageResult:
        built = [mpi for mpi in probe.common_mpis() if all(node.compilers[mpi] for node in probe.nodes)]
        mpi = self._mpi or next(iter(built), None)
        if mpi not in built:
            return StageResult("allreduce", SKIPPED, "not every node has mpicc")
        spec = self._spec.updated(requirements=(*self._spec.resources.requirements, one_of("Machine", hosts)))
        with new_submission(self._source, self._tell) as submission:
            submission.write(allreduce_job(spec, mpi, probe.nodes, submission.folder.path))
            ran = self._run(submission)
        if not ran.was_scheduled:
            return self._never_started("allreduce", ran)
        if unbuilt_nodes(ran):
            return StageResult("allreduce", SKIPPED, "mpicc does not work on every node", ran.complaints)
        size = spec.resources.nodes
        if why := why_wrong(ran, size):
            details = (*printed_sums(ran)[:12], *ran.complaints)
            return StageResult("allreduce", FAILED, f"with {mpi}: {why}", details)
        return StageResult("allreduce", PASSED, f"with {mpi}, {count(size, 'rank')} got the right sum")


def exit_status(stages: list[StageResult]) -> int:
    """As doctor's: 0 fine, 2 a stage failed, 3 could not tell."""
    statuses = {result.status for result in stages}
    return 2 if FAILED in statuses else 3 if UNKNOWN in statuses else 0
