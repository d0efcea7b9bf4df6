"""The entry point, on every node."""

import os
import sys
from typing import Optional

from .failure import Failure, signed
from .head import lead
from .interface import FAILED
from .job import Job
from .options import HELP, parse
from .telling import announce, note
from .worker import Worker


def main(usual_mpi: Optional[str] = None) -> int:
    """`usual_mpi` is the one to take when nothing shows which MPI the program needs."""
    try:
        options = parse(sys.argv[1:], os.environ)
        if options.help:
            print(HELP)
            return 0
        job = Job()
    except Failure as failure:
        _refuse(failure)
        return failure.status
    try:
        status = Worker(job, options, usual_mpi).work() if job.node else lead(job, options, usual_mpi)
        return signed(status)
    except Exception as error:  # Python's own exit code would pass for the program's
        announce(job, f"{job.name(job.node)}: the launcher failed: {error!r}")
        return FAILED


def _refuse(failure: Failure) -> None:
    """Every node finds the same fault, and one entry in the job's log is enough."""
    try:
        job = Job()
    except Failure:
        note(str(failure))
        return
    if job.node:
        note(f"{job.name(job.node)}: {failure}")
    else:
        announce(job, f"{job.name(0)}: {failure}")
