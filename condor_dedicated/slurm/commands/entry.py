"""A job or a task in Slurm's words: one line of squeue or sacct."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from urllib.parse import parse_qsl

from condor_dedicated.condor.event_log import JobEvent
from condor_dedicated.condor.names import NEVER, TIME_LIMIT_SECONDS, WAITS, host_of
from condor_dedicated.condor.records import SLURM, JobId, JobRecord
from condor_dedicated.jobs.model.status import JobResult, JobState, JobStatus
from condor_dedicated.launcher.shared.description import file_name
from condor_dedicated.launcher.shared.hostlist import compress_hosts, number_ranges
from condor_dedicated.slurm.options import PARTITION

# Slurm's states with their codes, in its order. We give only those in _STATE_OF, but all can be asked for.
_CODES = """
    PENDING=PD RUNNING=R SUSPENDED=S COMPLETED=CD CANCELLED=CA FAILED=F TIMEOUT=TO NODE_FAIL=NF PREEMPTED=PR
    BOOT_FAIL=BF DEADLINE=DL OUT_OF_MEMORY=OOM COMPLETING=CG CONFIGURING=CF RESIZING=RS RESV_DEL_HOLD=RD
    REQUEUED=RQ REQUEUE_FED=RF REQUEUE_HOLD=RH REVOKED=RV SIGNALING=SI SPECIAL_EXIT=SE STAGE_OUT=SO STOPPED=ST
"""
STATES = dict(pair.split("=") for pair in _CODES.split())
_STATE_OF: dict[JobState | JobResult, tuple[str, str]] = {  # each with its usual reason
    JobState.IDLE: ("PENDING", "Resources"),
    JobState.HELD: ("PENDING", "JobHeldUser"),
    JobState.RUNNING: ("RUNNING", "None"),
    JobResult.COMPLETED: ("COMPLETED", "None"),
    JobResult.FAILED: ("FAILED", "NonZeroExitCode"),
    JobResult.TIMEOUT: ("TIMEOUT", "TimeLimit"),
    JobResult.NODE_LOST: ("NODE_FAIL", "NodeDown"),
    JobResult.CANCELLED: ("CANCELLED", "None"),
    JobResult.REMOVED: ("CANCELLED", "None"),
    JobResult.NOT_RUN: ("CANCELLED", "DependencyNeverSatisfied"),
    JobResult.UNKNOWN: ("FAILED", "SystemFailure"),
}


@dataclass
class Trace:
    """What a log has on a task's last run."""

    starts: list[JobEvent] = field(default_factory=list)  # of its nodes
    end: JobEvent | None = None
    runs: int = 0


@dataclass
class Entry:
    """`head` is an ad of the cluster that has the job's number. `own` is that of this task, if it was seen.

    With `tasks`, it stands for several that wait alike, and with none in an array, for all that nobody knows.
    """

    head: JobRecord
    task: int | None
    status: JobStatus
    own: JobRecord | None = None
    trace: Trace | None = None
    cluster: int | None = None  # that runs the task
    why_unqueued: str = ""
    tasks: Sequence[int] = ()
    is_last: bool = False  # of its array

    @cached_property
    def options(self) -> Mapping[str, str]:
        return _options(self.head.ad.string(SLURM) or "")

    @property
    def number(self) -> int:
        return self.head.id.cluster

    @property
    def is_array(self) -> bool:
        return self.task is not None or "is-array" in self.options or bool(self.head.sweep)

    @property
    def task_text(self) -> str:
        if self.tasks:
            throttle = self.options.get("throttle")
            return number_ranges(map(str, self.tasks)) + (f"%{throttle}" if throttle else "")
        if self.task is not None:
            return str(self.task)
        return "*" if self.is_array else "N/A"

    @property
    def id(self) -> str:
        if self.tasks:
            return f"{self.number}_[{self.task_text}]"
        return f"{self.number}_{self.task_text}" if self.is_array else str(self.number)

    @property
    def raw_id(self) -> int:
        """SLURM_JOB_ID. A task has one of its own once it is queued."""
        return self.cluster if self.cluster and self.task is not None and not self.tasks else self.number

    @property
    def names(self) -> tuple[JobId, ...]:
        """Each of these selects it."""
        return JobId(self.number), JobId(self.number, self.task), JobId(self.cluster or self.number)

    def is_in(self, partitions: Sequence[str]) -> bool:
        """Whichever partition it has named, it is also in the one that there is. An empty list means any."""
        return not partitions or PARTITION in partitions or self.options.get("partition") in partitions

    @property
    def name(self) -> str:
        ad = self.head.ad
        return self.options.get("name") or ad.string("JobBatchName") or os.path.basename(self.command)

    @property
    def command(self) -> str:
        ad = self.head.ad
        return self.options.get("command") or ad.string("JobDescription") or ad.string("Cmd") or "(null)"

    @property
    def user(self) -> str:
        return self.head.owner

    @property
    def uid(self) -> int:
        return _uid(self.user)

    @property
    def state(self) -> str:
        return _STATE_OF[self.status.word][0]

    @property
    def is_pending(self) -> bool:
        return self.status.state in (JobState.IDLE, JobState.HELD)

    @property
    def reason(self) -> str:
        head, usual = self.head, _STATE_OF[self.status.word][1]
        if not self.is_pending:
            return usual
        if self.status.state is JobState.HELD and self.own and not self.own.is_held_by_user:
            return self.status.reason or "JobHeldAdmin"
        if self.status.state is JobState.HELD or (head.is_dagman and head.is_held_by_user):
            return "JobHeldUser"
        if head.ad.boolean(NEVER):
            return "DependencyNeverSatisfied"
        if head.ad.boolean(WAITS):
            return "BeginTime" if self.number_of("begin") > time.time() else "Dependency"
        return self.why_unqueued or usual

    @property
    def exit_code(self) -> str:
        """Slurm gives none for a job that it has ended itself."""
        has_failed = self.state in ("FAILED", "NODE_FAIL")
        return f"{(self.status.exit_code or 1) if has_failed else 0}:0"

    @cached_property
    def hosts(self) -> list[str]:
        if self.is_pending:
            return []
        names = [event.host for event in self.trace.starts] if self.trace else []
        if self.own and not names:
            last = self.own.ad.string("RemoteHost") or self.own.ad.string("LastRemoteHost") or ""
            names = [host_of(slot) for slot in self.own.slots or [last] if slot]
        return list(dict.fromkeys(map(short_name, names)))

    @property
    def node_list(self) -> str:
        return compress_hosts(self.hosts)

    @property
    def nodes(self) -> int:
        return len(self.hosts) or self.number_of("nodes") or (self.own or self.head).nodes

    @property
    def cpus(self) -> int:
        job = self.own or self.head
        each = job.ad.integer("RequestCpus") or job.allocated_cores or 1
        return self.number_of("cpus") or job.nodes * each

    def number_of(self, option: str) -> int:
        text = self.options.get(option, "")
        return int(text) if text.isdecimal() else 0

    @property
    def limit(self) -> int | None:
        return (self.own or self.head).ad.integer(TIME_LIMIT_SECONDS) or None

    @property
    def submitted(self) -> int | None:
        return self.head.ad.integer("QDate")

    @property
    def started(self) -> int | None:
        if self.is_pending:
            return None
        by_ad = self.own and self.own.ad.integer("JobCurrentStartDate")
        return by_ad or (_time_of(self.trace.starts[0]) if self.trace and self.trace.starts else None)

    @property
    def ended(self) -> int | None:
        if not self.status.result:
            return None
        if self.trace and self.trace.end and not (self.own and self.own.has_ended):
            return _time_of(self.trace.end)
        record = self.own or self.head
        return record.ad.integer("CompletionDate") or record.ad.integer("EnteredCurrentStatus")

    @property
    def elapsed(self) -> int:
        started = self.started
        return max(0, (self.ended or int(time.time())) - started) if started else 0

    @property
    def expected_end(self) -> int | None:
        return self.ended or (self.started + self.limit if self.started and self.limit else None)

    @property
    def restarts(self) -> int:
        runs = self.trace.runs if self.trace else (self.own and self.own.ad.integer("NumJobStarts")) or 0
        return max(0, runs - (not self.is_pending))

    @property
    def folder(self) -> str:
        return self.options.get("chdir") or str(self.head.iwd)

    def path_of(self, stream: str) -> str:
        """That of `output` or `error`."""
        variables = {"SLURM_JOB_ID": self.raw_id, "SLURM_JOB_NAME": self.name, "SLURM_JOB_USER": self.user}
        if self.task is not None:
            variables |= {"SLURM_ARRAY_JOB_ID": self.number, "SLURM_ARRAY_TASK_ID": self.task}
        name = file_name(self.options.get(stream, ""), {key: str(value) for key, value in variables.items()})
        return name and os.path.join(self.folder, name)


Field = Callable[[Entry], object]


def option(name: str, default: str = "(null)") -> Field:
    return lambda entry: entry.options.get(name, default)


def states_in(text: str) -> set[str]:
    """From a list of names or codes. Raises ValueError."""
    by_word = {word: state for state, code in STATES.items() for word in (state, code)}
    words = text.upper().split(",")
    if unknown := [word for word in words if word not in by_word and word != "ALL"]:
        raise ValueError(f"Invalid job state specified: {unknown[0]}")
    return set(STATES) if "ALL" in words else {by_word[word] for word in words}


def short_name(host: str) -> str:
    return host if re.fullmatch("[0-9.]+", host) else host.partition(".")[0]


@cache
def _options(query: str) -> Mapping[str, str]:
    return dict(parse_qsl(query))


@cache
def _uid(user: str) -> int:
    import pwd

    with suppress(KeyError):
        return pwd.getpwnam(user).pw_uid
    return 65534


def _time_of(event: JobEvent) -> int | None:
    """None in a log of the old kind, which has no year."""
    with suppress(ValueError):
        return int(datetime.fromisoformat(event.time.replace("Z", "+00:00")).timestamp())
    return None
