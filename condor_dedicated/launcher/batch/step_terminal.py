"""The terminal that `srun --pty` gives its first task."""

import base64
import os
import queue
import re
import select
import shlex
import struct
import threading
from contextlib import suppress
from itertools import count
from typing import Sequence

from ..net.messages import Input, InputWanted, Send
from ..node.output import write_all
from ..node.processes import Sink, background

_NEW_SIZE = re.compile(rb"\xff([0-9]{1,4})x([0-9]{1,4})\xff")  # among the keys, from srun


class TaskTerminal:
    """A pseudo-terminal with `size` rows and columns. Unlike other input, its keys never touch a disk."""

    def __init__(self, size: Sequence[int], sink: Sink, report: Send) -> None:
        self._ours, self._theirs = os.openpty()
        os.fchmod(self._theirs, 0o600)
        self._sink, self._report, self._reading = sink, report, threading.Lock()
        self._keys: queue.Queue[bytes] = queue.Queue()
        self._resize(*size)
        background(self._keep_showing)

    @property
    def redirection(self) -> str:
        """For the task's command, which `setsid -c` must start."""
        return f"<>{shlex.quote(os.ttyname(self._theirs))} >&0 2>&0"

    def begin(self) -> None:
        """Ask for keys. Until a task has started, the step's first node would not listen."""
        background(self._type)

    def store(self, message: Input) -> None:
        self._keys.put(base64.b64decode(message.base64))

    def drain(self) -> None:
        """Return once the sink has what is written, though the task's descendants may write for ever."""
        with self._reading:
            for _ in range(100):
                if not select.select([self._ours], [], [], 0)[0]:
                    break
                self._sink(1, os.read(self._ours, 2**16))

    def _keep_showing(self) -> None:
        with suppress(OSError):
            while select.select([self._ours], [], []):
                self.drain()

    def _type(self) -> None:
        for piece in count():
            self._report(InputWanted(piece))
            keys = self._keys.get()
            for rows, columns in _NEW_SIZE.findall(keys):
                self._resize(int(rows), int(columns))
            with suppress(OSError):
                write_all(self._ours, _NEW_SIZE.sub(b"", keys))

    def _resize(self, rows: int, columns: int) -> None:
        import fcntl
        import termios

        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
