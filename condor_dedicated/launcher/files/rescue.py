"""How a node's last push ends: what cannot come back under its own name comes in an archive."""

import os
from contextlib import suppress
from typing import Callable, Iterable

from ..net.chirp import Chirp, ChirpRefusal
from ..node.job import JobContext
from ..node.options import Options
from ..shared.interface import JOURNAL
from .copy import Copy
from .exchange import Changes, Exchange
from .transaction import SubmitHost


def submit_host(job: JobContext, options: Options) -> SubmitHost:
    def connect() -> Chirp:
        chirp = Chirp(job.sandbox, options.timeout)
        chirp.await_shadow()
        return chirp

    journal = options.job_folder and f"{options.job_folder}/{JOURNAL}{job.node}"
    return SubmitHost(connect, job.number("ShadowBday"), journal)


def push_last(
    job: JobContext, exchange: Exchange, changed: Callable[[], Changes], push: Callable[[], object]
) -> str:
    """Returns what has not come back as it should, and why."""
    try:
        push()
    except OSError as error:
        fault, left = f"cannot bring back its results ({error})", changed()
        if not left:
            return fault
        try:
            archive = pack(job, exchange.files, left)
        except OSError as error_:
            return f"{fault}, nor pack them ({error_.strerror})"
        if isinstance(error, ChirpRefusal):
            archive = hand_over(job, exchange.host, archive)
        return f"{fault}; see {archive}" if archive else f"{fault}; nothing is removed or replaced there"
    return ""


def pack(job: JobContext, files: Copy, paths: Iterable[str]) -> str:
    """The name of an archive at the top of the sandbox, from where HTCondor brings back files."""
    import tarfile

    name = f"condor_mpirun.results.{job.attribute('ClusterId')}.{job.node}.tar"
    archive = os.path.join(job.sandbox, name)
    try:
        with tarfile.open(archive, "w") as tar:
            for path in paths:
                with suppress(PermissionError):
                    tar.add(f"{files.top}/{path}", path, recursive=False)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(archive)
        raise
    return name


def hand_over(job: JobContext, host: SubmitHost, name: str) -> str:
    """Send a file of the sandbox to the job's folder. Returns its name there, or "" if there is no room.

    It is left to HTCondor only while the submit host is away: a transfer that fails starts the job again.
    """
    files = Copy(job.sandbox, {"": "."}, lambda path: path != name)
    try:
        sent = Exchange(files, host).push().get(name, "")
    except ChirpRefusal:
        sent = ""
    except OSError:
        return name
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(job.sandbox, name))
    return sent
