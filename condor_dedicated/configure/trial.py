"""Judges a planned fragment before anything is written, so that --check and a real run agree."""

from __future__ import annotations

import re
from contextlib import ExitStack, suppress
from pathlib import Path

from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.condor.config.locations import EXCLUSION
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure import advice
from condor_dedicated.configure.daemons import Goal, Need
from condor_dedicated.configure.host import Host
from condor_dedicated.configure.outcome import Outcome, Request, layout_of
from condor_dedicated.configure.rollout import Rollout
from condor_dedicated.configure.settings import Role
from condor_dedicated.configure.verify import broken_expressions, overrides
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform


def try_out(request: Request, host: Host, tools: Tools, outcome: Outcome) -> Rollout:
    """Refuse a plan that would do harm or no good. Otherwise add what was learnt to `outcome`."""
    settings = outcome.settings
    with ExitStack() as stack:
        candidate = stack.enter_context(scratch_file(FILE_NAME, outcome.new)) if outcome.new else None
        before, after = host.around_fragment()
        sources = [*before, *([str(candidate)] if candidate else []), *after]
        if settings and candidate:
            _check_folder(host, outcome)
            outcome.overrides = overrides(host.reader, settings, candidate, sources)
            if not request.force and (vital := [str(one) for one in outcome.overrides if one.vital]):
                raise Problem(
                    "\n".join([*vital, "Remove that and run init again, or add --force. Nothing was changed"])
                )
        if not host.reader.exact:
            outcome.not_verified["the fragment with this host's own configuration"] = (
                "condor_config_val was not found, so HTCondor has not read it"
            )
        elif any(one and Role.EXECUTE in one.roles for one in (settings, outcome.installed)):
            _check_expressions(host, tools, outcome, candidate)

        goals = [
            Goal.read(host.reader, sources, role, layout_of(settings), layout_of(outcome.installed))
            for role in request.roles
            if host.roles is None or role in host.roles
        ]
        rollout = Rollout(tools, goals)
        outcome.needs = rollout.need(otherwise=outcome.need_by_files)
        outcome.notes += [f"As {why}, it was not compared with the files." for why in rollout.silent.values()]
        if settings:
            outcome.notes += [
                f"DAEMON_LIST has no {role.daemon}, so the {role.value} settings do nothing on this host yet."
                for role in settings.roles
                if host.roles is not None and role not in host.roles
            ]
            startd = rollout.running.get(Role.EXECUTE)
            staying = startd.slots if startd and outcome.needs is not Need.RESTART else ()
            outcome.notes += advice.on_rank(settings, host, sources, staying)
    return rollout


def _check_folder(host: Host, outcome: Outcome) -> None:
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
    outcome.notes.append(complaint + ".")


def _check_expressions(host: Host, tools: Tools, outcome: Outcome, candidate: Path | None) -> None:
    engine = find_engine(tools)
    if engine is None:
        outcome.not_verified["that the policy expressions parse"] = "HTCondor's bindings are not installed"
    elif complaints := broken_expressions(host, engine, candidate):
        raise Problem(
            "\n".join([*complaints, "Correct or remove that and run init again. Nothing was changed"])
        )
