"""What the user wants to run. Every command that submits a job makes one JobSpec."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from condor_dedicated.launcher.shared.interface import EXCLUSIVE, OPTIONS, UNIX_ONLY, parse_signal, parse_time
from condor_dedicated.launcher.shared.mpiexec_line import read_mpiexec_line
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_CHECKED_HERE = ("--ports", "--time", "--signal", "--output-dir", "--checkpoint", "--activate", "--container")
_SIZE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(?:I?B)?)?")


class InvalidOption(Problem):
    """A usage error. `flag` names the option, unless the fault is in how several go together."""

    def __init__(self, message: str, flag: str | None = None) -> None:
        super().__init__(message)
        self.flag = flag


@dataclass(frozen=True)
class JobSpec:
    """A parallel job, and how to follow it. Options that cannot work together raise InvalidOption.

    `requirements` and `submit_lines` are in HTCondor's syntax; all other text is taken literally.
    """

    nodes: int
    command: tuple[str, ...] = ()  # without one, the launcher only probes the nodes
    batch_name: str | None = None  # by default, the program's name
    # For each node
    cpus: int = 1
    memory: str | None = None
    disk: str | None = None
    gpus: int = 0
    one_per_host: bool = False
    requirements: tuple[str, ...] = ()
    platform: Platform = THIS_PLATFORM
    # Files and the submit file
    inputs: tuple[str, ...] = ()
    transfer: bool | None = None  # whether to send the program; by default, if it is local
    dll_path: tuple[str, ...] = ()
    send_python: str | None = None  # the Windows package, whose Python the launcher is to run on
    environment: Mapping[str, str] = field(default_factory=dict)
    no_stream: bool = False
    discard_results: bool = False  # new files come back into the job's folder, whose path must be absolute
    submit_lines: tuple[str, ...] = ()
    # A field with the name of an option of the launcher is passed on to it.
    mpi: str | None = None
    prefix: str | None = None
    setup: str | None = None
    network: str | None = None
    ports: str | None = None
    ranks_per_node: int | None = None
    threads_per_rank: int | None = None
    node_timeout: int | None = None
    mpiexec_options: tuple[str, ...] = ()
    time: str | None = None
    signal: str | None = None
    output_dir: str | None = None
    allow_clash: bool = False
    umask: str | None = None  # set by staging
    checkpoint: tuple[str, ...] = ()
    retries: int = 0
    shared_fs: bool = False
    activate: str | None = None
    container: str | None = None
    archive: str | None = None  # set by staging
    verbose: bool = False
    # Submitting and following
    force: bool = False
    detach: bool = False
    keep: bool = False
    max_wait: float | None = None  # seconds, for each wait in the queue
    max_run: float | None = None  # seconds, for each try
    # For a batch script
    batch: str | None = None
    environment_file: str | None = None
    credentials: str | None = None
    reaches: tuple[str, ...] = ()  # more paths of this host that the launcher reads or writes
    shown_command: tuple[str, ...] = ()  # in condor_q, in place of `command`
    exclusive: bool = False  # each node is a whole host
    serial: bool = False  # a task of one node, in the vanilla universe
    fetched_bytes: int = 0  # that each node fetches by itself

    def __post_init__(self) -> None:
        for flag, size in (("--memory", self.memory), ("--disk", self.disk)):
            if size is not None and not size_with_unit(size):
                raise InvalidOption(f"{size!r} is not a size, such as 500M or 2G", flag)
        if self.mpi is not None and not re.fullmatch(r"[A-Za-z][\w-]*", self.mpi):
            raise InvalidOption(f"{self.mpi!r} is not the name of an MPI", "--mpi")
        self._check_mpiexec()
        self._check_launcher_options()
        if self.max_wait is not None and not self.max_wait > 0:
            raise InvalidOption("give more than 0 seconds", "--max-wait")
        if self.dll_path and self.platform is not Platform.WINDOWS:
            raise InvalidOption("--dll-path needs --platform windows")
        if self.send_python is not None and self.platform is not Platform.WINDOWS:
            raise InvalidOption("--send-python needs --platform windows")
        if self.detach and self.max_wait:
            raise InvalidOption("--detach and --max-wait exclude each other")
        if not self.ranks_per_node and (threads := self.threads_per_rank or 1) > self.cpus:
            raise InvalidOption(f"one rank of {threads} threads needs -c {threads}")

    def _check_launcher_options(self) -> None:
        given = self._launcher_options()
        for flag, value in given:
            try:
                if flag in _CHECKED_HERE:
                    OPTIONS[flag].parse(str(value))
            except ValueError as wanted:
                raise InvalidOption(f"give {wanted}", flag) from None
        flags = {flag for flag, _ in given} | (
            {"--input"} if self.inputs and not self.environment_file and not self.batch else set()
        )
        for one, other in (*EXCLUSIVE, ("--shared-fs", "--input")):
            if one in flags and other in flags:
                raise InvalidOption(f"{one} and {other} exclude each other")
        if self.platform is Platform.WINDOWS and (unix_only := sorted(flags.intersection(UNIX_ONLY))):
            raise InvalidOption(f"{unix_only[0]} does not work on Windows nodes")
        if self.signal and not parse_signal(self.signal)[1] < parse_time(self.time or "0"):
            raise InvalidOption("give a --time that is longer than its seconds", "--signal")
        if self.output_dir and any(re.match(r"(?i)\s*transfer_output_", line) for line in self.submit_lines):
            raise InvalidOption("--output-dir takes all results, so it excludes transfer_output_ lines")

    def _check_mpiexec(self) -> None:
        try:
            line = read_mpiexec_line(self.command)
        except ValueError as error:
            raise InvalidOption(str(error)) from None
        if line and line.ranks and line.ranks < self.nodes:
            raise InvalidOption(f"mpiexec -n {line.ranks} has too few ranks for {self.nodes} nodes")

    @property
    def program_index(self) -> int:
        """Where the program is in `command`, which may start with an mpiexec that the launcher replaces."""
        line = read_mpiexec_line(self.command)
        return line.program if line else 0

    def launcher_arguments(self) -> list[str]:
        words = [flag if value is True else f"{flag}={value}" for flag, value in self._launcher_options()]
        return [*words, "--", *self.command] if self.command else [*words, "--probe"]

    def _launcher_options(self) -> list[tuple[str, object]]:
        ranks, threads = self.ranks_per_node, self.threads_per_rank
        if self.one_per_host and not self._counts_ranks():  # a node may get more cores than it asked for
            ranks = ranks or self.cpus // (threads or 1)
            threads = threads or max(1, self.cpus // max(ranks, 1))
        values = {**vars(self), "ranks_per_node": ranks, "threads_per_rank": threads, "checkpoint": None}
        values |= {"mpi": self.mpi and self.mpi.lower(), "timeout": self.node_timeout}
        given = [(flag, values.get(option.field)) for flag, option in OPTIONS.items()]
        given += [("--checkpoint", path) for path in self.checkpoint]
        given += [("--mpiexec-option", word) for word in self.mpiexec_options]
        return [(flag, value) for flag, value in given if value or value == ""]

    def _counts_ranks(self) -> bool:
        line = read_mpiexec_line(self.command)
        return bool(line and (line.ranks or line.ranks_per_node))


def size_with_unit(size: str | None) -> str | None:
    """As a submit file spells it, or None if it is no size. A bare number is in MiB."""
    found = _SIZE.fullmatch((size or "").strip().upper())
    return f"{found[1]}{found[2] or 'M'}B" if found and float(found[1]) else None
