"""A check is a generator of findings over the pool and the jobs asked about."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Union

from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Finding
from condor_dedicated.snapshot.model import Gap

Results = Iterator[Union[Finding, Gap]]
Check = Callable[[Pool, Sequence[Job]], Results]

CHECKS: dict[str, Check] = {}


def check(id: str) -> Callable[[Check], Check]:
    """Registers the check for `id`. It yields a Gap, or raises CannotTell, for what it cannot see."""

    def register(function: Check) -> Check:
        CHECKS[id] = function
        return function

    return register
