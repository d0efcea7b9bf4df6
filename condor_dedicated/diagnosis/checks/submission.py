"""What condor_submit and the schedd make of a submit file."""

from __future__ import annotations

import re
from difflib import get_close_matches

from condor_dedicated.condor import submit_file
from condor_dedicated.condor.codes import PARALLEL_UNIVERSE
from condor_dedicated.condor.names import same_host
from condor_dedicated.condor.submit_rights import RefusalKind
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.merge import MOST_EVIDENCE
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, error, warning
from condor_dedicated.programs import notes
from condor_dedicated.util.text import count, listing

_EXPLAINED_ELSEWHERE = ("machine_count", "container_image", "docker_image")
_COMMANDS = """
    universe executable arguments environment getenv machine_count requirements rank input output error log
    request_cpus request_memory request_disk request_gpus should_transfer_files when_to_transfer_output
    transfer_executable transfer_input_files transfer_output_files transfer_output_remaps initialdir
    stream_output stream_error notification notify_user priority run_as_owner concurrency_limits
"""


@rule("submit-refused", Stage.JOB)
def submit_refused(pool: Pool, job: Job) -> Results:
    kind, user, said, asked = (job.ad.string(name) for name in submit_file.REFUSAL)
    host = pool.submit_host(job.schedd)
    # The refusal counts only if it came from the host of the job's schedd.
    if not (kind and user and asked and same_host(asked, host.name)):
        return
    evidence = [f"The schedd knows you as {user}.", *([f"It says: {said}"] if said else [])]
    if kind == RefusalKind.ROOT:
        fix = Fix("Submit the job, and run doctor, as an ordinary user.")
        yield error("the schedd takes no jobs from root", evidence, fix)
    elif kind == RefusalKind.DENIED:
        fix = Fix("Ask the administrator to admit you: the schedd's ALLOW_WRITE and DENY_WRITE decide.")
        yield error("the schedd does not let you submit", evidence, fix)
    elif kind == RefusalKind.DISABLED:
        enable = fixes.command(host, "condor_qusers", "-enable", user)
        fix = Fix("Ask the administrator. If they agree, this lets you submit any job again:", (enable,))
        yield error("the schedd has disabled your account", evidence, fix)
    else:
        advice = (
            "Ask the administrator to add you. On 23.9 that command adds nobody: there, they must turn "
            "ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY off, which admits anyone, until you have submitted once."
        )
        add = fixes.command(host, "condor_qusers", "-add", user)
        yield error("the schedd takes jobs only from users that it knows", evidence, Fix(advice, (add,)))


@rule("submit-warning", Stage.JOB_ADVICE)
def submit_warning(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    evidence = []
    for line in filter(None, (job.ad.string(submit_file.WARNINGS) or "").split("\n")):
        unused = submit_file.UNUSED_LINE.match(line)
        name = unused[1].lower() if unused else ""
        if name not in _EXPLAINED_ELSEWHERE:
            near = [it for it in get_close_matches(name, _COMMANDS.split(), 1, 0.8) if it != name]
            evidence.append(re.sub("Is it a typo[?]$", f"Did you mean {near[0]}?", line) if near else line)
    if len(evidence) > MOST_EVIDENCE:
        evidence[MOST_EVIDENCE:] = [
            f"... and {len(evidence) - MOST_EVIDENCE} more, which condor_submit prints"
        ]
    if evidence:
        fix = Fix("Correct these lines. One that was unused has no effect on the job.")
        yield warning("the submit file draws warnings from condor_submit", evidence, fix)


@rule("queue-makes-one-job", Stage.JOB_ADVICE)
def queue_makes_one_job(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    """In the queue, several procs of the user's own program may well be meant as one job."""
    launched = notes.is_launcher(job.ad.string("Cmd") or "")
    if _has_procs(job) and (launched or (job.cluster is None and not _differences(job))):
        procs = len(job.procs)
        yield warning(
            f"the submit file makes one job of {count(job.nodes, 'node')}, not {procs} jobs",
            [f"In the parallel universe, the {procs} procs that queue makes start and end together."],
            Fix(
                "For separate jobs, use sweep, as in condor-dedicated sweep --each seed=11,22 -N 2 -- "
                "./prog {seed}, or end the file with a plain queue and submit it once for each. "
                "For one job, put all its nodes in machine_count."
            ),
        )


@rule("nodes-misplaced", Stage.JOB_ADVICE)
def nodes_misplaced(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if _has_procs(job) and (differences := _differences(job)):
        yield warning(
            "the job's procs ask for different slots, and HTCondor may start each in another's",
            [f"Its {len(job.procs)} procs differ in {listing(differences)}."],
            Fix(
                "Use one plain queue, with requirements and requests that suit every node. "
                "Let each node choose its part by its host or by _CONDOR_PROCNO."
            ),
        )


def _has_procs(job: Job) -> bool:
    return len(job.procs) > 1 and job.ad.integer("JobUniverse") == PARALLEL_UNIVERSE


def _differences(job: Job) -> list[str]:
    names = {name for proc in job.procs for name in proc if name.startswith("request")} | {"requirements"}
    differing = (name for name in sorted(names) if len({proc.get(name) for proc in job.procs}) > 1)
    return [re.sub("^request", "request_", name) for name in differing]
