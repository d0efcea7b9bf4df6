"""The messages between node 0 and the other nodes. Node 0 gets those of its own node the same way."""

# ruff: noqa: UP014
import json
import os
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

Message = Tuple[object, ...]  # one of those below. Its fields are what JSON can hold, a Peer or a Contact
Send = Callable[[Message], None]
Variables = Dict[str, str]
Names = Dict[str, Optional[str]]  # for a result's path, another to deliver it under, or None to drop it
Ranks = List[Tuple[int, Variables]]  # each rank's number, and the variables of its node


class Peer(NamedTuple):
    """A node that is ready, as node 0 knows it."""

    node: int
    address: str
    subnet: str
    ranks: int
    mpi: str
    prefix: str
    ipc_domain: str  # on one host, only nodes with the same one can share memory
    folder: str  # the launcher's own, with the scripts that mpiexec runs


class Probed(NamedTuple):
    """A node's answer to --probe."""

    address: str
    port: int
    mpis: List[Dict[str, Optional[str]]]
    infiniband: bool
    memlock: Optional[int]  # bytes, unless there is no limit


ALL_GPUS = -1


class PlaceStep(NamedTuple):
    """What a step of a batch script needs. Its nodes are those of the Allocation."""

    ranks: int
    nodes: int  # or 0 for any number
    cpus: int  # for each rank
    most: List[int]  # ranks on each of the job's nodes
    needs: List[int]  # nodes that it must have
    spreads: bool  # evenly, or else it fills one node after the other
    waits: bool  # for what other steps hold
    overcommits: bool
    holds_cores: bool = True
    holds_gpus: bool = False
    whole: bool = False  # it has every core of its slots
    gpus_per_node: int = ALL_GPUS
    gpus_per_task: int = 0
    gpus: int = 0  # in all, if that is given
    memory: int = 0  # MiB on each node
    memory_per_task: int = 0
    patience: Optional[int] = None  # the most seconds that it waits
    caller: int = 0  # the job's node on which srun runs
    from_shell: bool = False  # it does so for the shell of alloc, whose files are on the submit host


# Connecting. Contact goes through the spool folder, and Lost is also what a broken link reports.
Contact = NamedTuple("Contact", [("address", str), ("port", int), ("key", str)])
Hello = NamedTuple("Hello", [("number", int)])  # of the node, or on Windows of the rank
Welcome = NamedTuple("Welcome", [])
Heartbeat = NamedTuple("Heartbeat", [])
Lost = NamedTuple("Lost", [("why", str), ("silent", bool)])

# From node 0. An agent is the script that mpiexec runs in place of ssh, known by its process id.
StartDaemon = NamedTuple("StartDaemon", [("agent", int), ("line", str), ("head", Peer)])
StartSmpd = NamedTuple("StartSmpd", [("port", int), ("ranks", Ranks)])
TryConnections = NamedTuple("TryConnections", [("targets", List[Tuple[int, str, int, float]])])
StartRanks = NamedTuple("StartRanks", [("ranks", List[Variables])])  # with no MPI
SignalRanks = NamedTuple("SignalRanks", [("name", str)])
ReleaseRanks = NamedTuple("ReleaseRanks", [])  # all have ended, so their scripts may
OutputTaken = NamedTuple("OutputTaken", [])
Stop = NamedTuple("Stop", [("orderly", bool)])
Exit = NamedTuple("Exit", [("status", int)])

# To node 0. Failed ends the job at once. Aborted counts only if the run does not end well.
Ready = NamedTuple("Ready", [("peer", Peer), ("mpi_guessed", bool), ("variables", Variables)])
ConnectionsTried = NamedTuple("ConnectionsTried", [("rates", List[Tuple[int, Optional[float]]])])
SmpdTried = NamedTuple("SmpdTried", [("port_taken", bool)])
AgentCalled = NamedTuple("AgentCalled", [("agent", int), ("node", int), ("line", str)])
DaemonEnded = NamedTuple("DaemonEnded", [("agent", int), ("status", int)])
CommandEnded = NamedTuple("CommandEnded", [("status", int)])  # mpiexec, or a command before it
RankStarted = NamedTuple("RankStarted", [("rank", int)])
RankEnded = NamedTuple("RankEnded", [("rank", int), ("status", int)])
RankStopped = NamedTuple("RankStopped", [("rank", int)])  # by mpiexec
RankKilled = NamedTuple("RankKilled", [("rank", int)])  # its script, by an MPI that it had not left
Failed = NamedTuple("Failed", [("why", str), ("status", int)])
Aborted = NamedTuple("Aborted", [("why", str), ("status", int)])
Busy = NamedTuple("Busy", [])  # with getting ready
Output = NamedTuple("Output", [("stream", int), ("latin1", str)])
EndRun = NamedTuple("EndRun", [("why", str), ("status", int)])  # from node 0 itself
Stopped = NamedTuple("Stopped", [("has_output", bool), ("cpu_seconds", float), ("peak_kib", int)])

# Tasks from node 0, each with its answer. Any may also be answered by Failed.
SaveCheckpoint = NamedTuple("SaveCheckpoint", [("number", int)])
CheckpointSaved = NamedTuple("CheckpointSaved", [("files", int), ("left_out", List[str])])
ShareCheckpoint = NamedTuple("ShareCheckpoint", [("number", int)])
CheckpointShared = NamedTuple("CheckpointShared", [])
FindResults = NamedTuple("FindResults", [("discard", bool)])
Results = NamedTuple("Results", [("paths", List[str])])
HashResults = NamedTuple("HashResults", [("paths", List[str])])
Digests = NamedTuple("Digests", [("digests", Dict[str, str])])
Deliver = NamedTuple("Deliver", [("names", Names), ("folders", List[str])])
# `clashes` are as an Exchange has them. `fault` says what has not come back.
Delivered = NamedTuple("Delivered", [("notes", List[str]), ("clashes", Dict[str, bool]), ("fault", str)])

# A batch job. `places` are a node's folders: the job's, the launcher's and the sandbox.
NodeAllocated = NamedTuple(
    "NodeAllocated",
    [
        ("names", List[str]),
        ("cores", int),
        ("gpus", int),
        ("memory", int),
        ("places", List[str]),
        ("shared", bool),
        ("temporary", str),  # its TMPDIR
    ],
)
JobAllocated = NamedTuple("JobAllocated", [("allocation", Sequence[Any]), ("contact", Contact)])
StepPlaced = NamedTuple("StepPlaced", [("step", int), ("shares", Sequence[Sequence[Any]])])  # by node
Input = NamedTuple("Input", [("base64", str)])  # the next piece of a step's, or empty at its end
InputWanted = NamedTuple("InputWanted", [("piece", int)])
StartStep = NamedTuple("StartStep", [("description", str), ("contact", Contact), ("watched", bool)])
FolderMissing = NamedTuple("FolderMissing", [("path", str)])  # the script could not change to it
SyncFolder = NamedTuple("SyncFolder", [("node", int), ("pull", bool)])  # or else push
SignalScript = NamedTuple("SignalScript", [("name", str), ("script", bool), ("steps", bool)])  # by scancel
WorkerEnded = NamedTuple("WorkerEnded", [("node", int)])
# Tasks for a step, each with its answer. `names` are as for a push, but as Latin-1, or None if not known.
RunStep = NamedTuple(
    "RunStep", [("step", int), ("description", str), ("contact", Contact), ("places", List[str])]
)
StepRan = NamedTuple("StepRan", [("step", int)])
PushFolder = NamedTuple("PushFolder", [("midway", bool)])
PullFolder = NamedTuple("PullFolder", [("names", Optional[Dict[str, str]]), ("midway", bool)])
Synced = NamedTuple(
    "Synced", [("names", Optional[Dict[str, str]]), ("clashes", Dict[str, bool]), ("notes", List[str])]
)
LookAhead = NamedTuple("LookAhead", [])  # for what has changed, as a PushFolder follows. It has no answer

# alloc. Held answers its Hello. A Call's text is Latin-1, and it has what the shell has changed: of
# each variable the old value, and the new one unless it is unset.
Held = NamedTuple(
    "Held", [("variables", Variables), ("as_owner", bool), ("has_copies", bool), ("silence", float)]
)
Call = NamedTuple(
    "Call",
    [
        ("words", List[str]),
        ("folder", str),
        ("umask", int),
        ("limits", Dict[str, int]),
        ("variables", Dict[str, List[str]]),
    ],
)

# PMI. A rank has reached a barrier with what it has put, and all have.
PmiBarrier = NamedTuple("PmiBarrier", [("puts", Variables)])
PmiReleased = NamedTuple("PmiReleased", [("values", Variables)])

# From a Windows node to one of its ranks.
RunRank = NamedTuple("RunRank", [("words", Sequence[str]), ("folder", str), ("variables", Variables)])

_TYPES: Dict[str, Any] = {name: value for name, value in dict(globals()).items() if hasattr(value, "_fields")}


def latin1(text: str) -> str:
    """The text's bytes as Latin-1, which a process with another locale reads alike."""
    return os.fsencode(text).decode("latin-1")


def from_latin1(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


def recoded(names: Mapping[str, str], recode: Callable[[str], str]) -> Dict[str, str]:
    return {recode(path): recode(name) for path, name in names.items()}


def encode(message: Message) -> bytes:
    if isinstance(message, Output):  # JSON would take up to six bytes for each
        return b"%d" % message.stream + message.latin1.encode("latin-1")
    return json.dumps([type(message).__name__, *message]).encode()


def decode(body: bytes) -> Message:
    if body[:1].isdigit():
        return Output(int(body[:1]), body[1:].decode("latin-1"))
    name, *values = json.loads(body)
    fields = zip(_TYPES[name].__annotations__.values(), values)
    message: Message = _TYPES[name](
        *(kind(*value) if kind in (Peer, Contact) else value for kind, value in fields)
    )
    return message
