"""The commands that stand in for Slurm's and the MPI's on the script's PATH."""

import os
import shlex
import sys
from typing import Dict

from ..environment import NodeEnvironment
from ..interface import STEP_FLAG

SLURM_COMMANDS = ("srun", "sbcast", "scontrol")
_MPIRUNS = [name + suffix for name in ("mpirun", "mpiexec") for suffix in ("", ".openmpi", ".mpich")]
COMMANDS = (*SLURM_COMMANDS, "mpiexec.hydra", "orterun", "prterun", *_MPIRUNS)
# Not through sh, which drops the functions that bash has exported.
_COMMAND = """\
#!{python} -IS
import runpy, sys
sys.argv[:1] = {words!a}
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# `module load` and `conda activate` put the real mpirun in front of ours. Under another shell that one
# then runs, finds itself in a Slurm job, and starts its daemons with our srun.
_BASH_ENV = """\
{earlier}
set -o functrace
trap {trap} DEBUG
"""


def folder_of_commands(own_folder: str) -> str:
    return os.path.join(own_folder, "bin")


def write_commands(env: NodeEnvironment, launcher: str, settings: str) -> Dict[str, str]:
    """Returns the variables that the script needs to find them."""
    folder = folder_of_commands(env.folder)
    os.makedirs(folder, exist_ok=True)
    for name in COMMANDS:
        words = [launcher, STEP_FLAG, settings, name]
        env.write(f"bin/{name}", _COMMAND.format(python=sys.executable, words=words))
    first, earlier = shlex.quote(f"{folder}:"), env.variables.get("BASH_ENV")
    trap = f"{{ [[ ${{PATH-}} == {first}* ]] || PATH={first}${{PATH-}}; }} 2>/dev/null"
    source = f"[ ! -r {shlex.quote(earlier)} ] || . {shlex.quote(earlier)}" if earlier else ""
    return {
        "PATH": f"{folder}:{env.variables.get('PATH', os.defpath)}",
        "BASH_ENV": env.write("bash_env", _BASH_ENV.format(earlier=source, trap=shlex.quote(trap))),
    }
