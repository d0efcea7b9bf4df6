"""Decides which files go to the nodes, and under which names the job finds them there."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from condor_dedicated.jobs.literal import file_name
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.launcher import LAUNCHER

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


class Cargo:
    """Everything lands at the top of a node's sandbox, so `sources` is keyed by a path's last part."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}

    def add(self, path: str) -> str:
        """Send a file, a folder or a URL, and return its path on the nodes."""
        name = Path(path).name
        if not _URL.match(path):
            path = Path(path).as_posix()  # with a final slash, HTCondor would send a folder's contents
            if name in ("", ".."):
                raise Problem(f"cannot send {path}: name the files or folders in it")
            if not os.path.exists(path):
                raise Problem(f"cannot send {path}: there is no such file")
            if not os.access(path, os.R_OK):
                raise Problem(f"cannot send {path}: you may not read it")
        file_name(path)
        if name.partition(".")[0] == LAUNCHER:
            raise Problem(f"cannot send {path}: that name is the launcher's, which run adds by itself")
        other = self.sources.setdefault(name, path)
        if os.path.realpath(other) != os.path.realpath(path):
            raise Problem(f"cannot send both {other} and {path}: on the nodes, each would be ./{name}")
        return f"./{name}"

    def program(self, program: str, transfer: bool | None = None) -> str:
        """How the nodes call `program`. It is sent if `transfer` says so, or else if it looks local."""
        if not program:
            raise Problem("the program's name is empty")
        if transfer is None:
            transfer = _is_local(program)
        if transfer and os.path.isdir(program):
            raise Problem(f"{program} is a folder, not a program")
        return self.add(program) if transfer else program

    def script(self, path: str) -> str:
        """The same for a set-up script, which is on the nodes unless it is here."""
        return self.add(path) if _is_local(path) else path

    def left_behind(self, arguments: Sequence[str]) -> list[str]:
        """The arguments that name a file here which the nodes will not find by that name."""
        return [
            word
            for word in dict.fromkeys(arguments)
            if not os.path.isabs(word) and os.path.isfile(word) and Path(word).parts[0] not in self.sources
        ]


def _is_local(path: str) -> bool:
    if not os.path.dirname(path):
        return os.path.isfile(path)
    if not os.path.isabs(path) and not path.startswith("/"):
        return True
    # What is installed works only in its place: the system's programs, and a virtual environment's link.
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    return not hasattr(os, "geteuid") or os.stat(path).st_uid == os.geteuid() != 0
