"""Node 0's stdout on its way to the submit host.

The starter streams it in pieces of 4 KiB, with two calls to the shadow for each. So once there is much of it,
the launcher ends that stream and appends the rest to the same file by chirp.
"""

import os
import select
import stat
import sys
import time
from contextlib import suppress
from typing import Optional

from ..net.chirp import Chirp, ChirpFile, ChirpRefusal
from ..net.messages import EndRun, Send
from ..node.job import JobContext
from ..node.options import Options
from ..node.output import write_all
from ..node.processes import background, wait_until
from ..shared.interface import FAILED

MUCH = 2**22  # bytes
_PIPE_SIZE, _F_SETPIPE_SZ = 2**20, 1031
_FOR_EVER = 10**6  # seconds. As with the stream, the job waits for a shadow until its lease ends


def can_take_over(job: JobContext, options: Options) -> bool:
    """Only if nothing else, such as a wrapper, has the stream: the starter would write over our bytes."""
    if sys.platform != "linux" or job.node or job.is_from_windows or options.batch or not options.job_folder:
        return False
    if job.attribute("StreamOut").lower() != "true" or not job.attribute("Out").endswith("/out.0"):
        return False
    with suppress(OSError), open(f"/proc/{os.getppid()}/comm", "rb") as parent:
        return parent.read() == b"condor_starter\n" and stat.S_ISFIFO(os.fstat(1).st_mode)
    return False


class StreamedOutput:
    """A pipe in place of the descriptor `number`. Make it before any process can inherit the starter's."""

    def __init__(self, job: JobContext, report: Send, number: int = 1) -> None:
        self._job, self._report = job, report
        self._number, self._stream = number, os.dup(number)
        self._pipe, theirs = os.pipe()
        os.dup2(theirs, number)
        os.close(theirs)
        self._file: Optional[AppendedFile] = None  # once it has taken over
        self._streamed, self._closing = 0, False
        self._trouble: Optional[str] = None
        self._copier = background(self._copy)

    def close(self) -> Optional[str]:
        """Returns why a part of the output is missing."""
        self._closing = True
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._number)
        self._copier.join()
        if self._file:
            self._append(b"")
        else:
            os.close(self._stream)
        return self._trouble

    def _copy(self) -> None:
        """A process that has escaped its job may keep the pipe open. One read empties it."""
        is_last = False
        while not is_last:
            is_last = self._closing
            if select.select([self._pipe], [], [], 0 if is_last else 1)[0]:
                block = os.read(self._pipe, _PIPE_SIZE)
                if not block:
                    break
                (self._append if self._file else self._stream_out)(block)

    def _stream_out(self, block: bytes) -> None:
        with suppress(OSError):
            write_all(self._stream, block)
            self._streamed += len(block)
            if self._streamed % MUCH < len(block):
                self._take_over()

    def _take_over(self) -> None:
        """The starter serves no request between reading a piece and writing it."""
        assert sys.platform == "linux"
        import fcntl
        import termios

        if wait_until(lambda: not any(fcntl.ioctl(self._stream, termios.FIONREAD, bytes(4))), 1):
            self._file = AppendedFile(self._job.sandbox, self._job.attribute("Out"), self._streamed)
            os.close(self._stream)
            fcntl.fcntl(self._pipe, _F_SETPIPE_SZ, _PIPE_SIZE)

    def _append(self, block: bytes) -> None:
        assert self._file
        try:
            if not self._trouble:
                self._file.write(block)
        except OSError as error:
            self._trouble = f"cannot write its output to {self._job.attribute('Out')} ({error})"
            self._report(EndRun(self._trouble, FAILED))


class AppendedFile:
    """A file of `size` bytes on the submit host. It gets each byte once, whatever becomes of the shadow."""

    def __init__(self, sandbox: str, path: str, size: int) -> None:
        self._sandbox, self._path, self._size = sandbox, path, size
        self._file: Optional[ChirpFile] = None
        self._chirp = Chirp(sandbox, _FOR_EVER)
        try:
            self._open(0)
        except OSError:
            self._disconnect()
            raise

    def write(self, block: bytes) -> None:
        """An empty block is the last. Raises OSError if the submit host refuses, or the starter is gone."""
        while True:
            try:
                arrived = 0 if self._file else self._open(len(block))
                # In another shadow, the handle would be that of some other file.
                if self._file and self._chirp.get("ShadowBday") == self._shadow:
                    self._file.write(block[arrived:])
                    self._size += len(block)
                    if not block:
                        self._file.sync()
                        self._file.close()
                    return
            except ChirpRefusal:
                raise
            except OSError:
                time.sleep(1)
            self._disconnect()
            self._chirp = Chirp(self._sandbox, _FOR_EVER)

    def _open(self, most: int) -> int:
        """Returns how many bytes have arrived of a write that was cut off."""
        self._shadow, status = self._chirp.get("ShadowBday"), self._chirp.status(self._path, follow=True)
        if not status or not 0 <= status.size - self._size <= most:
            raise ChirpRefusal("something else has changed it")
        self._file = self._chirp.open(self._path, "wa")
        return status.size - self._size

    def _disconnect(self) -> None:
        """The connection goes first, so that no shadow is told to close the handle."""
        self._chirp.__exit__()
        file, self._file = self._file, None
        with suppress(OSError):
            if file:
                file.close()
