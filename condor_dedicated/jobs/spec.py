"""What the user wants to run. Every command that submits a job makes one JobSpec."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from condor_dedicated.util.errors import Problem
from condor_dedicated.util.launcher import OPTIONS, parse_port_range
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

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
    retries: int = 0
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
    verbose: bool = False
    # Submitting and following
    force: bool = False
    detach: bool = False
    keep: bool = False
    max_wait: float | None = None  # seconds, for each wait in the queue
    max_run: float | None = None  # seconds, for each try

    def __post_init__(self) -> None:
        for flag, size in (("--memory", self.memory), ("--disk", self.disk)):
            if size is not None and not size_with_unit(size):
                raise InvalidOption(f"{size!r} is not a size, such as 500M or 2G", flag)
        if self.mpi is not None and not re.fullmatch(r"[A-Za-z][\w-]*", self.mpi):
            raise InvalidOption(f"{self.mpi!r} is not the name of an MPI", "--mpi")
        try:
            if self.ports is not None:
                parse_port_range(self.ports)
        except ValueError as wanted:
            raise InvalidOption(f"give {wanted}", "--ports") from None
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

    def launcher_arguments(self) -> list[str]:
        ranks, threads = self.ranks_per_node, self.threads_per_rank
        if self.one_per_host:  # a node may get more cores than it asked for, and the launcher would use all
            ranks = ranks or self.cpus // (threads or 1)
            threads = threads or max(1, self.cpus // ranks)
        values = {**vars(self), "ranks_per_node": ranks, "threads_per_rank": threads}
        values |= {"mpi": self.mpi and self.mpi.lower(), "timeout": self.node_timeout}
        given = ((flag, values.get(option.field)) for flag, option in OPTIONS.items())
        words = [flag if value is True else f"{flag}={value}" for flag, value in given if _is_set(value)]
        words += [f"--mpiexec-option={word}" for word in self.mpiexec_options]
        return [*words, "--", *self.command] if self.command else [*words, "--probe"]


def _is_set(value: object) -> bool:
    return value is not None and value is not False


def size_with_unit(size: str | None) -> str | None:
    """As a submit file spells it, or None if it is no size. A bare number is in MiB."""
    found = _SIZE.fullmatch((size or "").strip().upper())
    return f"{found[1]}{found[2] or 'M'}B" if found and float(found[1]) else None
