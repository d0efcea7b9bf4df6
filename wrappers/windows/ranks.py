"""What smpd starts in place of the program, and its line to the node's launcher.

It is told the command there, so that the arguments pass through neither mpiexec nor cmd.
"""

import os
import socket
import sys
from contextlib import suppress
from typing import Dict, List, Mapping, Sequence

from ..failure import Failure, signed
from ..interface import FAILED
from ..link import Link, Report
from ..processes import Command
from ..threads import background
from .family import WindowsFamily
from .system import forbid_dialogs, outlive_parent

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


class Switchboard:
    """Reports ranks that have `started`, `ended` or been `stopped`, and a program that is `broken`.

    `variables` holds, by rank, those of the node that the rank belongs to.
    """

    def __init__(self, words: Sequence[str], report: Report) -> None:
        self._words, self._report, self._key = words, report, os.urandom(32)
        self.variables: Dict[int, Mapping[str, str]] = {}
        self.began = False
        self._listener = socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(1024)
        self.environment = {
            _LINE: f"{self._listener.getsockname()[1]} {self._key.hex()}",
            "CONDOR_MPIRUN_OWN_FILE": os.path.abspath(sys.argv[0]),
        }
        background(self._accept)

    def _accept(self) -> None:
        while True:
            with suppress(OSError):
                background(self._attend, self._listener.accept()[0])

    def _attend(self, connection: socket.socket) -> None:
        with suppress(OSError), connection:
            connection.settimeout(60)
            link = Link(connection, self._key, accepting=True)
            rank = link.receive()["rank"]
            connection.settimeout(None)
            self.began = True
            self._report({"kind": "started", "rank": rank})
            variables = self.variables.get(rank, {})
            link.send({"kind": "run", "words": self._words, "folder": os.getcwd(), "variables": variables})
            ending = {"kind": "stopped"}
            with suppress(OSError):
                ending = link.receive()
            self._report({**ending, "rank": rank})


def run() -> int:
    """One rank. Its end is on record before smpd learns of it."""
    port, key = os.environ.pop(_LINE).split()
    connection = socket.create_connection(("127.0.0.1", int(port)))
    link = Link(connection, bytes.fromhex(key), accepting=False)
    link.send({"kind": "rank", "rank": int(os.environ.get("PMI_RANK", "0"))})
    order = link.receive()
    background(_follow_parent)
    try:
        status = _program(order["words"], order["folder"], order["variables"])
        link.send({"kind": "ended", "status": status})
    except Failure as failure:
        status = FAILED
        link.send({"kind": "broken", "why": str(failure), "status": status})
    with suppress(OSError):
        link.receive()  # until the launcher hangs up
    return signed(status)


def _program(words: List[str], folder: str, variables: Mapping[str, str]) -> int:
    forbid_dialogs()
    command = Command(words, {**os.environ, **variables})
    status = WindowsFamily().popen(command, cwd=folder, stdin=0, stdout=1, stderr=2).wait()
    if status in _UNSTARTABLE:
        raise Failure(f"cannot start {os.path.basename(words[0])} (0x{status:X}): {_UNSTARTABLE[status]}")
    return status


def _follow_parent() -> None:
    """To stop a rank, smpd ends only the cmd that it started, and then waits for the output to close."""
    if outlive_parent():
        os._exit(1)
