"""The link by which `alloc` holds its nodes. The submit host calls node 0, and opens no port itself."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from condor_dedicated.launcher.net import messages
from condor_dedicated.launcher.net.link import Link
from condor_dedicated.launcher.net.messages import Contact, Message, from_latin1, latin1, recoded
from condor_dedicated.launcher.shared.interface import CONTACT_FILE
from condor_dedicated.slurm.alloc.edits import Edits
from condor_dedicated.util.errors import Problem

_CONNECTING = 20  # seconds


def take_contact(folder: Path) -> Contact | None:
    """None until node 0 has written it. From then on, the key is in no file."""
    with suppress(OSError, ValueError, TypeError):
        contact = Contact(*json.loads((folder / CONTACT_FILE).read_bytes()))
        (folder / CONTACT_FILE).unlink()
        return contact
    return None


class Channel:
    """It answers node 0 about files, and does nothing else that a node may ask for."""

    def __init__(self, contact: Contact, edits: Edits | None) -> None:
        self._contact = contact
        self._links: set[Link] = set()
        self.lost = threading.Event()
        try:
            self._link = self.open(messages.Hello(0))
            held = self._link.receive()
        except OSError as error:
            raise Problem(
                f"cannot reach the job's first node at {contact.address}, port {contact.port}: "
                f"{error.strerror or error}. If a firewall is between, give --ports with a range that is open"
            ) from None
        assert isinstance(held, messages.Held)
        self.held, self._edits = held, edits if held.has_copies else None
        in_thread(self._link.watch, self._hear, held.silence)

    def open(self, request: Message) -> Link:
        """Raises OSError."""
        if self.lost.is_set():
            raise ConnectionError("the job has ended")
        connection = socket.create_connection(self._contact[:2], _CONNECTING)
        link = Link(connection, bytes.fromhex(self._contact.key), accepting=False)
        connection.settimeout(None)
        self._links.add(link)
        link.send(request)
        return link

    def look_for_edits(self, tell: Callable[[str], None]) -> None:
        if self._edits:
            self._edits.look(not self.held.as_owner, tell)

    def close(self, link: Link) -> None:
        self._links.discard(link)
        link.hang_up()

    def give_back(self, status: int) -> None:
        """End the job, as a script's end does."""
        self._link.send(messages.CommandEnded(status))

    def _hear(self, message: Message) -> None:
        if isinstance(message, messages.Lost):
            self.lost.set()
            for link in list(self._links):
                self.close(link)
        else:
            in_thread(self._answer, message)

    def _answer(self, message: Message) -> None:
        names = {}
        try:
            if self._edits and isinstance(message, messages.PushFolder):
                names = recoded(self._edits.take(message.midway), latin1)
            elif self._edits and isinstance(message, messages.PullFolder):
                self._edits.arrived(recoded(message.names or {}, from_latin1))
        finally:
            self._link.send(messages.Synced(names, {}, []))


def in_thread(action: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=action, args=arguments, daemon=True).start()
