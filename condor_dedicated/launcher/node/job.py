"""The job ad, the machine ad and the variables that HTCondor gives a node."""

import os
import re
import socket
import sys
import time
from contextlib import suppress
from typing import Dict, Mapping, Optional

from ..net.chirp import set_shadow_platform
from ..shared.interface import DRAFT, TASK
from .failure import Failure

_VANILLA = 5


class JobContext:
    """The job and the slot, as the starter describes them to this node."""

    def __init__(self, variables: Mapping[str, str] = os.environ) -> None:
        try:
            self._job = _read_ad(variables["_CONDOR_JOB_AD"])
            self._slot = _read_ad(variables["_CONDOR_MACHINE_AD"])
            self.sandbox = variables["_CONDOR_SCRATCH_DIR"]
            if self.attribute(TASK) and self.number("JobUniverse") == _VANILLA:
                self.node, self.size, self.spool = 0, 1, ""
            else:
                self.node, self.size = int(variables["_CONDOR_PROCNO"]), int(variables["_CONDOR_NPROCS"])
                self.spool = variables["_CONDOR_REMOTE_SPOOL_DIR"]
        except (KeyError, ValueError):
            raise Failure("this must be the executable of an HTCondor job with universe = parallel") from None
        except OSError as error:
            raise Failure(f"cannot read {error.filename}: {error.strerror}") from None
        self.folder = os.path.join(self.sandbox, f".condor_mpirun.{self.node}")  # the launcher's own files
        self.began = time.time()
        set_shadow_platform(self.is_from_windows)
        self.host = self.slot_attribute("Machine") or socket.gethostname()
        # The same on every node of this run, and different after a hold or an eviction.
        self.run = f"{self.attribute('ShadowBday')}.{self.attribute('NumShadowStarts')}"
        self.call = 0  # the number of this call by the job's script, or 0 if we are its executable

    def count_call(self, launcher: str) -> None:
        """A script may call the launcher several times, and does so on every node."""
        executable, own = (re.split(r"[/\\]", path)[-1].lower() for path in (self.attribute("Cmd"), launcher))
        if executable not in ("", own) and not own.startswith("condor_exec."):
            calls = os.path.join(self.sandbox, f"{DRAFT}calls.{self.run}")  # HTCondor brings back no folder
            os.makedirs(calls, exist_ok=True)
            self.call = len(os.listdir(calls)) + 1
            os.mkdir(os.path.join(calls, str(self.call)))

    @property
    def is_from_windows(self) -> bool:
        """Whether the submit host runs Windows."""
        return "windows" in self.attribute("CondorPlatform").lower()

    def attribute(self, name: str) -> str:
        """A literal's value. A string merely loses its quotes."""
        return self._job.get(name.lower(), "").strip('"')

    def slot_attribute(self, name: str) -> str:
        return self._slot.get(name.lower(), "").strip('"')

    def number(self, name: str) -> int:
        """A whole number, or else 0."""
        return int(self.attribute(name)) if self.attribute(name).isdigit() else 0

    @property
    def names_output(self) -> bool:
        """Whether the submit file has transfer_output_files."""
        return self.expression("TransferOutput") != "undefined"

    @property
    def runs_as_owner(self) -> bool:
        """Any other account, such as nobody, may also run other people's jobs."""
        if sys.platform == "win32":
            return False
        import pwd

        with suppress(KeyError):
            return pwd.getpwnam(self.attribute("Owner")).pw_uid == os.getuid()
        return False

    @property
    def submit_folder(self) -> str:
        """The starter renames Iwd when it gives the job a sandbox."""
        name = "OrigIwd" if self.attribute("OrigIwd") else "Iwd"
        return self.expression(name)[1:-1].replace('\\"', '"')

    def expression(self, name: str) -> str:
        return self._job.get(name.lower(), "undefined")

    @property
    def cores(self) -> int:
        return self._amount("Cpus") or 1

    @property
    def gpus(self) -> int:
        return self._amount("GPUs") if self.attribute("RequestGPUs") else 0

    @property
    def has_whole_host(self) -> bool:
        return self.cores >= float(self.slot_attribute("TotalCpus") or "inf")

    def _amount(self, resource: str) -> int:
        """The job's request, which a static slot may exceed. If that is an expression, the slot's amount."""
        amounts = (self.attribute(f"Request{resource}"), self.slot_attribute(resource))
        return next((int(amount) for amount in amounts if amount.isdigit()), 0)

    @property
    def address(self) -> Optional[str]:
        """HTCondor's own address on this host. Behind a forwarding host that is the private one."""
        contact = self._slot.get("myaddress", "")
        private = re.search(r"(?i)PrivAddr=%3c(?:\[|%5b)?([0-9a-f.:]+?)(?:\]|%5d)?:[0-9]+%3[ef]", contact)
        found = private or re.search(r"<\[?([0-9a-fA-F.:]+?)\]?:[0-9]+[?>]", contact)
        return found[1] if found else None

    def sets(self, variable: str) -> bool:
        """Whether the submit file, rather than HTCondor, set this environment variable."""
        environment = self.attribute("Environment") or self.attribute("Env")
        return bool(re.search(f"(^|[ ;']){variable}=", environment))

    def host_of(self, node: int) -> Optional[str]:
        if node == self.node:
            return self.host
        slots = (self.attribute("AllRemoteHosts") or self.attribute("RemoteHosts")).split(",")
        return slots[node].rpartition("@")[2] if len(slots) == self.size and slots[node] else None

    def name(self, *nodes: int) -> str:
        """`node 3 (exec2.example.org)`, for messages."""
        hosts = {node: self.host_of(node) for node in nodes}
        names = [f"node {node} ({host})" if host else f"node {node}" for node, host in hosts.items()]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _read_ad(path: str) -> Dict[str, str]:
    with open(path, "rb") as file:
        pairs = (line.decode(sys.getfilesystemencoding(), "surrogateescape").partition("=") for line in file)
        return {name.strip().lower(): value.strip() for name, _, value in pairs}
