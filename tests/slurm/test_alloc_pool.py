"""A user's terminal with alloc in it, on a default pool. /shared is one folder on all hosts."""

import os
import re
import select
import subprocess
import tempfile
from itertools import count

import pytest

from tests.benchmarks.turnaround import PROGRAM
from tests.configure.default_pool import each_release, init_everywhere
from tests.lab.host import wait_for
from tests.lab.pool import Pool

pytestmark = pytest.mark.pool
ALLOC = "condor-dedicated alloc --timeout 90"
_numbers = count()


@pytest.fixture(scope="module", params=each_release("alloc"))
def pool(request):
    with (
        tempfile.TemporaryDirectory() as shared,
        Pool(2, binds={"/shared": shared}, suite=request.param, default_timers=True) as pool,
    ):
        for host in pool.hosts.values():
            host.run("mount -o remount,rw,bind /shared; chmod 777 /shared")
        init_everywhere(pool.start())
        yield pool


class Terminal:
    """alice's login shell on the submit host."""

    def __init__(self, pool):
        self._ours, theirs = os.openpty()
        self.resize(24, 200)
        argv = pool.submit.argv("TERM=dumb exec setsid -c bash --norc -i", "alice")
        self._process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self._unread = ""

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def resize(self, rows, columns):
        subprocess.run(["stty", "rows", str(rows), "columns", str(columns)], stdin=self._ours, check=True)

    def until(self, pattern):
        """What was shown before it, and the match."""

        def found():
            while select.select([self._ours], [], [], 0)[0]:
                self._unread += os.read(self._ours, 2**16).decode(errors="replace").replace("\r", "")
            return re.search(pattern, self._unread)

        match = wait_for(found, lambda: f"{pattern!r} in:\n{self._unread}", 240, 0.05)
        self._unread = match.string[match.end() :]
        return match.string[: match.start()], match

    def start(self, line):
        self.type(f'echo "<$((0))>"; {line}; echo "<$?>"\n')
        self.until("<0>\n")

    def outcome(self):
        shown, status = self.until(r"<(\d+)>\n")
        return int(status[1]), shown

    def run(self, line):
        self.start(line)
        return self.outcome()

    def hang_up(self):
        if self._process.poll() is None:
            os.close(self._ours)
        self._process.wait(90)


@pytest.fixture
def terminal(pool):
    terminal = Terminal(pool)
    yield terminal
    terminal.hang_up()


def enter(terminal, parent, options):
    """Returns the new folder in which the shell of an allocation waits for a command."""
    folder = f"{parent}/work {next(_numbers)}"
    assert terminal.run(f"umask 0; mkdir '{folder}'; cd '{folder}'") == (0, "")
    terminal.start(f"PS1=in-$((1+1)) {ALLOC} {options} bash --norc")
    terminal.until("in-2")
    return folder


def assert_nothing_is_left(pool, folder):
    def left():
        nodes = [host.run(f"pgrep -au nobody || :; ls /srv/{host.short}") for host in pool.execs]
        here = f"pgrep -af '[c]ondor-dedicated' || :; ls /tmp; ls -A '{folder}' | grep '^[.]' || :"
        return "".join([*nodes, pool.submit.run(here), pool.ask_schedd("condor_q -allusers -af ClusterId")])

    wait_for(lambda: not left(), lambda: f"these to go:\n{left()}")


@pytest.mark.parametrize("parent", ["/home/alice", "/shared"])
def test_steps_are_edited_run_and_interrupted_and_a_killed_client_leaves_nothing(pool, terminal, parent):
    folder = enter(terminal, parent, "-N2")
    is_copy = folder not in terminal.run("srun -n1 sh -c 'pwd -P'")[1].splitlines()
    assert is_copy == (parent != "/shared")
    for word in ("one", "two"):  # the same size, and mostly the same second
        line = f"echo 'echo {word} > out$SLURM_PROCID' > prog; srun sh prog; cat out0 out1"
        assert terminal.run(line) == (0, f"{word}\n{word}\n")
    pool.submit.write(f"{folder}/barrier.c", PROGRAM)
    assert terminal.run("mpicc.mpich barrier.c -o barrier && mpirun ./barrier && srun ./barrier") == (0, "")

    terminal.start("srun sh -c 'echo kept > part$SLURM_PROCID; echo up; exec sleep 900'")
    terminal.until("up\nup\n")
    terminal.type("\x03")
    assert terminal.outcome()[0] == 130
    assert terminal.run("srun cat part0 part1") == (0, "kept\n" * 4)
    assert [host.attempt("pgrep sleep").stdout for host in pool.execs] == ["", ""]
    theirs = pool.submit.attempt("/tmp/condor-dedicated-alloc-*/srun true || ls /tmp/condor-ded*/", "bob")
    assert (theirs.returncode != 0, "Permission denied" in theirs.stderr) == (True, True)

    terminal.start("srun sh -c 'echo last > last$SLURM_PROCID; echo up; exec sleep 900'")
    terminal.until("up\nup\n")
    pool.submit.run("kill -9 $(pgrep -of '[c]ondor-dedicated alloc')")
    assert_nothing_is_left(pool, folder)
    assert pool.submit.run(f"cd '{folder}'; cat last0 last1; pgrep -c -u alice bash") == "last\nlast\n1\n"


def test_a_node_gives_a_terminal_and_a_hang_up_leaves_nothing(pool, terminal):
    folder = enter(terminal, "/home/alice", "-N2")
    for host in pool.execs:
        terminal.start(f"PS1=on-$((1+2)) srun -N1 -n1 -w {host.short} --pty bash --norc")
        terminal.until("on-3")
        assert terminal.run("hostname; stty size") == (0, f"{host.name}\n24 200\n")
        terminal.resize(30, 150)
        wait_for(lambda: terminal.run("stty size") == (0, "30 150\n"), "the new size")
        terminal.resize(24, 200)
        terminal.start("sh -c 'echo up; exec sleep 900'")
        terminal.until("up\n")
        terminal.type("\x03")
        terminal.until("on-3")
        terminal.type(f"echo typed > {host.short}; exit 3\n")
        assert terminal.outcome()[0] == 3
    assert terminal.run("cat exec1 exec2") == (0, "typed\ntyped\n")
    terminal.start("PS1=on-$((1+2)) srun --pty bash --norc")
    terminal.until("on-3")
    terminal.hang_up()
    assert_nothing_is_left(pool, folder)


def test_srun_outside_a_job_passes_on_input_and_exit_status_and_a_killed_wait_leaves_nothing(pool):
    line = (
        "condor-dedicated wrappers --slurm ~/bin >/dev/null 2>&1; echo fed | ~/bin/srun sh -c 'cat; exit 7'"
    )
    done = pool.submit.attempt(f"mkdir plain; cd plain; {line}", "alice")
    assert (done.returncode, done.stdout, "condor-dedicated" in done.stderr) == (7, "fed\n", False)
    pool.submit.run(
        f"""cd plain; {ALLOC} --force --requirements false true 2> err &
        until grep -qs submitted err; do kill -0 $!; sleep 0.1; done; kill -9 $!""",
        "alice",
    )
    assert_nothing_is_left(pool, "/home/alice/plain")
