"""What scontrol prints alike on a node and on the submit host."""

import os
import time
from typing import List, Mapping, Optional, Sequence, Tuple

from .hostlist import compress_hosts, expand_hosts

SLURM_RELEASE = "24.11.0"  # whose commands ours follow. Open MPI chooses srun's options by it
_LAYOUT = ("-d", "-dd", "--details", "-o", "--oneliner")
# Scripts cut these lines by position, so each starts as Slurm's does, and a path has its own.
_JOB_LINES = """\
JobId ArrayJobId ArrayTaskId JobName
UserId
JobState Reason Dependency
Restarts ExitCode
RunTime TimeLimit
SubmitTime
StartTime EndTime
Partition
NodeList
BatchHost
NumNodes NumCPUs NumTasks CPUs/Task
Features
Command
WorkDir
Comment
StdErr
StdOut"""


def shown_entity(words: Sequence[str]) -> Tuple[str, str]:
    """What follows `show`, in lower case, and its name. Both are empty for any other command."""
    show, what, name = (*(word for word in words if word not in _LAYOUT), "", "", "")[:3]
    if "=" in what:
        what, name = what.split("=", 1)
    return (what.lower(), name) if show == "show" else ("", "")


def shown_hosts(what: str, name: str) -> Optional[str]:
    """None if the entity is no list of hosts. Raises ValueError."""
    if what not in ("hostname", "hostnames", "hostlist", "hostlistsorted"):
        return None
    names = expand_hosts(name or os.environ.get("SLURM_JOB_NODELIST", ""))
    if what.endswith("sorted"):
        names.sort(key=lambda host: (len(host), host))
    return "\n".join(names) if what.startswith("hostname") else compress_hosts(names)


def job_lines(fields: Mapping[str, object]) -> List[str]:
    lines = (
        " ".join(f"{name}={fields[name]}" for name in line.split() if name in fields)
        for line in _JOB_LINES.splitlines()
    )
    return list(filter(None, lines))


def laid_out(lines: Sequence[str], words: Sequence[str]) -> str:
    """One record, as scontrol's `words` ask for it."""
    return " ".join(lines) if {"-o", "--oneliner"} & {*words} else "\n   ".join(lines) + "\n"


def duration(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    clock = time.strftime("%H:%M:%S", time.gmtime(rest))
    return f"{days}-{clock}" if days else clock
