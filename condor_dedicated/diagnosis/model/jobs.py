"""Parallel jobs: a cluster is one job, and its procs' nodes add up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import PREFIX, schedd_of, scheduler_of
from condor_dedicated.condor.submit_file import UNUSED
from condor_dedicated.diagnosis.model.schedlog import SchedLog

MPI_UNIVERSE, PARALLEL_UNIVERSE = 8, 11
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
_STARTS, _SHORT_RUN = 4, 60
_PRIORITIES = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")


def nodes_of(proc: Ad) -> int:
    return proc.integer("MaxHosts") or 0


@dataclass(frozen=True, eq=False)
class Job:
    """The procs of one cluster. `cluster` is None for a job that is only a submit file so far."""

    cluster: int | None
    schedd: str | None
    procs: tuple[Ad, ...]

    @property
    def ad(self) -> Ad:
        return self.procs[0]

    @property
    def title(self) -> str:
        return "the job" if self.cluster is None else f"job {self.cluster}"

    @property
    def clusters(self) -> tuple[int, ...]:
        return () if self.cluster is None else (self.cluster,)

    @property
    def scheduler(self) -> str | None:
        return scheduler_of(self.schedd) if self.schedd else None

    @property
    def status(self) -> int | None:
        return self.ad.integer("JobStatus")

    @property
    def nodes(self) -> int:
        return sum(map(nodes_of, self.procs))

    @property
    def needs_group(self) -> bool:
        # The scheduler takes the mere presence of the second attribute to make a group optional.
        wanted = self.ad.boolean("WantParallelSchedulingGroups") or self.ad.number(
            "WantParallelSchedulingGroups"
        )
        return bool(wanted) and self.ad.boolean("PreferParallelSchedulingGroup") is None

    @property
    def unused_commands(self) -> list[str]:
        """The lines of its submit file that had no effect, where it comes from one."""
        return (self.ad.string(UNUSED) or "").split(",")

    @property
    def slot_names(self) -> list[str]:
        """The slots that the job runs on."""
        if self.status != RUNNING:
            return []
        return [name for proc in self.procs for name in (proc.string("RemoteHosts") or "").split(",") if name]

    def keeps_restarting(self, now: int) -> bool:
        """Whether it has started several times, and each time ended at once."""
        starts = self.ad.integer("NumShadowStarts") or 0
        if starts < _STARTS or self.status == HELD:
            return False
        this_run = now - (self.ad.integer("ShadowBday") or now)
        return max((self.ad.number("RemoteWallClockTime") or 0) / (starts - 1), this_run) < _SHORT_RUN

    @property
    def place_in_line(self) -> tuple[float, ...]:
        priorities = (-(self.ad.integer(name) or 0) for name in _PRIORITIES)
        return (*priorities, float("inf") if self.cluster is None else self.cluster)


def queued_jobs(ads: Iterable[Ad], default_schedd: str | None) -> list[Job]:
    """The parallel jobs that have not ended."""
    clusters: dict[tuple[str | None, int], dict[int, Ad]] = {}
    for ad in ads:
        cluster = ad.integer("ClusterId")
        parallel = ad.integer("JobUniverse") in (MPI_UNIVERSE, PARALLEL_UNIVERSE)
        if parallel and cluster is not None and ad.integer("JobStatus") not in (REMOVED, COMPLETED):
            procs = clusters.setdefault((_schedd(ad) or default_schedd, cluster), {})
            procs[ad.integer("ProcId") or 0] = ad
    return [
        Job(cluster, schedd, tuple(procs[number] for number in sorted(procs)))
        for (schedd, cluster), procs in clusters.items()
    ]


def proposed_job(procs: Sequence[Ad], schedd: str | None) -> Job:
    return Job(None, schedd, tuple(procs))


def logged_jobs(log: SchedLog, schedd: str | None) -> list[Job]:
    """The idle jobs that the log's last pass names, for when the queue is not known."""
    idle = {"JobUniverse": str(PARALLEL_UNIVERSE), "JobStatus": str(IDLE)}
    return [Job(c, schedd, (Ad({**idle, "MaxHosts": str(nodes)}),)) for c, (nodes, _) in log.skipped.items()]


def _schedd(ad: Ad) -> str | None:
    scheduler = ad.string("Scheduler") or ""
    if scheduler.startswith(PREFIX):
        return schedd_of(scheduler)
    return (ad.string("GlobalJobId") or "").partition("#")[0] or None
