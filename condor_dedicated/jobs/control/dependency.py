"""sbatch's --dependency: waiting for other jobs to start or to end."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.clusters import clusters_of
from condor_dedicated.condor.records import JobRecord, Records, user_name
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.util.errors import Problem

_FIRST_GAP, _LONGEST_GAP = 2, 30  # seconds between queries
_CONDITION = re.compile(r"(?:(after|afterany|afterok|afternotok):)?([0-9]{1,9}(?::[0-9]{1,9})*)")


@dataclass(frozen=True)
class Dependency:
    """Conditions, each a type and a job, of which all must hold, or with `either` one."""

    conditions: tuple[tuple[str, int], ...]
    either: bool = False
    singleton: bool = False

    @classmethod
    def parse(cls, text: str) -> Dependency:
        """Raises ValueError."""
        if "," in text and "?" in text:
            raise ValueError("--dependency takes `,` or `?` between its parts, and not both")
        parts, conditions = re.split("[,?]", text.replace("_*", "").lower()), []
        for part in (part for part in parts if part != "singleton"):
            if not (found := _CONDITION.fullmatch(part)):
                kinds = "after, afterany, afterok or afternotok with whole jobs' numbers, or singleton"
                raise ValueError(f"--dependency={part[:80]} cannot be honoured: give {kinds}")
            conditions += [(found[1] or "afterany", int(job)) for job in found[2].split(":")]
        if "singleton" in parts and "?" in text:
            raise ValueError("--dependency cannot have singleton as one choice of several")
        return cls(tuple(conditions), "?" in text, "singleton" in parts)

    def __str__(self) -> str:
        return ("?" if self.either else ",").join(f"{kind}:{job}" for kind, job in self.conditions)

    def settled(self, records: Records, batch_name: str) -> Dependency:
        """With the jobs that `singleton` now means. A job that nobody knows is a Problem."""
        for _, job in self.conditions:
            records.find(job)
        same = f"Owner == {quote(user_name())} && JobBatchName == {quote(batch_name)}"
        earlier = clusters_of(records.handle(same)) if self.singleton else []
        conditions = (*self.conditions, *(("afterany", job) for job in earlier))
        return replace(self, conditions=conditions, singleton=False)

    def wait(self, records: Records, tell: Callable[[str], None]) -> None:
        """Returns once the job may run. It is a Problem if it never may."""
        open_, failed, gap = list(self.conditions), [], float(_FIRST_GAP)
        while True:
            for kind, job in list(open_):
                try:
                    met, why = _is_met(kind, job, records)
                except ToolError as error:  # a schedd that restarts keeps its jobs
                    tell(str(error))
                    continue
                if met and self.either:
                    return
                if met is not None:
                    open_.remove((kind, job))
                    failed += [] if met else [f"{kind}:{job}, and {why}"]
            if failed and not (self.either and open_):
                raise Problem(f"the job will never run: it depends on {failed[0]}")
            if not open_:
                return
            time.sleep(gap)
            gap = min(gap * 1.05, _LONGEST_GAP)


def _is_met(kind: str, cluster: int, records: Records) -> tuple[bool | None, str]:
    """None while it may yet be. Also why it is not."""
    job = records.find(cluster)
    job = (records.successor(job) if job.has_ended and job.exit_code is None else None) or job
    if kind == "after":
        started = records.queued(f"DAGManJobId == {job.cluster}") if job.is_dag else [job]
        return job.has_ended or any("JobStartDate" in one.ad for one in started) or None, ""
    procs: list[JobRecord] = [job]
    if (job.ad.integer("TotalSubmitProcs") or 1) > 1 or job.sweep:
        if clusters_of(records.handle(f"ClusterId == {job.cluster}")):
            return None, ""
        procs = records.past_since(job, f"ClusterId == {job.cluster}") or procs
    elif not job.has_ended:
        return None, ""
    worst = max(procs, key=lambda proc: proc.exit_code != 0)
    return kind == "afterany" or (kind == "afterok") == (
        worst.exit_code == 0
    ), f"job {cluster} {worst.ending}"
