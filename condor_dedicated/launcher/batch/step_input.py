"""A step's standard input, on its way to tasks that cannot inherit it. The fastest reader sets the pace."""

import base64
import os
import threading
from contextlib import suppress
from itertools import count
from typing import Dict, Iterable

from ..net.messages import EndRun, Failed, Input, InputWanted, Send
from ..node.output import write_all
from ..node.processes import background
from ..shared.interface import FAILED

_PIECE = 2**18  # bytes
_AHEAD = 16  # pieces that are sent before a task asks for them


class InputSender:
    """Reads srun's own input, once a task has begun, and only a little ahead of the tasks."""

    def __init__(self, send: Send, report: Send) -> None:
        self._send, self._report = send, report
        self._allowed, self._changed = 0, threading.Condition()
        background(self._pump)

    def want(self, piece: int) -> None:
        with self._changed:
            self._allowed = max(self._allowed, piece + _AHEAD)
            self._changed.notify()

    def _pump(self) -> None:
        for piece in count():
            with self._changed:
                while piece >= self._allowed:
                    self._changed.wait()
            try:
                content = os.read(0, _PIECE)
                self._send(Input(base64.b64encode(content).decode()))
            except OSError as error:
                self._report(EndRun(f"cannot read the step's input: {error.strerror}", FAILED))
                return
            if not content:
                return


class InputSpool:
    """A named pipe for each of a node's `tasks`. A piece waits in a file, so no task holds up another."""

    def __init__(self, folder: str, tasks: Iterable[int], report: Send) -> None:
        self.pipes = os.path.join(folder, "input.")  # and a task's number on the node
        self._report, self._changed = report, threading.Condition()
        self._next: Dict[int, int] = dict.fromkeys(tasks, 0)  # for each task that still reads
        self._first = self._stored = 0
        self._wanted, self._is_whole = -1, False
        for task in list(self._next):
            os.mkfifo(f"{self.pipes}{task}", 0o600)
            background(self._feed, task)

    def store(self, message: Input) -> None:
        with self._changed:
            self._is_whole = not message.base64
            if self._next and message.base64:
                try:
                    with open(self._file(self._stored), "wb") as file:
                        file.write(base64.b64decode(message.base64))
                except OSError as error:
                    self._report(Failed(f"cannot keep the step's input: {error.strerror}", FAILED))
                    return
                self._stored += 1
            self._changed.notify_all()

    def _file(self, piece: int) -> str:
        return f"{self.pipes}piece.{piece}"

    def _feed(self, task: int) -> None:
        """Until the input, the task or the step ends."""
        with suppress(BrokenPipeError, FileNotFoundError), open(f"{self.pipes}{task}", "wb", 0) as pipe:
            for piece in count():
                if not self._await(task, piece):
                    break
                with open(self._file(piece), "rb") as file:
                    write_all(pipe.fileno(), file.read())
        with self._changed:
            del self._next[task]

    def _await(self, task: int, piece: int) -> bool:
        """Whether there is such a piece."""
        with self._changed:
            self._next[task] = piece
            while self._first < min(self._next.values()):
                os.unlink(self._file(self._first))
                self._first += 1
            if piece > self._wanted:
                self._wanted = piece
                self._report(InputWanted(piece))
            self._changed.wait_for(lambda: piece < self._stored or self._is_whole)
            return piece < self._stored
