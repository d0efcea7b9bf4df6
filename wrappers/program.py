"""Whether the user's program can start, and the libraries that it needs."""

import glob
import os
import re
from contextlib import suppress
from typing import Dict, List, Optional, Sequence

from .environment import NodeEnvironment
from .failure import Failure

Libraries = Dict[str, Optional[str]]  # each name, and its path unless it is missing

_ELF = b"\x7fELF"
_FIND_MPI4PY = "import importlib.util as u; print(u.find_spec('mpi4py').submodule_search_locations[0])"


class UnixProgram:
    """The user's program on this node. `words` is the command that runs it."""

    def __init__(self, env: NodeEnvironment) -> None:
        self._env = env
        name, *arguments = env.options.command
        path = self._find(name)
        self.words = [path, *arguments]
        start = _start_of(path)
        if not start.startswith((b"#!", _ELF)) and path.endswith(".py"):
            self.words.insert(0, self._find("python3"))
        elif not os.access(path, os.X_OK):  # file transfer drops the mode
            with suppress(OSError):
                os.chmod(path, os.stat(path).st_mode | 0o500)
            if not os.access(path, os.X_OK):
                raise Failure(f"the program {name} is not executable")
        if start.startswith(b"MZ"):
            raise Failure(f"{name} is a Windows program")
        self._runner = self._interpreter(start) if start.startswith(b"#!") else self.words[0]

    def binaries(self) -> List[str]:
        """The files that may show which MPI it needs: itself, mpi4py, or the `prog` of `env A=1 prog`."""
        if re.match("python|pypy", os.path.basename(self._runner)):
            found = self._env.output(self._runner, "-c", _FIND_MPI4PY)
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
        raise Failure(f"cannot find the program {name}; {hint}")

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


def _start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(256)
    except OSError:
        return b""


def libraries_of(binary: str, env: NodeEnvironment) -> Libraries:
    ldd = env.which("ldd")
    return read_ldd(env.output(ldd, os.path.abspath(binary))[1:]) if ldd else {}


def read_ldd(texts: Sequence[str]) -> Libraries:
    text = "\n".join(texts)
    lines = re.findall(r"(?m)^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", text)
    too_old = re.findall(r"([^/\s]+): version `([^']+)' not found", text)
    lines += [(f"{name} with {version}", "") for name, version in too_old]
    return {name: path or None for name, path in lines}
