"""What the package shares with the launcher: its table of names, exit codes and options, and two readers."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = [
    "CANCELLED",
    "CANCEL_FILE",
    "CHECKPOINT_FOLDER",
    "DRAFT",
    "EXCLUSIVE",
    "FAILED",
    "JOURNAL",
    "LAUNCHER",
    "NODE_LOST",
    "OPTIONS",
    "TIME_LIMIT",
    "UNIX_LAUNCHERS",
    "UNIX_MPIS",
    "UNIX_ONLY",
    "WINDOWS_LAUNCHERS",
    "WINDOWS_MPIS",
    "fingerprint",
    "parse_port_range",
    "parse_signal",
    "parse_time",
    "read_mpiexec_line",
    "walk",
]

# wrappers/ lies beside the package in a checkout, and inside it in a wheel.
# ruff: noqa: F403, F405
if TYPE_CHECKING or find_spec("condor_dedicated.wrappers") is None:
    from wrappers.interface import *
    from wrappers.mpiexec_line import read_mpiexec_line
    from wrappers.tree import fingerprint, walk
else:
    from condor_dedicated.wrappers.interface import *
    from condor_dedicated.wrappers.mpiexec_line import read_mpiexec_line
    from condor_dedicated.wrappers.tree import fingerprint, walk
