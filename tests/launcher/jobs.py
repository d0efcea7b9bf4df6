"""Launcher jobs on a real pool, each in a folder of its own, submitted as a user would."""

import itertools
import json
import re
from contextlib import contextmanager

from tests.lab.host import wait_for
from tests.lab.pool import CALM, DEDICATED, STATIC, Pool
from tests.launcher.mpis import build

WAIT_FOR_ALL = '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
PARTITIONABLE = "# the default\n"
# On static slots, a job with this has one node on each host.
SPREAD = "requirements = SlotID == 1"
_BRISK = "PERIODIC_EXPR_INTERVAL = 2\n"
_numbers = itertools.count(1)


@contextmanager
def running_pool(mpis, slots=STATIC, **arguments):
    """A dedicated pool, with the launchers in /home/alice/launchers and a test program for each MPI."""
    timers = {"cm": CALM} if slots == PARTITIONABLE else {"submit": _BRISK}
    with Pool(**arguments) as pool:
        pool.configure(exec=DEDICATED + slots, **timers).start()
        pool.submit.run("condor-dedicated wrappers launchers", "alice")
        build(pool, *mpis)
        yield pool


class Job:
    """`arguments` is a submit file's text, or a list for an arguments file. `inputs` are in alice's home."""

    def __init__(self, pool, arguments, inputs=(), nodes=2, extra=WAIT_FOR_ALL, files=None, launcher=None):
        self.pool, self.folder = pool, f"/home/alice/job{next(_numbers)}"
        files = dict(files or {})
        if isinstance(arguments, list):
            files["arguments.json"], arguments = json.dumps(arguments), "--arguments-file arguments.json"
        pool.submit.run(f"mkdir {self.folder}", "alice")
        for name, content in files.items():
            pool.submit.write(f"{self.folder}/{name}", content)
        transfers = ", ".join([*(f"../{name}" for name in inputs), *files])
        pool.submit.write(
            f"{self.folder}/job.sub",
            f"universe = parallel\nexecutable = ../launchers/{launcher or 'condor_mpirun'}\n"
            f"arguments = {arguments}\nmachine_count = {nodes}\nshould_transfer_files = yes\n"
            f"transfer_input_files = {transfers}\nrequest_memory = 100\n"
            f"output = out.$(Node)\nerror = err.$(Node)\nlog = job.log\n{extra}\nqueue\n",
        )
        submitted = pool.submit.run(f"cd {self.folder}; condor_submit -terse job.sub", "alice")
        self.cluster = int(submitted.split(".")[0])
        # So that no two jobs are idle at once: 23.9's schedd can crash when one of them starts.
        self._logged("executing on host")

    def path(self, name):
        return self.pool.submit.path(f"{self.folder}/{name}")

    def text(self, name):
        return self.path(name).read_text(errors="replace") if self.path(name).exists() else ""

    @property
    def log(self):
        return self.text("job.log")

    def story(self):
        errors = "".join(f"--- {path.name}\n{self.text(path.name)}" for path in self.path("").glob("err.*"))
        events = "\n".join(line for line in self.log.splitlines() if line[:1].isdigit())
        return f"job {self.cluster}\n{events}\n{errors}"

    def _logged(self, pattern, seconds=240):
        try:
            return wait_for(lambda: re.search(pattern, self.log), self.story, seconds)
        except AssertionError:
            self.tell("condor_rm")
            raise

    def wait(self, seconds=240):
        """The exit code, or minus the signal."""
        found = self._logged(r"Job terminated\.\n.*\((return value|signal) (\d+)\)", seconds)
        return int(found[2]) * (1 if found[1] == "return value" else -1)

    def succeed(self):
        assert self.wait() == 0, self.story()
        return self

    def tell(self, tool):
        self.pool.submit.attempt(f"{tool} {self.cluster}", "alice")

    def ranks(self):
        """What each rank wrote in the program's `show` mode, in order."""
        paths = sorted(self.path("").glob("rank.*"), key=lambda path: int(path.suffix[1:]))
        return [dict(line.split("=", 1) for line in path.read_text().splitlines()) for path in paths]

    def sandboxes(self, marker, count):
        """Wait until `count` nodes have a file `marker`. For each node: its host, and its sandbox there."""

        def found():
            assert "Job terminated" not in self.log, self.story()
            places = {}
            for host in self.pool.execs:
                for folder in host.attempt("find /srv -type d -name '.condor_mpirun.*'").stdout.split():
                    sandbox, _, node = folder.rpartition("/.condor_mpirun.")
                    if host.path(f"{sandbox}/{marker}").exists():
                        places[int(node)] = (host, sandbox)
            return places if len(places) == count else None

        return wait_for(found, self.story, 180)


def job_processes(host):
    """The command lines of all that runs on an execute host as a job's user."""
    lines = host.run("ps -e -ww -o user=,stat=,args=").splitlines()
    return [
        line for line in lines if line.split()[0] not in ("root", "condor") and "Z" not in line.split()[1]
    ]


def launcher_pid(host, sandbox):
    listing = host.run("ps -e -ww -o pid=,args=").splitlines()
    return next(int(line.split()[0]) for line in listing if f"-I -S {sandbox}/" in line)
