"""The small programs that start Slurm's commands."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from condor_dedicated.launcher.shared.requests import FORWARDED
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem, write_atomically

COMMANDS = (*FORWARDED, "srun", "salloc")
_MARK = "from condor_dedicated.cli.slurm import main"


def python_code(name: str) -> str:
    """For `python -I`, as the caller's PYTHONPATH and venv are those of its job."""
    home = str(Path(__file__).absolute().parents[3])
    others = [os.path.abspath(path) for path in sys.path[1:]]
    return f"import sys\nsys.path = [{home!a}, *sys.path, *{others!a}]\n{_MARK}\nmain({name!a})\n"


def write_commands(folder: Path) -> list[Path]:
    """They are not sh scripts, as sh would drop the functions that bash has exported, such as `module`."""
    if re.search(r"\s", sys.executable):
        raise Problem(
            f"a script cannot name the Python {sys.executable!r}; install into a path with no space"
        )
    paths = [folder / name for name in COMMANDS]
    with as_problem(f"cannot write to {folder}"):
        for path in paths:
            if os.path.lexists(path) and not (path.is_file() and _MARK.encode() in path.read_bytes()):
                raise Problem(f"{path} is another program; give a folder that has none of Slurm's commands")
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            write_atomically(path, os.fsencode(f"#!{sys.executable} -I\n{python_code(path.name)}"), 0o755)
    return paths
