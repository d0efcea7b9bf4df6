"""The starters of a parallel job and a clock, for the quick tests of the launcher.

One node's launcher runs in the test's own process. Those of the other nodes are processes of their own.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.launcher import main
from condor_dedicated.launcher.net import link
from condor_dedicated.launcher.node import processes
from condor_dedicated.launcher.run import coordinator, launch
from condor_dedicated.util.platform import Platform
from tests.lab.host import wait_for
from tests.support.fake_chirp import FakeChirp

_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")


class FastClock:
    """The clock of the launcher in this process. It runs `speed` times as fast as the real one."""

    def __init__(self):
        self.speed, self._now, self._read = 1, 0, time.monotonic()
        self.sleep, self._lock = time.sleep, threading.Lock()

    def skip(self, seconds):
        with self._lock:
            self._now += seconds

    def monotonic(self):
        with self._lock:
            before, self._read = self._read, time.monotonic()
            self._now += (self._read - before) * self.speed
            return self._now


def _expression(value):
    return value.decode() if isinstance(value, bytes) else json.dumps(value)


class FakeStarters:
    """The sandboxes, ads and variables of a job. `prefix` has the stand-in for both MPIs."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.prefix, self.iwd = folder, folder / "mpi", folder / "iwd"
        self._monkeypatch, self.others, self.clock = monkeypatch, {}, FastClock()
        for path in (self.prefix / "bin", self.iwd, folder / "spool"):
            path.mkdir(parents=True)
        for name in ("mpiexec.hydra", "mpiexec", "ompi_info"):
            shutil.copy(Path(__file__).with_name("fake_mpiexec.sh"), self.prefix / "bin" / name)
            (self.prefix / "bin" / name).chmod(0o755)
        for module in (coordinator, launch, link, processes):
            monkeypatch.setattr(module, "time", self.clock)
        # Or it would take the exit statuses of the test's own children.
        monkeypatch.setattr(processes.ProcessTree, "adopt_orphans", lambda tree: None)
        (self._launcher,) = write_launchers(folder, Platform.UNIX, ["condor_mpirun"])
        self.chirp = FakeChirp(folder)
        self.ad = {"ClusterId": 7, "ShadowBday": 1000, "NumShadowStarts": 1, "Iwd": str(self.iwd)}
        self.ad |= {"RequestCpus": 1, "ParallelShutdownPolicy": "WAIT_FOR_ALL"}
        self.inputs, self.variables, self.slot = {}, {}, {}

    def close(self):
        for process in self.others.values():
            process.terminate()
            process.wait()
        self.chirp.close()
        # Threads of the launcher outlive the test, and would call whoever has chirp's port next.
        for config in self.folder.glob("node*/.chirp.config"):
            config.unlink()

    def sandbox(self, node):
        return self.folder / f"node{node}"

    def text(self, name, node=0):
        return (self.sandbox(node) / name).read_text()

    def results(self):
        """The submit folder's files, once HTCondor has sent the new ones at the top of each sandbox."""
        for path in sorted(self.folder.glob("node*/[!._]*")):
            if path.is_file() and path.read_bytes() != self.inputs.get(path.name, "\0").encode():
                shutil.copy(path, self.iwd)
        files = (path for path in self.iwd.rglob("*") if path.is_file())
        return {str(path.relative_to(self.iwd)): path.read_text(errors="replace").strip() for path in files}

    def once(self, name, node, action):
        """Do `action` when that node's sandbox has a file of this name."""
        path = self.sandbox(node) / name
        processes.background(lambda: wait_for(path.exists, name) and action())

    def run(self, *words, nodes=2, here=0, absent=()):
        """The exit code of the node `here`. The other nodes' output goes to `_condor_stdout` and so on."""
        words = [f"--prefix={self.prefix}", *words]
        for node in set(range(nodes)) - {here, *absent}:
            variables, sandbox = self._prepare(node, nodes), self.sandbox(node)
            with open(sandbox / "_condor_stdout", "w") as out, open(sandbox / "_condor_stderr", "w") as err:
                command = [sys.executable, "-I", "-S", self._launcher, *words]
                self.others[node] = subprocess.Popen(
                    command, cwd=sandbox, env=variables, stdout=out, stderr=err
                )
        variables = self._prepare(here, nodes)
        self._monkeypatch.chdir(self.sandbox(here))
        self._monkeypatch.setattr(sys, "argv", [str(self._launcher), *words])
        handlers = {name: signal.getsignal(signal.Signals[name]) for name in _SIGNALS}
        try:
            with mock.patch.dict(os.environ, variables, clear=True):
                status = main.main()
            for process in self.others.values():
                process.wait(120)
            return status
        finally:
            for name, handler in handlers.items():
                signal.signal(signal.Signals[name], handler)

    def _prepare(self, node, nodes):
        sandbox = self.sandbox(node)
        shutil.rmtree(sandbox, ignore_errors=True)
        hosts = ",".join(f"slot1@host{number}" for number in range(nodes))
        ads = {
            ".job.ad": {**self.ad, "AllRemoteHosts": hosts},
            ".machine.ad": {"Machine": f"host{node}", "MyAddress": "<127.0.0.1:9618?noUDP>", **self.slot},
        }
        files = {
            name: "".join(f"{k} = {_expression(v)}\n" for k, v in ad.items()) for name, ad in ads.items()
        }
        for name, text in {**files, ".chirp.config": self.chirp.config, **self.inputs}.items():
            (sandbox / name).parent.mkdir(parents=True, exist_ok=True)
            (sandbox / name).write_text(text)
        return {
            "PATH": "/usr/bin:/bin",
            "_CONDOR_PROCNO": str(node),
            "_CONDOR_NPROCS": str(nodes),
            "_CONDOR_SCRATCH_DIR": str(sandbox),
            "_CONDOR_REMOTE_SPOOL_DIR": str(self.folder / "spool"),
            "_CONDOR_JOB_AD": str(sandbox / ".job.ad"),
            "_CONDOR_MACHINE_AD": str(sandbox / ".machine.ad"),
            **self.variables,
        }
