"""Reading a call of srun."""

import re
import shlex
from contextlib import suppress
from typing import Callable, Dict, List, Sequence, Tuple, TypeVar

from ..net.messages import ALL_GPUS, PlaceStep
from ..shared.gpu_binding import read_binding
from ..shared.hostlist import expand_hosts
from ..shared.interface import parse_signal, parse_size, parse_time
from ..shared.slurm_options import (
    MEMORY_OPTIONS,
    SRUN,
    SRUN_VARIABLES_OF_JOB,
    SRUN_VARIABLES_OF_USER,
    count,
    count_range,
    exported,
    gpu_count,
    read_options,
    read_variables,
    unhonoured,
    without_tres,
)
from .allocation import Allocation
from .srun_table import IGNORED, REFUSED
from .step_line import Program, StepLine, split_at_colons

_GPU_COUNTS = ("gres", "gpus-per-node", "gpus", "gpus-per-task")
_GPU_OPTIONS = (*_GPU_COUNTS, "ntasks-per-gpu")
_EXACT_OPTIONS = ("exact", "exclusive", "cpus-per-task", "cpus-per-gpu")
_BINDS_NOTHING = {"no", "none", "q", "quiet", "v", "verbose"}
_WINDOW = ("SLURM_PTY_WIN_ROW", "SLURM_PTY_WIN_COL")
_Read = TypeVar("_Read")


def read_srun(words: Sequence[str], environment: Dict[str, str], allocation: Allocation) -> StepLine:
    """Raises ValueError."""
    parts = [read_options(part, SRUN) for part in split_at_colons(words)]
    given = without_tres(dict(parts[0][0]))
    defaults = _defaults(environment, given)
    names = dict.fromkeys([*defaults, *(name for options, _ in parts for name, _ in options)])
    warnings = unhonoured(names, IGNORED, REFUSED)
    if not all(command for _, command in parts):
        raise ValueError("it is given no program")
    if given.get("jobid", environment.get("SLURM_JOB_ID")) != environment.get("SLURM_JOB_ID"):
        raise ValueError("--jobid cannot be honoured: a step runs in the job that calls it")
    if len(parts) > 1:
        programs = [Program(_ranks_of_part(dict(options)), command) for options, command in parts]
        warnings += _of_later_parts([dict(options) for options, _ in parts])
        given["ntasks"] = str(sum(program.ranks for program in programs))
        given = {name: value for name, value in given.items() if name not in ("nodes", "nodelist")}
    request = _Request(given, defaults, allocation)
    shape, options = request.shape(), request.options
    warnings += request.warnings
    if len(parts) == 1 and "multi-prog" in options:
        programs = _multi_prog(parts[0][1], shape.ranks)
    elif len(parts) == 1:
        programs = [Program(shape.ranks, parts[0][1])]
    if re.match("cyclic|plane|arbitrary", options.get("distribution", "")) and shape.ranks > shape.nodes > 1:
        warnings.append("each node gets tasks with consecutive numbers, whatever --distribution says")
    if "signal" in options and "time" not in options:
        warnings.append("--signal ignored: the step has no --time; batch takes one for the job's")
    terminal = _terminal(options, environment, warnings)
    is_exact = "whole" not in options and bool(options.keys() & {*_EXACT_OPTIONS})
    output, error, source = (options.get(name, "all") for name in ("output", "error", "input"))
    files = [{"all": "", "none": "/dev/null"}.get(name, name) for name in (output, error, source)]
    signal = options.get("signal", "").rpartition(":")[2]
    return StepLine(
        shape,
        programs,
        _variables(environment, options, shape),
        is_srun=True,
        chdir=options.get("chdir", "."),
        label="label" in options,
        output=files[0],
        error=files[1] if "error" in options else files[0],
        input="" if source.isdigit() else files[2],
        input_task=count("--input", source, 0) if source.isdigit() else None,
        append=options.get("open-mode") == "append",
        kill_on_bad_exit=options.get("kill-on-bad-exit", "0") != "0",
        checks_world=options.get("mpi") != "none",
        gpu_bind=request.gpu_bind(),
        pins=bool(set(options.get("cpu-bind", "no").split(",")) - _BINDS_NOTHING),
        is_exact=is_exact,
        fills="whole" in options or not (is_exact or "ntasks" in given),
        unbuffered="unbuffered" in options,
        keeps_counts="preserve-env" in options,
        propagate=options.get("propagate", ""),
        time=_read(parse_time, "--time", options.get("time", "0")),
        signal=_read(parse_signal, "--signal", signal) if "signal" in options else None,
        wait=count("--wait", options.get("wait", "0"), 0),
        terminal=terminal,
        warnings=[] if "quiet" in options else warnings,
    )


def _terminal(options: Dict[str, str], environment: Dict[str, str], warnings: List[str]) -> List[int]:
    """The rows and columns for --pty. The srun of `alloc` gives them, empty if it has no terminal."""
    size = [environment.get(name) for name in _WINDOW]
    if "pty" in options and (None in size or "SLURM_STEP_ID" in environment):
        raise ValueError("--pty cannot be honoured: only the shell of `alloc` has a terminal")
    if "pty" in options and all(size):
        if options.keys() & {"input", "output", "error", "label"}:
            raise ValueError("--pty excludes --input, --output, --error and --label")
        return [count("SLURM_PTY_WIN_ROW and SLURM_PTY_WIN_COL", number or "", 0) for number in size]
    if "pty" in options:
        warnings.append("--pty ignored: standard input is no terminal")
    return []


def _read(parse: Callable[[str], _Read], flag: str, value: str) -> _Read:
    try:
        return parse(value)
    except ValueError as wanted:
        raise ValueError(f"{flag} needs {wanted}") from None


def _defaults(environment: Dict[str, str], given: Dict[str, str]) -> Dict[str, str]:
    """The options that variables give. A step that counts GPUs itself inherits no count of them."""
    of_job = without_tres(read_variables(SRUN_VARIABLES_OF_JOB, SRUN, environment))
    of_user = without_tres(read_variables(SRUN_VARIABLES_OF_USER, SRUN, environment))
    if "export" in of_job:  # sbatch's. Its values are in the environment by now
        of_job["export"] = re.sub(r"""=(?:"[^"]*"|'[^']*'|[^,])*""", "", of_job["export"])
    if "SLURM_STEP_ID" in environment:  # it describes the step that calls this one
        of_user.pop("distribution", None)
    overruled = _GPU_OPTIONS if given.keys() & {*_GPU_OPTIONS} else ()
    return {name: value for name, value in {**of_job, **of_user}.items() if name not in overruled}


def _variables(environment: Dict[str, str], options: Dict[str, str], shape: PlaceStep) -> Dict[str, str]:
    kept = {name: value for name, value in environment.items() if name.startswith("SLURM_")}
    variables = {**kept, **exported(options.get("export", "ALL"), environment)}
    if "cpus-per-task" in options:
        variables["SLURM_CPUS_PER_TASK"] = str(shape.cpus)
    variables["SLURM_DISTRIBUTION"] = "block" if shape.ranks > shape.nodes else "cyclic"
    if "job-name" in options:
        variables["SLURM_JOB_NAME"] = options["job-name"]
    if "overcommit" in options:
        variables["SLURM_OVERCOMMIT"] = "1"
    return variables


def _of_later_parts(parts: Sequence[Dict[str, str]]) -> List[str]:
    counts = ("nodes", "ntasks", "ntasks-per-node")
    own = {name for part in parts for name in part if name not in counts and part[name] != parts[0].get(name)}
    return [f"--{name} ignored after `:`, where only numbers of tasks count" for name in sorted(own)]


def _ranks_of_part(given: Dict[str, str]) -> int:
    nodes = count_range("--nodes", given.get("nodes", "1"))[0]
    each = count("--ntasks-per-node", given.get("ntasks-per-node", "1"))
    return count("--ntasks", given.get("ntasks", str(nodes * each)))


class _Request:
    """The options that say how large a step is. Those `given` are on its line."""

    def __init__(self, given: Dict[str, str], defaults: Dict[str, str], allocation: Allocation) -> None:
        self._given, self.options, self._allocation = given, {**defaults, **given}, allocation
        names = [name for name in _GPU_COUNTS if name in self.options]
        self._gpus = {name: gpu_count(f"--{name}", self.options[name])[0] for name in names}
        self.warnings: List[str] = []

    def _number(self, name: str) -> int:
        return count(f"--{name}", self.options[name]) if name in self.options else 0

    def gpu_bind(self) -> str:
        each, sharing = self._gpus.get("gpus-per-task"), self._number("ntasks-per-gpu")
        implied = f"per_task:{each}" if each else f"single:{sharing}" if sharing else ""
        read_binding(self.options.get("gpu-bind", implied))
        return self.options.get("gpu-bind", implied)

    def shape(self) -> PlaceStep:
        options = self.options
        shape = self._with_gpus(self._tasks())
        gpus = max(shape.gpus_per_node, 0) or (self._allocation.gpus if shape.gpus_per_node else 0)
        on_node = -(-shape.ranks // shape.nodes)
        cores_of_gpus = self._number("cpus-per-gpu") * max(gpus, shape.gpus_per_task * on_node)
        cpus = self._number("cpus-per-task") or cores_of_gpus // on_node or 1
        sizes = {name: parse_size(self._given.get(name, "0")) for name in MEMORY_OPTIONS}
        waits = not options.keys() & {"overlap", "external-launcher"}
        return shape._replace(
            cpus=cpus,
            waits=waits,
            holds_cores=waits,
            holds_gpus=waits and shape.holds_gpus,
            whole="whole" in options,
            memory=sizes["mem"] + sizes["mem-per-gpu"] * gpus,
            memory_per_task=sizes["mem-per-cpu"] * cpus + sizes["mem-per-gpu"] * shape.gpus_per_task,
            patience=count("--immediate", options["immediate"] or "1", 0) if "immediate" in options else None,
        )

    def _tasks(self) -> PlaceStep:
        given, allocation = self._given, self._allocation
        allowed, needs, hosts = self._nodes()
        ranks, each = self._number("ntasks"), self._number("ntasks-per-node")
        least, nodes = count_range("--nodes", self.options.get("nodes", str(len(allowed))))
        nodes = min(nodes, len(allowed))
        if "nodes" in given and least > len(allowed):
            raise ValueError(f"it asks for {least} nodes, and only {len(allowed)} can be had")
        if "nodes" not in given and "gpus" in given:
            nodes = min(nodes, self._gpus["gpus"] or nodes)
        counts_by_gpus = "ntasks" not in given and "gpus" in given
        if counts_by_gpus and "gpus-per-task" in given and self._gpus["gpus-per-task"]:
            ranks = self._gpus["gpus"] // self._gpus["gpus-per-task"]
        elif counts_by_gpus and "ntasks-per-gpu" in given:
            ranks = self._gpus["gpus"] * self._number("ntasks-per-gpu")
        elif not ranks or ("nodes" in given and each and "ntasks" not in given):
            ranks = (hosts or nodes) * (each or 1)
        if not ranks:
            raise ValueError(f"--gpus={self._gpus['gpus']} is too few for one task")
        if each and ranks > nodes * each:
            if "ntasks-per-node" in given:
                self.warnings.append(
                    f"{ranks} tasks need more than --ntasks-per-node={each}; give -n for fewer"
                )
            each = 0
        nodes = min(nodes, -(-ranks // each) if each and "ntasks-per-node" in given else ranks)
        if len(needs) > nodes:
            allowed, needs = needs, []
        most = [(each or ranks) if node in allowed else 0 for node in range(len(allocation.hosts))]
        return PlaceStep(ranks, nodes, 1, most, needs, True, True, "overcommit" in self.options)

    def _with_gpus(self, shape: PlaceStep) -> PlaceStep:
        """As in Slurm, a step that names no GPUs holds all on its nodes, if the job has asked for any."""
        gpus, in_slot, sharing = self._gpus, self._allocation.gpus, self._number("ntasks-per-gpu")
        if not gpus and not sharing:
            return shape._replace(holds_gpus=bool(in_slot))
        per_node, total = max(gpus.get("gres", 0), gpus.get("gpus-per-node", 0)), gpus.get("gpus", 0)
        if sharing and not gpus:
            total = -(-shape.ranks // sharing)
        if gpus.get("gpus-per-task") and not per_node:
            return shape._replace(holds_gpus=True, gpus_per_node=0, gpus_per_task=gpus["gpus-per-task"])
        per_node = max(per_node, -(-total // shape.nodes))
        if per_node > in_slot and not self._given.keys() & {*_GPU_OPTIONS}:  # the job's count, on fewer nodes
            per_node, total = ALL_GPUS, 0
        return shape._replace(
            holds_gpus=True, gpus_per_node=per_node, gpus_per_task=gpus.get("gpus-per-task", 0), gpus=total
        )

    def _nodes(self) -> Tuple[List[int], List[int], int]:
        """The nodes that the step may use, those that it must, and how many hosts it is confined to."""
        given, allocation = self._given, self._allocation
        allowed = list(range(count("--relative", given.get("relative", "0"), 0), len(allocation.hosts)))
        for host in _hosts(given.get("exclude", "")):
            with suppress(ValueError):  # it need not be the job's
                allowed = [node for node in allowed if node not in allocation.nodes_on(host)]
        if not allowed:
            raise ValueError("it leaves out every node of the job")
        if "relative" in given:
            return allowed, allowed[:1], 0
        hosts = _hosts(f"./{given['nodefile']}" if "nodefile" in given else given.get("nodelist", ""))
        named = list(dict.fromkeys(tuple(allocation.nodes_on(host)) for host in hosts))
        if len(named) == 1 and len(named[0]) > 1:  # any of that host's nodes will do
            return list(named[0]), [], 0 if "nodes" in given else 1
        needs = [nodes[0] for nodes in named]
        if needs and "nodes" not in given:
            return [node for nodes in named for node in nodes], needs, len(needs)
        return allowed, needs, 0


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
