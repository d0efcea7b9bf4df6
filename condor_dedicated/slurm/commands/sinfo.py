"""sinfo. There is one partition, which has all dedicated hosts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from condor_dedicated.launcher.shared.hostlist import compress_hosts, expand_hosts
from condor_dedicated.slurm.commands.formats import Flags, Table, short_duration, show_date, usage
from condor_dedicated.slurm.commands.hosts import NODE_STATES, Node, longest_time, nodes
from condor_dedicated.slurm.options import PARTITION

_OPTIONS = """
    all.a clusters=M exact.e format=o Format=O help hide list-reasons.R local long.l noheader.h Node.N
    nodes=n partition=p responding.r state= states=t summarize.s
"""
_DEFAULTS = {
    "list-reasons": "%20E %N",
    "summarize": "%9P %.5a %.10l %.16F %N",
    "Node": "%{}N %.6D %.9P %6t",
    "": "%9P %.5a %.10l %.6D %.6t %N",
}
_LONG = {
    **_DEFAULTS,
    "list-reasons": "%20E %6t %N",
    "Node": "%{}N %.6D %.9P %.11T %4c %.6m %.8f %20E",
    "": "%9P %.5a %.10l %.6D %.11T %N",
}
_Group = Sequence[Node]


def _counts(group: _Group) -> tuple[int, int, int, int]:
    """How many nodes are allocated, idle and neither, and all of them."""
    busy = sum(node.busy > 0 for node in group)
    idle = sum(node.state == "idle" for node in group)
    return busy, idle, len(group) - busy - idle, len(group)


def _cpus(group: _Group) -> str:
    busy, idle = sum(node.busy for node in group), sum(node.idle for node in group)
    every = sum(node.cpus for node in group)
    return f"{busy}/{idle}/{every - busy - idle}/{every}"


def _of_first(value: Callable[[Node], object]) -> Callable[[_Group], object]:
    return lambda group: value(group[0])


# Nodes share a line if they are alike in those of these fields that are shown.
_OF_NODE: dict[str, Callable[[Node], object]] = {
    "CPUs c CPUS": lambda node: node.cpus,
    "Features f AVAIL_FEATURES": lambda node: node.features,
    "features_act b ACTIVE_FEATURES": lambda node: node.features,
    "Gres G GRES": lambda node: node.gres,
    "Memory m MEMORY": lambda node: node.memory,
    "NodeHost n HOSTNAMES": lambda node: node.name,
    "Reason E REASON": lambda node: node.reason,
    "StateCompact t STATE": lambda node: NODE_STATES[node.state][0],
    "StateLong T STATE": lambda node: node.state,
}
_FIELDS: dict[str, Callable[[_Group], object]] = {
    **{key: _of_first(value) for key, value in _OF_NODE.items()},
    "Available a AVAIL": lambda group: "up",
    "Cluster V CLUSTER": lambda group: PARTITION,
    "CPUsState C CPUS(A/I/O/T)": _cpus,
    "NodeAI A NODES(A/I)": lambda group: "{}/{}".format(*_counts(group)),
    "NodeAIOT F NODES(A/I/O/T)": lambda group: "{}/{}/{}/{}".format(*_counts(group)),
    "NodeList N NODELIST": lambda group: compress_hosts([node.name for node in group]),
    "Nodes D NODES": len,
    "Partition P PARTITION": lambda group: f"{PARTITION}*",
    "PartitionName R PARTITION": lambda group: PARTITION,
    "Time l TIMELIMIT": lambda group: short_duration(longest_time()).replace("UNLIMITED", "infinite"),
}
_TABLE = Table(_FIELDS)


def main(words: Sequence[str]) -> int:
    flags = Flags(words, _OPTIONS)
    if "help" in flags:
        return usage("sinfo", _OPTIONS, _TABLE.listed)
    if flags.words:
        raise ValueError(f"Unrecognized option: {flags.words[0]}")
    selected = _selected(flags)
    defaults = _LONG if "long" in flags else _DEFAULTS
    default = next(text for name, text in defaults.items() if not name or name in flags)
    default = default.format(max([9, *(len(node.name) for node in selected)]))
    columns = _TABLE.columns(
        flags.get("format") or os.environ.get("SINFO_FORMAT") or default, flags.get("Format")
    )
    telling = {key.split()[0].lower() for key in _OF_NODE} & {column.name for column in columns}
    groups: dict[object, list[Node]] = {}
    for node in selected:
        likeness = node if "Node" in flags else tuple(_TABLE.value(name, [node]) for name in telling)
        groups.setdefault(likeness, []).append(node)
    show_date(flags)
    _TABLE.show(columns, groups.values(), "noheader" not in flags)
    return 0


def _selected(flags: Flags) -> list[Node]:
    """Any partition that a job names is this one."""
    names, wanted = expand_hosts(flags.get("nodes")), flags.listed("states", "state")
    if "list-reasons" in flags and not wanted:
        wanted = ["down", "drain"]
    states = {state for word in wanted for state in _states(word.lower())}
    return [
        node
        for node in nodes()
        if (not names or node.name in names) and (not wanted or node.state in states)
        if "responding" not in flags or not node.state.endswith("*")
    ]


def _states(word: str) -> list[str]:
    found = [state for state, (short, _) in NODE_STATES.items() if state.startswith(word) or short == word]
    if not found:
        raise ValueError(f"there is no state {word[:80]} here: give {', '.join(NODE_STATES)}")
    return found
