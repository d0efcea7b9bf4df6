"""The launcher's own messages."""

import os
import re
from contextlib import suppress

from ..net.chirp import Chirp
from .job import JobContext

_name = "condor_mpirun"


def name_log(name: str) -> None:
    """Set the name that starts each message, for a launcher that runs as another command."""
    global _name
    _name = name


def _line(text: str) -> str:
    """One line that no terminal will obey, whatever names the user gave."""
    return f"{_name}: " + re.sub("[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def log(text: str) -> None:
    with suppress(OSError):
        os.write(2, _line(text).encode("utf-8", "surrogateescape") + b"\n")


def log_to_job(job: JobContext, text: str) -> None:
    """Log to stderr, and to the job's log if the submit host can still be reached."""
    log(text)
    with suppress(OSError, UnicodeError), Chirp(job.sandbox, 5) as chirp:
        chirp.log(_line(text))
