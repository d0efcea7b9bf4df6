"""Whole clusters in a schedd's queue, among them job factories that have no proc at the moment."""

from __future__ import annotations

from condor_dedicated.condor.queue import COMPLETED, REMOVED, JobHandle
from condor_dedicated.condor.tools import ToolError


def clusters_of(jobs: JobHandle) -> list[int]:
    """Those that still have something to run, the oldest first."""
    alive = jobs.narrowed(f"JobStatus =!= {REMOVED} && JobStatus =!= {COMPLETED}")
    ads = [*alive.ads("ClusterId"), *alive.ads("ClusterId", "-factory")]
    return sorted({ad.integer("ClusterId") or 0 for ad in ads})


def remove_clusters(jobs: JobHandle) -> bool:
    """Whether there was one. By number, as a factory would replace procs that a constraint removes."""
    clusters = clusters_of(jobs)
    if clusters:
        output = jobs.tools.attempt("condor_rm", *_where(jobs), *map(str, clusters))
        if output.status and clusters_of(jobs):
            raise ToolError(f"condor_rm: {output.complaint}")
    return bool(clusters)


def _where(jobs: JobHandle) -> list[str]:
    return [*jobs.tools.pool_arguments, "-name", jobs.schedd] if jobs.schedd else []
