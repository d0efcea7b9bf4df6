"""Running mpiexec."""

import math
import os
import shlex
import time
from typing import Dict, List, Optional, Union

from . import messages
from .coordinator import Coordinator
from .failure import Failure
from .interface import NODE_LOST
from .log import log
from .messages import Message, Peer, Ready

_ABORT_SECONDS = 5  # for mpiexec to end once a rank or a daemon has died


class Launch:
    """One run of the program, as node 0 follows it, and the exit code that it comes to."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._job = coordinator, coordinator.job
        self._timeout = coordinator.options.timeout
        self._peers: List[Peer] = []
        self._started = [0] * coordinator.job.size
        self._unstarted = self._unfinished = 0
        self._deadline = math.inf
        self._first_failure: Union[int, Failure, None] = None  # a rank's exit code, or a daemon's death
        self._aborting = False
        self._tool = "mpiexec"
        self._status: Optional[int] = None  # of the last command

    def run(self) -> bool:
        """Return when mpiexec has ended, or should have. True if all went well."""
        self._gather()
        self._unstarted = self._unfinished = sum(peer.ranks for peer in self._peers)
        self._deadline = time.monotonic() + self._timeout
        try:
            commands = self._coordinator.local.launch_commands(self._peers)
        except (Failure, OSError) as error:
            raise Failure(f"{self._job.name(0)}: {error}") from None
        for command in commands:
            self._tool, self._status = os.path.basename(command.words[0]), None
            if self._coordinator.options.verbose:
                log("+ " + " ".join(map(shlex.quote, command.words)))
            self._coordinator.local.run_command(command, last=command is commands[-1])
            for node, message in self._coordinator.events(lambda: self._deadline):
                self.handle(node, message)
                if self._status is not None:
                    break
            if self._status != 0:
                return False
        return True

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.CommandEnded):
            self._status = message.status
        elif isinstance(message, messages.AgentCalled):
            request = messages.StartDaemon(message.agent, message.line, self._peers[0])
            self._coordinator.send(message.node, request)
        elif isinstance(message, messages.DaemonEnded):
            self._daemon_ended(node, message.agent, message.status)
        elif isinstance(message, messages.RankStarted):
            self._started[node] += 1
            self._unstarted -= 1
            if not self._unstarted and not self._aborting:
                self._deadline = math.inf
        elif isinstance(message, (messages.RankEnded, messages.RankStopped)):
            self._unfinished -= 1
            if isinstance(message, messages.RankEnded) and message.status and self._first_failure is None:
                log(f"rank {message.rank} on {self._job.name(node)} ended with status {message.status}")
                self._first_failure = message.status
                if 128 < message.status < 160:  # a crash, which the other ranks cannot survive
                    self._abort()
            if not self._unfinished:  # mpiexec has only output left to pass on
                self._deadline = min(self._deadline, time.monotonic() + self._timeout)

    def outcome(self) -> int:
        """The program's exit code, or a Failure. mpiexec's own code does not tell the two apart."""
        if isinstance(self._first_failure, Failure) and self._status != 0:
            raise self._first_failure
        if isinstance(self._first_failure, int):
            return self._first_failure
        tool = f"{self._job.name(0)}: {self._tool}"
        idle = self._job.name(*(peer.node for peer in self._peers if self._started[peer.node] < peer.ranks))
        if self._status is None:
            late = f"start the ranks of {idle}" if self._unstarted > 0 else "end after its ranks"
            raise Failure(f"{tool} did not {late} within {self._timeout:g} s")
        if self._status < 0 or (self._status and self._unstarted > 0) or not any(self._started):
            before = f" before it started the ranks of {idle}" if self._unstarted > 0 else ""
            raise Failure(f"{tool} {_ending(self._status)}{before}")
        return self._status

    def _gather(self) -> Dict[int, Ready]:
        ready: Dict[int, Ready] = {}
        self._coordinator.collect(Ready, ready, "get ready")
        self._peers = [ready[node].peer for node in range(self._job.size)]
        first = self._peers[0]
        for peer in self._peers:
            if peer.mpi != first.mpi:
                both = f"{self._job.name(peer.node)} has {peer.mpi}, but {self._job.name(0)} has {first.mpi}"
                raise Failure(f"{both}; give --mpi")
        if ready[0].mpi_guessed:
            log(f"nothing shows which MPI the program needs; taking {first.mpi}, unless you give --mpi")
        return ready

    def _daemon_ended(self, node: int, agent: int, status: int) -> None:
        if self._coordinator.local.scripts:
            self._coordinator.local.scripts.answer(agent, status)
        began = self._started[node] > 0
        killed = status < 0 or status > 128  # the second is how a shell puts it
        if self._first_failure is None and self._status is None and (killed or (status and not began)):
            what = f"{self._job.name(node)}: its MPI daemon {_ending(status)}"
            lost = Failure(what, NODE_LOST)
            self._first_failure = lost if began else Failure(f"{what} before any rank began")
            self._abort()

    def _abort(self) -> None:
        self._aborting = True
        self._deadline = min(self._deadline, time.monotonic() + min(self._timeout, _ABORT_SECONDS))


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
