"""Submit files that run, but not as their author meant."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PureWindowsPath

from condor_dedicated.classads.ad import Ad
from condor_dedicated.diagnosis.checks.registry import Results, check
from condor_dedicated.diagnosis.model.jobs import Job, nodes_of
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Finding, Fix, Severity

# What condor_submit makes of $(Node).
NODE_MARK = "#pArAlLeLnOdE#"
_LAUNCHERS = {"mpirun", "mpiexec", "orterun", "prterun", "mpirun_rsh"}
_STREAMS = {"Out": "output", "Err": "error"}


def warning(job: Job, id: str, summary: str, evidence: str, advice: str) -> Finding:
    return Finding(id, Severity.WARNING, summary, (evidence,), clusters=job.clusters, fix=Fix(advice))


@check("mpirun-as-executable")
def mpirun_as_executable(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        executable = job.ad.string("Cmd") or ""
        if job.nodes > 1 and PureWindowsPath(executable).name.lower().partition(".")[0] in _LAUNCHERS:
            yield warning(
                job,
                "mpirun-as-executable",
                "every node would start its own mpirun, and run a separate copy of the program",
                f"executable = {executable}",
                "Use condor-dedicated run, or the condor_mpirun that condor-dedicated wrappers writes.",
            )


def _file(proc: Ad, attribute: str) -> str | None:
    """Where a stream ends up on the submit host, unless it is thrown away."""
    name = proc.string(attribute)
    remaps = (pair.partition("=") for pair in (proc.string("TransferOutputRemaps") or "").split(";"))
    name = next((to.strip() for source, _, to in remaps if source.strip() == name and to), name)
    return None if not name or name.lower() in ("/dev/null", "nul") else name


@check("output-collision")
def output_collision(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        for attribute, keyword in _STREAMS.items():
            writers: dict[str, int] = {}
            for proc in job.procs:
                name = _file(proc, attribute)
                if name and NODE_MARK not in name and "$$(" not in name:
                    writers[name] = writers.get(name, 0) + nodes_of(proc)
            for name in (name for name, nodes in writers.items() if nodes > 1):
                yield warning(
                    job,
                    "output-collision",
                    "all nodes write to one file, and overwrite each other",
                    f"{keyword} = {name}",
                    "Put $(Node) in the name, as in output = out.$(Node).",
                )


@check("output-may-truncate")
def output_may_truncate(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        policy = job.ad.get("ParallelShutdownPolicy")
        if job.nodes < 2 or job.ad.string("ParallelShutdownPolicy") in ("WAIT_FOR_ALL", "WAIT_FOR_NODE0"):
            continue
        wants_output = any(_file(proc, attribute) for proc in job.procs for attribute in _STREAMS)
        if policy or wants_output or job.ad.string("TransferOutput"):
            yield warning(
                job,
                "output-may-truncate",
                "the job ends when node 0 does, so the other nodes' output may be cut short",
                f"ParallelShutdownPolicy = {policy}, which HTCondor does not know"
                if policy
                else "ParallelShutdownPolicy is not set",
                'Add +ParallelShutdownPolicy = "WAIT_FOR_ALL" to the submit file, spelt exactly so.',
            )


@check("container-ignored")
def container_ignored(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        image = job.ad.string("ContainerImage") or job.ad.string("DockerImage")
        if image or {"container_image", "docker_image"} & set(job.unused_commands):
            yield warning(
                job,
                "container-ignored",
                "the parallel universe ignores the container image, so the job runs on the bare host",
                f"The job names the image {image}"
                if image
                else "condor_submit drops the line that names it.",
                "Drop the image, or start the container yourself, from a script that each rank runs.",
            )
