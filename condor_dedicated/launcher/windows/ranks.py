"""What smpd starts in place of the program, and its connection to the node's launcher.

It is told the command there, so that the arguments pass through neither mpiexec nor cmd.
"""

import os
import sys
from contextlib import suppress
from typing import Dict, Sequence

from ..net import messages
from ..net.link import Link
from ..net.messages import Contact, Hello, Message, RunRank, Send, Variables
from ..node.failure import Failure, signed_status
from ..node.network import serve_callers
from ..node.processes import CommandLine, background
from ..shared.interface import FAILED
from .processes import WindowsProcessTree
from .system import disable_error_dialogs, wait_for_parent

RANK_FILE = "condor_mpirun_rank.cmd"
RANK_WORDS = ("cmd.exe", "/d", "/c", RANK_FILE)  # the same on every host, whatever its paths
RANK_TEXT = f"""\
@"%CONDOR_MPIRUN_OWN_PYTHON%" -I -S -c "import os, sys; \
sys.path.append(os.environ['CONDOR_MPIRUN_OWN_FILE']); \
import {__name__} as rank; sys.exit(rank.run())"
@exit /b %errorlevel%
"""
_LINE = "CONDOR_MPIRUN_LINE"
_UNSTARTABLE = {
    0xC0000135: "a DLL that it needs is missing; is that in transfer_input_files?",
    0xC0000139: "one of its DLLs is of the wrong version",
    0xC000007B: "it mixes 32-bit and 64-bit files, or one is damaged",
}


class RankServer:
    """The listener that this host's ranks connect to. It reports how each starts and ends.

    `variables` holds, by rank, those of the node that the rank belongs to.
    """

    def __init__(self, words: Sequence[str], report: Send) -> None:
        self._words, self._report = words, report
        self.variables: Dict[int, Variables] = {}
        self.began = False
        contact = serve_callers(self._serve_rank)
        self.environment = {
            _LINE: f"{contact.port} {contact.key}",
            "CONDOR_MPIRUN_OWN_FILE": os.path.abspath(sys.argv[0]),
        }

    def _serve_rank(self, link: Link, hello: Message) -> None:
        assert isinstance(hello, Hello)
        self.began = True
        self._report(messages.RankStarted(hello.number))
        link.send(RunRank(self._words, os.getcwd(), self.variables.get(hello.number, {})))
        ending: Message = messages.RankStopped(hello.number)
        with suppress(OSError):
            ending = link.receive()
        self._report(ending)


def run() -> int:
    """Run one rank. Its end is on record before smpd learns of it."""
    port, key = os.environ.pop(_LINE).split()
    link = Link.to(Contact("127.0.0.1", int(port), key))
    rank = int(os.environ.get("PMI_RANK", "0"))
    request = link.ask(Hello(rank))
    assert isinstance(request, RunRank)
    # To stop a rank, smpd ends only the cmd that it started, and then waits for the output to close.
    background(lambda: wait_for_parent() and os._exit(1))
    try:
        status = _run_program(*request)
        link.send(messages.RankEnded(rank, status))
    except Failure as failure:
        status = FAILED
        link.send(messages.Aborted(str(failure), status))
    with suppress(OSError):
        link.receive()  # until the launcher hangs up
    return signed_status(status)


def _run_program(words: Sequence[str], folder: str, variables: Variables) -> int:
    disable_error_dialogs()
    command = CommandLine(words, {**os.environ, **variables})
    status = WindowsProcessTree().popen(command, cwd=folder, stdin=0, stdout=1, stderr=2).wait()
    check_start(words[0], status)
    return status


def check_start(program: str, status: int) -> None:
    """Raises Failure if it was the loader that ended the program."""
    if status in _UNSTARTABLE:
        raise Failure(f"cannot start {os.path.basename(program)} (0x{status:X}): {_UNSTARTABLE[status]}")
