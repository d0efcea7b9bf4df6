"""What a Windows node does differently: it runs an smpd, if it is the job's first on its host."""

from typing import List, Optional, Sequence

from ..failure import Failure
from ..interface import FAILED, NODE_LOST
from ..link import Message
from ..mpi.base import Mpi, Peer
from ..node import Node, layout
from ..processes import Command
from ..threads import background
from .family import WindowsFamily
from .mpis import SmpdMpi, choose, installed
from .place import WindowsPlace
from .ports import reserve
from .program import command_of, linked_mpis
from .ranks import RANK_FILE, RANK_TEXT, RANK_WORDS, Switchboard
from .smpd import Smpd
from .system import forbid_dialogs

_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "_CONDOR_ASSIGNEDGPUS")


class WindowsNode(Node):
    """It answers the order `serve` with `served`."""

    family_kind, place_kind = WindowsFamily, WindowsPlace
    mpi: SmpdMpi
    _family: WindowsFamily
    _place: WindowsPlace
    _smpd: Optional[Smpd] = None

    def obey(self, order: Message) -> None:
        if order["kind"] == "serve":
            background(self._serve, order)
        else:
            super().obey(order)

    def answers(self, address: str) -> bool:
        return self.mpi.answers(address, self._family)

    def launch_steps(self, peers: Sequence[Peer]) -> List[Command]:
        if self.mpi.port:
            return super().launch_steps(peers)
        return [Command(RANK_WORDS, self._environment())]

    def end(self, orderly: bool) -> None:
        if self._smpd:
            self._smpd.stop()
        super().end(orderly)

    def _installed(self) -> Sequence[Mpi]:
        return installed(self._place)

    def _prepare(self) -> Message:
        place = self._place
        forbid_dialogs()
        words = command_of(place)
        self.mpi, guessed = choose(linked_mpis(words), place, self._usual_mpi)
        self._interface = interface = self.mpi.interface()
        ranks, threads = layout(self._job.cores, self._options)
        variables = {name: place.environment[name] for name in _GPU_VARIABLES if name in place.environment}
        variables.update(self._thread_counts(threads))
        place.write_batch(RANK_FILE, RANK_TEXT)
        place.prepend("PATH", place.folder)
        self._switchboard = Switchboard(words, self._report)
        self._switchboard.variables[0] = variables
        place.environment.update(self._switchboard.environment)
        me = self._peer(interface, ranks, realm="")
        return {"kind": "ready", "peer": me, "guessed": guessed, "variables": variables}

    def _serve(self, order: Message) -> None:
        """`ranks` has the number and variables of each rank that is to run here."""
        try:
            if self._smpd:  # another host could not have the port before
                self._smpd.stop()
            self.mpi.port = order["port"]
            self._switchboard.variables = dict(order["ranks"])
            self._report({"kind": "served", "taken": bool(order["ranks"]) and not self._start_smpd()})
        except Failure as failure:
            self._fail(failure)
        except OSError as error:
            self._fail(Failure(f"cannot start its smpd: {error}"))

    def _start_smpd(self) -> bool:
        if not reserve(self.mpi.port, self._interface.address):
            return False
        self._smpd = smpd = Smpd(self.mpi, self._interface, self._smpd_died)
        if not smpd.start(self._environment(), self._options.timeout * 0.8):
            return False
        background(smpd.watch)
        return True

    def _smpd_died(self, status: int) -> None:
        code = NODE_LOST if self._switchboard.began else FAILED
        self._report({"kind": "broken", "why": f"its smpd ended with status {status}", "status": code})
