"""Submit files that run, but not as their author meant."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PureWindowsPath

from condor_dedicated.classads.ad import Ad
from condor_dedicated.diagnosis.model.jobs import Job, nodes_of
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import duration

# What condor_submit makes of $(Node).
NODE_MARK = "#pArAlLeLnOdE#"
_LAUNCHERS = {"mpirun", "mpiexec", "orterun", "prterun", "mpirun_rsh"}
_STREAMS = {"Out": "output", "Err": "error"}


def _about(job: Job, summary: str, evidence: str, advice: str) -> Finding:
    return warning(summary, [evidence], Fix(advice), clusters=job.clusters)


@rule("mpirun-as-executable", Stage.ADVICE)
def mpirun_as_executable(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        executable = job.ad.string("Cmd") or ""
        if job.nodes > 1 and PureWindowsPath(executable).name.lower().partition(".")[0] in _LAUNCHERS:
            yield _about(
                job,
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


@rule("output-collision", Stage.ADVICE, Needs(jobs="Out Err TransferOutputRemaps"))
def output_collision(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        for attribute, keyword in _STREAMS.items():
            writers: dict[str, int] = {}
            for proc in job.procs:
                name = _file(proc, attribute)
                if name and NODE_MARK not in name and "$$(" not in name:
                    writers[name] = writers.get(name, 0) + nodes_of(proc)
            for name in (name for name, nodes in writers.items() if nodes > 1):
                yield _about(
                    job,
                    "all nodes write to one file, and overwrite each other",
                    f"{keyword} = {name}",
                    "Put $(Node) in the name, as in output = out.$(Node).",
                )


@rule(
    "output-may-truncate",
    Stage.ADVICE,
    Needs(jobs="Out Err TransferOutput TransferOutputRemaps ParallelShutdownPolicy"),
)
def output_may_truncate(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        policy = job.ad.get("ParallelShutdownPolicy")
        if job.nodes < 2 or job.ad.string("ParallelShutdownPolicy") in ("WAIT_FOR_ALL", "WAIT_FOR_NODE0"):
            continue
        wants_output = any(_file(proc, attribute) for proc in job.procs for attribute in _STREAMS)
        if policy or wants_output or job.ad.string("TransferOutput"):
            yield _about(
                job,
                "the job ends when node 0 does, so the other nodes' output may be cut short",
                f"ParallelShutdownPolicy = {policy}, which HTCondor does not know"
                if policy
                else "ParallelShutdownPolicy is not set",
                'Add +ParallelShutdownPolicy = "WAIT_FOR_ALL" to the submit file, spelt exactly so.',
            )


@rule("container-ignored", Stage.ADVICE, Needs(jobs="ContainerImage DockerImage"))
def container_ignored(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        image = job.ad.string("ContainerImage") or job.ad.string("DockerImage")
        if image or {"container_image", "docker_image"} & set(job.unused_commands):
            yield _about(
                job,
                "the parallel universe ignores the container image, so the job runs on the bare host",
                f"The job names the image {image}"
                if image
                else "condor_submit drops the line that names it.",
                "Drop the image, or start the container yourself, from a script that each rank runs.",
            )


@rule("job-keeps-restarting", Stage.ADVICE)
def job_keeps_restarting(pool: Pool, jobs: Sequence[Job]) -> Results:
    for job in jobs:
        if job.keeps_restarting(pool.snapshot.taken):
            starts, seconds = job.ad.integer("NumShadowStarts"), job.ad.number("RemoteWallClockTime") or 0
            yield _about(
                job,
                "the job starts, ends within seconds, and is queued again",
                f"{job.title.capitalize()} has started {starts} times, for {duration(seconds)} in all.",
                'Look for "Error from starter" in its log. Often an input or output file is missing.',
            )
