import os
from subprocess import Popen
from typing import IO, Any, Optional

from ..node.failure import ENDING, Failure
from ..node.processes import CommandLine, ProcessTree, Sink, background, wait_until
from .system import SUSPENDED, JobObject

_QUIET_SECONDS = 5


class WindowsProcessTree(ProcessTree):
    """The processes that a Windows node starts, held in a job object."""

    _codec = "oem", "replace"

    def __init__(self) -> None:
        super().__init__()
        self._object = JobObject()
        self._copied = 0  # pieces of output

    def end(self, wait: float, grace: float) -> None:
        """Windows has no signal that asks a process to end, so `grace` is only a bound."""
        with self._spawning:
            self._ending = True
        wait_until(lambda: all(child.poll() is not None for child in self._children), wait)
        self._object.terminate()
        wait_until(self._object.is_empty, grace)

    def _copy_output(self, child: "Popen[bytes]", sink: Sink) -> int:
        """Windows cannot poll a pipe. Descendants may keep one open, so its end is not awaited for long."""

        def copy(stream: int, pipe: IO[bytes]) -> None:
            for content in iter(lambda: os.read(pipe.fileno(), 2**16), b""):
                sink(stream, content)
                self._copied += 1

        assert child.stdout and child.stderr
        copiers, status = [background(copy, 1, child.stdout), background(copy, 2, child.stderr)], child.wait()
        for copier in copiers:
            before = -1
            while copier.is_alive() and before != self._copied and not self._ending:
                before = self._copied
                copier.join(_QUIET_SECONDS)
            copier.join(0.2)
        return status

    def popen(self, command: CommandLine, **settings: Any) -> "Popen[bytes]":
        with self._spawning:
            if self._ending:
                raise Failure(ENDING)
            child = None
            try:
                child = Popen(command.words, env=command.environment, creationflags=SUSPENDED, **settings)
                self._object.adopt(child.pid)
            except OSError as error:
                if child:
                    child.kill()
                raise Failure(f"cannot run {command.words[0]}: {error.strerror}") from None
            self._children.append(child)
        return child

    def _spawn(self, command: CommandLine, stdin: Optional[int], pipe: Optional[int]) -> "Popen[bytes]":
        # Streams that are not named reach a child only by way of a console.
        return self.popen(command, stdin=stdin or 0, stdout=pipe or 1, stderr=pipe or 2)
