"""Node 0's listener and the links that it admits, on the loopback interface."""

import queue
import socket
import time
from contextlib import ExitStack

import pytest

from condor_dedicated.launcher.net.link import Link
from condor_dedicated.launcher.net.messages import Failed, Hello, Lost, Output, Welcome
from condor_dedicated.launcher.node.network import listen
from condor_dedicated.launcher.node.processes import background
from condor_dedicated.launcher.run.rendezvous import Listener


class RecordingSocket:
    """A connection that keeps what was sent on it."""

    def __init__(self, connection):
        self.connection, self.sent = connection, []

    def sendall(self, content):
        self.sent.append(content)
        self.connection.sendall(content)

    def send(self, content):
        self.sendall(bytes(content))
        return len(content)

    def __getattr__(self, name):
        return getattr(self.connection, name)


class ListeningHead:
    def __init__(self, stack):
        self._stack, self.admitted = stack, queue.Queue()
        self.listener = Listener(
            listen("127.0.0.1", None), 3, lambda node, link: self.admitted.put((node, link))
        )
        self.key = bytes.fromhex(self.listener.contact.key)
        stack.callback(self.listener.close)

    def connect(self):
        address = self.listener.contact[:2]
        return RecordingSocket(self._stack.enter_context(socket.create_connection(address, 60)))

    def join(self, node, key=None):
        tap = self.connect()
        link = Link(tap, key or self.key, accepting=False)
        link.send(Hello(node))
        assert isinstance(link.receive(), Welcome)
        return tap, link

    def watched(self, silence=60):
        heard = queue.Queue()
        background(self.admitted.get(timeout=60)[1].watch, heard.put, silence)
        return lambda: heard.get(timeout=60)


@pytest.fixture
def head():
    with ExitStack() as stack:
        yield ListeningHead(stack)


def test_messages_arrive_and_the_key_never_travels(head):
    tap, link = head.join(1)
    hear = head.watched()
    link.send(Failed("\udcff" * 100_000, 1))
    assert hear() == Failed("\udcff" * 100_000, 1)
    assert not any(form in b"".join(tap.sent) for form in (head.key, head.key.hex().encode()))


def test_a_wrong_key_is_refused(head):
    with pytest.raises(ConnectionError):
        head.join(1, key=b"x" * 32)
    head.join(2)
    assert head.admitted.get(timeout=60)[0] == 2


@pytest.mark.parametrize("node", [0, 1, 3])
def test_each_node_comes_in_once(head, node):
    head.join(1)
    with pytest.raises(ConnectionError):
        head.join(node)


def test_a_recorded_handshake_is_of_no_use(head):
    recorded, _ = head.join(1)
    again = head.connect()
    again.sendall(recorded.sent[0])
    assert again.recv(32)
    again.sendall(recorded.sent[1])
    assert again.recv(32) == b""


def test_a_listener_without_the_key_is_not_believed(head):
    with listen("127.0.0.1", None) as impostor, socket.create_connection(impostor.getsockname(), 60) as call:
        answer, _ = impostor.accept()
        answer.sendall(bytes(64))
        with answer, pytest.raises(ConnectionError, match="does not hold the job's key"):
            Link(call, head.key, accepting=False)


def test_a_replayed_message_ends_the_link(head):
    tap, link = head.join(1)
    hear = head.watched()
    link.send(Hello(7))
    tap.sendall(tap.sent[-1])
    assert [hear(), hear()] == [Hello(7), Lost("a message from it was damaged", silent=False)]


def test_a_message_stays_whole_when_the_other_side_stalls_within_the_silence_limit(head):
    _, link = head.join(1)
    _, ours = head.admitted.get(timeout=60)
    heard, message = queue.Queue(), Output(1, "x" * 2**25)
    background(ours.watch, heard.put, 10)
    link.send(Hello(1))
    heard.get(timeout=60)
    background(ours.send, message)
    time.sleep(1.5)  # a tenth of the limit has passed
    assert link.receive() == message


def test_a_send_gives_up_once_the_other_side_is_silent(head):
    _, link = head.join(1)
    _, ours = head.admitted.get(timeout=60)
    heard = queue.Queue()
    background(ours.watch, heard.put, 0.5)
    link.send(Hello(1))
    heard.get(timeout=60)
    ours.send(Output(1, "x" * 2**25))
    assert heard.get(timeout=60).silent


def test_many_idle_connections_keep_no_node_out(head):
    for _ in range(300):
        head.connect()
    head.join(1)
    assert head.admitted.get(timeout=60)[0] == 1


def test_silence_is_told_from_an_ending(head):
    head.join(1)
    assert head.watched(silence=0.2)().silent
    tap, _ = head.join(2)
    tap.close()
    assert not head.watched()().silent
