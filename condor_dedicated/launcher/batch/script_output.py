"""The script's stdout and stderr, on their way to their files on the submit host."""

import os
import queue
import socket
import threading
from contextlib import ExitStack, suppress
from typing import BinaryIO, Dict, Iterator, List, Optional

from ..files.rescue import hand_over
from ..files.transaction import SubmitHost
from ..net.chirp import BLOCK, Chirp
from ..node.failure import Failure
from ..node.job import JobContext
from ..node.output import write_all
from ..node.processes import background

_BACKLOG = 32  # blocks, after which the script waits, as it would for a file server


class ScriptOutput:
    """Redirects this process's stdout and stderr, which the script inherits, to those files."""

    def __init__(self, job: JobContext, host: SubmitHost) -> None:
        self._job, self._host = job, host
        self._own: List[int] = []
        self.streams: Dict[str, Stream] = {}

    def open(self, output: str, error: str, append: bool) -> None:
        with self._host.connect() as chirp:
            for path in {output, error} - {os.devnull}:
                try:
                    chirp.make_file(path, empty=not append)
                except OSError as error_:
                    raise Failure(f"cannot write the script's output to {path}: {error_}") from None
            for attribute, path in (("ChirpBatchOutput", output), ("ChirpBatchError", error)):
                with suppress(OSError):
                    chirp.set(attribute, '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"')))
        self._own = [os.dup(1), os.dup(2)]
        for number, path in {1: output, 2: error}.items():
            if number == 2 and error == output:
                os.dup2(1, 2)
                continue
            ours, theirs = os.pipe()
            os.dup2(theirs, number)
            os.close(theirs)
            spare = f"condor_mpirun.{self._job.attribute('ClusterId')}.{'out' if number == 1 else 'err'}"
            self.streams[path] = Stream(self._job, self._host, ours, path, spare)

    def close(self) -> Optional[str]:
        """Returns what went wrong."""
        for number, own in enumerate(self._own, 1):
            os.dup2(own, number)
            os.close(own)
        streams, self._own, self.streams = self.streams.values(), [], {}
        return "; ".join(filter(None, [stream.close() for stream in streams])) or None


class Stream:
    """One pipe, and the file at `path` that gets its text. What that refuses goes to the file `spare`."""

    def __init__(self, job: JobContext, host: SubmitHost, pipe: int, path: str, spare: str) -> None:
        self._job, self._host, self._path, self._spare = job, host, path, spare
        self._blocks: queue.Queue[bytes] = queue.Queue(_BACKLOG)
        self._copy: Optional[BinaryIO] = None
        self._copied, self._trouble = 0, ""
        self._taking = threading.Lock()
        self._reader, self._sender = background(self._read, pipe), background(self._send)

    def show_in(self, path: str) -> None:
        """Keep a copy that the script can read. What the script itself adds to that is sent too."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with self._taking:
            self._copy = open(path, "a+b", buffering=0)  # noqa: SIM115
            self._copied = self._copy.seek(0, os.SEEK_END)

    def close(self) -> str:
        """Returns what went wrong. A process that has escaped its job may keep the pipe open."""
        for _ in range(3):
            with self._taking:  # which the reader holds while it waits for the sender
                pass
            self._reader.join(1)
        self._take(b"")
        self._blocks.put(b"")
        self._sender.join()
        if not self._trouble:
            return ""
        name = hand_over(self._job, self._host, self._spare)
        rest = f"in {name}" if name else "lost"
        return f"cannot write to {self._path} ({self._trouble}); the rest is {rest}"

    def _read(self, pipe: int) -> None:
        for block in iter(lambda: os.read(pipe, BLOCK), b""):
            self._take(block)
        os.close(pipe)

    def _take(self, block: bytes) -> None:
        with self._taking:
            try:
                if self._copy:
                    if os.fstat(self._copy.fileno()).st_size < self._copied:  # the script has emptied it
                        self._copied = 0
                    write_all(self._copy.fileno(), block)
                    block = os.pread(self._copy.fileno(), BLOCK, self._copied)
            except OSError:  # this node's disk is full
                self._copy = None
            while block:
                self._blocks.put(block)
                self._copied += len(block)
                block = os.pread(self._copy.fileno(), BLOCK, self._copied) if self._copy else b""

    def _send(self) -> None:
        chirp: Optional[Chirp] = None
        with ExitStack() as stack:
            for block in self._gathered():
                for last_try in (False, True):
                    if self._trouble or self._path == os.devnull:
                        break
                    try:
                        chirp = chirp or stack.enter_context(self._host.connect())
                        _append(chirp, self._path, block)
                        break
                    except OSError as error:
                        chirp = None
                        if last_try or isinstance(error, socket.timeout):
                            self._trouble = str(error)
                if self._trouble:
                    with suppress(OSError), open(os.path.join(self._job.sandbox, self._spare), "ab") as spare:
                        spare.write(block)

    def _gathered(self) -> Iterator[bytes]:
        """All the blocks that wait, as one."""
        while True:
            blocks = [self._blocks.get()]
            while blocks[-1] and len(blocks) < _BACKLOG and not self._blocks.empty():
                blocks.append(self._blocks.get())
            if blocks[0]:
                yield b"".join(blocks)
            if not blocks[-1]:
                return


def _append(chirp: Chirp, path: str, block: bytes) -> None:
    """No handle is kept: in the shadow of a restarted schedd, it would be that of some other file."""
    file = chirp.open(path, "wca")
    try:
        file.write(block)
    finally:
        with suppress(OSError):
            file.close()
