"""Starts condor-dedicated on a pool's submit host, and watches it."""

import itertools
import shlex
import subprocess

from tests.lab.host import wait_for

PATIENT = ("--timeout", "90")
_numbers = itertools.count()


class WorkDir:
    """An empty folder of alice's on the submit host."""

    def __init__(self, pool):
        self.pool, self.host, self.folder = pool, pool.submit, f"/home/alice/my work {next(_numbers)}"
        self.host.run(f"mkdir '{self.folder}'", "alice")
        self.path = self.host.path(self.folder)

    def sh(self, script):
        return self.host.run(f"cd '{self.folder}'; {script}", "alice")

    def write(self, name, text):
        self.sh(f"printf %s {shlex.quote(text)} > {shlex.quote(name)}")

    def script(self, text, name="prog"):
        self.write(name, f"#!/bin/sh\n{text}\n")

    def files(self):
        return sorted(path.name for path in self.path.iterdir())

    def queue(self):
        return self.sh("condor_q -af ClusterId").split()

    def run(self, *words, before="", command="run"):
        line = shlex.join(["condor-dedicated", command, *PATIENT, *words])
        return self.host.attempt(f"cd '{self.folder}'; {before} {line}", "alice", timeout=400)

    def start(self, *words, before="", command="run"):
        return BackgroundRun(
            self, f"{before} exec {shlex.join(['condor-dedicated', command, *PATIENT, *words])}"
        )


class BackgroundRun:
    """A command that was started in a WorkDir, and has not been waited for."""

    def __init__(self, workdir, line):
        self._host, self._stem = workdir.host, f"/home/alice/background{next(_numbers)}"
        stem = self._stem
        script = f"cd '{workdir.folder}'; exec >{stem}.out 2>{stem}.err; echo $$ >{stem}.pid; {line}"
        self._process = subprocess.Popen(workdir.host.argv(script, "alice"), stdin=subprocess.DEVNULL)

    def text(self, stream):
        path = self._host.path(f"{self._stem}.{stream}")
        return path.read_text() if path.exists() else ""

    def until(self, stream, words):
        wait_for(lambda: words in self.text(stream), lambda: f"{words!r}:\n{self.text('err')}", 240)

    def signal(self, name):
        self._host.run(f"kill -{name} {self.text('pid')}")

    def wait(self):
        return self._process.wait(400)
