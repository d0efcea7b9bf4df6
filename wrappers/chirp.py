"""A client for the starter's chirp proxy, through which a node reaches the submit host."""

import os
import re
import socket
from typing import Optional, Union

_NO_SUCH_FILE = -3
_REASONS = {-2: "permission denied", _NO_SUCH_FILE: "no such folder", -6: "no space", -8: "it is not enabled"}


class Chirp:
    """A connection to the chirp proxy. Every method raises OSError when the starter refuses or is silent."""

    def __init__(self, sandbox: str, seconds: float = 20) -> None:
        path = os.environ.get("_CONDOR_CHIRP_CONFIG") or os.path.join(sandbox, ".chirp.config")
        try:
            with open(path, encoding="ascii") as file:
                host, port, cookie = file.read().split()
        except (OSError, ValueError):
            raise OSError("the starter offers no chirp") from None
        self._socket = socket.create_connection((host, int(port)), seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._must("cookie", cookie)

    def __enter__(self) -> "Chirp":
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()

    def read(self, path: str, most: int = 4096, offset: int = 0) -> Optional[bytes]:
        """A part of a file, or None if there is no such file."""
        handle = self._ask("open", path, "r", 0)
        if handle == _NO_SUCH_FILE:
            return None
        _checked("open", handle)
        self._replies.readline()  # the file's status
        content = self._replies.read(self._must("pread", handle, most, offset))
        self._must("close", handle)
        return content

    def write_private(self, path: str, content: bytes) -> None:
        """A new file that only its owner can read, whatever was there before."""
        self._ask("unlink", path)
        handle = self._must("open", path, "wctx", 0o600)
        self._replies.readline()
        self._must("write", handle, len(content), payload=content)
        self._must("close", handle)

    def size(self, path: str) -> int:
        self._must("stat", path)
        return int(self._replies.readline().split()[7])

    def set(self, attribute: str, expression: str) -> None:
        self._must("set_job_attr", attribute, expression)

    def log(self, line: str) -> None:
        """Add an event to the job's log."""
        self._must("ulog", line[:1000])

    def _must(self, *words: Union[str, int], payload: bytes = b"") -> int:
        return _checked(str(words[0]), self._ask(*words, payload=payload))

    def _ask(self, *words: Union[str, int], payload: bytes = b"") -> int:
        escaped = (re.sub(rb"[\s\\]", rb"\\\g<0>", os.fsencode(str(w).replace("\n", " "))) for w in words)
        self._socket.sendall(b" ".join(escaped) + b"\n" + payload)
        try:
            return int(self._replies.readline())
        except ValueError:
            raise OSError("the starter closed the connection") from None


def _checked(request: str, result: int) -> int:
    if result < 0:
        raise OSError(f"{request}: {_REASONS.get(result, f'error {result}')}")
    return result
