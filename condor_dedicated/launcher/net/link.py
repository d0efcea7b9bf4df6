"""An authenticated connection between node 0 and another node, on which each side sees the other die."""

import hmac
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Optional

from .messages import Contact, Heartbeat, Lost, Message, Send, decode, encode

_GREETING = b"condor_mpirun 1\n"
_SIZE = 32  # of a nonce, and of a signature
_LONGEST = 2**26


def _sign(key: bytes, *parts: bytes) -> bytes:
    return hmac.new(key, b"".join(parts), "sha256").digest()


def _exactly(connection: socket.socket, size: int) -> bytes:
    content = b""
    while len(content) < size:
        more = connection.recv(size - len(content))
        if not more:
            raise ConnectionError("the connection was closed")
        content += more
    return content


def _expect(connection: socket.socket, wanted: bytes) -> None:
    if not hmac.compare_digest(_exactly(connection, len(wanted)), wanted):
        raise ConnectionError("the other side does not hold the job's key")


class Link:
    """A connection on which every message is signed and numbered, so none can be forged or replayed.

    Both sides first prove that they hold `key`, which never travels. Raises OSError if the other does not.
    """

    def __init__(self, connection: socket.socket, key: bytes, accepting: bool) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        mine = os.urandom(_SIZE)
        if accepting:
            _expect(connection, _GREETING)
            nonces = _exactly(connection, _SIZE) + mine
            connection.sendall(mine)
            _expect(connection, _sign(key, b"caller", nonces))
            connection.sendall(_sign(key, b"listener", nonces))
        else:
            connection.sendall(_GREETING + mine)
            nonces = mine + _exactly(connection, _SIZE)
            connection.sendall(_sign(key, b"caller", nonces))
            _expect(connection, _sign(key, b"listener", nonces))
        down, up = _sign(key, b"down", nonces), _sign(key, b"up", nonces)
        self._sending_key, self._receiving_key = (down, up) if accepting else (up, down)
        self._connection = connection
        self._sent = self._received = 0
        self._unread = bytearray()
        self._sending = threading.Lock()
        self._silent_at = 0.0  # when `watch` gives up, unless it hears something

    @classmethod
    def to(cls, contact: Contact) -> "Link":
        connection = socket.create_connection((contact.address, contact.port))
        return cls(connection, bytes.fromhex(contact.key), accepting=False)

    def send(self, message: Message) -> None:
        """Never fails: a broken connection is for `watch` to report."""
        body = encode(message)
        with self._sending:
            signature = _sign(self._sending_key, self._sent.to_bytes(8, "big"), body)
            self._sent += 1
            with suppress(OSError):
                self._write(len(body).to_bytes(4, "big") + signature + body)

    def receive(self) -> Message:
        while True:
            message = self._next()
            if message is not None:
                return message
            more = self._connection.recv(2**16)
            if not more:
                raise ConnectionError("its launcher ended")
            self._unread += more

    def ask(self, message: Message) -> Message:
        self.send(message)
        return self.receive()

    def hang_up(self) -> None:
        """It also ends a `receive` in another thread. The socket is closed once no thread has it."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def await_close(self) -> None:
        """Closing with unread bytes would reset the connection, and the last message might be lost."""
        with suppress(OSError):
            while self._connection.recv(2**16):
                pass

    def watch(self, report: Send, silence: float) -> None:
        """Report each message as it comes, and last Lost, once the other side is gone or silent."""
        beat = silence / 10
        self._connection.settimeout(beat)
        spoke = time.monotonic()
        self._silent_at = spoke + silence
        why, silent = f"nothing was heard from it for {silence:g} s", True
        try:
            while time.monotonic() < self._silent_at:
                with suppress(socket.timeout):
                    message = self.receive()
                    self._silent_at = time.monotonic() + silence
                    if not isinstance(message, Heartbeat):
                        report(message)
                if time.monotonic() - spoke >= beat:
                    self.send(Heartbeat())
                    spoke = time.monotonic()
        except OSError as error:
            why, silent = (error.strerror or str(error)).lower(), not isinstance(error, ConnectionError)
        report(Lost(why, silent))

    def _write(self, packet: bytes) -> None:
        """Under `watch` the socket's timeout is short, and half a message would spoil all that follow."""
        unsent = memoryview(packet)
        while unsent:
            try:
                unsent = unsent[self._connection.send(unsent) :]
            except socket.timeout:
                if time.monotonic() >= self._silent_at:
                    raise

    def _next(self) -> Optional[Message]:
        start = 4 + _SIZE
        if len(self._unread) < start:
            return None
        end = start + int.from_bytes(self._unread[:4], "big")
        if end <= _LONGEST and len(self._unread) < end:
            return None
        signature, body = bytes(self._unread[4:start]), bytes(self._unread[start:end])
        wanted = _sign(self._receiving_key, self._received.to_bytes(8, "big"), body)
        if not hmac.compare_digest(signature, wanted):
            raise ConnectionError("a message from it was damaged")
        del self._unread[:end]
        self._received += 1
        return decode(body)
