"""Reading a call of srun."""

import re
import shlex
from typing import Dict, List, Optional, Sequence, Tuple

from ..net.messages import PlaceStep
from ..shared.hostlist import expand_hosts
from ..shared.interface import parse_time
from ..shared.slurm_options import SRUN, count, count_range, exported, read_options
from .step_line import Allocation, Program, StepLine, split_at_colons

# The others change nothing within an allocation, or only where a task's threads and memory lie.
_REFUSED = (
    "bcast container container-id epilog het-group no-allocate ntasks-per-gpu prolog pty task-epilog "
    "task-prolog test-only x11"
)
# Variables that stand in for options. batch sets them, and a script may change them.
_DEFAULTS = (
    ("nodes", "SLURM_JOB_NUM_NODES"),
    ("ntasks", "SLURM_NTASKS"),
    ("ntasks-per-node", "SLURM_NTASKS_PER_NODE"),
    ("cpus-per-task", "SLURM_CPUS_PER_TASK"),
    ("cpus-per-task", "SRUN_CPUS_PER_TASK"),
    ("gpus-per-task", "SLURM_GPUS_PER_TASK"),
    ("label", "SLURM_LABELIO"),
    ("kill-on-bad-exit", "SLURM_KILL_BAD_EXIT"),
    ("overlap", "SLURM_OVERLAP"),
    ("overcommit", "SLURM_OVERCOMMIT"),
)


def read_srun(words: Sequence[str], environment: Dict[str, str], allocation: Allocation) -> StepLine:
    """Raises ValueError."""
    parts = [read_options(part, SRUN) for part in split_at_colons(words)]
    given, defaults = dict(parts[0][0]), {n: environment[v] for n, v in _DEFAULTS if environment.get(v)}
    refused = [name for options, _ in parts for name, _ in options if name in _REFUSED.split()]
    if refused:
        raise ValueError(f"--{refused[0]} does not work under HTCondor")
    if not all(command for _, command in parts):
        raise ValueError("it is given no program")
    if len(parts) > 1:
        programs = [Program(_ranks_of_part(dict(options)), command) for options, command in parts]
        given["ntasks"] = str(sum(program.ranks for program in programs))
        given = {name: value for name, value in given.items() if name not in ("nodes", "nodelist")}
    shape, warnings = _shape(given, defaults, allocation)
    options = {**defaults, **given}
    if len(parts) == 1:
        command = parts[0][1]
        programs = (
            _multi_prog(command, shape.ranks) if "multi-prog" in given else [Program(shape.ranks, command)]
        )
    if re.match("cyclic|plane|arbitrary", given.get("distribution", "")) and shape.ranks > shape.nodes > 1:
        warnings.append("each node gets tasks with consecutive numbers, whatever --distribution says")
    if given.get("input", "").isdigit() or "%" in given.get("input", ""):
        raise ValueError("--input takes a file, all or none")
    kept = {name: value for name, value in environment.items() if name.startswith("SLURM_")}
    variables = {**kept, **exported(given.get("export", "ALL"), environment)}
    if "cpus-per-task" in options:
        variables["SLURM_CPUS_PER_TASK"] = str(shape.cpus)
    output, error, source = (given.get(name, "all") for name in ("output", "error", "input"))
    files = [{"all": "", "none": "/dev/null"}.get(name, name) for name in (output, error, source)]
    return StepLine(
        shape,
        programs,
        variables,
        is_srun=True,
        chdir=given.get("chdir", "."),
        label="label" in options,
        output=files[0],
        error=files[1] if "error" in given else files[0],
        input=files[2],
        append=given.get("open-mode") == "append",
        kill_on_bad_exit=options.get("kill-on-bad-exit", "0") != "0",
        checks_world=given.get("mpi") != "none",
        gpus_per_task=count("--gpus-per-task", options.get("gpus-per-task", "0").rpartition(":")[2], 0),
        time=parse_time(given.get("time", "0")),
        warnings=warnings,
    )


def _ranks_of_part(given: Dict[str, str]) -> int:
    nodes = count_range("--nodes", given.get("nodes", "1"))[0]
    each = count("--ntasks-per-node", given.get("ntasks-per-node", "1"))
    return count("--ntasks", given.get("ntasks", str(nodes * each)))


def _shape(
    given: Dict[str, str], defaults: Dict[str, str], allocation: Allocation
) -> Tuple[PlaceStep, List[str]]:
    options, warnings = {**defaults, **given}, []

    def number(name: str) -> Optional[int]:
        return count(f"--{name}", options[name]) if name in options else None

    allowed, needs = _nodes(given, allocation)
    ranks, each = number("ntasks"), number("ntasks-per-node")
    least, nodes = count_range("--nodes", options.get("nodes", str(len(allowed))))
    nodes = min(nodes, len(allowed))
    if "nodes" in given and least > len(allowed):
        raise ValueError(f"it asks for {least} nodes, and only {len(allowed)} can be had")
    if ranks is None or ("nodes" in given and each and "ntasks" not in given):
        ranks = nodes * (each or 1)
    if each and ranks > nodes * each:
        if "ntasks-per-node" in given:
            warnings.append(f"{ranks} tasks need more than --ntasks-per-node={each}; give -n for fewer")
        each = None
    nodes = min(nodes, -(-ranks // each) if each and "ntasks-per-node" in given else ranks)
    if len(needs) > nodes:
        allowed, needs = needs, []
    most = [(each or ranks) if node in allowed else 0 for node in range(len(allocation.hosts))]
    waits, cpus = "overlap" not in options, number("cpus-per-task") or 1
    return PlaceStep(ranks, nodes, cpus, most, needs, True, waits, "overcommit" in options), warnings


def _nodes(given: Dict[str, str], allocation: Allocation) -> Tuple[List[int], List[int]]:
    """The nodes that the step may use, and those that it must."""
    allowed = list(range(count("--relative", given.get("relative", "0"), 0), len(allocation.hosts)))
    excluded = {host.partition(".")[0] for host in _hosts(given.get("exclude", ""))}
    allowed = [node for node in allowed if allocation.hosts[node] not in excluded]
    needs: List[int] = []
    for host in _hosts(f"./{given['nodefile']}" if "nodefile" in given else given.get("nodelist", "")):
        needs += [node for node in allocation.nodes_on(host) if node not in needs][:1]
    if "relative" in given:
        needs = allowed[:1]
    elif needs and "nodes" not in given:
        allowed = needs
    if not allowed:
        raise ValueError("it leaves out every node of the job")
    return allowed, needs


def _hosts(value: str) -> List[str]:
    return expand_hosts(read_text(value) if "/" in value else value)


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.read(2**24)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def _multi_prog(command: Sequence[str], ranks: int) -> List[Program]:
    """A line has task numbers and their command, in which %t is the number and %o its place in the line."""
    commands: Dict[int, List[str]] = {}
    for line in read_text(command[0]).replace("\\\n", "").splitlines():
        numbers, *words = shlex.split(line, comments=True) or [""]
        if numbers and not (words and re.fullmatch(r"\*|[0-9]{1,6}([-,][0-9]{1,6})*", numbers)):
            raise ValueError(f"{command[0]} has a line with no task numbers, or no program: {line[:80]}")
        bounds = [part.split("-") for part in numbers.replace("*", f"0-{ranks - 1}").split(",") if part]
        named = [rank for part in bounds for rank in range(int(part[0]), min(int(part[-1]) + 1, ranks))]
        for offset, rank in enumerate(rank for rank in named if rank not in commands):
            filled = [word.replace("%t", str(rank)).replace("%o", str(offset)) for word in words]
            commands[rank] = [*filled, *command[1:]]
    programs: List[Program] = []
    for rank in range(ranks):
        if rank not in commands:
            raise ValueError(f"{command[0]} has no program for task {rank}")
        same = programs.pop().ranks if programs and programs[-1].words == commands[rank] else 0
        programs.append(Program(same + 1, commands[rank]))
    return programs
