"""Warnings that need no idle job, one module a subject. Every module in this folder is loaded."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Sequence

from condor_dedicated.diagnosis.checks.registry import CHECKS
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Finding
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.errors import Problem

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def run_checks(pool: Pool, jobs: Sequence[Job]) -> tuple[list[Finding], list[Gap]]:
    """A check that fails is listed as not checked, and the others still run."""
    results: list[Finding | Gap] = []
    for id, check in sorted(CHECKS.items()):
        try:
            results += check(pool, jobs)
        except Problem as problem:
            results.append(Gap(id, str(problem)))
        except Exception as error:
            results.append(Gap(id, f"the check failed, which is a bug in condor-dedicated: {error!r}"))
    return [r for r in results if isinstance(r, Finding)], [r for r in results if isinstance(r, Gap)]
