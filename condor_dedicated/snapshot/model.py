"""Everything that a diagnosis may look at. None always means "not known", never "there is none".

A snapshot file is read by these annotations. Python 3.9 cannot evaluate `X | None`, so they use Optional.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Optional

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.config import Setting
from condor_dedicated.snapshot.attributes import Needs

USUAL_UPDATE_INTERVAL = 300  # seconds between a daemon's regular ads


@dataclass(frozen=True)
class Gap:
    """Something that could not be read or checked."""

    what: str
    why: str


class Origin(str, enum.Enum):
    """Whose view of a host's configuration this is."""

    DISK = "disk"  # the files as they are now, which no daemon need have read
    STARTD = "startd"  # the rest: what that running daemon loaded
    MASTER = "master"
    SCHEDD = "schedd"
    NEGOTIATOR = "negotiator"
    STARTER = "starter"  # the hooks that prepare a job, as the startd has them


@dataclass(frozen=True)
class ConfigFile:
    """One of a host's configuration files, whether or not HTCondor reads it."""

    path: str
    read: bool  # False where HTCondor skips it for its name
    scheduler_lines: tuple[Setting, ...] = ()  # each line of it that sets DedicatedScheduler
    faults: tuple[str, ...] = ()  # of "bom", "utf-16", "trailing-backslash", "not-world-readable", "edited"


@dataclass(frozen=True)
class HostConfig:
    """A view of one host's configuration. `settings` are keyed in upper case, without `STARTD.`.

    A name that is absent is unset or at its default. `files` are known only for the host that the
    snapshot was taken on. `error` is HTCondor's complaint where the configuration does not parse.
    """

    host: str
    origin: Origin
    settings: Mapping[str, Setting] = field(default_factory=dict)
    files: tuple[ConfigFile, ...] = ()
    error: Optional[str] = None

    def value(self, name: str) -> Optional[str]:
        """The expanded value, or None where it is unset, empty or could not be expanded."""
        setting = self.settings.get(name.upper())
        return (setting.value or None) if setting else None


@dataclass(frozen=True)
class LogLine:
    """A line of a log that bears on parallel jobs. `time` is its `stamp` in seconds since 1970, if known."""

    stamp: str
    message: str
    time: Optional[int] = None


class Failure(str, enum.Enum):
    """The way in which a daemon failed to answer."""

    NO_CONNECTION = "no-connection"
    TIMEOUT = "timeout"
    DROPPED = "dropped"  # it is dead behind the shared port, or it does not let the asker read


@dataclass(frozen=True)
class Silence:
    """A daemon that was asked at the address in its ad, and did not answer."""

    host: str
    origin: Origin
    how: Failure
    heard: Optional[int] = None  # when the collector last had its ad


class NodeStep(str, enum.Enum):
    """Something that a log says of a node."""

    GOT_INPUT = "got-input"
    BEGAN = "began"
    ENDED = "ended"


@dataclass(frozen=True)
class NodeEvent:
    """A step of one node, since its job's last start."""

    cluster: int
    node: int
    step: NodeStep
    time: Optional[int] = None
    exit_code: Optional[int] = None


@dataclass(frozen=True)
class Snapshot:
    """A pool at one time."""

    taken: int = 0  # by the pool's clock, in seconds since 1970; 0 where no input tells
    schedd: Optional[str] = None  # the one asked about; None where several, or all, are meant
    slots: Optional[tuple[Ad, ...]] = None
    schedds: Optional[tuple[Ad, ...]] = None
    submitters: Optional[tuple[Ad, ...]] = None
    negotiators: Optional[tuple[Ad, ...]] = None
    masters: Optional[tuple[Ad, ...]] = None
    jobs: Optional[tuple[Ad, ...]] = None  # one ad a proc; serial jobs may be left out
    configs: tuple[HostConfig, ...] = ()
    log: Optional[tuple[LogLine, ...]] = None  # of SchedLog, oldest first
    accounting: Optional[tuple[Ad, ...]] = None  # of dedicated schedulers, and of the group that they are in
    history: Optional[tuple[Ad, ...]] = None  # of jobs that were asked for, and serial ones that passed
    job_errors: tuple[LogLine, ...] = ()  # from ShadowLog and jobs' logs, each after its "(cluster)"
    node_events: tuple[NodeEvent, ...] = ()  # of the running jobs whose nodes are not all seen at work
    collectors: Optional[tuple[Ad, ...]] = None
    # The last ads of slots that have gone, where the collector keeps them
    absent: Optional[tuple[Ad, ...]] = None
    collector_log: tuple[LogLine, ...] = ()  # the last line about each host that has left, or is refused
    silent: tuple[Silence, ...] = ()
    gaps: tuple[Gap, ...] = ()
    partial: frozenset[str] = frozenset()  # fields ("slots", "jobs"...) that may lack ads or attributes
    asked: Optional[Needs] = None  # what was collected; None for whole ads and whole configurations
