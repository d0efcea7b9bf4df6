"""The job in which each node builds allreduce.c and runs a rank of it, and what its output shows."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from condor_dedicated.health.job import CapturedJob
from condor_dedicated.health.probe import ProbedNode
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.util.text import count

_PROGRAM = Path(__file__).with_name("allreduce.c")
_NO_COMPILER = re.compile(r"selftest\[no-mpicc\]: mpicc cannot build a program on node ([0-9]+)")
# The launcher has each node source this. The nodes' MPIs may be installed in different places. A node that
# cannot build fails only as a rank, so that the others have time to say whether they can.
_BUILD = """\
{setup}
export PATH HOME="${{HOME:-$PWD}}"  # a job has neither, and compilers need both
for mpicc in {compilers}; do
    [ -x allreduce ] || {{ [ -x "$mpicc" ] && "$mpicc" -o allreduce allreduce.c >&2; }}
done
[ -x allreduce ] || {{
    echo "selftest[no-mpicc]: mpicc cannot build a program on node $_CONDOR_PROCNO ($(uname -n))" >&2
    printf '#!/bin/sh\\nexit 1\\n' > allreduce
    chmod +x allreduce
}}
"""


def allreduce_job(probe: JobSpec, mpi: str, nodes: Iterable[ProbedNode], folder: Path) -> JobSpec:
    """Writes its files into `folder`."""
    script = folder / "build-allreduce.sh"
    compilers = sorted({node.compilers[mpi] or "" for node in nodes})
    setup = f". {shlex.quote(probe.program.setup)}" if probe.program.setup else ""
    script.write_bytes(_BUILD.format(setup=setup, compilers=shlex.join(compilers)).encode())
    return probe.updated(
        command=("./allreduce",),
        mpi=mpi,
        setup=f"./{script.name}",
        inputs=(*probe.files.inputs, script.as_posix(), Path(shutil.copy(_PROGRAM, folder)).as_posix()),
    )


def unbuilt_nodes(ran: CapturedJob) -> set[int]:
    """The nodes on which mpicc does not work."""
    return set(map(int, _NO_COMPILER.findall(ran.err)))


def printed_sums(ran: CapturedJob) -> list[str]:
    return [line for line in ran.out.splitlines() if line.startswith("rank ")]


def why_wrong(ran: CapturedJob, size: int) -> str | None:
    if ran.exit_code != 0:
        return ran.reason
    total = size * (size + 1) // 2
    if sorted(printed_sums(ran)) != sorted(f"rank {rank} of {size}: sum {total}" for rank in range(size)):
        return f"{count(size, 'rank')} should each get {total}"
    return None
