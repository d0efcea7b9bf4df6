"""Submit files that run, but not as their author meant."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Optional

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.model.jobs import Job, nodes_of
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, warning
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.programs import notes
from condor_dedicated.programs.wrapper_scripts import WrapperKind
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import duration

# What condor_submit makes of $(Node).
NODE_MARK = "#pArAlLeLnOdE#"
_LAUNCHERS = {"mpirun", "mpiexec", "orterun", "prterun", "mpirun_rsh"}
_STREAMS = {"Out": "output", "Err": "error"}
_WANTS_CONTAINER = ("WantSIF", "WantSandboxImage", "WantDockerImage")
_WAIT = '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
_AGAINST_TRUNCATION: dict[str | None, str] = {
    WrapperKind.OURS.value: f"Add log = job.log to the submit file, or {_WAIT}, spelt exactly so.",
    WrapperKind.SSHD.value: "Use a launcher from condor-dedicated wrappers. This wrapper's other nodes never "
    "exit, so with WAIT_FOR_ALL the job would never end.",
    None: f"If every node exits by itself, add {_WAIT} to the submit file, spelt exactly so. "
    "If the other nodes wait to be killed, do not: the job would never end.",
}


@rule("mpirun-as-executable", Stage.JOB_ADVICE)
def mpirun_as_executable(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    executable = job.ad.string("Cmd") or ""
    if job.nodes > 1 and PureWindowsPath(executable).name.lower().partition(".")[0] in _LAUNCHERS:
        yield warning(
            "every node would start its own mpirun, and run a separate copy of the program",
            [f"executable = {executable}"],
            Fix("Use condor-dedicated run, or the condor_mpirun that condor-dedicated wrappers writes."),
        )


def _file(proc: Ad, attribute: str) -> str | None:
    """Where a stream ends up on the submit host, unless it is thrown away."""
    name = proc.string(attribute)
    remaps = (pair.partition("=") for pair in (proc.string("TransferOutputRemaps") or "").split(";"))
    name = next((to.strip() for source, _, to in remaps if source.strip() == name and to), name)
    return None if not name or name.lower() in ("/dev/null", "nul") else name


@rule("output-collision", Stage.JOB_ADVICE, Needs(jobs="Out Err TransferOutput TransferOutputRemaps"))
def output_collision(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if _launcher_shares_output(pool, job):
        return
    for attribute, keyword in _STREAMS.items():
        writers: dict[str, int] = {}
        for proc in job.procs:
            name = _file(proc, attribute)
            if name and NODE_MARK not in name and "$$(" not in name:
                writers[name] = writers.get(name, 0) + nodes_of(proc)
        for name in (name for name, nodes in writers.items() if nodes > 1):
            yield warning(
                "all nodes write to one file, and overwrite each other",
                [f"{keyword} = {name}"],
                Fix("Put $(Node) in the name, as in output = out.$(Node)."),
            )


@rule(
    "output-may-truncate",
    Stage.JOB_ADVICE,
    Needs(jobs="Out Err TransferOutput TransferOutputRemaps ParallelShutdownPolicy"),
)
def output_may_truncate(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    policy = job.ad.get("ParallelShutdownPolicy")
    if job.nodes < 2 or job.ad.string("ParallelShutdownPolicy") in ("WAIT_FOR_ALL", "WAIT_FOR_NODE0"):
        return
    wants_output = any(_file(proc, attribute) for proc in job.procs for attribute in _STREAMS)
    if not (policy or wants_output or job.ad.string("TransferOutput")):
        return
    waits = _launcher_waits(pool, job)
    if waits is None:
        why = "it is whole if the executable is condor-dedicated's launcher and the job has a log"
        yield Gap(f"the output of {job.title}", why)
    elif not waits:
        yield warning(
            "the job ends when node 0 does, so the other nodes' output may be cut short",
            [
                f"ParallelShutdownPolicy = {policy}, which HTCondor does not know"
                if policy
                else "ParallelShutdownPolicy is not set"
            ],
            Fix(_AGAINST_TRUNCATION.get(job.ad.string(notes.WRAPPER), _AGAINST_TRUNCATION[None])),
        )


def _launcher_shares_output(pool: Pool, job: Job) -> bool:
    """Ours has the other nodes send no such file. Where they must, node 0 sends its own last."""
    must_send = "TransferOutput" in job.ad or (job.ad.string("Cmd") or "").lower().endswith(".cmd")
    return _has_our_launcher(job) and (not must_send or bool(_launcher_waits(pool, job)))


def _has_our_launcher(job: Job) -> bool:
    executable, wrapper = job.ad.string("Cmd") or "", job.ad.string(notes.WRAPPER)
    return wrapper == WrapperKind.OURS or (not wrapper and PureWindowsPath(executable).stem == LAUNCHER)


def _launcher_waits(pool: Pool, job: Job) -> bool | None:
    """Ours follows the other nodes' transfers in the job's log. None where the evidence does not tell."""
    executable, wrapper = job.ad.string("Cmd") or "", job.ad.string(notes.WRAPPER)
    ours = _has_our_launcher(job)
    if not ours and (wrapper or not notes.is_launcher(executable)):
        return False
    log = job.ad.boolean(notes.PLAIN_LOG)
    if log is None and (pool.snapshot.asked is None or "UserLog" in job.ad):  # the ad is whole
        log = notes.has_plain_log(job.ad)
    return log if ours or log is False else None


@rule(
    "container-ignored",
    Stage.JOB_ADVICE,
    Needs(slots="HasSingularity", jobs="ContainerImage DockerImage", startd="SINGULARITY_JOB"),
)
def container_ignored(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    image = job.ad.string("ContainerImage") or job.ad.string("DockerImage")
    if not image and not {"container_image", "docker_image"} & set(job.unused_commands):
        return
    evidence = f"The job names the image {image}" if image else "condor_submit drops the line that names it."
    advice = (
        'Name it as +ContainerImage = "PATH", with +WantSIF = true: the wrapper then runs inside it too. '
        "Or have each rank start the container itself."
    )
    if any(map(job.ad.boolean, _WANTS_CONTAINER)):
        contained: set[bool | None] = {True}
    else:
        first_slots = {slot.host: slot for slot in reversed(platforms.slots(job, job.ad, windows=False))}
        contained = _put_in_container(pool, job, first_slots.values()) or {False}
    if False in contained:
        summary = "the parallel universe ignores the container image, so the job runs on the bare host"
        yield warning(summary, [evidence], Fix(advice))
    elif "ContainerImage" not in job.ad:
        yield warning("the parallel universe ignores the container image", [evidence], Fix(advice))
    elif True not in contained:
        yield Gap(f"the image of {job.title}", "it is ignored unless the nodes set SINGULARITY_JOB")


def _put_in_container(pool: Pool, job: Job, slots: Iterable[Slot]) -> set[bool | None]:
    """The values that SINGULARITY_JOB has for the job, with None for a host where it is not known."""
    questions, values = [], set[Optional[bool]]()
    for slot in slots:
        expression = pool.host(slot.host).loaded_value("SINGULARITY_JOB", "false")
        if expression is None:
            values.add(None if slot.ad.boolean("HasSingularity") else False)
        else:
            questions.append(Question(expression, slot.ad, job.ad))
    return values.union(map(is_true, pool.evaluate(questions)))


@rule("job-keeps-restarting", Stage.JOB_ADVICE)
def job_keeps_restarting(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if job.keeps_restarting(pool.snapshot.taken):
        starts, seconds = job.ad.integer("NumShadowStarts"), job.ad.number("RemoteWallClockTime") or 0
        yield warning(
            "the job starts, ends within seconds, and is queued again",
            [f"{job.title.capitalize()} has started {starts} times, for {duration(seconds)} in all."],
            Fix('Look for "Error from starter" in its log. Often an input or output file is missing.'),
        )
