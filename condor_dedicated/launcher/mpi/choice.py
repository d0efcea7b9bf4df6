"""Which MPI a program needs, and where it is on this node."""

import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Type

from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..node.program import Libraries, UnixProgram, contains
from ..shared.interface import UNIX_MPIS
from .base import Mpi, not_found
from .lam import Lam
from .mpich import IntelMpi, Mpich, Mvapich
from .mpich1 import Mpich1
from .none import NoMpi, SlurmTasks
from .openmpi import OpenMpi

_INSTALLED: List[Type[Mpi]] = [OpenMpi, Mpich, IntelMpi, Mvapich, Lam]
# In the order in which libraries are tried: LAM has a libmpi.so.0, and MVAPICH a libmpifort.
_LINKED: List[Type[Mpi]] = [OpenMpi, Lam, Mpich1, Mvapich, Mpich]
MPI_CLASSES: Dict[str, Type[Mpi]] = {kind.name: kind for kind in _INSTALLED + _LINKED}
MPI_CLASSES[SlurmTasks.name] = SlurmTasks
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SYSTEM_LIBRARY = re.compile(r"(/usr)?/lib(64)?/")


class Linkage(NamedTuple):
    """A binary with its libraries, the MPI that is among them, and the path of that MPI's library."""

    binary: str = ""
    libraries: Libraries = {}  # noqa: RUF012
    kind: Optional[Type[Mpi]] = None
    library: Optional[str] = None


class MpiChoice(NamedTuple):
    """The MPI to use. It is `certain` if the program itself is linked with it, and `guessed` by a toss-up."""

    mpi: Mpi
    guessed: bool
    certain: bool


def installed(env: NodeEnvironment) -> List[Mpi]:
    """One installation of each kind that is here. First comes the one that `mpiexec` would mean."""
    every = filter(None, (kind.find(env, _folders(kind, env, None)) for kind in _INSTALLED))
    found = {mpi.name: mpi for mpi in every}.values()
    plain = os.path.realpath(env.which("mpiexec") or os.sep)
    return sorted(found, key=lambda it: (it.bin not in _own_path(env), os.path.realpath(it.mpiexec) != plain))


def choose_mpi(program: UnixProgram, env: NodeEnvironment) -> MpiChoice:
    """Choose the program's MPI, and set up the node's environment for it."""
    if env.options.mpi and env.options.mpi not in UNIX_MPIS:
        raise Failure(f"--mpi takes {', '.join(UNIX_MPIS)}, not {env.options.mpi!r}")
    asked = MPI_CLASSES.get(env.options.mpi or "")
    if env.options.mpi == NoMpi.name:  # a program may have an MPI's library, and not use it
        return MpiChoice(NoMpi("", env), guessed=False, certain=False)
    binary, libraries, linked, library = _linkage(program, program.binaries())
    if asked and linked and not issubclass(asked, linked) and not issubclass(linked, asked):
        raise Failure(f"{binary} is linked with {linked.title}, but --mpi says {asked.name}")
    kind = linked if linked and issubclass(linked, asked or Mpi) else asked
    if not kind:
        _, _, kind, library = _linkage(program, program.called_binaries())
    kind = kind or MPI_CLASSES.get(env.options.default_mpi or "")
    library = None if program.container else library
    found = [kind.find(env, _folders(kind, env, library))] if kind else installed(env)
    candidates = list(filter(None, found))
    if not candidates:
        raise not_found(kind.title if kind else "any MPI, which only --mpi none can do without,", env)
    mpi = candidates[0]
    if mpi.bin and mpi.bin not in _SYSTEM_PATH:
        env.prepend("PATH", mpi.bin)
        in_prefix = os.path.realpath(library or os.sep).startswith(os.path.realpath(mpi.prefix) + os.sep)
        # A conda environment's programs find its libraries by themselves, and the system's must not.
        if not in_prefix and (linked or mpi.prefix != env.variables.get("CONDA_PREFIX")):
            for folder in filter(os.path.isdir, (f"{mpi.prefix}/lib64", f"{mpi.prefix}/lib")):
                env.prepend("LD_LIBRARY_PATH", folder)
            libraries = program.libraries(binary) if binary else {}
    missing = [name for name, path in libraries.items() if not path]
    if missing:
        raise Failure(f"cannot find {', '.join(missing)}, which {binary} needs")
    return MpiChoice(mpi, len(candidates) > 1, bool(linked) and binary == program.words[0])


def _linkage(program: UnixProgram, binaries: List[str]) -> Linkage:
    """The linkage of the first binary with an MPI, or else the program's own."""
    own = Linkage()
    for binary in binaries:
        libraries = program.libraries(binary)
        own = Linkage(binary, libraries) if binary == program.words[0] else own
        for kind in _LINKED:
            for name, path in libraries.items():
                if re.match(kind.library, name):
                    return Linkage(binary, libraries, kind, path)
        for kind in _LINKED:
            if kind.marker and contains(binary, kind.marker):
                return Linkage(binary, libraries, kind)
    return own


def _folders(kind: Type[Mpi], env: NodeEnvironment, library: Optional[str]) -> Iterator[str]:
    prefix = env.options.prefix
    if prefix:
        yield from (os.path.join(prefix, "bin"), prefix)
        return
    near = list(_above(os.path.realpath(library))) if library else []
    # A library outside the system's folders was chosen by the user, with a run path or a module.
    if library and not _SYSTEM_LIBRARY.match(library):
        yield from near
    if not library:
        yield from _own_path(env)
    site = kind.prefix_setting and env.setting(kind.prefix_setting)
    if site:
        yield os.path.join(site, "bin")
    yield from near
    yield from (*_own_path(env), *_SYSTEM_PATH)
    yield from (os.path.join(usual, "bin") for usual in kind.usual_prefixes)


def _own_path(env: NodeEnvironment) -> List[str]:
    """What the user or a module put on PATH. HTCondor puts /usr/bin in front of it, which means nothing."""
    folders = env.variables.get("PATH", "").split(os.pathsep)
    return [os.path.abspath(folder) for folder in folders if folder and folder not in _SYSTEM_PATH]


def _above(path: str) -> Iterator[str]:
    while os.path.dirname(path) != os.path.dirname(os.path.dirname(path)):
        path = os.path.dirname(path)
        yield os.path.join(path, "bin")
