"""Puts jobs into a schedd's queue, queries them, and takes them out."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.codes import COMPLETED, PARALLEL_UNIVERSE, REMOVED, RUNNING
from condor_dedicated.condor.names import REMEMBERED, host_of
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.releases import CRASHES_ON_MISSING_JOB, FORGETS_IDLE_JOBS, Release, parse_release
from condor_dedicated.condor.tools import ToolError, Tools

_FIELDS = (
    "ClusterId,JobStatus,JobUniverse,GlobalJobId,ShadowBday,JobCurrentStartDate,RemoteHosts,LeaveJobInQueue"
)
_KEPT = (
    "job {0} stays in the queue as removed, as this release's schedd would crash without it. "
    "Only after the schedd's next restart: condor_rm -forcex {0}"
)
# A restarted schedd notices that a job is parallel if its cluster ad, which has no ProcId, gives no universe.
_TO_BE_REMEMBERED = (
    f"MY.JobUniverse = ifThenElse(isUndefined(MY.ProcId), undefined, {PARALLEL_UNIVERSE})",
    f"MY.{REMEMBERED} = true",
)


class Schedd(NamedTuple):
    """What the collector has on a schedd. `started` is by the schedd's own clock."""

    started: int
    release: Release | None
    address: str
    idle_jobs: int

    def awaits(self, job: Ad) -> bool:
        """Whether this running job began before the schedd's restart, and has had no shadow since."""
        began = max(job.integer("JobCurrentStartDate") or self.started, job.integer("ShadowBday") or 0)
        return began < self.started


def restart_forgets(job: Ad, release: Release | None, started: int) -> bool:
    """Whether a schedd of that release, which started then, has forgotten this idle parallel job."""
    last_seen = max(job.integer("QDate") or math.inf, job.integer("JobCurrentStartDate") or 0)
    return release in FORGETS_IDLE_JOBS and last_seen < started and REMEMBERED not in job


def installed_release(tools: Tools) -> Release | None:
    return parse_release(tools.attempt("condor_version").out)


@dataclass(frozen=True)
class JobHandle:
    """The jobs in one schedd's queue that meet a constraint."""

    tools: Tools
    schedd: str | None
    constraint: str

    def submit(self, file: Path, held: bool = False, is_parallel: bool = False) -> int:
        """The job's cluster."""
        lines = ["hold = true"] if held else []
        if is_parallel and self._can_be_made_to_remember():
            lines += _TO_BE_REMEMBERED
        more = [word for line in lines for word in ("-append", line)]
        output = self.tools.attempt("condor_submit", *self._where, *more, "-terse", "-file", str(file))
        found = re.search(r"^([0-9]+)\.[0-9]+ - ", output.out, re.MULTILINE)
        if output.status or found is None:
            raise ToolError(f"condor_submit: {output.complaint}")
        return int(found[1])

    def _can_be_made_to_remember(self) -> bool:
        """It takes the transform of `init`, which gives the proc's ad the number that its readers expect."""
        asked = ("-schedd", "CONDOR_VERSION", "JOB_TRANSFORM_NAMES")
        answer = self.tools.attempt("condor_config_val", *self._where, *asked).out
        return parse_release(answer) in FORGETS_IDLE_JOBS and "DedicatedUniverse" in answer

    def narrowed(self, constraint: str) -> JobHandle:
        return replace(self, constraint=f"({self.constraint}) && ({constraint})")

    def query(self) -> dict[int, Ad]:
        """The state of each cluster that is in the queue, which is that of its first proc.

        A job that `remove` has had to leave there counts as gone.
        """
        return {ad.integer("ClusterId") or 0: ad for ad in reversed(self.ads(_FIELDS)) if not _is_kept(ad)}

    def ads(self, fields: str, *options: str) -> list[Ad]:
        """The ad of every proc."""
        words = (*self._job, "-allusers", *options, "-attributes", fields, "-long")
        output = self.tools.attempt("condor_q", *words)
        ads, _ = parse_long(output.out)
        if output.query_failed(gave_ads=bool(ads)):
            raise ToolError(f"condor_q: {output.complaint}")
        return ads

    def clusters(self) -> list[int]:
        """The clusters that still have something to run, the oldest first. A job factory may have no proc."""
        alive = self.narrowed(f"JobStatus =!= {REMOVED} && JobStatus =!= {COMPLETED}")
        ads = [*alive.ads("ClusterId"), *alive.ads("ClusterId", "-factory")]
        return sorted({ad.integer("ClusterId") or 0 for ad in ads})

    def schedd_of(self, job: Ad) -> Schedd | None:
        name = (job.string("GlobalJobId") or "").partition("#")[0]
        fields = ("DaemonStartTime", "CondorVersion", "MyAddress", "TotalIdleJobs")
        for ad in self._advertised("schedds", fields, f"Name == {quote(name)}"):
            return Schedd(
                ad.integer("DaemonStartTime") or 0,
                parse_release(ad.string("CondorVersion")),
                ad.string("MyAddress") or "",
                ad.integer("TotalIdleJobs") or 0,
            )
        return None

    def has_lost_slots(self, job: Ad) -> bool:
        """Whether the collector lists a host of this running job, and no slot there is at work on the job."""
        hosts = {host_of(slot) for slot in (job.string("RemoteHosts") or "").split(",")}
        there = f"member(Machine, {{{', '.join(map(quote, hosts))}}})"
        slots = self._advertised("slots", ("Machine", "Activity", "JobId"), there)
        at_work = {
            slot.string("Machine")
            for slot in slots
            if slot.string("Activity") != "Idle"
            and (slot.string("JobId") or "").startswith(f"{job.integer('ClusterId')}.")
        }
        return any(slot.string("Machine") not in at_work for slot in slots)

    def _advertised(self, kind: str, fields: Iterable[str], constraint: str) -> list[Ad]:
        with suppress(ToolError):
            return advertised(self.tools, kind, fields, constraint=constraint).ads
        return []

    def edit(self, *assignments: str) -> None:
        self.tools.run("condor_qedit", *self._job, *assignments)

    def reschedule(self) -> None:
        """Ask the schedd to look at its queue now. From 25.14 on it takes no notice."""
        self.tools.attempt("condor_reschedule", *self._where)

    def release(self) -> None:
        self.tools.run("condor_release", *self._job)

    def hold(self, reason: str) -> None:
        self.tools.run("condor_hold", *self._job, "-reason", reason)

    def remove(self, reason: str | None = None, tell: Callable[[str], None] = lambda message: None) -> bool:
        """Whether there was a job to remove. It stays in the queue until its nodes have stopped."""
        kept = self._keep_those_awaited()
        output = self.tools.attempt("condor_rm", *self._job, *_because(reason))
        left = self.query().values() if output.status else ()
        if any(ad.integer("JobStatus") not in (REMOVED, COMPLETED) for ad in left):
            raise ToolError(f"condor_rm: {output.complaint}")
        for cluster in kept:
            with suppress(OSError):  # after a hang-up there is no terminal
                tell(_KEPT.format(cluster))
        return not output.status

    def _keep_those_awaited(self) -> list[int]:
        """Keep in the queue, with no slots, the jobs that a restarted schedd would crash without.

        Returns their clusters.
        """
        parallel = self.narrowed(f"JobStatus == {RUNNING} && JobUniverse == {PARALLEL_UNIVERSE}")
        try:
            running = list(parallel.query().values())
        except ToolError:  # condor_rm may yet get through
            return []
        schedd = self.schedd_of(running[0]) if running else None
        if schedd is None or schedd.release not in CRASHES_ON_MISSING_JOB:
            return []
        clusters = [ad.integer("ClusterId") or 0 for ad in running if schedd.awaits(ad)]
        for cluster in clusters:
            self.narrowed(f"ClusterId == {cluster}").edit("LeaveJobInQueue=true", 'RemoteHosts=""')
        return clusters

    def remove_factory(self, cluster: int, reason: str) -> None:
        """By its number, as a factory would replace the procs that a constraint removes."""
        output = self.tools.attempt("condor_rm", *self._where, str(cluster), *_because(reason))
        if output.status and self.clusters():
            raise ToolError(f"condor_rm: {output.complaint}")

    def force_remove(self, cluster: int, reason: str, tell: Callable[[str], None]) -> None:
        """Remove a job with a host that does not answer, and free its other slots.

        After a plain removal, a hold or a vacate, the shadow keeps them all until the job's lease ends.
        """
        one = self.narrowed(f"ClusterId == {cluster}")
        one.remove(reason, tell)
        # This fails only if the job has gone meanwhile. It sets the reason anew.
        if one.query():
            self.tools.attempt("condor_rm", *one._job, *_because(reason), "-forcex")

    def await_departure(self) -> None:
        """Until a job has left the queue, HTCondor still writes into its folder."""
        deadline = time.monotonic() + self.tools.timeout
        with suppress(ToolError):
            while self.query() and time.monotonic() < deadline:
                time.sleep(0.1)

    @property
    def rm_command(self) -> str:
        """What to type where `remove` has failed."""
        return " ".join(["condor_rm", *self._where, "-constraint", f"'{self.constraint}'"])

    @property
    def _where(self) -> list[str]:
        return self.tools.schedd_arguments(self.schedd)

    @property
    def _job(self) -> list[str]:
        return [*self._where, "-constraint", self.constraint]


def _is_kept(ad: Ad) -> bool:
    return (
        ad.integer("JobStatus") == REMOVED
        and bool(ad.boolean("LeaveJobInQueue"))
        and ad.string("RemoteHosts") == ""
    )


def _because(reason: str | None) -> list[str]:
    return ["-reason", reason] if reason else []
