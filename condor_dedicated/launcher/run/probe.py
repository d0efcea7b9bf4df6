"""--probe: what each node has, which nodes it can reach, and how fast."""

import glob
import json
import socket
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Dict, List, Optional, Sequence, Set, Tuple

from ..mpi.base import Mpi
from ..net.messages import ConnectionsTried, Probed, TryConnections
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.job import JobContext
from ..node.network import accept_callers, choose_interface, listen
from ..node.processes import background, raise_memlock
from .rendezvous import ChirpUnavailable

if TYPE_CHECKING:
    from .coordinator import Coordinator

Target = Tuple[int, str, int, float]  # a node, its address and port, and the seconds for which to read
# By caller and called node, the bytes a second that came. 0 if none were asked for, and None for no answer.
Rates = Dict[int, Dict[int, Optional[float]]]
_NEIGHBOURS = 16  # up to this many nodes, each calls all. Beyond them it calls the 16th, the 32nd and so on
_MEASURED_FOR, _LONGEST_CALL = 0.4, 15  # seconds
_BLOCK = 2**18
INFINIBAND = "/sys/class/infiniband"


class NodeProbe:
    """One node's part of the probe. Its listener tells a caller which node it is, and then sends zeros."""

    def __init__(self, env: NodeEnvironment) -> None:
        self._env = env
        self._address = choose_interface(env.job, env.options).address
        self._listener = listen(self._address, env.options.ports)
        accept_callers(self._listener, self._answer)

    def result(self, installed: Sequence[Mpi]) -> Probed:
        mpis = [{"name": m.name, "mpiexec": m.mpiexec, "mpicc": m.tool("mpicc")} for m in installed]
        return Probed(
            self._address, self._listener.getsockname()[1], mpis, _has_infiniband(), raise_memlock()
        )

    def try_connections(self, targets: Sequence[Target]) -> ConnectionsTried:
        rates: Dict[int, Optional[float]] = {target[0]: None for target in targets}

        def call(node: int, address: str, port: int, seconds: float) -> None:
            patience = min(10, self._env.options.timeout / 2)
            with suppress(OSError), socket.create_connection((address, port), patience) as connection:
                if connection.recv(64) == self._greeting(node):
                    rates[node] = _download(connection, seconds) if seconds else 0

        for thread in [background(call, *target) for target in targets]:
            thread.join()
        return ConnectionsTried(sorted(rates.items()))

    def _greeting(self, node: int) -> bytes:
        return f"node {node} of run {self._env.job.run}".encode()

    def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError), connection:
            connection.settimeout(_LONGEST_CALL)
            connection.sendall(self._greeting(self._env.job.node))
            if connection.recv(1):
                block, end = bytes(_BLOCK), time.monotonic() + _LONGEST_CALL
                while time.monotonic() < end:  # the caller hangs up long before
                    connection.sendall(block)


def _download(connection: socket.socket, seconds: float) -> float:
    """Bytes a second, from the first byte on. A link that drops large packets never brings one."""
    connection.sendall(b"?")
    if not connection.recv(1):
        raise ConnectionResetError
    block, size, began = bytearray(_BLOCK), 1, time.monotonic()
    while time.monotonic() < began + seconds:
        size += connection.recv_into(block)
    return size / (time.monotonic() - began)


def rounds(size: int) -> List[Tuple[List[int], float]]:
    """For each round, how far on in the ring the nodes are that a node calls, and for how long it reads.

    While it measures, a node has one link in and one out. It gets several partners, so that a slow one
    does not make it seem slow.
    """
    steps = {*range(min(size, _NEIGHBOURS)), *(2**power for power in range((size - 1).bit_length()))}
    measured = {1, size // 2, size - 1} - {0, size}
    return [(sorted(steps | measured), 0), *(([step], _MEASURED_FOR) for step in sorted(measured))]


def try_links(coordinator: "Coordinator", probed: Dict[int, Probed], rates: Rates) -> None:
    """Node 0's part. It fills `rates`, and raises Failure after a round in which a link is down."""
    job = coordinator.job
    for steps, seconds in rounds(job.size):
        for node in range(job.size):
            others = [(node + step) % job.size for step in steps]
            targets = [(other, probed[other].address, probed[other].port, seconds) for other in others]
            coordinator.send(node, TryConnections(targets))
        for node, tried in coordinator.collect(ConnectionsTried, "try the other nodes").items():
            rates.setdefault(node, {}).update(tried.rates)
        for node in range(job.size):
            if _unreachable(rates[node]):
                raise Failure(f"{job.name(node)} cannot reach {job.name(*_unreachable(rates[node]))}")


def _unreachable(rates: Dict[int, Optional[float]]) -> List[int]:
    return sorted(node for node, rate in rates.items() if rate is None)


def _has_infiniband() -> bool:
    for path in glob.glob(f"{INFINIBAND}/*/ports/*/state"):
        with suppress(OSError), open(path, "rb") as file:
            if b"ACTIVE" in file.read():
                return True
    return False


def probe_report(
    job: JobContext, arrived: Set[int], probed: Dict[int, Probed], rates: Rates, error: Optional[Failure]
) -> str:
    nodes = [
        {
            "node": node,
            "host": job.host_of(node),
            "arrived": node in arrived,
            "address": probed[node].address if node in probed else None,
            "chirp": not isinstance(error, ChirpUnavailable) if node in arrived else None,
            "unreachable": _unreachable(rates[node]) if node in rates else None,
            "received": [
                {"node": other, "bytes_per_second": round(rate)}
                for other, rate in sorted(rates.get(node, {}).items())
                if rate
            ],
            "mpis": probed[node].mpis if node in probed else [],
            "infiniband": probed[node].infiniband if node in probed else None,
            "memlock": probed[node].memlock if node in probed else None,
        }
        for node in range(job.size)
    ]
    return json.dumps({"schema": 1, "error": str(error) if error else None, "nodes": nodes}, indent=2)
