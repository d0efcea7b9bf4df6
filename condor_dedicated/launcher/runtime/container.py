"""Ranks that run in an Apptainer image."""

import os
from typing import Callable, List, Sequence

from ..mpi.base import executable
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.program import Libraries, UnixProgram, read_ldd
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


def container_command(env: NodeEnvironment, busy: Callable[[], None]) -> List[str]:
    """The `apptainer exec` to put around each rank. mpiexec and its daemons are the host's."""
    tool = env.which("apptainer") or env.which("singularity") or executable("/", env.setting("SINGULARITY"))
    if not tool:
        raise Failure("cannot find apptainer; install it, or put it on PATH with --setup")
    image, here = locate(env.options.container or "", env, busy), os.getcwd()
    binds = [word for folder in sorted({env.job.sandbox, here}) for word in ("--bind", folder)]
    home = ["--home", env.job.sandbox] if env.variables["HOME"] == env.job.sandbox else []
    return [tool, "--silent", "exec", *home, *binds, "--pwd", here, image]


class ContainedProgram(UnixProgram):
    """The user's program as the image sees it: a file in the sandbox, or one of the image's own."""

    defaults = _SEPARATE_RANKS

    def __init__(self, env: NodeEnvironment, container: List[str], command: Sequence[str]) -> None:
        self._env, self._runner, self.container, self.words = env, "", container, list(command)
        if not os.path.isabs(command[0]) and os.path.isfile(command[0]):
            self.words = self._local_words(self._find(command[0]), command, "python3")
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
