"""The user's program on a Windows node, and what it finds there."""

import glob
import json
import mmap
import ntpath
import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import List, Optional, Sequence, Set

from ..node.environment import NodeEnvironment, read_setup_script
from ..node.failure import Failure

# A virtual environment's python.exe only starts this one.
PYTHON: str = getattr(sys, "_base_executable", sys.executable)

# Paths come in variables, because cmd reads a file in the console's code page.
_CALL = """\
@call "%CONDOR_MPIRUN_SCRIPT%" 1>&2
@if not %errorlevel% == 0 exit /b %errorlevel%
@"%CONDOR_MPIRUN_OWN_PYTHON%" -I -S -c "import json, os; print(json.dumps(dict(os.environ)))"
"""
_LONGEST_LINE = 32766
_MPI_DLL = re.compile(rb"(?i)\0(?:(msmpi|impi)|f?(mpich2)\w*)\.dll\0")
_FOR_CMD = re.compile(r'["%!^&|<>\r\n]')


class WindowsEnvironment(NodeEnvironment):
    """The environment of a Windows node, where set-up scripts are batch files."""

    def which(self, name: str) -> Optional[str]:
        """Find a program by the usual suffixes, as a job has no PATHEXT."""
        folders = ["", *([] if os.path.dirname(name) else self.variables.get("PATH", "").split(os.pathsep))]
        names = [name] if "." in os.path.basename(name) else []
        names += [*(name + suffix for suffix in (".exe", ".cmd", ".bat")), name]
        paths = (os.path.join(folder.strip('"'), one) for folder in folders for one in names)
        return next((os.path.abspath(path) for path in paths if os.path.isfile(path)), None)

    def write_batch(self, name: str, text: str) -> str:
        os.makedirs(self.folder, exist_ok=True)
        path = os.path.join(self.folder, name)
        with open(path, "w", encoding="ascii", newline="\r\n") as file:
            file.write(text)
        self.variables["CONDOR_MPIRUN_OWN_PYTHON"] = PYTHON
        return path

    def source(self, script: str) -> None:
        """Take the environment that a batch file leaves."""
        if not script.lower().endswith((".cmd", ".bat")):
            raise Failure(f"on Windows the set-up script must be a .cmd or .bat file, not {script}")
        if read_setup_script(script)[1]:
            raise Failure(f"the set-up script {script} has a byte-order mark, which cmd cannot read")
        self.variables["CONDOR_MPIRUN_SCRIPT"] = os.path.abspath(script)
        done = self._run_setup(script, "cmd.exe", "/d", "/c", "call", self.write_batch("setup.cmd", _CALL))
        os.write(2, done.stderr.replace("\r\n", "\n").encode())
        self.variables = json.loads(done.stdout.splitlines()[-1])


def command_of(env: NodeEnvironment) -> List[str]:
    name, *arguments = env.options.command
    path = env.which(name)
    if not path:
        beside = ntpath.basename(name)
        hint = f"here it is {beside}" if os.path.isfile(beside) else "is it in transfer_input_files?"
        raise Failure(f"cannot find the program {name}; {hint}")
    words = [path, *arguments]
    if path.lower().endswith(".py"):
        words.insert(0, env.which("python.exe") or PYTHON)
    elif path.lower().endswith((".cmd", ".bat")):
        word = next(filter(_FOR_CMD.search, arguments), None)
        if word:
            raise Failure(f"{name} is a batch file, so cmd would change or run the argument {word!r}")
    else:
        with open(path, "rb") as file:
            if file.read(2) != b"MZ":
                raise Failure(f"{name} is not a Windows program")
    if len(subprocess.list2cmdline(words).encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_LINE:
        raise Failure(f"the arguments are longer than the {_LONGEST_LINE} characters that Windows allows")
    return words


def linked_mpis(words: Sequence[str]) -> Set[str]:
    """The MPIs named in the program, or else in the programs among its arguments, or the DLLs beside it."""
    programs = [word for word in words[1:20] if word.lower().endswith(".exe")]
    dlls = glob.glob(os.path.join(glob.escape(os.path.dirname(words[0])), "*.dll"))
    groups = (words[:1], programs, dlls[:200])
    found = ({name for path in paths for name in _mpis_named_in(path)} for paths in groups)
    return next(filter(None, found), set())


def _mpis_named_in(path: str) -> Set[str]:
    with suppress(OSError, ValueError), open(path, "rb") as file:  # noqa: SIM117
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            found = (b"".join(names).decode().lower() for names in _MPI_DLL.findall(content))
            return {"intelmpi" if name == "impi" else name for name in found}
    return set()
