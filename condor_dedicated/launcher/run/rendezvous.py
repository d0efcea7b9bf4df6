"""How the nodes find node 0: it leaves its address and a random key in the job's spool folder."""

import hmac
import json
import os
import socket
import threading
from contextlib import suppress
from typing import Callable, List, Optional, Union

from ..net.chirp import Chirp
from ..net.link import Link
from ..net.messages import Contact, Exit, Hello, Welcome
from ..node.failure import ENDING, Failure, NodeSilent
from ..node.job import JobContext
from ..node.network import accept_callers
from ..node.processes import polling
from ..shared.interface import CONTACT_FILE, FAILED, NODE_LOST

_HANDSHAKE = 10  # seconds
_MOST_UNAUTHENTICATED = 200


class ChirpUnavailable(Failure):
    """A failure to use chirp, without which the nodes cannot find each other."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"cannot use chirp ({error}). The job needs want_io_proxy and the host ENABLE_CHIRP, "
            "ENABLE_CHIRP_IO and ENABLE_CHIRP_UPDATES, which are all true by default",
            NODE_LOST if isinstance(error, socket.timeout) else FAILED,
        )


def publish(job: JobContext, contact: Union[Contact, Exit], seconds: float) -> None:
    content = json.dumps({**contact._asdict(), "run": job.run, "call": job.call}).encode()
    try:
        with Chirp(job.sandbox, seconds) as chirp:
            chirp.write_private(f"{job.spool}/{CONTACT_FILE}", content)
    except OSError as error:
        raise ChirpUnavailable(error) from None


class Listener:
    """Node 0's listener. It lets each node in once, and drops any other connection without a word."""

    def __init__(self, listener: socket.socket, size: int, admit: Callable[[int, Link], None]) -> None:
        self._listener, self._admit = listener, admit
        self._key = os.urandom(32)
        self._awaited = set(range(1, size))
        self._unauthenticated: List[socket.socket] = []
        self._lock = threading.Lock()
        address, port = listener.getsockname()[:2]
        self.contact = Contact(address, port, self._key.hex())
        accept_callers(listener, self._authenticate)

    def close(self) -> None:
        with self._lock:
            self._awaited.clear()
            for connection in (self._listener, *self._unauthenticated):
                _shut_down(connection)
        self._listener.close()

    def _authenticate(self, connection: socket.socket) -> None:
        with self._lock:
            self._unauthenticated.append(connection)
            if len(self._unauthenticated) > _MOST_UNAUTHENTICATED:
                _shut_down(self._unauthenticated.pop(0))  # if that was a node, it calls again
        node: Optional[int] = None
        with suppress(OSError):
            connection.settimeout(_HANDSHAKE)
            link = Link(connection, self._key, accepting=True)
            hello = link.receive()
            node = hello.number if isinstance(hello, Hello) else None
        with self._lock:
            present = connection in self._unauthenticated
            if present:
                self._unauthenticated.remove(connection)
            if not present or node is None or node not in self._awaited:
                connection.close()
                return
            self._awaited.remove(node)
        link.send(Welcome())
        self._admit(node, link)


def _shut_down(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def join(job: JobContext, seconds: float) -> Union[Link, Exit]:
    """The link to node 0, or the exit code with which it ended the job before this node arrived."""
    trouble = f"{job.name(0)} never arrived"
    for _ in polling(seconds, 0.01, 1.1):
        contact = _read_contact(job, seconds)
        if isinstance(contact, Exit):
            return contact
        if contact:
            try:
                return connect(job.node, contact, min(seconds, _HANDSHAKE))
            except OSError as error:
                where = f"{contact.address}, port {contact.port}"
                trouble = f"cannot reach {job.name(0)} at {where}: {error.strerror or error}"
    raise NodeSilent(f"gave up after {seconds:g} s: {trouble}", NODE_LOST)


def secret(job: JobContext, purpose: bytes, seconds: float) -> str:
    """Random text that is the same on every node of this run, and that no message need carry."""
    contact = _read_contact(job, seconds) if job.size > 1 else Contact("", 0, os.urandom(32).hex())
    if not isinstance(contact, Contact):
        raise Failure(ENDING)
    return hmac.new(bytes.fromhex(contact.key), purpose, "sha256").hexdigest()[:32]


def _read_contact(job: JobContext, seconds: float) -> Union[Contact, Exit, None]:
    """None while the file is missing, half written, or left by an earlier run or call."""
    try:
        with Chirp(job.sandbox, seconds) as chirp:
            fields = json.loads(chirp.read(f"{job.spool}/{CONTACT_FILE}") or "{}")
    except OSError as error:
        raise ChirpUnavailable(error) from None
    except ValueError:
        return None
    run, call = fields.pop("run", None), fields.pop("call", 0)
    if run != job.run or call < job.call:
        return None
    if call > job.call:  # node 0 has gone on without this one
        return Exit(FAILED)
    return Exit(**fields) if "status" in fields else Contact(**fields)


def connect(node: int, contact: Contact, seconds: float) -> Link:
    connection = socket.create_connection((contact.address, contact.port), seconds)
    try:
        link = Link(connection, bytes.fromhex(contact.key), accepting=False)
        link.ask(Hello(node))
    except OSError:
        connection.close()
        raise
    return link
