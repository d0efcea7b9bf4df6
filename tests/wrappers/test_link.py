"""Node 0's listener and the links that it admits, on the loopback interface."""

import queue
import socket
from contextlib import ExitStack

import pytest

from wrappers.link import Link
from wrappers.network import listen
from wrappers.rendezvous import Door
from wrappers.threads import background


class Tap:
    """A connection that keeps what was sent on it."""

    def __init__(self, connection):
        self.connection, self.sent = connection, []

    def sendall(self, content):
        self.sent.append(content)
        self.connection.sendall(content)

    def __getattr__(self, name):
        return getattr(self.connection, name)


class Scene:
    def __init__(self, stack):
        self._stack, self.admitted = stack, queue.Queue()
        self.door = Door(listen("127.0.0.1", None), 3, lambda node, link: self.admitted.put((node, link)))
        self.key = bytes.fromhex(self.door.contact["key"])
        stack.callback(self.door.close)

    def connect(self):
        address = (self.door.contact["address"], self.door.contact["port"])
        return Tap(self._stack.enter_context(socket.create_connection(address, 60)))

    def join(self, node, key=None):
        tap = self.connect()
        link = Link(tap, key or self.key, accepting=False)
        link.send({"kind": "joining", "node": node})
        assert link.receive() == {"kind": "welcome"}
        return tap, link

    def watched(self, silence=60):
        heard = queue.Queue()
        background(self.admitted.get(timeout=60)[1].watch, heard.put, silence)
        return lambda: heard.get(timeout=60)


@pytest.fixture
def scene():
    with ExitStack() as stack:
        yield Scene(stack)


def test_messages_arrive_and_the_key_never_travels(scene):
    tap, link = scene.join(1)
    hear = scene.watched()
    link.send({"kind": "long", "text": "\udcff" * 100_000})
    assert hear() == {"kind": "long", "text": "\udcff" * 100_000}
    assert not any(form in b"".join(tap.sent) for form in (scene.key, scene.key.hex().encode()))


def test_a_wrong_key_is_refused(scene):
    with pytest.raises(ConnectionError):
        scene.join(1, key=b"x" * 32)
    scene.join(2)
    assert scene.admitted.get(timeout=60)[0] == 2


@pytest.mark.parametrize("node", [0, 1, 3])
def test_each_node_comes_in_once(scene, node):
    scene.join(1)
    with pytest.raises(ConnectionError):
        scene.join(node)


def test_a_recorded_handshake_is_of_no_use(scene):
    recorded, _ = scene.join(1)
    again = scene.connect()
    again.sendall(recorded.sent[0])
    assert again.recv(32)
    again.sendall(recorded.sent[1])
    assert again.recv(32) == b""


def test_a_listener_without_the_key_is_not_believed(scene):
    with listen("127.0.0.1", None) as impostor, socket.create_connection(impostor.getsockname(), 60) as call:
        answer, _ = impostor.accept()
        answer.sendall(bytes(64))
        with answer, pytest.raises(ConnectionError, match="does not hold the job's key"):
            Link(call, scene.key, accepting=False)


def test_a_replayed_message_ends_the_link(scene):
    tap, link = scene.join(1)
    hear = scene.watched()
    link.send({"kind": "once"})
    tap.sendall(tap.sent[-1])
    assert [hear()["kind"], hear()["why"]] == ["once", "a message from it was damaged"]


def test_many_idle_strangers_keep_no_node_out(scene):
    for _ in range(300):
        scene.connect()
    scene.join(1)
    assert scene.admitted.get(timeout=60)[0] == 1


def test_silence_is_told_from_an_ending(scene):
    scene.join(1)
    assert scene.watched(silence=0.2)()["silent"]
    tap, _ = scene.join(2)
    tap.close()
    assert not scene.watched()()["silent"]
