"""How many threads a rank starts, and where they may be pinned."""

import os
import re
import sys
from contextlib import suppress
from typing import Dict, Iterable, List, Mapping, NamedTuple, Optional, Sequence

from .job import JobContext

# Without these, a library starts a thread for each core of the host.
THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "CUBACORES", "GOMAXPROCS", "LOKY_MAX_CPU_COUNT", "NUMBA_NUM_THREADS"),
    *("POLARS_MAX_THREADS", "PYTHON_CPU_COUNT", "RAYON_NUM_THREADS", "ROOT_MAX_THREADS", "TF_NUM_THREADS"),
)
# HTCondor sets these too. Each would overrule the user's OMP_NUM_THREADS, or is small by default.
FURTHER_THREAD_VARIABLES = (
    *("JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OMP_THREAD_LIMIT"),
    *("OPENBLAS_NUM_THREADS", "TF_LOOP_PARALLEL_ITERATIONS"),
)
UNPINNED = "ranks are not pinned to cores, as other jobs may use the same ones; only a whole host has its own"
_PINS = re.compile(
    r"(?i)\b(OMP_PROC_BIND|OMP_PLACES|GOMP_CPU_AFFINITY|KMP_AFFINITY)=(?![\"']?(false|none|disabled|\s|$))"
)
_NO_PINNING = {"OMP_PROC_BIND": "false", "OMP_PLACES": None, "GOMP_CPU_AFFINITY": None, "KMP_AFFINITY": None}


class Pinning(NamedTuple):
    """What a node does about ranks that want their threads pinned. Left alone, all would take core 0."""

    cpus: List[str]  # for each of the node's ranks, or empty if they keep all
    settings: Mapping[str, Optional[str]]  # those that switch pinning off

    def shell_lines(self, local_rank: str) -> List[str]:
        cases = [f"{rank}) taskset -pc {cpus} $$ >/dev/null ;;" for rank, cpus in enumerate(self.cpus)]
        return [f"case {local_rank} in", *cases, "esac"] if cases else []


def pinning(
    job: JobContext,
    variables: Mapping[str, str],
    words: Sequence[str],
    cores: Sequence[Sequence[int]],
    is_asked: bool = False,
) -> Pinning:
    """`cores` has those of each rank, counted within the node. `words` are the ranks' commands."""
    is_asked = is_asked or any(_PINS.match(f"{name}={value}") for name, value in variables.items())
    pins_itself = any(map(_PINS.search, [*words, *_scripts(words[:3])]))
    if sys.platform != "linux" or not (is_asked or pins_itself):
        return Pinning([], {})
    cpus = sorted(os.sched_getaffinity(0), key=_core_of)
    is_own = job.cores <= len(cpus) and (job.has_whole_host or job.cores == len(cpus) < (os.cpu_count() or 0))
    if is_own and cores:
        return Pinning([_part(cpus, own, job.cores) for own in cores], {})
    # Where it cannot be switched off, the node's ranks at least keep out of each other's way.
    if pins_itself and len(cores) <= len(cpus):
        return Pinning([_part(cpus, [rank], len(cores)) for rank in range(len(cores))], _NO_PINNING)
    return Pinning([], _NO_PINNING)


def _part(cpus: Sequence[int], indexes: Iterable[int], parts: int) -> str:
    ends = ((index * len(cpus) // parts, (index + 1) * len(cpus) // parts) for index in indexes)
    return ",".join(str(cpu) for start, end in ends for cpu in cpus[start:end])


def _core_of(cpu: int) -> int:
    """The first CPU of its core, so that a core's hardware threads go to one rank."""
    with suppress(OSError), open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as file:
        return int(re.split("[,-]", file.read())[0])
    return cpu


def _scripts(paths: Sequence[str]) -> Iterable[str]:
    for path in filter(os.path.isfile, paths):
        with suppress(OSError), open(path, "rb") as file:
            start = file.read(2**16)
            yield "" if b"\0" in start else os.fsdecode(start)


def presets_for_tasks(script: str, cores: int) -> Dict[str, str]:
    """The script's own thread counts that its tasks do not inherit, unless it has changed them.

    One that the script may set to the same number is left out, as the two could not be told apart.
    """

    def may_be_set(name: str) -> bool:
        values = re.findall(rf"\b{name}=[\"']?([^\s\"';,]*)", script)
        return any(value == str(cores) or not (value.isdigit() or name in value) for value in values)

    return {name: str(cores) for name in THREAD_VARIABLES if not may_be_set(name)}
