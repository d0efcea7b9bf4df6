"""What a call of srun or mpirun in the script asks for."""

from typing import Dict, List, NamedTuple, Optional, Sequence

from ..net.messages import PlaceStep


class Allocation(NamedTuple):
    """The job's nodes, in their order. Two may be on one host."""

    hosts: List[str]
    cores: List[int]
    tasks: List[int]
    cpus_per_task: int

    def nodes_on(self, host: str) -> List[int]:
        short = self.hosts[0] if host == "localhost" else host.partition(".")[0].lower()
        nodes = [node for node, name in enumerate(self.hosts) if name.lower() == short]
        if not nodes:
            raise ValueError(f"{host} is not one of the job's hosts")
        return nodes


class Program(NamedTuple):
    """A command, for so many ranks in a row. `a : b` makes two."""

    ranks: int
    words: Sequence[str]
    variables: Dict[str, str] = {}  # noqa: RUF012


class StepLine(NamedTuple):
    """A command line of either kind, once it is read."""

    shape: PlaceStep
    programs: List[Program]
    variables: Dict[str, str]
    is_srun: bool
    chdir: str = "."
    mpi: Optional[str] = None  # for a program that shows none
    mpiexec_options: Sequence[str] = ()
    label: bool = False
    output: str = ""
    error: str = ""
    input: str = ""
    append: bool = False
    kill_on_bad_exit: bool = False
    checks_world: bool = True
    gpus_per_task: int = 0
    time: int = 0
    warnings: Sequence[str] = ()


def split_at_colons(words: Sequence[str]) -> List[List[str]]:
    parts: List[List[str]] = [[]]
    for word in words:
        if word == ":":
            parts.append([])
        else:
            parts[-1].append(word)
    return parts
