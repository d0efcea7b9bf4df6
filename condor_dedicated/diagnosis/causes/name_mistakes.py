"""Names the mistake in a DedicatedScheduler value."""

from __future__ import annotations

import re

from condor_dedicated.condor.names import PREFIX, host_of, same_host, schedd_of
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import Pool

OWN_NAME = "each host's own name, where the schedd's belongs"
OTHER_SCHEDD = "another schedd of this pool"
_PLACEHOLDER = re.compile(r"full\.host\.name|[<>]|^(your|my)[._-]|^host\.?name$|(^|\.)example\.(com|org)$")


def wrong_name(pool: Pool, host: Host, said: str, schedd: str | None) -> str:
    named, right = schedd_of(said).lower(), (schedd or "").lower()
    manager = pool.central_manager
    if named in map(str.lower, pool.schedds):
        return (
            OTHER_SCHEDD if said.lower().startswith(PREFIX.lower()) else f"the name lacks {PREFIX} in front"
        )
    if "".join(named.split()) == right or "".join(said.lower().split()) == (PREFIX + right).lower():
        return "the name has a space in it"
    if not said.lower().startswith(PREFIX.lower()):
        return f"the name does not start with {PREFIX}"
    if same_host(host_of(named), host_of(right)):
        if named.rpartition("@")[0] != right.rpartition("@")[0]:
            return (
                "the name ignores the schedd's SCHEDD_NAME"
                if "@" in right
                else "the schedd has no SCHEDD_NAME"
            )
        return (
            "a short name, without the domain"
            if len(named) < len(right)
            else "the schedd's name has no domain"
        )
    if named.partition(".")[0] == right.partition(".")[0]:
        return "the right host in the wrong domain"
    if manager and same_host(named, manager.name):
        return "the central manager, which runs no schedd of that name"
    if same_host(named, host.name):
        return OWN_NAME
    if _PLACEHOLDER.search(named):
        return "a placeholder from an example"
    if re.fullmatch(r"[0-9.]+|\[?[0-9a-f]*:[0-9a-f:]*\]?", named):
        return "an address, where the schedd's name belongs"
    return "no schedd in the pool has that name"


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
