"""What the user wants to run. Every command that submits a job makes one JobSpec, and stores it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from condor_dedicated.launcher.shared.interface import (
    EXCLUSIVE,
    OPTIONS,
    UNIX_ONLY,
    parse_signal,
    parse_size,
    parse_time,
)
from condor_dedicated.launcher.shared.mpiexec_line import read_mpiexec_line
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

FORMAT = 1
_CHECKED_HERE = ("--ports", "--signal", "--output-dir", "--checkpoint", "--activate", "--container")


class InvalidOption(Problem):
    """A usage error. `flag` names the option, unless the fault is in how several go together."""

    def __init__(self, message: str, flag: str | None = None) -> None:
        super().__init__(message)
        self.flag = flag


def mebibytes(flag: str, size: str, least: int = 0) -> int:
    try:
        amount = parse_size(size)
    except ValueError as error:
        raise InvalidOption(str(error), flag) from None
    if amount < least:
        raise InvalidOption(f"{size[:80]!r} is not a size above 0, such as 500M or 2G", flag)
    return amount


def seconds(limit: str) -> int:
    """From one of Slurm's forms of a time limit."""
    try:
        return parse_time(limit)
    except ValueError as wanted:
        raise InvalidOption(f"give {wanted}", "--time") from None


@dataclass(frozen=True)
class Program:
    """What runs, and in which environment."""

    command: tuple[str, ...] = ()  # without one, the launcher only probes the nodes
    shown_command: tuple[str, ...] = ()  # in condor_q, in place of `command`
    name: str | None = None  # by default, the program's
    environment: Mapping[str, str] = field(default_factory=dict)
    setup: str | None = None
    activate: str | None = None
    container: str | None = None
    archive: str | None = None  # that environment or image, packed
    umask: str | None = None
    slurm: Mapping[str, str] = field(default_factory=dict)  # what squeue and sacct show of its options

    @property
    def index(self) -> int:
        """Where the program is in `command`, which may start with an mpiexec that the launcher replaces."""
        line = read_mpiexec_line(self.command)
        return line.program if line else 0


@dataclass(frozen=True)
class Resources:
    """The slots. Amounts are for each node. `requirements` and `submit_lines` are in HTCondor's syntax."""

    nodes: int = 1
    cpus: int = 1
    memory: int = 0  # MiB. Without it or the next two, the cores' share of the host's
    memory_per_cpu: int = 0
    all_memory: bool = False
    disk: int = 0
    gpus: int = 0
    one_per_host: bool = False
    exclusive: bool = False  # each node is a whole host
    serial: bool = False  # a task of one node, in the vanilla universe
    platform: Platform = THIS_PLATFORM
    requirements: tuple[str, ...] = ()
    submit_lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Files:
    """What goes to the nodes, and what comes back."""

    inputs: tuple[str, ...] = ()
    transfer: bool | None = None  # whether to send the program; by default, if it is local
    dll_path: tuple[str, ...] = ()
    send_python: str | None = None  # the Windows package, whose Python the launcher is to run on
    shared_fs: bool = False
    output_dir: str | None = None
    allow_clash: bool = False
    no_stream: bool = False
    discard_results: bool = False  # new files come back into the job's folder, whose path must be absolute
    checkpoint: tuple[str, ...] = ()
    environment_file: str | None = None
    credentials: str | None = None  # a file of variables that a node fetches if it may
    reaches: tuple[str, ...] = ()  # more paths of this host that the launcher reads or writes
    fetched_bytes: int = 0  # that each node fetches by itself


@dataclass(frozen=True)
class Limits:
    """When the job is ended, and how often it is tried. Times are in seconds."""

    time: int = 0
    signal: str | None = None
    retries: int = 0
    runs_once: bool = False  # not even an eviction starts it again
    max_wait: float | None = None  # for each wait in the queue, while the job is followed
    max_run: float | None = None  # likewise for each try


@dataclass(frozen=True)
class Launch:
    """How the launcher starts the ranks."""

    mpi: str | None = None
    prefix: str | None = None
    network: str | None = None
    ports: str | None = None
    ranks_per_node: int | None = None
    threads_per_rank: int | None = None
    node_timeout: int | None = None
    mpiexec_options: tuple[str, ...] = ()
    batch: str | None = None  # the description of a batch script
    is_served: bool = False  # its script may call Slurm's commands, which its owner's watcher runs
    verbose: bool = False


@dataclass(frozen=True)
class Tasks:
    """Those of an array or a sweep, each of which is the rest of the JobSpec."""

    numbers: Sequence[int] = ()
    most_running: int = 0  # or 0 for any number
    sweep: str | None = None  # its output folder

    @property
    def nodes(self) -> Sequence[int | None]:
        """Those of its DAG. A job that only has a dependency is the task None."""
        return self.numbers or (None,)


class Condition(NamedTuple):
    """A part of a dependency, such as afterok:12_3. `minutes` are those of after:12+5."""

    kind: str
    cluster: int
    task: int | None = None
    minutes: int = 0


@dataclass(frozen=True)
class After:
    """What to wait for: the time `begin`, and all `conditions` or, with `either`, one of them."""

    conditions: Sequence[Condition] = ()
    either: bool = False
    ads: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by number; they lead to the logs
    begin: int = 0
    stays: bool = False  # in the queue, if the conditions can never hold

    @property
    def waits(self) -> bool:
        return bool(self.conditions or self.begin)

    @property
    def is_by_task(self) -> bool:
        return any(condition.kind == "aftercorr" for condition in self.conditions)


@dataclass(frozen=True)
class JobSpec:
    """A job. Options that cannot work together raise InvalidOption. Users' text is taken literally."""

    program: Program = Program()
    resources: Resources = Resources()
    files: Files = Files()
    limits: Limits = Limits()
    launch: Launch = Launch()
    tasks: Tasks = Tasks()
    after: After = After()

    def __post_init__(self) -> None:
        files, launch = self.files, self.launch
        if launch.mpi is not None and not re.fullmatch(r"[A-Za-z][\w-]*", launch.mpi):
            raise InvalidOption(f"{launch.mpi!r} is not the name of an MPI", "--mpi")
        self._check_mpiexec()
        self._check_launcher_options()
        if self.limits.max_wait is not None and not self.limits.max_wait > 0:
            raise InvalidOption("give more than 0 seconds", "--max-wait")
        if files.dll_path and not self.is_for_windows:
            raise InvalidOption("--dll-path needs --platform windows")
        if files.send_python is not None and not self.is_for_windows:
            raise InvalidOption("--send-python needs --platform windows")
        if not launch.ranks_per_node and (threads := launch.threads_per_rank or 1) > self.resources.cpus:
            raise InvalidOption(f"one rank of {threads} threads needs -c {threads}")

    def updated(self, **values: Any) -> JobSpec:
        """With these fields changed, each in the part that has it."""
        parts: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            parts.setdefault(PART_WITH[name], {})[name] = value
        return replace(self, **{part: replace(getattr(self, part), **own) for part, own in parts.items()})

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **{name: vars(part) for name, part in vars(self).items()}})

    @classmethod
    def from_json(cls, text: bytes | str) -> JobSpec:
        """Raises ValueError for what this release did not or could not write."""
        stored = json.loads(text)
        try:
            if stored.pop("format") > FORMAT:
                raise ValueError("a later release of condor-dedicated wrote it")
            values = {name: _frozen(value) for part in stored.values() for name, value in part.items()}
            values["conditions"] = tuple(Condition(*condition) for condition in values["conditions"])
            return cls().updated(**{**values, "platform": Platform(values["platform"])})
        except (LookupError, TypeError, AttributeError, InvalidOption) as error:
            raise ValueError(f"it is damaged: {error}") from None

    @property
    def is_for_windows(self) -> bool:
        return self.resources.platform is Platform.WINDOWS

    @property
    def is_dag(self) -> bool:
        """Whether DAGMan submits it. The tasks of a serial sweep come from a job factory instead."""
        is_factory = self.tasks.sweep and self.resources.serial
        return bool(self.tasks.numbers or self.after.waits) and not is_factory

    def launcher_arguments(self) -> list[str]:
        words = [flag if value is True else f"{flag}={value}" for flag, value in self._launcher_options()]
        return [*words, "--", *self.program.command] if self.program.command else [*words, "--probe"]

    def _launcher_options(self) -> list[tuple[str, object]]:
        """A field with the name of an option of the launcher is passed on to it."""
        launch, limit = self.launch, self.limits.time
        values = {**vars(self.program), **vars(self.files), **vars(self.limits), **vars(launch)}
        values |= {"mpi": launch.mpi and launch.mpi.lower(), "timeout": launch.node_timeout}
        values["time"] = limit and f"{limit // 3600}:{limit // 60 % 60:02}:{limit % 60:02}"
        del values["checkpoint"]  # it is repeated, below
        given = [(flag, values.get(option.field)) for flag, option in OPTIONS.items()]
        given += [("--checkpoint", path) for path in self.files.checkpoint]
        given += [("--mpiexec-option", word) for word in launch.mpiexec_options]
        return [(flag, value) for flag, value in given if value or value == ""]

    def _check_launcher_options(self) -> None:
        files, limits, given = self.files, self.limits, self._launcher_options()
        for flag, value in given:
            try:
                if flag in _CHECKED_HERE:
                    OPTIONS[flag].parse(str(value))
            except ValueError as wanted:
                raise InvalidOption(f"give {wanted}", flag) from None
        flags = {flag for flag, _ in given}
        if files.inputs and not files.environment_file and not self.launch.batch:
            flags.add("--input")
        if self.resources.serial:  # HTCondor keeps a serial job's checkpoints, on Windows too
            flags.discard("--checkpoint")
        for one, other in (*EXCLUSIVE, ("--shared-fs", "--input")):
            if one in flags and other in flags:
                raise InvalidOption(f"{one} and {other} exclude each other")
        if self.is_for_windows and (unix_only := sorted(flags.intersection(UNIX_ONLY))):
            raise InvalidOption(f"{unix_only[0]} does not work on Windows nodes")
        if limits.signal and parse_signal(limits.signal)[1] >= limits.time:
            raise InvalidOption("give a --time that is longer than its seconds", "--signal")
        lines = self.resources.submit_lines
        if files.output_dir and any(re.match(r"(?i)\s*transfer_output_", line) for line in lines):
            raise InvalidOption("--output-dir takes all results, so it excludes transfer_output_ lines")

    def _check_mpiexec(self) -> None:
        try:
            line = read_mpiexec_line(self.program.command)
        except ValueError as error:
            raise InvalidOption(str(error)) from None
        if line and line.ranks and line.ranks < self.resources.nodes:
            raise InvalidOption(f"mpiexec -n {line.ranks} has too few ranks for {self.resources.nodes} nodes")


PART_WITH = {name: part.name for part in fields(JobSpec) for name in vars(part.default)}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
