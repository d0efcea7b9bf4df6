"""Takes each call of srun or mpirun in the shell, and relays it to node 0."""

from __future__ import annotations

import base64
import os
import re
import signal
import socket
import struct
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from condor_dedicated.jobs.submit.credentials import held_back, split_variables
from condor_dedicated.jobs.submit.folder import own_variables
from condor_dedicated.launcher.net import messages
from condor_dedicated.launcher.net.link import Link
from condor_dedicated.launcher.net.messages import latin1
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.launcher.shared.rlimits import soft_limits
from condor_dedicated.launcher.shared.slurm_options import SRUN, read_options
from condor_dedicated.slurm.alloc.channel import Channel, in_thread
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

_PIECE, _WINDOW = 2**18, 8  # bytes of input, and the pieces that may be on their way


class Calls:
    """The listener in `folder`, which only the user can enter. `variables` are the shell's first ones."""

    def __init__(self, folder: Path, channel: Channel, variables: Mapping[str, str]) -> None:
        self._channel, self._first, self._limits = channel, own_variables(variables), soft_limits("")
        self._told = set(split_variables(self._first)[1])
        listener, inside = socket.socket(socket.AF_UNIX), os.open(folder, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{inside}/socket")  # a socket's path must be short
        os.close(inside)
        listener.listen(4096)
        in_thread(self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError):
                in_thread(self._attend, listener.accept()[0])

    def _attend(self, caller: socket.socket) -> None:
        with suppress(OSError), caller, ExitStack() as stack:
            size, streams, _, _ = socket.recv_fds(caller, 4, 3)
            for stream in streams[1:]:
                stack.callback(os.close, stream)
            content = caller.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL)
            if not content:
                return
            umask, folder, count, *rest = os.fsdecode(content).split("\0")
            words, settings = rest[: int(count)], rest[int(count) :]
            variables = {name: value for name, _, value in (one.partition("=") for one in settings)}
            pid = struct.unpack("3i", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            limits = dict(soft_limits("", pid).items() - self._limits.items())
            relay = Relay(caller, streams, words, variables)
            try:
                self._channel.look_for_edits(relay.tell)
                changes = self._changes(variables, relay)
                link = self._channel.open(
                    messages.Call([*map(latin1, words)], latin1(folder), int(umask), limits, changes)
                )
                stack.callback(self._channel.close, link)
                status = relay.run(link)
            except (Problem, OSError) as error:
                relay.tell(f"error: {error if isinstance(error, Problem) else 'the job has ended'}")
                status = FAILED
            finally:
                relay.close()
            caller.sendall(bytes([status]))

    def _changes(self, variables: Mapping[str, str], relay: Relay) -> dict[str, list[str]]:
        """The variables that the shell has changed. A shared account gets a credential only by --export."""
        first, now = self._first, own_variables(variables)
        if "pty" not in relay.options:
            now = {name: value for name, value in now.items() if not name.startswith("SLURM_PTY_")}
        named = set(re.findall(r"(?:^|,)(\w+)", relay.options.get("export", "")))
        changed = {name: value for name, value in now.items() if first.get(name) != value or name in named}
        if not self._channel.held.as_owner:
            changed, held = split_variables(changed, " ".join(f"${name}" for name in named))
            if news := sorted(held.keys() - self._told):
                relay.tell(f"{held_back(listing(news))}. srun --export=ALL,NAME sends one")
            self._told |= held.keys()
        changes = {name: [first.get(name, ""), value] for name, value in changed.items()}
        changes |= {name: [""] for name in first.keys() - now.keys()}
        return {latin1(name): [*map(latin1, values)] for name, values in changes.items()}


class Relay:
    """One call's streams and signals. The caller is told whether to make its terminal raw."""

    def __init__(
        self,
        caller: socket.socket,
        streams: Sequence[int],
        words: Sequence[str],
        variables: Mapping[str, str],
    ) -> None:
        self._caller, self._streams, self._name = caller, streams, words[0]
        self._room, self._is_over = threading.Semaphore(_WINDOW), False
        self.options: dict[str, str] = {}
        with suppress(ValueError):  # node 0 says what is wrong
            self.options = dict(read_options(words[1:], SRUN)[0] if self._name == "srun" else ())
        self._is_raw = "pty" in self.options and bool(variables["SLURM_PTY_WIN_ROW"])
        self._input = open(streams[0], "rb", 0)  # noqa: SIM115
        caller.sendall(b"T" if self._is_raw else b".")

    def run(self, link: Link) -> int:
        """Returns the exit status. Raises OSError if the link breaks."""
        in_thread(self._send_input, link)
        in_thread(self._send_signals, link)
        failure = 0
        while not isinstance(message := link.receive(), messages.Exit):
            if isinstance(message, messages.InputWanted):
                self._room.release()
            elif isinstance(message, messages.Output) and not failure:
                try:
                    self._write(message.stream, message.latin1.encode("latin-1"))
                except OSError as error:
                    failure = 128 + signal.SIGPIPE if isinstance(error, BrokenPipeError) else FAILED
                    link.send(messages.SignalRanks("SIGTERM"))
                    if failure == FAILED:
                        self.tell(f"error: cannot write the step's output: {error.strerror}")
        return failure or (message.status if 0 <= message.status <= 255 else 255)

    def close(self) -> None:
        self._is_over = True
        self._room.release()

    def tell(self, text: str) -> None:
        with suppress(OSError):
            self._write(2, os.fsencode(f"{self._name}: {text}\n"))

    def _write(self, stream: int, content: bytes) -> None:
        if self._is_raw and stream == 2:
            content = content.replace(b"\n", b"\r\n")
        while content:
            try:
                content = content[os.write(self._streams[2 if stream == 2 else 1], content) :]
            except BlockingIOError:
                time.sleep(0.01)

    def _send_input(self, link: Link) -> None:
        with self._input:
            for content in iter(partial(self._input.read, _PIECE), b""):
                self._room.acquire()
                if self._is_over:
                    return
                link.send(messages.Input(base64.b64encode(content).decode()))
        link.send(messages.Input(""))

    def _send_signals(self, link: Link) -> None:
        """The step ends if its caller is killed."""
        with suppress(OSError):
            while number := self._caller.recv(1):
                link.send(messages.SignalRanks(signal.Signals(number[0]).name))
        link.send(messages.SignalRanks("SIGTERM"))
