from typing import Dict, List, Optional, Sequence

from ..messages import Peer
from ..network import Interface
from ..processes import CommandLine
from .base import AGENT, RANK, Mpi, Settings, alias, executable, ucx_environment, ucx_transports


class Mpich(Mpi):
    """MPICH with Hydra, its launcher since MPICH2 1.3."""

    name = "mpich"
    title = "MPICH"
    library = r"libmpich|libmpi\.so\.12|libmpifort"
    debian_suffix = ".mpich"
    usual_prefixes = ("/usr/lib64/mpich", "/usr/lib64/mpi/gcc/mpich", "/usr/local/mpich2")
    rank_variable = "PMI_RANK"
    # Hydra misses that a rank has quit before MPI_Finalize, and waits for ever, unless it sees this
    # descriptor close while the process is still there. sh cannot close one above 9.
    rank_epilogue = """[ $_status != 0 ] && [ -x /bin/bash ] &&
        exec /bin/bash -pc 'exec {PMI_FD}>&-; sleep 2; exit $0' $_status"""

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        return executable(folder, "mpiexec.hydra")

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        transports = ucx_transports(peers, self.env)
        words = [
            *(self.mpiexec, "-launcher", "rsh", "-launcher-exec", f"{self.env.folder}/{AGENT}"),
            *("-f", self.write("hosts", [f"{alias(peer)}:{peer.ranks}" for peer in peers])),
            *("-localhost", peers[0].address, "-genvnone", "-wdir", "/"),
            *(("-genv", "UCX_TLS", transports) if transports else ()),
            *self.options.mpiexec_option,
            *("-n", str(sum(peer.ranks for peer in peers)), RANK),
        ]
        return [CommandLine(words, {**environment, **self._ports()})]

    def rank_environment(self, interface: Interface) -> Settings:
        # Hydra sets these to the node's alias, which resolves to nothing.
        settings: Settings = {
            "MPIR_CVAR_CH3_INTERFACE_HOSTNAME": interface.address,
            "MPICH_INTERFACE_HOSTNAME": interface.address,
            **self._ports(),
            **ucx_environment(self.env, interface),
        }
        for name in ("FI_TCP_IFACE", "FI_SOCKETS_IFACE"):
            settings[name] = self.env.variables.get(name, interface.name or None)
        return settings

    def _ports(self) -> Dict[str, str]:
        if not self.options.ports:
            return {}
        low, high = self.options.ports
        return {
            "MPIEXEC_PORT_RANGE": f"{low}:{high}",
            "MPIR_CVAR_CH3_PORT_RANGE": f"{low}:{high}",
            "FI_TCP_PORT_LOW_RANGE": str(low),
            "FI_TCP_PORT_HIGH_RANGE": str(high),
        }
