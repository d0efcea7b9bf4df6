"""The launcher's names, exit codes, MPI names and options."""

import math
import posixpath
import re
from typing import Callable, Dict, NamedTuple, Optional, Tuple

FAILED = 125  # the same job would fail again
NODE_LOST = 122  # another try may succeed
TIME_LIMIT = 124
CANCELLED = 130
CHECKPOINTED = 85  # the program's, once it has written its checkpoint
CONTACT_FILE, CHECKPOINT_FOLDER = "condor_mpirun.contact", "condor_mpirun.checkpoint"  # in the spool
# In --job-folder. The launcher removes each as it acts on it. The last holds a SignalScript's fields
CANCEL_FILE, REQUEUE_FILE, SIGNAL_FILE = "cancel", "requeue", "signal"
# Job attributes: the ShadowBday of the run after which the job is queued again, and how often that was asked
REQUEUED_RUN, REQUEUES = "CondorDedicatedRequeuedRun", "CondorDedicatedRequeues"
DRAFT = ".condor_mpirun."  # starts the name of a file on its way, and of the launcher's other hidden ones
JOURNAL = "condor_mpirun.drafts."  # and a node's number, in --job-folder: how its drafts' paths start
TASK = "CondorDedicatedTask"  # a job's index in an array. With one node, it may be a vanilla job
# A job attribute: the ShadowBday of the shadow that node 0 keeps calling
HEARTBEAT = "CondorDedicatedHeartbeat"
RULE_OF_LOST_RUN = "ifThenElse(ShadowBday =?= "  # starts the launcher's PeriodicRemove, and is in the reason
STEP_FLAG = "--step"  # with which the launcher starts itself for a step of a batch script

UNIX_MPIS = ("openmpi", "mpich", "intelmpi", "mvapich", "mpich1", "lam", "none")
WINDOWS_MPIS = ("intelmpi", "msmpi", "mpich2", "none")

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


def parse_time(text: str) -> int:
    """Seconds, from one of Slurm's forms. As there, 0 is no limit."""
    if text.strip().lower() in ("-1", "infinite", "unlimited"):
        return 0
    found = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,7}(?::[0-9]{1,7}){0,2})", text.strip())
    if not found:
        raise ValueError("MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]")
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units))


def parse_size(text: str) -> int:
    """MiB, from 500M, 1.5G or 2GiB. A bare number is in MiB."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(?:I?B)?)?", text.strip().upper())
    if not found:
        raise ValueError(f"{text[:80]!r} is not a size, such as 500M or 2G")
    return math.ceil(float(found[1]) * 1024.0 ** ("KMGT".index(found[2] or "M") - 1))


# By Linux's numbers, which Slurm also takes.
_SIGNALS = {"1": "HUP", "2": "INT", "3": "QUIT", "10": "USR1", "12": "USR2", "14": "ALRM", "15": "TERM"}
_SIGNAL_NAMES = (*_SIGNALS.values(), "CONT", "URG", "XCPU")


def parse_signal(text: str) -> Tuple[str, int]:
    """A signal's full name, and the seconds before the limit. As in Slurm, those are 60 unless given."""
    found = re.fullmatch(r"(?:SIG)?(\w+)(?:@([0-9]{1,7}))?", text.strip().upper())
    name = found and _SIGNALS.get(found[1], found[1])
    if not found or name not in _SIGNAL_NAMES:
        raise ValueError(f"NAME@SECONDS, with one of {', '.join(_SIGNAL_NAMES)}")
    return f"SIG{name}", int(found[2] or 60)


def parse_inner_path(text: str) -> str:
    path = posixpath.normpath(text)
    if path.partition("/")[0] in ("", ".", ".."):
        raise ValueError("a path below the program's current folder")
    return path


def _umask(value: str) -> int:
    if not re.fullmatch("0{0,2}[0-7]{1,2}", value.strip()):
        raise ValueError("an octal mask from 000 to 077")
    return int(value, 8)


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


def _tries(value: str) -> int:
    return 0 if value.strip() == "0" else _count(value)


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


_MPI_HELP = f"{', '.join(UNIX_MPIS[:-1])} or {UNIX_MPIS[-1]}; on Windows {', '.join(WINDOWS_MPIS)}"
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
    ("--time", "LIMIT", parse_time, "end the job after this long: MINUTES, H:M:S or DAYS-H:M:S"),
    ("--signal", "NAME@SECONDS", parse_signal, "send the ranks a signal that long before the limit"),
    ("--output-dir", "DIR", _text, "where results go on the submit host. Default: the job's folder"),
    ("--allow-clash", "", str, "nodes that write different bytes to one name do not fail the job"),
    ("--umask", "MASK", _umask, "for what the program makes. Default: the node's"),
    (
        "--checkpoint",
        "PATH",
        parse_inner_path,
        f"saved when the program exits with {CHECKPOINTED}; repeatable",
    ),
    ("--retries", "N", _tries, "how often the job is queued again after a lost node"),
    ("--shared-fs", "", str, "run in the job's folder, which every node must see"),
    ("--activate", "DIR", _text, "a conda environment or a venv"),
    ("--container", "IMAGE", _text, "run each rank in this Apptainer image"),
    ("--archive", "FILE", _text, "that environment or image as `run` packs it, for nodes that lack it"),
    ("--environment-file", "FILE", _text, "a JSON object of variables to set"),
    ("--credentials", "FILE", _text, "more variables, on the submit host, for a job that runs as its owner"),
    (
        "--job-folder",
        "DIR",
        _text,
        f"on the submit host, for checkpoints; a file `{CANCEL_FILE}` there ends the job",
    ),
    ("--batch", "FILE", _text, "PROGRAM is a Slurm script, and FILE its description as `batch` writes it"),
    ("--arguments-file", "FILE", str, "a JSON list of strings that stands for the rest of the command line"),
    ("--probe", "", str, "run no program; check the nodes and print a JSON report"),
    ("--verbose", "", str, "log each mpiexec command to stderr"),
)
OPTIONS = {row[0]: Option(*row) for row in _TABLE}
EXCLUSIVE = (("--activate", "--container"), ("--shared-fs", "--output-dir"))
UNIX_ONLY = ("--signal", "--checkpoint", "--shared-fs", "--activate", "--container", "--batch")
