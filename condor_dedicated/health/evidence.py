"""Why a job of the self-test failed, and to which hosts that points."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from condor_dedicated.condor.event_log import EventType
from condor_dedicated.health.job import CapturedJob, what_went_wrong
from condor_dedicated.health.probe import ProbeReport
from condor_dedicated.health.search import Outcome
from condor_dedicated.util.text import host_ranges

_SLOT = re.compile(r"slot[0-9_]+@(?:\S+@)?([\w.-]*\w)")
_NODE = re.compile(r"node ([0-9]+) \(")
_LAUNCHER = "condor_mpirun: "


def failed_start(ran: CapturedJob, hosts: Collection[str], machines: Mapping[str, str]) -> Outcome | None:
    """For a job of which not every node began. `machines` gives hosts by the end of their slots' names."""
    for event in ran.errors:
        if (found := _SLOT.search(event.text)) and (host := machines.get(found[1].lower(), "")) in hosts:
            is_local = event.type is EventType.REMOTE_ERROR
            return Outcome(f"jobs fail on {host}: {what_went_wrong([event])}", {host}, is_local)
    if len(ran.hosts) == len(hosts):
        return None
    late = set(hosts).difference(ran.hosts.values())
    if ran.errors:  # where a starter dies, the shadow cuts the other nodes off, perhaps before they begin
        said = what_went_wrong(ran.errors)
        return Outcome(f"HTCondor fails to start a node; see the StarterLog. It said: {said}", late)
    return Outcome(f"no node starts on {host_ranges(late)}; see the StarterLog there", late, is_local=True)


def failed_links(probe: ProbeReport, hosts: Sequence[str]) -> Outcome | None:
    """The suspects are the hosts with the most links that are down. `hosts` are by node."""
    absent = [(node.number, 0) for node in probe.nodes if not node.arrived]
    down = [(node.number, other) for node in probe.nodes for other in node.unreachable or ()]
    # If node 0 has given up early, the others had no time to arrive.
    if not down and "did not arrive" in (probe.error or ""):
        down = absent
    if not down:
        return None
    ends = Counter(node for link in down for node in set(link))
    if absent and len(absent) < len(hosts) - 1:
        del ends[0]  # another node has reached it
    most = max(ends.values())
    worst = {node for node, links in ends.items() if 2 * links > most}
    callers, called = (host_ranges(hosts[node] for node in side) for side in zip(*down))
    if len(down) > 1 and callers == called:
        failure = f"connections fail to and from {host_ranges(hosts[node] for node in worst)}"
    else:
        failure = f"{callers} cannot connect to {called}"
    return Outcome(failure, {hosts[node] for node in worst})


def failed_run(ran: CapturedJob, otherwise: str) -> Outcome:
    """By the launcher's first message, which names the node on which it saw the failure."""
    lines = [line.strip() for line in ran.err.splitlines() if re.search(r"\w", line)]
    own = next((line.partition(_LAUNCHER)[2] for line in lines if _LAUNCHER in line), "")
    said = next((line for line in lines if _LAUNCHER not in line), "")
    found = _NODE.search(own)
    suspects = [ran.hosts[int(found[1])]] if found and int(found[1]) in ran.hosts else []
    return Outcome("; ".join(filter(None, [own or otherwise, said])), suspects)
