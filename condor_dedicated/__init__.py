"""Configure, diagnose and use HTCondor's dedicated scheduler.

The names of `condor_dedicated.api` can be imported from here. They load on first use, to keep --help quick.
"""

# ruff: noqa: F403, F405
from importlib import import_module
from typing import TYPE_CHECKING

from condor_dedicated.version import __version__ as __version__

__all__ = [
    "Command",
    "Finding",
    "Fix",
    "Gap",
    "JobVerdict",
    "Problem",
    "Report",
    "Severity",
    "SlotCount",
    "Step",
    "Verdict",
    "diagnose",
    "render_fragment",
    "report_as_dict",
]

if TYPE_CHECKING:
    from condor_dedicated.api import *
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
