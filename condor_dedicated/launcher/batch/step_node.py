"""A node's part in one step: its ranks' programs, variables and streams."""

import os
import re
import shlex
from typing import Dict, List, Tuple, Union

from ..mpi.choice import MpiChoice, choose_mpi
from ..mpi.none import SlurmTasks
from ..net.messages import Input, Message, RankEnded, RankStarted, Send
from ..node.cores import THREAD_VARIABLES, UNPINNED, Pinning, pinning
from ..node.failure import Failure
from ..node.log import log
from ..node.options import Options
from ..node.program import contains
from ..run.local_node import LocalNode
from ..runtime import Runtime
from ..shared.description import file_name
from ..shared.gpu_binding import read_binding
from .commands import SLURM_COMMANDS
from .gpus import Gpus
from .step import StepContext
from .step_input import InputSpool
from .step_terminal import TaskTerminal
from .variables import of_step

PER_TASK = re.compile("%[0-9]*[tnN]")  # in the name of a file that is a task's or a node's own
_UNBUFFERED = ("PYTHONUNBUFFERED", "GFORTRAN_UNBUFFERED_PRECONNECTED")
_READS_ATTRIBUTES = (b"MPI_Comm_get_attr", b"MPI_Attr_get", b"mpi_comm_get_attr", b"mpi_attr_get")
# It outlives the signals that are meant for the program.
_LABEL = """\
mkfifo {pipe} || exit
(trap '' HUP INT QUIT TERM USR1 USR2 ALRM
while IFS= read -r _mpirun_line || [ -n "$_mpirun_line" ]; do
    printf '%s: %s\\n' "$_mpirun_label" "$_mpirun_line"
done
) <{pipe} >&{stream} &"""


class StepNode(LocalNode):
    """The local node of a step. This process has the step's variables, and gives them to its ranks."""

    def __init__(self, job: StepContext, options: Options, report: Send) -> None:
        self._context, self._step, self._line = job, job.step, job.step.line
        self._share = job.step.shares[job.node]
        self._first_rank = sum(share.ranks for share in job.step.shares[: job.node])
        every = range(int(job.settings.variables["SLURM_CPUS_ON_NODE"]))
        self._cores = every if self._line.fills else self._share.cores
        self._spool: Union[InputSpool, TaskTerminal, None] = None
        self._slurm = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("SLURM")}
        super().__init__(job, options, report)

    def handle(self, message: Message) -> None:
        if not isinstance(message, Input):
            super().handle(message)
        elif self._spool:
            self._spool.store(message)

    def _readiness(self) -> Message:
        self._env.configured.update(self._context.settings.configured)
        try:
            os.chdir(self._line.chdir)
        except OSError as error:  # Slurm too goes on in a temporary folder
            if not self._options.shared_fs and self._counts()[0]:
                why = "outside the job's folder, that needs a shared file system"
                raise Failure(f"cannot change to {self._line.chdir} ({error.strerror}): {why}") from None
            log(f"{self._job.name(self._job.node)}: cannot change to {self._line.chdir} ({error.strerror})")
            os.chdir(os.environ.get("TMPDIR", "/tmp"))
        if self._step.sends_input:
            self._stdin = os.devnull
        elif self._stdin and os.lseek(0, 0, os.SEEK_CUR) > 0:
            self._stdin = None  # a rank that opened the file anew would get again what is used up
        return self._prepare()

    def _report_after_output(self, message: Message) -> None:
        if isinstance(self._spool, TaskTerminal) and isinstance(message, RankStarted) and not message.rank:
            self._spool.begin()
        if isinstance(self._spool, TaskTerminal) and isinstance(message, RankEnded):
            self._spool.drain()
        super()._report_after_output(message)

    def _counts(self) -> Tuple[int, int]:
        ranks, cpus = self._share.ranks, self._line.shape.cpus
        return ranks, max(len(self._cores) // max(ranks, 1), 1) if self._line.fills else cpus

    def _thread_counts(self, threads: int) -> Dict[str, str]:
        return {name: str(threads) for name in THREAD_VARIABLES if name not in self._env.variables}

    def _choose_pinning(self, ranks: int, threads: int) -> Pinning:
        line, own = self._line, self._cores
        cores = [own[rank * threads : (rank + 1) * threads] for rank in range(ranks)]
        words = [word for program in line.programs for word in program.words]
        words += [f"{name}={value}" for one in line.programs for name, value in one.variables.items()]
        chosen = pinning(self._job, self._env.variables, words, cores if all(cores) else [], line.pins)
        if chosen.settings and ranks and not self._first_rank:
            log(f"warning: {UNPINNED}")
        return chosen

    def _choose_mpi(self, runtime: Runtime) -> MpiChoice:
        """The MPI is that of the first program that shows one."""
        env, programs = self._env, {}
        for words in dict.fromkeys(tuple(program.words) for program in self._line.programs):
            own = os.path.join(self._context.commands, words[0]) if words[0] in SLURM_COMMANDS else words[0]
            programs[words] = runtime((own, *words[1:]))
        self._programs = [programs[tuple(program.words)] for program in self._line.programs]
        self._program = self._programs[0]
        options, env.options = env.options, env.options._replace(default_mpi=SlurmTasks.name)
        distinct = {program.words[0]: program for program in programs.values()}.values()
        choices = (choose_mpi(program, env) for program in distinct)
        choice = next((one for one in choices if not isinstance(one.mpi, SlurmTasks)), None)
        env.options = options
        mpi, _, certain = choice or choose_mpi(next(iter(distinct)), env)
        lacks_appnum = mpi.carries_output and not mpi.numbers_applications()
        if lacks_appnum and len(self._programs) > 1 and not self._job.node:
            paths = (path for program in distinct for path in program.binaries())
            if any(contains(path, name) for path in paths for name in _READS_ATTRIBUTES):
                log(f"warning: with this {mpi.title}, MPI_APPNUM is 0 in each of the programs")
        return MpiChoice(mpi, False, (certain and len(distinct) == 1) or not self._line.checks_world)

    def _command(self) -> str:
        step, line, first, ranks = self._step, self._line, self._first_rank, self._share.ranks
        if not ranks:
            return ":"
        slurm = {**self._slurm, **of_step(step, self._context.settings.allocation, self._job.node)}
        if line.is_exact:
            slurm["SLURM_CPUS_ON_NODE"] = str(len(self._cores))
        if line.unbuffered:
            slurm.update(dict.fromkeys(_UNBUFFERED, "1"))
        lines = [f"export {name}={shlex.quote(value)}" for name, value in slurm.items() if _is_plain(name)]
        lines.append(f"export PATH={shlex.quote(self._context.commands)}:$PATH")
        in_turn = sum(bool(share.ranks) for share in step.shares)
        local = f"/ {in_turn}" if "node" in line.mpiexec_options else f"- {first}"
        before = first - int(slurm["SLURM_GTIDS"].partition(",")[0])  # tasks in the node's earlier slots
        lines.append(f"_mpirun_local=$((_mpirun_rank {local}))")
        lines.append(
            f"export SLURM_PROCID=$_mpirun_rank SLURM_LOCALID=$((_mpirun_local + {before})) SLURM_TASK_PID=$$"
        )
        lines += [*self._pinning.shell_lines("$_mpirun_local"), *self._gpus(), *self._input()]
        if PER_TASK.search(line.output + line.error + line.input):
            lines += self._redirections(slurm, range(first, first + ranks))
        command = self._with_terminal() if line.terminal else self._by_rank()
        if not line.label:
            return "\n".join([*lines, command])
        label = shlex.quote(os.path.join(self._env.folder, "label"))
        out, err = f"{label}1.$_mpirun_rank", f"{label}2.$_mpirun_rank"
        lines.append(f"_mpirun_label=$(printf %{len(str(line.shape.ranks - 1))}d $_mpirun_rank)")
        lines += [_LABEL.format(pipe=out, stream=1), _LABEL.format(pipe=err, stream=2)]
        lines += [f"{{ {command}\n}} >{out} 2>{err}", "_mpirun_status=$?; wait; (exit $_mpirun_status)"]
        return "\n".join(lines)

    def _with_terminal(self) -> str:
        """As in Slurm, the first task has the terminal, and the others' streams lead nowhere."""
        others = f"{{ {self._by_rank()}\n}} <>/dev/null >&0 2>&0"
        if self._first_rank:
            return others
        self._spool = terminal = TaskTerminal(self._line.terminal, self._to_node_0, self._report)
        # In a subshell: the rank's script leads a session, and would take the terminal by opening it.
        first = f"( {self._by_rank('setsid', '-c')}\n) {terminal.redirection}"
        return f'if [ "$_mpirun_rank" = 0 ]; then {first}\nelse {others}\nfi'

    def _by_rank(self, *before: str) -> str:
        # sh has dropped these, such as the functions that bash exports.
        odd = {name: value for name, value in self._env.variables.items() if not _is_plain(name)}
        branches, end = [], 0
        unbuffers = self._line.unbuffered and not self._options.container and self._env.which("stdbuf")
        stdbuf = ["stdbuf", "-oL"] if unbuffers else []
        for program, found in zip(self._line.programs, self._programs):
            settings = [f"{name}={value}" for name, value in {**odd, **program.variables}.items()]
            with_settings = ["/usr/bin/env", *settings] if settings else []
            end += program.ranks
            branches.append((end, self._rank_command(found, *before, *with_settings, *stdbuf)))
        if len(branches) == 1:
            return branches[0][1]
        tests = (f'[ "$_mpirun_rank" -lt {end} ]; then {text}' for end, text in branches)
        return "if " + "\nelif ".join(tests) + "\nfi"

    def _redirections(self, slurm: Dict[str, str], ranks: range) -> List[str]:
        """The shell lines that open each rank's own files. The step's first node has opened the others."""
        cases, opened = [], set()
        for rank in ranks:
            words = []
            for stream, pattern in enumerate((self._line.input, self._line.output, self._line.error)):
                path = os.path.abspath(file_name(pattern, {**slurm, "SLURM_PROCID": str(rank)}))
                if not PER_TASK.search(pattern):
                    continue
                if stream == 0 and not os.access(path, os.R_OK):
                    raise Failure(f"cannot read {path}, the input of task {rank}")
                if stream != 0 and path not in opened:
                    os.close(open_output(path, self._line.append))
                    opened.add(path)
                words.append(("<", "1>>", "2>>")[stream] + shlex.quote(path))
            cases.append(f"{rank}) exec {' '.join(words)} ;;")
        return ["case $_mpirun_rank in", *cases, "esac"]

    def _gpus(self) -> List[str]:
        """The shell lines that show each task its own GPUs."""
        gpus, own = Gpus(self._job, self._context.settings.variables), self._share.gpus
        if not gpus.count:
            return []
        if not own:
            return [_exports(gpus.showing([])), "unset SLURM_GPUS_ON_NODE SLURM_STEP_GPUS"]
        lines = [f"export SLURM_GPUS_ON_NODE={len(own)}", "case $_mpirun_local in"]
        binding = read_binding(self._line.gpu_bind)
        for task in range(self._share.ranks):
            bound = binding(task, len(own))
            if max(bound, default=0) >= len(own):
                raise Failure(f"--gpu-bind names GPU {max(bound)}, and the step has only {len(own)} here")
            seen = [own[index] for index in bound]
            variables = {**gpus.showing(seen), "SLURM_STEP_GPUS": gpus.numbers(seen)}
            lines.append(f"{task}) {_exports(variables)} ;;")
        return [*lines, "esac"]

    def _input(self) -> List[str]:
        """srun gives its input to every task, and mpirun to the first."""
        line, first, ranks = self._line, self._first_rank, self._share.ranks
        only = line.input_task if line.is_srun else 0
        readers = [task for task in range(ranks) if only in (None, first + task)]
        if not self._step.sends_input or not readers or line.terminal:
            return []
        self._spool = InputSpool(self._env.folder, readers, self._report)
        pipe = f"{shlex.quote(self._spool.pipes)}$_mpirun_local"
        return [f"[ ! -p {pipe} ] || exec <{pipe}"]


def _exports(variables: Dict[str, str]) -> str:
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"(?a)[A-Za-z_]\w*", name))


def open_output(path: str, append: bool) -> int:
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if append else os.O_TRUNC), 0o666)
    except OSError as error:
        raise Failure(f"cannot write to {path}: {error.strerror}") from None
