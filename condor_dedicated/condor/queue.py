"""Puts jobs into a schedd's queue, queries them, and takes them out."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.tools import ToolError, Tools

TAG = "CondorDedicatedRun"
REMOVED, COMPLETED, HELD = 3, 4, 5
_FIELDS = "ClusterId,JobStatus,HoldReason,TransferringOutput"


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

    def query(self) -> dict[int, Ad]:
        """The state of each cluster that is in the queue, which is that of its first proc."""
        output = self.tools.attempt("condor_q", *self._job, "-allusers", "-attributes", _FIELDS, "-long")
        ads, _ = parse_long(output.out)
        # Some releases exit 0 after a failure to connect.
        if output.status or (not ads and re.search("error|failed", output.err, re.IGNORECASE)):
            raise ToolError(f"condor_q: {output.complaint}")
        return {ad.integer("ClusterId") or 0: ad for ad in reversed(ads)}

    def remove(self) -> bool:
        """Whether there was a job to remove. It stays in the queue until its nodes have stopped."""
        output = self.tools.attempt("condor_rm", *self._job)
        left = self.query().values() if output.status else ()
        if any(ad.integer("JobStatus") not in (REMOVED, COMPLETED) for ad in left):
            raise ToolError(f"condor_rm: {output.complaint}")
        return not output.status

    def force_remove(self, cluster: int) -> None:
        """Remove a job with a host that does not answer, and free its other slots.

        After a plain removal, a hold or a vacate, the shadow keeps them all until the job's lease ends.
        """
        one = replace(self, constraint=f"{self.constraint} && ClusterId == {cluster}")
        one.remove()
        self.tools.attempt("condor_rm", *one._job, "-forcex")  # fails only if the job has gone meanwhile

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
