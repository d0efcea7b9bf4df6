"""The options of sbatch: which of them can be honoured, and the values of those that are no plain number."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.jobs.model.spec import After, Tasks
from condor_dedicated.launcher.shared.hostlist import expand_hosts
from condor_dedicated.launcher.shared.slurm_options import (
    MEMORY_OPTIONS,
    SBATCH,
    SBATCH_VARIABLES,
    Given,
    count,
    read_variables,
    without_tres,
)

MOST_TASKS = 10_000  # in an array

HONOURED = (
    "account array chdir cpus-per-gpu cpus-per-task dependency error exclude exclusive export gpu-bind gpus "
    "gpus-per-node gpus-per-task gres help input job-name mem mem-per-cpu mem-per-gpu mincpus no-requeue "
    "nodelist nodes ntasks ntasks-per-gpu ntasks-per-node open-mode output parsable propagate quiet requeue "
    "signal time tmp tres-bind tres-per-task wait wrap"
)
# The result is the same without these.
IGNORED = {
    "mail-type mail-user": "no mail is sent",
    "partition qos reservation clusters cluster-constraint prefer wckey": (
        "HTCondor has one queue; --requirements chooses slots"
    ),
    "nice priority deadline time-min use-min-nodes contiguous spread-job switches segment spread-segments "
    "consolidate-segments": "HTCondor decides when and where the job runs",
    "hint distribution mem-bind gres-flags ntasks-per-core ntasks-per-socket threads-per-core "
    "cores-per-socket sockets-per-node extra-node-info core-spec thread-spec": (
        "HTCondor does not choose a job's cores and devices by where they lie"
    ),
    "acctg-freq comment context cpu-freq delay-boot extra get-user-env gpu-freq ignore-pbs "
    "kill-on-invalid-dep mcs-label mem-update network no-kill oom-kill-step oversubscribe power profile "
    "resv-ports stepmgr verbose wait-all-nodes": "HTCondor has nothing of the kind",
}
REFUSED = {
    "constraint batch resources": "choose the slots with --requirements EXPR",
    "licenses": "use --submit-line 'concurrency_limits = NAME'",
    "container container-id runtime": "give batch itself --container, with an Apptainer image",
    "begin": "submit it at that time, as with `at`",
    "hold": "use --write FILE, and condor_submit FILE hold=true",
    "test-only": "use --write FILE, and `condor-dedicated doctor --submit-file FILE`",
    "nodefile": "use --nodelist",
    "gpus-per-socket": "use --gpus-per-node",
    "overcommit": "ask for fewer tasks, and give srun --overcommit",
    "bb bbf": "use --tmp SIZE and $TMPDIR, and --send for the files",
    "export-file": "use --export or --env",
    "uid gid": "submit it as that user",
    "reboot external": "leave it out",
    "usage version": "use `condor-dedicated batch --help` or `condor-dedicated --version`",
}
_CONDITION = re.compile(r"(?:(after|afterany|afterok|afternotok):)?([0-9]{1,9}(?::[0-9]{1,9})*)")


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
        if not (found := _CONDITION.fullmatch(part)):
            kinds = "after, afterany, afterok or afternotok with whole jobs' numbers, or singleton"
            raise ValueError(f"--dependency={part[:80]} cannot be honoured: give {kinds}")
        conditions += [(found[1] or "afterany", int(job)) for job in found[2].split(":")]
    if "singleton" in parts and "?" in text:
        raise ValueError("--dependency cannot have singleton as one choice of several")
    return After(tuple(conditions), "?" in text), "singleton" in parts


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
