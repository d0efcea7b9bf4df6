"""What every node does, node 0 included: get ready, run what it is told to, and clean up."""

import os
import re
import shlex
import shutil
import time
from contextlib import suppress
from typing import Callable, Dict, List, Optional, Sequence, Tuple

from ..files.sandbox import Sandbox, same_file
from ..mpi.base import RANK, Mpi
from ..mpi.choice import MpiChoice, choose_mpi, installed
from ..mpi.scripts import MpiexecScripts
from ..net import messages
from ..net.messages import Message, Peer, Ready, Send
from ..node.cores import FURTHER_THREAD_VARIABLES, THREAD_VARIABLES, UNPINNED, Pinning, pinning
from ..node.environment import NodeEnvironment
from ..node.failure import Failure, answer
from ..node.job import JobContext
from ..node.log import log
from ..node.network import Interface
from ..node.options import Options
from ..node.output import ForwardedOutput, LineBuffer, NodeOutput
from ..node.processes import CommandLine, ProcessTree, Sink, background, raise_memlock
from ..node.program import UnixProgram
from ..node.rank_pipes import RankPipes
from ..runtime import Runtime, choose_runtime
from ..shared.interface import CHECKPOINT_FOLDER, CONTACT_FILE
from .streaming import StreamedOutput, can_take_over
from .tasks import NodeTasks

_FORMATS_OUTPUT = re.compile("-l|-.*(output|prepend|pattern|stdout|xml).*")  # options of mpiexec
GRACE = 5  # seconds from SIGTERM to SIGKILL


def ranks_and_threads(cores: int, options: Options, node: int = 0, nodes: int = 1) -> Tuple[int, int]:
    """Ranks on this node, and threads for each."""
    ranks = options.ranks_per_node or max(1, cores // (options.threads_per_rank or 1))
    if options.ranks:
        if options.ranks_per_node and options.ranks > ranks * nodes:
            raise Failure(f"mpiexec -n {options.ranks} does not fit {nodes} nodes of {ranks} ranks")
        each_gets, left_over = divmod(options.ranks, nodes)
        ranks = each_gets + 1 if node < left_over else each_gets
    return ranks, options.threads_per_rank or max(1, cores // max(ranks, 1))


class LocalNode:
    """The node that this launcher runs on. It gets ready at once, and reports Ready, Probed or Failed."""

    processes_class, environment_class = ProcessTree, NodeEnvironment
    _installed: Callable[[NodeEnvironment], Sequence[Mpi]] = staticmethod(installed)
    mpi: Mpi
    scripts: Optional[MpiexecScripts] = None
    _pipes: Optional[RankPipes] = None

    def __init__(self, job: JobContext, options: Options, report: Send) -> None:
        self._job, self._options, self._report = job, options, report
        self._stdout = StreamedOutput(job, report) if can_take_over(job, options) else None
        self._processes = self.processes_class()
        self._processes.adopt_orphans()
        self._env = self.environment_class(job, options, self._processes)
        self._stdin = None if os.name == "nt" else _stdin_file()
        self.output, self._forwarded = NodeOutput(), ForwardedOutput(report)
        self._to_node_0: Sink = self._forwarded.write if job.node else self.output.write
        self.tasks = NodeTasks(job, options, report)
        self._last_busy = time.monotonic()
        background(self._get_ready)

    def handle(self, message: Message) -> None:
        try:
            if isinstance(message, messages.TryConnections):
                background(lambda: self._report(self._probe.try_connections(message.targets)))
            elif isinstance(message, messages.StartDaemon):
                command = self.mpi.daemon(message.line, message.head, self._me, self._environment())
                self._start(command, message.agent)
            elif isinstance(message, messages.StartRanks):
                for variables in message.ranks:
                    self._start_rank(int(variables[self.mpi.rank_variable]), variables)
            elif isinstance(message, messages.OutputTaken):
                self._forwarded.taken()
            elif isinstance(message, messages.SignalRanks) and self.scripts:
                self.scripts.signal_ranks(message.name)
            elif isinstance(message, messages.ReleaseRanks) and self.scripts:
                self.scripts.release_ranks()
            else:
                self.tasks.handle(message)
        except Failure as failure:
            self._report(messages.Failed(str(failure), failure.status))

    def launch_commands(self, peers: Sequence[Peer]) -> List[CommandLine]:
        return self.mpi.launch(peers, self._environment())

    def run_command(self, command: CommandLine, last: bool) -> None:
        def ended(status: int) -> None:
            self._report(messages.CommandEnded(status))

        sink = self.output.write if last and self.scripts else None
        self._processes.start(command, ended, last and not self._stdin, sink)

    def end(self, orderly: bool) -> None:
        """After an orderly run the daemons end by themselves, and nothing that is left needs time."""
        self._forwarded.end()
        self._processes.end(wait=2 if orderly else 0, grace=1 if orderly else GRACE)
        self._processes.flush(GRACE)
        if self._pipes:
            self._pipes.flush()
        self.output.flush()
        if self.scripts:
            self.scripts.close()

    def deliver_alone(self, discard: bool) -> None:
        self.tasks.deliver_alone(discard)

    def close_output(self) -> Optional[str]:
        """Returns why a part of it is not where it should be."""
        streamed = self._stdout.close() if self._stdout else None
        return streamed or self.output.trouble

    def clean_up(self) -> None:
        shutil.rmtree(self._env.folder, ignore_errors=True)

    def _start_rank(self, rank: int, variables: Dict[str, str]) -> None:
        words = [os.path.join(self._env.folder, RANK)]
        self._start(CommandLine(words, {**self._environment(), **variables}), 0, with_stdin=not rank)

    def _start(
        self,
        command: CommandLine,
        agent: int,
        with_stdin: bool = False,
        then: Optional[Callable[[int], object]] = None,
    ) -> None:
        """`then` gets its exit status, before that is reported."""
        sink: Optional[Sink] = self._to_node_0
        if self.mpi.carries_output:
            sink = self.output.write if self.mpi.noise else None
        lines = LineBuffer(sink) if sink and self.mpi.whole_lines else None

        def ended(status: int) -> None:
            if lines:
                lines.flush()
            if then:
                then(status)
            self._report(messages.DaemonEnded(agent, status))

        self._processes.start(command, ended, with_stdin, lines.write if lines else sink)

    def _busy(self) -> None:
        if time.monotonic() > self._last_busy + 0.5:
            self._last_busy = time.monotonic()
            self._report(messages.Busy())

    def _get_ready(self) -> None:
        # A job that runs again is sent what is in its spool folder, and would send that back as a result.
        shutil.rmtree(os.path.join(self._job.sandbox, CHECKPOINT_FOLDER), ignore_errors=True)
        with suppress(OSError):
            os.unlink(os.path.join(self._job.sandbox, CONTACT_FILE))
        answer(self._report, "get ready", self._readiness)

    def _readiness(self) -> Message:
        env, options = self._env, self._options
        if options.environment_file or options.shared_fs:
            self._take_submitters_place()
        if options.setup:
            env.source(options.setup)
        if options.probe:
            from .probe import NodeProbe

            self._probe = NodeProbe(env)
            return self._probe.result(self._installed(env))
        ready = self._prepare()
        if options.checkpoint:
            self.output.copies = os.path.join(env.folder, "output")
        sandbox = None
        if same_file(os.curdir, self._job.sandbox):
            sandbox = Sandbox(self._job, options, env.variables.get("HOME", ""), self._busy)
        self.tasks.begin(sandbox, self.output.copies)
        return ready

    def _take_submitters_place(self) -> None:
        from ..node.shared_folder import enter_submit_folder, read_variables

        if self._options.environment_file:
            variables = read_variables(self._job, self._options)
            self._env.variables.update(variables)
            self._env.given.update(variables)
            self._env.mend_home()
        if self._options.shared_fs:
            enter_submit_folder(self._job, self._options.job_folder or "")

    def _prepare(self) -> Ready:
        env, job = self._env, self._job
        ranks, threads = self._counts()
        raise_memlock()
        self.clean_up()  # an evicted run's folder, brought back with its files
        os.mkdir(env.folder, 0o700)
        self.mpi, guessed, certain = self._choose_mpi(choose_runtime(env, self._busy))
        self.output.noise = self.mpi.noise
        interface = self.mpi.interface()
        defaults = {name: it for name, it in self._program.defaults.items() if name not in env.variables}
        settings = {**defaults, **self.mpi.rank_environment(interface)}
        settings.update(self._thread_counts(threads))
        self._pinning = self._choose_pinning(ranks, threads)
        settings.update(self._pinning.settings)
        settings["TMPDIR"] = env.variables.get("TMPDIR")
        env.prepend("PATH", env.folder)
        self.scripts = MpiexecScripts(env, self._report_after_output)
        if not certain and ranks * job.size > 1:
            self.scripts.check_world(self.mpi)
        command = self._with_own_streams(self._command(), ranks)
        self.scripts.write_rank(command, settings, self.mpi, self._stdin)
        self._me = self._peer(interface, ranks, _ipc_domain(env.folder))
        return Ready(self._me, guessed, {})

    def _with_own_streams(self, command: str, ranks: int) -> str:
        """Take a rank's output away from mpiexec, unless that is to mark or file it."""
        mpi, is_alone = self.mpi, ranks * self._job.size < 2
        is_formatted = any(map(_FORMATS_OUTPUT.fullmatch, self._options.mpiexec_option))
        if is_alone or is_formatted or not (mpi.carries_output and mpi.local_rank_variable):
            return command
        self._pipes = RankPipes(self._env.folder, ranks, self._to_node_0, mpi.gives_terminal)
        return self._pipes.around(command, f"${mpi.local_rank_variable}")

    def _report_after_output(self, message: Message) -> None:
        if self._pipes and isinstance(message, messages.RankEnded):
            self._pipes.drain()
        self._report(message)

    def _counts(self) -> Tuple[int, int]:
        return ranks_and_threads(self._job.cores, self._options, self._job.node, self._job.size)

    def _choose_mpi(self, runtime: Runtime) -> MpiChoice:
        self._program = runtime(self._env.options.command)
        return choose_mpi(self._program, self._env)

    def _command(self) -> str:
        """What a rank's script runs."""
        lines = self._pinning.shell_lines(f"${self.mpi.local_rank_variable}")
        return "\n".join([*lines, self._rank_command(self._program)])

    def _choose_pinning(self, ranks: int, threads: int) -> Pinning:
        if any("bind-to" in word for word in self._options.mpiexec_option):  # the MPI is to do it
            return Pinning([], {})
        fits = self.mpi.local_rank_variable and ranks * threads <= self._job.cores
        cores = [range(rank * threads, (rank + 1) * threads) for rank in range(ranks if fits else 0)]
        chosen = pinning(self._job, self._env.variables, self._program.words, cores)
        if chosen.settings and not self._job.node:
            log(f"warning: {UNPINNED}")
        return chosen

    def _rank_command(self, program: UnixProgram, *before: str) -> str:
        start, arguments = [*before, *program.container, program.words[0]], program.words[1:]
        return self.mpi.rank_command(*(" ".join(map(shlex.quote, words)) for words in (start, arguments)))

    def _peer(self, interface: Interface, ranks: int, ipc_domain: str) -> Peer:
        node, mpi, folder = self._job.node, self.mpi, self._env.folder
        return Peer(
            node, interface.address, interface.subnet, ranks, mpi.name, mpi.prefix, ipc_domain, folder
        )

    def _thread_counts(self, threads: int) -> Dict[str, str]:
        """HTCondor sets each to the slot's cores, which is too many once the slot has several ranks."""
        forced, names = self._options.threads_per_rank, [*THREAD_VARIABLES, *FURTHER_THREAD_VARIABLES]
        return {name: str(threads) for name in names if forced or not self._user_sets(name)}

    def _user_sets(self, variable: str) -> bool:
        changed = self._env.variables.get(variable) != os.environ.get(variable)
        return changed or variable in self._env.given or self._job.sets(variable)

    def _environment(self) -> Dict[str, str]:
        """The variables of the MPI's own processes. Nodes on one host must not share session files."""
        return {**self._env.variables, "TMPDIR": self._env.folder}


Start = Callable[[Send], LocalNode]  # makes this host's node, which reports through Send


def _stdin_file() -> Optional[str]:
    """Rank 0 opens the job's input itself where it can: Hydra gives up on a rank that reads slowly."""
    path = os.path.realpath("/proc/self/fd/0")
    return path if path == os.devnull or (os.path.isfile(path) and os.access(path, os.R_OK)) else None


def _ipc_domain(own_folder: str) -> str:
    """This node's user and namespaces, which a site may keep apart for each slot."""
    spaces = [os.path.basename(os.path.realpath(f"/proc/self/ns/{kind}")) for kind in ("pid", "ipc")]
    return " ".join([str(os.stat(own_folder).st_uid), *spaces])
