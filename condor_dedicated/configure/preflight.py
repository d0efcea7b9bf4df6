"""Judges a planned fragment before anything is written, so that --check and a real run agree."""

from __future__ import annotations

import re
from contextlib import nullcontext, suppress
from pathlib import Path

from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.config.fragment import DRAIN, DRAIN_REASON, FILE_NAME
from condor_dedicated.condor.config.locations import EXCLUSION
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.advice import advise
from condor_dedicated.configure.apply import Reconfigurer
from condor_dedicated.configure.blocked import blocked_jobs
from condor_dedicated.configure.daemons import DaemonState, LocalDaemon, Reload
from condor_dedicated.configure.exposure import exposed_jobs, exposure
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.plan import InitRequest, InitResult, layout_of
from condor_dedicated.configure.render import settings_in
from condor_dedicated.configure.settings import Role
from condor_dedicated.configure.site import Site
from condor_dedicated.configure.site_config import SiteConfig
from condor_dedicated.configure.verify import broken_expressions, overrides
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_HEEDS_DRAIN = b"DEDICATED_DRAIN_FILE"  # in a fragment that keeps a drained host closed


def preflight(request: InitRequest, host: LocalHost, tools: Tools, result: InitResult) -> Reconfigurer:
    """Refuse a plan that would do harm or no good. Otherwise add what was learnt to `result`."""
    settings = result.settings
    with scratch_file(FILE_NAME, result.new) if result.new else nullcontext() as candidate:
        sources = host.sources_with(candidate)
        if settings and candidate:
            _check_folder(host, result)
            result.overrides = overrides(host.reader, settings, result.site, candidate, sources)
            if not request.force and (vital := [str(one) for one in result.overrides if one.vital]):
                raise Problem(
                    "\n".join([*vital, "Remove that and run init again, or add --force. Nothing was changed"])
                )
        if not host.reader.exact:
            result.not_verified["the fragment with this host's own configuration"] = (
                "condor_config_val was not found, so HTCondor has not read it"
            )
        elif any(one and Role.EXECUTE in one.roles for one in (settings, result.installed)):
            _check_expressions(host, tools, result, candidate)

        daemons = [
            LocalDaemon.read(host.reader, sources, role, layout_of(settings), layout_of(result.installed))
            for role in (settings.roles if settings and result.upgraded_from else request.roles)
            if host.roles is None or role in host.roles
        ]
        reconfigurer = Reconfigurer(tools, daemons)
        result.needs = reconfigurer.need(otherwise=result.need_by_files)
        result.notes += [
            f"As {why}, it was not compared with the files." for why in reconfigurer.errors.values()
        ]
        startd = reconfigurer.running.get(Role.EXECUTE)
        if _HEEDS_DRAIN in (result.old or b"") and _HEEDS_DRAIN not in (result.new or b""):
            _check_drain(request, host, result, startd)
        if startd and startd.jobs:
            _check_running_jobs(request, host, result, startd)
        if startd and startd.slots and daemons[0].need(startd) is not Reload.NOTHING:
            try:
                result.blocked = list(blocked_jobs(tools, daemons[0], startd.slots))
            except Problem as problem:
                result.notes.append(f"Could not tell whether this blocks a queued job: {problem}")
        staying = startd.slots if startd and result.needs is not Reload.RESTART else ()
        advise(result, host, tools, staying)
    return reconfigurer


def _check_folder(host: LocalHost, result: InitResult) -> None:
    pattern = host.reader.basics.get(EXCLUSION)
    with suppress(re.error):  # a pattern that only PCRE knows is left to the reading back
        if pattern and re.search(pattern.value or "", FILE_NAME):
            raise Problem(f"{EXCLUSION} ({pattern.place}) matches {FILE_NAME}, so HTCondor would not read it")
    named = host.reader.basics.get("LOCAL_CONFIG_DIR")
    if named is None or " " not in str(host.path.parent):
        return
    cure = "its short name, which dir /x shows" if THIS_PLATFORM is Platform.WINDOWS else "a link without one"
    complaint = (
        f"LOCAL_CONFIG_DIR ({named.place}) has a space in {host.path.parent}. "
        f"HTCondor takes a space to separate two folders, and reads neither. Give the folder by {cure}"
    )
    if host.reader.exact:
        raise Problem(complaint)
    result.notes.append(complaint + ".")


def _check_expressions(host: LocalHost, tools: Tools, result: InitResult, candidate: Path | None) -> None:
    engine = find_engine(tools)
    if engine is None:
        result.not_verified["that the policy expressions parse"] = "HTCondor's bindings are not installed"
    elif complaints := broken_expressions(host, engine, candidate):
        raise Problem(
            "\n".join([*complaints, "Correct or remove that and run init again. Nothing was changed"])
        )


def _check_drain(
    request: InitRequest, host: LocalHost, result: InitResult, startd: DaemonState | None
) -> None:
    """Refuse to open a host that `drain` has closed."""
    in_slots = (slot.drained_for for slot in (startd.slots if startd else ()))
    reason = next((text for text in in_slots if text != "undefined"), None) or _saved_drain(host)
    if reason is None:
        return
    opening = f"host is drained ({reason}), and without its fragment jobs can start here"
    if not request.force:
        raise Problem(
            f"this {opening}. Open it first with condor-dedicated drain HOST --cancel, or add --force. "
            "Nothing was changed"
        )
    result.notes.append(f"This {opening}.")


def _saved_drain(host: LocalHost) -> str | None:
    """The reason that a startd would read back at its start. The fragment appends each change to a file."""
    found = host.reader.values(["SPOOL", "HOSTNAME"], "STARTD", host.sources_with(None))
    with suppress(KeyError, OSError):
        file = Path(found["SPOOL"].value or "", f"dedicated_drain.{found['HOSTNAME'].value}")
        changes, _ = parse_long(decode(file.read_bytes()))
        return changes[-1].string(DRAIN) if changes else None
    return None


def _check_running_jobs(
    request: InitRequest, host: LocalHost, result: InitResult, startd: DaemonState
) -> None:
    """Refuse to take the fragment from under jobs that it protects."""
    leaving = not (result.settings and Role.EXECUTE in result.settings.roles)
    is_reserved = any(slot.drain_reason == DRAIN_REASON for slot in startd.slots)
    if is_reserved and result.changed and not request.force:
        raise Problem(
            "this host is draining for an earlier release's reservation, and without its fragment that "
            "evicts its jobs. Run condor_drain -cancel for it first, or add --force. Nothing was changed"
        )
    site = Site(SiteConfig.of_host(host)) if leaving else result.site
    old = result.installed or settings_in(result.old or b"", even_if_edited=True)
    result.exposed = exposed_jobs(startd.slots, site, old, result.settings)
    if leaving and result.exposed and not request.force:
        raise Problem(
            f"{exposure(result.exposed)}. Wait until that is over, or add --force. Nothing was changed"
        )
