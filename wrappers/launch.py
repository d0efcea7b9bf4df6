"""One run of the program, as node 0 follows it, and the exit code that it comes to."""

import math
import os
import time
from typing import Dict, List, Optional, Union

from .crew import Crew
from .failure import Failure
from .interface import NODE_LOST
from .link import Message
from .mpi.base import Peer
from .telling import note

_WIND_UP = 5  # seconds for mpiexec to end once a rank or a daemon has died


class Launch:
    def __init__(self, crew: Crew) -> None:
        self._crew, self._job, self._timeout = crew, crew.job, crew.options.timeout
        self._peers: List[Peer] = []
        self._started = [0] * crew.job.size
        self._unstarted = self._unfinished = 0
        self._deadline = math.inf
        self._first_trouble: Union[int, Failure, None] = None  # a rank's exit code, or a daemon's death
        self._doomed = False
        self._tool = "mpiexec"
        self._status: Optional[int] = None  # of the last step

    def run(self) -> bool:
        """Return when mpiexec has ended, or should have. True if all went well."""
        self._gather()
        self._unstarted = self._unfinished = sum(peer.ranks for peer in self._peers)
        self._deadline = time.monotonic() + self._timeout
        try:
            steps = self._crew.own.launch_steps(self._peers)
        except (Failure, OSError) as error:
            raise Failure(f"{self._job.name(0)}: {error}") from None
        for step in steps:
            self._tool, self._status = os.path.basename(step.words[0]), None
            self._crew.own.run_step(step, last=step is steps[-1])
            for node, message in self._crew.events(lambda: self._deadline):
                self.hear(node, message)
                if self._status is not None:
                    break
            if self._status != 0:
                return False
        return True

    def hear(self, node: int, message: Message) -> None:
        kind = message["kind"]
        if kind == "step-ended":
            self._status = message["status"]
        elif kind == "agent":
            self._crew.order(message["node"], {**message, "kind": "daemon", "head": self._peers[0]})
        elif kind == "daemon-ended":
            self._daemon_ended(node, message)
        elif kind == "started":
            self._started[node] += 1
            self._unstarted -= 1
            if not self._unstarted and not self._doomed:
                self._deadline = math.inf
        elif kind in ("ended", "stopped"):
            self._unfinished -= 1
            if kind == "ended" and message["status"] and self._first_trouble is None:
                note(
                    f"rank {message['rank']} on {self._job.name(node)} ended with status {message['status']}"
                )
                self._first_trouble = message["status"]
                if 128 < message["status"] < 160:  # a crash, which the other ranks cannot survive
                    self._wind_up()
            if not self._unfinished:  # mpiexec has only output left to pass on
                self._deadline = min(self._deadline, time.monotonic() + self._timeout)

    def outcome(self) -> int:
        """The program's exit code, or a Failure. mpiexec's own code does not tell the two apart."""
        if isinstance(self._first_trouble, Failure) and self._status != 0:
            raise self._first_trouble
        if isinstance(self._first_trouble, int):
            return self._first_trouble
        tool = f"{self._job.name(0)}: {self._tool}"
        idle = self._job.name(*(peer.node for peer in self._peers if self._started[peer.node] < peer.ranks))
        if self._status is None:
            late = f"start the ranks of {idle}" if self._unstarted > 0 else "end after its ranks"
            raise Failure(f"{tool} did not {late} within {self._timeout:g} s")
        if self._status < 0 or (self._status and self._unstarted > 0) or not any(self._started):
            before = f" before it started the ranks of {idle}" if self._unstarted > 0 else ""
            raise Failure(f"{tool} {_ending(self._status)}{before}")
        return self._status

    def _gather(self) -> Dict[int, Message]:
        ready: Dict[int, Message] = {}
        self._crew.collect("ready", ready, "get ready")
        self._peers = [Peer(*ready[node]["peer"]) for node in range(self._job.size)]
        first = self._peers[0]
        for peer in self._peers:
            if peer.mpi != first.mpi:
                both = f"{self._job.name(peer.node)} has {peer.mpi}, but {self._job.name(0)} has {first.mpi}"
                raise Failure(f"{both}; give --mpi")
        if ready[0]["guessed"]:
            note(f"nothing shows which MPI the program needs; taking {first.mpi}, unless you give --mpi")
        return ready

    def _daemon_ended(self, node: int, message: Message) -> None:
        status = message["status"]
        if self._crew.own.scripts:
            self._crew.own.scripts.answer(message["agent"], status)
        began = self._started[node] > 0
        killed = status < 0 or status > 128  # the second is how a shell puts it
        if self._first_trouble is None and self._status is None and (killed or (status and not began)):
            what = f"{self._job.name(node)}: its MPI daemon {_ending(status)}"
            self._first_trouble = (
                Failure(what, NODE_LOST) if began else Failure(f"{what} before any rank began")
            )
            self._wind_up()

    def _wind_up(self) -> None:
        self._doomed = True
        self._deadline = min(self._deadline, time.monotonic() + min(self._timeout, _WIND_UP))


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
