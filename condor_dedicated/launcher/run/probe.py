"""--probe: what each node has, and which nodes it can reach."""

import glob
import json
import socket
from contextlib import suppress
from typing import Dict, List, Optional, Sequence, Set, Tuple

from ..mpi.base import Mpi
from ..net.messages import ConnectionsTried, Probed
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.job import JobContext
from ..node.network import choose_interface, listen
from ..node.processes import background, raise_memlock
from .rendezvous import ChirpUnavailable

Tries = Dict[int, ConnectionsTried]
_AT_ONCE = 200
INFINIBAND = "/sys/class/infiniband"


class NodeProbe:
    """One node's part of the probe. Its listener only tells a caller which node it has reached."""

    def __init__(self, env: NodeEnvironment) -> None:
        self._env = env
        self._address = choose_interface(env.job, env.options).address
        self._listener = listen(self._address, env.options.ports)
        background(self._answer)

    def result(self, installed: Sequence[Mpi]) -> Probed:
        mpis = [{"name": m.name, "mpiexec": m.mpiexec, "mpicc": m.tool("mpicc")} for m in installed]
        return Probed(
            self._address, self._listener.getsockname()[1], mpis, _has_infiniband(), raise_memlock()
        )

    def try_connections(self, targets: Sequence[Tuple[str, int]]) -> ConnectionsTried:
        reached: List[int] = []

        def call(node: int) -> None:
            address, port = targets[node]
            seconds = min(10, self._env.options.timeout / 2)
            with suppress(OSError), socket.create_connection((address, port), seconds) as connection:
                if connection.recv(64) == self._greeting(node):
                    reached.append(node)

        for first in range(0, len(targets), _AT_ONCE):
            for thread in [background(call, node) for node in range(len(targets))[first : first + _AT_ONCE]]:
                thread.join()
        return ConnectionsTried(sorted(set(range(len(targets))).difference(reached)))

    def _greeting(self, node: int) -> bytes:
        return f"node {node} of run {self._env.job.run}".encode()

    def _answer(self) -> None:
        while True:
            with suppress(OSError), self._listener.accept()[0] as connection:
                connection.sendall(self._greeting(self._env.job.node))


def _has_infiniband() -> bool:
    for path in glob.glob(f"{INFINIBAND}/*/ports/*/state"):
        with suppress(OSError), open(path, "rb") as file:
            if b"ACTIVE" in file.read():
                return True
    return False


def probe_report(
    job: JobContext, arrived: Set[int], probed: Dict[int, Probed], tries: Tries, error: Optional[Failure]
) -> str:
    nodes = [
        {
            "node": node,
            "host": job.host_of(node),
            "arrived": node in arrived,
            "address": probed[node].address if node in probed else None,
            "chirp": not isinstance(error, ChirpUnavailable) if node in arrived else None,
            "unreachable": tries[node].unreachable if node in tries else None,
            "mpis": probed[node].mpis if node in probed else [],
            "infiniband": probed[node].infiniband if node in probed else None,
            "memlock": probed[node].memlock if node in probed else None,
        }
        for node in range(job.size)
    ]
    return json.dumps({"schema": 1, "error": str(error) if error else None, "nodes": nodes}, indent=2)
