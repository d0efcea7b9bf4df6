"""Finds jobs by their numbers, in a schedd's queue and in its history."""

from __future__ import annotations

import getpass
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import parse_long
from condor_dedicated.condor.codes import COMPLETED, HELD, PARALLEL_UNIVERSE, REMOVED, SCHEDULER_UNIVERSE
from condor_dedicated.condor.names import BATCH, NEVER, REMEMBERED, TAG, TIME_LIMIT_SECONDS, WAITS, schedd_of
from condor_dedicated.condor.queries import history
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.tools import ToolError, ToolMissing, Tools
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.util.errors import Problem

# Our own attributes of a job
SWEEP, TASK_NAME = "CondorDedicatedSweep", "CondorDedicatedTaskName"
TASKS_WAIT = "CondorDedicatedTasksWait"  # its tasks have dependencies of their own
SERVED = "CondorDedicatedServed"  # it may call Slurm's commands
SLURM = "CondorDedicatedSlurm"  # what squeue and sacct show of its options, as a URL's query
FIELDS = (
    f"{NEVER},{TASKS_WAIT},{SERVED},{SLURM},{TIME_LIMIT_SECONDS},{REMEMBERED},HoldReasonCode,"
    f"{TAG},{BATCH},{SWEEP},{TASK_NAME},{WAITS},ClusterId,ProcId,GlobalJobId,Owner,JobStatus,JobUniverse,Iwd,"
    "UserLog,Cmd,Args,Arguments,JobDescription,JobBatchName,QDate,JobStartDate,JobCurrentStartDate,ShadowBday,"
    "EnteredCurrentStatus,CompletionDate,ServerTime,RemoteWallClockTime,RemoteUserCpu,RemoteSysCpu,RemoteHosts,"
    "ResidentSetSize_RAW,NumJobStarts,LastJobStatus,ExitCode,ExitBySignal,ExitSignal,HoldReason,RemoveReason,"
    "MinHosts,RequestCpus,TotalSubmitProcs,StreamOut,TransferringOutput,DAGNodeName,DAGManJobId,DAG_NodesTotal,"
    "ChirpMpiCpuSeconds,ChirpMpiPeakRankMemoryMb,ChirpMpiFailure,ChirpMpiFiles,ChirpBatchOutput,ChirpBatchError,"
    "AllRemoteHosts,MachineAttrCpus0,MachineAttrCpus1,CpusProvisioned,RemoteHost,LastRemoteHost,DAG_NodesReady"
)
# The jobs that are listed unless they are named: ours, and all parallel ones
LISTED = f"{TAG} =!= undefined || {SWEEP} =!= undefined || JobUniverse == {PARALLEL_UNIVERSE}"
_WRITE_DELAY = 600  # seconds by which the history may be out of order
_OLD_IN_A_ROW = 1000  # ads from before a time, after which none is expected from after it
_T = TypeVar("_T")


class JobId(NamedTuple):
    """A job as people name it. `task` is a task of an array or a sweep."""

    cluster: int
    task: int | None = None
    is_proc: bool = False  # it was written 123.4

    @classmethod
    def parse(cls, text: str) -> JobId:
        """`123`, Slurm's `123_4`, or HTCondor's `123.4`. Raises ValueError."""
        found = re.fullmatch(r"([0-9]{1,9})(?:([._])([0-9]{1,9}))?", text.strip())
        if not found or not int(found[1]):
            raise ValueError(f"{text!r} is not a job's number, such as 123, or 123_4 for a task")
        return cls(int(found[1]), int(found[3]) if found[2] else None, found[2] == ".")

    def __str__(self) -> str:
        return str(self.cluster) if self.task is None else f"{self.cluster}_{self.task}"


def node_name(task: int | None) -> str:
    """The name of a task's DAG node and folder. A job that only has a dependency is the task None."""
    return f"task{'' if task is None else task}"


def task_of_node(name: str) -> int | None:
    number = name.removeprefix("task")
    return int(number) if number.isdecimal() else None


@dataclass(frozen=True)
class JobRecord:
    """What the queue or the history has on one proc."""

    ad: Ad

    @property
    def cluster(self) -> int:
        return self.ad.integer("ClusterId") or 0

    @cached_property
    def id(self) -> JobId:
        """A node of one of our DAGs goes by the DAG's number."""
        if self.is_node:
            task = task_of_node(self.ad.string("DAGNodeName") or "")
            return JobId(self.ad.integer("DAGManJobId") or 0, task)
        return JobId(self.cluster, self.ad.integer("ProcId") if self.has_procs else None)

    @property
    def status(self) -> int | None:
        return self.ad.integer("JobStatus")

    @property
    def has_ended(self) -> bool:
        return self.status in (REMOVED, COMPLETED)

    @property
    def is_held_by_user(self) -> bool:
        """By condor_hold, or since its submission."""
        return self.status == HELD and self.ad.integer("HoldReasonCode") in (1, 15)

    @property
    def left_queue(self) -> int | None:
        """When it went into the history. A job that was kept in the queue does not tell."""
        is_kept = "LeaveJobInQueue" in self.ad and self.ad.boolean("LeaveJobInQueue") is not False
        return None if is_kept else self.ad.integer("EnteredCurrentStatus")

    @property
    def slots(self) -> list[str]:
        """The slots of a parallel job's last run, over all its procs. Node 0's comes first."""
        several = (self.ad.integer("TotalSubmitProcs") or 1) > 1
        of_all_procs = self.ad.string("AllRemoteHosts") if several else None
        names = of_all_procs or self.ad.string("RemoteHosts")
        return names.split(",") if names else []

    @property
    def nodes(self) -> int:
        return len(self.slots) or self.ad.integer("MinHosts") or 1

    @property
    def allocated_cores(self) -> int | None:
        """The cores of node 0's slot in its last run."""
        cores = self.ad.numbers(("machineattrcpus0", "machineattrcpus1", "cpusprovisioned"))
        return next((int(number) for number in cores if number and number >= 1), None)

    @property
    def owner(self) -> str:
        return self.ad.string("Owner") or "an unknown user"

    @property
    def is_own(self) -> bool:
        return self.owner == user_name() or (os.name == "nt" and self.owner.lower() == user_name().lower())

    @property
    def tag(self) -> str | None:
        return self.ad.string(TAG)

    @property
    def sweep(self) -> str | None:
        """The output folder of the sweep that it belongs to."""
        return self.ad.string(SWEEP)

    @property
    def kind(self) -> str:
        """The command that wrote its submit file, also with --write, or `other`."""
        if self.sweep:
            return "sweep"
        if self.ad.boolean(BATCH):
            return "batch"
        return "run" if self.tag or self.ad.string("Args") == f"--arguments-file {LAUNCHER}.json" else "other"

    @property
    def is_ours(self) -> bool:
        """Whether run, batch or sweep also submitted it."""
        return bool(self.tag or self.sweep)

    @property
    def is_dagman(self) -> bool:
        """Whether it is the DAGMan job of an array, a dependency or a sweep of parallel tasks."""
        return self.is_ours and self.ad.integer("JobUniverse") == SCHEDULER_UNIVERSE

    @property
    def is_node(self) -> bool:
        return self.is_ours and "DAGManJobId" in self.ad

    @property
    def has_procs(self) -> bool:
        """Whether each proc of its cluster is a task."""
        if self.is_dagman or self.is_node:
            return False
        is_parallel = self.ad.integer("JobUniverse") == PARALLEL_UNIVERSE  # its procs are one job
        return bool(self.sweep) or (not is_parallel and (self.ad.integer("TotalSubmitProcs") or 1) > 1)

    @property
    def iwd(self) -> Path:
        return Path(self.ad.string("Iwd") or "")

    @property
    def log(self) -> Path:
        return self.iwd / (self.ad.string("UserLog") or "job.log")


def user_name() -> str:
    """This process's user. `su` and `sudo` may leave another in the variables that getpass reads."""
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            return pwd.getpwuid(os.geteuid()).pw_name
    return getpass.getuser()


class Records:
    """The queue and the history of one schedd. Ask the queue first: a job that leaves it is not missed."""

    def __init__(self, tools: Tools, schedd: str | None) -> None:
        self.tools, self.schedd = tools, schedd and schedd_of(schedd)

    def handle(self, constraint: str) -> JobHandle:
        return JobHandle(self.tools, self.schedd, constraint)

    def queued(self, constraint: str, *options: str, fields: str = FIELDS) -> list[JobRecord]:
        return [JobRecord(ad) for ad in self.handle(constraint).ads(fields, *options)]

    def past(self, *options: str) -> list[JobRecord]:
        """The last to end comes first. A cluster or a user among the options spares parsing other ads."""
        return [JobRecord(ad) for ad in history(self.tools, self.schedd, *options, "-attributes", FIELDS).ads]

    def fold_past(
        self, fold: Callable[[Iterator[JobRecord]], _T], since: float, *options: str, fields: str = FIELDS
    ) -> _T:
        """What `fold` makes of the history, which it gets ad by ad, back to well before `since`.

        condor_history's own -since would stop at the first old job that had been kept in the queue, and
        does not tell whether the history reached that far. Here it ends when its pipe is closed.
        """
        count = old = 0

        def records(pieces: Iterable[str]) -> Iterator[JobRecord]:
            nonlocal count, old
            for record in map(JobRecord, _ads_in(pieces)):
                yield record
                count += 1
                if left := record.left_queue:
                    old = old + 1 if left < since - _WRITE_DELAY else 0
                if old == _OLD_IN_A_ROW:
                    return

        where = self.tools.schedd_arguments(self.schedd)
        words = (*where, *options, "-attributes", f"{fields},LeaveJobInQueue", "-long")
        output, result = self.tools.stream(lambda pieces: fold(records(pieces)), "condor_history", *words)
        if output.query_failed(gave_ads=count > 0) and old < _OLD_IN_A_ROW:
            raise ToolError(f"condor_history: {output.complaint}")
        return result

    def find(self, cluster: int) -> JobRecord:
        """One of the cluster's procs."""
        if found := self.queued(f"ClusterId == {cluster}", "-limit", "1"):
            return found[0]
        try:
            found = self.past(str(cluster), "-limit", "1")
        except ToolError as error:
            raise ToolError(
                f"job {cluster} is not in the queue, and the history cannot be read: {error}"
            ) from None
        # A job factory may have no proc yet.
        if found := found or self.queued(f"ClusterId == {cluster}", "-factory"):
            return found[0]
        where = self.schedd or "this host's schedd"
        raise Problem(f"there is no job {cluster} in the queue or the history of {where}")

    def past_since(self, owner: str | None, constraint: str, time: float, *options: str) -> list[JobRecord]:
        """That user's jobs, or anyone's, that have ended since that time, by the schedd's clock."""
        was_not_kept = 'member(unparse(LeaveJobInQueue), {"", "false"})'
        since = f"EnteredCurrentStatus < {int(time) - _WRITE_DELAY} && {was_not_kept}"
        whose = by_owner(owner) if owner else ()
        return self.past(*whose, "-constraint", constraint, "-since", since, *options)


@contextmanager
def noting_failure(what: str, gaps: dict[str, str]) -> Iterator[None]:
    """A query that fails goes into `gaps`. With no HTCondor at all there is nothing to go on with."""
    try:
        yield
    except ToolMissing:
        raise
    except ToolError as error:
        gaps[what] = str(error)


def _ads_in(pieces: Iterable[str]) -> Iterator[Ad]:
    """The ads in `-long` text that is cut anywhere. Unlike `parse_pieces`, it keeps no ad and no line."""
    rest = ""
    for piece in chain(pieces, ["\n\n"]):
        whole, _, rest = (rest + piece).rpartition("\n\n")
        yield from parse_long(whole)[0]


def by_owner(name: str) -> Sequence[str]:
    """For condor_history, which would take some names for a job's number or an option."""
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name)
    return [name] if plain else ["-constraint", f"Owner == {quote(name)}"]
