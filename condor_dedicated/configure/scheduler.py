"""Finds the exact name of the schedd that the administrator means."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from condor_dedicated.condor.names import host_of, matching_schedds
from condor_dedicated.condor.queries import evaluated
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.settings import checked_schedd
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing


def known_schedds(tools: Tools) -> dict[str, str] | ToolError:
    """The host of each schedd in the collector, by name, or why there is no answer."""
    try:
        return {row[0]: row[1] for row in evaluated(tools, "schedds", ("Name", "Machine"))}
    except ToolError as error:
        return error


def choose_schedd(
    asked: str | None, known: Mapping[str, str] | ToolError, installed: str | None, force: bool
) -> tuple[str, str | None]:
    """The schedd's name, and why the collector did not confirm it, if it did not.

    `installed` is the name in this host's fragment. It stands while the pool cannot confirm it.
    """
    if asked is None:
        return checked_schedd(_only(known)), None
    if isinstance(known, ToolError):
        doubt = f"the collector could not be asked ({known})"
    elif matches := matching_schedds(asked, known):
        if len(matches) > 1:
            raise Problem(f"{asked} could mean {listing(matches, 20)}. Give --scheduler one of these names")
        return checked_schedd(matches[0]), None
    else:
        doubt = "the collector knows no such schedd"
    # Otherwise an outage would turn the full name back into the short one that was typed.
    kept = installed or ""
    if len(asked) <= len(kept) and matching_schedds(asked, {kept: host_of(kept)}):
        return kept, doubt
    if not (isinstance(known, ToolError) or force):
        raise Problem(
            f"the collector knows no schedd called {asked}. {_suggestion(asked, known)} "
            "To write the name as it is, add --force"
        )
    if "." not in host_of(asked):
        doubt += (
            ". A schedd's name usually ends in its host's full name, and a short one then matches nothing"
        )
    return asked, doubt


def _only(known: Mapping[str, str] | ToolError) -> str:
    if isinstance(known, ToolError):
        raise Problem(f"cannot ask the collector for the schedd's name ({known}). Give it with --scheduler")
    if not known:
        raise Problem(
            "the collector answers, but knows no schedd. Start HTCondor on the submit host, "
            "or give the schedd's name with --scheduler NAME --force"
        )
    if len(known) > 1:
        raise Problem(
            f"the pool has {len(known)} schedds: {listing(sorted(known), 20)}. Choose one with --scheduler"
        )
    return next(iter(known))


def _suggestion(asked: str, known: Mapping[str, str]) -> str:
    if not known:
        return "It knows none at all: is HTCondor running on the submit host?"
    spellings = {
        spelling.lower(): name
        for name in known
        for spelling in (name, host_of(name), host_of(name).split(".")[0])
    }
    if near := difflib.get_close_matches(asked.lower(), spellings, 1):
        return f"Did you mean {spellings[near[0]]}?"
    return f"It knows {listing(sorted(known), 20)}."
