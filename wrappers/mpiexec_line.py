"""A command that starts with mpiexec, whose place the launcher takes. The package imports this too."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Sequence

_NAME = re.compile(r"(?:mpiexec|mpirun|orterun|prterun)(?:\.(openmpi|mpich|lam|hydra|exe))?")
_COUNTS = {
    "n": "ranks",
    "np": "ranks",
    "c": "ranks",
    "N": "per_node",
    "ppn": "per_node",
    "npernode": "per_node",
}
_NEEDLESS = ("oversubscribe", "allow-run-as-root", "use-hwthread-cpus", "genvall", "envall")
# Those that go on to the real mpiexec, by the number of their values.
_PASSED = {
    0: "l prepend-rank tag-output timestamp-output report-bindings display-map q quiet",
    1: "x bind-to map-by rank-by genvlist prepend-pattern",
    2: "mca gmca prtemca pmixmca genv env",
}


class MpiexecLine(NamedTuple):
    """What such a command asks for. `program` is the index of the word that names the program."""

    program: int
    ranks: Optional[int]
    ranks_per_node: Optional[int]
    options: List[str]
    mpi: Optional[str]
    prefix: Optional[str]


def read_mpiexec_line(words: Sequence[str]) -> Optional[MpiexecLine]:
    """None for any other command. The ValueError says why this one cannot be run."""
    folder, name = os.path.split(words[0] if words else "")
    found = _NAME.fullmatch(name)
    if not found or (folder and not os.path.isabs(folder)):
        return None
    counts: Dict[str, int] = {}
    options: List[str] = []
    index = 1
    while index < len(words) and words[index].startswith("-"):
        word, flag = words[index], words[index].lstrip("-")
        values = next((count for count, flags in _PASSED.items() if flag in flags.split()), None)
        if flag in _COUNTS:
            if not re.fullmatch("[1-9][0-9]{0,6}", "".join(words[index + 1 : index + 2])):
                raise ValueError(f"{name} {word} needs a number")
            counts[_COUNTS[flag]], values = int(words[index + 1]), 1
        elif values is not None:
            options += words[index : index + values + 1]
        elif flag and flag not in _NEEDLESS:
            advice = f"leave {name} out, and give any option that is not about hosts with --mpiexec-option"
            raise ValueError(f"the launcher takes the place of {name}, and cannot follow {word}; {advice}")
        index += 1 + (values or 0)
    if index >= len(words):
        raise ValueError(f"{name} is given no program")
    if ":" in words[index:]:
        raise ValueError(f"{name} is given several programs, and the launcher starts one on every rank")
    mpi = {"hydra": "mpich", "exe": None}.get(found[1], found[1])
    prefix = None if folder in ("", "/usr/bin", "/bin") else folder
    return MpiexecLine(index, counts.get("ranks"), counts.get("per_node"), options, mpi, prefix)
