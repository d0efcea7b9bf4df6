"""Parallel jobs: a cluster is one job, and its procs' nodes add up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import (
    COMPLETED,
    HELD,
    IDLE,
    MPI_UNIVERSE,
    PARALLEL_UNIVERSE,
    REMOVED,
    RUNNING,
)
from condor_dedicated.condor.config.fragment import HOLD_UNTIL, SET_ASIDE
from condor_dedicated.condor.names import LIMIT_ATTRIBUTES, PREFIX, TAG, schedd_of, scheduler_of
from condor_dedicated.condor.queue import restart_forgets
from condor_dedicated.condor.releases import parse_release
from condor_dedicated.condor.submit_file import UNUSED
from condor_dedicated.diagnosis.model.schedlog import SchedLog

_WITHOUT_SLOTS = (7, 9, 12)  # the scheduler, grid and local universes
_STARTS, _SHORT_RUN, _SETTLED = 4, 60, 15
PRIORITIES = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")


def nodes_of(proc: Ad) -> int:
    """Behind the planner's gate, MaxHosts is an expression."""
    return proc.integer("MaxHosts") or (HOLD_UNTIL in proc and proc.integer("MinHosts")) or 0


def time_limit(ad: Ad) -> int | None:
    """Seconds, from a job's ad or its slot's. Ours comes first: users cannot edit it where enforced."""
    limit = next(
        (seconds for seconds in ad.numbers(map(str.lower, LIMIT_ATTRIBUTES)) if seconds is not None), 0
    )
    return int(limit) if limit > 0 else None


def is_parallel(proc: Ad) -> bool:
    universe = proc.integer("JobUniverse")
    return universe in (MPI_UNIVERSE, PARALLEL_UNIVERSE) or bool(proc.boolean("WantParallelScheduling"))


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
        return scheduler_of(self.schedd) if self.schedd and not self.serial else None

    @property
    def serial(self) -> bool:
        return not is_parallel(self.ad)

    @property
    def is_ours(self) -> bool:
        """Whether `run`, `batch` or `sweep` submitted it, so that its owner has seen no submit file."""
        return TAG in self.ad

    @property
    def needs_slots(self) -> bool:
        return not self.serial or self.ad.integer("JobUniverse") not in _WITHOUT_SLOTS

    @property
    def entered(self) -> int | None:
        """When it came into its present status."""
        return self.ad.integer("EnteredCurrentStatus")

    @property
    def owner(self) -> str | None:
        return self.ad.string("Owner")

    @property
    def waits(self) -> bool:
        """Whether it is idle, and has not been given its slots."""
        return self.status == IDLE and self.nodes > 0 and not self.ad.integer("CurrentHosts")

    @property
    def let_through(self) -> int:
        """When the planner's gate opened, or will by itself. 0 where there is none."""
        return self.ad.integer(HOLD_UNTIL) or 0

    @property
    def size_attribute(self) -> str:
        return "MinHosts" if self.let_through else "MaxHosts"

    def is_gated(self, now: float) -> bool:
        return now < self.let_through

    def is_set_aside(self, now: float) -> bool:
        """Whether the planner leaves it out for a while, as it did not start when it was let through."""
        return now < (self.ad.integer(SET_ASIDE) or 0)

    @property
    def cores(self) -> int:
        return sum(nodes_of(proc) * (proc.integer("RequestCpus") or 1) for proc in self.procs)

    @property
    def status(self) -> int | None:
        return self.ad.integer("JobStatus")

    @property
    def nodes(self) -> int:
        return sum(map(nodes_of, self.procs))

    @property
    def needs_group(self) -> bool:
        # The scheduler takes the mere presence of the second attribute to make a group optional.
        want, prefer = "WantParallelSchedulingGroups", "PreferParallelSchedulingGroup"
        return bool(self.ad.boolean(want) or self.ad.number(want)) and self.ad.boolean(prefer) is None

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

    @property
    def has_executed(self) -> bool:
        """Whether all its nodes came to run, at its latest start."""
        executed = self.ad.integer("JobCurrentStartExecutingDate")
        return executed is not None and executed >= (self.ad.integer("JobCurrentStartDate") or 0)

    def failed_starts(self, now: int) -> int:
        """How many starts ended within seconds, unless the present one has outlived them."""
        ad, running = self.ad, self.status not in (IDLE, HELD)
        ended = (ad.integer("NumShadowStarts") or 0) - running - (ad.integer("NumHolds") or 0)
        if ended < 1:
            return 0
        lasted = (ad.number("RemoteWallClockTime") or 0) / ended
        if lasted >= _SHORT_RUN:
            ended, lasted = 1, ad.number("LastRemoteWallClockTime") or lasted
        outlived = running and now - (ad.integer("ShadowBday") or now) > max(3 * lasted, _SETTLED)
        return 0 if outlived or lasted >= _SHORT_RUN else ended

    def keeps_restarting(self, now: int) -> bool:
        """Whether it has started several times, and each time ended at once."""
        starts = self.ad.integer("NumShadowStarts") or 0
        return starts >= _STARTS and self.status != HELD and self.failed_starts(now) > 1

    @property
    def place_in_line(self) -> tuple[float, ...]:
        priorities = (-(self.ad.integer(name) or 0) for name in PRIORITIES)
        return (*priorities, float("inf") if self.cluster is None else self.cluster)


def is_forgotten(job: Job, schedd: Ad) -> bool:
    """Some schedds read their queue back without noticing which jobs are parallel."""
    release, started = parse_release(schedd.string("CondorVersion")), schedd.integer("DaemonStartTime") or 0
    return restart_forgets(job.ad, release, started) and job.waits and not job.serial


def group_of(job: Ad) -> str | None:
    """`accounting_group` sets AcctGroup. The older `+AccountingGroup` is `group.user`, or a group alone."""
    if group := job.string("AcctGroup"):
        return group
    name = job.string("AccountingGroup")
    if not name or name == job.string("AcctGroupUser"):
        return None
    user = f".{job.string('Owner')}"  # it may have a dot of its own
    return name.removesuffix(user) if name.endswith(user) else name.rpartition(".")[0] or name


def queued_jobs(ads: Iterable[Ad], default_schedd: str | None) -> list[Job]:
    """The parallel jobs that have not ended."""
    clusters: dict[tuple[str | None, int], dict[int, Ad]] = {}
    for ad in ads:
        cluster = ad.integer("ClusterId")
        if is_parallel(ad) and cluster is not None and ad.integer("JobStatus") not in (REMOVED, COMPLETED):
            procs = clusters.setdefault((_schedd(ad) or default_schedd, cluster), {})
            procs[ad.integer("ProcId") or 0] = ad
    return [
        Job(cluster, schedd, tuple(procs[number] for number in sorted(procs)))
        for (schedd, cluster), procs in clusters.items()
    ]


def any_job(ads: Sequence[Ad], default_schedd: str | None) -> Job | None:
    """One proc stands for a serial or ended cluster: an idle one, if there is any."""
    order = (IDLE, HELD, RUNNING, 6, 7, REMOVED, COMPLETED)
    known = [ad for ad in ads if ad.integer("JobStatus") in order]
    ad = min(
        known, key=lambda ad: (order.index(ad.integer("JobStatus")), ad.integer("ProcId") or 0), default=None
    )
    return None if ad is None else Job(ad.integer("ClusterId"), _schedd(ad) or default_schedd, (ad,))


def logged_jobs(log: SchedLog, schedd: str | None) -> list[Job]:
    """The idle jobs that the log's last pass names, for when the queue is not known."""
    idle = {"JobUniverse": str(PARALLEL_UNIVERSE), "JobStatus": str(IDLE)}
    return [Job(c, schedd, (Ad({**idle, "MaxHosts": str(nodes)}),)) for c, (nodes, _) in log.skipped.items()]


def _schedd(ad: Ad) -> str | None:
    scheduler = ad.string("Scheduler") or ""
    if scheduler.startswith(PREFIX):
        return schedd_of(scheduler)
    return (ad.string("GlobalJobId") or "").partition("#")[0] or None
