"""Puts jobs into a schedd's queue, queries them, and takes them out."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.releases import CRASHES_ON_MISSING_JOB
from condor_dedicated.condor.tools import ToolError, Tools

TAG = "CondorDedicatedRun"
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
SCHEDULER_UNIVERSE, PARALLEL_UNIVERSE = 7, 11
# How the RemoveReason of a job that we remove starts
CANCEL_REASON, LOST_REASON = "cancelled", "no answer from"
_FIELDS = (
    "ClusterId,JobStatus,HoldReason,TransferringOutput,JobUniverse,ChirpBatchOutput,ChirpBatchError,"
    "GlobalJobId,QDate,ShadowBday,JobCurrentStartDate,RemoteHosts,LeaveJobInQueue"
)
_KEPT = (
    "job {0} stays in the queue as removed, as this release's schedd would crash without it. "
    "Only after the schedd's next restart: condor_rm -forcex {0}"
)


@dataclass(frozen=True)
class ScheddStart:
    """The time at which a schedd last started, by its own clock, and its release: major, then the rest."""

    time: int
    release: int
    rest: tuple[int, ...] = ()

    def crashes_without(self, job: Ad) -> bool:
        """Whether it still looks for this job's slots, and would crash if the job were gone."""
        began = max(job.integer("JobCurrentStartDate") or self.time, job.integer("ShadowBday") or 0)
        return began < self.time and (self.release, *self.rest) in CRASHES_ON_MISSING_JOB


@dataclass(frozen=True)
class JobHandle:
    """The jobs in one schedd's queue that meet a constraint."""

    tools: Tools
    schedd: str | None
    constraint: str

    @classmethod
    def tagged(cls, tools: Tools, schedd: str | None, tag: str) -> JobHandle:
        """The `tag` in a job's ad is known even if condor_submit never gave the job's number."""
        return cls(tools, schedd, f"{TAG} == {quote(tag)}")

    def submit(self, file: Path) -> int:
        """The job's cluster."""
        output = self.tools.attempt("condor_submit", *self._where, "-terse", "-file", str(file))
        found = re.search(r"^([0-9]+)\.[0-9]+ - ", output.out, re.MULTILINE)
        if output.status or found is None:
            raise ToolError(f"condor_submit: {output.complaint}")
        return int(found[1])

    def narrowed(self, constraint: str) -> JobHandle:
        return replace(self, constraint=f"{self.constraint} && {constraint}")

    def query(self, fields: str = _FIELDS) -> dict[int, Ad]:
        """The state of each cluster that is in the queue, which is that of its first proc.

        A job that `remove` has had to leave there counts as gone.
        """
        return {ad.integer("ClusterId") or 0: ad for ad in reversed(self.ads(fields)) if not _is_kept(ad)}

    def ads(self, fields: str, *options: str) -> list[Ad]:
        """Those of every proc."""
        words = (*self._job, "-allusers", *options, "-attributes", fields, "-long")
        output = self.tools.attempt("condor_q", *words)
        ads, _ = parse_long(output.out)
        # Some releases exit 0 after a failure to connect.
        if output.status or (not ads and re.search("error|failed", output.err, re.IGNORECASE)):
            raise ToolError(f"condor_q: {output.complaint}")
        return ads

    def schedd_start(self, job: Ad) -> ScheddStart | None:
        """That of the job's schedd, if the collector says."""
        for line in self.schedd_values(job, "true", "DaemonStartTime", "CondorVersion"):
            if found := re.match(r"([0-9]+) \$CondorVersion: ([0-9]+)\.([0-9]+)\.([0-9]+)", line):
                return ScheddStart(int(found[1]), int(found[2]), (int(found[3]), int(found[4])))
        return None

    def schedd_values(self, job: Ad, condition: str, *attributes: str) -> list[str]:
        """A line with these attributes of the job's schedd, if its ad in the collector meets `condition`."""
        name = (job.string("GlobalJobId") or "").partition("#")[0]
        return self._status("-schedd", f"Name == {quote(name)} && {condition}", *attributes)

    def has_lost_slots(self, job: Ad) -> bool:
        """Whether the collector lists a host of this running job, and the job's slot there is not busy."""
        slots = (job.string("RemoteHosts") or "").split(",")
        hosts = ", ".join(map(quote, sorted({slot.rpartition("@")[2] for slot in slots})))
        rows = [
            line.split()
            for line in self._status("-startd", f"member(Machine, {{{hosts}}})", "Name", "Activity")
        ]
        listed = {row[0].rpartition("@")[2] for row in rows if row}
        return any(slot.rpartition("@")[2] in listed and [slot, "Busy"] not in rows for slot in slots)

    def _status(self, kind: str, constraint: str, *attributes: str) -> list[str]:
        words = (*self.tools.pool_arguments, kind, "-constraint", constraint, "-af", *attributes)
        try:
            return self.tools.run("condor_status", *words).splitlines()
        except ToolError:
            return []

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
        """Leave the schedd an ad with no slots to look for. Returns the clusters."""
        try:
            ads = self.query().values()
        except ToolError:  # condor_rm may yet get through
            return []
        running = [
            ad
            for ad in ads
            if (ad.integer("JobStatus"), ad.integer("JobUniverse")) == (RUNNING, PARALLEL_UNIVERSE)
        ]
        start = self.schedd_start(running[0]) if running else None
        clusters = [ad.integer("ClusterId") or 0 for ad in running if start and start.crashes_without(ad)]
        for cluster in clusters:
            one = self.narrowed(f"ClusterId == {cluster}")
            self.tools.run("condor_qedit", *one._job, "LeaveJobInQueue=true", 'RemoteHosts=""')
        return clusters

    def force_remove(self, cluster: int, reason: str, tell: Callable[[str], None]) -> None:
        """Remove a job with a host that does not answer, and free its other slots.

        After a plain removal, a hold or a vacate, the shadow keeps them all until the job's lease ends.
        """
        one = self.narrowed(f"ClusterId == {cluster}")
        one.remove(reason, tell)
        # This fails only if the job has gone meanwhile. It sets the reason anew.
        if one.query():
            self.tools.attempt("condor_rm", *one._job, *_because(reason), "-forcex")

    @property
    def rm_command(self) -> str:
        """What to type where `remove` has failed."""
        return " ".join(["condor_rm", *self._where, "-constraint", f"'{self.constraint}'"])

    @property
    def _where(self) -> list[str]:
        return [*self.tools.pool_arguments, "-name", self.schedd] if self.schedd else []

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
