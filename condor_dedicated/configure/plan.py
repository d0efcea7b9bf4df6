"""Decides what the fragment should hold, from the flags, the host, the pool and the file that is there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.config.fragment import Policy, Provenance, provenance
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.configure.files import Existing
from condor_dedicated.configure.outcome import Outcome, Request
from condor_dedicated.configure.render import render, settings_in
from condor_dedicated.configure.scheduler import choose
from condor_dedicated.configure.settings import FIELDS_OF, Role, Settings, Slots
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM


def plan(
    request: Request,
    path: Path | None,
    there: Existing | None,
    schedds: Mapping[str, str] | ToolError,
    host_roles: tuple[Role, ...] = (),
) -> Outcome:
    """`request` has its roles filled in. The installed part for another of `host_roles` stays as it is."""
    outcome = Outcome(path, old=there.content if there else None)
    installed = outcome.installed = settings_in(there.content) if there else None
    if request.remove:
        staying = tuple(role for role in installed.roles if role not in request.roles) if installed else ()
        if installed and staying:
            outcome.settings = replace(installed, roles=staying, condor_version=request.condor_version)
    else:
        if request.amend and there and (earlier := settings_in(there.content, even_if_edited=True)):
            given = {name: getattr(request, name) for role in request.roles for name in FIELDS_OF[role]}
            kept = {name: getattr(earlier, name) for name, value in given.items() if value is None}
            request = replace(request, **kept)
        outcome.settings = _settings(request, outcome, schedds)
        for role in host_roles:
            if installed and role in installed.roles and role not in request.roles:
                outcome.settings = outcome.settings.with_role_of(installed, role)
    outcome.new = render(outcome.settings) if outcome.settings else None
    outcome.changed = outcome.new != outcome.old or not (there is None or there.world_readable)
    if there and outcome.changed and not request.force and (reason := not_ours(there)):
        verb = "remove" if outcome.new is None else "replace"
        raise Problem(
            f"{path} {reason}. To {verb} it and keep a backup, add --force (with --diff to look first)"
        )
    return outcome


def not_ours(there: Existing) -> str | None:
    """Why init may not touch this file unless forced."""
    if there.is_link:
        return "is a link, which init did not make"
    return {
        Provenance.FOREIGN: "was not written by init",
        Provenance.EDITED: "has been edited since init wrote it",
    }.get(provenance(there.content))


def _settings(request: Request, outcome: Outcome, schedds: Mapping[str, str] | ToolError) -> Settings:
    scheduler = None
    if Role.EXECUTE in request.roles:
        installed = outcome.installed.scheduler if outcome.installed else None
        scheduler, doubt = choose(request.scheduler, schedds, installed, request.force)
        if doubt:
            outcome.not_verified[f"that {scheduler} is the schedd's exact name"] = doubt
    for role in Role:
        unused = [
            name for name in FIELDS_OF[role] if name != "scheduler" and getattr(request, name) is not None
        ]
        if unused and role not in request.roles:
            flags = ", ".join("--" + name.replace("_", "-") for name in unused)
            outcome.notes.append(f"Ignored without the {role.value} role: {flags}.")
    return Settings(
        scheduler=scheduler,
        roles=request.roles,
        policy=request.policy or Policy.OPPORTUNISTIC,
        slots=request.slots or Slots.KEEP,
        group=request.group,
        unused_claim_timeout=request.unused_claim_timeout,
        fifo=request.fifo,
        platform=request.platform or THIS_PLATFORM,
        condor_version=request.condor_version,
    )
