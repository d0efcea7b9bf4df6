"""The course of a step: on the script's node as srun or mpirun, and on each other node as a worker."""

import os
import re
import shutil
import signal
import stat
from contextlib import suppress
from typing import Dict, Sequence, Tuple, Union

from ..mpi.none import SlurmTasks
from ..net import messages
from ..net.link import Link
from ..net.messages import Contact, Exit, Message
from ..node.failure import ENDING, Failure, raising_on_signal
from ..node.job import JobContext
from ..node.log import log, name_log
from ..node.network import choose_interface
from ..node.options import Options
from ..node.processes import background, later, mark_as, replace_variables
from ..run.coordinator import Coordinator
from ..run.launch import Launch, conclude
from ..run.limits import keep_time
from ..run.rendezvous import connect
from ..run.worker import Worker
from ..shared.description import file_name
from ..shared.interface import FAILED
from ..shared.requests import FORWARDED
from ..shared.rlimits import set_soft_limits, soft_limits
from ..shared.scontrol import SLURM_RELEASE
from .commands import NO_FOLDER, SLURM_COMMANDS, folder_of_commands
from .forward import forward
from .mpirun_line import read_mpirun
from .placement import Share
from .sbcast import as_srun
from .scontrol import answer_here
from .srun_line import read_srun
from .step import Step, StepContext, StepSettings, step_mark
from .step_input import InputSender
from .step_line import StepLine
from .step_node import PER_TASK, StepNode, open_output


def step_main(path: str, words: Sequence[str]) -> int:
    """`words` are a command of the script's, and are missing for a worker."""
    for _ in range(3):  # Hydra calls srun with no standard input, and a script may close the other two
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.set_inheritable(nowhere, nowhere < 3)
    settings = StepSettings.read(path)
    if settings.step:
        return StepWorker(*_enter(settings, settings.step), settings.contact).run()
    name, *arguments = words
    name_log(name if name in SLURM_COMMANDS else "condor_mpirun")
    environment = _script_variables(settings, os.path.dirname(path))
    try:
        answer = answer_here(arguments, settings.variables, settings.record) if name == "scontrol" else None
        if answer is not None:
            print(answer)
            return 0
        if name in FORWARDED:
            return forward([name, *arguments], settings, environment)
        if name == NO_FOLDER:
            return _report_folder(settings, arguments)
        if name == "sbcast":
            name, arguments = "srun", as_srun(arguments, settings.allocation)
        if len(arguments) == 1 and re.fullmatch("--?(V|version|h|help|usage|info)", arguments[0]):
            return _describe(name, arguments, environment)
        if name == "srun":
            line = read_srun(arguments, environment, settings.allocation)
        else:
            line = read_mpirun(name, arguments, environment, settings.allocation)
        for warning in line.warnings:
            log(f"warning: {warning}")
        return _lead(settings, line._replace(chdir=os.path.abspath(line.chdir)))
    except (ValueError, OSError, Failure) as error:
        log(f"error: {error}" if name in SLURM_COMMANDS else f"{name}: {error}")
        return 1


def _script_variables(settings: StepSettings, own_folder: str) -> Dict[str, str]:
    """The script's variables, less the way to our commands, so that the real mpiexec is found.

    Counts of threads that we have set for the script go too.
    """
    variables, ours = dict(os.environ), folder_of_commands(own_folder)
    variables["PATH"] = ":".join(one for one in variables.get("PATH", os.defpath).split(":") if one != ours)
    for name, value in settings.presets.items():
        if variables.get(name) == value:
            del variables[name]
    if variables.get("BASH_ENV", "").startswith(own_folder):
        del variables["BASH_ENV"]
        variables.update({name: value for name, value in settings.variables.items() if name == "BASH_ENV"})
    return variables


def _describe(name: str, arguments: Sequence[str], environment: Dict[str, str]) -> int:
    if name == "srun":
        print(f"slurm {SLURM_RELEASE} (the srun of condor-dedicated batch)")
        return 0
    real = shutil.which(name, path=environment["PATH"])
    if not real:
        raise Failure("this node has none")
    return os.execve(real, [real, *arguments], environment)


def _report_folder(settings: StepSettings, words: Sequence[str]) -> int:
    """After a failed `cd`. The words are the current folder and its arguments. 0 lets the script go on."""
    missing = messages.FolderMissing(os.path.realpath(os.path.join(words[0], words[-1])))
    return 0 if Link.to(settings.contact).ask(missing) == Exit(0) else FAILED


def _is_watched() -> bool:
    """Whether the script runs this step or anything else in the background, where SIGQUIT is ignored."""
    with suppress(OSError), open(f"/proc/{os.getppid()}/task/{os.getppid()}/children") as children:
        for child in children.read().split():
            with suppress(OSError), open(f"/proc/{child}/status", "rb") as status:
                ignored = status.read().partition(b"SigIgn:")[2].split()[0]
                if int(ignored, 16) >> (signal.SIGQUIT - 1) & 1:
                    return True
    return signal.getsignal(signal.SIGQUIT) == signal.SIG_IGN


def _enter(settings: StepSettings, step: Step) -> Tuple[StepContext, Options]:
    """Give this process the step's variables."""
    variables = {name: value for name, value in settings.variables.items() if name not in step.unset}
    replace_variables({**variables, **step.line.variables})
    mark_as(step_mark(step.number))
    os.umask(step.umask)
    set_soft_limits(step.limits)
    line, options = step.line, settings.options
    options = options._replace(
        default_mpi=SlurmTasks.name if line.is_srun else line.mpi,
        mpiexec_option=[*options.mpiexec_option, *line.mpiexec_options],
        signal=(line.signal[0], line.signal[1]) if line.signal else None,
        programs=[program.ranks for program in line.programs],
    )
    return StepContext(settings, step), options


def _lead(settings: StepSettings, line: StepLine) -> int:
    job, before, limits = JobContext(settings.variables), settings.variables, soft_limits(line.propagate)
    if line.input and not PER_TASK.search(line.input):
        path = os.path.join(line.chdir, file_name(line.input, line.variables))
        os.dup2(os.open(path, os.O_RDONLY), 0)
    server = Link.to(settings.contact)
    placed = server.ask(line.shape._replace(caller=job.node, from_shell=settings.from_shell))
    if not isinstance(placed, messages.StepPlaced):
        raise Failure(placed.why if isinstance(placed, messages.Failed) else ENDING)
    shares = [Share(*share) for share in placed.shares]
    groups = sorted(settings.allocation.slots, key=lambda slots: job.node not in slots)
    others = [slot for slots in groups for slot in slots if shares[slot].ranks and slot != job.node]
    nodes = [job.node, *others]
    inherits = shares[job.node].ranks and (not line.is_srun or line.shape.ranks == 1) and not line.terminal
    has_input = not stat.S_ISCHR(os.fstat(0).st_mode) and not PER_TASK.search(line.input)
    changed = {name: value for name, value in line.variables.items() if before.get(name) != value}
    step = Step(
        placed.step,
        nodes,
        [shares[node] for node in nodes],
        line._replace(variables=changed),
        unset=[name for name in before if name not in line.variables and name not in ("PATH", "HOME")],
        sends_input=has_input and not inherits,
        address=choose_interface(job, settings.options).address,
        umask=os.umask(0o077),
        limits=limits,
    )
    context, options = _enter(settings, step)
    _redirect(line, {**line.variables, "SLURM_STEP_ID": str(step.number)})
    return StepCoordinator(context, options, server).run()


def _redirect(line: StepLine, variables: Dict[str, str]) -> None:
    """Open the output files of the whole step. As in Slurm, they get srun's own messages too."""
    for stream, pattern in ((1, line.output), (2, line.error)):
        if pattern and not PER_TASK.search(pattern):
            path = os.path.join(line.chdir, file_name(pattern, variables))
            os.dup2(1 if stream == 2 and pattern == line.output else open_output(path, line.append), stream)


class StepCoordinator(Coordinator):
    """The first node of a step. It meets the others through the job's own launcher, and leaves no trace."""

    def __init__(self, job: StepContext, options: Options, server: Link) -> None:
        self._step, self._server, self._is_watched = job.step, server, _is_watched()
        self._finished = False
        super().__init__(job, options, lambda post: StepNode(job, options, post))

    def run(self) -> int:
        line = self._step.line
        for passed in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(passed, self._pass_signal)
        if line.time:
            background(keep_time, line.time, "srun --time", self.options, self.post)
        listening = background(self._listen)
        try:
            launch = StepLaunch(self, self._step)
            with raising_on_signal("the step "):
                self.open()
                orderly = launch.run()
            status = conclude(self, orderly, launch.handle, launch.outcome)
            if self.local.output.trouble:
                raise Failure(self.local.output.trouble, status or FAILED)
        except Failure as failure:
            log(f"error: {failure}" if line.is_srun else str(failure))
            self.stop(orderly=False)
            status = 128 + failure.signal if failure.signal else failure.status
        for link in list(self._links.values()):
            link.send(Exit(status))
        self._server.send(Exit(status))
        self.local.clean_up()
        listening.join()  # until the nodes' files are back
        return status if self._finished else status or FAILED

    def _pass_signal(self, number: int, _: object) -> None:
        background(self.post, messages.SignalRanks(signal.Signals(number).name))

    def _announce(self, contact: Contact) -> None:
        self._server.send(messages.StartStep(self._step.encoded(), contact, self._is_watched))

    def _listen(self) -> None:
        with suppress(OSError):
            while not self._finished:
                message = self._server.receive()
                if isinstance(message, Exit):
                    self._finished = True
                elif not isinstance(message, messages.WorkerEnded):
                    self.post(message)
                elif self._step.nodes.index(message.node) not in self.arrived:
                    name = self.job.name(self._step.nodes.index(message.node))
                    self.post(messages.EndRun(f"{name} did not join the step", FAILED))


class StepLaunch(Launch):
    """A launch in which, as under srun, the tasks of a program with no MPI go on when one has failed."""

    def __init__(self, coordinator: Coordinator, step: Step) -> None:
        super().__init__(coordinator)
        self._line, self._is_timed = step.line, False
        self._input = InputSender(coordinator.tell_all, coordinator.post) if step.sends_input else None

    def handle(self, node: int, message: Message) -> None:
        if isinstance(message, messages.InputWanted) and self._input:
            self._input.want(message.piece)
        else:
            super().handle(node, message)

    def _rank_ended(self, who: str, status: int) -> None:
        line = self._line
        if line.wait and not self._is_timed:
            self._is_timed = True
            why = f"tasks still run {line.wait} s after {who} has ended (--wait)"
            later(line.wait, self._coordinator.post, messages.EndRun(why, status or 137))
        has_no_mpi = isinstance(self._coordinator.local.mpi, SlurmTasks)
        if not line.is_srun or line.kill_on_bad_exit or not has_no_mpi:
            super()._rank_ended(who, status)
        elif status:
            log(f"error: {who} ended with status {status}")


class StepWorker(Worker):
    """Any other node of a step. Its own messages go to its node's launcher, and so to the script's output."""

    def __init__(self, job: StepContext, options: Options, contact: Contact) -> None:
        self._contact = contact
        super().__init__(job, options, lambda report: StepNode(job, options, report))

    def _join(self) -> Union[Link, Exit]:
        """The first node tells of a worker that fails to come, unless it has failed itself."""
        try:
            return connect(self._job.node, self._contact, 30)
        except OSError as error:
            raise Failure(str(error)) from None

    def _keeps_head_waiting(self) -> bool:
        return False

    def _give_up(self, failure: Failure) -> None:
        self._node.end(orderly=False)
