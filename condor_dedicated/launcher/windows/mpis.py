"""MS-MPI and MPICH2: their command lines, and the ports that they must be told."""

import os
import random
import socket
from contextlib import suppress
from typing import Dict, List, Optional, Sequence, Tuple

from ..mpi.base import Mpi
from ..net.messages import Peer
from ..node.failure import Failure
from ..node.network import Interface
from ..node.processes import CommandLine, ProcessTree
from ..run.rendezvous import secret
from .ranks import RANK_WORDS
from .system import lock_host_wide

_USUAL_PORTS = (20000, 32000)  # below those that Windows gives to outgoing connections
_TIMEOUT = 20  # seconds for one question to an smpd


class SmpdMpi(Mpi):
    """An MPI that starts its ranks through smpd. `port` is that of the job's smpd, on every host."""

    port = 0
    registry = ("", "")  # the key and value with the installation's folder
    program_files = ""
    _flags: Sequence[str] = ()

    @classmethod
    def mpiexec_in(cls, folder: str) -> Optional[str]:
        """Both have files of these names, but only MS-MPI's smpd knows SMPD_MANAGER_PORT."""
        mpiexec, smpd = os.path.join(folder, "mpiexec.exe"), os.path.join(folder, "smpd.exe")
        if os.path.isfile(mpiexec) and os.path.isfile(smpd):
            with suppress(OSError), open(smpd, "rb") as file:
                microsofts = b"SMPD_MANAGER_PORT" in file.read().replace(b"\0", b"")  # it is in UTF-16
                return mpiexec if microsofts == (cls is MsMpi) else None
        return None

    def server(self, interface: Interface, environment: Dict[str, str]) -> CommandLine:
        """The smpd. It stays in the foreground, so no service is needed, and ranks inherit its variables."""
        if self.options.network and "." in interface.address:  # only on request: it rules out InfiniBand
            environment = {"MPICH_NETMASK": f"{interface.address}/255.255.255.255", **environment}
        return self._smpd("-p", str(self.port), "-d", "0", *self._flags, environment=environment)

    def answers(self, address: str, tree: ProcessTree) -> bool:
        with suppress(OSError), socket.create_connection((address, self.port), _TIMEOUT):
            return True
        return False

    def shut_down(self, address: str, tree: ProcessTree) -> None:
        """Ask the smpd to end, if there is a way."""

    def launch(self, peers: Sequence[Peer], environment: Dict[str, str]) -> List[CommandLine]:
        hosts = [peer for peer in peers if peer.ranks]
        words = [
            *(self.mpiexec, "-p", str(self.port), *self._flags, "-wdir", "."),
            *self.options.mpiexec_option,
            *("-hosts", str(len(hosts)), *(word for h in hosts for word in (h.address, str(h.ranks)))),
            *RANK_WORDS,
        ]
        return [CommandLine(words, {**environment, **self._settings()})]

    def _smpd(self, *words: str, environment: Dict[str, str]) -> CommandLine:
        return CommandLine([os.path.join(self.bin, "smpd.exe"), *words], {**environment, **self._settings()})

    def _settings(self) -> Dict[str, str]:
        raise NotImplementedError


class MsMpi(SmpdMpi):
    """Microsoft MPI."""

    name = "msmpi"
    title = "MS-MPI"
    registry = ("Microsoft\\MPI", "InstallRoot")
    program_files = "Microsoft MPI"

    def _settings(self) -> Dict[str, str]:
        ports = self.options.ports
        if not ports:
            return {}
        # One port and not a range. mpiexec and smpd's manager both listen on theirs, so each gets another.
        manager = reserve_any_port(ports, self.interface().address)
        return {"MSMPI_PORT_RANGE": "{},{}".format(*ports), "SMPD_MANAGER_PORT": str(manager)}


class Mpich2(SmpdMpi):
    """MPICH2 for Windows."""

    name = "mpich2"
    title = "MPICH2"
    registry = ("MPICH2", "Path")
    program_files = "MPICH2"
    _flags = ("-noprompt",)
    _phrase = ""

    def answers(self, address: str, tree: ProcessTree) -> bool:
        """It may exit with 0 after it has said "no smpd running on"."""
        return any(line.startswith("smpd running on") for line in self._ask("-status", address, tree))

    def shut_down(self, address: str, tree: ProcessTree) -> None:
        self._ask("-shutdown", address, tree, 5)

    def _ask(self, what: str, address: str, tree: ProcessTree, seconds: float = _TIMEOUT) -> List[str]:
        command = self._smpd("-p", str(self.port), what, address, environment=self.env.variables)
        return tree.output(command, seconds).stdout.splitlines()

    def _settings(self) -> Dict[str, str]:
        """Whoever knows the passphrase can run programs through the smpd, and the default is public."""
        self._phrase = self._phrase or secret(self.env.job, b"smpd", self.options.timeout)
        settings = {"SMPD_OPTION_PHRASE": self._phrase}
        if self.options.ports:
            for name in ("SMPD_PORT_RANGE", "MPICH_PORT_RANGE"):  # for smpd, and for the ranks
                settings[name] = "{}:{}".format(*self.options.ports)
        return settings


def shuffled_ports(ports: Optional[Tuple[int, int]]) -> List[int]:
    low, high = ports or _USUAL_PORTS
    return random.sample(range(low, high + 1), high - low + 1)


def port_is_free(port: int, address: str) -> bool:
    """Windows lets one socket have a port on one address while another has it on all."""
    for where in ("", address):
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
            try:
                trial.bind((where, port))
            except OSError:
                return False
    return True


def reserve_port(port: int, address: str) -> bool:
    """The lock keeps other jobs' launchers away until our program listens."""
    return port_is_free(port, address) and lock_host_wide(f"condor_mpirun.port.{port}")


def reserve_any_port(ports: Tuple[int, int], address: str) -> int:
    for port in shuffled_ports(ports):
        if reserve_port(port, address):
            return port
    raise Failure("no port in {}-{} is free".format(*ports))
