"""Evidence that is too thin or too odd to fit a job to slots. That job is unknown, and no other."""

from __future__ import annotations

import math
import re

from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.syntax import reach
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import NO_AD, CannotTell, Pool
from condor_dedicated.util.text import listing

_MAY_OVERFLOW = re.compile(r"\b(?:real|pow)\(|\de\+?\d{3}", re.IGNORECASE)


def require_all_hosts(pool: Pool) -> None:
    """Before it is said that the pool has no room for a job."""
    if sign := pool.lacks_hosts:
        raise CannotTell(sign)


def require_sound_evidence(pool: Pool, job: Job) -> None:
    if partial := sorted(pool.snapshot.partial & {"slots", "jobs"}):
        raise CannotTell(f"only part of the {listing(partial)} could be seen")
    for proc in job.procs:
        for name in (name for name in proc if name.startswith("request") and proc.number(name) is None):
            # Evaluating may cost a process, so the usual expressions are spared it.
            if _MAY_OVERFLOW.search(" ".join(filter(None, proc.sources(reach(name, proc))))):
                (value,) = pool.evaluate([Question(name, proc, NO_AD)])
                if isinstance(value, float) and not math.isfinite(value):
                    raise CannotTell(f"its request for {name[7:]} comes to {value}, which is no amount")
