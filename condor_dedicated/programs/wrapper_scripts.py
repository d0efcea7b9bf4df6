"""Tells which MPI wrapper a script is. Ours have the same names as HTCondor's examples."""

from __future__ import annotations

import enum
import re
import subprocess
from contextlib import suppress

from condor_dedicated.programs.files import start_of

_HEAD = 1 << 16


class WrapperKind(str, enum.Enum):
    """The way in which a script reaches the job's other nodes."""

    OURS = "condor-dedicated"
    SSHD = "sshd"  # HTCondor's mp1script, its lamscript, and the openmpiscript of old releases
    MPD = "mpd"  # its mp2script
    ORTED = "orted"  # its openmpiscript
    OTHER = "other"


_MARKS = {
    WrapperKind.SSHD: rb"/sshd\.sh\b",
    WrapperKind.MPD: rb"\bmpdtrace\b",
    WrapperKind.ORTED: rb"/orted_launcher\.sh\b",
}


def wrapper_kind(path: str) -> WrapperKind | None:
    if (head := start_of(path, _HEAD)) is None:
        return None
    if b"written by `condor-dedicated wrappers`" in head[:200]:
        return WrapperKind.OURS
    code = re.sub(rb"(?m)^[ \t]*#.*", b"", head)
    return next((kind for kind, mark in _MARKS.items() if re.search(mark, code)), WrapperKind.OTHER)


def ssh_lacks_dsa() -> bool:
    """Whether this host has an OpenSSH without DSA keys, which HTCondor's sshd.sh insists on making."""
    with suppress(OSError, subprocess.SubprocessError):
        words = ["ssh", "-Q", "key"]
        keys = subprocess.check_output(words, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=5)
        return b"ssh-dss" not in keys
    return False
