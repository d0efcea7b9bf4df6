"""The ways in which a job ends without the program's own exit code."""

from typing import Any, Mapping

from .interface import FAILED, NODE_LOST


class Failure(Exception):
    """Its message goes to stderr and the job's log, and its status becomes the job's exit code."""

    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(message)
        self.status = status


class Silent(Failure):
    """A node has said nothing for too long, so its host may be gone without HTCondor's knowing."""

    def __init__(self, message: str) -> None:
        super().__init__(message, NODE_LOST)


def lost(what: str, report: Mapping[str, Any]) -> Failure:
    """The failure that a link's last report stands for."""
    message = f"{what}: {report['why']}"
    return Silent(message) if report["silent"] else Failure(message, NODE_LOST)


def signed(status: int) -> int:
    """Python cannot exit with a Windows code such as 0xC0000005 unless it is given as a negative number."""
    return status - 2**32 if status >= 2**31 else status
