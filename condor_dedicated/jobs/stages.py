"""The self-test's stages, and what the launcher's probe says about each."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from condor_dedicated.util.text import count, host_ranges, listing

STAGES = ("scheduled", "nodes-started", "chirp", "network", "mpi", "allreduce")


class Status(str, enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it was tried, and the result says nothing about the pool
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Stage:
    id: str
    status: Status
    summary: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class Node:
    """`compilers` has each MPI's mpicc, or None, with the node's default MPI first."""

    number: int
    host: str
    arrived: bool
    chirp: bool | None
    unreachable: tuple[int, ...] | None
    compilers: Mapping[str, str | None]

    @property
    def title(self) -> str:
        return f"node {self.number} ({self.host})"


@dataclass(frozen=True)
class Probe:
    error: str | None
    nodes: tuple[Node, ...]

    def common_mpis(self) -> list[str]:
        return [mpi for mpi in self.nodes[0].compilers if all(mpi in node.compilers for node in self.nodes)]


def read_probe(output: str) -> Probe | None:
    """None if there is no report. A set-up script or a job wrapper may print before it."""
    try:
        document, _ = json.JSONDecoder().raw_decode(output, output.rfind("{", 0, output.index('"schema"')))
        nodes = tuple(
            Node(
                node["node"],
                node["host"] or "an unknown host",
                node["arrived"],
                node["chirp"],
                None if node["unreachable"] is None else tuple(node["unreachable"]),
                {mpi["name"]: mpi["mpicc"] for mpi in node["mpis"]},
            )
            for node in document["nodes"]
        )
        return Probe(document["error"], nodes) if nodes else None
    except (ValueError, KeyError, TypeError):
        return None


def probed_stages(probe: Probe, wanted_mpi: str | None) -> Iterator[Stage]:
    """From chirp to mpi. Each means something only if those before it have passed."""
    said = (probe.error,) if probe.error else ()
    yield _chirp(probe.nodes, said)
    yield _network(probe.nodes, said)
    yield _mpi(probe, wanted_mpi, said)


def _chirp(nodes: Sequence[Node], said: tuple[str, ...]) -> Stage:
    if broken := [node.title for node in nodes if node.chirp is False]:
        return Stage("chirp", Status.FAILED, f"condor_chirp does not work on {listing(broken)}", said)
    sure = [node for node in nodes if node.chirp]
    where = "every node" if len(sure) == len(nodes) else f"{len(sure)} of {len(nodes)} nodes that were heard"
    return Stage("chirp", Status.PASSED if sure else Status.SKIPPED, f"condor_chirp works on {where}")


def _network(nodes: Sequence[Node], said: tuple[str, ...]) -> Stage:
    faults = [f"{node.title} never reached {nodes[0].title}" for node in nodes[1:] if not node.arrived]
    faults += [
        f"{node.title} cannot connect to {listing(nodes[other].title for other in node.unreachable)}"
        for node in nodes
        if node.unreachable
    ]
    if faults:
        advice = "If a firewall is in the way, open a range of TCP ports between the nodes and give --ports."
        return Stage("network", Status.FAILED, faults[0], (*faults[1:], *said, advice))
    if any(node.unreachable is None for node in nodes):
        return Stage("network", Status.FAILED, "the launcher stopped before it could try", said)
    hosts = len({node.host for node in nodes})
    where = f"across {count(hosts, 'host')}" if hosts > 1 else "but all are on one host"
    return Stage("network", Status.PASSED, f"the nodes reach each other, {where}")


def _mpi(probe: Probe, wanted: str | None, said: tuple[str, ...]) -> Stage:
    alike: dict[str, list[str]] = {}
    for node in probe.nodes:
        alike.setdefault(listing(node.compilers) or "no MPI", []).append(node.host)
    details = (*(f"{host_ranges(hosts)}: {mpis}" for mpis, hosts in alike.items()), *said)
    common = probe.common_mpis()
    if not common or (wanted and wanted not in common):
        advice = "Install it on every node, or show where it is with --prefix or --setup."
        missing = f"{wanted} is not on every node" if wanted else "no MPI is on every node"
        return Stage("mpi", Status.FAILED, missing, (*details, advice))
    if said:
        return Stage("mpi", Status.FAILED, "the launcher failed", details)
    return Stage("mpi", Status.PASSED, f"every node has {listing(common)}", details if len(alike) > 1 else ())
