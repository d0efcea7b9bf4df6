import os
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Dict, List, Optional, Sequence

from ..net.messages import Peer
from ..node.failure import Failure
from ..node.network import Interface, choose_interface, listen
from ..node.processes import CommandLine
from .base import AGENT, Mpi, Settings, alias, executable, ucx_environment, ucx_transports

_SLURM = ("SLURM_JOBID", "SLURM_NODEID", "SLURMD_NODENAME")
_EXCLUDED = "OPENMPI_EXCLUDE_NETWORK_INTERFACES"


class OpenMpi(Mpi):
    """Open MPI 4, whose daemon is orted, and 5 and 6, whose daemon is prted."""

    name = "openmpi"
    title = "Open MPI"
    library = r"libmpi\.so\.[2-9]0|libopen[-_](pal|mpi)|libmpi_(mpifh|usempi)"
    debian_suffix = ".openmpi"
    usual_prefixes = ("/usr/lib64/openmpi", "/usr/lib64/mpi/gcc/openmpi4", "/usr/lib64/mpi/gcc/openmpi5")
    prefix_setting = "OPENMPI_INSTALL_PATH"
    settings = (prefix_setting, _EXCLUDED)
    rank_variable = "OMPI_COMM_WORLD_RANK"
    local_rank_variable = "OMPI_COMM_WORLD_LOCAL_RANK"
    gives_terminal = True
    # It loses a race with its own child, which has by then made the same call.
    noise = ((b"setpgid", rb"\[\S+\] plm:\w+: Warning: setpgid\(.*\n"),)

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        return executable(folder, "ompi_info") and executable(folder, "mpiexec.openmpi", "mpiexec")

    def interface(self) -> Interface:
        excluded = self.env.setting(_EXCLUDED).replace(",", " ").split()
        return choose_interface(self.env.job, self.options, excluded)

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        # mpiexec is itself the daemon of node 0.
        lines = [
            f"{alias(peer) if peer.node else 'localhost'} slots={peer.ranks}" for peer in peers if peer.ranks
        ]
        extra = self.options.mpiexec_option
        transports = ucx_transports(peers, self.env)
        words = [
            *(self.mpiexec, "--hostfile", self.write("hosts", lines)),
            *([] if _mentions(extra, "-bind-to") else ["--bind-to", "none"]),  # other jobs share the cores
            *([] if _mentions(extra, "-map-by") else ["--map-by", "slot"]),
            *(["-x", f"UCX_TLS={transports}"] if transports else []),
            *extra,
            *self.applications(peers),
        ]
        # It wants a SHELL that it knows, and with sh it would source ./.profile. Ranks get the job's own.
        settings = {**self._settings(peers), "SHELL": "/bin/bash"}
        return [CommandLine(words, {**self._for_shared_hosts(peers), **environment, **settings})]

    def daemon(self, line: str, head: Peer, me: Peer, environment: Dict[str, str]) -> CommandLine:
        line = line.replace(head.subnet, me.subnet).replace(" --daemonize", "")  # so that its end is seen
        if self.options.ports:
            line = re.sub(r'(_ipv4_ports "?)[0-9]+', r"\g<1>{}-{}".format(*self.options.ports), line)
        # prted calls itself by the host's name, and two of one name take each other's ranks for their own.
        # Only its start-up code for Slurm can be told another name.
        if re.search(r"\bprted\b", line):
            line = re.sub(r'mca ess "?env"?', "mca ess slurm", line)
            environment = {**environment, **dict(zip(_SLURM, ("0", "0", alias(me))))}
        return super().daemon(line, head, me, environment)

    def rank_environment(self, interface: Interface) -> Settings:
        settings: Settings = {name: self.env.variables.get(name) for name in (*_SLURM, "SHELL")}
        settings.update(ucx_environment(self.env, interface))
        # Left to itself it tries every interface, and hangs on a bridge that has one address on all hosts.
        if not self._user_chooses("btl_tcp_if_"):
            settings["OMPI_MCA_btl_tcp_if_include"] = interface.name or interface.subnet
        if self.options.ports:
            low, high = self.options.ports
            settings["OMPI_MCA_btl_tcp_port_min_v4"] = str(low)
            settings["OMPI_MCA_btl_tcp_port_range_v4"] = str(high - low + 1)
        return settings

    def numbers_applications(self) -> bool:
        """The mpiexec of 5.0.7 crashes on `a : b`."""
        return bool(executable(self.bin, "orted"))

    def _settings(self, peers: Sequence[Peer]) -> Dict[str, str]:
        # Its daemons refuse the loopback interface. Nodes that use it share a host, so any other will do.
        free = self._user_chooses("(oob_tcp|prte)_if_") or ip_address(peers[0].address).is_loopback
        subnet, ports = None if free else peers[0].subnet, None
        if self.options.ports:  # mpiexec would take every port of a range, and leave none for the ranks
            with listen(peers[0].address, self.options.ports) as vacant:
                ports = str(vacant.getsockname()[1])
        parameters = (  # as orted calls it, as prted does, and the value
            ("plm_rsh_agent", "plm_ssh_agent", AGENT),
            ("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1"),
            ("plm_rsh_num_concurrent", "plm_ssh_num_concurrent", str(len(peers))),
            ("orte_leave_session_attached", "prte_leave_session_attached", "1"),
            ("if_base_do_not_resolve", "prte_do_not_resolve", "1"),
            ("oob_tcp_if_include", "prte_if_include", subnet),
            ("oob_tcp_dynamic_ipv4_ports", "oob_tcp_dynamic_ipv4_ports", ports),
            ("oob_tcp_dynamic_ipv4_ports", "prte_dynamic_ipv4_ports", ports),
        )
        if executable(self.bin, "orted"):
            return {f"OMPI_MCA_{name}": value for name, _, value in parameters if value}
        return {f"PRTE_MCA_{name}": value for _, name, value in parameters if value}

    def _for_shared_hosts(self, peers: Sequence[Peer]) -> Dict[str, str]:
        """Open MPI 6's own TCP transport hangs on another node with the same address. UCX's does not."""
        if len({peer.address for peer in peers}) == len(peers) or self._user_chooses("(^|_)pml$"):
            return {}
        ompi_info = os.path.join(self.bin, "ompi_info")
        if not re.search(r"\bv([6-9]|\d\d)\.", self.env.output(ompi_info, "--version").stdout):
            return {}
        if "mca:pml:ucx:" not in self.env.output(ompi_info, "--parsable").stdout:
            advice = "ask for one node per host"
            raise Failure(f"Open MPI 6 without UCX cannot run two nodes on one host; {advice}")
        return {"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}

    def _user_chooses(self, parameter: str) -> bool:
        """A parameter file that excludes interfaces counts: Open MPI cannot both exclude and include."""
        excluding: List[str] = []
        for folder in (f"{self.prefix}/etc", "/etc/openmpi", f"/etc/openmpi-{os.uname().machine}"):
            with suppress(OSError), open(f"{folder}/openmpi-mca-params.conf", encoding="latin-1") as file:
                excluding += re.findall(r"(?m)^\s*(\w+_if_exclude)\b", file.read())
        return _mentions([*self.env.variables, *self.options.mpiexec_option, *excluding], parameter)


def _mentions(words: Sequence[str], pattern: str) -> bool:
    return any(re.search(pattern, word) for word in words)
