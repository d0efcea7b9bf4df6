"""Names a task's folder after its parameters, so that Linux, macOS and Windows all keep the names apart."""

from __future__ import annotations

import hashlib
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

_MOST_BYTES = 120  # Windows allows 260 characters for a whole path
# HTCondor gets names as UTF-8, and hands those bytes to the system.
_LETTERS = re.UNICODE if sys.getfilesystemencoding() == "utf-8" and sys.platform != "win32" else re.ASCII
# A name's dot could hide the folder, or make it CON.x; Windows drops a dot at the end.
_ESCAPED_IN_NAME = re.compile(r"[^\w+@-]|^-", _LETTERS)
_ESCAPED_IN_VALUE = re.compile(r"[^\w.+@-]|\.\Z", _LETTERS)


class TaskNames:
    """The names that are taken in one sweep's folder."""

    def __init__(self, parameters: Sequence[str], taken: Iterable[str] = ()) -> None:
        self._prefixes = [_ESCAPED_IN_NAME.sub(_escape, name) + "=" for name in parameters]
        self._taken = set(map(_folded, taken))

    def add(self, values: Sequence[str]) -> str:
        """`seed=1,t=1.5`. One that is too long or taken ends in `~` and a hash instead."""
        pairs = zip(self._prefixes, values)
        name = ",".join([prefix + _ESCAPED_IN_VALUE.sub(_escape, value) for prefix, value in pairs])
        whole = digest = name.encode()
        while len(name.encode()) > _MOST_BYTES or _folded(name) in self._taken:
            digest = hashlib.sha256(digest).digest()
            name = f"{whole[: _MOST_BYTES - 9].decode(errors='ignore')}~{digest[:4].hex()}"
        self._taken.add(_folded(name))
        return name


def _escape(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogateescape"))


def _folded(name: str) -> str:
    folded = name.lower() if name.isascii() else unicodedata.normalize("NFD", name.upper()).casefold()
    return name if folded == name else folded  # one string for both, as there may be very many
