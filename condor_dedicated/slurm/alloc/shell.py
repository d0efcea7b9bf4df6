"""What the shell of an allocation starts with: Slurm's variables, and our srun and mpirun."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from condor_dedicated.launcher.net.messages import Held
from condor_dedicated.launcher.shared.bash_env import STEP_COMMANDS, bash_env
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import shipped, write_atomically

_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python", "python3")
# What a script has, and the shell of salloc has not
_OF_NODE = re.compile(r"SLURM_((PROC|LOCAL|NODE|JOB_[UG])ID|GTIDS|[CG]PUS_ON_NODE|JOB_GPUS|PRIO_|TOPOLOGY_)")


def write_commands(folder: Path) -> None:
    """Also the files that bash reads. An interactive one gets aliases, as its prompt may use the trap."""
    python = next(filter(None, map(shutil.which, _PYTHONS)), None)
    if not python:
        raise Problem("alloc needs python3 on this host, for srun and mpirun")
    source = (shipped("launcher") / "batch" / "caller.py").read_bytes()
    write_atomically(folder / "srun", os.fsencode(f"#!{python} -IS\n") + source, 0o700)
    scontrol = [] if shutil.which("scontrol") else ["scontrol"]  # the user's can do more than the job's
    for name in {*STEP_COMMANDS, *scontrol} - {"srun"}:
        (folder / name).symlink_to("srun")
    aliases = (f"{name}={shlex.quote(str(folder / name))}" for name in ("srun", "mpirun", "mpiexec"))
    texts = {
        "bash_env": bash_env(str(folder), os.environ.get("BASH_ENV")),
        "bashrc": f"""[ ! -r ~/.bashrc ] || . ~/.bashrc
PATH={shlex.quote(str(folder))}:$PATH
alias {shlex.join(aliases)}
""",
    }
    for name, text in texts.items():
        write_atomically(folder / name, os.fsencode(text), 0o600)


def shell_command(folder: Path, command: Sequence[str]) -> list[str]:
    is_bash = len(command) == 1 and os.path.basename(command[0]) == "bash"
    return [*command, *(["--rcfile", str(folder / "bashrc")] if is_bash else [])]


def shell_variables(folder: Path, held: Held, submit_dir: str) -> dict[str, str]:
    """The shell's environment. Inside another job, that job's SLURM_ variables are left out."""
    is_in_job = "SLURM_JOB_ID" in os.environ
    return {
        **{name: it for name, it in os.environ.items() if not (is_in_job and name.startswith("SLURM_"))},
        **{
            name: it
            for name, it in held.variables.items()
            if name.startswith("SLURM_") and not _OF_NODE.match(name)
        },
        "SLURM_SUBMIT_DIR": submit_dir,
        "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}",
        "BASH_ENV": str(folder / "bash_env"),
    }
