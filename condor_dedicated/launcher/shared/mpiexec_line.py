"""A command that starts with mpiexec, whose place the launcher takes."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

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
    0: "l prepend-rank tag-output timestamp-output report-bindings display-map display-allocation q quiet v "
    "merge-stderr-to-stdout print-rank-map",
    1: "x bind-to map-by rank-by genvlist prepend-pattern",
    2: "mca gmca prtemca pmixmca genv env",
}
MPI_BY_SUFFIX = {"openmpi": "openmpi", "mpich": "mpich", "hydra": "mpich", "lam": "lam"}


class MpiexecLine(NamedTuple):
    """What such a command asks for. `program` is the index of the word that names the program."""

    program: int
    ranks: Optional[int]
    ranks_per_node: Optional[int]
    options: List[str]
    mpi: Optional[str]
    prefix: Optional[str]


def is_mpiexec_option(word: str) -> bool:
    return word.lstrip("-") in (*_COUNTS, *_NEEDLESS, *" ".join(_PASSED.values()).split())


def read_mpiexec_line(words: Sequence[str]) -> Optional[MpiexecLine]:
    """None for any other command. The ValueError says why this one cannot be run."""
    folder, name = os.path.split(words[0] if words else "")
    found = _NAME.fullmatch(name)
    if not found or (folder and not os.path.isabs(folder)):
        return None
    counts: Dict[str, int] = {}
    options: List[str] = []
    advice = f"leave {name} out, and give any option that is not about hosts with --mpiexec-option"
    refusal = f"the launcher takes the place of {name}, and cannot follow {{}}; {advice}"
    given, index = split_mpiexec_options(name, words[1:], {}, refusal)
    for flag, option_words in given:
        if flag not in _COUNTS:
            options += option_words
        elif re.fullmatch("[1-9][0-9]{0,6}", option_words[1]):
            counts[_COUNTS[flag]] = int(option_words[1])
        else:
            raise ValueError(f"{name} {option_words[0]} needs a number")
    if ":" in words[index + 1 :]:
        advice = "`condor-dedicated batch` runs a script with such a line"
        raise ValueError(
            f"{name} is given several programs, and the launcher starts one on every rank; {advice}"
        )
    mpi = MPI_BY_SUFFIX.get(found[1] or "")
    prefix = None if folder in ("", "/usr/bin", "/bin") else folder
    return MpiexecLine(index + 1, counts.get("ranks"), counts.get("per_node"), options, mpi, prefix)


def split_mpiexec_options(
    name: str, words: Sequence[str], more: Dict[int, str], refusal: str
) -> Tuple[List[Tuple[str, List[str]]], int]:
    """Each option's bare flag and its words, and the index of the program. `more` is a table like _PASSED.

    `refusal` is the message for an option that is in no table, with {} in its place.
    """
    tables = ({0: " ".join(_NEEDLESS), 1: " ".join(_COUNTS)}, _PASSED, more)
    values = {flag: count for table in tables for count, flags in table.items() for flag in flags.split()}
    given, index = [], 0
    while index < len(words) and words[index].startswith("-"):
        word, equals, joined = words[index].partition("=")
        flag = word.lstrip("-")
        if flag and flag not in values:
            raise ValueError(refusal.format(words[index]))
        count = 0 if equals else values.get(flag, 0)
        if flag in ("genv", "env") and "=" in "".join(words[index + 1 : index + 2]):  # NAME=VALUE in one word
            option = [word, *words[index + 1].split("=", 1)]
            count = 1
        else:
            option = [word, joined] if equals else list(words[index : index + count + 1])
        if len(option) != values.get(flag, 0) + 1:
            raise ValueError(f"{name} {word} needs {'a number' if flag in _COUNTS else 'a value'}")
        if flag and flag not in _NEEDLESS:
            given.append((flag, option))
        index += 1 + count
    if index >= len(words):
        raise ValueError(f"{name} is given no program")
    return given, index
