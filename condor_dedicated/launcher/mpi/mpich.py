import os
from typing import Dict, Iterable, List, Optional, Sequence

from ..net.messages import Peer
from ..node.environment import NodeEnvironment
from ..node.network import Interface
from ..node.processes import CommandLine
from ..node.program import contains
from .base import AGENT, Mpi, Settings, alias, executable, ucx_environment, ucx_transports

_CASCADE = (
    rb"\[(?:proxy|mpiexec)\S+\] \w+ \(\S+\): (?:assert \(!closed\)|callback returned|demux engine"
    rb"|one of the processes terminated|(?:launcher returned|process manager) error waiting).*\n"
)


class Mpich(Mpi):
    """MPICH with Hydra, its launcher since MPICH2 1.3."""

    name = "mpich"
    title = "MPICH"
    library = r"libmpich|libmpi\.so\.12|libmpifort"
    debian_suffix = ".mpich"
    usual_prefixes: Sequence[str] = ("/usr/lib64/mpich", "/usr/lib64/mpi/gcc/mpich", "/usr/local/mpich2")
    rank_variable = "PMI_RANK"
    local_rank_variable = "MPI_LOCALRANKID"
    marker = b"cmd=init pmi_version"
    # Hydra misses that a rank has quit before MPI_Finalize, and waits for ever, unless it sees this
    # descriptor close while the process is still there. sh cannot close one above 9.
    rank_epilogue = """[ -x /bin/bash ] && exec /bin/bash -pc '
        [ $0 = 0 ] && read -t 5 <>"$1" && exit
        echo closing $3 $$ 1<>"$2"; exec {PMI_FD}>&-; sleep 2; echo closed $3 1<>"$2"
        exit $0' $_mpirun_status "$_mpirun_release" "$_mpirun_events" "$_mpirun_rank" """
    # It blames the process that it killed first, and its own parts. The launcher names the rank that failed.
    noise = (
        (b"BAD TERMINATION", rb"\n?={83,85}\n= +BAD TERMINATION .*\n(?:= .*\n)+={83,85}\n"),
        (b"EXIT STRING", rb"(?:YOUR )?APPLICATION TERMINATED WITH THE EXIT STRING.*\n"),
        (b"This typically", rb"This typically refers to a problem with your application.\n"),
        (b"the FAQ", rb"Please see the FAQ page for debugging suggestions\n"),
        (b"[proxy", _CASCADE),
        (b"[mpiexec", _CASCADE),
    )
    _hosts_option = "-f"

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        return executable(folder, "mpiexec.hydra")

    @classmethod
    def find(cls, env: NodeEnvironment, folders: Iterable[str]) -> Optional["Mpich"]:
        """It may turn out to be Intel MPI or MVAPICH, whose libraries and tools have the same names."""
        found = super().find(env, folders)
        for kind in cls.__subclasses__():
            if found and kind.mpiexec_in(found.bin):
                return kind(found.mpiexec, env)
        return found

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        transports = ucx_transports(peers, self.env)
        own_address = ["-localhost", peers[0].address]
        if contains(self.mpiexec, b"MPICH2") and not contains(self.mpiexec, b"-localhost"):  # up to 1.4
            own_address = ["-iface", self.interface().name]
        hosts = self.write("hosts", [f"{alias(peer)}:{peer.ranks}" for peer in peers if peer.ranks])
        words = [
            *(self.mpiexec, "-launcher", "rsh", "-launcher-exec", AGENT),
            *(self._hosts_option, hosts, *own_address, "-genvnone"),
            *(("-genv", "UCX_TLS", transports) if transports else ()),
            *self.options.mpiexec_option,
            *self.applications(peers),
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

    def numbers_applications(self) -> bool:
        return True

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


class IntelMpi(Mpich):
    """Intel MPI. Its Hydra ignores the counts in a file given with -f, and pins ranks to cores."""

    name = "intelmpi"
    title = "Intel MPI"
    library, marker = "", b""  # MPICH's
    usual_prefixes = ("/opt/intel/oneapi/mpi/latest",)
    _hosts_option = "-machinefile"

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        return executable(folder, "hydra_bstrap_proxy") and super().mpiexec_in(folder)

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        # With a tree, its proxies would start one another, and only node 0 has the agent's service.
        settings = {"I_MPI_PIN": "0", **environment, "I_MPI_HYDRA_BRANCH_COUNT": "0"}
        if self.options.ports:
            settings["I_MPI_PORT_RANGE"] = "{}:{}".format(*self.options.ports)
        return super().launch(peers, settings)

    def daemon(self, line: str, head: Peer, me: Peer, environment: Dict[str, str]) -> CommandLine:
        return super().daemon(line, head, me, {"I_MPI_PIN": "0", **environment})


class Mvapich(Mpich):
    """MVAPICH 3 and later."""

    name = "mvapich"
    title = "MVAPICH"
    library, marker = r"libmpi\.so\.0", b""
    usual_prefixes = ("/usr/lib64/mvapich", "/opt/mvapich")

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        own = any(os.path.exists(f"{folder}/../{lib}/libmpi.so.0") for lib in ("lib", "lib64"))
        return super().mpiexec_in(folder) if own else None

    def rank_environment(self, interface: Interface) -> Settings:
        """It would bind the ranks of every job on a host to the same cores."""
        affinity = self.env.variables.get("MVP_ENABLE_AFFINITY", "0")
        return {**super().rank_environment(interface), "MVP_ENABLE_AFFINITY": affinity}
