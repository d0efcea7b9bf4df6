"""Names the mistake in a DedicatedScheduler value."""

from __future__ import annotations

import enum
import re

from condor_dedicated.condor.names import PREFIX, host_of, same_host, schedd_of
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import Pool

_PLACEHOLDER = re.compile(r"full\.host\.name|[<>]|^(your|my)[._-]|^host\.?name$|(^|\.)example\.(com|org)$")


class Mistake(enum.Enum):
    """A way to get the scheduler's name wrong."""

    OTHER_SCHEDD = "another schedd of this pool"
    BARE = f"the name lacks {PREFIX} in front"
    SPACE = "the name has a space in it"
    WRONG_PREFIX = f"the name does not start with {PREFIX}"
    NO_SCHEDD_NAME = "the name ignores the schedd's SCHEDD_NAME"
    EXTRA_SCHEDD_NAME = "the schedd has no SCHEDD_NAME"
    NO_DOMAIN = "a short name, without the domain"
    EXTRA_DOMAIN = "the schedd's name has no domain"
    WRONG_DOMAIN = "the right host in the wrong domain"
    CENTRAL_MANAGER = "the central manager, which runs no schedd of that name"
    OWN_NAME = "each host's own name, where the schedd's belongs"
    PLACEHOLDER = "a placeholder from an example"
    ADDRESS = "an address, where the schedd's name belongs"
    UNKNOWN = "no schedd in the pool has that name"


def wrong_name(pool: Pool, host: Host, said: str, schedd: str | None) -> Mistake:
    named, right = schedd_of(said).lower(), (schedd or "").lower()
    manager, prefixed = pool.central_manager, said.lower().startswith(PREFIX.lower())
    if named in map(str.lower, pool.schedds):
        return Mistake.OTHER_SCHEDD if prefixed else Mistake.BARE
    if "".join(named.split()) == right or "".join(said.lower().split()) == (PREFIX + right).lower():
        return Mistake.SPACE
    if not prefixed:
        return Mistake.WRONG_PREFIX
    if same_host(host_of(named), host_of(right)):
        if named.rpartition("@")[0] != right.rpartition("@")[0]:
            return Mistake.NO_SCHEDD_NAME if "@" in right else Mistake.EXTRA_SCHEDD_NAME
        return Mistake.NO_DOMAIN if len(named) < len(right) else Mistake.EXTRA_DOMAIN
    if named.partition(".")[0] == right.partition(".")[0]:
        return Mistake.WRONG_DOMAIN
    if manager and same_host(named, manager.name):
        return Mistake.CENTRAL_MANAGER
    if same_host(named, host.name):
        return Mistake.OWN_NAME
    if _PLACEHOLDER.search(named):
        return Mistake.PLACEHOLDER
    return Mistake.ADDRESS if re.fullmatch(r"[0-9.]+|\[?[0-9a-f]*:[0-9a-f:]*\]?", named) else Mistake.UNKNOWN


def wrong_quoting(value: str) -> str:
    if re.fullmatch(r'"[^"]*"\s*(#|//).*', value):
        return "a comment follows it on the same line"
    if re.search("[\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb\ufffd]", value):
        return "its quotes are curly ones"
    if "`" in value or "''" in value:
        return "its quotes are `` and '', as an old manual printed them"
    if value.startswith("'"):
        return "it has single quotes"
    return "its quotes do not enclose it" if '"' in value else "it has no quotes"
