"""The two scripts that mpiexec runs in place of ssh and of the program, and their pipe to the launcher.

They are shell scripts because node 0 has one agent for each node, and every node one script for each rank.
"""

import math
import os
import re
import shlex
from contextlib import suppress
from typing import Optional, Set

from ..net.messages import AgentCalled, Failed, RankEnded, RankKilled, RankStarted, RankStopped, Send
from ..node.environment import NodeEnvironment
from ..node.processes import background, is_running, polling, signal_children, wait_until
from ..shared.interface import CHECKPOINTED, FAILED
from .base import AGENT, ALIAS, RANK, Mpi, Settings
from .world import WorldCheck

_AGENT = """\
#!/bin/sh
cd {folder} && mkfifo answer.$$ && exec 3<>answer.$$ || exit
printf '%s\\0' "$@" >request.$$
echo agent $$ 1<>events
read -r status <&3
exit "$status"
"""

# It outlives the program to say how that ended, unless it was mpiexec that ended it.
_RANK = """\
#!/bin/sh
cd {start} || exit
{settings}
_mpirun_rank=${{{rank_variable}:-0}}
_mpirun_release={release} _mpirun_events={events}
{preamble}
echo started "$_mpirun_rank" $$ 1<>"$_mpirun_events"
_mpirun_kind=ended
trap _mpirun_kind=stopped TERM INT HUP
trap : USR1 USR2
{command}
_mpirun_status=$?
echo $_mpirun_kind "$_mpirun_rank" $_mpirun_status 1<>"$_mpirun_events"
{epilogue}
exit $_mpirun_status
"""
# mpiexec would end the other ranks, which may still be writing their part of the checkpoint.
_AFTER_CHECKPOINT = (
    f'[ $_mpirun_status = {CHECKPOINTED} ] && read -r _mpirun_line <>"$_mpirun_release" && exit 0'
)


class MpiexecScripts:
    """The agent and rank scripts of this node. It reports what they write to a named pipe."""

    def __init__(self, env: NodeEnvironment, report: Send) -> None:
        self._env, self._folder, self._report = env, env.folder, report
        self._events = os.path.join(env.folder, "events")
        self._release = os.path.join(env.folder, "release")
        for path in (self._events, self._release):
            os.mkfifo(path, 0o600)
        self._pipe = os.open(self._events, os.O_RDWR)
        self._release_pipe = os.open(self._release, os.O_RDWR | os.O_NONBLOCK)
        self._running: Set[int] = set()  # the process ids of the rank scripts of this launch
        self._world: Optional[WorldCheck] = None
        self._closed = False
        self._env.write(AGENT, _AGENT.format(folder=shlex.quote(env.folder)))
        self._listening = background(self._listen)

    def check_world(self, mpi: Mpi) -> None:
        """Call this before `write_rank`."""
        self._world = WorldCheck(self._folder, mpi)
        background(self._watch_world)

    def write_rank(self, command: str, settings: Settings, mpi: Mpi, stdin: Optional[str]) -> None:
        """`command` is for the shell. The arguments never pass through mpiexec, and so arrive as they are."""
        lines = [f"unset {n}" if v is None else f"export {n}={shlex.quote(v)}" for n, v in settings.items()]
        own_input = f"exec <{shlex.quote(stdin)}" if stdin else ":"
        preamble = [f'if [ "$_mpirun_rank" = 0 ]; then {own_input}; else exec </dev/null; fi']
        preamble += self._world.shell_lines() if self._world else []
        after_checkpoint = _AFTER_CHECKPOINT if self._env.options.checkpoint else ""
        text = _RANK.format(
            start=shlex.quote(os.getcwd()),
            settings="\n".join(lines),
            rank_variable=mpi.rank_variable,
            epilogue=f"{after_checkpoint}\n{mpi.rank_epilogue}",
            preamble="\n".join(preamble),
            release=shlex.quote(self._release),
            events=shlex.quote(self._events),
            command=command,
        )
        self._env.write(RANK, text)

    def answer(self, agent: int, status: int) -> None:
        """Let an agent end as its daemon did."""
        with suppress(OSError):
            pipe = os.open(os.path.join(self._folder, f"answer.{agent}"), os.O_WRONLY | os.O_NONBLOCK)
            os.write(pipe, b"%d\n" % (status if status >= 0 else 128 - status))
            os.close(pipe)

    def signal_ranks(self, name: str) -> None:
        """Signal the ranks. In a batch script's step their descendants get it too, as in Slurm."""
        signal_children(set(self._running), name, descendants=bool(self._env.options.programs))

    def release_ranks(self) -> None:
        os.write(self._release_pipe, b"\n" * len(self._running))
        self._running = set()

    def close(self) -> None:
        """Return once everything that the scripts have said is reported."""
        self._closed = True
        os.write(self._pipe, b"close\n")
        self._listening.join(5)

    def _await_script(self, rank: int, pid: int) -> None:
        if wait_until(lambda: not is_running(pid), 60):
            os.write(self._pipe, b"gone %d\n" % rank)

    def _listen(self) -> None:
        closing: Set[int] = set()  # ranks whose script has hung up on the MPI, and waits for what that does
        with open(self._pipe, "rb", closefd=False) as lines:
            for line in lines:
                kind, *numbers = line.decode().split()
                if kind == "close":
                    return
                number = int(numbers[0])
                if kind == "agent":
                    self._request(number)
                elif kind == "started":
                    with suppress(BlockingIOError):
                        os.read(self._release_pipe, 2**16)  # what the launch before has left
                    self._running.add(int(numbers[1]))
                    self._report(RankStarted(number))
                elif kind == "closing":
                    closing.add(number)
                    background(self._await_script, number, int(numbers[1]))
                elif kind in ("closed", "gone"):
                    if kind == "gone" and number in closing:
                        self._report(RankKilled(number))
                    closing.discard(number)
                elif not self._report_world():
                    status = int(numbers[1])
                    self._report(RankEnded(number, status) if kind == "ended" else RankStopped(number))

    def _watch_world(self) -> None:
        for _ in polling(math.inf, 1, 1.2, 10):
            if self._closed or self._report_world():
                return

    def _report_world(self) -> bool:
        fault = self._world and self._world.fault()
        if fault:
            self._report(Failed(fault, FAILED))
        return bool(fault)

    def _request(self, agent: int) -> None:
        """An agent's arguments are those of rsh: a host, perhaps `-l USER`, and the words of a command.

        The node's alias may stand for any of them. A number after it and a slash becomes the first word.
        """
        with open(os.path.join(self._folder, f"request.{agent}"), "rb") as file:
            words = os.fsdecode(file.read()).split("\0")[:-1]
        for index, word in enumerate(words):
            alias = re.fullmatch(f"{ALIAS}([0-9]+)(?:/([0-9]+))?", word)
            if alias:
                line = " ".join([*filter(None, [alias[2]]), *words[index + 1 :]])
                self._report(AgentCalled(agent, int(alias[1]), line))
                return
        self.answer(agent, 255)
