"""Whether the user's program can start, and the libraries that it needs."""

import glob
import mmap
import os
import re
import sys
from contextlib import suppress
from typing import Dict, List, Mapping, Optional, Sequence

from .environment import NodeEnvironment
from .failure import Failure

Libraries = Dict[str, Optional[str]]  # each name, and its path unless it is missing

_ELF = b"\x7fELF"
_LONGEST_SCRIPT = 2**16


class UnixProgram:
    """The user's program on this node. `words` is the command that runs it."""

    FIND_MPI4PY = "import importlib.util as u; print(u.find_spec('mpi4py').submodule_search_locations[0])"
    container: Sequence[str] = ()  # the words before `words`. With them, its libraries' paths are the image's
    defaults: Mapping[str, str] = {}  # variables for its ranks, unless the node has them

    def __init__(self, env: NodeEnvironment, command: Sequence[str]) -> None:
        self._env = env
        path = self._find(command[0])
        self.words = self._local_words(path, command, env.which("python3") or sys.executable)
        start = _start_of(path)
        self._runner = self._interpreter(start) if start.startswith(b"#!") else self.words[0]

    def libraries(self, binary: str) -> Libraries:
        ldd = self._env.which("ldd")
        return read_ldd(self._env.output(ldd, os.path.abspath(binary))[1:]) if ldd else {}

    def called_binaries(self) -> List[str]:
        """If it is a script, or a shell with one, the programs in that which name an MPI's library."""
        text, rest = _start_of(self.words[0], _LONGEST_SCRIPT), [w for w in self.words[1:] if w[:1] != "-"]
        if rest and os.path.basename(self.words[0]) in ("sh", "bash"):
            text = _start_of(rest[0], _LONGEST_SCRIPT) if os.path.isfile(rest[0]) else os.fsencode(rest[0])
        words = re.findall(r"[\w./+-]+", os.fsdecode(re.sub(rb"(?m)^\s*#.*", b"", text)))
        names = [] if b"\0" in text else list(dict.fromkeys(words))[:500]
        paths = filter(None, (name if os.path.isfile(name) else self._env.which(name) for name in names))
        return [path for path in paths if re.match(rb"(?s)\x7fELF.*libmpi", _start_of(path, 2**20))][:5]

    def _local_words(self, path: str, command: Sequence[str], python: str) -> List[str]:
        start, name, arguments = _start_of(path), command[0], command[1:]
        if start.startswith(b"MZ"):
            raise Failure(f"{name} is a Windows program")
        if not start.startswith((b"#!", _ELF)) and path.endswith(".py"):
            return [python, path, *arguments]
        if not os.access(path, os.X_OK):  # file transfer drops the mode
            with suppress(OSError):
                os.chmod(path, os.stat(path).st_mode | 0o500)
            if not os.access(path, os.X_OK):
                raise Failure(f"the program {name} is not executable")
        return [path, *arguments]

    def binaries(self) -> List[str]:
        """The files that may show which MPI it needs: itself, mpi4py, or the `prog` of `env A=1 prog`."""
        if re.match("python|pypy", os.path.basename(self._runner)):
            found = self._env.output(self._runner, "-c", self.FIND_MPI4PY)
            modules = glob.glob(os.path.join(glob.escape(found.stdout.strip()), "MPI.*so"))
            if not found.status and len(modules) == 1:  # a wheel with several takes the MPI that it is given
                return modules
        named = [word for word in self.words[1:20] if os.path.isfile(word)]
        return [path for path in (self.words[0], *named) if _start_of(path).startswith(_ELF)]

    def _find(self, name: str) -> str:
        if os.path.isfile(name):
            return name if os.sep in name else os.path.join(os.curdir, name)
        found = self._env.which(name) if name and os.sep not in name else None
        if found:
            return found
        beside = os.path.basename(name)
        hint = f"here it is ./{beside}" if os.path.isfile(beside) else "is it in transfer_input_files?"
        raise Failure(f"cannot find the program {name}" + ("" if self._env.options.programs else f"; {hint}"))

    def _interpreter(self, start: bytes) -> str:
        line = start[2:].partition(b"\n")[0]
        if line.endswith(b"\r"):
            raise Failure(f"the script {self.words[0]} has Windows line endings")
        name, *rest = os.fsdecode(line).split() or ["/bin/sh"]
        if os.path.basename(name) == "env" and rest and not rest[0].startswith("-"):
            name = rest[0]
        path = self._env.which(name)
        if not path:
            raise Failure(f"cannot find {name}, the interpreter of {self.words[0]}")
        return path


def _start_of(path: str, size: int = 256) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def contains(path: str, text: bytes) -> bool:
    with suppress(OSError, ValueError), open(path, "rb") as file:  # noqa: SIM117
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text) >= 0
    return False


def read_ldd(texts: Sequence[str]) -> Libraries:
    text = "\n".join(texts)
    lines = re.findall(r"(?m)^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", text)
    too_old = re.findall(r"([^/\s]+): version `([^']+)' not found", text)
    lines += [(f"{name} with {version}", "") for name, version in too_old]
    return {name: path or None for name, path in lines}
