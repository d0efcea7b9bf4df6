"""What every node does, node 0 included: get ready, run what it is told to, and clean up."""

import os
import shutil
from typing import Callable, Dict, List, Optional, Sequence, Tuple

from . import messages
from .environment import NodeEnvironment
from .failure import Failure
from .job import JobContext
from .messages import Message, Peer, Ready, Send
from .mpi.base import Mpi
from .mpi.choice import choose_mpi, installed
from .network import Interface
from .options import Options
from .probe import NodeProbe
from .processes import CommandLine, ProcessTree, background
from .runtime import choose_runtime
from .scripts import MpiexecScripts

# HTCondor sets each of these to the slot's cores, which is too many once the slot has several ranks.
_THREAD_VARIABLES = (
    "CUBACORES GOMAXPROCS JULIA_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS OMP_NUM_THREADS "
    "OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS PYTHON_CPU_COUNT ROOT_MAX_THREADS TF_LOOP_PARALLEL_ITERATIONS "
    "TF_NUM_THREADS"
)
GRACE = 5  # seconds from SIGTERM to SIGKILL


def ranks_and_threads(cores: int, options: Options) -> Tuple[int, int]:
    """Ranks on this node, and threads for each."""
    ranks = options.ranks_per_node or max(1, cores // (options.threads_per_rank or 1))
    return ranks, options.threads_per_rank or max(1, cores // ranks)


class LocalNode:
    """The node that this launcher runs on. It gets ready at once, and reports Ready, Probed or Failed."""

    processes_class, environment_class = ProcessTree, NodeEnvironment
    _installed: Callable[[NodeEnvironment], Sequence[Mpi]] = staticmethod(installed)
    mpi: Mpi
    scripts: Optional[MpiexecScripts] = None

    def __init__(self, job: JobContext, options: Options, report: Send) -> None:
        self._job, self._options, self._report = job, options, report
        self._processes = self.processes_class()
        self._env = self.environment_class(job, options, self._processes)
        self._stdin = None if os.name == "nt" else _stdin_file()
        background(self._get_ready)

    def handle(self, message: Message) -> None:
        if isinstance(message, messages.TryConnections):
            background(lambda: self._report(self._probe.try_connections(message.targets)))
        elif isinstance(message, messages.StartDaemon):
            agent, line, head = message
            try:
                command = self.mpi.daemon(line, head, self._me, self._environment())
                self._processes.start(command, lambda code: self._report(messages.DaemonEnded(agent, code)))
            except Failure as failure:
                self._fail(failure)

    def launch_commands(self, peers: Sequence[Peer]) -> List[CommandLine]:
        return self.mpi.launch(peers, self._environment())

    def run_command(self, command: CommandLine, last: bool) -> None:
        with_stdin = last and not self._stdin
        self._processes.start(command, lambda code: self._report(messages.CommandEnded(code)), with_stdin)

    def end(self, orderly: bool) -> None:
        """After an orderly run the daemons end by themselves, and nothing that is left needs time."""
        self._processes.end(*((2, 1) if orderly else (0, GRACE)))
        if self.scripts:
            self.scripts.close()
        shutil.rmtree(self._env.folder, ignore_errors=True)

    def _fail(self, failure: Failure) -> None:
        self._report(messages.Failed(str(failure), failure.status))

    def _get_ready(self) -> None:
        try:
            if self._options.setup:
                self._env.source(self._options.setup)
            if self._options.probe:
                self._probe = NodeProbe(self._env)
                self._report(self._probe.result(self._installed(self._env)))
            else:
                self._report(self._prepare())
        except Failure as failure:
            self._fail(failure)
        except Exception as error:  # whatever it is, the other nodes must not wait for this one
            self._fail(Failure(f"cannot get ready: {error}"))

    def _prepare(self) -> Ready:
        env = self._env
        runtime = choose_runtime(env)
        program = runtime.find_program()
        self.mpi, guessed = choose_mpi(program, env)
        interface = self.mpi.interface()
        ranks, threads = ranks_and_threads(self._job.cores, self._options)
        shutil.rmtree(env.folder, ignore_errors=True)  # an evicted run's, brought back with its files
        os.mkdir(env.folder, 0o700)
        settings = self.mpi.rank_environment(interface)
        settings.update(self._thread_counts(threads))
        settings["TMPDIR"] = env.variables.get("TMPDIR")
        env.prepend("PATH", env.folder)
        self.scripts = MpiexecScripts(env, self._report)
        self.scripts.write_rank(runtime.wrap(program.words), settings, self.mpi, self._stdin)
        self._me = self._peer(interface, ranks, _ipc_domain(env.folder))
        return Ready(self._me, guessed, {})

    def _peer(self, interface: Interface, ranks: int, ipc_domain: str) -> Peer:
        _, address, subnet = interface
        node, mpi, folder = self._job.node, self.mpi, self._env.folder
        return Peer(node, address, subnet, ranks, mpi.name, mpi.prefix, ipc_domain, folder)

    def _thread_counts(self, threads: int) -> Dict[str, str]:
        forced = self._options.threads_per_rank
        return {n: str(threads) for n in _THREAD_VARIABLES.split() if forced or not self._user_sets(n)}

    def _user_sets(self, variable: str) -> bool:
        return self._job.sets(variable) or self._env.variables.get(variable) != os.environ.get(variable)

    def _environment(self) -> Dict[str, str]:
        """For the MPI's own processes. Their session files must not meet those of a node on the same host."""
        return {**self._env.variables, "TMPDIR": self._env.folder}


def start_node(job: JobContext, options: Options, report: Send) -> LocalNode:
    if os.name == "nt":
        from .windows.node import WindowsNode

        return WindowsNode(job, options, report)
    return LocalNode(job, options, report)


def _stdin_file() -> Optional[str]:
    """Rank 0 opens the job's input itself where it can: Hydra gives up on a rank that reads slowly."""
    path = os.path.realpath("/proc/self/fd/0")
    return path if path == os.devnull or (os.path.isfile(path) and os.access(path, os.R_OK)) else None


def _ipc_domain(own_folder: str) -> str:
    """This node's user and namespaces, which a site may keep apart for each slot."""
    spaces = [os.path.basename(os.path.realpath(f"/proc/self/ns/{kind}")) for kind in ("pid", "ipc")]
    return " ".join([str(os.stat(own_folder).st_uid), *spaces])
