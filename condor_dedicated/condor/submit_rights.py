"""Asks this host's schedd whether it would take a job from this user. `condor_submit -dry-run` never does."""

from __future__ import annotations

import enum
import os
import re
from contextlib import suppress
from typing import NamedTuple

from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.tools import ToolError, Tools


class RefusalKind(str, enum.Enum):
    """A reason for which a schedd takes no job from a user."""

    ROOT = "root"
    DENIED = "denied"  # by ALLOW_WRITE or DENY_WRITE
    DISABLED = "disabled"  # with condor_qusers
    UNKNOWN_USER = "unknown-user"  # under ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY


class SubmitRefusal(NamedTuple):
    """A schedd's refusal of `user`, with any words of its own."""

    kind: RefusalKind
    user: str
    said: str = ""


def refusal(tools: Tools) -> SubmitRefusal | None:
    """Why the schedd would refuse this user. None also if it is silent, which doctor finds by itself."""
    with suppress(ToolError):
        ping = tools.attempt("condor_ping", "-type", "schedd", "-verbose", "WRITE")
        if denied := re.search(r'Received "DENIED" from server for user (\S+).*', ping.out + ping.err):
            return SubmitRefusal(RefusalKind.DENIED, denied[1], denied[0])
        if mapped := re.search(r"^Remote Mapping: +(\S+)", ping.out, re.MULTILINE):
            return _of_user(tools, mapped[1])
    return None


def _of_user(tools: Tools, user: str) -> SubmitRefusal | None:
    name = user.partition("@")[0]
    # With a token, root may stand for an ordinary user.
    if name in ("root", "condor") and hasattr(os, "geteuid") and os.geteuid() == 0:
        return SubmitRefusal(RefusalKind.ROOT, user)
    records, _ = parse_long(tools.run("condor_qusers", "-long"))
    # The schedd may file a user under its own UID_DOMAIN, whichever domain the user came with.
    exact = [it for it in records if it.string("User") == user]
    own = exact or [it for it in records if it.string("Owner") == name]
    if own and all(it.get("Enabled") in ("0", "false") for it in own):
        return SubmitRefusal(RefusalKind.DISABLED, user, own[0].string("DisableReason") or "")
    if not own:
        setting = tools.attempt("condor_config_val", "-schedd", "ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY")
        if setting.out.strip().lower() == "true":
            return SubmitRefusal(RefusalKind.UNKNOWN_USER, user)
    return None
