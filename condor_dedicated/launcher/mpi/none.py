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
        with listen(peers[0].address, self.options.ports) as vacant:
            world = {
                "MASTER_ADDR": next(p.address for p in peers if p.ranks),
                "MASTER_PORT": vacant.getsockname()[1],
            }
        world["WORLD_SIZE"] = sum(peer.ranks for peer in peers)
        ranks: Dict[int, List[Dict[str, str]]] = {}
        first = 0
        for peer in peers:
            for local in range(peer.ranks):
                own = {"RANK": first + local, "LOCAL_RANK": local, "LOCAL_WORLD_SIZE": peer.ranks}
                ranks.setdefault(peer.node, []).append({n: str(v) for n, v in {**world, **own}.items()})
            first += peer.ranks
        return ranks

    def rank_environment(self, interface: Interface) -> Settings:
        """Gloo would take the address of the host's name, which is often the loopback one."""
        names = ["GLOO_SOCKET_IFNAME", *(["NCCL_SOCKET_IFNAME"] if self.options.network else [])]
        return {name: self.env.variables.get(name, interface.name or None) for name in names}


class SlurmTasks(NoMpi):
    """The tasks of srun, for a program that shows no MPI. They get Slurm's variables and no others."""

    name = "srun"
    title = "no MPI"
    rank_variable = "SLURM_PROCID"

    def direct_ranks(self, peers: Sequence[Peer]) -> Dict[int, List[Dict[str, str]]]:
        numbers = map(str, count())
        return {
            p.node: [{self.rank_variable: next(numbers)} for _ in range(p.ranks)] for p in peers if p.ranks
        }
