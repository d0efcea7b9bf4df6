"""Decides what the fragment should hold, from the flags, the host, the pool and the file that is there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from condor_dedicated.condor.config.fragment import FORMAT, Policy, Provenance, format_of, provenance
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.configure.blocked import BlockedJob
from condor_dedicated.configure.daemons import Reload
from condor_dedicated.configure.exposure import ExposedJob
from condor_dedicated.configure.files import ExistingFile
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.render import render, settings_in
from condor_dedicated.configure.rules import Clause
from condor_dedicated.configure.scheduler import choose_schedd
from condor_dedicated.configure.settings import FIELDS_OF, KeepStart, Role, Settings, SlotLayout, Timers
from condor_dedicated.configure.site import Site, site_from, survey
from condor_dedicated.configure.timers import CLAIM_TIMEOUT, SCHEDD_PAUSE, PoolSurvey, choose_timers
from condor_dedicated.configure.verify import Override
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM

_FIRST_WITH_RULES = 4


@dataclass(frozen=True)
class InitRequest:
    """init's flags. `given` has the fields of `Settings` that a flag set. No roles means the host's own."""

    given: Mapping[str, Any]
    roles: tuple[Role, ...] = ()
    condor_version: tuple[int, int] | None = None
    amend: bool = False
    remove: bool = False
    elsewhere: bool = False
    start_from: tuple[str, ...] = ()
    force: bool = False
    check: bool = False
    reconfig: bool = False
    wait: float = 120


@dataclass
class InitResult:
    """What init did, or would do."""

    path: Path | None  # None for stdout
    old: bytes | None = None  # the file's bytes, or None where there is no file
    new: bytes | None = None
    changed: bool = False
    installed: Settings | None = None
    settings: Settings | None = None
    needs: Reload = Reload.NOTHING
    applied: Reload = Reload.NOTHING
    advertised: str | None = None  # the scheduler that --reconfig saw this host name in the collector
    backup: Path | None = None
    overrides: list[Override] = field(default_factory=list)
    not_verified: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    site: Site = field(default_factory=Site)
    clauses: list[Clause] = field(default_factory=list)  # of the site's policy, kept and waived
    closures: list[str] = field(default_factory=list)  # kept rules that shut out every parallel job
    blocked: list[BlockedJob] = field(default_factory=list)
    exposed: list[ExposedJob] = field(default_factory=list)

    @property
    def upgraded_from(self) -> int | None:
        """The format of the installed fragment, where the new one has a later format."""
        old = format_of(self.old or b"")
        return old if self.new and old and old < FORMAT else None

    @property
    def changes(self) -> dict[str, tuple[object, object]]:
        """The settings that differ from the installed fragment's, each with its old and new value."""
        if self.installed is None or self.settings is None:
            return {}
        old, new = self.installed.recorded(), self.settings.recorded()
        return {name: (old[name], new[name]) for name in new if name in old and old[name] != new[name]}

    @property
    def need_by_files(self) -> Reload:
        """What a daemon that runs with the old file needs, for when it cannot be asked."""
        if layout_of(self.installed) is not layout_of(self.settings):
            return Reload.RESTART
        return Reload.RECONFIG if self.changed else Reload.NOTHING


def layout_of(settings: Settings | None) -> SlotLayout:
    return settings.slots if settings and Role.EXECUTE in settings.roles else SlotLayout.KEEP


def plan(
    request: InitRequest,
    path: Path | None,
    old_file: ExistingFile | None,
    schedds: Mapping[str, str] | ToolError,
    host: LocalHost | None = None,
    survey_pool: Callable[[Collection[Role]], PoolSurvey | None] = lambda roles: None,
) -> InitResult:
    """Plan the fragment for the roles in `request`. The host's other roles keep their settings."""
    result = InitResult(path, old=old_file.content if old_file else None)
    old = result.old or b""
    installed = result.installed = settings_in(old)
    if installed and format_of(old) == 1:
        # What format 1 did, before there was a choice.
        result.installed = replace(installed, keep_start=KeepStart.NONE, timers=Timers.KEEP)
    roles, given = _roles_and_flags(request, result, host)
    pool = survey_pool(roles) if set(roles) - {Role.EXECUTE} else None
    if roles:
        result.settings = _settings(request, roles, given, result, schedds, pool)
    if settings := result.settings:
        site = survey(host, settings) if host else site_from(request.start_from, settings)
        result.site = replace(site, shares_static_slots=_shares_static_slots(settings, pool, old))
        result.new = render(settings, result.site)
        if Role.EXECUTE in settings.roles:
            result.clauses = site.rules(settings.keep_start).clauses
    is_unreadable = old_file is not None and not old_file.world_readable
    result.changed = result.new != result.old or is_unreadable
    if old_file and result.changed and not request.force and (reason := not_ours(old_file)):
        verb = "remove" if result.new is None else "replace"
        raise Problem(
            f"{path} {reason}. To {verb} it and keep a backup, add --force (with --diff to look first)"
        )
    return result


def not_ours(old_file: ExistingFile) -> str | None:
    """Why init may not touch this file unless forced."""
    if old_file.is_link:
        return "is a link, which init did not make"
    return {
        Provenance.FOREIGN: "was not written by init",
        Provenance.EDITED: "has been edited since init wrote it",
    }.get(provenance(old_file.content))


def _roles_and_flags(
    request: InitRequest, result: InitResult, host: LocalHost | None
) -> tuple[tuple[Role, ...], dict[str, Any]]:
    """The new fragment's roles, and what is settled for them: by a flag, or by the installed fragment."""
    content = result.old or b""
    installed = result.installed.roles if result.installed else ()
    others = [role for role in installed if role not in request.roles]
    if request.remove:
        return tuple(others), _carried_over(content, others)
    others = [role for role in others if host and role in (host.roles or ())]
    restated = {name for role in request.roles for name in FIELDS_OF[role]}
    kept = {name: value for name, value in _carried_over(content, others).items() if name not in restated}
    amended = _carried_over(content, request.roles) if request.amend else {}
    flags = {name: value for name, value in request.given.items() if name in {*restated, "platform"}}
    if flags.get("planner") is False:
        amended.pop("max_cores", None)  # only the planner keeps to caps
    platform = amended.get("platform", THIS_PLATFORM) if request.elsewhere else THIS_PLATFORM
    restated.add("scheduler")  # automation gives it to every host
    for role in Role:
        if unused := [name for name in FIELDS_OF[role] if name in request.given and name not in restated]:
            restated.update(unused)
            words = ", ".join("--" + name.replace("_", "-") for name in unused)
            result.notes.append(f"Ignored without the {role.value} role: {words}.")
    return (*request.roles, *others), {**kept, **amended, "platform": platform, **flags}


def _carried_over(content: bytes, roles: Collection[Role]) -> dict[str, Any]:
    """A fragment's settings for `roles`, less an earlier format's defaults, which were not safe."""
    earlier = settings_in(content, even_if_edited=True)
    if earlier is None:
        return {}
    names = {name for role in roles for name in FIELDS_OF[role]} & earlier.recorded().keys()
    kept = {name: getattr(earlier, name) for name in (*names, "platform")}
    number = format_of(content) or FORMAT
    if number == 1 or (number < _FIRST_WITH_RULES and earlier.timers is Timers.QUICK):
        kept.pop("timers", None)
    if number < _FIRST_WITH_RULES and earlier.keep_start is KeepStart.HEALTH:
        kept.pop("keep_start", None)
    return kept


def _settings(
    request: InitRequest,
    roles: tuple[Role, ...],
    given: dict[str, Any],
    result: InitResult,
    schedds: Mapping[str, str] | ToolError,
    pool: PoolSurvey | None,
) -> Settings:
    if Role.EXECUTE in request.roles and not request.remove:
        installed = result.installed.scheduler if result.installed else None
        given["scheduler"], doubt = choose_schedd(given.get("scheduler"), schedds, installed, request.force)
        if doubt:
            result.not_verified[f"that {given['scheduler']} is the schedd's exact name"] = doubt
    if roles != (Role.EXECUTE,):
        asked = given.get("timers")
        if asked is None and pool is None and result.installed and set(roles) <= set(result.installed.roles):
            asked = _carried_over(result.old or b"", roles).get("timers")  # an outage changes nothing
        given["timers"], note = choose_timers(pool, roles, asked)
        if note:
            result.notes.append(note)
    return Settings(roles=roles, condor_version=request.condor_version, **given)


def _shares_static_slots(settings: Settings, pool: PoolSurvey | None, old: bytes) -> bool | None:
    """Whether serial jobs share dedicated static slots. With no pool to see, the `old` fragment tells."""
    if layout_of(settings) is not SlotLayout.KEEP and settings.policy is not Policy.DEDICATED:
        return True  # the collector has yet to show this host's static slots
    if pool:
        return pool.shares_static_slots
    if f"DEDICATED_SETS_{SCHEDD_PAUSE.name}".encode() not in old:
        return None
    return f"DEDICATED_SETS_{CLAIM_TIMEOUT.name}".encode() not in old
