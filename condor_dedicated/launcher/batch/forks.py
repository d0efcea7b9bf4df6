"""A process on each node that has loaded the code of a step, and forks for each. A new one is far slower."""

import array
import json
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence

from ..node.failure import Failure
from ..node.processes import CommandLine, ProcessTree, Sink, copy_output, replace_variables
from ..shared.interface import FAILED
from ..shared.rlimits import set_soft_limits

_STREAMS = 4  # that come with a request: the three of a process, and the socket that says the rest


class StepStart(NamedTuple):
    """What a forked process does. `words` are the launcher's, after its flag for a step."""

    words: Sequence[str]
    variables: Dict[str, str]
    folder: str
    umask: Optional[int] = None
    limits: Dict[str, int] = {}  # noqa: RUF012  # soft ones


class StepForks:
    """A client of the forking process. `command` starts that, and again if it has died."""

    def __init__(self, processes: ProcessTree, command: CommandLine) -> None:
        self._processes, self._command = processes, command
        self._socket: Optional[socket.socket] = None
        self._lock = threading.RLock()

    def prepare(self) -> socket.socket:
        with self._lock:
            if not self._socket:
                ours, theirs = socket.socketpair()
                with theirs:
                    self._processes.start(self._command, self._forget, stdin=theirs.fileno())
                self._socket = ours
            return self._socket

    def run(
        self, start: StepStart, stdin: int, sink: Sink, began: Callable[[int], object] = lambda pid: None
    ) -> int:
        """Returns the exit status, once `sink` has all the output. `began` gets the id. Closes `stdin`."""
        (ours, theirs), (out, its_out), (err, its_err) = socket.socketpair(), os.pipe(), os.pipe()
        streams = [stdin, its_out, its_err, theirs.detach()]
        with ours, ours.makefile("rb", 0) as answers, open(out, "rb"), open(err, "rb"):
            try:
                rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", streams))
                self.prepare().sendmsg([b"."], [rights])
            finally:
                for stream in streams:
                    os.close(stream)
            ours.sendall(os.fsencode(json.dumps(start, ensure_ascii=False)) + b"\n")
            pid = answers.readline()
            if not pid:
                raise Failure("cannot start a process for the step")
            began(int(pid))
            copy_output({out: 1, err: 2}, ours.fileno(), sink)
            return int(answers.readline() or FAILED)

    def _forget(self, _: int) -> None:
        with self._lock:
            self._socket = None


def serve_forks(run: Callable[[str, Sequence[str]], int]) -> int:
    """Take requests from standard input until the node's launcher closes it. This process has no thread."""
    requests = socket.socket(socket.AF_UNIX, fileno=os.dup(0))
    answers: Dict[int, int] = {}  # each child's socket

    def reap() -> None:
        for pid in list(answers):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                with suppress(OSError), open(answers.pop(pid), "wb") as answer:
                    answer.write(b"%d\n" % code)

    woken, waking = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waking)
    while True:
        ready = select.select([requests.fileno(), woken], [], [])[0]
        if woken in ready:
            os.read(woken, 4096)
            reap()
        if requests.fileno() in ready:
            _, rights, _, _ = requests.recvmsg(1, socket.CMSG_SPACE(4 * _STREAMS))
            if not rights:
                return 0
            *streams, answer = array.array("i", rights[0][2])
            pid = os.fork()
            if not pid:
                signal.set_wakeup_fd(-1)
                for number in (requests.detach(), woken, waking, *answers.values()):
                    os.close(number)
                os._exit(_in_child(run, streams, answer))
            answers[pid] = answer
            for stream in streams:
                os.close(stream)


def _in_child(run: Callable[[str, Sequence[str]], int], streams: List[int], answer: int) -> int:
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        for name in ("SIGCHLD", "SIGINT", "SIGQUIT"):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
        with open(answer, "rb") as file:
            start = StepStart(*json.loads(os.fsdecode(file.readline())))
            os.write(answer, b"%d\n" % os.getpid())
        replace_variables(start.variables)
        os.chdir(start.folder)
        if start.umask is not None:
            os.umask(start.umask)
        set_soft_limits(start.limits)
        status = run(start.words[0], start.words[1:])
        sys.stdout.flush()
        return status
    except BaseException:  # it must not return into the loop
        sys.excepthook(*sys.exc_info())
        return FAILED
