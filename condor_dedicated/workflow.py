"""Joins the two ends: takes a snapshot from wherever the user points, and has it diagnosed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.tools import ToolMissing, Tools
from condor_dedicated.snapshot.model import Gap, Snapshot
from condor_dedicated.util.errors import Problem

# The diagnosis is imported late, while HTCondor's tools are already at work.
if TYPE_CHECKING:
    from condor_dedicated.classads.ad import Ad
    from condor_dedicated.classads.engine import Engine
    from condor_dedicated.diagnosis.results import Report
    from condor_dedicated.diagnosis.status import PoolStatus
    from condor_dedicated.snapshot.attributes import Needs

Progress = Callable[[str], None]
_DEMO = Path(__file__).parent / "snapshot" / "demo.json"


def _quietly(step: str) -> None:
    pass


def _needs() -> Needs:
    from condor_dedicated.diagnosis.registry import all_needs

    return all_needs()


def _prepare_diagnosis() -> None:
    from condor_dedicated.condor.engines import preload

    import_module("condor_dedicated.diagnosis.diagnose")
    preload()


@dataclass(frozen=True)
class SnapshotSource:
    """The live pool, unless `saved` paths or the `demo` are given."""

    pool: str | None = None
    schedd: str | None = None
    timeout: float = 10
    saved: tuple[str, ...] = ()
    demo: bool = False
    patient: bool = False  # whether a schedd that is planning gets more than the timeout

    @property
    def tools(self) -> Tools:
        return Tools(self.pool, self.timeout)

    def snapshot(
        self,
        extra_jobs: Sequence[Ad] = (),
        progress: Progress = _quietly,
        clusters: Collection[int] = (),
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Snapshot:
        if self.saved or self.demo:
            from condor_dedicated.snapshot.saved.read import read_snapshot

            progress("reading")
            snapshot = read_snapshot(self.saved or [str(_DEMO)])
            return replace(snapshot, schedd=schedd_of(self.schedd)) if self.schedd else snapshot

        from condor_dedicated.snapshot.live.collect import LiveSnapshot

        with closing(LiveSnapshot(self.tools, _needs, progress)) as live:
            return live.take(self.schedd, extra_jobs, clusters, self.patient, meanwhile)


def _proposal(source: SnapshotSource, submit_file: str) -> Sequence[Ad]:
    from condor_dedicated.condor.submit_file import dry_run
    from condor_dedicated.programs.notes import noted, notes_on

    procs = dry_run(source.tools, submit_file)
    return noted(procs, notes_on(procs, source.timeout))


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise Problem("the input is too large for the memory that this process may use") from None


@_within_memory()
def _examine(
    source: SnapshotSource,
    clusters: Collection[int],
    submit_file: str | None,
    ignore: Collection[str],
    progress: Progress,
) -> tuple[Snapshot, Engine | None, Report]:
    proposal = _proposal(source, submit_file) if submit_file else ()
    try:
        snapshot = source.snapshot(proposal, progress, clusters, _prepare_diagnosis)
    except ToolMissing as missing:
        raise Problem(f"{missing}. Without it, use --from with saved output, or --demo") from None

    from condor_dedicated.condor.engines import find_engine
    from condor_dedicated.diagnosis.diagnose import diagnose

    engine = find_engine(source.tools)
    progress("fitting jobs to slots")
    report = diagnose(snapshot, engine, clusters, proposal, ignore)
    # CollectorLog has megabytes, so it is fetched only where a lost host could be the cause.
    if report.lacks_slots and not (source.saved or source.demo):
        from condor_dedicated.snapshot.live.collector_log import with_collector_log

        snapshot = with_collector_log(source.tools, snapshot)
        if snapshot.collector_log:
            report = diagnose(snapshot, engine, clusters, proposal, ignore)
    return snapshot, engine, report


def diagnose_pool(
    source: SnapshotSource,
    clusters: Collection[int] = (),
    submit_file: str | None = None,
    ignore: Collection[str] = (),
    progress: Progress = _quietly,
) -> Report:
    return _examine(source, clusters, submit_file, ignore, progress)[-1]


def pool_status(
    source: SnapshotSource,
    progress: Progress = _quietly,
    clusters: Collection[int] = (),
    submit_file: str | None = None,
    ignore: Collection[str] = (),
) -> PoolStatus:
    """The state of the pool beside its diagnosis."""
    examined = _examine(source, clusters, submit_file, ignore, progress)

    from condor_dedicated.diagnosis.status import overview

    return overview(*examined)


def failure(problem: Exception) -> Report:
    """The report for when there was nothing to diagnose."""
    from condor_dedicated.diagnosis.results import Report

    return Report(not_checked=(Gap("the pool", str(problem)),), conclusive=False)
