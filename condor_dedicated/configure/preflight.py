"""Judges a planned fragment before anything is written, so that --check and a real run agree."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from condor_dedicated.condor.config.fragment import DRAIN_REASON, FILE_NAME, Policy
from condor_dedicated.condor.config.locations import EXCLUSION
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.apply import Reconfigurer
from condor_dedicated.configure.blocked import blocked_jobs
from condor_dedicated.configure.daemons import LocalDaemon, LocalSlot, Reload
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.plan import InitRequest, InitResult, layout_of
from condor_dedicated.configure.settings import KeepStart, Role, Settings, SlotLayout
from condor_dedicated.configure.site import Site
from condor_dedicated.configure.verify import broken_expressions, overrides
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_FIRST_PARTITIONABLE_BY_DEFAULT = (23, 0)
_TYPES = range(1, 10)
_RESERVING = (
    "Room is made only on hosts where this release's init has run. Run it on the submit host too, "
    "or the schedd may take 5 minutes to notice the room."
)
_NO_EVICTION = (
    "On partitionable slots, {}, a parallel job evicts no other jobs, but waits until they end. "
    "For it to go first, add --slots static or --slots whole-machine. "
    "To have room made for it, run init --reserve-after SECONDS on the central manager."
)


def preflight(request: InitRequest, host: LocalHost, tools: Tools, result: InitResult) -> Reconfigurer:
    """Refuse a plan that would do harm or no good. Otherwise add what was learnt to `result`."""
    settings = result.settings
    with scratch_file(FILE_NAME, result.new) if result.new else nullcontext() as candidate:
        sources = host.sources_with(candidate)
        if settings and candidate:
            _check_folder(host, result)
            result.overrides = overrides(host.reader, settings, candidate, sources)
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
        reserved = startd and startd.jobs and any(slot.drain_reason == DRAIN_REASON for slot in startd.slots)
        if reserved and not (request.force or (settings and Role.EXECUTE in settings.roles)):
            raise Problem(
                "this host is draining for a reservation, and without the fragment that evicts its jobs. "
                "Run reserve JOB --cancel first, or add --force. Nothing was changed"
            )
        if startd and startd.slots and daemons[0].need(startd) is not Reload.NOTHING:
            try:
                result.blocked = list(blocked_jobs(tools, daemons[0], startd.slots))
            except Problem as problem:
                result.notes.append(f"Could not tell whether this blocks a queued job: {problem}")
        if settings:
            result.notes += [
                f"DAEMON_LIST has no {role.daemon}, so the {role.value} settings do nothing on this host yet."
                for role in settings.roles
                if host.roles is not None and role not in host.roles
            ]
            if Role.CENTRAL_MANAGER in settings.roles and settings.reserve_after and result.changed:
                result.notes.append(_RESERVING)
            staying = startd.slots if startd and result.needs is not Reload.RESTART else ()
            result.notes += _rank_notes(settings, host, sources, staying)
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


def _rank_notes(
    settings: Settings, host: LocalHost, sources: Sequence[str], slots: Sequence[LocalSlot]
) -> Iterator[str]:
    """Why a parallel job may wait for other jobs. `slots` are the running ones, if they are to stay."""
    if not _shares_slots(settings):
        return
    names = [name for n in _TYPES for name in (f"NUM_SLOTS_TYPE_{n}", f"SLOT_TYPE_{n}_PARTITIONABLE")]
    found = {
        **host.reader.values(names, "STARTD", sources),
        **host.reader.values(["MAXJOBRETIREMENTTIME"], "STARTD", host.sources_with(None)),
    }
    values = {name: (setting.value or "").lower() for name, setting in found.items()}
    types = [n for n in _TYPES if values.get(f"NUM_SLOTS_TYPE_{n}", "0") != "0"]
    if slots:
        partitionable = any(slot.kind == "Partitionable" for slot in slots)
    elif types:
        partitionable = any(values.get(f"SLOT_TYPE_{n}_PARTITIONABLE") == "true" for n in types)
    else:
        partitionable = _partitionable_by_default(settings)
    if partitionable and settings.slots is SlotLayout.KEEP:
        yield _NO_EVICTION.format("which this host has" if host.reader.exact else "the default since 23.0")
    elif values.get("MAXJOBRETIREMENTTIME", "0") != "0":
        yield (
            f"{found['MAXJOBRETIREMENTTIME'].place} sets MaxJobRetirementTime, "
            "so a parallel job waits that long for a slot that another job has."
        )


def notes_for_elsewhere(settings: Settings, knows_start: bool) -> Iterator[str]:
    """For a host whose configuration is unknown."""
    if Role.EXECUTE in settings.roles and settings.keep_start is KeepStart.HEALTH and not knows_start:
        yield (
            "That host's START is not known here, so parallel jobs will pass all of it, health checks too. "
            "Run init on the host, or add --start-from FILE or --keep-start all."
        )
    if settings.runs_program:
        yield f"That host must have {Site.program}, or a later file must set DEDICATED_PROGRAM."
    if _shares_slots(settings) and settings.slots is SlotLayout.KEEP and _partitionable_by_default(settings):
        yield _NO_EVICTION.format("the default since 23.0")


def _shares_slots(settings: Settings) -> bool:
    return Role.EXECUTE in settings.roles and settings.policy is not Policy.DEDICATED


def _partitionable_by_default(settings: Settings) -> bool:
    return settings.is_at_least(_FIRST_PARTITIONABLE_BY_DEFAULT)
