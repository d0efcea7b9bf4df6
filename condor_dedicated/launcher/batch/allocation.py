"""The job's nodes as its script sees them, and the names that they go by."""

import socket
import time
from contextlib import suppress
from typing import Dict, List, NamedTuple, Sequence, Set

from ..net.messages import NodeAllocated
from ..node.job import JobContext
from ..node.processes import background
from ..shared.description import BatchJob

_LOOKUP_SECONDS = 3


class Allocation(NamedTuple):
    """Slurm's nodes, in their order. Two are on one host only if the job has asked for so many."""

    hosts: List[str]
    cores: List[int]
    tasks: List[int]
    cpus_per_task: int
    slots: List[List[int]]  # HTCondor's nodes that make up each
    gpus: int = 0  # asked for in each slot
    folders: Sequence[str] = ()  # each slot's TMPDIR
    aliases: Dict[str, str] = {}  # noqa: RUF012  # for each name of a host, in lower case, the one in `hosts`

    def nodes_on(self, host: str) -> List[int]:
        if host == "localhost":
            host = self.hosts[0]
        spellings = (host.lower(), host.partition(".")[0].lower())
        name = next((self.aliases[one] for one in spellings if one in self.aliases), spellings[1])
        nodes = [node for node, own in enumerate(self.hosts) if own == name]
        if not nodes:
            raise ValueError(f"{host} is not one of the job's hosts")
        return nodes

    def node_of(self, slot: int) -> int:
        return next(node for node, slots in enumerate(self.slots) if slot in slots)


def names_of(job: JobContext) -> List[str]:
    """This host's names, the best for a list of nodes first. With NO_DNS, HTCondor's name is made up."""
    own, address = socket.gethostname(), job.address or ""
    return [job.host.partition(".")[0], own.partition(".")[0], job.host, own, address]


def allocation_of(slots: Sequence[NodeAllocated], batch: BatchJob) -> Allocation:
    cores = batch.cores or [slot.cores for slot in slots]
    tasks = batch.tasks or [max(1, count // batch.cpus_per_task) for count in cores]
    hosts = [list(names) for names in dict.fromkeys(tuple(slot.names) for slot in slots)]
    kind = _kind_of_name(hosts)
    nodes: Dict[object, List[int]] = {}
    for number, slot in enumerate(slots):
        nodes.setdefault(slot.names[kind] if batch.merges_slots else number, []).append(number)
    groups = list(nodes.values())
    return Allocation(
        [slots[group[0]].names[kind] for group in groups],
        [sum(cores[slot] for slot in group) for group in groups],
        [sum(tasks[slot] for slot in group) for group in groups],
        batch.cpus_per_task,
        groups,
        batch.gpus,
        [slot.temporary for slot in slots],
        {name.lower(): names[kind] for names in reversed(hosts) for name in names},
    )


def _kind_of_name(hosts: Sequence[Sequence[str]]) -> int:
    """The index in `names_of` of the first name that tells the hosts apart, and resolves here for each."""
    for kind, names in enumerate(zip(*hosts)):
        if len(set(names)) == len(hosts) and ":" not in "".join(names) and _all_resolve(names):
            return kind
    return 0


def _all_resolve(names: Sequence[str]) -> bool:
    resolved: Set[str] = set()

    def look_up(name: str) -> None:
        with suppress(OSError, UnicodeError):
            socket.getaddrinfo(name, None)
            resolved.add(name)

    deadline = time.monotonic() + _LOOKUP_SECONDS
    for lookup in [background(look_up, name) for name in names]:
        lookup.join(max(0, deadline - time.monotonic()))
    return len(resolved) == len(names)
