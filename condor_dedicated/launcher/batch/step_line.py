"""What a call of srun or mpirun in the script asks for."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from ..net.messages import PlaceStep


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
    input_task: Optional[int] = None  # the only one that gets standard input
    gpu_bind: str = ""
    pins: bool = False  # it asks for its tasks to be bound to cores
    is_exact: bool = False  # it has only its tasks' cores
    fills: bool = False  # its tasks share out all cores of their nodes
    unbuffered: bool = False
    keeps_counts: bool = False  # SLURM_NTASKS and SLURM_NNODES stay the job's
    propagate: str = ""
    time: int = 0
    signal: Optional[Sequence[Any]] = None  # as in Options
    wait: int = 0  # seconds for the other tasks, once one has ended
    terminal: Sequence[int] = ()  # its rows and columns, if the first task gets one
    warnings: Sequence[str] = ()


def split_at_colons(words: Sequence[str]) -> List[List[str]]:
    parts: List[List[str]] = [[]]
    for word in words:
        if word == ":":
            parts.append([])
        else:
            parts[-1].append(word)
    return parts
