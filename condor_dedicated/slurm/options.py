"""The options of sbatch: which of them can be honoured, and the values of those that are no plain number."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.jobs.model.spec import After, Tasks
from condor_dedicated.launcher.shared.hostlist import expand_hosts
from condor_dedicated.launcher.shared.slurm_options import count

MOST_TASKS = 10_000  # in an array

_HONOURED = (
    "account array chdir cpus-per-gpu cpus-per-task dependency error exclude exclusive export gpus "
    "gpus-per-node gpus-per-task gres input job-name mem mem-per-cpu mem-per-gpu mincpus no-requeue nodelist "
    "nodes ntasks ntasks-per-node open-mode output parsable quiet requeue signal time tmp wait wrap"
)
# The result is the same without these.
_IGNORED = {
    "mail-type mail-user": "no mail is sent",
    "partition qos reservation clusters prefer wckey": "HTCondor has one queue; --requirements chooses slots",
    "nice priority deadline time-min use-min-nodes contiguous spread-job switches segment": (
        "HTCondor decides when and where the job runs"
    ),
    "hint distribution mem-bind gpu-bind tres-bind gres-flags ntasks-per-core ntasks-per-socket "
    "threads-per-core cores-per-socket sockets-per-node extra-node-info core-spec thread-spec": (
        "no task is bound to its cores"
    ),
    "acctg-freq comment cpu-freq delay-boot extra get-user-env gpu-freq ignore-pbs kill-on-invalid-dep "
    "mcs-label network no-kill oom-kill-step oversubscribe profile propagate resv-ports stepmgr verbose "
    "wait-all-nodes": "HTCondor has nothing of the kind",
}
_INSTEAD = {
    "constraint batch": "choose the slots with --requirements EXPR",
    "licenses": "use --submit-line 'concurrency_limits = NAME'",
    "container container-id": "give batch itself --container, with an Apptainer image",
    "begin": "submit it at that time, as with `at`",
    "hold": "use --write FILE, and condor_submit FILE hold=true",
    "test-only": "use --write FILE, and `condor-dedicated doctor --submit-file FILE`",
    "nodefile": "use --nodelist",
    "ntasks-per-gpu gpus-per-socket tres-per-task": "use --ntasks-per-node and --gpus-per-node",
    "overcommit": "ask for fewer tasks, and give srun --overcommit",
}
_CONDITION = re.compile(r"(?:(after|afterany|afterok|afternotok):)?([0-9]{1,9}(?::[0-9]{1,9})*)")


def _advice(table: Mapping[str, str], name: str) -> str | None:
    return next((advice for names, advice in table.items() if name in names.split()), None)


def unhonoured(options: Mapping[str, str]) -> Iterator[str]:
    """A warning for those that the result does not depend on. Any other raises ValueError."""
    ignored: dict[str, list[str]] = {}
    for name in (name for name in options if name not in _HONOURED.split()):
        if why := _advice(_IGNORED, name):
            ignored.setdefault(why, []).append(f"--{name}")
        else:
            raise ValueError(f"--{name} cannot be honoured: {_advice(_INSTEAD, name) or 'leave it out'}")
    return (f"{' and '.join(flags)} ignored: {why}" for why, flags in ignored.items())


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


def gpus(flag: str, value: str) -> tuple[int, str]:
    """The number, and the type if one is named: `2`, `a100:2`, or for --gres `gpu:a100:2`."""
    parts = value.removeprefix("gres/").removeprefix("gres:").split(":")
    if flag == "--gres":
        if value.lower() == "none":
            return 0, ""
        if parts.pop(0) != "gpu" or "," in value:
            raise ValueError(f"--gres={value[:80]} cannot be honoured: only gpu is known; see --submit-line")
        parts += [] if parts and parts[-1].isdigit() else ["1"]
    if len(parts) > 2 or not re.fullmatch(r"[\w.-]*", parts[0]):
        raise ValueError(f"{flag} needs NUMBER or TYPE:NUMBER, not {value[:80]!r}")
    return count(flag, parts[-1], 0), "".join(parts[:-1])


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
