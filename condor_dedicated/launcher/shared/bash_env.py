"""The commands that start a step, and the file that keeps them first on the PATH of a bash script."""

import shlex
from typing import Optional

_MPIRUNS = [name + suffix for name in ("mpirun", "mpiexec") for suffix in ("", ".openmpi", ".mpich")]
STEP_COMMANDS = ("srun", "sbcast", "mpiexec.hydra", "orterun", "prterun", *_MPIRUNS)
# `module load` and `conda activate` put the real mpirun in front of ours. Under another shell that one
# then runs, finds itself in a Slurm job, and starts its daemons with our srun.
_BASH_ENV = """\
{earlier}
set -o functrace
trap {trap} DEBUG
"""


def bash_env(commands: str, earlier: Optional[str]) -> str:
    """Its text. `commands` is their folder, and `earlier` the BASH_ENV that it takes the place of."""
    first = shlex.quote(f"{commands}:")
    trap = f"{{ [[ ${{PATH-}} == {first}* ]] || PATH={first}${{PATH-}}; }} 2>/dev/null"
    source = f"[ ! -r {shlex.quote(earlier)} ] || . {shlex.quote(earlier)}" if earlier else ""
    return _BASH_ENV.format(earlier=source, trap=shlex.quote(trap))
