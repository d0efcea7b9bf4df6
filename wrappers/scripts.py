"""The two scripts that mpiexec runs in place of ssh and of the program, and their pipe to the launcher.

They are shell scripts because node 0 has one agent for each node, and every node one script for each rank.
"""

import os
import re
import shlex
from contextlib import suppress
from typing import Optional, Sequence

from .environment import NodeEnvironment
from .messages import AgentCalled, RankEnded, RankStarted, RankStopped, Send
from .mpi.base import AGENT, ALIAS, RANK, Mpi, Settings
from .processes import background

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
_rank=${{{rank_variable}:-0}}
{stdin}
echo started "$_rank" 1<>{events}
_kind=ended
trap _kind=stopped TERM INT HUP
trap : USR1 USR2
{command}
_status=$?
echo $_kind "$_rank" $_status 1<>{events}
{epilogue}
exit $_status
"""


class MpiexecScripts:
    """The agent and rank scripts of this node. It reports what they write to a named pipe."""

    def __init__(self, env: NodeEnvironment, report: Send) -> None:
        self._env, self._folder, self._report = env, env.folder, report
        self._events = os.path.join(env.folder, "events")
        os.mkfifo(self._events, 0o600)
        self._pipe = os.open(self._events, os.O_RDWR)
        self._env.write(AGENT, _AGENT.format(folder=shlex.quote(env.folder)))
        self._listening = background(self._listen)

    def write_rank(self, command: Sequence[str], settings: Settings, mpi: Mpi, stdin: Optional[str]) -> None:
        """The arguments never pass through mpiexec, and so arrive as they are."""
        lines = [f"unset {n}" if v is None else f"export {n}={shlex.quote(v)}" for n, v in settings.items()]
        own_input = f"exec <{shlex.quote(stdin)}" if stdin else ":"
        text = _RANK.format(
            start=shlex.quote(os.getcwd()),
            settings="\n".join(lines),
            rank_variable=mpi.rank_variable,
            epilogue=mpi.rank_epilogue,
            stdin=f'if [ "$_rank" = 0 ]; then {own_input}; else exec </dev/null; fi',
            events=shlex.quote(self._events),
            command=" ".join(map(shlex.quote, command)),
        )
        self._env.write(RANK, text)

    def answer(self, agent: int, status: int) -> None:
        """Let an agent end as its daemon did."""
        with suppress(OSError):
            pipe = os.open(os.path.join(self._folder, f"answer.{agent}"), os.O_WRONLY | os.O_NONBLOCK)
            os.write(pipe, b"%d\n" % (status if status >= 0 else 128 - status))
            os.close(pipe)

    def close(self) -> None:
        """Return once everything that the scripts have said is reported."""
        os.write(self._pipe, b"close\n")
        self._listening.join(5)

    def _listen(self) -> None:
        with open(self._pipe, "rb", closefd=False) as lines:
            for line in lines:
                kind, *numbers = line.decode().split()
                if kind == "close":
                    return
                number = int(numbers[0])
                if kind == "agent":
                    self._request(number)
                elif kind == "ended":
                    self._report(RankEnded(number, int(numbers[1])))
                else:
                    self._report(RankStarted(number) if kind == "started" else RankStopped(number))

    def _request(self, agent: int) -> None:
        """An agent's arguments are those of rsh: a host, perhaps `-l USER`, and the words of a command."""
        with open(os.path.join(self._folder, f"request.{agent}"), "rb") as file:
            words = os.fsdecode(file.read()).split("\0")[:-1]
        for index, word in enumerate(words):
            alias = re.fullmatch(f"{ALIAS}([0-9]+)", word)
            if alias:
                line = " ".join(words[index + 1 :])
                self._report(AgentCalled(agent, int(alias[1]), line))
                return
        self.answer(agent, 255)
