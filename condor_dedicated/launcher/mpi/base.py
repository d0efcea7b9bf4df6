"""What the launcher needs to know about an MPI."""

import os
import re
from typing import Dict, Iterable, List, Optional, Sequence, Type, TypeVar

from ..net.messages import Peer
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.network import Interface, choose_interface
from ..node.output import Noise
from ..node.processes import CommandLine

# The bare names of two scripts that every node has on its PATH.
AGENT = "condor_mpirun_agent"  # stands in for ssh
RANK = "condor_mpirun_rank"  # stands in for the program
ALIAS = "condor-node-"
Settings = Dict[str, Optional[str]]  # variables to set, or with None to unset
_Kind = TypeVar("_Kind", bound="Mpi")


def alias(peer: Peer) -> str:
    """The host name that an MPI knows the node by, so that nodes on one host stay apart."""
    return f"{ALIAS}{peer.node}"


class Mpi:
    """An installation of an MPI on this node. Only `launch` is for node 0 alone."""

    name = ""  # for --mpi
    title = ""
    has_mpiexec = True  # without one, there is nothing to find on a node
    library = ""  # a pattern for the names of its shared libraries
    marker = b""  # text in a program that has it linked in
    debian_suffix = ""  # Debian has every MPI in /usr/bin: mpicc.mpich
    usual_prefixes: Sequence[str] = ()
    prefix_setting = ""  # the HTCondor setting that says where it is installed
    rank_variable = ""  # in a rank's environment
    local_rank_variable = ""  # likewise, for its number on the node
    # Shell commands for the end of RANK. $_mpirun_status is the program's, the pipe $_mpirun_events leads to
    # the launcher, and $_mpirun_release gives a line once every rank has ended.
    rank_epilogue = ""
    noise: Noise = ()  # what it prints that would only mislead
    carries_output = True  # from the other nodes to node 0
    knows_first_failure = False  # the ranks that its mpiexec ends seem to fail, and may be heard of first
    whole_lines = False  # whether a rank's output is held back until its line ends
    gives_terminal = False  # as a rank's stdout

    def __init__(self, mpiexec: str, env: NodeEnvironment) -> None:
        self.mpiexec, self.env, self.options = mpiexec, env, env.options
        self.bin = os.path.dirname(mpiexec)
        self.prefix = os.path.dirname(self.bin)

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        """The path of this MPI's mpiexec, if that folder has it."""
        raise NotImplementedError

    @classmethod
    def find(cls: Type[_Kind], env: NodeEnvironment, folders: Iterable[str]) -> Optional[_Kind]:
        if not cls.has_mpiexec:
            return cls("", env)
        found = (cls.mpiexec_in(os.path.abspath(folder)) for folder in folders)
        return next((cls(mpiexec, env) for mpiexec in found if mpiexec), None)

    def interface(self) -> Interface:
        return choose_interface(self.env.job, self.options)

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        """The commands to run in turn. The last starts RANK, `ranks` times for each peer, and waits."""
        raise NotImplementedError

    def daemon(self, line: str, head: Peer, me: Peer, environment: Dict[str, str]) -> CommandLine:
        """What to run for a shell command line that node 0 gave to AGENT."""
        if head.prefix != me.prefix:
            line = re.sub(re.escape(head.prefix) + r"(?![\w.-])", lambda _: me.prefix, line)
        return CommandLine(["/bin/sh", "-c", line], environment)

    def direct_ranks(self, peers: Sequence[Peer]) -> Dict[int, List[Dict[str, str]]]:
        """Where `launch` gives no command: by node, the variables of each rank that it is to start."""
        raise NotImplementedError

    def rank_command(self, program: str, arguments: str) -> str:
        """The shell's command in RANK, from its two quoted parts."""
        return f"{program} {arguments}"

    def rank_environment(self, interface: Interface) -> Settings:
        """The variables for each rank of this node."""
        return {}

    def numbers_applications(self) -> bool:
        """Whether its mpiexec can be told of several programs."""
        return False

    def applications(self, peers: Sequence[Peer]) -> List[str]:
        """The end of mpiexec's command. RANK picks the program, but MPI_APPNUM comes from here."""
        several = self.numbers_applications() and self.options.programs
        counts = several or [sum(peer.ranks for peer in peers)]
        return " : ".join(f"-n {count} -wdir / {RANK}" for count in counts).split()

    def tool(self, name: str) -> Optional[str]:
        return executable(self.bin, name + self.debian_suffix, name)

    def write(self, name: str, lines: Sequence[str]) -> str:
        return self.env.write(name, "".join(f"{line}\n" for line in lines))


def not_found(what: str, env: NodeEnvironment) -> Failure:
    where = f"under {env.options.prefix}" if env.options.prefix else "here; give --prefix or --setup"
    return Failure(f"cannot find {what} {where}")


def executable(folder: str, *names: str) -> Optional[str]:
    paths = (os.path.join(folder, name) for name in names)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def ucx_environment(env: NodeEnvironment, interface: Interface) -> Dict[str, str]:
    """For the transport library that several MPIs use. What the job sets itself stays."""
    settings = {}
    if env.options.ports:
        settings["UCX_TCP_PORT_RANGE"] = "{}-{}".format(*env.options.ports)
    if env.options.network and interface.name:  # only on request, as it also rules out InfiniBand
        settings["UCX_NET_DEVICES"] = interface.name
    return {name: env.variables.get(name, value) for name, value in settings.items()}


def ucx_transports(peers: Sequence[Peer], env: NodeEnvironment) -> Optional[str]:
    """UCX_TLS, if it must be set. UCX tries to share memory within a host, and fails between IPC domains."""
    mixed = len({(peer.address, peer.ipc_domain) for peer in peers}) > len({peer.address for peer in peers})
    return "^sm" if mixed and "UCX_TLS" not in env.variables else None
