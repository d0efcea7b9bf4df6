"""Turns the options of Slurm's srun into fields of a JobSpec, or says what takes their place."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from condor_dedicated.jobs.model.spec import PART_WITH, InvalidOption, mebibytes
from condor_dedicated.launcher.shared.mpiexec_line import read_mpiexec_line
from condor_dedicated.launcher.shared.slurm_options import advice, gpu_count

_NEEDLESS = "leave it out"
_INSTEAD = {
    "-o --output": "redirect the output with `> FILE`, or use `batch -o FILE`",
    "--error": "redirect the errors with `2> FILE`, or use `batch -e FILE`",
    "-p --partition -q --qos --reservation -M --clusters": (
        "HTCondor has one queue; leave it out, or choose the slots with --requirements EXPR"
    ),
    "-C --constraint": "choose the slots with --requirements EXPR",
    "-w --nodelist -F --nodefile": """use --requirements 'member(Machine, {"HOST", ...})'""",
    "-x --exclude": """use --requirements '!member(Machine, {"HOST", ...})'""",
    "--exclusive": "give -c all the cores of a host, or use --one-per-host",
    "-A --account": "use --submit-line 'accounting_group = NAME'",
    "-G": "use --gpus N, which counts for each node and not for the job",
    "--mem-per-gpu": "use --mem SIZE, for each node",
    "--cpus-per-gpu --mincpus": "use -c N, for each node",
    "--nice --priority": "use --submit-line 'priority = N'",
    "--mail-user --mail-type": "use --submit-line 'notification = complete', and notify_user likewise",
    "-D --chdir": "change to that folder first, and add --shared-fs to run in it",
    "--export": "use --env NAME[=VALUE], or --shared-fs for all variables",
    "-a --array": "use `sweep`, or `batch --array`",
    "-d --dependency --wrap --multi-prog": "use `batch`",
    "-I --immediate": "use --max-wait SECONDS",
    "--requeue": "use --retries N",
    "--pty --x11": "a parallel job has no terminal; condor_ssh_to_job JOB opens one beside it",
    "-l --label": "use --mpiexec-option=-l for MPICH, or --mpiexec-option=--tag-output for Open MPI",
    "--cpu-bind --cpu_bind --mem-bind --hint -m --distribution": "give mpiexec's own with --mpiexec-option",
    "-O --overcommit -s --oversubscribe": "use --ranks-per-node N, which may be more than -c",
    "-u --unbuffered -K --kill-on-bad-exit --no-requeue --overlap --exact": _NEEDLESS,
    "--ntasks-per-core --ntasks-per-socket --threads-per-core": "use --ntasks-per-node N",
}


def instead_of(flag: str) -> str | None:
    """What to do for an option of Slurm's that run does not have."""
    return advice(_INSTEAD, flag)


def job_fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """From all of run's options, each of which is None unless it was given."""
    if re.fullmatch(r"pmi2?|pmix(_v\d)?|cray_shasta", (options["mpi"] or "").lower()):
        raise InvalidOption("it names an MPI here, which is found from the program; leave it out", "--mpi")
    fields = {name: value for name, value in options.items() if name in PART_WITH} | _layout(options)
    if not fields["nodes"]:
        raise InvalidOption("give the number of nodes with -N (--nodes), or that of ranks with -n")
    cpus = fields["cpus"] or 1
    tasks = fields["ranks_per_node"] or max(1, cpus // (fields["threads_per_rank"] or 1))
    fields["memory"] = _one_of(
        {
            "--memory": options["memory"],
            "--mem": _size(options["mem"], "--mem"),
            "--mem-per-cpu": _size(options["mem_per_cpu"], "--mem-per-cpu", cpus),
        }
    )
    fields["disk"] = _one_of({"--disk": options["disk"], "--tmp": _size(options["tmp"], "--tmp")})
    fields["gpus"] = _one_of(
        {
            "--gpus": options["gpus"],
            "--gres": _gpus(options["gres"]),
            "--gpus-per-node": options["gpus_per_node"],
            "--gpus-per-task": options["gpus_per_task"] and options["gpus_per_task"] * tasks,
        }
    )
    return fields


def _layout(options: Mapping[str, Any]) -> dict[str, Any]:
    """As in Slurm, a node has one task unless these say otherwise, and a task one core."""
    ntasks, per_node, per_task = options["ntasks"], options["ntasks_per_node"], options["cpus_per_task"]
    counts = {"-n": ntasks, "--ntasks-per-node": per_node, "--cpus-per-task": per_task}
    flag = next((flag for flag, number in counts.items() if number), None)
    if flag is None:
        return {}
    if options["cpus"]:
        raise InvalidOption(
            f"-c counts the cores of a node here, not of a task; with {flag}, use --cpus-per-task alone"
        )
    most = _one_of({"--ranks-per-node": options["ranks_per_node"], "--ntasks-per-node": per_node})
    threads = _one_of({"--threads-per-rank": options["threads_per_rank"], "--cpus-per-task": per_task})
    nodes = options["nodes"] or (math.ceil(ntasks / (most or 1)) if ntasks else 1)
    tasks = ntasks or nodes * (most or 1)
    each = math.ceil(tasks / nodes)
    if tasks < nodes or each > (most or each):
        raise InvalidOption(f"{tasks} tasks do not fit {nodes} nodes{f' of {most}' if most else ''}", "-n")
    return {
        "nodes": nodes,
        "cpus": each * (threads or 1),
        "ranks_per_node": each,
        "threads_per_rank": threads or (1 if tasks % nodes else None),
        "command": _for_ranks(options["command"], tasks, tasks % nodes != 0, flag),
    }


def _for_ranks(command: Sequence[str], ranks: int, uneven: bool, flag: str) -> list[str]:
    """The launcher shares out an uneven number of ranks when the command is mpiexec's."""
    try:
        line = read_mpiexec_line(command)
    except ValueError:  # JobSpec says what is wrong
        return list(command)
    if line and (line.ranks_per_node or line.ranks not in (None, ranks)):
        raise InvalidOption(f"{flag} gives {ranks} ranks, so leave out the count after {command[0]}")
    if not uneven:
        return list(command)
    return [command[0] if line else "mpiexec", "-n", str(ranks), *command[1 if line else 0 :]]


def _one_of(given: Mapping[str, Any]) -> Any:
    flags = [flag for flag, value in given.items() if value is not None]
    if len(flags) > 1:
        raise InvalidOption(f"{flags[0]} and {flags[1]} exclude each other")
    return given[flags[0]] if flags else None


def _size(text: str | None, flag: str, times: int = 1) -> int | None:
    return None if text is None else mebibytes(flag, text, least=1) * times


def _gpus(gres: str | None) -> int | None:
    if gres is None:
        return None
    with suppress(ValueError):
        number, kind = gpu_count("--gres", gres)
        if not kind:
            return number
    raise InvalidOption(
        "give gpu:N. Ask for a kind of GPU with --submit-line 'require_gpus = EXPR', and for another "
        "resource with --submit-line 'request_NAME = N'",
        "--gres",
    )
