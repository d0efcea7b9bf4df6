"""Node 0's part in `alloc`: in place of a script, it runs the calls of a shell on the submit host."""

import base64
import json
import os
import queue
import signal
import threading
from contextlib import suppress
from typing import Dict, List

from ..files.sandbox import is_under
from ..net import messages
from ..net.chirp import Chirp
from ..net.link import Link
from ..net.messages import Message, from_latin1, latin1
from ..node.failure import Failure
from ..node.network import choose_interface, serve_callers
from ..node.output import write_all
from ..node.processes import background, later
from ..run.coordinator import Coordinator
from ..shared.description import relocated
from ..shared.interface import CANCELLED, CONTACT_FILE, FAILED
from .folder_sync import SUBMIT_HOST, FolderSync
from .forks import StepStart
from .node import BatchNode

_PATIENCE = 60  # seconds for `alloc` to call


class ShellServer:
    """The listener that `alloc` turns to. Its key lies in the job's private folder until `alloc` has read it.

    One link holds the nodes, and the job ends with it. Each call of srun or mpirun has a link of its own.
    """

    def __init__(self, coordinator: Coordinator, local: BatchNode, copies: FolderSync) -> None:
        self._coordinator, self._local, self._copies = coordinator, local, copies
        self._held = threading.Lock()
        self._settings, self._first = local.prepare_for_shell()
        job, options = coordinator.job, coordinator.options
        address = choose_interface(job, options._replace(network=None)).address  # HTCondor's, not the MPI's
        contact = serve_callers(self._serve, address, options.ports)
        try:
            with Chirp(job.sandbox, options.timeout) as chirp:
                chirp.write_private(f"{options.job_folder}/{CONTACT_FILE}", json.dumps(contact).encode())
        except OSError as error:
            raise Failure(f"cannot tell alloc where {job.name(0)} listens: {error}") from None
        later(_PATIENCE, self._give_up)

    def _give_up(self) -> None:
        if self._held.acquire(False):
            self._coordinator.post(messages.EndRun(f"alloc did not call within {_PATIENCE} s", CANCELLED))

    def _serve(self, link: Link, request: Message) -> None:
        if isinstance(request, messages.Call):
            link.send(messages.Exit(self._run(link, request)))
            link.await_close()
        elif self._held.acquire(False):
            job, silence = self._coordinator.job, self._coordinator.options.silence_limit
            variables = {name: it for name, it in self._first.items() if name.startswith("SLURM_")}
            self._copies.tell_shell = link.send
            link.send(messages.Held(variables, job.runs_as_owner, self._copies.needed, silence))
            link.watch(self._hear, silence)

    def _hear(self, message: Message) -> None:
        if isinstance(message, messages.Lost):
            message = messages.EndRun("alloc is gone", CANCELLED)
        self._coordinator.post(message)

    def _run(self, link: Link, call: messages.Call) -> int:
        def show(stream: int, content: bytes) -> None:
            link.send(messages.Output(stream, content.decode("latin-1")))

        def say(text: str) -> None:
            link.send(messages.Output(2, latin1(f"{words[0]}: {text}\n")))

        places = self._local.folder.places
        words = [relocated(from_latin1(word), places) for word in call.words]
        self._copies.sync([SUBMIT_HOST], [0])
        folder = relocated(from_latin1(call.folder), places)
        if not os.path.isdir(folder) or (places and not is_under(folder, places.values())):
            absent = from_latin1(call.folder)
            say(f"error: the nodes do not have {absent}; alloc's --send gives them a folder")
            return 1
        variables = {**self._variables(call.variables), "PWD": folder}
        start = StepStart([self._settings, *words], variables, folder, call.umask, call.limits)
        source, sink = os.pipe()
        caller = Caller(link, sink)
        try:
            status = self._local.forks.run(start, source, show, caller.attend)
        except (Failure, OSError) as error:
            say(f"error: {error}")
            status = FAILED
        caller.close()
        notes, failure = self._copies.take_news()
        for note in notes:
            say(note)
        if failure:
            say(f"error: {failure}")
        return status or (failure.status if failure else 0)

    def _variables(self, changes: Dict[str, List[str]]) -> Dict[str, str]:
        """The node's own, with what the shell has changed. A path that it has added to keeps the node's."""
        variables, places = dict(self._first), self._local.folder.places
        for name, values in changes.items():
            name, (old, *new) = from_latin1(name), (relocated(from_latin1(it), places) for it in values)
            if not new:
                variables.pop(name, None)
            elif name.endswith("PATH") and old and name in variables:
                variables[name] = f":{new[0]}:".replace(f":{old}:", f":{variables[name]}:")[1:-1]
            else:
                variables[name] = new[0]
        return variables


class Caller:
    """The input and the signals of one call, on their way to its process. That ends if the caller dies."""

    def __init__(self, link: Link, pipe: int) -> None:
        self._link, self._pid = link, 0
        self._input: queue.Queue[bytes] = queue.Queue()
        background(self._feed, pipe)

    def attend(self, pid: int) -> None:
        self._pid = pid
        background(self._listen)

    def close(self) -> None:
        self._pid = 0
        self._input.put(b"")

    def _listen(self) -> None:
        with suppress(OSError):
            while True:
                message = self._link.receive()
                if isinstance(message, messages.Input):
                    self._input.put(base64.b64decode(message.base64))
                elif isinstance(message, messages.SignalRanks):
                    self._signal(getattr(signal, message.name))
        self._signal(signal.SIGTERM)

    def _signal(self, number: int) -> None:
        pid = self._pid
        with suppress(OSError):
            if pid:
                os.kill(pid, number)

    def _feed(self, pipe: int) -> None:
        with suppress(OSError), open(pipe, "wb"):
            for content in iter(self._input.get, b""):
                write_all(pipe, content)
                self._link.send(messages.InputWanted(0))
