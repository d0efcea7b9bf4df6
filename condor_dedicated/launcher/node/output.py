"""The ranks' stdout and stderr on their way to those of node 0."""

import os
import re
import threading
from contextlib import suppress
from typing import Dict, Optional, Sequence, Tuple

from ..net.messages import Output, Send
from .processes import Sink

Noise = Sequence[Tuple[bytes, bytes]]  # patterns to leave out, each after a text that is quicker to look for
# The start of Hydra's banner, which it writes in pieces.
_OPEN_BANNER = re.compile(rb"(?<!=)\n?={50}(?:={33,35}\n(?:=   .*\n)*(?:={50})?)?\Z")
_WINDOW = 8  # messages on their way to node 0


class NodeOutput:
    """A node's stdout and stderr. With `copies`, what they get is also added to `copies`.1 and .2."""

    def __init__(self) -> None:
        self.copies: Optional[str] = None
        self.noise: Noise = ()
        self.trouble: Optional[str] = None  # why some of it is lost
        self._held: Dict[int, bytes] = {}
        self._writing = threading.Lock()

    def write(self, stream: int, content: bytes) -> None:
        with self._writing:
            content = self._held.pop(stream, b"") + content
            for text, pattern in self.noise:
                content = re.sub(pattern, b"", content) if text in content else content
            if self.noise:
                start = _OPEN_BANNER.search(content, max(0, len(content) - 1000))
                if start:
                    content, self._held[stream] = content[: start.start()], start[0]
            self._write(stream, content)

    def flush(self) -> None:
        with self._writing:
            while self._held:
                self._write(*self._held.popitem())

    def _write(self, stream: int, content: bytes) -> None:
        try:
            with suppress(BrokenPipeError):  # as under Slurm, `srun ... | head` lets the tasks go on
                write_all(stream, content)
        except OSError as error:
            self.trouble = f"cannot write the program's output: {error.strerror}"
        if self.copies:
            with suppress(OSError), open(f"{self.copies}.{stream}", "ab") as file:
                file.write(content)


class ForwardedOutput:
    """The output of ranks that does not go through mpiexec. A rank waits while node 0 is behind."""

    def __init__(self, report: Send) -> None:
        self._report, self._room, self._ending = report, threading.Semaphore(_WINDOW), False

    def write(self, stream: int, content: bytes) -> None:
        while not self._ending and not self._room.acquire(timeout=0.1):
            pass
        self._report(Output(stream, content.decode("latin-1")))

    def taken(self) -> None:
        self._room.release()

    def end(self) -> None:
        """What is left in the pipes waits for nothing."""
        self._ending = True


class LineBuffer:
    """One process's output, passed on in whole lines so that no other's comes between."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._held = sink, {1: b"", 2: b""}

    def write(self, stream: int, content: bytes) -> None:
        content = self._held[stream] + content
        end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        if not end and len(content) > 2**16:  # too long to hold back
            end = len(content)
        self._held[stream] = content[end:]
        if end:
            self._sink(stream, content[:end])

    def flush(self) -> None:
        held, self._held = self._held, {1: b"", 2: b""}
        for stream, content in held.items():
            if content:
                self._sink(stream, content)


def write_all(stream: int, content: bytes) -> None:
    while content:
        content = content[os.write(stream, content) :]
