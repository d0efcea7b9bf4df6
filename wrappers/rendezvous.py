"""How the nodes find node 0: it leaves its address and a random key in the job's spool folder."""

import hmac
import json
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Callable, Dict, List, Optional

from .chirp import Chirp
from .failure import Failure, Silent
from .interface import FAILED, NODE_LOST
from .job import Job
from .link import Link, Message
from .threads import background

_HANDSHAKE = 10  # seconds
_MOST_STRANGERS = 200


class NoChirp(Failure):
    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"cannot use chirp ({error}). The job needs want_io_proxy and the host ENABLE_CHIRP, "
            "ENABLE_CHIRP_IO and ENABLE_CHIRP_UPDATES, which are all true by default",
            NODE_LOST if isinstance(error, socket.timeout) else FAILED,
        )


def _contact_file(job: Job) -> str:
    return f"{job.spool}/condor_mpirun.contact"


def publish(job: Job, contact: Message, seconds: float) -> None:
    try:
        with Chirp(job.sandbox, seconds) as chirp:
            chirp.write_private(_contact_file(job), json.dumps({**contact, "run": job.run}).encode())
    except OSError as error:
        raise NoChirp(error) from None


class Door:
    """Node 0's listener. It lets each node in once, and drops any other connection without a word."""

    def __init__(self, listener: socket.socket, size: int, admit: Callable[[int, Link], None]) -> None:
        self._listener, self._admit = listener, admit
        self._key = os.urandom(32)
        self._awaited = set(range(1, size))
        self._strangers: List[socket.socket] = []
        self._lock = threading.Lock()
        address, port = listener.getsockname()[:2]
        self.contact = {"address": address, "port": port, "key": self._key.hex()}
        background(self._accept)

    def close(self) -> None:
        with self._lock:
            self._awaited.clear()
            for connection in (self._listener, *self._strangers):
                _hang_up(connection)
        self._listener.close()

    def _accept(self) -> None:
        while self._awaited:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                time.sleep(0.05)  # out of descriptors, until a stranger times out
                continue
            with self._lock:
                self._strangers.append(connection)
                if len(self._strangers) > _MOST_STRANGERS:
                    _hang_up(self._strangers.pop(0))  # if that was a node, it calls again
            background(self._greet, connection)

    def _greet(self, connection: socket.socket) -> None:
        node: Optional[int] = None
        with suppress(OSError):
            connection.settimeout(_HANDSHAKE)
            link = Link(connection, self._key, accepting=True)
            node = link.receive()["node"]
        with self._lock:
            present = connection in self._strangers
            if present:
                self._strangers.remove(connection)
            if not present or node is None or node not in self._awaited:
                connection.close()
                return
            self._awaited.remove(node)
        link.send({"kind": "welcome"})
        self._admit(node, link)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class AlreadyOver(Exception):
    """Node 0 ended the job, and said why, before this node arrived."""

    def __init__(self, status: int) -> None:
        super().__init__()
        self.status = status


def join(job: Job, seconds: float) -> Link:
    deadline = time.monotonic() + seconds
    trouble, pause = f"{job.name(0)} never arrived", 0.01
    while time.monotonic() < deadline:
        contact = _contact(job, seconds)
        if "status" in contact:
            raise AlreadyOver(contact["status"])
        if contact:
            try:
                return _call(job.node, contact, min(seconds, _HANDSHAKE))
            except OSError as error:
                where = f"{contact['address']}, port {contact['port']}"
                trouble = f"cannot reach {job.name(0)} at {where}: {error.strerror or error}"
        time.sleep(pause)
        pause = min(pause * 1.1, 1)
    raise Silent(f"gave up after {seconds:g} s: {trouble}")


def secret(job: Job, purpose: bytes, seconds: float) -> str:
    """Random text that is the same on every node of this run, and that no message need carry."""
    contact = _contact(job, seconds) if job.size > 1 else {"key": os.urandom(32).hex()}
    if "key" not in contact:
        raise Failure("the job is ending")
    return hmac.new(bytes.fromhex(contact["key"]), purpose, "sha256").hexdigest()[:32]


def _contact(job: Job, seconds: float) -> Message:
    """Empty while the file is missing, half written, or left by an earlier run."""
    try:
        with Chirp(job.sandbox, seconds) as chirp:
            contact: Dict[str, object] = json.loads(chirp.read(_contact_file(job)) or "{}")
    except OSError as error:
        raise NoChirp(error) from None
    except ValueError:
        return {}
    return contact if contact.get("run") == job.run else {}


def _call(node: int, contact: Message, seconds: float) -> Link:
    connection = socket.create_connection((contact["address"], contact["port"]), seconds)
    try:
        link = Link(connection, bytes.fromhex(contact["key"]), accepting=False)
        link.send({"kind": "joining", "node": node})
        link.receive()
    except OSError:
        connection.close()
        raise
    return link
