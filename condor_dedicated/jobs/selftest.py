"""Proves that parallel jobs work: one job probes the nodes, and a second runs an allreduce on them."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis.results import Report, Verdict
from condor_dedicated.jobs import advice
from condor_dedicated.jobs.bundle import write_bundle
from condor_dedicated.jobs.follow import Ending, Follower, Outcome
from condor_dedicated.jobs.job import Job
from condor_dedicated.jobs.relay import Relay
from condor_dedicated.jobs.stages import STAGES, Probe, Stage, Status, probed_stages, read_probe
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count, duration, host_ranges
from condor_dedicated.workflow import Source

_PROGRAM = Path(__file__).with_name("allreduce.c")
_NO_COMPILER = "selftest: mpicc cannot build a program on"
# The launcher has each node source this. The nodes' MPIs may be installed in different places.
_BUILD = """\
{setup}
export PATH HOME="${{HOME:-$PWD}}"  # a job has neither, and compilers need both
for mpicc in {compilers}; do
    [ -x allreduce ] || {{ [ -x "$mpicc" ] && "$mpicc" -o allreduce allreduce.c >&2; }}
done
[ -x allreduce ] || {{ echo "{complaint} $(uname -n)" >&2; exit 1; }}
"""


@dataclass(frozen=True)
class Ran:
    outcome: Outcome
    out: str
    err: str

    @property
    def complaints(self) -> tuple[str, ...]:
        return tuple(filter(str.strip, self.err.splitlines()))[-12:]


class SelfTest:
    """`job` says how many nodes to use and how to launch on them. `setup` is its script's path there."""

    def __init__(
        self,
        job: Job,
        mpi: str | None,
        setup: str | None,
        source: Source,
        max_wait: float,
        max_run: float,
        tell: Callable[[str], None],
    ) -> None:
        self._job, self._mpi, self._setup, self._source = job, mpi, setup, source
        self._limits, self._tell = (max_wait, max_run), tell
        self.diagnosis: Report | None = None

    def stages(self) -> Iterator[Stage]:
        """Every stage, as soon as it is known. After a failure, `diagnosis` has doctor's report."""
        done: list[Stage] = []
        try:
            for stage in self._stages():
                done.append(stage)
                yield stage
                if stage.status in (Status.FAILED, Status.UNKNOWN):
                    break
        except Problem as problem:
            as_root = hasattr(os, "geteuid") and os.geteuid() == 0
            hint = ("HTCondor takes no jobs from root: run this as an ordinary user.",) if as_root else ()
            done.append(Stage(STAGES[len(done)], Status.UNKNOWN, str(problem), hint))
            yield done[-1]
        if done[-1].status in (Status.FAILED, Status.UNKNOWN) and self.diagnosis is None:
            self.diagnosis = advice.about(self._source, None)
        for id in STAGES[len(done) :]:
            yield Stage(id, Status.SKIPPED, "not reached")

    def _stages(self) -> Iterator[Stage]:
        began = time.monotonic()
        with self._submission() as submission:
            options = [f"--setup={self._setup}"] if self._setup else []
            report = self._place(submission, [*options, "--probe"])
            if (verdict := advice.verdict_of(report)).verdict is Verdict.BLOCKED:
                self.diagnosis = report
                ran = None
            else:
                ran = self._run(submission)
        if ran is None:
            yield Stage("scheduled", Status.FAILED, f"the job could never start: {verdict.reason}")
            return
        hosts, nodes = ran.outcome.hosts, self._job.nodes
        if not hosts and ran.outcome.ending not in (Ending.HELD, Ending.FAULT):
            yield self._never_started("scheduled", ran.outcome)
            return
        took = duration(time.monotonic() - began)
        yield Stage("scheduled", Status.PASSED, f"job {submission.cluster} got its slots, within {took}")

        probe = read_probe(ran.out)
        if probe is None or len(hosts) < nodes:
            what = f"{len(hosts)} of {nodes} started" if len(hosts) < nodes else "the launcher gave no report"
            yield Stage("nodes-started", Status.FAILED, what, (ran.outcome.reason, *ran.complaints))
            return
        yield Stage(
            "nodes-started", Status.PASSED, f"{count(nodes, 'node')} on {host_ranges(hosts.values())}"
        )
        yield from probed_stages(probe, self._mpi)
        yield self._allreduce(probe, sorted(set(hosts.values())))

    def _submission(self) -> Submission:
        return Submission(self._source, Path(tempfile.gettempdir()).absolute(), self._tell)

    def _place(self, submission: Submission, options: list[str]) -> Report:
        """Write the probe with a host for each node if that can start now, as it proves more."""
        for one_per_host in (True, False)[self._job.nodes == 1 :]:
            self._job = job = replace(self._job, one_per_host=one_per_host)
            write_bundle(replace(job, launcher_options=(*job.launcher_options, *options)), submission.layout)
            report = advice.before_submitting(self._source, submission.layout.submit_file)
            if advice.verdict_of(report).verdict not in (Verdict.BLOCKED, Verdict.WAITING):
                break
        return report

    def _run(self, submission: Submission) -> Ran:
        out, err = io.BytesIO(), io.BytesIO()
        self._tell(f"submitted job {submission.submit()}")
        outcome = Follower(submission, Relay(submission.layout, out, err), *self._limits).follow()
        if outcome.ending in (Ending.HELD, Ending.OUT_OF_TIME):
            self.diagnosis = advice.about(self._source, submission.cluster)
        return Ran(outcome, out.getvalue().decode(errors="replace"), err.getvalue().decode(errors="replace"))

    def _never_started(self, id: str, outcome: Outcome) -> Stage:
        """A job that only has to wait its turn shows no fault."""
        verdict = advice.verdict_of(self.diagnosis).verdict if self.diagnosis else None
        failed = verdict in (Verdict.BLOCKED, Verdict.HELD)
        hint = () if failed or verdict is None else ("A longer --max-wait gives it more time.",)
        return Stage(id, Status.FAILED if failed else Status.UNKNOWN, outcome.reason, hint)

    def _allreduce(self, probe: Probe, hosts: list[str]) -> Stage:
        built = [mpi for mpi in probe.common_mpis() if all(node.compilers[mpi] for node in probe.nodes)]
        mpi = self._mpi or next(iter(built), None)
        if mpi not in built:
            return Stage("allreduce", Status.SKIPPED, "not every node has mpicc")
        with self._submission() as submission:
            write_bundle(self._allreduce_job(probe, mpi, hosts, submission.layout.folder), submission.layout)
            ran = self._run(submission)
        if not ran.outcome.hosts:
            return self._never_started("allreduce", ran.outcome)
        if _NO_COMPILER in ran.err:
            return Stage("allreduce", Status.SKIPPED, "mpicc does not work on every node", ran.complaints)
        size = self._job.nodes
        total = size * (size + 1) // 2
        got = [line for line in ran.out.splitlines() if line.startswith("rank ")]
        if ran.outcome.exit_code != 0:
            return Stage("allreduce", Status.FAILED, f"with {mpi}: {ran.outcome.reason}", ran.complaints)
        if sorted(got) != sorted(f"rank {rank} of {size}: sum {total}" for rank in range(size)):
            wrong = f"with {mpi}, {count(size, 'rank')} should each get {total}"
            return Stage("allreduce", Status.FAILED, wrong, (*got[:12], *ran.complaints))
        return Stage("allreduce", Status.PASSED, f"with {mpi}, {count(size, 'rank')} got the right sum")

    def _allreduce_job(self, probe: Probe, mpi: str, hosts: list[str], folder: Path) -> Job:
        script, job = folder / "build-allreduce.sh", self._job
        compilers = sorted({node.compilers[mpi] or "" for node in probe.nodes})
        setup = f". {shlex.quote(self._setup)}" if self._setup else ""
        script.write_bytes(
            _BUILD.format(setup=setup, compilers=shlex.join(compilers), complaint=_NO_COMPILER).encode()
        )
        return replace(
            job,
            command=("./allreduce",),
            launcher_options=(*job.launcher_options, f"--mpi={mpi}", f"--setup=./{script.name}"),
            inputs=(*job.inputs, script.as_posix(), Path(shutil.copy(_PROGRAM, folder)).as_posix()),
            requirements=(*job.requirements, f"member(TARGET.Machine, {{{', '.join(map(quote, hosts))}}})"),
        )


def exit_status(stages: list[Stage]) -> int:
    """As doctor's: 0 fine, 2 a stage failed, 3 could not tell."""
    statuses = {stage.status for stage in stages}
    return 2 if Status.FAILED in statuses else 3 if Status.UNKNOWN in statuses else 0
