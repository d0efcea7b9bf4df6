"""Reading a call of mpirun or mpiexec, in the words of Open MPI, MPICH or Intel MPI."""

import re
from typing import Dict, List, Optional, Sequence, Tuple

from ..net.messages import PlaceStep
from ..shared.hostlist import expand_hosts
from ..shared.mpiexec_line import MPI_BY_SUFFIX, split_mpiexec_options
from ..shared.slurm_options import count
from .allocation import Allocation
from .srun_line import read_text
from .step_line import Program, StepLine, split_at_colons

# Those that only a script's steps can follow, by the number of their values.
_FOLLOWED = {
    0: "pernode bynode rr verbose",
    1: "H host hosts hostfile machinefile f wdir wd perhost cpus-per-proc cpus-per-rank bootstrap "
    "launcher rmk iface output-filename output outfile-pattern errfile-pattern timeout",
}


def read_mpirun(
    name: str, words: Sequence[str], environment: Dict[str, str], allocation: Allocation
) -> StepLine:
    """Raises ValueError."""
    line = _MpirunOptions(environment, allocation)
    parts = [line.read(name, part) for part in split_at_colons(words)]
    most = line.slots or [line.per_node or tasks for tasks in allocation.tasks]
    most = [line.per_node if line.per_node and slots else slots for slots in most]
    if len(parts) > 1 and not all(part.ranks for part in parts):
        raise ValueError("each program needs -n")
    programs = [part._replace(ranks=part.ranks or sum(most)) for part in parts]
    ranks = sum(program.ranks for program in programs)
    if ranks > sum(most):
        most = [slots * -(-ranks // sum(most)) for slots in most]
    # The ranks may ask for more threads than there are cores, so only a fair share is reserved.
    cpus = min(line.cpus or allocation.cpus_per_task, *(c // m for c, m in zip(allocation.cores, most) if m))
    shape = PlaceStep(ranks, 0, max(cpus, 1), most, [], line.spreads, False, True)
    mpi = MPI_BY_SUFFIX.get(name.partition(".")[2], "openmpi" if name.endswith("terun") else None)
    return StepLine(shape, programs, line.variables, False, line.chdir, mpi, line.passed, pins=line.pins)


class _MpirunOptions:
    """The options of a call, as far as it has been read."""

    def __init__(self, environment: Dict[str, str], allocation: Allocation) -> None:
        self.variables, self._allocation = dict(environment), allocation
        self.per_node = self.cpus = 0
        self.slots: Optional[List[int]] = None  # by node, where hosts are named
        self.spreads, self.pins, self.chdir = False, False, "."
        self.passed: List[str] = []

    def read(self, name: str, words: Sequence[str]) -> Program:
        refusal = "the option {} cannot be followed under HTCondor"
        options, index = split_mpiexec_options(name, words, _FOLLOWED, refusal)
        ranks, own = 0, {}
        for flag, values in options:
            if flag in ("n", "np", "c"):
                ranks = count(f"-{flag}", values[1])
            elif flag == "env":
                own[values[1]] = values[2]
            else:
                self._follow(flag, values)
        return Program(ranks, words[index:], own)

    def _follow(self, flag: str, words: List[str]) -> None:
        value = words[-1]
        if flag in ("N", "ppn", "npernode", "perhost", "pernode"):
            self.per_node = 1 if flag == "pernode" else count(words[0], value)
        elif flag in ("x", "genv"):
            name, equals, text = "=".join(words[1:]).partition("=")
            if equals:
                self.variables[name] = text
        elif flag in ("H", "host", "hosts"):
            self._add_hosts(value.split(","))
        elif flag in ("hostfile", "machinefile", "f"):
            self._add_hosts(re.sub("#.*", "", read_text(value)).splitlines())
        elif flag in ("wdir", "wd"):
            self.chdir = value
        elif flag in ("cpus-per-proc", "cpus-per-rank"):
            self.cpus = count(words[0], value)
        elif flag in ("map-by", "bynode", "rr"):
            self._map_by(value.lower() if flag == "map-by" else "node", words)
        elif flag in ("mca", "gmca", "prtemca") and re.fullmatch("plm|ras", words[1]):
            pass
        elif flag == "bind-to":  # the MPI would take cores that are not the step's
            self.pins = value != "none"
        elif flag not in ("rank-by", "report-bindings", "bootstrap", "launcher", "rmk"):
            self.passed += words

    def _map_by(self, policy: str, words: List[str]) -> None:
        each, threads = re.match("ppr:([0-9]+):([a-z0-9]+)", policy), re.search("pe=([0-9]+)", policy)
        self.cpus = count("PE", threads[1]) if threads else self.cpus
        if each and each[2] == "node":
            self.per_node = count("ppr", each[1])
        elif policy.startswith("node"):
            self.spreads = True
            self.passed += ["--map-by", "node"] if words[0] != "-rr" else words

    def _add_hosts(self, entries: Sequence[str]) -> None:
        """A host that is named once, and with no count, takes its share of the job's tasks."""
        named: List[Tuple[str, Optional[int]]] = []
        for entry in filter(str.strip, entries):
            slots = re.search(r"(?::|\b(?:slots|cpu)\s*=\s*)([0-9]{1,6})", entry)
            named += [
                (host, slots and int(slots[1])) for host in expand_hosts(re.split(r"[:\s]", entry.strip())[0])
            ]
        self.slots, tasks = self.slots or [0] * len(self._allocation.hosts), self._allocation.tasks
        once = len({host for host, _ in named}) == len(named)
        for host, number in named:
            nodes = self._allocation.nodes_on(host)
            for _ in range(number or (sum(tasks[node] for node in nodes) if once else 1)):
                self.slots[min(nodes, key=self.slots.__getitem__)] += 1
        if not any(self.slots):
            raise ValueError("it is given an empty list of hosts")
