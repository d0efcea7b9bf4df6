"""The course of an allocation: wait for the nodes, run the command, and give them back however it ends."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from condor_dedicated.condor.tools import ToolError
from condor_dedicated.jobs.control import cancel
from condor_dedicated.jobs.control.follow import Follower, exit_status
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.jobs.control.output import Terminal, View
from condor_dedicated.jobs.control.relay import GrowingFiles
from condor_dedicated.jobs.model.spec import Limits
from condor_dedicated.jobs.submit.folder import ALLOC_COMMANDS
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.slurm.alloc.calls import Calls
from condor_dedicated.slurm.alloc.channel import Channel, in_thread, take_contact
from condor_dedicated.slurm.alloc.edits import Edits
from condor_dedicated.slurm.alloc.job import InteractiveBatch
from condor_dedicated.slurm.alloc.shell import shell_command, shell_variables, write_commands
from condor_dedicated.slurm.sbatch import submit_batch
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem
from condor_dedicated.util.interrupts import Interrupted, interruptible, uninterruptible
from condor_dedicated.workflow import SnapshotSource

_LEAST_PATIENCE = 30  # seconds for --immediate, as HTCondor takes some to match even a job that fits


def allocate(
    batch: InteractiveBatch, source: SnapshotSource, terminal: Terminal, warn: cancel.Tell, force: bool
) -> int:
    """The command's exit status, or if that is 0 the job's. `warn` is for what --quiet must not hide."""
    command = batch.command or [os.environ.get("SHELL") or "/bin/sh"]
    if os.sep in command[0] and not os.path.exists(os.path.join(batch.description.chdir, command[0])):
        raise Problem(f"not submitted: there is no file {command[0]}")
    edits = None if batch.size is None else Edits(batch.description)
    job = submit_batch(batch, source, terminal, force)
    with Allocation(job, source, terminal, warn) as allocation:
        terminal.tell(f"submitted job {job.id}")
        limits = Limits(max_wait=None if batch.patience is None else max(batch.patience, _LEAST_PATIENCE))
        channel = allocation.wait(edits, limits)
        variables = shell_variables(allocation.commands, channel.held, batch.description.submit_dir)
        Calls(allocation.commands, channel, variables)
        terminal.tell(f"job {job.id} has {variables['SLURM_JOB_NODELIST']}, until {command[0]} ends")
        status = allocation.run(command, variables, batch.description.chdir, channel)
        return allocation.give_back(channel, status)


class QuietView(View):
    """While the user's command has the terminal, nothing is shown."""

    pause = 0.05


class Allocation:
    """The owner of the job, its folder and the commands on PATH. All go when the block ends.

    If this process is killed, a second one, which does nothing else, removes them.
    """

    def __init__(self, job: Job, source: SnapshotSource, terminal: Terminal, warn: cancel.Tell) -> None:
        self._job, self._source, self._terminal, self._tell = job, source, terminal, warn
        self._errors, self._showing = GrowingFiles(), threading.Lock()
        self._shell: subprocess.Popen[bytes] | None = None
        # The nodes can write to the job's folder, so that is the second choice.
        can_run = not os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOEXEC
        parent = Path(tempfile.gettempdir()) if can_run else job.folder.path.absolute()
        self.commands = parent / f"{ALLOC_COMMANDS}{os.urandom(8).hex()}"
        self._watch, self._alive = os.pipe()

    def __enter__(self) -> Allocation:
        with uninterruptible():
            self._guard = os.fork()
            if not self._guard:
                self._guard_it()
        return self

    def wait(self, edits: Edits | None, limits: Limits) -> Channel:
        with as_problem(f"cannot create {self.commands} for srun and mpirun"):
            self.commands.mkdir(0o700)
            write_commands(self.commands)
        contact = None

        def is_ready() -> str | None:
            nonlocal contact
            return "ready" if (contact := take_contact(self._job.folder.path)) else None

        why = self._follow(is_ready, limits)
        if not contact:
            self._show_end()
            raise Problem(why or f"job {self._job.id} ended before its nodes were ready")
        self._show_errors()
        return Channel(contact, edits)

    def run(self, command: Sequence[str], variables: dict[str, str], folder: str, channel: Channel) -> int:
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)
        try:
            shell = subprocess.Popen(
                shell_command(self.commands, command), env=variables, cwd=folder, close_fds=False
            )
        except OSError as error:
            self._warn(f"cannot run {command[0]}: {error.strerror}")
            return 127 if isinstance(error, FileNotFoundError) else 126
        self._shell = shell
        os.write(self._alive, b"%d " % shell.pid)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a shell takes the terminal, and we still write to it

        def await_loss() -> None:
            channel.lost.wait()
            if shell.returncode is None:
                self._show_errors()
                self._warn(f"job {self._job.id} no longer has its nodes, so no further step can start")

        in_thread(await_loss)
        status = shell.wait()
        return status if status >= 0 else 128 - status

    def give_back(self, channel: Channel, status: int) -> int:
        """Returns once the last files are here. A step that the job's end has cut short gives FAILED."""
        channel.give_back(status)
        with interruptible():
            why = self._follow(lambda: None, Limits(max_wait=_LEAST_PATIENCE))
        self._show_end(status)
        if why:
            self._warn(why)
        if why or status not in (0, FAILED):
            return status or FAILED
        return exit_status(self._job, self._terminal) or status

    def __exit__(self, *_: object) -> None:
        with uninterruptible():
            if self._shell and self._shell.poll() is None:
                self._shell.send_signal(signal.SIGHUP)
            self._remove()
            os.kill(self._guard, signal.SIGKILL)
            os.waitpid(self._guard, 0)

    def _pass_on(self, number: int, _: object) -> None:
        """These signals are for the command. It has had those of the keyboard already."""
        is_typed = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        if self._shell and not is_typed:
            self._shell.send_signal(number)

    def _follow(self, why_stop: Callable[[], str | None], limits: Limits) -> str | None:
        view = QuietView(self._job, self._terminal)
        return Follower(self._job, view, self._source, limits).follow(why_stop)

    def _warn(self, message: str) -> None:
        with suppress(OSError):  # after a hang-up there is no terminal
            self._tell(message)

    def _show_errors(self) -> None:
        """What the launchers have said since the last time."""
        with self._showing, suppress(OSError):
            for path in sorted(self._job.folder.path.glob("err.*")):
                self._errors.copy(path, self._terminal.stderr, to_the_end=True)

    def _show_end(self, status: int | None = None) -> None:
        """How the job ended, if not with the command."""
        self._show_errors()
        end = self._job.tasks()[None]
        if end.result and end.exit_code != status:
            self._warn(f"job {self._job.id} {end.phrase}")

    def _guard_it(self) -> None:
        """Never returns."""
        try:
            os.setsid()
            os.close(self._alive)
            for stream in (0, 1, 2):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            os.closerange(3, self._watch)
            with open(self._watch, "rb") as pipe:
                for pid in pipe.read().split():
                    with suppress(OSError):
                        os.kill(int(pid), signal.SIGHUP)
            self._remove()
        finally:
            os._exit(0)

    def _remove(self) -> None:
        job = self._job
        shutil.rmtree(self.commands, ignore_errors=True)
        try:
            job.catch_up()
            if not job.is_over:
                with suppress(Interrupted), interruptible():
                    self._warn(cancel.end(job, self._warn))
            job.handle.await_departure()
        except (ToolError, Problem) as error:
            self._warn(f"the job may still be in the queue ({error}). To be sure: {job.handle.rm_command}")
            return
        job.folder.remove_drafts()
        shutil.rmtree(job.folder.path, ignore_errors=True)
        with suppress(OSError):
            job.folder.path.parent.rmdir()


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", 0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
