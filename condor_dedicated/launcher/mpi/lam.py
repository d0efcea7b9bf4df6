import re
from typing import Dict, List, Optional, Sequence

from ..net.messages import Peer
from ..node.failure import Failure
from ..node.network import Interface
from ..node.processes import CommandLine
from .base import AGENT, RANK, Mpi, Settings, alias, executable


class Lam(Mpi):
    """LAM/MPI 7.1: lamboot starts a daemon on every node, and mpirun then uses them."""

    name = "lam"
    title = "LAM/MPI"
    library = r"liblam"
    debian_suffix = ".lam"
    usual_prefixes = ("/usr/lib64/lam",)
    rank_variable = "LAMRANK"
    knows_first_failure = True

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        return executable(folder, "lamboot") and executable(folder, "mpirun.lam", "mpirun")

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        if self.options.ports:
            raise Failure("LAM/MPI cannot keep to a range of ports")
        # LAM allows one daemon for each address, so a host's first node also starts its neighbours' ranks.
        hosts: Dict[str, Peer] = {}
        for peer in peers:
            hosts.setdefault(peer.address, peer)
        # AGENT is given the user name, and so learns the node.
        lines = [p.address + (f" user={alias(p)}" if p.node else "") for p in hosts.values()]
        numbers = {address: number for number, address in enumerate(hosts)}
        schema = [f'n{numbers[p.address]} -np {p.ranks} -wd / "{p.folder}/{RANK}"' for p in peers if p.ranks]
        boot = [
            *(self.tool("lamboot") or "lamboot", "-H", "-b", "-nn", "-np"),
            *("-ssi", "boot", "rsh", "-ssi", "boot_rsh_agent", AGENT, self.write("hosts", lines)),
        ]
        # Its shared-memory transports leave System V segments behind when a job is killed.
        rpi = [] if "rpi" in self.options.mpiexec_option else ["-ssi", "rpi", "tcp"]
        run = [self.mpiexec, "-nx", "-npty", *rpi, *self.options.mpiexec_option, self.write("ranks", schema)]
        environment = self._with_session(environment)
        return [CommandLine(boot, environment), CommandLine(run, environment)]

    def daemon(self, line: str, head: Peer, me: Peer, environment: Dict[str, str]) -> CommandLine:
        return super().daemon(line, head, me, self._with_session(environment))

    def rank_environment(self, interface: Interface) -> Settings:
        # All of this node's variables, since the daemon may be a neighbour's.
        exported = re.compile(r"(?a)(?!LAM|SHELLOPTS|BASHOPTS)[A-Za-z_]\w*")
        own = {name: value for name, value in self.env.variables.items() if exported.fullmatch(name)}
        # MPI_Init passes writev an unset pointer, and fails on what lazy binding leaves on the stack.
        return {**own, "LD_BIND_NOW": "1"}

    def _with_session(self, environment: Dict[str, str]) -> Dict[str, str]:
        return {**environment, "LAM_MPI_SESSION_PREFIX": self.env.folder}
