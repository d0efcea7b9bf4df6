"""PMI-1, by which ranks of Intel MPI find each other. Each node answers its own, and node 0 joins them."""

import os
import socket
import threading
from contextlib import suppress
from itertools import groupby
from typing import Callable, Dict, List, Optional, Sequence, Set

from ..net.messages import PmiBarrier, PmiReleased, RankEnded, Send, Variables
from ..node.network import accept_callers, listen

_LONGEST_LINE = 2**16
_MAXES = "kvsname_max=256 keylen_max=64 vallen_max=1024"
_UNANSWERED = {"spawn": "spawn_result", "publish_name": "publish_result", "lookup_name": "lookup_result"}


def process_mapping(counts: Sequence[int]) -> str:
    """MPICH's notation for the ranks of each node: blocks of a first node, so many nodes, and their ranks."""
    blocks, first = [], 0
    for ranks, alike in groupby(filter(None, counts)):
        nodes = len(list(alike))
        blocks.append(f"({first},{nodes},{ranks})")
        first += nodes
    return f"(vector,{','.join(blocks)})"


class PmiServer:
    """The listener for one node's ranks.

    The protocol has no authentication. So it listens on loopback only, and a rank's id is random, and
    good for one connection.
    """

    def __init__(self, counts: Sequence[int], report: Send) -> None:
        self._size, self._report = sum(counts), report
        self._values = {"PMI_process_mapping": process_mapping(counts)}
        self._awaited: Dict[str, int] = {}  # ranks by id
        self._changed, self._barriers = threading.Condition(), 0
        self.unfinalized: Set[int] = set()  # ranks between MPI_Init and MPI_Finalize
        self._listener = listen("127.0.0.1", None)
        accept_callers(self._listener, self._attend)

    def admit(self, rank: int) -> Variables:
        """The variables by which that rank finds this server."""
        pmi_id = str(int.from_bytes(os.urandom(4), "big") >> 1)
        self._awaited[pmi_id] = rank
        return {"PMI_PORT": f"127.0.0.1:{self._listener.getsockname()[1]}", "PMI_ID": pmi_id}

    def release(self, message: PmiReleased) -> None:
        with self._changed:
            self._values.update(message.values)
            self._barriers += 1
            self._changed.notify_all()

    def _attend(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, KeyError, ValueError), connection, connection.makefile("rb") as lines:
            rank = self._awaited.pop(_fields(lines.readline(_LONGEST_LINE))["pmiid"])
            self.unfinalized.add(rank)
            greeting = ["initack", f"set size={self._size}", f"set rank={rank}", "set debug=0"]
            connection.sendall("".join(f"cmd={line}\n" for line in greeting).encode())
            puts: Dict[str, str] = {}
            for line in iter(lambda: lines.readline(_LONGEST_LINE), b""):
                answer = self._answer(rank, _fields(line), puts)
                if answer:
                    connection.sendall(f"cmd={answer}\n".encode("latin-1"))

    def _answer(self, rank: int, request: Dict[str, str], puts: Dict[str, str]) -> Optional[str]:
        """`puts` are the rank's since its last barrier."""
        command = request.get("cmd") or request.get("mcmd", "")
        if command == "put":
            puts[request["key"]] = self._values[request["key"]] = request["value"]
            return "put_result rc=0 msg=success"
        if command == "get":
            value = self._values.get(request["key"])
            found = f"rc=0 msg=success value={value}" if value else "rc=-1 msg=key_not_found value=unknown"
            return f"get_result {found}"
        if command == "barrier_in":
            with self._changed:
                passed = self._barriers
                self._report(PmiBarrier(dict(puts)))
                self._changed.wait_for(lambda: self._barriers > passed)
            puts.clear()
            return "barrier_out"
        if command == "finalize":
            self.unfinalized.discard(rank)
            return "finalize_ack"
        if command == "abort":  # the rank may wait to be ended
            self._report(RankEnded(rank, int(request.get("exitcode", "1")) % 2**32 or 1))
            return None
        if command in _UNANSWERED:
            return f"{_UNANSWERED[command]} rc=-1 msg=not_supported"
        return {
            "init": "response_to_init pmi_version=1 pmi_subversion=1 rc=0",
            "get_maxes": f"maxes {_MAXES}",
            "get_appnum": "appnum appnum=0",
            "get_my_kvsname": "my_kvsname kvsname=kvs_0",
            "get_universe_size": f"universe_size size={self._size}",
        }.get(command)


def _fields(line: bytes) -> Dict[str, str]:
    pairs = (word.partition("=") for word in line.decode("latin-1").split())
    return {name: value for name, _, value in pairs}


class PmiBarriers:
    """Node 0's count of the ranks that wait. Once all do, `release` gets what they have put."""

    def __init__(self, size: int, release: Callable[[PmiReleased], None]) -> None:
        self._size, self._release = size, release
        self.waiting: List[PmiBarrier] = []

    def enter(self, message: PmiBarrier) -> None:
        self.waiting.append(message)
        if len(self.waiting) == self._size:
            arrived, self.waiting = self.waiting, []
            self._release(PmiReleased({key: value for one in arrived for key, value in one.puts.items()}))
