"""The launcher's names, exit codes, MPI names and options. The package imports this table too."""

import re
from typing import Callable, Dict, NamedTuple, Optional, Tuple

FAILED = 125  # the same job would fail again
NODE_LOST = 122  # another try may succeed

UNIX_MPIS = ("openmpi", "mpich", "lam")
WINDOWS_MPIS = ("msmpi", "mpich2")

LAUNCHER = "condor_mpirun"
# Each name, and the MPI that it takes when nothing shows which one the program needs.
UNIX_LAUNCHERS: Dict[str, Optional[str]] = {
    LAUNCHER: None,
    "openmpiscript": "openmpi",
    "mp1script": "mpich",
    "mp2script": "mpich",
    "lamscript": "lam",
}
WINDOWS_LAUNCHERS: Dict[str, Optional[str]] = {LAUNCHER: None, "mp2script": "mpich2"}


def parse_port_range(text: str, lowest: int = 1024) -> Tuple[int, int]:
    """LOW-HIGH or LOW:HIGH. Only root can listen below 1024. The ValueError says what is wanted."""
    found = re.fullmatch(r"(\d{1,5})[-:](\d{1,5})", text.strip())
    if not found or not lowest <= int(found[1]) <= int(found[2]) <= 65535:
        raise ValueError(f"LOW-HIGH, within {lowest}-65535")
    return int(found[1]), int(found[2])


def _text(value: str) -> str:
    if not value:
        raise ValueError("a value")
    return value


def _word(value: str) -> str:
    return _text(value.strip())


def _count(value: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", value.strip()) or not int(value):
        raise ValueError("a whole number from 1 to 99999")
    return int(value)


def _seconds(value: str) -> float:
    if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]*)?", value.strip()) or not 1 <= float(value) <= 86400:
        raise ValueError("1 to 86400 seconds")
    return float(value)


class Option(NamedTuple):
    """An option of the launcher. `parse` raises a ValueError that says what is wanted."""

    flag: str
    metavar: str  # empty if it takes no value
    parse: Callable[[str], object]
    help: str

    @property
    def field(self) -> str:
        return self.flag[2:].replace("-", "_")


_MPI_HELP = f"{', '.join(UNIX_MPIS[:-1])} or {UNIX_MPIS[-1]}; on Windows {' or '.join(WINDOWS_MPIS)}"
_SETUP_HELP = "a shell script that each node sources first, for `module load`; on Windows a .cmd"
_TABLE = (
    ("--mpi", "NAME", lambda value: _word(value).lower(), f"{_MPI_HELP}. Default: the one PROGRAM needs"),
    ("--prefix", "DIR", _text, "where that MPI is installed on the nodes"),
    ("--setup", "SCRIPT", _text, _SETUP_HELP),
    ("--mpiexec-option", "OPT", str, "one more word for mpiexec; repeatable"),
    ("--network", "CIDR|IFACE", _word, "the network to use. Default: that of HTCondor's own address"),
    ("--ports", "LOW-HIGH", parse_port_range, "the TCP ports to listen on"),
    ("--ranks-per-node", "N", _count, "default: one per requested core"),
    ("--threads-per-rank", "N", _count, "default: the node's cores, shared out"),
    ("--timeout", "SECONDS", _seconds, "how long to wait for a node. Default: 300"),
    ("--arguments-file", "FILE", str, "a JSON list of strings that stands for the rest of the command line"),
    ("--probe", "", str, "run no program; check the nodes and print a JSON report"),
    ("--verbose", "", str, "log each mpiexec command to stderr"),
)
OPTIONS = {row[0]: Option(*row) for row in _TABLE}
