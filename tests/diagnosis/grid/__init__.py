"""For each finding, a pool where it fires and a near twin where it stays quiet. Each module has CASES."""

from collections.abc import Callable
from dataclasses import dataclass

from condor_dedicated.snapshot.model import Snapshot


@dataclass(frozen=True)
class Case:
    """`doubtful` says that the twin is meant to leave a job unknown."""

    id: str
    fires: Callable[[], Snapshot]
    quiet: Callable[[], Snapshot]
    doubtful: bool = False
