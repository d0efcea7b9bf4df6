"""Ranks that run in an Apptainer image."""

import os
from typing import Callable, List

from ..mpi.base import Settings, executable
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.program import Libraries, UnixProgram, read_ldd
from .host import HostRuntime
from .software import locate

# Each rank has a user namespace of its own, so none may read another's memory or its files under /proc.
_SEPARATE_RANKS = {
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
    "UCX_TLS": "^cma",
    "UCX_POSIX_USE_PROC_LINK": "n",
    "MPIR_CVAR_CH4_CMA_ENABLE": "0",
    "FI_SHM_DISABLE_CMA": "1",
}
# Prints the program's path, and the libraries of the file that may show its MPI.
_INSPECT = """
path=$(command -v "$1") || exit 127
echo "$path"
case ${path##*/} in
python*) path=$(ls "$("$path" -c "$2" 2>/dev/null)"/MPI.*so 2>/dev/null) ;;
esac
ldd "$path" 2>&1
exit 0
"""


class ContainerRuntime(HostRuntime):
    """The runtime that puts `apptainer exec` around each rank. mpiexec and its daemons are the host's."""

    def __init__(self, env: NodeEnvironment, busy: Callable[[], None]) -> None:
        super().__init__(env)
        tool = (
            env.which("apptainer") or env.which("singularity") or executable("/", env.setting("SINGULARITY"))
        )
        if not tool:
            raise Failure("cannot find apptainer; install it, or put it on PATH with --setup")
        image, here = locate(env.options.container or "", env, busy), os.getcwd()
        binds = [word for folder in sorted({env.job.sandbox, here}) for word in ("--bind", folder)]
        home = ["--home", env.job.sandbox] if env.variables["HOME"] == env.job.sandbox else []
        self._exec = [tool, "--silent", "exec", *home, *binds, "--pwd", here, image]

    def find_program(self) -> UnixProgram:
        return ContainedProgram(self.env, self._exec)

    def wrap(self, words: List[str]) -> List[str]:
        return [*self._exec, *words]

    def rank_environment(self) -> Settings:
        return {name: value for name, value in _SEPARATE_RANKS.items() if name not in self.env.variables}


class ContainedProgram(UnixProgram):
    """The user's program as the image sees it: a file in the sandbox, or one of the image's own."""

    on_host = False

    def __init__(self, env: NodeEnvironment, container: List[str]) -> None:
        self._env, self._runner = env, ""
        name, *arguments = env.options.command
        self.words = [name, *arguments]
        if not os.path.isabs(name) and os.path.isfile(name):
            self.words = self._local_words(self._find(name), arguments, "python3")
        done = env.output(*container, "/bin/sh", "-c", _INSPECT, "sh", self.words[0], self.FIND_MPI4PY)
        if done.status == 127:
            raise Failure(f"cannot find the program {self.words[0]} in {env.options.container}")
        if done.status:
            said = " ".join(done.stderr.split())[-400:]
            raise Failure(f"cannot start a container from {env.options.container}: {said}")
        self._libraries = read_ldd([done.stdout])

    def binaries(self) -> List[str]:
        return self.words[:1]

    def libraries(self, binary: str) -> Libraries:
        return self._libraries if binary == self.words[0] else super().libraries(binary)
