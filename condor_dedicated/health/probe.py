"""The self-test's stages, and what the launcher's probe says about each."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from condor_dedicated.util.text import count, host_ranges, listing

STAGES = ("scheduled", "nodes-started", "chirp", "network", "mpi", "allreduce")
_MEMLOCK = 2**30  # bytes. systemd's default is 8 MiB, and MPIs ask for no limit
MEMLOCK_ADVICE = (
    "Set LimitMEMLOCK=infinity with `systemctl edit condor` on those hosts, and restart HTCondor."
)
FIREWALL_ADVICE = "If a firewall is in the way, open a range of TCP ports between the nodes and give --ports."


class StageStatus(str, enum.Enum):
    """The verdict on a stage."""

    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it was tried, and the result says nothing about the pool
    SKIPPED = "skipped"


PASSED, FAILED, UNKNOWN, SKIPPED = StageStatus


@dataclass(frozen=True)
class StageResult:
    """The result of one stage of the self-test."""

    id: str
    status: StageStatus
    summary: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProbedNode:
    """One node in the probe's report. `compilers` has each MPI's mpicc, or None, the default MPI first."""

    number: int
    host: str
    arrived: bool
    chirp: bool | None
    unreachable: tuple[int, ...] | None
    compilers: Mapping[str, str | None]
    infiniband: bool = False
    memlock: int | None = None  # bytes
    received: Mapping[int, float] = field(default_factory=dict)  # bytes a second, by the node that sent them

    @property
    def memlock_fault(self) -> str | None:
        if not self.infiniband or self.memlock is None or self.memlock >= _MEMLOCK:
            return None
        return f"may lock only {self.memlock // 1024} KiB, too little for InfiniBand"

    @property
    def title(self) -> str:
        return f"node {self.number} ({self.host})"


@dataclass(frozen=True)
class ProbeReport:
    """The report of the launcher's --probe."""

    error: str | None
    nodes: tuple[ProbedNode, ...]

    def common_mpis(self) -> list[str]:
        return [mpi for mpi in self.nodes[0].compilers if all(mpi in node.compilers for node in self.nodes)]


def read_probe(output: str) -> ProbeReport | None:
    """None if there is no report. A set-up script or a job wrapper may print before it."""
    try:
        document, _ = json.JSONDecoder().raw_decode(output, output.rfind("{", 0, output.index('"schema"')))
        nodes = tuple(
            ProbedNode(
                node["node"],
                node["host"] or "an unknown host",
                node["arrived"],
                node["chirp"],
                None if node["unreachable"] is None else tuple(node["unreachable"]),
                {mpi["name"]: mpi["mpicc"] for mpi in node["mpis"]},
                bool(node.get("infiniband")),
                node.get("memlock"),
                {link["node"]: link["bytes_per_second"] for link in node.get("received", ())},
            )
            for node in document["nodes"]
        )
        return ProbeReport(document["error"], nodes) if nodes else None
    except (ValueError, KeyError, TypeError):
        return None


def probed_stages(probe: ProbeReport, wanted_mpi: str | None) -> Iterator[StageResult]:
    """From chirp to mpi. Each means something only if those before it have passed."""
    errors = (probe.error,) if probe.error else ()
    yield _chirp(probe.nodes, errors)
    yield _network(probe.nodes, errors)
    yield _mpi(probe, wanted_mpi, errors)


def _chirp(nodes: Sequence[ProbedNode], errors: tuple[str, ...]) -> StageResult:
    if broken := [node.title for node in nodes if node.chirp is False]:
        return StageResult("chirp", FAILED, f"condor_chirp does not work on {listing(broken)}", errors)
    sure = [node for node in nodes if node.chirp]
    where = "every node" if len(sure) == len(nodes) else f"{len(sure)} of {len(nodes)} nodes that were heard"
    return StageResult("chirp", PASSED if sure else SKIPPED, f"condor_chirp works on {where}")


def _network(nodes: Sequence[ProbedNode], errors: tuple[str, ...]) -> StageResult:
    faults = [f"{node.title} never reached {nodes[0].title}" for node in nodes[1:] if not node.arrived]
    faults += [
        f"{node.title} cannot connect to {listing(nodes[other].title for other in node.unreachable)}"
        for node in nodes
        if node.unreachable
    ]
    if faults:
        return StageResult("network", FAILED, faults[0], (*faults[1:], *errors, FIREWALL_ADVICE))
    if any(node.unreachable is None for node in nodes):
        return StageResult("network", FAILED, "the launcher stopped before it could try", errors)
    if short := [node for node in nodes if node.memlock_fault]:
        where = host_ranges(node.host for node in short)
        return StageResult("network", FAILED, f"jobs on {where} {short[0].memlock_fault}", (MEMLOCK_ADVICE,))
    hosts = len({node.host for node in nodes})
    where = f"across {count(hosts, 'host')}" if hosts > 1 else "but all are on one host"
    return StageResult("network", PASSED, f"the nodes reach each other, {where}")


def _mpi(probe: ProbeReport, wanted: str | None, errors: tuple[str, ...]) -> StageResult:
    alike: dict[str, list[str]] = {}
    for node in probe.nodes:
        alike.setdefault(listing(node.compilers) or "no MPI", []).append(node.host)
    details = (*(f"{host_ranges(hosts)}: {mpis}" for mpis, hosts in alike.items()), *errors)
    common = probe.common_mpis()
    if not common or (wanted and wanted not in common):
        advice = "Install it on every node, or show where it is with --prefix or --setup."
        missing = f"{wanted} is not on every node" if wanted else "no MPI is on every node"
        return StageResult("mpi", FAILED, missing, (*details, advice))
    if errors:
        return StageResult("mpi", FAILED, "the launcher failed", details)
    return StageResult("mpi", PASSED, f"every node has {listing(common)}", details if len(alike) > 1 else ())
