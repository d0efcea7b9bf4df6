"""How a job has the submit host run one of Slurm's commands for it: by files in a folder of the job's.

The node writes NAME.asked. The owner's watcher renames that to NAME.taken, keeps touching it, and at last
writes NAME.answer. The node removes both. Each holds JSON, with the fields of one of these types.
"""

from typing import Dict, List, NamedTuple, Optional

FORWARDED = ("sbatch", "squeue", "sacct", "scancel", "sinfo", "scontrol")
ASKED, TAKEN, ANSWER = ".asked", ".taken", ".answer"


class Request(NamedTuple):
    """A command line. Its paths are those of the submit host."""

    words: List[str]
    folder: str
    variables: Dict[str, Optional[str]]  # that the script has set, or with None unset
    umask: int
    script: Optional[str] = None  # its text, for sbatch
    script_at: Optional[int] = None  # the word that names it, unless it came from standard input


class Answer(NamedTuple):
    """The command's exit status and output."""

    status: int
    out: str
    err: str
