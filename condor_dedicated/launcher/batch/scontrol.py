"""The uses of scontrol that scripts have: lists of hosts, and a look at their own job."""

import os
import time
from typing import Mapping, Sequence

from ..shared.hostlist import compress_hosts, expand_hosts

_LAYOUT = ("-d", "-dd", "--details", "-o", "--oneliner")


def scontrol(words: Sequence[str], variables: Mapping[str, str], record: Mapping[str, str]) -> int:
    """`variables` are the script's first ones, and `record` has the fields that they lack.

    Raises ValueError.
    """
    show, what, name = (*(word for word in words if word not in _LAYOUT), "", "", "")[:3]
    if "=" in what:
        what, name = what.split("=", 1)
    what = what.lower() if show == "show" else ""
    if what in ("job", "jobs", "jobid"):
        own = variables["SLURM_JOB_ID"]
        task = "{}_{}".format(*(variables.get(f"SLURM_ARRAY_{part}_ID") for part in ("JOB", "TASK")))
        if name not in ("", own, task):
            raise ValueError(f"under HTCondor it shows only the script's own job, {own}")
        print(*_job(variables, record), sep=" " if {"-o", "--oneliner"} & {*words} else "\n   ")
    elif what in ("hostname", "hostnames", "hostlist", "hostlistsorted"):
        names = expand_hosts(name or os.environ.get("SLURM_JOB_NODELIST", ""))
        if what.endswith("sorted"):
            names.sort(key=lambda host: (len(host), host))
        print("\n".join(names) if what.startswith("hostname") else compress_hosts(names))
    else:
        raise ValueError("under HTCondor there are only `show hostnames`, `show hostlist` and `show job`")
    return 0


def duration(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    clock = time.strftime("%H:%M:%S", time.gmtime(rest))
    return f"{days}-{clock}" if days else clock


def _job(variables: Mapping[str, str], record: Mapping[str, str]) -> Sequence[str]:
    """Scripts cut these lines by position, so each starts as Slurm's does, and a path has its own."""
    slurm = {name[len("SLURM_") :]: value for name, value in variables.items() if name.startswith("SLURM_")}
    start, end = (int(slurm[f"JOB_{name}_TIME"]) for name in ("START", "END"))
    began, ends = (time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(when)) for when in (start, end))
    array = " ArrayJobId={ARRAY_JOB_ID} ArrayTaskId={ARRAY_TASK_ID}" if "ARRAY_TASK_ID" in slurm else ""
    return [
        f"JobId={{JOB_ID}}{array} JobName={{JOB_NAME}}".format(**slurm),
        f"UserId={slurm['JOB_USER']}({os.getuid()})",
        "JobState=RUNNING Reason=None",
        f"RunTime={duration(max(0, int(time.time()) - start))} TimeLimit={record['TimeLimit']}",
        f"StartTime={began} EndTime={ends}",
        f"NodeList={slurm['JOB_NODELIST']}",
        f"BatchHost={record['BatchHost']}",
        "NumNodes={NumNodes} NumCPUs={NumCPUs} NumTasks={NumTasks} CPUs/Task={CPUs}".format(**record),
        *(f"{name}={record[name]}" for name in ("Command", "WorkDir", "StdErr", "StdOut")),
    ]
