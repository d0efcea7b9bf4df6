"""What a diagnosis says."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from condor_dedicated.snapshot.model import Gap


class Severity(str, enum.Enum):
    """How much a finding matters."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"  # explains a wait, or something to know; never changes the exit status


class Verdict(str, enum.Enum):
    """The answer for one job."""

    BLOCKED = "blocked"
    HELD = "held"
    UNKNOWN = "unknown"
    WAITING = "waiting"
    STARTING = "starting"
    RUNNING = "running"
    ENDED = "ended"


# Only a job that is asked for by number can have ended.
IN_THE_QUEUE = tuple(verdict for verdict in Verdict if verdict is not Verdict.ENDED)
STAGES = ("planned", "advertised", "matched", "claimed", "started")


@dataclass(frozen=True)
class Command:
    """A command line for a host. `user` must run it: a job's owner, or None for the host's administrator."""

    host: str
    run: str
    user: str | None = None


@dataclass(frozen=True)
class Fix:
    """Advice, and the commands that carry it out."""

    text: str
    commands: tuple[Command, ...] = ()


class Detail(str, enum.Enum):
    """A fact about a finding that code goes by, so that none reads a sentence. It is not public."""

    OTHER_SCHEDD = "the host serves another schedd, so it is not at fault unless a job needs it"
    START = "it is START that does not parse"
    MISFIT = "the job does not fit the empty pool"
    SLOTS_TAKEN = "other jobs have the slots"


@dataclass(frozen=True)
class Finding:
    """What a rule found. As a job's cause, its summary completes "Job 12 cannot start: ..."."""

    id: str
    severity: Severity
    summary: str
    evidence: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    clusters: tuple[int, ...] = ()
    fix: Fix | None = None
    detail: Detail | None = None


def finding(
    severity: Severity,
    summary: str,
    evidence: Iterable[str] = (),
    fix: Fix | None = None,
    hosts: Iterable[str] = (),
    clusters: tuple[int, ...] = (),
    detail: Detail | None = None,
) -> Finding:
    """For a rule to yield. The registry adds the id."""
    return Finding("", severity, summary, tuple(evidence), tuple(hosts), clusters, fix, detail)


error, warning, info = (partial(finding, severity) for severity in Severity)


@dataclass(frozen=True)
class Step:
    """One bar of the funnel. `unit` is "slots" or "nodes"."""

    label: str
    count: int
    unit: str = "slots"
    note: str = ""


class NodeState(str, enum.Enum):
    """How far a node has come."""

    UNKNOWN = "unknown"
    CLAIMED = "claimed"  # its starter has neither asked for input nor begun the program
    RECEIVING = "receiving"
    HAS_INPUT = "has-input"
    RUNNING = "running"
    SUSPENDED = "suspended"
    SENDING = "sending"
    ENDED = "ended"
    EVICTED = "evicted"


@dataclass(frozen=True)
class Node:
    """One node of a job that is shown as running. `since` is when it came into its state, if known."""

    number: int
    slot: str
    host: str
    state: NodeState
    since: int | None = None
    exit_code: int | None = None


@dataclass(frozen=True)
class JobVerdict:
    """A job's verdict. `cluster` is None for a job that has not been submitted. `cause` is a finding's id."""

    cluster: int | None
    verdict: Verdict
    cause: str | None = None
    reason: str = ""
    schedd: str | None = None
    owner: str | None = None
    nodes: int = 0
    cores_per_node: int | None = None
    idle_seconds: int | None = None
    funnel: tuple[Step, ...] = ()
    stage: str | None = None  # the first of STAGES that it has not passed
    exit_code: int | None = None
    name: str | None = None
    hosts: tuple[str, ...] = ()
    run_seconds: int | None = None
    time_limit: int | None = None
    node_account: tuple[Node, ...] = ()  # empty where every node runs
    expected_start: int | None = None
    starts_in: int | None = None  # seconds, for a job that is waiting
    start_unknown_because: str | None = None


@dataclass(frozen=True)
class SlotCount:
    """How many slots name one scheduler, or none. A partitionable slot counts once."""

    scheduler: str | None
    slots: int
    cores: int


@dataclass(frozen=True)
class Report:
    """A whole diagnosis. It is not `conclusive` where something that it depends on could not be seen."""

    jobs: tuple[JobVerdict, ...] = ()
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[Gap, ...] = ()
    slots: tuple[SlotCount, ...] | None = None
    conclusive: bool = True
    by_number: bool = False  # whether it is about jobs that were named, and not about the whole queue

    @property
    def lacks_slots(self) -> bool:
        """Whether a job, or every job, does not fit the pool."""
        return any(it.detail is Detail.MISFIT or it.id == "no-execute-nodes" for it in self.findings)

    def having(self, severity: Severity) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is severity]

    @property
    def exit_status(self) -> int:
        """0 fine, 1 warnings, 2 errors, 3 could not tell. An error is certain, so it outranks a doubt."""
        if self.having(Severity.ERROR):
            return 2
        if not self.conclusive:
            return 3
        return 1 if self.having(Severity.WARNING) else 0
