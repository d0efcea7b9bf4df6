"""A node's part in one step: its ranks' programs, variables and streams."""

import os
import re
import shlex
from typing import Dict, List, Tuple

from ..mpi.choice import MpiChoice, choose_mpi
from ..mpi.none import SlurmTasks
from ..net.messages import Message, Send
from ..node.failure import Failure
from ..node.log import log
from ..node.options import Options
from ..node.program import contains
from ..run.local_node import LocalNode
from ..runtime.host import HostRuntime
from ..shared.description import file_name
from .step import StepContext
from .variables import of_step

PER_TASK = re.compile("%[0-9]*[tnN]")  # in the name of a file that is a task's or a node's own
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
        self._step, self._line = job.step, job.step.line
        self._slurm = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("SLURM")}
        super().__init__(job, options, report)

    def _readiness(self) -> Message:
        try:
            os.chdir(self._line.chdir)
        except OSError as error:  # Slurm too goes on in a temporary folder
            if not self._options.shared_fs and self._counts()[0]:
                why = "outside the job's folder, that needs a shared file system"
                raise Failure(f"cannot change to {self._line.chdir} ({error.strerror}): {why}") from None
            log(f"{self._job.name(self._job.node)}: cannot change to {self._line.chdir} ({error.strerror})")
            os.chdir(os.environ.get("TMPDIR", "/tmp"))
        if self._step.stdin is not None or (self._stdin and _has_been_read()):
            self._stdin = os.devnull if self._step.stdin is not None else None
        return self._prepare()

    def _counts(self) -> Tuple[int, int]:
        return self._step.counts[self._job.node], self._line.shape.cpus

    def _thread_counts(self, threads: int) -> Dict[str, str]:
        """No rank is bound to its cores, so OpenMP would take all of the host's."""
        return {} if "OMP_NUM_THREADS" in self._env.variables else {"OMP_NUM_THREADS": str(threads)}

    def _choose_mpi(self, runtime: HostRuntime) -> MpiChoice:
        """The MPI is that of the first program that shows one."""
        env, programs = self._env, {}
        for words in dict.fromkeys(tuple(program.words) for program in self._line.programs):
            env.options = env.options._replace(command=words)
            programs[words] = runtime.find_program()
        self._programs = [programs[tuple(program.words)].words for program in self._line.programs]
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

    def _command(self, runtime: HostRuntime) -> str:
        step, line, node = self._step, self._line, self._job.node
        first, ranks = sum(step.counts[:node]), step.counts[node]
        if not ranks:
            return ":"
        own = [index for index, count in enumerate(step.counts) if count]
        hosts, counts = [step.hosts[index] for index in own], [step.counts[index] for index in own]
        slurm = {**self._slurm, **of_step(step.number, hosts, counts, own.index(node))}
        lines = [f"export {name}={shlex.quote(value)}" for name, value in slurm.items() if _is_plain(name)]
        local = (
            f"(_mpirun_rank / {len(own)})" if "node" in line.mpiexec_options else f"(_mpirun_rank - {first})"
        )
        lines.append(f"export SLURM_PROCID=$_mpirun_rank SLURM_LOCALID=$({local}) SLURM_TASK_PID=$$")
        if line.gpus_per_task and self._env.variables.get("CUDA_VISIBLE_DEVICES"):
            each = line.gpus_per_task
            fields = f"$((SLURM_LOCALID * {each} + 1))-$((SLURM_LOCALID * {each} + {each}))"
            lines.append(f'CUDA_VISIBLE_DEVICES=$(echo "$CUDA_VISIBLE_DEVICES," | cut -d, -f {fields})')
        if PER_TASK.search(line.output + line.error):
            lines += self._redirections(slurm, range(first, first + ranks))
        lines += self._input()
        command = self._by_rank(runtime)
        if not line.label:
            return "\n".join([*lines, command])
        out, err = (
            shlex.quote(os.path.join(self._env.folder, f"label{n}.")) + "$_mpirun_rank" for n in (1, 2)
        )
        lines.append(f"_mpirun_label=$(printf %{len(str(sum(counts) - 1))}d $_mpirun_rank)")
        lines += [_LABEL.format(pipe=out, stream=1), _LABEL.format(pipe=err, stream=2)]
        return "\n".join(
            [*lines, f"{{ {command}\n}} >{out} 2>{err}", "_mpirun_status=$?; wait; (exit $_mpirun_status)"]
        )

    def _by_rank(self, runtime: HostRuntime) -> str:
        # sh has dropped these, such as the functions that bash exports.
        odd = {name: value for name, value in self._env.variables.items() if not _is_plain(name)}
        branches, end = [], 0
        for program, words in zip(self._line.programs, self._programs):
            settings = [f"{name}={value}" for name, value in {**odd, **program.variables}.items()]
            start = [*(["/usr/bin/env", *settings] if settings else []), *runtime.wrap(list(words[:1]))]
            end += program.ranks
            branches.append((end, self._rank_command(start, words[1:])))
        if len(branches) == 1:
            return branches[0][1]
        tests = (f'[ "$_mpirun_rank" -lt {end} ]; then {text}' for end, text in branches)
        return "if " + "\nelif ".join(tests) + "\nfi"

    def _redirections(self, slurm: Dict[str, str], ranks: range) -> List[str]:
        """The shell lines that open each rank's own files. The step's first node has opened the others."""
        cases, opened = [], set()
        for rank in ranks:
            words = []
            for stream, pattern in ((1, self._line.output), (2, self._line.error)):
                path = os.path.abspath(file_name(pattern, {**slurm, "SLURM_PROCID": str(rank)}))
                if PER_TASK.search(pattern):
                    if path not in opened:
                        os.close(open_output(path, self._line.append))
                    opened.add(path)
                    words.append(f"{stream}>>{shlex.quote(path)}")
            cases.append(f"{rank}) exec {' '.join(words)} ;;")
        return ["case $_mpirun_rank in", *cases, "esac"]

    def _input(self) -> List[str]:
        """srun gives its input to every task. Of an MPI's ranks, only the first reads it."""
        if self._step.stdin is None:
            return []
        path = os.path.join(self._env.folder, "input")
        with open(path, "wb") as file:
            file.write(os.fsencode(self._step.stdin))
        line = f"exec <{shlex.quote(path)}"
        return [f'[ "$_mpirun_rank" != 0 ] || {line}' if self.mpi.carries_output else line]


def _has_been_read() -> bool:
    """Whether a part of standard input is used up, which a rank that opens it anew would get again."""
    return os.lseek(0, 0, os.SEEK_CUR) > 0


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"(?a)[A-Za-z_]\w*", name))


def open_output(path: str, append: bool) -> int:
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if append else os.O_TRUNC), 0o666)
    except OSError as error:
        raise Failure(f"cannot write to {path}: {error.strerror}") from None
