"""Running mpiexec."""

import math
import os
import shlex
import signal
import time
from typing import Callable, Dict, List, Optional, Set, Union

from ..net import messages
from ..net.messages import Aborted, Failed, Lost, Message, Peer, RankEnded, RankStarted, Ready
from ..node.failure import ENDING, Failure
from ..node.log import log
from ..shared.interface import CHECKPOINTED, NODE_LOST
from .coordinator import Coordinator

_ABORT_SECONDS = 5  # for mpiexec to end once a rank or a daemon has died


class Launch:
    """The runs of the program, as node 0 follows them, and the exit code that the last comes to."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._job = coordinator, coordinator.job
        self._timeout = coordinator.options.timeout
        self._peers: List[Peer] = []
        self._reset()

    def _reset(self) -> None:
        self._started = [0] * self._job.size
        self._numbers: Set[int] = set()
        self._agents: Set[int] = set()
        self._unstarted = self._unfinished = sum(peer.ranks for peer in self._peers)
        self._direct = self._worst = 0  # rank scripts that run with no mpiexec, and their exit status
        self._deadline = time.monotonic() + self._timeout
        self._first_failure: Union[int, Failure, None] = None  # a rank's exit code, or a daemon's death
        self._first_done = self._first_checkpointed = ""  # a rank, for messages
        self._later_failures: Dict[Optional[int], str] = {}  # by exit code, a rank that ended with it
        self._aborting = self._cut_short = self._left_early = False
        self._tool = "mpiexec"
        self._status: Optional[int] = None  # of the last command

    @property
    def checkpointed(self) -> bool:
        """Whether the ranks have all ended by themselves, and want to be started again."""
        clean = self._first_failure is None and not self._unfinished and not self._cut_short
        return bool(self._first_checkpointed) and clean

    def run(self) -> bool:
        """Return when mpiexec has ended, or should have. True if all went well."""
        local = self._coordinator.local
        if not self._peers:
            self._gather()
        self._reset()
        try:
            commands = local.launch_commands(self._peers)
            direct = {} if commands else local.mpi.direct_ranks(self._peers)
        except (Failure, OSError) as error:
            raise Failure(f"{self._job.name(0)}: {error}") from None
        for node, ranks in direct.items():
            self._direct += len(ranks)
            self._coordinator.send(node, messages.StartRanks(ranks))
        for command in commands:
            self._tool, self._status = os.path.basename(command.words[0]), None
            if self._coordinator.options.verbose:
                log("+ " + " ".join(map(shlex.quote, command.words)))
            local.run_command(command, last=command is commands[-1])
            if not self._follow():
                return False
        return not direct or self._follow()

    def _follow(self) -> bool:
        """Whether the command ends well. Where no mpiexec waits for the ranks, this waits for them too."""
        waits = self._coordinator.local.mpi.carries_output
        for node, message in self._coordinator.events(lambda: self._deadline):
            self.handle(node, message)
            if self._status is not None and (waits or self._status or self._unstarted >= self._unfinished):
                break
        return self._status == 0

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.CommandEnded):
            self._status = message.status
        elif isinstance(message, messages.AgentCalled):
            self._agents.add(message.agent)
            request = messages.StartDaemon(message.agent, message.line, self._peers[0])
            self._coordinator.send(message.node, request)
        elif isinstance(message, messages.DaemonEnded) and self._direct:
            self._direct_rank_ended(node, message.status)
        elif isinstance(message, messages.DaemonEnded):
            self._daemon_ended(node, message.agent, message.status)
        elif isinstance(message, messages.SignalRanks):
            self._coordinator.tell_all(message)
        elif isinstance(message, messages.RankKilled):  # MPICH2 then leaves the other nodes waiting
            self._left_early = True
            self._abort()
        elif isinstance(message, messages.RankStarted):
            self._rank_started(node, message.rank)
        elif isinstance(message, (messages.RankEnded, messages.RankStopped)):
            self._unfinished -= 1
            if isinstance(message, messages.RankEnded):
                self._rank_ended(f"rank {message.rank} on {self._job.name(node)}", message.status)
            else:
                self._cut_short = True
            if not self._unfinished:  # mpiexec has only output left to pass on
                self._coordinator.tell_all(messages.ReleaseRanks())
                self._deadline = min(self._deadline, time.monotonic() + self._timeout)

    def outcome(self) -> int:
        """The program's exit code, or a Failure. mpiexec's own code does not tell the two apart."""
        if isinstance(self._first_failure, Failure) and self._status != 0:
            raise self._first_failure
        if isinstance(self._first_failure, int):
            earlier = self._later_failures.get(self._status)
            if earlier and self._status and self._coordinator.local.mpi.knows_first_failure:
                log(f"{earlier} had ended with status {self._status} before that")
                return self._status
            return self._first_failure
        if self._first_checkpointed:
            asked = f"{self._first_checkpointed} ended with status {CHECKPOINTED}"
            raise Failure(f"{asked}, but not every rank ended by itself, so the checkpoint may not be whole")
        if self._left_early and not self._status:
            self._status = 1
        tool = f"{self._job.name(0)}: {self._tool}"
        idle = self._job.name(*(peer.node for peer in self._peers if self._started[peer.node] < peer.ranks))
        if self._status is None:
            late = f"start the ranks of {idle}" if self._unstarted > 0 else "end after its ranks"
            raise Failure(f"{tool} did not {late} within {self._timeout:g} s")
        if self._status < 0 or idle:
            before = f" before it started the ranks of {idle}" if idle else ""
            raise Failure(f"{tool} {_ending(self._status)}{before}")
        if self._status and self._first_done:
            log(f"{self._first_done} ended with status 0, but the MPI failed; was that before MPI_Finalize?")
        return self._status

    def _rank_started(self, node: int, rank: int) -> None:
        self._started[node] += 1
        self._unstarted -= 1
        if self._started[node] > self._peers[node].ranks:
            wanted = self._peers[node].ranks
            raise Failure(f"{self._tool} started more ranks on {self._job.name(node)} than its {wanted}")
        if rank in self._numbers:
            raise Failure(f"{self._tool} started two ranks with the number {rank}, so they are not one job")
        self._numbers.add(rank)
        if not self._unstarted and not self._aborting and not self._first_checkpointed:
            self._deadline = math.inf

    def _rank_ended(self, who: str, status: int) -> None:
        if status == CHECKPOINTED and self._coordinator.options.checkpoint:
            self._first_checkpointed = self._first_checkpointed or who
            self._deadline = min(self._deadline, time.monotonic() + self._timeout)
        elif not status:
            self._first_done = self._first_done or who
        elif self._first_failure is None:
            log(f"{who} ended with status {status}")
            self._first_failure = status
            # A crash, which the other ranks cannot survive, or no mpiexec to end them.
            if 128 < status < 160 or self._direct or self._first_checkpointed:
                self._abort()
        elif status != self._first_failure:
            self._later_failures.setdefault(status, who)

    def _direct_rank_ended(self, node: int, status: int) -> None:
        self._direct -= 1
        if status < 0 and self._first_failure is None:  # its script was killed, and so said nothing
            self._first_failure = Failure(f"{self._job.name(node)}: a rank {_ending(status)}", NODE_LOST)
            self._abort()
        self._worst = max(self._worst, abs(status))
        if not self._direct:
            self._status = self._worst

    def _gather(self) -> Dict[int, Ready]:
        ready = self._coordinator.collect(Ready, "get ready")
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
        if agent not in self._agents or self.checkpointed:  # as after ranks that left out MPI_Finalize
            return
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


def conclude(
    coordinator: Coordinator,
    orderly: bool,
    handle: Callable[[int, Message], None],
    outcome: Callable[[], int],
) -> int:
    """Stop the nodes, and give the exit code, or raise the Failure."""
    for node, message in coordinator.stop(orderly):
        # mpiexec may have noticed a lost node first.
        if isinstance(message, Lost) or (isinstance(message, Failed) and message.why != ENDING):
            raise coordinator.failure(node, message)
        ended_by_us = isinstance(message, RankEnded) and message.status == 128 + signal.SIGTERM
        if isinstance(message, (RankStarted, RankEnded, Aborted)) and (orderly or not ended_by_us):
            handle(node, message)
    status, unheard = outcome(), sorted(coordinator.arrived - set(coordinator.stopped))
    if unheard and not status:
        raise Failure(f"{coordinator.job.name(*unheard)} did not stop, so results may be missing", NODE_LOST)
    return status


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
