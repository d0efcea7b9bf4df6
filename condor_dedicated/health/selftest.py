"""Proves that parallel jobs work: one job probes the nodes, and a second runs an allreduce on them."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.diagnosis.results import Report, Verdict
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
from condor_dedicated.jobs.control.output import Terminal
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.model.status import JobState
from condor_dedicated.jobs.submission import Submission
from condor_dedicated.jobs.submit.staging import stage
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode
from condor_dedicated.util.text import count, duration, host_ranges
from condor_dedicated.workflow import SnapshotSource

_PROGRAM = Path(__file__).with_name("allreduce.c")
_NO_COMPILER = "selftest[no-mpicc]"  # the build script marks its complaint with this
_MEMORY = 512  # MiB. HTCondor's default is too little for a compiler or some MPIs
# The launcher has each node source this. The nodes' MPIs may be installed in different places.
_BUILD = """\
{setup}
export PATH HOME="${{HOME:-$PWD}}"  # a job has neither, and compilers need both
for mpicc in {compilers}; do
    [ -x allreduce ] || {{ [ -x "$mpicc" ] && "$mpicc" -o allreduce allreduce.c >&2; }}
done
[ -x allreduce ] || {{ echo "{mark}: mpicc cannot build a program on $(uname -n)" >&2; exit 1; }}
"""


@dataclass(frozen=True)
class CapturedJob:
    """A job that was followed as far as it went. `hosts` has each node that started in its last try."""

    number: int
    exit_code: int | None
    reason: str
    is_held: bool
    hosts: Mapping[int, str]
    out: str
    err: str

    @property
    def complaints(self) -> tuple[str, ...]:
        return tuple(filter(str.strip, self.err.splitlines()))[-12:]


class SelfTest:
    """One run of the self-test. `spec` says how many nodes to use, and how to launch on them."""

    def __init__(self, spec: JobSpec, source: SnapshotSource, tell: Callable[[str], None]) -> None:
        spec = stage(spec, tell)
        self._mpi, self._source, self._tell = spec.launch.mpi and spec.launch.mpi.lower(), source, tell
        self._spec = spec.updated(
            name="selftest",
            memory=_MEMORY,
            inputs=tuple(map(os.path.abspath, spec.files.inputs)),
            discard_results=True,
            mpi=None,  # the probe is to report on every MPI
            setup=spec.program.setup or None,
            ranks_per_node=1,
            max_run=2 * (spec.launch.node_timeout or 0) + 120,
        )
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
            as_root = hasattr(os, "geteuid") and os.geteuid() == 0
            hint = ("HTCondor takes no jobs from root: run this as an ordinary user.",) if as_root else ()
            done.append(StageResult(STAGES[len(done)], UNKNOWN, str(problem), hint))
            yield done[-1]
        if done[-1].status in (FAILED, UNKNOWN) and self.diagnosis is None:
            self.diagnosis = doctor.about(self._source)
        for id in STAGES[len(done) :]:
            yield StageResult(id, SKIPPED, "not reached")

    def _stages(self) -> Iterator[StageResult]:
        began = time.monotonic()
        with self._submission() as submission:
            report = self._prepare_probe(submission)
            if (verdict := doctor.verdict_of(report)).verdict is Verdict.BLOCKED:
                self.diagnosis = report
                ran = None
            else:
                ran = self._run(submission)
        if ran is None:
            yield StageResult("scheduled", FAILED, f"the job could never start: {verdict.reason}")
            return
        hosts, nodes = ran.hosts, self._spec.resources.nodes
        if not hosts and not ran.is_held:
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

    def _submission(self) -> Submission:
        return Submission(self._source, Path(tempfile.gettempdir()).absolute(), self._tell)

    def _prepare_probe(self, submission: Submission) -> Report:
        """Write the probe with a host for each node if that can start now, as it proves more."""
        for one_per_host in (True, False) if self._spec.resources.nodes > 1 else (False,):
            self._spec = self._spec.updated(one_per_host=one_per_host)
            report = submission.prepare(self._spec)
            if doctor.verdict_of(report).verdict not in (Verdict.BLOCKED, Verdict.WAITING):
                break
        return report

    def _run(self, submission: Submission) -> CapturedJob:
        out, err, job = io.BytesIO(), io.BytesIO(), submission.submit()
        why = submission.follow(job, Terminal(None, out, err, self._tell, lambda report: None))
        number, status = job.name_of(None).cluster, job.tasks()[None]
        if why:
            self.diagnosis = doctor.about_removed(self._source, number)
        return CapturedJob(
            number,
            status.exit_code,
            why or f"job {number} {status.phrase}",
            status.state is JobState.HELD,
            job.states.last_run.hosts,
            decode(out.getvalue()),
            decode(err.getvalue()),
        )

    def _never_started(self, id: str, ran: CapturedJob) -> StageResult:
        """A job that only has to wait its turn shows no fault."""
        verdict = doctor.verdict_of(self.diagnosis).verdict if self.diagnosis else None
        failed = verdict in (Verdict.BLOCKED, Verdict.HELD)
        hint = () if failed or verdict is None else ("A longer --max-wait gives it more time.",)
        return StageResult(id, FAILED if failed else UNKNOWN, ran.reason, hint)

    def _allreduce(self, probe: ProbeReport, hosts: list[str]) -> StageResult:
        built = [mpi for mpi in probe.common_mpis() if all(node.compilers[mpi] for node in probe.nodes)]
        mpi = self._mpi or next(iter(built), None)
        if mpi not in built:
            return StageResult("allreduce", SKIPPED, "not every node has mpicc")
        with self._submission() as submission:
            submission.write(self._allreduce_job(probe, mpi, hosts, submission.folder.path))
            ran = self._run(submission)
        if not ran.hosts:
            return self._never_started("allreduce", ran)
        if _NO_COMPILER in ran.err:
            return StageResult("allreduce", SKIPPED, "mpicc does not work on every node", ran.complaints)
        size = self._spec.resources.nodes
        total = size * (size + 1) // 2
        got = [line for line in ran.out.splitlines() if line.startswith("rank ")]
        if ran.exit_code != 0:
            return StageResult("allreduce", FAILED, f"with {mpi}: {ran.reason}", ran.complaints)
        if sorted(got) != sorted(f"rank {rank} of {size}: sum {total}" for rank in range(size)):
            wrong = f"with {mpi}, {count(size, 'rank')} should each get {total}"
            return StageResult("allreduce", FAILED, wrong, (*got[:12], *ran.complaints))
        return StageResult("allreduce", PASSED, f"with {mpi}, {count(size, 'rank')} got the right sum")

    def _allreduce_job(self, probe: ProbeReport, mpi: str, hosts: list[str], folder: Path) -> JobSpec:
        script, spec = folder / "build-allreduce.sh", self._spec
        compilers = sorted({node.compilers[mpi] or "" for node in probe.nodes})
        setup = f". {shlex.quote(spec.program.setup)}" if spec.program.setup else ""
        script.write_bytes(
            _BUILD.format(setup=setup, compilers=shlex.join(compilers), mark=_NO_COMPILER).encode()
        )
        return spec.updated(
            command=("./allreduce",),
            mpi=mpi,
            setup=f"./{script.name}",
            inputs=(*spec.files.inputs, script.as_posix(), Path(shutil.copy(_PROGRAM, folder)).as_posix()),
            requirements=(
                *spec.resources.requirements,
                f"member(TARGET.Machine, {{{', '.join(map(quote, hosts))}}})",
            ),
        )


def exit_status(stages: list[StageResult]) -> int:
    """As doctor's: 0 fine, 2 a stage failed, 3 could not tell."""
    statuses = {result.status for result in stages}
    return 2 if FAILED in statuses else 3 if UNKNOWN in statuses else 0
