"""The options of sbatch: which of them can be honoured, and the values of those that are no plain number."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.jobs.model.spec import After, Condition, Tasks
from condor_dedicated.launcher.shared.hostlist import expand_hosts
from condor_dedicated.launcher.shared.slurm_options import (
    MEMORY_OPTIONS,
    SBATCH,
    SBATCH_VARIABLES,
    Given,
    advice,
    count,
    read_variables,
    without_tres,
)
from condor_dedicated.util.dates import parse_date

MOST_TASKS = 10_000  # in an array
PARTITION = "htcondor"  # the name of the one queue

HONOURED = """
    account array begin chdir comment constraint cpus-per-gpu cpus-per-task dependency error exclude exclusive
    export gpu-bind gpus gpus-per-node gpus-per-task gres help hold input job-name kill-on-invalid-dep mem
    mem-per-cpu mem-per-gpu mincpus no-requeue nodelist nodes ntasks ntasks-per-gpu ntasks-per-node open-mode
    output parsable propagate quiet requeue signal time tmp tres-bind tres-per-task wait wckey wrap
"""
# The result is the same without these.
IGNORED = {
    "mail-type mail-user": "no mail is sent",
    "partition qos reservation clusters cluster-constraint prefer": (
        "HTCondor has one queue; --requirements chooses slots"
    ),
    "nice priority deadline time-min use-min-nodes contiguous spread-job switches segment spread-segments "
    "consolidate-segments": "HTCondor decides when and where the job runs",
    "hint distribution mem-bind gres-flags ntasks-per-core ntasks-per-socket threads-per-core "
    "cores-per-socket sockets-per-node extra-node-info core-spec thread-spec": (
        "HTCondor does not choose a job's cores and devices by where they lie"
    ),
    "acctg-freq context cpu-freq delay-boot extra get-user-env gpu-freq ignore-pbs "
    "mcs-label mem-update network no-kill oom-kill-step oversubscribe power profile "
    "resv-ports stepmgr verbose wait-all-nodes": "HTCondor has nothing of the kind",
}
REFUSED = {
    "batch resources": "choose the slots with --requirements EXPR",
    "licenses": "use --submit-line 'concurrency_limits = NAME'",
    "container container-id runtime": "give batch itself --container, with an Apptainer image",
    "test-only": "leave it out, and use --write FILE and `condor-dedicated doctor --submit-file FILE`",
    "nodefile": "use --nodelist",
    "gpus-per-socket": "use --gpus-per-node",
    "overcommit": "leave it out, ask for fewer tasks, and give srun --overcommit",
    "bb bbf": "use --tmp SIZE and $TMPDIR, and --send for the files",
    "export-file": "use --export or --env",
    "uid gid": "leave it out, and submit it as that user",
    "reboot external": "leave it out",
    "usage version": "use `condor-dedicated batch --help` or `condor-dedicated --version`",
}
# Where the advice has been followed, the refused option may stay in the script.
_STAND_INS = {
    "batch resources": "requirements",
    "licenses": "submit-line",
    "container container-id runtime": "container",
    "nodefile": "nodelist",
    "gpus-per-socket": "gpus-per-node",
    "bb bbf": "tmp send",
    "export-file": "export env",
}
_KINDS = "after|afterany|afterok|afternotok|aftercorr"
_JOB = r"([0-9]{1,9})(?:_([0-9]{1,9}))?(?:\+([0-9]{1,7}))?"
_HOURS = {"midnight": "0:00", "elevenses": "11:00", "noon": "12:00", "fika": "15:00", "teatime": "16:00"}


def stood_in_for(options: Collection[str], own: Collection[str]) -> dict[str, str]:
    """The refused options for which another is given, each with that. `own` are batch's options."""
    given = {*own, *(name for name in options if not advice(REFUSED, name))}
    return {
        name: other
        for name in options
        for other in (advice(_STAND_INS, name) or "").split()
        if other in given
    }


def merged(directives: Given, environment: Mapping[str, str], flags: Given) -> dict[str, str]:
    """As in Slurm, the command line wins over SBATCH_ variables, and those over the script's lines."""
    options: dict[str, str] = {}
    for given in (dict(directives), read_variables(SBATCH_VARIABLES, SBATCH, environment), dict(flags)):
        for rivals in (MEMORY_OPTIONS, ("requeue", "no-requeue")):
            if given.keys() & rivals:
                options = {name: value for name, value in options.items() if name not in rivals}
        options |= without_tres(given)
    return options


def read_dependency(text: str) -> tuple[After, bool]:
    """Also whether it has `singleton`."""
    if "," in text and "?" in text:
        raise ValueError("--dependency takes `,` or `?` between its parts, and not both")
    parts, conditions = re.split("[,?]", text.replace("_*", "").lower()), []
    for part in (part for part in parts if part != "singleton"):
        kind = re.match(f"({_KINDS}):", part)
        for job in part[kind.end() if kind else 0 :].split(":"):
            found = re.fullmatch(_JOB, job)
            name = kind[1] if kind else "afterany"
            if not found or (found[3] and name != "after") or (found[2] and name == "aftercorr"):
                kinds = f"{_KINDS.replace('|', ', ')} with jobs such as 12 or 12_3, or singleton"
                raise ValueError(f"--dependency={part[:80]} cannot be honoured: give {kinds}")
            task = int(found[2]) if found[2] else None
            conditions.append(Condition(name, int(found[1]), task, int(found[3] or 0)))
    after = After(tuple(conditions), "?" in text)
    if after.either and ("singleton" in parts or after.is_by_task):
        raise ValueError("--dependency cannot have singleton or aftercorr as one choice of several")
    return after, "singleton" in parts


def read_after(options: Mapping[str, str], now: float) -> tuple[After, bool]:
    """From --dependency, --begin and --kill-on-invalid-dep. Also whether it has `singleton`."""
    after, singleton = (
        read_dependency(options["dependency"]) if options.get("dependency") else (After(), False)
    )
    kills = options.get("kill-on-invalid-dep", "yes").lower()
    if kills not in ("yes", "no"):
        raise ValueError("--kill-on-invalid-dep is yes or no")
    conditions = [
        one._replace(kind="afterok") if one.kind == "aftercorr" and "array" not in options else one
        for one in after.conditions
    ]
    begin = _begin(options["begin"], now) if "begin" in options else 0
    return After(conditions, after.either, begin=begin if begin > now else 0, stays=kills == "no"), singleton


def _begin(text: str, now: float) -> int:
    """A time of day that has passed is tomorrow's."""
    clock = _HOURS.get(text.strip().lower(), text.strip())
    if found := re.fullmatch(r"(?i)([0-9]{1,2})((?::[0-9]{2}){0,2}) ?([ap])m", clock):
        clock = f"{int(found[1]) % 12 + (12 if found[3] in 'pP' else 0)}{found[2] or ':00'}"
    try:
        begin = parse_date(clock, now)
    except ValueError as error:
        raise ValueError(f"--begin: {error}") from None
    return parse_date(clock, now + 86400) if begin < now and re.fullmatch("[0-9:]+", clock) else begin


def is_host_in(hosts: str) -> str:
    """A ClassAd test. Slurm's names are short ones, and HTCondor's are whole."""
    names = ", ".join(map(quote, expand_hosts(hosts)))
    return f'(member(TARGET.Machine, {{{names}}}) || member(split(TARGET.Machine, ".")[0], {{{names}}}))'


def read_array(text: str) -> Tasks:
    indexes, _, most = text.partition("%")
    tasks: set[int] = set()
    for part in indexes.strip("[]").split(","):
        found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", part.strip())
        span = found and range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))
        if not span:
            raise ValueError(f"--array needs indexes such as 0-15, 1,3,8-20:4 or 1-100%5, not {text[:80]!r}")
        tasks.update(span[: MOST_TASKS + 1])
        if len(tasks) > MOST_TASKS:
            raise ValueError(f"an array has at most {MOST_TASKS} tasks; for more, use `sweep`")
    return Tasks(tuple(sorted(tasks)), count("--array's %", most, 0) if most else 0)


def array_variables(tasks: Sequence[int]) -> dict[str, object]:
    steps = {after - before for before, after in zip(tasks, tasks[1:])}
    return {
        "SLURM_ARRAY_TASK_COUNT": len(tasks),
        "SLURM_ARRAY_TASK_MIN": tasks[0],
        "SLURM_ARRAY_TASK_MAX": tasks[-1],
        "SLURM_ARRAY_TASK_STEP": steps.pop() if len(steps) == 1 else 1,
    }
