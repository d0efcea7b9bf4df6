"""Reads what data/sbatch/view/look.sh has seen, and finds where Slurm's and ours differ."""

import re
from fnmatch import fnmatch
from pathlib import Path

_MANUAL = Path(__file__).parents[2] / "docs/slurm.md"
# These differ between two runs under Slurm too.
_OF_RUN = r"SLURM_(JOB_?ID|JOB_(START|END)_TIME|SUBMIT_DIR)|PWD|OLDPWD|SHLVL|_"
_OF_MPI = r"(OMPI|PMIX?|PRTE|OPAL)_.*|(DY)?LD_LIBRARY_PATH"
_OF_STEP = (
    r"SLURM_(STEP.*|.*TASKS.*|NPROCS|NNODES|(PROC|LOCAL|NODE)ID|GTIDS|CPUS_ON_NODE|CPU_BIND.*|DISTRIBUTION"
    r"|LAUNCH_NODE_IPADDR|SRUN_COMM_HOST|UMASK)"
)


def views(folder):
    """By task. A host goes by its place in the node list, as either may take the hosts in any order."""
    found = {}
    for path in folder.iterdir():
        seen = dict(line.partition("=")[::2] for line in path.read_text().splitlines())
        places = {}
        for place, host in enumerate(seen["hosts"].split()):
            places[host] = places[f"192.0.2.{11 + int(host[-1])}"] = f"host{place}"
        for name, value in seen.items():
            hosts = re.findall(r"\d", value) if re.fullmatch(r"exec\[.*\]|(exec\d ?){2}", value) else []
            seen[name] = str(sorted(hosts)) if hosts else places.get(value, value)
        found[path.name] = seen
    return found


def undocumented(slurms, ours):
    """The differences that the manual's table does not name. We may add variables that are not Slurm's."""
    table = _MANUAL.read_text().partition("## What a task sees")[2].partition("\n## ")[0]
    named = re.findall(r"`(.*?)`", " ".join(re.findall(r"(?m)^\| (.*?) \|", table)))
    found = {}
    for task, expected in slurms.items():
        exempt = "|".join([_OF_RUN, _OF_MPI, *[_OF_STEP] * task.startswith("mpirun")])
        for name in {*expected, *(name for name in ours[task] if name.startswith(("SLURM", "SRUN")))}:
            is_known = re.fullmatch(exempt, name) or any(fnmatch(name.split()[0], one) for one in named)
            if not is_known and expected.get(name) != ours[task].get(name):
                found[task, name] = expected.get(name), ours[task].get(name)
    return found
