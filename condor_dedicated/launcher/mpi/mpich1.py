from typing import Dict, List, Sequence

from ..net.messages import Peer
from ..node.failure import Failure
from ..node.processes import CommandLine
from .base import AGENT, RANK, Mpi, alias


class Mpich1(Mpi):
    """MPICH 1 with ch_p4. It needs no mpirun: in MPI_Init, rank 0 starts the others with rsh."""

    name = "mpich1"
    title = "MPICH 1"
    library = r"libmpich\.so\.1(\.|$)"
    marker = b"-p4amslave"
    rank_variable = "CONDOR_MPIRUN_RANK"
    carries_output = False
    has_mpiexec = False

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        if self.options.ports or self.options.mpiexec_option:
            raise Failure("MPICH 1 takes neither --ports nor --mpiexec-option")
        if not peers[0].ranks:
            raise Failure("MPICH 1 can run only steps that have a rank on the script's own node")
        # A line for each rank. In place of a program it has the node and the rank, for AGENT.
        places = [peer for peer in peers for _ in range(peer.ranks)]
        lines = [f"{peer.address} 1 {alias(peer)}/{rank}" for rank, peer in enumerate(places)]
        lines[0] = f"{peers[0].address} 0 {RANK}"
        words = [f"{self.env.folder}/{RANK}", "-p4pg", self.write("procgroup", lines)]
        return [CommandLine(words, {**environment, "P4_RSHCOMMAND": AGENT})]

    def daemon(self, line: str, head: Peer, me: Peer, environment: Dict[str, str]) -> CommandLine:
        rank, _, arguments = line.partition(" ")
        return super().daemon(f"{RANK} {arguments}", head, me, {**environment, self.rank_variable: rank})

    def rank_command(self, program: str, arguments: str) -> str:
        """The other ranks look for rank 0's address in their first arguments, and get the user's from it."""
        return f'if [ "$_mpirun_rank" = 0 ]; then {program} {arguments} "$@"; else {program} "$@"; fi'
