"""A pipe for each stream of each rank of a node. Through mpiexec, their lines would run into each other."""

import os
import selectors
import shlex
import sys
import threading
from contextlib import suppress

from .output import LineBuffer
from .processes import Sink, background

_MOST_AT_ONCE = 2**16  # bytes
_LAST_ROUNDS = 100  # of reading, as a rank's descendants may write for ever


class RankPipes:
    """`sink` gets whole lines. With `terminal`, stdout is one, so that the C library writes each line."""

    def __init__(self, folder: str, ranks: int, sink: Sink, terminal: bool) -> None:
        self._start, self._reading = os.path.join(folder, "stream"), threading.Lock()
        self._selector = selectors.DefaultSelector()
        with suppress(OSError):  # with no more files or terminals, the other ranks write to mpiexec
            for rank in range(min(ranks, os.sysconf("SC_OPEN_MAX") // 6)):
                for stream in (1, 2):
                    make = _terminal if terminal and stream == 1 else _pipe
                    source = make(f"{self._start}{stream}.{rank}")
                    self._selector.register(source, selectors.EVENT_READ, (stream, LineBuffer(sink)))
        background(self._keep_copying)

    def around(self, command: str, local_rank: str) -> str:
        """The shell keeps mpiexec's streams open, as Open MPI gives no input to a rank that closes them."""
        out, err = (f"{shlex.quote(self._start)}{stream}.{local_rank}" for stream in (1, 2))
        call = '_mpirun_program "$@"'
        choice = f"if [ -e {err} ]; then {call} >{out} 2>{err}; else {call}; fi"
        return f"_mpirun_program() {{\n{command}\n}}\n{choice}"

    def drain(self) -> None:
        """Return once `sink` has the lines that are written."""
        for _ in range(_LAST_ROUNDS):
            if not self._copy():
                break

    def flush(self) -> None:
        """The same, with lines that have no end."""
        self.drain()
        with self._reading:
            for key in self._selector.get_map().values():
                key.data[1].flush()

    def _keep_copying(self) -> None:
        while True:
            self._selector.select()
            self._copy()

    def _copy(self) -> bool:
        with self._reading:
            ready = self._selector.select(0)
            for key, _ in ready:
                key.data[1].write(key.data[0], _available(key.fd))
        return bool(ready)


def _available(source: int) -> bytes:
    """A terminal gives only 4 KiB to each read."""
    content = b""
    with suppress(BlockingIOError):
        while len(content) < _MOST_AT_ONCE:
            piece = os.read(source, _MOST_AT_ONCE - len(content))
            if not piece:
                break
            content += piece
    return content


def _pipe(path: str) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def _terminal(path: str) -> int:
    """Its other end stays open, so that it outlasts the rank."""
    assert sys.platform != "win32"
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.fchmod(theirs, 0o600)
    os.set_blocking(ours, False)
    os.symlink(os.ttyname(theirs), path)
    return ours
