"""Reads the head of a program, and a Windows program's table of imports."""

from __future__ import annotations

import enum
import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import PureWindowsPath

from condor_dedicated.programs.windows_dlls import is_provided

MOST_DLLS = 500  # followed from one program


class ProgramKind(str, enum.Enum):
    """The format of a program's file."""

    ELF = "elf"
    SCRIPT = "script"  # it starts with #!
    PE = "pe"
    BATCH = "batch"  # .cmd or .bat
    OTHER = "other"


_MAGIC = {b"\x7fELF": ProgramKind.ELF, b"#!": ProgramKind.SCRIPT, b"MZ": ProgramKind.PE}


def start_of(path: str, size: int) -> bytes | None:
    """None where there is no regular file to read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(size)
    return None


def kind_of(path: str) -> ProgramKind | None:
    """None where there is no regular file to read. The content counts first: wrf.exe is often an ELF file."""
    if (head := start_of(path, 4)) is None:
        return None
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            return kind
    return ProgramKind.BATCH if is_batch(path) else ProgramKind.OTHER


def is_batch(name: str) -> bool:
    return PureWindowsPath(name).suffix.lower() in (".cmd", ".bat")


def imports(path: str) -> tuple[str, ...] | None:
    """The DLLs that Windows loads before the file can start, in lower case. None if that cannot be read.

    The file is mapped, so its size does not matter.
    """
    if kind_of(path) is not ProgramKind.PE:
        return None
    import pefile

    # pefile has no one exception for a damaged file.
    with (
        suppress(Exception),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        image = pefile.PE(data=data, fast_load=True)
        table = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
        image.parse_data_directories([table], import_dllnames_only=True)
        names = (
            entry.dll.decode("latin-1").lower() for entry in getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
        )
        return tuple(dict.fromkeys(name for name in names if name != "*invalid*"))
    return None


def needed_dlls(
    program: str,
    find: Callable[[str], str | None],
    read: Callable[[str], tuple[str, ...] | None] = imports,
) -> dict[str, str]:
    """Each DLL that `program` needs and Windows lacks, with the name of the file that first imports it.

    `find` gives the path of a DLL whose own imports count too, or None. An MPI's runtime is among the result.
    """
    needed: dict[str, str] = {}
    files = [program]
    for path in files:
        for name in read(path) or ():
            if name not in needed and not is_provided(name) and len(needed) < MOST_DLLS:
                needed[name] = os.path.basename(path)
                files += filter(None, [find(name)])
    return needed
