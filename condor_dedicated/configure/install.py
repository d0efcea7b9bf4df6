"""Installs a fragment on this host, or renders one for another."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from condor_dedicated.condor.config.locations import put_tools_on_path
from condor_dedicated.condor.config.readers import clear_scratch_files
from condor_dedicated.condor.tools import ToolError, ToolMissing, Tools
from condor_dedicated.configure import files
from condor_dedicated.configure.advice import advise_for_elsewhere
from condor_dedicated.configure.host import LocalHost, find_host, same_file
from condor_dedicated.configure.plan import InitRequest, InitResult, not_ours, plan
from condor_dedicated.configure.pool_survey import survey_pool
from condor_dedicated.configure.preflight import preflight
from condor_dedicated.configure.scheduler import known_schedds
from condor_dedicated.configure.settings import Role
from condor_dedicated.configure.verify import overrides
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_BACKUPS = "condor-dedicated-backups"


def install(request: InitRequest, tools: Tools, progress: Callable[[str], None]) -> InitResult:
    """Make this host's fragment match `request`. On failure the host is as it was."""
    clear_scratch_files()
    host = find_host(tools)
    request = replace(
        request, roles=_roles(request, host), condor_version=request.condor_version or host.version
    )
    schedds = _schedds(request, tools)
    has_startd = Role.EXECUTE in request.roles and (not host.roles or Role.EXECUTE in host.roles)
    if request.reconfig and has_startd and not request.check:
        answer = known_schedds(tools) if request.remove else schedds
        if isinstance(answer, ToolError):
            raise Problem(
                f"--reconfig cannot confirm a change without the collector ({answer}). Nothing was changed. "
                "With --scheduler and without --reconfig, init needs no pool"
            )
    with _os_errors_explained(host.path), ExitStack() as undo:
        if not request.check and (host.path.parent.exists() or not request.remove):
            undo.enter_context(files.folder_made(host.path.parent))
            _lock(undo, host.path, request)
        old_file = files.existing(host.path)
        result = plan(request, host.path, old_file, schedds, host, partial(survey_pool, tools, host))
        reconfigurer = preflight(request, host, tools, result)
        if request.check:
            return result
        if request.reconfig:
            reconfigurer.require_daemons(() if request.remove else request.roles)
            undo.enter_context(reconfigurer.reverted_on_failure())
        if result.changed:
            _write(undo, result, host.path, old_file, host.path.parent.parent / _BACKUPS)
        if result.settings and host.reader.sources:
            _read_back(host, tools, result)
        if request.reconfig:
            reconfigurer.apply(result, request.wait, progress)
    return result


def render_for_elsewhere(request: InitRequest, tools: Tools, path: Path | None) -> InitResult:
    """Render a fragment for another host, into `path` or only into the result."""
    put_tools_on_path(tools)
    request = replace(request, roles=request.roles or (tuple(Role) if request.remove else (Role.EXECUTE,)))
    if request.condor_version is None:
        with suppress(Problem, OSError):  # this host's configuration is beside the point
            request = replace(request, condor_version=find_host(tools).version)
    schedds = _schedds(request, tools)
    if path is None:
        result = plan(request, None, None, schedds)
    else:
        with _os_errors_explained(path), ExitStack() as undo:
            if not request.check:
                _lock(undo, path, request)
            old_file = files.existing(path)
            # An empty file, as mktemp makes, holds nothing to lose.
            if old_file and not (old_file.content or old_file.is_link or request.remove):
                old_file = None
            result = plan(request, path, old_file, schedds)
            if result.changed and not request.check:
                _write(undo, result, path, old_file, Path(os.path.expanduser(f"~/.{_BACKUPS}")))
    if result.settings:
        result.not_verified["the fragment with its host's own configuration"] = "it was not installed here"
        advise_for_elsewhere(result, tools)
    result.needs = result.need_by_files
    return result


def _roles(request: InitRequest, host: LocalHost) -> tuple[Role, ...]:
    if request.roles or request.remove:
        return request.roles or tuple(Role)
    if host.roles == ():
        raise Problem(
            f"DAEMON_LIST ({host.reader.basics['DAEMON_LIST'].place}) has no STARTD, SCHEDD or NEGOTIATOR, "
            "so there is nothing to configure here. Run init on the execute nodes, or choose a --role"
        )
    return host.roles or (Role.EXECUTE,)


def _schedds(request: InitRequest, tools: Tools) -> Mapping[str, str] | ToolError:
    wanted = Role.EXECUTE in request.roles and not request.remove
    if wanted and not request.given.get("scheduler") and not tools.find("condor_status"):
        raise ToolMissing(
            "HTCondor is not installed here, or its tools are not on PATH. "
            "To write the fragment all the same, give the schedd's name with --scheduler"
        )
    return known_schedds(tools) if wanted else {}


def _lock(undo: ExitStack, path: Path, request: InitRequest) -> None:
    undo.enter_context(files.locked(path.parent, 2 * request.wait))
    files.clear_leftovers(path.parent)


def _write(
    undo: ExitStack, result: InitResult, path: Path, old_file: files.ExistingFile | None, backups: Path
) -> None:
    if old_file and not_ours(old_file):
        result.backup = undo.enter_context(files.backed_up(path, old_file.content, backups))
    undo.enter_context(files.replaced(path, result.new))


def _read_back(host: LocalHost, tools: Tools, result: InitResult) -> None:
    """Preflight gave HTCondor a list of files. Check that it finds the fragment by itself too."""
    assert result.settings
    reader = find_host(tools).reader
    if not any(same_file(source, host.path) for source in reader.sources):
        raise Problem(
            f"HTCondor does not read {host.path}. Does LOCAL_CONFIG_DIR_EXCLUDE_REGEXP match its name?"
        )
    result.overrides = overrides(reader, result.settings, result.site, host.path)


@contextmanager
def _os_errors_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = " Free some space." if error.errno == errno.ENOSPC else ""
        if isinstance(error, PermissionError):
            elevated = "from an elevated prompt (Run as administrator)"
            hint = f" Run init {'as root' if THIS_PLATFORM is Platform.UNIX else elevated}."
        where = f" ({error.filename})" if error.filename and error.filename != str(path) else ""
        why = f"{error.strerror or error}{where}.{hint}"
        raise Problem(f"cannot update {path}: {why} Nothing was changed") from None
