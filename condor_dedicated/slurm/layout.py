"""From sbatch's counts of nodes, tasks, cores, memory and GPUs to the slots that HTCondor is asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from condor_dedicated.classads.ad import quote
from condor_dedicated.jobs.model.spec import JobSpec, mebibytes
from condor_dedicated.launcher.shared.gpu_binding import read_binding
from condor_dedicated.launcher.shared.hostlist import expand_hosts
from condor_dedicated.launcher.shared.slurm_options import count, count_range, gpu_count
from condor_dedicated.slurm.options import is_host_in

_MOST_NODES = 99999
_VARIABLES = {
    "account": "SLURM_JOB_ACCOUNT",
    "cpus-per-gpu": "SLURM_CPUS_PER_GPU",
    "cpus-per-task": "SLURM_CPUS_PER_TASK",
    "dependency": "SLURM_JOB_DEPENDENCY",
    "export": "SLURM_EXPORT_ENV",
    "gpu-bind": "SLURM_GPU_BIND",
    "gpus": "SLURM_GPUS",
    "gpus-per-node": "SLURM_GPUS_PER_NODE",
    "gpus-per-task": "SLURM_GPUS_PER_TASK",
    "ntasks-per-gpu": "SLURM_NTASKS_PER_GPU",
    "ntasks-per-node": "SLURM_NTASKS_PER_NODE",
    "partition": "SLURM_JOB_PARTITION",
    "qos": "SLURM_JOB_QOS",
}
_SIZES = {"mem": "SLURM_MEM_PER_NODE", "mem-per-cpu": "SLURM_MEM_PER_CPU", "mem-per-gpu": "SLURM_MEM_PER_GPU"}


@dataclass(frozen=True)
class Layout:
    """One way to give the script what it asks for. `tasks` and `cores` are by node, or None for all."""

    spec: JobSpec
    tasks: list[int] | None
    cores: list[int] | None
    cpus_per_task: int
    variables: Mapping[str, object]
    warnings: tuple[str, ...] = ()  # for when it is taken in place of a better one that could never start


def layouts(options: Mapping[str, str], spec: JobSpec) -> list[Layout]:
    """`spec` with each number of nodes that would do, the fewest first. Raises ValueError."""
    request = _Request(options)
    return [request.on(nodes, spec) for nodes in request.node_counts()]


class _Request:
    """The counts that sbatch's options give, each 0 where it is not given."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._tasks, self._each = self._number("ntasks"), self._number("ntasks-per-node")
        self._cpus = self._number("cpus-per-task") or 1
        names = [name for name in ("gres", "gpus-per-node", "gpus", "gpus-per-task") if name in options]
        found = {name: gpu_count(f"--{name}", options[name]) for name in names}
        self._gpus = {name: number for name, (number, _) in found.items()}
        self._gpu_types = sorted({kind for _, kind in found.values() if kind})
        if not self._tasks and not self._each and self._gpus.get("gpus-per-task"):
            self._tasks = self._gpus.get("gpus", 0) // self._gpus["gpus-per-task"]
        if sharing := self._number("ntasks-per-gpu"):
            self._share_gpus(sharing)
        if "gpu-bind" in options:
            read_binding(options["gpu-bind"])
        self._sizes = {name: mebibytes(f"--{name}", options[name]) for name in _SIZES if name in options}
        if len(self._sizes) > 1:
            raise ValueError(f"--{' and --'.join(self._sizes)} exclude each other")

    def _number(self, name: str) -> int:
        return count(f"--{name}", self._options[name]) if name in self._options else 0

    def _share_gpus(self, tasks_per_gpu: int) -> None:
        """The GPUs give the number of tasks, or the tasks that of GPUs."""
        on_node = max(self._gpus.get("gres", 0), self._gpus.get("gpus-per-node", 0))
        if on_node:
            self._each = self._each or on_node * tasks_per_gpu
        elif "gpus" in self._gpus:
            self._tasks = self._tasks or self._gpus["gpus"] * tasks_per_gpu
        elif self._tasks:
            self._gpus["gpus"] = math.ceil(self._tasks / tasks_per_gpu)
        else:
            raise ValueError("--ntasks-per-gpu needs --ntasks, or a number of GPUs")

    def node_counts(self) -> list[int]:
        options, tasks, each = self._options, self._tasks, self._each
        named = len(set(expand_hosts(options.get("nodelist", ""))))
        least, most = (
            count_range("--nodes", options["nodes"]) if "nodes" in options else (named or 1, named or tasks)
        )
        if named and least > named:
            raise ValueError(f"--nodelist names {named} of {least} nodes; name them all, or none")
        if tasks and each:
            if tasks > each * most:
                raise ValueError(f"{tasks} tasks do not fit {most} nodes of --ntasks-per-node={each}")
            least = most = max(least, math.ceil(tasks / each))
        least = min(least, tasks or least)
        most = min(most, tasks, _MOST_NODES) if tasks else least
        if least > _MOST_NODES:
            raise ValueError(f"a job has at most {_MOST_NODES} nodes")
        return sorted({most, *(least << power for power in range(20) if least << power < most)})

    def on(self, nodes: int, spec: JobSpec) -> Layout:
        options, total = self._options, self._tasks or nodes * (self._each or 1)
        tasks = [total // nodes + (node < total % nodes) for node in range(nodes)]
        devices = max(
            self._gpus.get("gres", 0),
            self._gpus.get("gpus-per-node", 0),
            math.ceil(self._gpus.get("gpus", 0) / nodes),
            self._gpus.get("gpus-per-task", 0) * tasks[0],
        )
        least = max(self._number("mincpus"), self._number("cpus-per-gpu") * devices)
        cores, exclusive = [max(count * self._cpus, least) for count in tasks], "exclusive" in options
        variables: dict[str, object] = {
            _VARIABLES[name]: options[name] for name in _VARIABLES if name in options
        }
        variables |= {_SIZES[name]: size for name, size in self._sizes.items()}
        per_task = {"cpu": options.get("cpus-per-task"), "gres/gpu": self._gpus.get("gpus-per-task")}
        if tres := ",".join(f"{name}={number}" for name, number in per_task.items() if number):
            variables["SLURM_TRES_PER_TASK"] = tres
        if counted := bool(self._tasks or self._each):
            variables |= {"SLURM_NTASKS": total, "SLURM_NPROCS": total}
        spec = spec.updated(
            nodes=nodes,
            cpus=cores[0],
            gpus=devices,
            memory=self._sizes.get("mem") or self._sizes.get("mem-per-gpu", 0) * devices,
            memory_per_cpu=self._sizes.get("mem-per-cpu", 0),
            all_memory=0 in self._sizes.values(),
            exclusive=exclusive,
            requirements=(*spec.resources.requirements, *self._requirements()),
            submit_lines=(*self._submit_lines(), *spec.resources.submit_lines),
        )
        own_tasks = tasks if counted or not exclusive else None
        return Layout(spec, own_tasks, None if exclusive else cores, self._cpus, variables)

    def _requirements(self) -> list[str]:
        signs = {"nodelist": "", "exclude": "!"}
        return [
            sign + is_host_in(self._options[name]) for name, sign in signs.items() if self._options.get(name)
        ]

    def _submit_lines(self) -> list[str]:
        tests = [f'regexp({quote(kind.replace("_", ".?"))}, DeviceName, "i")' for kind in self._gpu_types]
        return [f"require_gpus = {' && '.join(tests)}"] if tests else []
