"""A Windows node, and the smpd that it runs."""

import os
import subprocess
from contextlib import suppress
from typing import Callable, Dict, List, Optional, Sequence

from ..net import messages
from ..net.messages import Aborted, Message, Peer, Ready, SmpdTried, StartSmpd
from ..node.failure import Failure, answer
from ..node.network import Interface
from ..node.processes import CommandLine, background, polling
from ..run.local_node import LocalNode
from ..shared.interface import FAILED, NODE_LOST
from .choice import choose_mpi, installed
from .environment import WindowsEnvironment, command_of, linked_mpis
from .intel import COUNTS
from .mpis import SmpdMpi, port_is_free, reserve_port
from .pmi import PmiServer
from .processes import WindowsProcessTree
from .ranks import RANK_FILE, RANK_TEXT, RANK_WORDS, RankServer, check_start
from .system import disable_error_dialogs

_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "_CONDOR_ASSIGNEDGPUS")


class Smpd:
    """The job's one smpd on a host. `died` gets its exit status if it answers and later ends unasked."""

    def __init__(self, mpi: SmpdMpi, interface: Interface, died: Callable[[int], None]) -> None:
        self._mpi, self._interface, self._died = mpi, interface, died
        self._processes = WindowsProcessTree()
        self._serving = False

    def start(self, environment: Dict[str, str], seconds: float) -> bool:
        """Return once it answers. False if something else got the port first."""
        mpi, address = self._mpi, self._interface.address
        command = mpi.server(self._interface, environment)
        self._process = self._processes.popen(command, stdin=subprocess.DEVNULL, stdout=2, stderr=2)
        turns = polling(seconds, 0.02, 1.3)
        if not any(mpi.answers(address, self._processes) or self._process.poll() is not None for _ in turns):
            raise Failure(f"its smpd did not answer on port {mpi.port} within {seconds:g} s")
        self._serving = self._process.poll() is None
        if not self._serving and port_is_free(mpi.port, address):
            raise Failure(f"its smpd ended with status {self._process.returncode} before it answered")
        background(self._watch)
        return self._serving

    def _watch(self) -> None:
        status = self._process.wait()
        if self._serving:
            self._died(status)

    def stop(self) -> None:
        """End the smpd, and with it the ranks."""
        serving, self._serving = self._serving, False
        if serving and self._process.poll() is not None:  # `_watch` may not have woken yet
            self._died(self._process.returncode)
        elif serving:
            with suppress(Failure):
                self._mpi.shut_down(self._interface.address, self._processes)
        self._processes.end(0, 5)


class WindowsNode(LocalNode):
    """A Windows node. It starts its own ranks, or else runs an smpd if it is the job's first on its host."""

    processes_class, environment_class = WindowsProcessTree, WindowsEnvironment
    _installed = staticmethod(installed)
    _env: WindowsEnvironment
    _smpd: Optional[Smpd] = None
    _pmi: Optional[PmiServer] = None
    _is_ending = False

    @property
    def _smpd_mpi(self) -> SmpdMpi:
        assert isinstance(self.mpi, SmpdMpi)
        return self.mpi

    def handle(self, message: Message) -> None:
        if isinstance(message, StartSmpd):
            background(answer, self._report, "start its smpd", lambda: self._try_smpd(message))
        elif isinstance(message, messages.PmiReleased):
            if self._pmi:
                self._pmi.release(message)
        else:
            super().handle(message)

    def answers(self, address: str) -> bool:
        return self._smpd_mpi.answers(address, self._processes)

    def launch_commands(self, peers: Sequence[Peer]) -> List[CommandLine]:
        if not isinstance(self.mpi, SmpdMpi) or self.mpi.port:
            return super().launch_commands(peers)
        return [CommandLine(RANK_WORDS, self._environment())]

    def end(self, orderly: bool) -> None:
        self._is_ending = not orderly
        if self._smpd:
            self._smpd.stop()
        super().end(orderly)

    def _prepare(self) -> Ready:
        env = self._env
        disable_error_dialogs()
        self._words = command_of(env)
        self.mpi, guessed = choose_mpi(linked_mpis(self._words), env)
        self._interface = interface = self.mpi.interface()
        ranks, threads = self._counts()
        variables = {name: env.variables[name] for name in _GPU_VARIABLES if name in env.variables}
        variables.update(self._thread_counts(threads))
        peer = self._peer(interface, ranks, ipc_domain="")
        if not isinstance(self.mpi, SmpdMpi):
            os.makedirs(env.folder, exist_ok=True)
            settings = {**variables, **self.mpi.rank_environment(interface)}
            env.variables.update({name: value for name, value in settings.items() if value is not None})
            return Ready(peer, guessed, {})
        env.write_batch(RANK_FILE, RANK_TEXT)
        env.prepend("PATH", env.folder)
        self._rank_server = RankServer(self._words, self._report)
        self._rank_server.variables[0] = variables
        env.variables.update(self._rank_server.environment)
        return Ready(peer, guessed, variables)

    def _start_rank(self, rank: int, variables: Dict[str, str]) -> None:
        if COUNTS in variables:
            counts = [int(count) for count in variables.pop(COUNTS).split(",")]
            self._pmi = self._pmi or PmiServer(counts, self._report)
            variables.update(self._pmi.admit(rank))
        self._report(messages.RankStarted(rank))
        command = CommandLine(self._words, {**self._env.variables, **variables})
        self._start(command, 0, not rank, lambda status: self._rank_ended(rank, status))

    def _rank_ended(self, rank: int, status: int) -> None:
        try:
            check_start(self._words[0], status)
        except Failure as failure:
            return self._report(messages.Failed(str(failure), failure.status))
        if self._is_ending:
            return self._report(messages.RankStopped(rank))
        self._report(messages.RankEnded(rank, status))
        if not status and self._pmi and rank in self._pmi.unfinalized:
            self._report(messages.RankKilled(rank))
        return None

    def _try_smpd(self, request: StartSmpd) -> SmpdTried:
        if self._smpd:  # another host could not have the port before
            self._smpd.stop()
        self._smpd_mpi.port = request.port
        self._rank_server.variables = dict(request.ranks)
        return SmpdTried(port_taken=bool(request.ranks) and not self._start_smpd())

    def _start_smpd(self) -> bool:
        if not reserve_port(self._smpd_mpi.port, self._interface.address):
            return False
        self._smpd = Smpd(self._smpd_mpi, self._interface, self._smpd_died)
        return self._smpd.start(self._environment(), self._options.timeout * 0.8)

    def _smpd_died(self, status: int) -> None:
        code = NODE_LOST if self._rank_server.began else FAILED
        self._report(Aborted(f"its smpd ended with status {status}", code))
