"""Intel MPI on Windows. The launcher is its process manager, so it needs only two DLLs, and no service."""

import os
import re
from typing import Dict, Iterable, Optional, Sequence

from ..mpi.base import Settings
from ..mpi.none import NoMpi
from ..net.messages import Peer
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.network import Interface
from .environment import PYTHON

COUNTS = "CONDOR_MPIRUN_COUNTS"  # a rank's variable: the ranks of each node
# Where libfabric.dll lies, from the folder of impi.dll
_LIBFABRIC_FOLDERS = (".", "libfabric", r"..\opt\mpi\libfabric\bin", r"..\..\libfabric\bin")
# Prints what libfabric can use. Each entry of its list starts with the pointer to the next.
_LIST_INTERFACES = """
import ctypes, sys
library, entry = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
library.fi_tostr.restype = ctypes.c_char_p
library.fi_getinfo(0x10005, None, None, ctypes.c_uint64(0), None, ctypes.byref(entry))
while entry:
    print(library.fi_tostr(entry, 0).decode())
    entry = ctypes.c_void_p.from_address(entry.value)
"""
_INTERFACE = re.compile(r"(?s)src_addr: \w+://\[?(\S+?)\]?:[0-9]+\s.*?domain_attr:.*?name: (\S+)")


class WindowsIntelMpi(NoMpi):
    """Its runtime, which has come with the job or is installed. `mpiexec` is the path of impi.dll."""

    name = "intelmpi"
    title = "Intel MPI"
    rank_variable = "PMI_RANK"
    libfabric = ""  # its folder

    @classmethod
    def find(cls, env: NodeEnvironment, folders: Iterable[str]) -> Optional["WindowsIntelMpi"]:
        folders = [os.path.abspath(folder) for folder in folders]
        home = _having("impi.dll", folders)
        near = [os.path.normpath(os.path.join(home or "", folder)) for folder in _LIBFABRIC_FOLDERS]
        libfabric = _having("libfabric.dll", [*near, *folders])
        if not home or not libfabric:
            return None
        mpi = cls(os.path.join(home, "impi.dll"), env)
        mpi.libfabric = libfabric
        return mpi

    def _of_world(self, peers: Sequence[Peer]) -> Dict[str, object]:
        counts = [peer.ranks for peer in peers]
        return {"PMI_SIZE": sum(counts), COUNTS: ",".join(map(str, counts))}

    def _of_place(self, local: int, ranks: int) -> Dict[str, int]:
        return {"MPI_LOCALRANKID": local, "MPI_LOCALNRANKS": ranks}

    def rank_environment(self, interface: Interface) -> Settings:
        """Slots of one host have different accounts, and so can share no memory."""
        settings = {"I_MPI_ROOT": self.prefix, "I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "I_MPI_PIN": "0"}
        if self.options.ports:
            names = ("FI_TCP_PORT_LOW_RANGE", "FI_TCP_PORT_HIGH_RANGE")
            settings.update(zip(names, map(str, self.options.ports)))
        settings = {name: self.env.variables.get(name, value) for name, value in settings.items()}
        if settings["FI_PROVIDER"] != "tcp" or "FI_TCP_IFACE" in self.env.variables:
            return {**settings}
        return {**settings, "FI_TCP_IFACE": self._name_of(interface, settings)}

    def _name_of(self, interface: Interface, settings: Dict[str, str]) -> Optional[str]:
        """libfabric makes up its own names, and by itself takes the fastest, which may lead nowhere."""
        job, library = self.env.job, os.path.join(self.libfabric, "libfabric.dll")
        listed = self.env.output(PYTHON, "-I", "-S", "-c", _LIST_INTERFACES, library, **settings)
        names = dict(_INTERFACE.findall(listed.stdout))
        spans_hosts = len(set(map(job.host_of, range(job.size)))) > 1
        if names and interface.address not in names and spans_hosts:  # the ranks would wait for ever
            raise Failure(f"Intel MPI does not see the address {interface.address}, only {', '.join(names)}")
        return names.get(interface.address)


def _having(name: str, folders: Sequence[str]) -> Optional[str]:
    return next((folder for folder in folders if os.path.isfile(os.path.join(folder, name))), None)
