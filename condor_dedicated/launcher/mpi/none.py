from itertools import count
from typing import Dict, List, Sequence

from ..net.messages import Peer
from ..node.network import Interface, listen
from ..node.processes import CommandLine
from .base import Mpi, Settings


class NoMpi(Mpi):
    """No MPI: each node starts its own ranks, with the variables that torch.distributed reads."""

    name = "none"
    title = "no MPI"
    rank_variable = "RANK"
    local_rank_variable = "LOCAL_RANK"
    carries_output = False
    has_mpiexec = False
    whole_lines = True

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        return []

    def direct_ranks(self, peers: Sequence[Peer]) -> Dict[int, List[Dict[str, str]]]:
        world, numbers = self._of_world(peers), count()
        ranks: Dict[int, List[Dict[str, str]]] = {}
        for peer in peers:
            for local in range(peer.ranks):
                own = {**world, self.rank_variable: next(numbers), **self._of_place(local, peer.ranks)}
                ranks.setdefault(peer.node, []).append({name: str(value) for name, value in own.items()})
        return ranks

    def _of_world(self, peers: Sequence[Peer]) -> Dict[str, object]:
        """The variables that all ranks share."""
        with listen(peers[0].address, self.options.ports) as vacant:
            port = vacant.getsockname()[1]
        first = next(peer.address for peer in peers if peer.ranks)
        return {"MASTER_ADDR": first, "MASTER_PORT": port, "WORLD_SIZE": sum(peer.ranks for peer in peers)}

    def _of_place(self, local: int, ranks: int) -> Dict[str, int]:
        """The variables that give a rank's place among the `ranks` of its node."""
        return {"LOCAL_RANK": local, "LOCAL_WORLD_SIZE": ranks}

    def rank_environment(self, interface: Interface) -> Settings:
        """Gloo would take the address of the host's name, which is often the loopback one."""
        names = ["GLOO_SOCKET_IFNAME", *(["NCCL_SOCKET_IFNAME"] if self.options.network else [])]
        return {name: self.env.variables.get(name, interface.name or None) for name in names}


class SlurmTasks(NoMpi):
    """The tasks of srun, for a program that shows no MPI. They get Slurm's variables and no others."""

    name = "srun"
    rank_variable = "SLURM_PROCID"

    def _of_world(self, peers: Sequence[Peer]) -> Dict[str, object]:
        return {}

    def _of_place(self, local: int, ranks: int) -> Dict[str, int]:
        return {}
