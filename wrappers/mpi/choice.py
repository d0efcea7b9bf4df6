"""Which MPI a program needs, and where it is on this node."""

import os
import re
from typing import Dict, Iterator, List, Optional, Tuple, Type

from ..environment import NodeEnvironment
from ..failure import Failure
from ..interface import UNIX_MPIS
from ..program import Libraries, UnixProgram, libraries_of
from .base import Mpi, not_found
from .lam import Lam
from .mpich import Mpich
from .openmpi import OpenMpi

MPI_CLASSES: Dict[str, Type[Mpi]] = {kind.name: kind for kind in (OpenMpi, Mpich, Lam)}
_Linkage = Tuple[str, Libraries, Optional[Type[Mpi]], Optional[str]]
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SYSTEM_LIBRARY = re.compile(r"(/usr)?/lib(64)?/")


def installed(env: NodeEnvironment) -> List[Mpi]:
    """One installation of each kind that is here. First comes the one that `mpiexec` would mean."""
    found = filter(None, (kind.find(env, _folders(kind, env, None)) for kind in MPI_CLASSES.values()))
    plain = os.path.realpath(env.which("mpiexec") or os.sep)
    return sorted(found, key=lambda it: (it.bin not in _own_path(env), os.path.realpath(it.mpiexec) != plain))


def choose_mpi(program: UnixProgram, env: NodeEnvironment) -> Tuple[Mpi, bool]:
    """The MPI to use, and whether it is a guess. The node's environment is set up for it."""
    if env.options.mpi and env.options.mpi not in UNIX_MPIS:
        raise Failure(f"--mpi takes {', '.join(UNIX_MPIS)}, not {env.options.mpi!r}")
    asked = MPI_CLASSES.get(env.options.mpi or "")
    binary, libraries, linked, library = _linkage(program, env)
    if asked and linked and asked is not linked:
        raise Failure(f"{binary} is linked with {linked.title}, but --mpi says {asked.name}")
    kind = asked or linked or MPI_CLASSES.get(env.options.default_mpi or "")
    found = [kind.find(env, _folders(kind, env, library))] if kind else installed(env)
    candidates = list(filter(None, found))
    if not candidates:
        raise not_found(kind.title if kind else "any MPI", env)
    mpi = candidates[0]
    if mpi.bin not in _SYSTEM_PATH:
        env.prepend("PATH", mpi.bin)
        if not os.path.realpath(library or os.sep).startswith(os.path.realpath(mpi.prefix) + os.sep):
            for folder in filter(os.path.isdir, (f"{mpi.prefix}/lib64", f"{mpi.prefix}/lib")):
                env.prepend("LD_LIBRARY_PATH", folder)
            libraries = libraries_of(binary, env) if binary else {}
    missing = [name for name, path in libraries.items() if not path]
    if missing:
        raise Failure(f"cannot find {', '.join(missing)}, which {binary} needs")
    return mpi, len(candidates) > 1


def _linkage(program: UnixProgram, env: NodeEnvironment) -> _Linkage:
    """The binary that is linked with an MPI, its libraries, that MPI and the path of its library."""
    own: Tuple[str, Libraries] = ("", {})
    for binary in program.binaries():
        libraries = libraries_of(binary, env)
        own = (binary, libraries) if binary == program.words[0] else own
        for kind in MPI_CLASSES.values():
            for name, path in libraries.items():
                if re.match(kind.library, name):
                    return binary, libraries, kind, path
    return own[0], own[1], None, None


def _folders(kind: Type[Mpi], env: NodeEnvironment, library: Optional[str]) -> Iterator[str]:
    prefix = env.options.prefix
    if prefix:
        yield from (os.path.join(prefix, "bin"), prefix)
        return
    near = list(_above(os.path.realpath(library))) if library else []
    # A library outside the system's folders was chosen by the user, with a run path or a module.
    if library and not _SYSTEM_LIBRARY.match(library):
        yield from near
    yield from [] if library else _own_path(env)
    site = kind.prefix_setting and env.setting(kind.prefix_setting)
    yield from [os.path.join(site, "bin")] if site else []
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
