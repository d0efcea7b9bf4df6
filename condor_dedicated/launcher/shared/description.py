"""What `batch` tells the launcher about a script."""

import os
import re
from typing import Callable, Dict, List, Mapping, NamedTuple, Optional

from .ignore import Ignore
from .interface import DRAFT

FORMAT = 1
# The most that is copied to a node that does not see the job's folder.
MOST_BYTES, MOST_FILES = 2 * 2**30, 20000
MOST_MIDWAY = 2**24  # bytes in a file that travels while a step runs
JOB_FOLDERS = ".condor-dedicated"  # in the submit folder, and never copied


class BatchJob(NamedTuple):
    """The content of the file that --batch names. Its folders are absolute paths on the submit host."""

    name: str
    folder: str  # which is copied where it is not shared
    submit_dir: str
    chdir: str
    output: str  # patterns, as for `file_name`
    error: str
    input: Optional[str] = None
    append: bool = False
    tasks: Optional[List[int]] = None  # for each node. Without them, as many as its cores hold
    cores: Optional[List[int]] = None  # likewise. A slot may have more than was asked for
    cpus_per_task: int = 1
    gpus: int = 0  # that were asked for on each node. --exclusive may give more
    signal_script: bool = False  # and not its steps
    is_interactive: bool = False  # a shell on the submit host takes the place of the script
    own_dag: bool = False  # the number that the user knows is that of the DAGMan job
    variables: Dict[str, str] = {}  # noqa: RUF012
    script: str = ""  # the user's own file, if it came from one
    send: List[str] = []  # noqa: RUF012
    links: Dict[str, str] = {}  # noqa: RUF012  # what links lead to outside those, and its real path
    ignored: List[str] = []  # noqa: RUF012  # the lines of .batchignore
    credentials: List[str] = []  # noqa: RUF012  # patterns from /, for nodes where jobs share an account
    held_back: str = ""  # what to say there
    limits: Dict[str, int] = {}  # noqa: RUF012  # the submitter's soft ones
    lowers_limits: bool = False  # or else one counts only if it is above the node's
    merges_slots: bool = False  # those of one host are one node to the script
    requests: str = ""  # the folder in which the owner's watcher answers Slurm's commands, if it does
    format: int = FORMAT

    def left_out(self, shared_account: bool) -> Callable[[str, str, bool], bool]:
        """The test for a path below one of those that are copied. What --send names is never left out."""
        rules = [Ignore(self.folder, self.ignored), Ignore("/", self.credentials if shared_account else ())]
        waived = {(top, rule) for top in self.send for rule in rules if rule.covers(top, True)}

        def test(top: str, path: str, is_folder: bool) -> bool:
            return is_own(path) or any(r.matches(path, is_folder) for r in rules if (top, r) not in waived)

        return test


def dag_variables_command(names: List[str]) -> Dict[str, str]:
    """The submit command that puts DAGMan's VARS into the job's ad.

    A value in `+Name = "$(name)"` would be parsed as a ClassAd. This command takes any text, so it holds
    them all, with a random mark between them.
    """
    mark = os.urandom(8).hex()
    settings = "".join(f"{name}=$({name}:{mark[::-1]}){mark}" for name in names)
    return {"submit_event_user_notes": mark + settings}


def read_dag_variables(notes: str) -> Dict[str, str]:
    """The variables that VARS has set. The others have the mark, reversed, as their value."""
    mark = notes[:16]
    settings = (setting.partition("=") for setting in notes.split(mark)) if mark else ()
    return {name: value for name, _, value in settings if value != mark[::-1]}


def is_own(path: str) -> bool:
    """Whether it is ours or Python's, and so in no copy."""
    name = path.rpartition("/")[2]
    return name in (JOB_FOLDERS, "__pycache__") or name.startswith(DRAFT)


_SYMBOLS = {
    "A": "SLURM_ARRAY_JOB_ID",
    "a": "SLURM_ARRAY_TASK_ID",
    "j": "SLURM_JOB_ID",
    "N": "SLURMD_NODENAME",
    "n": "SLURM_NODEID",
    "s": "SLURM_STEP_ID",
    "t": "SLURM_PROCID",
    "u": "SLURM_JOB_USER",
    "x": "SLURM_JOB_NAME",
}
_NO_TASK = "4294967294"  # what Slurm puts for %a outside an array


def file_name(pattern: str, variables: Mapping[str, str]) -> str:
    """Slurm's filename pattern, filled in from the SLURM_ variables of a script or a task."""
    if "\\" in pattern:
        return pattern.replace("\\", "")
    values = {symbol: variables.get(name, "") for symbol, name in _SYMBOLS.items()}
    values["J"] = ".".join(filter(None, [values["j"], values["s"]]))
    values.update(A=values["A"] or values["j"], a=values["a"] or _NO_TASK, s=values["s"] or "batch")
    values.update({"b": values["a"][-1], "%": "%"})

    def filled(found: "re.Match[str]") -> str:
        if found[2] not in values:
            return found[0]
        number, dot, rest = values[found[2]].partition(".")
        if found[2] in "AabJjnst" and number.isdigit():
            number = number.zfill(min(int(found[1] or 0), 10))
        return number + dot + rest

    return re.sub(r"%([0-9]{0,9})(.)", filled, pattern)


def relocated(text: str, places: Mapping[str, str]) -> str:
    """`text` with each folder that it names replaced by the one that stands for it."""
    names = [re.escape(old) for old in sorted(places, key=len, reverse=True) if old not in ("", "/")]
    pattern = rf"(?:(?<![\w./}})-])|(?<=-[A-Za-z]))(?:{'|'.join(names)})(?![\w.+@~-])"
    return re.sub(pattern, lambda found: places[found[0]], text) if names else text
