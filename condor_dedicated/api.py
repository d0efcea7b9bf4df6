"""The Python API. These names stay as they are in later releases; all else in the package is private."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from condor_dedicated.configure.render import render
from condor_dedicated.configure.settings import Settings
from condor_dedicated.configure.site import site_from
from condor_dedicated.diagnosis.explanations import known_id
from condor_dedicated.diagnosis.results import (
    Command,
    Finding,
    Fix,
    JobVerdict,
    Report,
    Severity,
    SlotCount,
    Step,
    Verdict,
)
from condor_dedicated.report.documents import document
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.errors import Problem
from condor_dedicated.workflow import SnapshotSource, diagnose_pool

__all__ = [
    "Command",
    "Finding",
    "Fix",
    "Gap",
    "JobVerdict",
    "Problem",
    "Report",
    "Severity",
    "SlotCount",
    "Step",
    "Verdict",
    "diagnose",
    "render_fragment",
    "report_as_dict",
]


def diagnose(
    *,
    saved: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    pool: str | None = None,
    name: str | None = None,
    jobs: Iterable[int] = (),
    submit_file: str | os.PathLike[str] | None = None,
    ignore: str | Iterable[str] = (),
    timeout: float = 10,
) -> Report:
    """What `doctor` says of the live pool, or of `saved` snapshots and output. It changes nothing.

    A part of the pool that does not answer is in the report's `not_checked`. Raises `Problem` when there is
    nothing to diagnose, or for an argument that cannot be used.
    """
    paths = () if saved is None else _paths(saved)
    if saved is not None and not paths:
        raise Problem("saved names no file; for the live pool, leave it out")
    if not 0 < timeout <= 86400:
        raise Problem("the timeout must be more than 0 seconds and at most 86400")
    for word in (pool, name):
        if word is not None and (not word or word.startswith("-") or not word.isprintable()):
            raise Problem(f"{word!r} is not a name")
    clusters = list(jobs)
    if any(type(cluster) is not int for cluster in clusters):
        raise Problem("jobs must be cluster ids, as integers")
    ids = [known_id(id) for id in ([ignore] if isinstance(ignore, str) else ignore)]
    source = SnapshotSource(pool, name, timeout, paths)
    try:
        return diagnose_pool(source, clusters, None if submit_file is None else os.fspath(submit_file), ids)
    except OSError as error:
        raise Problem(str(error)) from error


def report_as_dict(report: Report) -> dict[str, Any]:
    """The document that `doctor --format json` prints, in plain dicts, lists and strings."""
    return document(report)


def render_fragment(
    scheduler: str | None = None,
    *,
    roles: Iterable[Literal["execute", "submit", "central-manager"]] = ("execute",),
    policy: Literal["opportunistic", "prefer", "dedicated"] = "opportunistic",
    slots: Literal["keep", "static", "whole-machine"] = "keep",
    group: str | None = None,
    unused_claim_timeout: int | None = None,
    fifo: bool | None = None,
    platform: Literal["unix", "windows"] = "unix",
    condor_version: tuple[int, int] | None = None,
    keep_start: Literal["rules", "all", "health", "none"] = "rules",
    timers: Literal["quick", "schedd", "keep"] = "schedd",
    turns: bool = False,
    reserve_after: int = 0,
    planner: bool = False,
    max_cores: Mapping[str, int] | None = None,
    max_time: int = 0,
    default_time: int = 0,
    start_from: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
) -> bytes:
    """The bytes of 80-dedicated.config, as `init --stdout` gives them. It needs no HTCondor.

    `scheduler` is the schedd's exact name: no pool is asked. `start_from` has the host's configuration files,
    without which `keep_start="rules"` waives nothing of its policy. Raises `Problem` for an unusable value.
    """
    words: dict[str, Any] = {  # Settings checks them, and makes them its enums
        "roles": (roles,) if isinstance(roles, str) else tuple(roles),
        "policy": policy,
        "slots": slots,
        "platform": platform,
        "keep_start": keep_start,
        "timers": timers,
    }
    settings = Settings(
        scheduler,
        group=group,
        unused_claim_timeout=unused_claim_timeout,
        fifo=fifo,
        turns=turns,
        reserve_after=reserve_after,
        planner=planner,
        max_cores=tuple(f"{name}={cap}" for name, cap in (max_cores or {}).items()),
        max_time=max_time,
        default_time=default_time,
        condor_version=condor_version,
        **words,
    )
    return render(settings, site_from(_paths(start_from), settings))


def _paths(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    paths = [given] if isinstance(given, (str, os.PathLike)) else list(given)
    return tuple(os.fspath(path) for path in paths)
