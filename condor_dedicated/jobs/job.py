"""What the user wants to run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from condor_dedicated.util.platform import Platform


@dataclass(frozen=True)
class Job:
    """`command` is as the nodes will run it, and `launcher_options` go in front of it.

    `cpus`, `memory`, `disk` and `gpus` are for each node. `requirements` and `extra_lines` are in HTCondor's
    syntax; all other text is taken literally. The files that a `disposable` job writes come back into its own
    folder, which must then have an absolute path, and not into the current one.
    """

    name: str
    nodes: int
    command: tuple[str, ...] = ()
    launcher_options: tuple[str, ...] = ()
    cpus: int = 1
    memory: str | None = None
    disk: str | None = None
    gpus: int = 0
    inputs: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()
    one_per_host: bool = False
    retries: int = 0
    stream: bool = True
    extra_lines: tuple[str, ...] = ()
    disposable: bool = False
    platform: Platform = Platform.UNIX

    @property
    def launcher_arguments(self) -> list[str]:
        return [*self.launcher_options, *(("--", *self.command) if self.command else ())]
