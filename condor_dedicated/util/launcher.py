"""The launcher's table of names, exit codes and options, which stands in wrappers/interface.py."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = [
    "FAILED",
    "LAUNCHER",
    "NODE_LOST",
    "OPTIONS",
    "UNIX_LAUNCHERS",
    "UNIX_MPIS",
    "WINDOWS_LAUNCHERS",
    "WINDOWS_MPIS",
    "parse_port_range",
]

# wrappers/ lies beside the package in a checkout, and inside it in a wheel.
# ruff: noqa: F403, F405
if TYPE_CHECKING or find_spec("condor_dedicated.wrappers") is None:
    from wrappers.interface import *
else:
    from condor_dedicated.wrappers.interface import *
