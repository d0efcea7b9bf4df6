"""Decides what the fragment should hold, from the flags, the host, the pool and the file that is there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from condor_dedicated.condor.config.fragment import FORMAT, Provenance, format_of, provenance
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.configure.blocked import BlockedJob
from condor_dedicated.configure.daemons import Reload
from condor_dedicated.configure.files import ExistingFile
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.render import render, settings_in
from condor_dedicated.configure.scheduler import choose_schedd
from condor_dedicated.configure.settings import FIELDS_OF, Role, Settings, SlotLayout
from condor_dedicated.configure.site import site_from, survey
from condor_dedicated.configure.start import Clause
from condor_dedicated.configure.timers import TimerChoice
from condor_dedicated.configure.verify import Override
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM

_FORMAT_1 = {"keep_start": "none", "timers": "keep"}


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
    start: list[Clause] = field(default_factory=list)
    blocked: list[BlockedJob] = field(default_factory=list)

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
        if self.upgraded_from == 1:  # what it did, before there was a choice
            old |= {name: value for name, value in _FORMAT_1.items() if name in old}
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
    timers: TimerChoice | None = None,
) -> InitResult:
    """`request` has its roles filled in. The host's other roles keep their installed settings."""
    result = InitResult(path, old=old_file.content if old_file else None)
    installed = result.installed = settings_in(old_file.content) if old_file else None
    if request.remove:
        staying = tuple(role for role in installed.roles if role not in request.roles) if installed else ()
        if installed and staying:
            result.settings = replace(installed, roles=staying, condor_version=request.condor_version)
    else:
        if request.amend and old_file and (earlier := settings_in(old_file.content, even_if_edited=True)):
            kept = {name: getattr(earlier, name) for role in request.roles for name in FIELDS_OF[role]}
            if format_of(old_file.content) == 1 or not set(earlier.roles) - {Role.EXECUTE}:
                kept.pop("timers", None)  # never chosen
            request = replace(request, given={**kept, **request.given})
        result.settings = _settings(request, result, schedds, timers)
        for role in (host and host.roles) or ():
            if installed and role in installed.roles and role not in request.roles:
                result.settings = result.settings.with_role_of(installed, role)
    if settings := result.settings:
        site = survey(host, settings) if host else site_from(request.start_from, settings)
        result.new, result.start = render(settings, site), site.clauses(settings.keep_start)
    result.changed = result.new != result.old or not (old_file is None or old_file.world_readable)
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


def _settings(
    request: InitRequest,
    result: InitResult,
    schedds: Mapping[str, str] | ToolError,
    timers: TimerChoice | None,
) -> Settings:
    given = {"platform": THIS_PLATFORM, **request.given}
    asked = given.pop("scheduler", None)
    if Role.EXECUTE in request.roles:
        installed = result.installed.scheduler if result.installed else None
        given["scheduler"], doubt = choose_schedd(asked, schedds, installed, request.force)
        if doubt:
            result.not_verified[f"that {given['scheduler']} is the schedd's exact name"] = doubt
    used = {name for role in request.roles for name in FIELDS_OF[role]}
    if "timers" in used and "timers" not in given:
        if timers:
            given["timers"] = timers.value
            result.notes += filter(None, [timers.note])
        elif result.installed and format_of(result.old or b"") != 1:
            given["timers"] = result.installed.timers  # an outage changes nothing
    for role in Role:
        if unused := [
            "--" + name.replace("_", "-") for name in FIELDS_OF[role] if name in given.keys() - used
        ]:
            used.update(FIELDS_OF[role])
            result.notes.append(f"Ignored without the {role.value} role: {', '.join(unused)}.")
    return Settings(roles=request.roles, condor_version=request.condor_version, **given)
