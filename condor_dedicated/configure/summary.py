"""Tells a person what init did."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.configure.daemons import Need
from condor_dedicated.configure.outcome import Outcome, Request

_COMMAND = {Need.RECONFIG: "condor_reconfig", Need.RESTART: "condor_restart -peaceful -daemon startd"}


def results(outcome: Outcome, request: Request) -> Iterator[str]:
    """What became of the file, and the settings in it."""
    if not outcome.changed:
        yield f"No change: {outcome.path} " + ("is up to date." if outcome.new else "does not exist.")
    elif outcome.new is None:
        yield f"{'Would remove' if request.check else 'Removed'} {outcome.path}"
    else:
        yield f"{'Would write' if request.check else 'Wrote'} {outcome.path}"
    changes = outcome.changes
    for name, value in (outcome.settings.recorded() if outcome.settings else {}).items():
        if name in changes:
            yield f"  {_label(name)}{_word(name, value)}   CHANGED from {_word(name, changes[name][0])}"
        elif name != "platform" and (value is not None or name != "group"):
            yield f"  {_label(name)}{_word(name, value)}"
    if outcome.backup:
        yield f"The earlier file is kept as {outcome.backup}"
    if outcome.applied is not Need.NOTHING:
        yield f"Applied with a {outcome.applied.word}."
    if outcome.advertised:
        yield f"The collector shows this host as a resource of {outcome.advertised}."
    if outcome.needs is Need.NOTHING or request.reconfig:
        return
    if not request.elsewhere:
        yield f"HTCondor needs a {outcome.needs.word}: add --reconfig, or run {_COMMAND[outcome.needs]}"
    elif outcome.new:
        yield f"On that host, put it in LOCAL_CONFIG_DIR as {FILE_NAME}, and run {_COMMAND[outcome.needs]}"


def remarks(outcome: Outcome) -> Iterator[str]:
    yield from (f"warning: {override}" for override in outcome.overrides)
    yield from (f"not verified: {what}: {why}" for what, why in outcome.not_verified.items())
    yield from (f"note: {note}" for note in outcome.notes)


def diff(outcome: Outcome) -> str:
    old, new = (
        (content or b"").decode(errors="replace").splitlines() for content in (outcome.old, outcome.new)
    )
    was, now = ("/dev/null" if one is None else str(outcome.path) for one in (outcome.old, outcome.new))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, was, now, lineterm=""))


def _label(name: str) -> str:
    return f"{name.replace('_', '-'):<22}"


def _word(name: str, value: object) -> str:
    if value is None:
        return "none" if name == "group" else "the site's own"
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return scheduler_of(str(value)) if name == "scheduler" else str(value)
