"""Which MPI a Windows program needs, and where it is."""

import os
from typing import Dict, Iterator, List, Set, Tuple, Type

from ..mpi.base import Mpi, not_found
from ..mpi.none import NoMpi
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..shared.interface import WINDOWS_MPIS
from .intel import WindowsIntelMpi
from .mpis import Mpich2, MsMpi, SmpdMpi
from .system import registry_value

MPI_CLASSES: Dict[str, Type[Mpi]] = {kind.name: kind for kind in (MsMpi, Mpich2, WindowsIntelMpi)}


def installed(env: NodeEnvironment) -> List[Mpi]:
    return list(filter(None, (kind.find(env, _folders(kind, env)) for kind in MPI_CLASSES.values())))


def choose_mpi(linked: Set[str], env: NodeEnvironment) -> Tuple[Mpi, bool]:
    """The MPI to use, and whether it is a guess."""
    asked = "mpich2" if env.options.mpi == "mpich" else env.options.mpi
    if asked and asked not in WINDOWS_MPIS:
        raise Failure(f"on Windows --mpi takes {', '.join(WINDOWS_MPIS)}, not {asked!r}")
    if asked == NoMpi.name:
        return NoMpi("", env), False
    shown = next(iter(linked)) if len(linked) == 1 else None
    if asked and shown and asked != shown:
        program = env.options.command[0]
        raise Failure(f"{program} is linked with {MPI_CLASSES[shown].title}, but --mpi says {asked}")
    wanted = asked or shown or env.options.default_mpi
    candidates = [mpi for mpi in installed(env) if wanted in (None, mpi.name)]
    if not candidates and wanted == WindowsIntelMpi.name:
        raise Failure("cannot find both impi.dll and libfabric.dll of Intel MPI; send them with the job")
    if not candidates:
        raise not_found(MPI_CLASSES[wanted].title if wanted else "MS-MPI, MPICH2 or Intel MPI", env)
    mpi = candidates[0]
    if isinstance(mpi, WindowsIntelMpi):
        env.prepend("PATH", mpi.libfabric)
    env.prepend("PATH", mpi.bin)
    return mpi, len(candidates) > 1


def _folders(kind: Type[Mpi], env: NodeEnvironment) -> Iterator[str]:
    variable, prefix = env.variables.get, env.options.prefix
    if prefix:
        yield from (os.path.join(prefix, "bin"), prefix.strip('"'), os.path.join(prefix, "Library", "bin"))
        return
    on_path = [folder.strip('"') for folder in variable("PATH", "").split(os.pathsep) if folder]
    if not issubclass(kind, SmpdMpi):
        yield from (os.curdir, *on_path)
        yield from (os.path.join(root, "bin") for root in [variable("I_MPI_ROOT")] if root)
        return
    yield from filter(None, (variable("MSMPI_BIN", "").strip('"'), *on_path))
    drive = variable("SYSTEMDRIVE", "C:")
    usual = (f"{drive}\\Program Files{suffix}\\{kind.program_files}" for suffix in ("", " (x86)"))
    yield from (os.path.join(root, "bin") for root in (registry_value(*kind.registry), *usual) if root)
