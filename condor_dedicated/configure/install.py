"""init's two courses: install a fragment on this host, or render one for another."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.tools import ToolError, ToolMissing, Tools
from condor_dedicated.configure import advice, files
from condor_dedicated.configure.host import Host, find_host, reach_tools, same_file
from condor_dedicated.configure.outcome import Outcome, Request
from condor_dedicated.configure.plan import not_ours, plan
from condor_dedicated.configure.scheduler import known_schedds
from condor_dedicated.configure.settings import Role
from condor_dedicated.configure.trial import try_out
from condor_dedicated.configure.verify import overrides
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_BACKUPS = "condor-dedicated-backups"


def install(request: Request, tools: Tools, progress: Callable[[str], None]) -> Outcome:
    """Make this host's fragment match `request`. On failure the host is as it was."""
    host = find_host(tools)
    request = replace(
        request, roles=_roles(request, host), condor_version=request.condor_version or host.version
    )
    schedds = _schedds(request, tools)
    if (
        request.reconfig
        and not request.check
        and Role.EXECUTE in set(request.roles) & set(host.roles or Role)
    ):
        answer = known_schedds(tools) if request.remove else schedds
        if isinstance(answer, ToolError):
            raise Problem(
                f"--reconfig cannot confirm a change without the collector ({answer}). Nothing was changed. "
                "With --scheduler and without --reconfig, init needs no pool"
            )
    with _explained(host.path), ExitStack() as undo:
        if not request.check and (host.path.parent.exists() or not request.remove):
            undo.enter_context(files.folder_made(host.path.parent))
            _take_turn(undo, host.path, request)
        there = files.existing(host.path)
        outcome = plan(request, host.path, there, schedds, host.roles or ())
        rollout = try_out(request, host, tools, outcome)
        if request.check:
            return outcome
        if request.reconfig:
            rollout.require_daemons(() if request.remove else request.roles)
            undo.enter_context(rollout.reverted_on_failure())
        if outcome.changed:
            _write(undo, outcome, host.path, there, host.path.parent.parent / _BACKUPS)
        if outcome.settings and host.reader.sources:
            _read_back(host, tools, outcome)
        if request.reconfig:
            rollout.apply(outcome, request.wait, progress)
    return outcome


def render_for_elsewhere(request: Request, tools: Tools, path: Path | None) -> Outcome:
    """Render a fragment for another host, into `path` or only into the outcome."""
    reach_tools(tools)
    request = replace(request, roles=request.roles or (tuple(Role) if request.remove else (Role.EXECUTE,)))
    if request.condor_version is None:
        with suppress(Problem, OSError):  # this host's configuration is beside the point
            request = replace(request, condor_version=find_host(tools).version)
    schedds = _schedds(request, tools)
    if path is None:
        outcome = plan(request, None, None, schedds)
    else:
        with _explained(path), ExitStack() as undo:
            if not request.check:
                _take_turn(undo, path, request)
            there = files.existing(path)
            # An empty file, as mktemp makes, holds nothing to lose.
            empty = there is not None and not (there.content or there.is_link or request.remove)
            outcome = plan(request, path, None if empty else there, schedds)
            if outcome.changed and not request.check:
                _write(
                    undo, outcome, path, None if empty else there, Path(os.path.expanduser(f"~/.{_BACKUPS}"))
                )
    if outcome.settings:
        outcome.not_verified["the fragment with its host's own configuration"] = "it was not installed here"
        outcome.notes += advice.on_rank_elsewhere(outcome.settings)
    outcome.needs = outcome.need_by_files
    return outcome


def _roles(request: Request, host: Host) -> tuple[Role, ...]:
    if request.roles or request.remove:
        return request.roles or tuple(Role)
    if host.roles == ():
        raise Problem(
            f"DAEMON_LIST ({host.reader.basics['DAEMON_LIST'].place}) has neither STARTD nor SCHEDD, so "
            "there is nothing to configure here. Run init on the execute nodes, or choose a role with --role"
        )
    return host.roles or (Role.EXECUTE,)


def _schedds(request: Request, tools: Tools) -> Mapping[str, str] | ToolError:
    wanted = Role.EXECUTE in request.roles and not request.remove
    if wanted and request.scheduler is None and not tools.find("condor_status"):
        raise ToolMissing(
            "HTCondor is not installed here, or its tools are not on PATH. "
            "To write the fragment all the same, give the schedd's name with --scheduler"
        )
    return known_schedds(tools) if wanted else {}


def _take_turn(undo: ExitStack, path: Path, request: Request) -> None:
    undo.enter_context(files.locked(path.parent, 2 * request.wait))
    files.clear_leftovers(path.parent)


def _write(
    undo: ExitStack, outcome: Outcome, path: Path, there: files.Existing | None, backups: Path
) -> None:
    if there and not_ours(there):
        outcome.backup = undo.enter_context(files.backed_up(path, there.content, backups))
    undo.enter_context(files.replaced(path, outcome.new))


def _read_back(host: Host, tools: Tools, outcome: Outcome) -> None:
    """The trial stood in for HTCondor's own walk through the files. This is the real one."""
    assert outcome.settings
    reader = find_host(tools).reader
    if not any(same_file(source, host.path) for source in reader.sources):
        raise Problem(
            f"HTCondor does not read {host.path}. Does LOCAL_CONFIG_DIR_EXCLUDE_REGEXP match its name?"
        )
    outcome.overrides = overrides(reader, outcome.settings, host.path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = ""
        if isinstance(error, PermissionError):
            windows = THIS_PLATFORM is Platform.WINDOWS
            hint = (
                " Run init from an elevated prompt (Run as administrator)."
                if windows
                else " Run init as root."
            )
        elif error.errno == errno.ENOSPC:
            hint = " Free some space."
        where = f" ({error.filename})" if error.filename and error.filename != str(path) else ""
        raise Problem(
            f"cannot update {path}: {error.strerror or error}{where}.{hint} Nothing was changed"
        ) from None
