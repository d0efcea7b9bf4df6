"""Ends any command with a message and a status of its own when stdout is full or closed."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from condor_dedicated.launcher.shared.interface import FAILED

COULD_NOT_TELL = 3
_SIGPIPE = 141
_EXIT_AS_THE_JOB = ("run", "batch", "alloc", "sweep", "attach")  # for these, 3 could be the program's status


class _WatchedStream(io.BufferedIOBase):
    """A standard stream that keeps its first error, which Typer and rich would turn into exit status 1."""

    def __init__(self, name: str, stream: BinaryIO | None) -> None:
        self.name, self._stream = name, stream
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno() if self._stream else super().fileno()

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        with self._watching():
            while rest and not self.error:  # unbuffered, a stream may take only a part
                if self._stream is None:
                    raise OSError(errno.EBADF, "it is closed")
                rest = rest[self._stream.write(rest) or 0 :]
        return len(data)

    def flush(self) -> None:
        if self._stream and not self.error:
            with self._watching():
                self._stream.flush()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
            if self._stream:  # or Python would complain, as it exits, of the bytes that it still holds
                os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise


_WATCHED: list[_WatchedStream] = []


def is_lost_output(error: BaseException) -> bool:
    return any(error is stream.error for stream in _WATCHED)


def _watch(name: str, stream: Any) -> Any:
    if stream and sys.platform == "win32" and stream.isatty():  # a console has a writer of its own
        stream.reconfigure(errors="backslashreplace")
        return stream
    _WATCHED.append(_WatchedStream(name, stream and stream.buffer))
    buffer: Any = _WATCHED[-1]
    by_line = bool(stream and (stream.line_buffering or stream.write_through))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=by_line, write_through=True)


@contextmanager
def watching_output() -> Iterator[None]:
    sys.stdout = _watch("standard output", sys.stdout)
    # Where there is no stderr, print() would send messages to stdout.
    sys.stderr = (
        _watch("standard error", sys.stderr) if sys.stderr else io.TextIOWrapper(io.BytesIO(), "utf-8")
    )
    try:
        yield
    except (SystemExit, OSError) as ending:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        lost = next((stream for stream in _WATCHED if stream.error), None)
        if lost is None or lost.error is None:
            raise
        with suppress(OSError):
            print(f"condor-dedicated: cannot write to {lost.name}: {lost.error.strerror}", file=sys.stderr)
        if isinstance(ending, SystemExit) and ending.code == _SIGPIPE:
            raise
        command = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
        raise SystemExit(FAILED if command in _EXIT_AS_THE_JOB else COULD_NOT_TELL) from None
