"""Starting the ranks on Windows."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Dict, List, Optional

from ..net.messages import Aborted, Message, PmiBarrier, RankKilled, Ranks, Ready, SmpdTried, StartSmpd
from ..node.failure import Failure
from ..run.launch import Launch
from .mpis import SmpdMpi, shuffled_ports
from .node import WindowsNode
from .pmi import PmiBarriers

_MOST_TRIES = 50


class WindowsLaunch(Launch):
    """A run on Windows. An MPI with smpd gets one on each host, all on one port, before mpiexec starts."""

    _aborted: Optional[Failure] = None
    _barriers: Optional[PmiBarriers] = None

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, PmiBarrier) and self._barriers:
            self._barriers.enter(message)
        elif not isinstance(message, Aborted):
            super().handle(node, message)
        elif not self._aborted:
            self._aborted = Failure(f"{self._job.name(node)}: {message.why}", message.status)
            self._deadline = time.monotonic()
        if self._barriers and self._barriers.waiting and self._first_done:  # they would wait for ever
            super().handle(node, RankKilled(0))

    def outcome(self) -> int:
        """Ranks that fail once an smpd is gone are not the cause."""
        if self._aborted and (self._status != 0 or self._unfinished):
            raise self._aborted
        return super().outcome()

    def _gather(self) -> Dict[int, Ready]:
        ready = super()._gather()
        size = sum(peer.ranks for peer in self._peers)
        if not isinstance(self._coordinator.local.mpi, SmpdMpi):
            self._barriers = PmiBarriers(size, self._coordinator.tell_all)
            return ready
        if size == 1 and not self._coordinator.options.mpiexec_option:
            return ready  # both MPIs run a lone rank with no mpiexec
        ranks = self._by_host(ready)
        self._peers = [peer._replace(ranks=len(ranks.get(peer.node, ()))) for peer in self._peers]
        self._check_reach(list(ranks), self._agree_on_port(ranks))
        return ready

    def _by_host(self, ready: Dict[int, Ready]) -> Dict[int, Ranks]:
        """The ranks of each host, under its first node."""
        hosts: Dict[str, List[int]] = {}
        for peer in self._peers:
            hosts.setdefault(peer.address, []).append(peer.node)
        ranks: Dict[int, Ranks] = {}
        count = 0
        for nodes in hosts.values():
            variables = [ready[node].variables for node in nodes for _ in range(self._peers[node].ranks)]
            ranks[nodes[0]] = list(enumerate(variables, count))
            count += len(variables)
        return ranks

    def _agree_on_port(self, ranks: Dict[int, Ranks]) -> int:
        ports = shuffled_ports(self._coordinator.options.ports)[:_MOST_TRIES]
        for port in ports:
            for node in range(self._job.size):
                self._coordinator.send(node, StartSmpd(port, ranks.get(node, [])))
            answers = self._coordinator.collect(SmpdTried, "start its smpd")
            taken = sorted(node for node, answer in answers.items() if answer.port_taken)
            if not taken:
                return port
        last = f"the last, {ports[-1]}, is taken on {self._job.name(*taken)}"
        raise Failure(f"none of {len(ports)} ports for smpd is free on every host; {last}")

    def _check_reach(self, nodes: List[int], port: int) -> None:
        """mpiexec would try for minutes, and then blame the network in general."""
        own, others = self._coordinator.local, nodes[1:]
        assert isinstance(own, WindowsNode)
        with ThreadPoolExecutor(32) as threads:
            answered = list(threads.map(own.answers, (self._peers[node].address for node in others)))
        silent = [node for node, answer in zip(others, answered) if not answer]
        if silent:
            raise Failure(
                f"{self._job.name(0)} cannot reach the smpd of {self._job.name(*silent)} on port {port}; "
                "open a range in the firewall and give it as --ports"
            )
