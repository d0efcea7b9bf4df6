"""A node's processes and threads, and the end of all the processes, detached daemons included."""

import ctypes
import math
import os
import selectors
import signal
import sys
import threading
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set

from .failure import ENDING, Failure

_MARK = "CONDOR_MPIRUN_FAMILY"
_PR_SET_CHILD_SUBREAPER = 36
Sink = Callable[[int, bytes], None]  # for a piece of stream 1 or 2


class CommandLine(NamedTuple):
    """A program and its arguments, with the environment to run it in.

    It gets a process group of its own, so that neither a script's `kill 0` reaches the launcher, nor Hydra's
    killpg for a rank that is only just forked. With a new session too, it can still read a terminal.
    """

    words: Sequence[str]
    environment: Mapping[str, str]
    new_session: bool = True


class ProcessOutput(NamedTuple):
    """The exit status and output of a process that has ended."""

    status: int
    stdout: str
    stderr: str


class ProcessTree:
    """The processes that a node started and their descendants, found by a variable that they inherit."""

    _codec = sys.getfilesystemencoding(), "surrogateescape"

    def __init__(self) -> None:
        # A step's mark starts with its node's, so the node ends the step's processes too.
        self._mark = os.environ.get(_MARK, "") + os.urandom(8).hex()
        self._children: List[Popen[bytes]] = []
        self._waiters: List[threading.Thread] = []
        self._ending = self._adopts = False
        self._spawning = threading.Lock()

    def branch(self, name: str) -> "ProcessTree":
        """The descendants of the process that has called `mark_as(name)`."""
        tree = ProcessTree()
        tree._mark = self._mark + name
        return tree

    def adopt_orphans(self) -> None:
        """Hydra and Open MPI exit without waiting for ranks that they kill, whose usage would go to init.

        From now on, only this tree may start processes.
        """
        if sys.platform == "linux" and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0:
            self._adopts = True
            background(self._keep_reaping)

    def _keep_reaping(self) -> None:
        for _ in polling(math.inf, 1, 1):
            self._reap_orphans()

    def _reap_orphans(self) -> bool:
        """Whether no child is left. Our own are left to those who wait for their status."""
        with self._spawning:
            while sys.platform == "linux":
                try:
                    ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                    awaited = (child.pid for child in self._children if child.returncode is None)
                    if not ended or ended.si_pid in awaited:
                        return False
                    os.waitpid(ended.si_pid, os.WNOHANG)
                except ChildProcessError:
                    break
        return True

    def start(
        self,
        command: CommandLine,
        ended: Callable[[int], None],
        with_stdin: bool = False,
        sink: Optional[Sink] = None,
        stdin: int = DEVNULL,
    ) -> int:
        """Returns its id. `ended` gets its status, negative for a signal, once `sink` has all the output."""
        child = self._spawn(command, None if with_stdin else stdin, PIPE if sink else None)
        self._waiters.append(
            background(lambda: ended(self._copy_output(child, sink) if sink else child.wait()))
        )
        return child.pid

    def _copy_output(self, child: "Popen[bytes]", sink: Sink) -> int:
        assert child.stdout and child.stderr
        streams, (ended, running) = {child.stdout.fileno(): 1, child.stderr.fileno(): 2}, os.pipe()

        def await_end() -> None:
            child.wait()
            os.close(running)

        background(await_end)
        copy_output(streams, ended, sink)
        os.close(ended)
        with child.stdout, child.stderr:
            return child.wait()

    def flush(self, seconds: float) -> None:
        """After `end`: wait for the last output."""
        deadline = time.monotonic() + seconds
        for waiter in self._waiters:
            waiter.join(max(0, deadline - time.monotonic()))

    def output(self, command: CommandLine, seconds: Optional[float] = None) -> ProcessOutput:
        """A command that takes longer than `seconds` is ended, and has said nothing."""
        child = self._spawn(command, DEVNULL, PIPE)
        try:
            streams = child.communicate(timeout=seconds)
        except TimeoutExpired:
            child.kill()
            return ProcessOutput(child.wait(), "", "")
        return ProcessOutput(child.returncode, *(stream.decode(*self._codec) for stream in streams))

    def end(self, wait: float, grace: float) -> None:
        """Wait `wait` seconds for the children, ask all that are left to end, and later make them."""
        self._ending = True
        wait_until(lambda: all(child.returncode is not None for child in self._children), wait)
        if self._signal(signal.SIGTERM):
            wait_until(lambda: not self._members(), grace)
            wait_until(lambda: not self._signal(getattr(signal, "SIGKILL", signal.SIGTERM)), 2)
        if self._adopts:
            wait_until(self._reap_orphans, 1)

    def _spawn(self, command: CommandLine, stdin: Optional[int], pipe: Optional[int]) -> "Popen[bytes]":
        if self._ending:
            raise Failure(ENDING)
        environment = {**command.environment, _MARK: self._mark}
        try:
            with self._spawning:
                child = Popen(
                    command.words,
                    env=environment,
                    stdin=stdin,
                    stdout=pipe,
                    stderr=pipe,
                    start_new_session=command.new_session,
                    preexec_fn=None if command.new_session else os.setpgrp,
                )
                self._children.append(child)
        except OSError as error:
            raise Failure(f"cannot run {command.words[0]}: {error.strerror}") from None
        return child

    def _signal(self, number: int) -> bool:
        members = self._members()
        for pid in members:
            with suppress(OSError):
                os.kill(pid, number)
        return bool(members)

    def _members(self) -> Set[int]:
        members = {child.pid for child in self._children if child.returncode is None}
        if sys.platform == "linux":
            mark, me = f"{_MARK}={self._mark}".encode(), os.getuid()
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with suppress(OSError):
                    if os.stat(f"/proc/{pid}").st_uid == me:
                        with open(f"/proc/{pid}/environ", "rb") as file:
                            if mark in file.read():
                                members.add(int(pid))
        return members


def copy_output(streams: Dict[int, int], ended: int, sink: Sink) -> None:
    """Copy each pipe as its stream, until `ended` can be read and they are empty.

    The descendants of a process that has ended may keep its pipes open.
    """
    selector, last_rounds = selectors.PollSelector(), 20
    for pipe in (*streams, ended):
        selector.register(pipe, selectors.EVENT_READ)
    while streams and last_rounds:
        ready = [key.fd for key, _ in selector.select()]
        if ended in ready:
            last_rounds = last_rounds - 1 if len(ready) > 1 else 0
        for pipe in set(ready) - {ended}:
            content = os.read(pipe, 2**16)
            if content:
                sink(streams[pipe], content)
            else:
                del streams[pipe]
                selector.unregister(pipe)


def replace_variables(variables: Mapping[str, str]) -> None:
    """Give this process other variables. HTCondor's stay, and so does the mark by which its node ends it."""
    own = {name: it for name, it in os.environ.items() if name.startswith(("CONDOR_MPIRUN_", "_CONDOR_"))}
    os.environ.clear()
    os.environ.update({**variables, **own})


def mark_as(name: str) -> None:
    os.environ[_MARK] = os.environ.get(_MARK, "") + name


def raise_memlock() -> Optional[int]:
    """Let processes lock as much memory as they may, which InfiniBand needs. Returns the limit, if any."""
    if sys.platform != "linux":
        return None
    import resource

    most = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    return None if most == resource.RLIM_INFINITY else most


def _state_and_parent(pid: object) -> List[bytes]:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[:2] or [b"Z", b"0"]
    return [b"Z", b"0"]


def is_running(pid: int) -> bool:
    return _state_and_parent(pid)[0] != b"Z"


def signal_children(parents: Set[int], name: str, descendants: bool = False) -> None:
    parent_of = {int(pid): int(_state_and_parent(pid)[1]) for pid in os.listdir("/proc") if pid.isdigit()}
    while parents:
        children = {pid for pid, parent in parent_of.items() if parent in parents}
        for pid in children:
            del parent_of[pid]
            with suppress(OSError):
                os.kill(pid, getattr(signal, name))
        parents = children if descendants else set()


def polling(seconds: float, pause: float, growth: float, longest: float = 1) -> Iterator[None]:
    """Yields until `seconds` are over, with a growing pause after each turn."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(pause)
        pause = min(pause * growth, longest)


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    return any(condition() for _ in polling(seconds, 0.002, 1.3, 0.1))


def background(action: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=action, args=arguments, daemon=True)
    thread.start()
    return thread


def later(seconds: float, action: Callable[..., object], *arguments: object) -> None:
    timer = threading.Timer(seconds, action, arguments)
    timer.daemon = True
    timer.start()
