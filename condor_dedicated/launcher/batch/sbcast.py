"""sbcast, which is a step that copies a file on each node."""

import getopt
import os
import subprocess
from typing import List, Sequence

from .allocation import Allocation

_OPTIONS = ["compress", "fanout=", "force", "preserve", "size=", "timeout=", "treewidth=", "verbose"]
# Nodes of one host, and those of a shared folder, write the same file at the same time.
_COPY = """\
from=$1 to=$2 sum=$3 replace=$4 keep=$5
fail() { echo "sbcast: error: $SLURMD_NODENAME $*" >&2; exit 1; }
same() { [ "$(cksum 2>/dev/null < "$1")" = "$sum" ]; }
[ ! -d "$to" ] || to=$to/${from##*/}
! same "$to" || exit 0
same "$from" || fail "does not see the same $from as the script; put it in the job's folder"
[ ! -e "$to" ] || [ "$replace" ] || same "$to" || fail "has another $to already; -f replaces it"
part=$to.$SLURM_JOB_ID.$SLURM_PROCID
cp $keep "$from" "$part" && mv -f "$part" "$to" || { rm -f "$part"; fail "cannot write $to"; }
"""


def as_srun(words: Sequence[str], allocation: Allocation) -> List[str]:
    """The arguments of an srun that does the same. Raises ValueError or OSError."""
    try:
        options, files = getopt.gnu_getopt(
            [word.partition("=")[0] if word.startswith("--compress=") else word for word in words],
            "CF:fps:t:v",
            _OPTIONS,
        )
    except getopt.GetoptError as error:
        raise ValueError(f"{error.msg} under HTCondor") from None
    if len(files) != 2:
        raise ValueError("it takes a file, and where that is to go")
    source, target = map(os.path.abspath, files)
    with open(source, "rb") as file:
        checksum = subprocess.check_output("cksum", stdin=file).decode().strip()
    given = {flag for flag, _ in options}
    force = "-f" if given & {"-f", "--force"} or os.environ.get("SBCAST_FORCE") else ""
    keep = "-p" if given & {"-p", "--preserve"} or os.environ.get("SBCAST_PRESERVE") else ""
    nodes = len(allocation.hosts)
    layout = f"-n{nodes} --ntasks-per-node=1 -c1"
    if any(len(slots) > 1 for slots in allocation.slots):  # each slot may have a /tmp of its own
        layout = f"-n{sum(allocation.tasks)} -c{allocation.cpus_per_task}"
    step = f"--overlap --mpi=none --input=none --chdir=/ --quiet -N{nodes} {layout}"
    return [*step.split(), "/bin/sh", "-c", _COPY, "sbcast", source, target, checksum, force, keep]
