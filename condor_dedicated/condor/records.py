"""Finds jobs by their numbers, in a schedd's queue and in its history."""

from __future__ import annotations

import getpass
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.queries import history
from condor_dedicated.condor.queue import COMPLETED, LOST_REASON, REMOVED, SCHEDULER_UNIVERSE, TAG, JobHandle
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode
from condor_dedicated.util.text import shortened

BATCH, TASK, SWEEP = "CondorDedicatedBatch", "CondorDedicatedTask", "CondorDedicatedSweep"
FIELDS = (
    f"{TAG},{BATCH},{TASK},{SWEEP},ClusterId,ProcId,Owner,JobStatus,JobUniverse,Iwd,UserLog,Cmd,Args,Arguments,"
    "JobDescription,JobBatchName,QDate,JobStartDate,JobCurrentStartDate,EnteredCurrentStatus,CompletionDate,"
    "ServerTime,RemoteWallClockTime,RemoteUserCpu,RemoteSysCpu,ResidentSetSize_RAW,NumJobStarts,LastJobStatus,"
    "ExitCode,ExitBySignal,ExitSignal,HoldReason,RemoveReason,MinHosts,RequestCpus,TotalSubmitProcs,StreamOut,"
    "ChirpMpiCpuSeconds,ChirpMpiPeakRankMemoryMb,ChirpMpiFailure,ChirpMpiFiles,ChirpBatchOutput,ChirpBatchError,"
    "CondorDedicatedTaskName,DAGNodeName,DAGManJobId,DAG_NodesTotal,DAG_NodesDone,DAG_NodesFailed,DAG_JobsSubmitted"
)
_WRITE_DELAY = 600  # seconds by which the history may be out of order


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

    def settled(self, job: JobRecord) -> JobId:
        """condor_q's `123.0` is the whole job, unless that has several procs."""
        whole = self.is_proc and not self.task and (job.ad.integer("TotalSubmitProcs") or 1) == 1
        return JobId(self.cluster, None if whole else self.task)

    def __str__(self) -> str:
        return str(self.cluster) if self.task is None else f"{self.cluster}_{self.task}"


@dataclass(frozen=True)
class JobRecord:
    """What the queue or the history has on one job."""

    ad: Ad

    @property
    def cluster(self) -> int:
        return self.ad.integer("ClusterId") or 0

    @property
    def id(self) -> JobId:
        """A node of one of our DAGs goes by the DAG's number."""
        ad = self.ad
        if (self.tag or self.sweep) and (dag := ad.integer("DAGManJobId")):
            node = re.fullmatch("task([0-9]{1,9})", ad.string("DAGNodeName") or "")
            return JobId(dag, int(node[1]) if self.sweep and node else ad.integer(TASK))
        several = (self.sweep and not self.is_dag) or (ad.integer("TotalSubmitProcs") or 1) > 1
        return JobId(self.cluster, ad.integer("ProcId") if several else ad.integer(TASK))

    @property
    def status(self) -> int | None:
        return self.ad.integer("JobStatus")

    @property
    def has_ended(self) -> bool:
        return self.status in (REMOVED, COMPLETED)

    @property
    def exit_code(self) -> int | None:
        """As a shell gives it. A job that is queued again or removed may have that of an earlier try."""
        if self.status != COMPLETED:
            return None
        signal = self.ad.integer("ExitSignal") if self.ad.boolean("ExitBySignal") else None
        return self.ad.integer("ExitCode") if signal is None else 128 + signal

    @property
    def lost_a_host(self) -> bool:
        """Whether it was removed for that, by a follower or by the rule that its launcher sets."""
        reason = self.ad.string("RemoveReason") or "" if self.status == REMOVED else ""
        return reason.startswith(LOST_REASON) or "ifThenElse(ShadowBday =?= " in reason

    @property
    def remove_reason(self) -> str:
        reason = self.ad.string("RemoveReason") or "HTCondor gave no reason"
        return "a host did not answer" if self.lost_a_host and not reason.startswith(LOST_REASON) else reason

    @property
    def ending(self) -> str:
        """How it has ended, to follow `job N`."""
        if self.status == REMOVED:
            return f"was removed: {self.remove_reason}"
        return f"has ended with {'no exit code' if self.exit_code is None else f'exit code {self.exit_code}'}"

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
    def is_batch(self) -> bool:
        return bool(self.ad.boolean(BATCH))

    @property
    def is_dag(self) -> bool:
        """Whether it is the DAGMan job of an array, a dependency or a sweep of parallel tasks."""
        return bool(self.is_batch or self.sweep) and self.ad.integer("JobUniverse") == SCHEDULER_UNIVERSE

    @property
    def has_folder(self) -> bool:
        """Whether run or batch wrote its files, also for --write."""
        return bool(self.tag or self.ad.string("Args") == f"--arguments-file {LAUNCHER}.json")

    @property
    def iwd(self) -> Path:
        return Path(self.ad.string("Iwd") or "")

    @property
    def log(self) -> Path:
        return self.iwd / (self.ad.string("UserLog") or "job.log")

    @property
    def folder(self) -> Path:
        return self.log.parent

    def why_not_run(self) -> str:
        """For DAGMan's job, which tells in its error file of a dependency that failed."""
        path = self.folder / "err.0"
        with suppress(OSError):
            if path.is_file() and (lines := decode(path.read_bytes()).strip().splitlines()):
                return shortened(
                    lines[-1].rpartition("will never run: ")[2].removeprefix("condor-dedicated: ")
                )
        return f"DAGMan did not submit it; see {self.folder}"

    def launcher_arguments(self) -> list[str]:
        """Empty where its folder is gone, or private."""
        path = self.folder / f"{LAUNCHER}.json"
        with suppress(OSError, ValueError):
            words = json.loads(decode(path.read_bytes())) if self.has_folder and path.is_file() else None
            if isinstance(words, list):
                return [str(word) for word in words]
        return []

    def launcher_option(self, flag: str) -> str | None:
        for word in self.launcher_arguments():
            if word == "--":
                break
            if word.startswith(f"{flag}="):
                return word.partition("=")[2]
        return None


def user_name() -> str:
    """Of this process. `su` and `sudo` may leave another in the variables that getpass reads."""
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
        return JobHandle(self.tools, self.schedd, f"({constraint})")

    def queued(self, constraint: str, *options: str) -> list[JobRecord]:
        return [JobRecord(ad) for ad in self.handle(constraint).ads(FIELDS, *options)]

    def past(self, *options: str) -> list[JobRecord]:
        """The last to end comes first. A cluster or a user among the options spares parsing other ads."""
        return [JobRecord(ad) for ad in history(self.tools, self.schedd, *options, "-attributes", FIELDS).ads]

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

    def past_since(self, job: JobRecord, constraint: str, time: int | None = None) -> list[JobRecord]:
        """The same user's jobs that have ended since that time, or else since this one was submitted."""
        since = f"EnteredCurrentStatus < {(time or job.ad.integer('QDate') or 0) - _WRITE_DELAY}"
        return self.past(*by_owner(job.owner), "-constraint", constraint, "-since", since)

    def successor(self, job: JobRecord) -> JobRecord | None:
        """The last job that was submitted in place of this one, from the same folder."""
        if not job.tag or job.is_dag or "DAGManJobId" in job.ad:
            return None
        later = f"{TAG} == {quote(job.tag)} && ClusterId > {job.cluster}"
        found = self.queued(later)
        with suppress(ToolError):  # a schedd may keep no history
            found = found or self.past_since(job, later)
        return max(found, key=lambda one: one.cluster, default=None)


def by_owner(name: str) -> Sequence[str]:
    """For condor_history, which would take some names for a job's number or an option."""
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name)
    return [name] if plain else ["-constraint", f"Owner == {quote(name)}"]
